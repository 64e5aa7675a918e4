"""Parse the cells of a label list: labels, lists of labels, splits and times."""

import ast
import json
import math
import re
import unicodedata

from vcoseg.errors import InputError

SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
SPLITS |= dict.fromkeys(("val", "valid", "validation", "validate", "dev"), "val")
_MISSING_VALUES = ("", "nan", "na", "n/a", "<na>", "nat", "none", "null")

_JOINERS = "\N{ZERO WIDTH NON-JOINER}\N{ZERO WIDTH JOINER}"
_FILLERS = "\u034f\u115f\u1160\u2800\u3164\uffa0"  # blank, but of neither the control nor the format category
_COLOR_CODE = re.compile(r"\x1b\[[\d;]*m")
_SHAPING_CHARACTERS = re.compile(f"[{_JOINERS}\ufe00-\ufe0f]")
"""They belong to the spelling of some scripts and emoji, but do not distinguish labels."""

_LIST = re.compile(r"(?:c|array|frozenset)?\(?[\[({](.*?)[\])}](?:, dtype=[^)]*)?\)?", re.DOTALL)
_STRING = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
_STRING_SEPARATORS = re.compile(r"(?:[\s,;]|np\.str_\(\))*")
_TIME = re.compile(r"(?:(\d+) days? )?(?:(?:(\d+):)?(\d+):)?(\d*[.,]?\d+(?:e[-+]?\d+)?) ?(ms|s|secs?|seconds?)?")
_AMBIGUOUS_NUMBER = re.compile(r"[1-9]\d{0,2},\d{3}")


def remove_invisible_characters(text: str) -> str:
    """Remove control and format characters, except whitespace and the joiners within a word of another script."""
    visible = "".join(
        character
        for character in _COLOR_CODE.sub("", text)
        if character.isspace()
        or character in _JOINERS
        or not (unicodedata.category(character) in ("Cc", "Cf") or character in _FILLERS)
    )
    return re.sub(f"(?<![^ -~]){_SHAPING_CHARACTERS.pattern}+", "", visible).strip()


def normalize_label(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(remove_invisible_characters(text).split()))


def fold_label(label: str) -> str:
    """Return a key that is equal for labels that differ only in case, character width or shaping."""
    return unicodedata.normalize("NFKC", _SHAPING_CHARACTERS.sub("", label)).casefold()


def parse_list(cell: str) -> list[str] | None:
    """Return the items of a list as Python, NumPy, JSON, R or PostgreSQL prints it, or `None` for any other cell."""
    if not (match := _LIST.fullmatch(cell)):
        return None
    content = (
        match[1].translate(str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")) if _has_curly_quotes(cell) else match[1]
    )
    strings, remainder = _STRING.findall(content), _STRING.sub("", content)
    if strings and _STRING_SEPARATORS.fullmatch(remainder):
        return [_unquote(string) for string in strings]
    if strings and ":" in remainder:
        raise InputError(f"label must be a text or a list of texts, got {cell!r}")
    if re.search(r"[\[\](){}]", remainder) or (cell.startswith("(") and "," not in content):
        return None  # such as "(unknown)" or "[old] dog [2]"
    return [item.strip().strip("'\"") for item in re.split(r"[,;|]|(?<=\d)\s+(?=\d)", content)]


def _has_curly_quotes(cell: str) -> bool:
    return bool(re.match(".[\u2018\u201c]", cell))


def _unquote(string: str) -> str:
    try:
        return json.loads(string) if string.startswith('"') else ast.literal_eval(string)
    except ValueError, SyntaxError:
        return string[1:-1]


def is_missing(cell: str) -> bool:
    return cell.casefold() in _MISSING_VALUES


def parse_split(cell: str) -> str | None:
    if not is_missing(cell) and fold_label(cell) not in SPLITS:
        raise InputError(f"split must be train, val or test, got {cell!r}")
    return SPLITS.get(fold_label(cell))


def parse_seconds(cell: str, column: str, *, is_milliseconds: bool = False) -> float | None:
    """Parse a number of seconds or `[H:]MM:SS[.fff]`. Return `None` for a missing value or an infinite end."""
    if is_missing(cell) or (column, cell.casefold()) == ("end", "inf"):
        return None
    if _AMBIGUOUS_NUMBER.fullmatch(cell):
        choices = f"{cell.replace(',', '.')} or {cell.replace(',', '')}"
        raise InputError(f"{column} is ambiguous, got {cell!r}; write {choices}")
    if match := _TIME.fullmatch(fold_label(cell)):
        days, hours, minutes, seconds = (float((part or "0").replace(",", ".")) for part in match.groups()[:4])
        if match[5] == "ms" or (is_milliseconds and not match[3] and not match[5]):
            seconds /= 1000
        if math.isfinite(seconds) and (not match[3] or seconds < 60):
            return round(((days * 24 + hours) * 60 + minutes) * 60 + seconds, 6)
    raise InputError(f"{column} must be seconds from the start of the video, such as 75.5 or 1:15.5, got {cell!r}")
