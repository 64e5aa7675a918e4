"""Give the default method the prototypes of a job's examples and saved classes."""

import dataclasses
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from vcoseg.errors import InputError
from vcoseg.index.store import Embeddings, Prototypes, concatenate_rows, select_rows
from vcoseg.matching.clustering import ClusteringParameters, cluster_rows
from vcoseg.methods.base import ChunkAnalysis, Method
from vcoseg.methods.tubes import Tubes
from vcoseg.pipeline import tasks
from vcoseg.pipeline.job import Example, Job
from vcoseg.pipeline.runner import Scheduler
from vcoseg.retrieval.saved_classes import load_saved_classes
from vcoseg.video.chunks import split_into_chunks


def add_class_queries(
    method: Method, job: Job, revisions: Mapping[str, str], scheduler: Scheduler, cache_directory: Path
) -> Method:
    if not isinstance(method, Tubes):
        return method
    clustering = method.parameters.matching.clustering
    load_classes = partial(load_saved_classes, task=job.task, revisions=revisions, parameters=clustering)
    prototypes = load_classes(job.classes_directory) if job.classes_directory else []
    referenced = {directory: load_classes(directory) for directory in {r.directory for r in job.class_references}}
    for directory, class_id, name, is_excluded in job.class_references:
        saved = (item for item in referenced[directory] if item.class_id == class_id)
        prototypes += [item._replace(name=name, class_id=None, is_excluded=is_excluded) for item in saved]
    if job.examples:
        work = {i: (1, partial(embed_example, method, item, cache_directory)) for i, item in enumerate(job.examples)}
        embeddings = [output for _, output in sorted(scheduler.run_stage("Reading examples", work).items())]
        prototypes += _group_examples(job.examples, embeddings, clustering)
    return dataclasses.replace(method, prototypes=tuple(prototypes))


def embed_example(method: Tubes, example: Example, cache_directory: Path) -> Embeddings:
    """Return the embeddings of the example's main track, as one row."""
    chunks = split_into_chunks(example.source, example.source.read_timeline(), method.spec.max_chunk_seconds)
    analyses = [ChunkAnalysis(chunk, tasks.analyze_chunk(method, chunk, cache_directory)) for chunk in chunks]
    if (embeddings := method.embed_main_track(analyses)) is None:
        description = example.source.path or "array"
        raise InputError(f"no subject was found in the example {description}; use one that shows it large and whole")
    return embeddings


def _group_examples(
    examples: Sequence[Example], embeddings: Sequence[Embeddings], parameters: ClusteringParameters
) -> list[Prototypes]:
    """Examples are of one class if they have the same name or, without names, if they match each other."""
    rows, keys = concatenate_rows(embeddings), np.array([example.name for example in examples], object)
    unnamed = [index for index, example in enumerate(examples) if not example.name]
    keys[unnamed] = cluster_rows(select_rows(rows, unnamed), np.ones(len(unnamed)), parameters)[0]
    return [
        Prototypes(key if isinstance(key, str) else None, select_rows(rows, keys == key), np.ones(sum(keys == key)))
        for key in dict.fromkeys(keys)
    ]
