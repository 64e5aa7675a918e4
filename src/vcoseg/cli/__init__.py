"""The command-line entry point. Each command imports its dependencies when it runs, so that `--help` is fast."""

import gc
import logging
import re
import sys
from typing import NoReturn

from cyclopts import CycloptsError

from vcoseg.cli.commands import app
from vcoseg.errors import InputError, VcosegError, is_disk_full, use_flag_syntax
from vcoseg.io.text import escape_control_characters

_EXIT_FAILURE, _EXIT_INVALID_INPUT, _EXIT_INTERRUPTED = 1, 2, 130
_DISK_FULL_MESSAGE = "no space is left on the disk; free some, then run the same command to resume"


class _WarningHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _print_message(f"warning: {escape_control_characters(record.getMessage())}")


def main() -> NoReturn:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]  # a pipe may not encode every name
    gc.set_threshold(50_000)  # imports create many objects and no garbage
    exit_status = run(sys.argv[1:])
    gc.freeze()  # skips a final collection of about 0.1 s
    sys.exit(exit_status)


def run(arguments: list[str]) -> int:
    """Run one command and return its exit status."""
    logger, handler = logging.getLogger("vcoseg"), _WarningHandler(logging.WARNING)
    logger.addHandler(handler)
    try:
        with use_flag_syntax():
            if any(re.fullmatch(r"(-[\w-]+=)?", argument) for argument in arguments):  # such as an unset shell variable
                raise InputError('an argument is empty; give a value, or "." for the working directory')
            command, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=True)
            return command(*bound.args, **bound.kwargs) or 0
    except CycloptsError:
        return _EXIT_INVALID_INPUT
    except (VcosegError, OSError) as error:
        cause = _DISK_FULL_MESSAGE if is_disk_full(error) else str(error)
        _print_message("error: " + "\n  ".join(map(escape_control_characters, cause.split("\n"))))
        return _EXIT_INVALID_INPUT if isinstance(error, InputError) else _EXIT_FAILURE
    except KeyboardInterrupt:
        _print_message("interrupted; run the same command to resume")
        return _EXIT_INTERRUPTED
    finally:
        logger.removeHandler(handler)


def _print_message(message: str) -> None:
    # Looked up on each call: a live progress bar replaces sys.stderr with a proxy that prints above the bar.
    sys.stderr.write(f"vcoseg: {message}\n")
