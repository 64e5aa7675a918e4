"""vcoseg's exceptions, and the formatting of option names in their messages."""

import errno
import shlex
from collections.abc import Iterator
from contextlib import contextmanager


class VcosegError(Exception):
    """The base class of vcoseg's exceptions."""


class InputError(VcosegError):
    """An input, an option or the output directory is invalid. The CLI exits with status 2."""


class ModelError(VcosegError):
    """A model could not be downloaded, converted or loaded. The CLI exits with status 1."""


class ClusterError(VcosegError):
    """A Dask cluster could not finish a task. The CLI exits with status 1."""


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


_uses_flag_syntax = False


@contextmanager
def use_flag_syntax() -> Iterator[None]:
    """Make `format_option` name command-line flags, in every thread, while the block runs."""
    global _uses_flag_syntax
    _uses_flag_syntax = True
    try:
        yield
    finally:
        _uses_flag_syntax = False


def format_option(name: str, value: object = None) -> str:
    """Name an option as the caller writes it: `overwrite=True` in Python, or `--overwrite` on the command line."""
    if not _uses_flag_syntax:
        return name if value is None else f"{name}={value!r}"
    if name == "parameters":
        return "--preset or --set"
    flag = f"--{'no-' if value is False else ''}{name.replace('_', '-')}"
    return flag if value is None or isinstance(value, bool) else f"{flag} {shlex.quote(str(value))}"
