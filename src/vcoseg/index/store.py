"""`embeddings.npz`: a row for each track that analysis found, whether or not the result selected it."""

import dataclasses
import json
import zipfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from vcoseg.errors import InputError, format_option
from vcoseg.results.directory_record import EMBEDDINGS_FILENAME, MANIFEST_FILENAME

type Embeddings = Mapping[str, np.ndarray]
"""`(N, D)` arrays with aligned rows, by the name of their encoder."""

ROW_DTYPE = np.dtype(
    [
        ("video", np.int32),  # an index into `IndexMetadata.videos`
        ("track_id", np.int32),  # in the result, or 0 if the track was not selected
        *((name, np.int64) for name in ("start_frame", "end_frame", "best_frame")),
        *((name, np.float64) for name in ("start_seconds", "end_seconds")),
        ("best_box_xyxy", np.int32, 4),
        ("foreground_probability", np.float32),
        *((name, np.float32) for name in ("mean_logit", "max_logit")),  # over the vocabulary: the scale of a text's
    ]
)


class Prototypes(NamedTuple):
    """A class, as the mean embeddings of P groups of its tracks."""

    name: str | None
    embeddings: Embeddings
    track_counts: np.ndarray
    """`(P,)`."""
    class_id: int | None = None
    """The id that the class must keep, if it is from a saved result."""
    is_excluded: bool = False


@dataclass(frozen=True)
class IndexMetadata:
    task: str
    vocabulary_key: str
    """Identifies the columns of the class posteriors."""
    videos: tuple[tuple[str, str | None], ...] = ()
    """Each one's name and path."""
    models: dict[str, str] = field(default_factory=dict)
    """The revision of each model."""


@dataclass(frozen=True, eq=False)
class TrackIndex:
    metadata: IndexMetadata
    rows: np.ndarray
    """`(N,)` of `ROW_DTYPE`."""
    embeddings: Embeddings
    """In float16."""
    saved_classes: Sequence[Prototypes] = ()
    """The classes that the run took from an earlier result, including those that it did not find."""


def select_rows(embeddings: Embeddings, rows: Any) -> dict[str, np.ndarray]:
    return {name: matrix[rows] for name, matrix in embeddings.items()}


def concatenate_rows(parts: Sequence[Embeddings]) -> dict[str, np.ndarray]:
    """Stack embeddings. A part without rows may have any width."""
    return {
        name: np.concatenate([part[name] for part in parts if len(part[name])] or [parts[0][name]]) for name in parts[0]
    }


def concatenate_indices(indices: Sequence[TrackIndex]) -> TrackIndex:
    """Join the videos and rows of compatible indices. The rest is the first one's."""
    videos: list[tuple[str, str | None]] = []
    rows = [index.rows.copy() for index in indices]
    for index, index_rows in zip(indices, rows, strict=True):
        index_rows["video"] += len(videos)
        videos += index.metadata.videos
    metadata = dataclasses.replace(indices[0].metadata, videos=tuple(videos))
    embeddings = concatenate_rows([index.embeddings for index in indices])
    return TrackIndex(metadata, np.concatenate(rows), embeddings, indices[0].saved_classes)


def write_index(index: TrackIndex, directory: Path) -> None:
    classes = [(item.class_id, item.name) for item in index.saved_classes]
    metadata = json.dumps(vars(index.metadata) | {"embeddings": list(index.embeddings), "saved_classes": classes})
    arrays: dict[str, Any] = {"metadata": np.array(metadata.encode()), "rows": index.rows, **index.embeddings}
    for item in index.saved_classes:
        columns = {"track_counts": item.track_counts, **item.embeddings}
        arrays |= {f"class{item.class_id}.{name}": column for name, column in columns.items()}
    np.savez(directory / EMBEDDINGS_FILENAME, **arrays)


def has_index(directory: Path) -> bool:
    return (directory / EMBEDDINGS_FILENAME).is_file()


def read_index(directory: Path, names: Collection[str] | None = None) -> TrackIndex:
    """Read the named embeddings, or all."""
    with _open_index(directory) as arrays:
        content = json.loads(arrays["metadata"].item())

        def read_embeddings(prefix: str) -> Embeddings:
            return {name: arrays[prefix + name] for name in (content["embeddings"] if names is None else names)}

        saved_classes = [
            Prototypes(name, read_embeddings(f"class{class_id}."), arrays[f"class{class_id}.track_counts"], class_id)
            for class_id, name in content["saved_classes"]
        ]
        # `msgspec` accepts the surrogates in a file name that is not UTF-8 only from Python objects.
        return TrackIndex(msgspec.convert(content, IndexMetadata), arrays["rows"], read_embeddings(""), saved_classes)


def validate_compatibility(
    metadata: IndexMetadata, directory: Path, vocabulary_key: str, revisions: Mapping[str, str]
) -> None:
    """Raise `InputError` if the embeddings are from other models. A commit and a file's hash are not comparable."""
    recorded = {name: metadata.models.get(name, revision) for name, revision in revisions.items()}
    changed = [name for name, new in revisions.items() if new != recorded[name] and len(new) == len(recorded[name])]
    if changed or metadata.vocabulary_key != vocabulary_key:
        cause = f"revision {recorded[changed[0]]} of {changed[0]}" if changed else "another vocabulary"
        raise InputError(f"the embeddings in {directory} were computed with {cause}; {_format_remedy('update')}")


@contextmanager
def _open_index(directory: Path) -> Iterator[Any]:
    path = directory / EMBEDDINGS_FILENAME
    if not (directory / MANIFEST_FILENAME).is_file():
        cause = f"it has no {MANIFEST_FILENAME}; did the run finish?" if directory.is_dir() else "no such directory"
        raise InputError(f"{directory} is not a vcoseg result: {cause}")
    if not path.is_file():
        cause = "as it is from vcoseg 0.1.0 or from a paper's method"
        raise InputError(f"{directory} has no track embeddings, {cause}; {_format_remedy('add')}")
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            yield arrays
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, msgspec.ValidationError) as error:
        raise InputError(f"{path} is damaged; {_format_remedy('restore')}") from error


def _format_remedy(verb: str) -> str:
    return f"to {verb} the embeddings, repeat its run with the default method and {format_option('overwrite', True)}"
