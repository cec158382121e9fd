"""The kinds of slot, and the words in which every message names slots, lanes and counts."""

from __future__ import annotations

import os
import shlex
import subprocess

SPARE, PADDING, DATA = range(3)
KIND_NAMES = ("spare", "padding", "data")
LANE_LETTERS = "RGBA"


def name_slot(x: int, y: int, layer: int | None, lane: int) -> str:
    return f"texel ({x}, {y}){'' if layer is None else f' of layer {layer}'}, lane {LANE_LETTERS[lane]}"


def name_buffer_element(number: int, itemsize: int) -> str:
    return f"buffer element {number} (byte {number * itemsize})"


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 'es' if noun.endswith('ch') else 's'}"


def command_line(*words: object) -> str:
    """Quote a command for the user's shell. Windows needs double quotes."""
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)(map(str, words))
