"""Streaming JSON output, so that a dataset's masks are never all in memory."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO


def write_json(path: Path, content: Any) -> None:
    """Like `json.dump`, but an iterator, at the top level or as a dictionary value, is written as an array."""
    with path.open("w", encoding="ascii") as file:
        _write_value(content, file)


def _write_value(value: Any, file: TextIO) -> None:
    if isinstance(value, Iterator):
        file.write("[")
        for index, item in enumerate(value):
            if item is None:  # most entries of a short track in a long video
                file.write(",null" if index else "null")
            else:
                file.write("," * bool(index))
                _write_value(item, file)
        file.write("]")
    elif isinstance(value, dict) and any(isinstance(item, Iterator) for item in value.values()):
        for index, (key, item) in enumerate(value.items()):
            file.write(f"{',' if index else '{'}{json.dumps(key)}:")
            _write_value(item, file)
        file.write("}")
    else:
        file.write(json.dumps(value, separators=(",", ":")))
