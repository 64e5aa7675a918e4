"""Distinct names for classes and categories, whose own names may be missing or equal."""

from collections import Counter
from collections.abc import Mapping


def assign_distinct_names(names: Mapping[int, str | None], default_name: str) -> dict[int, str]:
    """Return a distinct name for each id. If there are several, a missing or repeated name gets its id as a suffix."""
    unique_names = {name for name, count in Counter(names.values()).items() if name and count == 1}
    distinct_names = {}
    for identifier, name in names.items():
        if name not in unique_names and len(names) > 1:
            name = f"{name or default_name} {identifier}"
            while name in unique_names:
                name += f" {identifier}"
        distinct_names[identifier] = name or default_name
    return distinct_names
