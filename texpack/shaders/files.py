"""Finds the files in glsl/ and fills in their includes and $names."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path
from string import Template
from typing import Literal

Dialect = Literal["330", "300 es"]

HEADERS = {
    "330": "#version 330 core\n",
    "300 es": "#version 300 es\nprecision highp float;\nprecision highp int;\n",
}
_INCLUDE = re.compile(r'^#include "(.+)"\n', re.MULTILINE)


@cache
def read(name: str) -> str:
    """An installed package holds glsl/; in a checkout it lies beside the package."""
    package = Path(__file__).resolve().parent.parent
    folder = package / "glsl" if (package / "glsl").is_dir() else package.parent / "glsl"
    return (folder / name).read_text(encoding="utf-8")


def fill(name: str, /, **values: object) -> str:
    """A file's text. A $name without a value is an error."""
    text = Template(read(name)).substitute(values)
    return _INCLUDE.sub(lambda match: fill(match.group(1), **values), text)


def compose(name: str, dialect: Dialect = "330", **values: object) -> str:
    """A complete shader."""
    return HEADERS[dialect] + fill(name, **values)
