"""Render the Jinja templates, with autoescaping."""

import functools
import os
import shlex
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2

from vcoseg.io.cache import compute_key
from vcoseg.report import messages


def render_template(template: str, **values: Any) -> str:
    return _get_environment().get_template(template).render(values)


def write_template(path: Path, template: str, **values: Any) -> None:
    path.write_text(render_template(template, **values), encoding="utf-8", errors="replace")


def path_to_url(relative_path: str) -> str:
    return quote(os.fsencode(relative_path))


def compute_anchor(video_name: str) -> str:
    """Return the element id of a video's section in its report."""
    return f"v{compute_key(video_name)[:8]}"


@functools.cache
def _get_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("vcoseg.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"url": path_to_url, "anchor": compute_anchor, "shell_quote": shlex.quote}
    environment.globals["messages"] = messages
    return environment
