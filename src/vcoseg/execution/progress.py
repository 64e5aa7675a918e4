"""Progress on stderr."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn, TimeRemainingColumn

_FIRST_ESTIMATE_SECONDS = 15.0
_SPEED_WINDOW_SECONDS = 3600


class AdvanceProgress(Protocol):
    def __call__(self, amount: float, title: str | None = None) -> None: ...


@contextmanager
def show_progress_bar(title: str, total: float, *, show: bool, announce: bool = False) -> Iterator[AdvanceProgress]:
    """Show a progress bar while the block runs, and yield the function that advances it.

    If stderr is not a terminal, each new title is printed as a line and, with `announce`, the first. So is the
    estimated remaining time, after `_FIRST_ESTIMATE_SECONDS` and then whenever the elapsed time has doubled.
    """
    console = Console(stderr=True, quiet=not show, highlight=False, markup=False)
    columns = TextColumn("{task.description:<18}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    bar = Progress(
        *columns, TimeRemainingColumn(), console=console, disable=not show, speed_estimate_period=_SPEED_WINDOW_SECONDS
    )
    task = bar.add_task(title, total=total)
    if announce and not console.is_terminal:
        console.print(f"vcoseg: {title}")
    start_time, next_estimate_seconds = time.monotonic(), _FIRST_ESTIMATE_SECONDS

    def advance_progress(amount: float, title: str | None = None) -> None:
        nonlocal next_estimate_seconds
        if title and title != bar.tasks[0].description and not console.is_terminal:
            console.print(f"vcoseg: {title}")
        bar.update(task, advance=amount, description=title)
        elapsed, fraction = time.monotonic() - start_time, bar.tasks[0].percentage / 100
        if not console.is_terminal and elapsed >= next_estimate_seconds and 0 < fraction < 1:
            next_estimate_seconds = 2 * elapsed
            remaining = format_duration(elapsed * (1 - fraction) / fraction)
            console.print(f"vcoseg: {fraction:.0%} done; about {remaining} left")

    with bar:
        yield advance_progress
        bar.update(task, completed=total, description=title)


def format_duration(seconds: float) -> str:
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{seconds:.0f} s" if seconds < 90 else f"{hours} h {minutes} min" if hours else f"{minutes} min"
