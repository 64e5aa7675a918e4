"""The `map` argument through which pure algorithms are parallelized without depending on an executor."""

from collections.abc import Callable, Iterable
from typing import Protocol


class MapFunction(Protocol):
    """Applies `function` to each item, possibly concurrently, and returns the results in order."""

    def __call__[Item, Output](self, function: Callable[[Item], Output], items: Iterable[Item], /) -> list[Output]: ...


def serial_map[Item, Output](function: Callable[[Item], Output], items: Iterable[Item], /) -> list[Output]:
    return [function(item) for item in items]
