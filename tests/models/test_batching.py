import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import NamedTuple

import pytest

from vcoseg.execution.cancellation import set_cancellation_event
from vcoseg.models.batching import BatchQueue


class Multiplier(NamedTuple):
    factor: int
    batch_size: int


DOUBLE, TRIPLE = Multiplier(2, 2), Multiplier(3, 4)


@pytest.fixture
def batches():
    return []


@pytest.fixture
def queue(batches):
    def run_batch(key, numbers):
        batches.append((key, list(numbers)))
        return [key.factor * number for number in numbers]

    return BatchQueue(run_batch)


def test_map_batches_by_key_in_turns_and_keeps_order(queue, batches):
    assert queue.map([(DOUBLE, 1), (TRIPLE, 2), (DOUBLE, 3), (DOUBLE, 4), (TRIPLE, 5)]) == [2, 6, 6, 8, 15]
    assert batches == [(DOUBLE, [1, 3]), (TRIPLE, [2, 5]), (DOUBLE, [4])]
    assert queue.map([]) == []


def test_concurrent_threads_get_their_own_outputs_and_each_item_runs_once(queue, batches):
    requests = [[((DOUBLE, TRIPLE)[n % 3 == 0], 100 * call + n) for n in range(call % 7)] for call in range(200)]
    with ThreadPoolExecutor(8) as executor:
        outputs = list(executor.map(queue.map, requests))
    assert outputs == [[key.factor * number for key, number in call] for call in requests]
    assert sum(len(numbers) for _, numbers in batches) == sum(map(len, requests))
    assert all(len(numbers) <= key.batch_size for key, numbers in batches)


def test_error_is_raised_in_the_caller_and_the_queue_continues(queue):
    with pytest.raises(TypeError):
        queue.map([(DOUBLE, None)])
    assert queue.map([(DOUBLE, 1)]) == [2]


def test_cancelled_task_queues_nothing(queue, batches):
    (cancelled := threading.Event()).set()
    with ThreadPoolExecutor(1, initializer=set_cancellation_event, initargs=[cancelled]) as executor:
        assert isinstance(executor.submit(queue.map, [(DOUBLE, 1)]).exception(), CancelledError)
    assert batches == []
