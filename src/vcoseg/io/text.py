"""Escape user-supplied text for terminal output."""


def escape_control_characters(text: object) -> str:
    """Replace control characters and undecodable bytes with backslash escapes, so the terminal interprets none."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in str(text))
