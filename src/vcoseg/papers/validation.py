"""Validation of the papers' parameter dataclasses."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

from vcoseg.errors import InputError

_TYPE_NAMES: dict[object, str] = {int: "an integer", float: "a finite number"}


def validate_fields(parameters: Any, ranges: Mapping[str, tuple[float, float]]) -> None:
    """Check each field's type and inclusive range. The default minimum is 1 for an int, and otherwise 0."""
    for field in dataclasses.fields(parameters):
        value = getattr(parameters, field.name)
        low, high = ranges.get(field.name, (1 if field.type is int else 0, math.inf))
        types = (int, float) if field.type is float else (field.type,)
        if type(value) not in types or not (math.isfinite(value) and low <= value <= high):
            expected = "true or false" if field.type is bool else f"{_TYPE_NAMES[field.type]} in [{low}, {high}]"
            raise InputError(f"the parameter {field.name} must be {expected}, got {value!r}")
