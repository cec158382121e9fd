"""List the layouts, with their patterns, their options and how each was checked."""

from __future__ import annotations

import argparse

from ..layouts import registry
from ..layouts.layout import Layout
from .status import Status

_TEXTURES = {"2d": "2D texture", "array": "array texture", "3d": "3D texture", "buffer": "buffer"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("layout", nargs="*", help="only these")


def run(options: argparse.Namespace) -> Status:
    for layout in [registry.layout(name) for name in options.layout or registry.layout_names("all")]:
        settings = registry.option_defaults(layout.name) | dict(layout.options)
        lines = [
            _definition(layout),
            f"{_TEXTURES[layout.kind]}, rank {layout.describe_ranks()}; {layout.evidence}",
        ]
        if layout.alignment:
            lines.append(
                f"each run along {layout.alignment.axis} is filled up to {layout.alignment.bytes} bytes"
            )
        if settings:
            lines.append("options: " + ", ".join(f"{name}={value!r}" for name, value in settings.items()))
        print(layout.name, *lines, sep="\n    ")
    return Status.PASSED


def _definition(layout: Layout) -> str:
    if layout.blocks:
        return f"{layout.blocks.arrangement} blocks of {layout.blocks.describe()}"
    return f"a view at any offset, with {layout.view.freedom}" if layout.view else layout.pattern
