"""Finds the files in glsl/ and fills in their includes and $names."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from string import Template
from typing import Any, Literal

import numpy as np

Dialect = Literal["330", "300 es"]

HEADERS = {
    "330": "#version 330 core\n",
    "300 es": "#version 300 es\nprecision highp float;\nprecision highp int;\n",
}
IDENTIFIER = re.compile(r"[A-Za-z](?:_?[A-Za-z0-9])*")  # It may be joined to another with an underscore.
_UNIFORMS = re.compile(r"^uniform (?!highp)(\w+) ([^;]+);", re.MULTILINE)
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


def with_constants(text: str, values: Mapping[str, Any]) -> str:
    """The shader with these uniforms as constants, which llvmpipe need not load for each pixel."""

    def declare(scalar: str, declarator: str) -> str:
        name, is_array, _ = declarator.partition("[")
        if name not in values:
            return f"uniform {scalar} {declarator};"
        rows = values[name] if is_array else [values[name]]
        items = ", ".join(f"{scalar}({', '.join(map(repr, (np.ravel(row) + 0).tolist()))})" for row in rows)
        return f"const {scalar} {declarator} = {f'{scalar}[]({items})' if is_array else items};"

    return _UNIFORMS.sub(
        lambda found: " ".join(declare(found[1], each) for each in found[2].split(", ")), text
    )
