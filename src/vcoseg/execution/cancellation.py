"""Cooperative cancellation of the tasks that run on a worker thread."""

import threading
from concurrent.futures import CancelledError

_thread_state = threading.local()


def set_cancellation_event(event: threading.Event) -> None:
    """Make `raise_if_cancelled` raise in the calling thread once `event` is set."""
    _thread_state.event = event


def raise_if_cancelled() -> None:
    """Raise `CancelledError` if the calling task's run has failed or was interrupted."""
    if hasattr(_thread_state, "event") and _thread_state.event.is_set():
        raise CancelledError
