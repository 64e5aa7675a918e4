"""The size limit and the checksums of a model's graphs that are optimized for one image size."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from vcoseg.io.atomic import atomic_write
from vcoseg.io.checksums import get_checksum_path, is_intact, record_checksum

MAX_OPTIMIZED_BYTES = 1_000_000_000  # per model; 11 of OWL-ViT's graphs


def use_optimized_graph(path: Path) -> bool:
    """Return whether the graph is cached and intact, and mark it as recently used."""
    if not is_intact(path):
        return False
    with suppress(OSError):  # the cache may be read-only
        os.utime(get_checksum_path(path))
    return True


@contextmanager
def write_optimized_graph(path: Path) -> Iterator[Path]:
    """Yield a temporary path for the graph. Then cache it, and evict the least recently used above the limit."""
    with atomic_write(path) as partial_path:
        yield partial_path
    record_checksum(path)
    graphs = []
    for graph in path.parent.glob("[!.]*.onnx"):
        with suppress(FileNotFoundError):  # another process may evict it
            checksum_path = get_checksum_path(graph)
            last_use = (checksum_path if checksum_path.exists() else graph).stat().st_mtime_ns
            graphs.append((graph == path, last_use, graph.stat().st_size, graph))
    total_bytes = 0
    for is_new, _, byte_count, graph in sorted(graphs, reverse=True):
        total_bytes += byte_count
        if total_bytes > MAX_OPTIMIZED_BYTES and not is_new:
            graph.unlink(missing_ok=True)
            get_checksum_path(graph).unlink(missing_ok=True)
