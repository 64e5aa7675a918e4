"""The ablation runner of chen_departures.py and guo_departures.py."""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from vcoseg.execution.thread_pool import get_default_worker_count, open_thread_pool
from vcoseg.io.atomic import save_arrays
from vcoseg.methods.base import ChunkAnalysis
from vcoseg.video.chunks import split_into_chunks
from vcoseg.video.inputs import open_inputs


def run_variants(videos, variants):
    """For each (method, analysis method), yield a list with each video's (selection, segmentation) pairs.

    Variants whose analysis methods are equal share one analysis.
    """
    sources = open_inputs(videos, 25)
    with tempfile.TemporaryDirectory() as cache_directory, open_thread_pool(1):

        def analyze_chunk(method, chunk):
            path = Path(cache_directory) / f"{method.spec.analysis_key}-{chunk.key}.npz"
            if not path.exists():
                save_arrays(path, method.analyze(chunk), compress=False)
            return ChunkAnalysis(chunk, path)

        for method, analysis_method in variants:
            analyses = {
                name: [
                    analyze_chunk(analysis_method, chunk)
                    for chunk in split_into_chunks(source, source.read_timeline(), method.spec.max_chunk_seconds)
                ]
                for name, source in sources.items()
            }
            matches = method.match(analyses).videos
            yield [
                [
                    (selection, method.segment(analyses[name][index], selection))
                    for index, selection in matches[name].selections.items()
                ]
                for name in sources
            ]


def parse_arguments(description, suites):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bench_directory", type=Path, help="holds cases.json, videos/ and truth/")
    parser.add_argument("suites", nargs="*", choices=suites, help="default: all")
    parser.add_argument("--max-cases", type=int, help="per suite")
    return parser.parse_args()


def print_metrics(suite, variant_names, score_case, cases):
    """Print each variant's means. `score_case` returns, per variant and video, lists of values by metric name."""
    with ProcessPoolExecutor(get_default_worker_count(), get_context("spawn")) as pool:
        by_variant = zip(*pool.map(score_case, cases), strict=True)
    for name, by_case in zip(variant_names, by_variant, strict=True):
        videos = [video for case in by_case for video in case]
        values = {metric: [value for video in videos for value in video[metric]] for metric in videos[0]}
        metrics = "  ".join(f"{metric}={np.mean(rows):.3f}" for metric, rows in values.items() if rows)
        print(f"{suite}: {name:55}{metrics}", flush=True)
