"""The kinds of slot, and the words in which every message names slots, lanes and counts."""

from __future__ import annotations

SPARE, PADDING, DATA = range(3)
KIND_NAMES = ("spare", "padding", "data")
LANE_LETTERS = "RGBA"


def name_slot(x: int, y: int, layer: int | None, lane: int) -> str:
    return f"texel ({x}, {y}){'' if layer is None else f' of layer {layer}'}, lane {LANE_LETTERS[lane]}"


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' if count != 1 else ''}"
