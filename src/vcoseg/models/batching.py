"""A queue that merges the requests of concurrent threads into batches, so that no algorithm has to batch its own."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol

from vcoseg.execution.cancellation import raise_if_cancelled


class BatchKey(Protocol):
    """Hashable. Items with equal keys can share a batch."""

    @property
    def batch_size(self) -> int: ...


class BatchQueue[Key: BatchKey, Item, Output]:
    """Runs one batch at a time on its own thread. It never waits for a batch to fill: items collect while one runs."""

    def __init__(self, run_batch: Callable[[Key, Sequence[Item]], Sequence[Output]]) -> None:
        self._run_batch = run_batch
        self._pending: dict[Key, deque[tuple[Item, Future[Output]]]] = {}
        self._lock = threading.Lock()
        self._executor = ThreadPoolExecutor(1, "vcoseg-device")

    def map(self, requests: Iterable[tuple[Key, Item]]) -> list[Output]:
        """Return each item's output, in order, or raise the error of a batch that contained one of them."""
        raise_if_cancelled()
        futures: list[Future[Output]] = []
        with self._lock:
            for key, item in requests:
                futures.append(Future())
                self._pending.setdefault(key, deque()).append((item, futures[-1]))
        self._executor.submit(self._run_pending_batches)
        return [future.result() for future in futures]

    def _run_pending_batches(self) -> None:
        while self._pending:
            with self._lock:
                key = next(iter(self._pending))
                entries = self._pending.pop(key)
                items, futures = zip(
                    *(entries.popleft() for _ in range(min(len(entries), key.batch_size))), strict=True
                )
                if entries:
                    self._pending[key] = entries  # last in order, so that the keys take turns
            try:
                outputs = self._run_batch(key, items)
            except BaseException as error:  # `map` re-raises it in the calling threads
                for future in futures:
                    future.set_exception(error)
            else:
                for future, output in zip(futures, outputs, strict=True):
                    future.set_result(output)
