"""The local executor: a thread pool whose idle workers take items from running tasks' `parallel_map` calls.

Threads suffice because decoding, optical flow and inference all release the GIL. They share one copy of the models,
start immediately, and need no `if __name__ == "__main__"` in the caller's script.
"""

import itertools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

import cv2
from threadpoolctl import threadpool_limits

from vcoseg.execution.cancellation import raise_if_cancelled, set_cancellation_event

# Each worker adds a few hundred MB, and beyond this count the GIL limits the speedup.
_MAX_DEFAULT_WORKERS = 8

_thread_state = threading.local()


def get_default_worker_count() -> int:
    """Return the number of CPUs that this process may use, up to `_MAX_DEFAULT_WORKERS`."""
    return min(os.process_cpu_count() or 1, _MAX_DEFAULT_WORKERS)


class _ThreadPool(ThreadPoolExecutor):
    """Counts its unfinished tasks, and assigns idle workers to map jobs."""

    def __init__(self, worker_count: int) -> None:
        super().__init__(worker_count, "vcoseg", initializer=self._initialize_worker)
        self.worker_count = worker_count
        self.unfinished: set[Future[Any]] = set()
        self.cancelled = threading.Event()
        self.jobs: list[_MapJob[Any, Any]] = []
        self.condition = threading.Condition()

    def _initialize_worker(self) -> None:
        _thread_state.pool = self
        set_cancellation_event(self.cancelled)

    def wait_for_other_job(self, job: _MapJob[Any, Any]) -> _MapJob[Any, Any] | None:
        """Block until another job has pending items, and return it. Return `None` once `job` has no running items."""
        with self.condition:
            while job.running_count:
                if other_job := self._find_pending_job():
                    return other_job
                self.condition.wait()
        return None

    def submit[Output](self, function: Callable[..., Output], /, *args: Any, **kwargs: Any) -> Future[Output]:
        future = super().submit(function, *args, **kwargs)
        self.unfinished.add(future)
        future.add_done_callback(self._reassign_worker)
        return future

    def _reassign_worker(self, finished: Future[Any]) -> None:
        self.unfinished.discard(finished)
        with self.condition, suppress(RuntimeError):  # `submit` raises it during shutdown
            is_idle = len(self.unfinished) < self.worker_count and not self.cancelled.is_set()
            if is_idle and (job := self._find_pending_job()):
                self.submit(job.run_pending_items)

    def _find_pending_job(self) -> _MapJob[Any, Any] | None:
        """Return the newest job with pending items, since its items tend to be the shortest."""
        return next((job for job in reversed(self.jobs) if job.pending), None)


@contextmanager
def open_thread_pool(worker_count: int) -> Iterator[Executor]:
    """Yield a thread pool, with OpenCV and BLAS limited to one thread. Leaving the block cancels its tasks."""
    pool = _ThreadPool(worker_count)
    opencv_thread_count = cv2.getNumThreads()
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        try:
            yield pool
        finally:
            pool.cancelled.set()
            pool.shutdown(cancel_futures=True)
            cv2.setNumThreads(opencv_thread_count)


def count_idle_workers() -> int:
    """Count the idle workers of the calling task's thread pool; 0 outside one."""
    pool: _ThreadPool | None = getattr(_thread_state, "pool", None)
    return max(pool.worker_count - max(len(pool.unfinished), 1), 0) if pool else 0


class _MapJob[Item, Output]:
    """One call of `parallel_map`. The lock of `condition` guards `pending` and `running_count`."""

    def __init__(
        self, function: Callable[[Item], Output], items: Iterable[Item], condition: threading.Condition
    ) -> None:
        self.function, self.pending, self.condition = function, deque(enumerate(items)), condition
        self.outputs: dict[int, Output] = {}
        self.errors: list[BaseException] = []
        self.running_count = 0

    def run_next_item(self) -> bool:
        """Return whether an item was pending."""
        with self.condition:
            if not self.pending:
                return False
            index, item = self.pending.popleft()
            self.running_count += 1
        try:
            raise_if_cancelled()
            self.outputs[index] = self.function(item)
        except BaseException as error:  # `parallel_map` re-raises it in the calling thread
            self.errors.append(error)
        with self.condition:
            self.running_count -= 1
            if self.errors:
                self.pending.clear()
            self.condition.notify_all()
        return True

    def run_pending_items(self) -> None:
        while self.run_next_item():
            pass


def parallel_map[Item, Output](function: Callable[[Item], Output], items: Iterable[Item]) -> list[Output]:
    """Map over `items` in order, on the calling thread and on any worker of its pool that is or becomes idle."""
    pool: _ThreadPool | None = getattr(_thread_state, "pool", None)
    items = list(items)
    if pool is None or len(items) < 2:  # so a caller that holds a lock for one item runs no other job's items
        raise_if_cancelled()
        return [function(item) for item in items]
    job = _MapJob(function, items, pool.condition)
    with pool.condition:
        pool.jobs.append(job)
        pool.condition.notify_all()
    try:
        raise_if_cancelled()
        for _ in range(min(count_idle_workers(), len(items) - 1)):
            pool.submit(job.run_pending_items)
        job.run_pending_items()
    finally:
        with pool.condition:
            pool.jobs.remove(job)
    # While other workers finish this job's last items, this thread runs other jobs' items.
    while other_job := pool.wait_for_other_job(job):
        other_job.run_next_item()
    if job.errors:
        raise job.errors.pop(0)
    return [job.outputs[index] for index in range(len(items))]


def parallel_imap[Item, Output](
    function: Callable[[Item], Output], items: Iterable[Item], batch_size: int
) -> Iterator[Output]:
    """A lazy `parallel_map`, which holds at most `batch_size` items and their outputs."""
    for batch in itertools.batched(items, batch_size, strict=False):
        yield from parallel_map(function, batch)
