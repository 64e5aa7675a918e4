"""Executor selection: a local thread pool, the caller's executor, or a Dask cluster."""

import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, InvalidStateError
from contextlib import contextmanager, suppress
from typing import Any

from vcoseg.errors import ClusterError, InputError, format_option
from vcoseg.execution.thread_pool import get_default_worker_count, open_thread_pool

_logger = logging.getLogger(__name__)

_CONNECT_TIMEOUT_SECONDS = 10
_POLL_SECONDS = 2


@contextmanager
def open_executor(worker_count: int | None, executor: Any, scheduler: str | None) -> Iterator[Executor]:
    if scheduler:
        with _connect_client(scheduler) as client, _ClusterExecutor(client) as cluster:
            yield cluster
    elif executor is None:
        with open_thread_pool(worker_count or get_default_worker_count()) as pool:
            yield pool
    elif isinstance(executor, Executor):
        yield executor
    elif hasattr(executor, "get_executor"):
        with _ClusterExecutor(executor) as cluster:
            yield cluster
    else:
        raise InputError(f"executor must be an Executor or a Dask client, got {type(executor).__name__}")


class _ClusterExecutor(Executor):
    """A Dask client's executor that raises `ClusterError` if the cluster fails, and warns while it has no workers."""

    def __init__(self, client: Any) -> None:
        self._client, self._executor = client, client.get_executor(pure=False)
        self._name = f"the Dask scheduler at {client.scheduler.address}" if client.scheduler else "the Dask scheduler"
        self._stopped = threading.Event()
        threading.Thread(target=self._monitor_workers, daemon=True).start()

    def submit[**P, T](self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        if self._client.status != "running":
            raise self._create_connection_error()
        remote, local = self._executor.submit(function, *args, **kwargs), Future[T]()

        def forward_outcome(_: object) -> None:
            from distributed import KilledWorker

            with suppress(InvalidStateError):  # the caller has cancelled the task
                if remote.cancelled():  # as Dask cancels every task when it loses the scheduler
                    local.set_exception(self._create_connection_error())
                elif isinstance(error := remote.exception(), KilledWorker):
                    message = f"the workers of {self._name} keep dying on one task; they may need more memory"
                    local.set_exception(ClusterError(message))
                elif error:
                    local.set_exception(error)
                else:
                    local.set_result(remote.result())

        remote.add_done_callback(forward_outcome)
        local.add_done_callback(lambda _: remote.done() or remote.cancel())
        return local

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._stopped.set()

    def _create_connection_error(self) -> ClusterError:
        return ClusterError(f"lost the connection to {self._name}, or it cancelled a task; run again to resume")

    def _monitor_workers(self) -> None:
        """Tasks stay queued meanwhile, because an adaptive cluster starts workers only for queued tasks."""
        had_workers = True
        while not self._stopped.is_set():
            with suppress(Exception):  # the tasks report a lost scheduler
                has_workers = bool(self._client.nthreads())
                if had_workers and not has_workers:
                    _logger.warning("%s has no workers; waiting for one to join (`dask worker ADDRESS`)", self._name)
                had_workers = has_workers
            self._stopped.wait(_POLL_SECONDS)


@contextmanager
def _connect_client(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            f'{format_option("scheduler", address)} requires Dask: pip install "vcoseg[cluster]"'
        ) from None
    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot connect to a Dask scheduler at {address} ({error})") from error

    def has_no_traceback(record: logging.LogRecord) -> bool:
        return not record.exc_info

    # The client logs its failed reconnection with a traceback, which `ClusterError` replaces.
    client_logger = logging.getLogger("distributed.client")
    client_logger.addFilter(has_no_traceback)
    try:
        with client:
            yield client
    finally:
        client_logger.removeFilter(has_no_traceback)
