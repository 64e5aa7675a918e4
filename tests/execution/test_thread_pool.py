import threading
from concurrent.futures import CancelledError

import cv2
import pytest
from threadpoolctl import threadpool_info

from vcoseg.execution.cancellation import raise_if_cancelled
from vcoseg.execution.thread_pool import open_thread_pool, parallel_imap, parallel_map


@pytest.mark.parametrize("worker_count", [1, 2, 3])
def test_nested_parallel_map_keeps_order_within_worker_count(worker_count):
    thread_ids = set()

    def compute_square(number):
        thread_ids.add(threading.get_ident())
        return number**2

    def run_task(count):
        return parallel_map(lambda outer: sum(parallel_map(compute_square, range(outer))), range(count))

    with open_thread_pool(worker_count) as executor:
        outputs = list(executor.map(run_task, range(8)))
    assert outputs == [[sum(n**2 for n in range(outer)) for outer in range(count)] for count in range(8)]
    assert len(thread_ids) <= worker_count


def test_parallel_map_uses_idle_worker():
    barrier = threading.Barrier(2, timeout=30)
    with open_thread_pool(2) as executor:
        assert sorted(executor.submit(parallel_map, lambda _: barrier.wait(), range(2)).result()) == [0, 1]


def test_thread_pool_limits_and_restores_library_threads():
    opencv_thread_count = cv2.getNumThreads()
    with open_thread_pool(2):
        assert {cv2.getNumThreads(), *(library["num_threads"] for library in threadpool_info())} == {1}
    assert cv2.getNumThreads() == opencv_thread_count


def test_closing_thread_pool_cancels_running_tasks():
    started = threading.Event()

    def loop_until_cancelled():
        started.set()
        while True:
            raise_if_cancelled()

    with open_thread_pool(1) as executor:
        future = executor.submit(loop_until_cancelled)
        started.wait()
    assert isinstance(future.exception(), CancelledError)


@pytest.mark.parametrize("count", [0, 1, 3, 7])
def test_parallel_imap_keeps_order_and_consumes_one_batch_at_a_time(count):
    consumed = []
    outputs = parallel_imap(lambda number: (number, len(consumed)), (consumed.append(n) or n for n in range(count)), 3)
    assert list(outputs) == [(number, min(number // 3 * 3 + 3, count)) for number in range(count)]


def test_waiting_caller_runs_items_of_nested_parallel_map():
    outer, inner = threading.Barrier(2, timeout=30), threading.Barrier(2, timeout=30)

    def run_item(number):
        outer.wait()
        return sorted(parallel_map(lambda _: inner.wait(), range(2))) if number else None

    with open_thread_pool(2) as executor:
        assert executor.submit(parallel_map, run_item, range(2)).result() == [None, [0, 1]]


def test_parallel_map_reraises_error_from_another_worker():
    barrier = threading.Barrier(2, timeout=30)
    with open_thread_pool(2) as executor, pytest.raises(ZeroDivisionError):
        executor.submit(parallel_map, lambda number: barrier.wait() / (1 - number), range(2)).result()
