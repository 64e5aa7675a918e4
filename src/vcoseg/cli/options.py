"""Command-line flags derived from `RunConfig`, and `--preset` and `--set` for the papers' parameters."""

import dataclasses
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Literal, get_origin

from cyclopts import Parameter

from vcoseg.api.config import OPTION_FIELDS, PAPER_PARAMETERS
from vcoseg.errors import InputError

_OutputPath = Annotated[Path, Parameter(name=["--out", "-o"], help="The output directory.")]
_Preset = Annotated[
    Literal["default", "published"], Parameter(help="For the `paper` method: vcoseg's or the published parameters.")
]
_Overrides = Annotated[
    list[str] | None,
    Parameter(name="--set", help="Override one parameter of the preset, as in `--set gamma=0.3`. May be repeated."),
]
_BOOLEANS = {"true": True, "false": False}


def _create_flags_class(
    names: Collection[str], default_out: Any = dataclasses.MISSING, hidden_names: Collection[str] = ()
) -> Any:
    """Return a dataclass that cyclopts expands to `--out` and a flag for each named field of `RunConfig`."""
    flags: list[tuple[str, Any, Any]] = [("out", _OutputPath, dataclasses.field(default=default_out))]
    for option in (option for option in OPTION_FIELDS if option.name in names):
        if option.name == "parameters":
            flags += [("preset", _Preset, "default"), ("overrides", _Overrides, None)]
        elif flag_type := option.metadata.get("flag_type", option.type):
            parameter = Parameter(
                help=f"{option.doc}{' May be repeated.' * (get_origin(flag_type) is list)}",
                negative=f"--no-{option.name.replace('_', '-')}" if option.default is True else (),
                show=option.name not in hidden_names,
                show_default=bool(option.default),
            )
            flags.append((option.name, Annotated[flag_type, parameter], option.default))
    return Parameter(name="*")(dataclasses.make_dataclass("Flags", flags, kw_only=True))


_OPTION_NAMES = {option.name for option in OPTION_FIELDS}
RunFlags: Any = _create_flags_class(_OPTION_NAMES)
BatchFlags: Any = _create_flags_class(
    _OPTION_NAMES, hidden_names={"like", "find", "example", "classes"}
)  # it explains why
DemoFlags: Any = _create_flags_class({"overwrite", "models", "workers"}, Path("vcoseg-demo"))


def flags_to_options(flags: Any, task: str) -> dict[str, Any]:
    """Convert `RunFlags` or `BatchFlags` to the keyword arguments of the Python API."""
    options = dict(vars(flags))
    preset, overrides = options.pop("preset"), options.pop("overrides")
    if preset != "default" or overrides:
        parameters_class = PAPER_PARAMETERS[task]
        parameters = parameters_class.published() if preset == "published" else parameters_class()
        options["parameters"] = _apply_overrides(parameters, overrides or ())
    return options


def _apply_overrides(parameters: Any, overrides: Collection[str]) -> Any:
    """Return a copy of a parameters dataclass with each `NAME=VALUE` applied. The dataclass validates the values."""
    types: dict[str, Any] = {field.name: field.type for field in dataclasses.fields(parameters)}
    changes = {}
    for override in overrides:
        name, _, text = map(str.strip, override.partition("="))
        name = name.replace("-", "_")
        if name not in types:
            raise InputError(f"unknown parameter {name!r} in --set; choose from: {', '.join(types)}")
        try:
            changes[name] = _BOOLEANS[text.lower()] if types[name] is bool else types[name](text)
        except KeyError, ValueError:
            changes[name] = text
    return dataclasses.replace(parameters, **changes)
