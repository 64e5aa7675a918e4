"""Search the clips of each group for the batch's other labels, reusing the group's analysis."""

import logging
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from vcoseg.api.batch_group import GroupRun, capture_group_error
from vcoseg.api.result import try_load
from vcoseg.api.session import Session, create_job
from vcoseg.errors import format_option
from vcoseg.index.store import has_index
from vcoseg.io.cache import compute_key
from vcoseg.pipeline.job import Job
from vcoseg.results.batch_table import Group, get_label_class_ids, is_unchecked
from vcoseg.results.manifest import ResultManifest
from vcoseg.results.other_labels import OTHER_LABELS_DIRECTORY, ClassReference
from vcoseg.results.output_directory import OutputDirectory
from vcoseg.results.schema import Status

PROGRESS_WEIGHT = 0.2
"""Of the search, relative to the group's run."""
_INHERITED_OPTIONS = ("method", "quality", "fps", "start", "end", "masks", "ranges")

logger = logging.getLogger(__name__)


class _LabelQueries(NamedTuple):
    """What defines a label: its texts, and the classes of its group that no text names."""

    texts: Sequence[str]
    references: Sequence[ClassReference]
    key: str
    """Changes whenever the references may."""


def search_other_labels(runs: Sequence[GroupRun], session: Session) -> list[Group]:
    """Update the other-labels result of each group, and return the groups."""
    checked = {run.label: run.prediction for run in runs if run.prediction and not is_unchecked(run.prediction)}
    queries = {}
    if session.config.method == "tubes" and len(runs) > 1:
        queries = {run.label: _create_queries(run, checked[run.label]) for run in runs if run.label in checked}
    groups = []
    for run in runs:
        others = [item for label, item in queries.items() if label != run.label and (item.texts or item.references)]
        is_searched = bool(others) and run.label in queries and checked[run.label].options["method"] == "tubes"
        path = run.path.parent / OTHER_LABELS_DIRECTORY / run.path.name
        if is_searched and not run.cause:
            job = _create_job(run, checked[run.label], queries[run.label], others, session)
            weight, title = PROGRESS_WEIGHT * len(run.clips), f"{run.label} for other labels"
            update = partial(
                session.update_result, job, path, is_group=True, weight=weight, label=title, reports_found_only=True
            )
            if cause := capture_group_error(update, session):
                logger.warning("the clips of %s cannot be searched for the other labels: %s", run.label, cause)
        has_result = is_searched and try_load(path) is not None
        groups.append(Group(run.label, run.path.name, None if run.prediction else run.cause, has_result))
    return groups


def _create_queries(run: GroupRun, result: ResultManifest) -> _LabelQueries:
    text_ids = {item.id for text in result.text_queries if (item := result.get_text_class(text))}
    class_ids = [class_id for class_id in get_label_class_ids(result) if class_id not in text_ids]
    if class_ids and not has_index(run.path):
        remedy = f"it has no embeddings; run the batch with {format_option('overwrite', True)} to add them"
        logger.warning("the label %s is not searched for in the other groups, because %s", run.label, remedy)
        class_ids = []
    references = [ClassReference(run.path, class_id, run.label, is_excluded=False) for class_id in class_ids]
    return _LabelQueries(result.text_queries, references, compute_key(run.label, result.run_key, class_ids))


def _create_job(
    run: GroupRun, result: ResultManifest, own: _LabelQueries, others: Sequence[_LabelQueries], session: Session
) -> Job:
    """The group's own label is excluded, so that its instances are not segmented again.

    An action's text is not, because it would exclude the actor's whole track, with any other action in it.
    """
    inputs = {video.name: run.inputs[video.name] for video in result.videos if video.status is not Status.UNREADABLE}
    options = create_job(session.config, {}).options
    options |= {name: result.options[name] for name in _INHERITED_OPTIONS if name in result.options}
    options["find"] = list(dict.fromkeys(text for item in others for text in item.texts if text not in own.texts))
    options["exclude"] = [*result.options.get("exclude", ()), *(own.texts if result.task == "object" else ())]
    options["class_references"] = [item.key for item in (*others, own) if item.references]
    references = [reference for item in others for reference in item.references]
    references += [reference._replace(is_excluded=True) for reference in own.references]
    cache = OutputDirectory(run.path).cache
    return Job(result.task, inputs, options, cache_directory=cache, class_references=tuple(references))
