"""Search a saved result or batch, without its videos."""

import functools
import itertools
import operator
import os
import tempfile
from pathlib import Path
from typing import cast

from vcoseg.api.config import Device, RunConfig, Task, parse_text
from vcoseg.errors import InputError, format_option
from vcoseg.index.store import validate_compatibility
from vcoseg.io.paths import parse_path
from vcoseg.matching.naming import compute_vocabulary_key
from vcoseg.methods.tubes.presets import get_preset
from vcoseg.models.loader import Models, load_models
from vcoseg.results.schema import SearchHit
from vcoseg.retrieval.search import open_search_index
from vcoseg.video.inputs import VideoLike


def search_tracks(
    out: str | os.PathLike[str],
    text: str | None = None,
    *,
    example: VideoLike | None = None,
    limit: int = 20,
    models: str | os.PathLike[str] | None = None,
    device: Device = "cpu",
) -> list[SearchHit]:
    """Return the `limit` tracks of the result or batch in `out` that best match `text` or `example`."""
    if (text is None) == (example is None):
        raise InputError(f"give either a text or {format_option('example')} to search for")
    if operator.index(limit) < 1:
        raise InputError(f"{format_option('limit')} must be at least 1, got {limit}")
    text = None if text is None else parse_text(text, "the search")
    index = open_search_index(parse_path(out, "out").absolute())
    config = RunConfig(cast(Task, index.task), example=example, models=models, device=device)
    parameters = get_preset(config.task, config.quality)

    def validate_index(revisions: dict[str, str]) -> None:
        for directory, metadata in index.metadata.items():
            validate_compatibility(metadata, directory, compute_vocabulary_key(config.task), revisions)

    def get_models() -> Models:
        loaded, revisions = _prepare_models(config.device, config.models_directory)
        validate_index(revisions)
        return loaded

    validate_index({})
    if not len(index):
        return []
    if text is not None:
        logits = index.score_text(text, get_models, parameters.text)
    else:
        from vcoseg.api.session import open_examples
        from vcoseg.execution.dask import open_executor
        from vcoseg.methods.tubes import Tubes
        from vcoseg.pipeline.class_queries import embed_example

        method, [opened] = Tubes(get_models(), parameters), open_examples(config)
        with tempfile.TemporaryDirectory(prefix="vcoseg-") as cache, open_executor(None, None, None) as executor:
            embeddings = executor.submit(embed_example, method, opened, Path(cache)).result()
        logits = index.score_example(embeddings, parameters.matching.clustering.match_model)
    return list(itertools.islice(index.iter_hits(logits), limit))


@functools.lru_cache(maxsize=1)
def _prepare_models(device: str, directory: Path | None) -> tuple[Models, dict[str, str]]:
    models = load_models(device, directory)
    return models, models.prepare(show_progress=True)
