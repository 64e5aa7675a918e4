"""File names for user-supplied text."""

import re

from vcoseg.io.cache import compute_key
from vcoseg.video.inputs import fold_filename

_MAX_NAME_BYTES = 150
_WINDOWS_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def create_filename(text: str, used_names: set[str]) -> str:
    """Return `text`, altered if it is not valid on every file system or is in `used_names`, which are folded."""
    name = re.sub(r'[\x00-\x1f<>:"/\\|?*]|^[. ]|[. ]$', "_", text)
    name = name.encode(errors="replace")[:_MAX_NAME_BYTES].decode(errors="ignore")
    if fold_filename(name) in used_names or _WINDOWS_DEVICES.fullmatch(name):
        return f"{compute_key(text)[:6]}-{name}"
    return name
