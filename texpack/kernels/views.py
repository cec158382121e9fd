"""The offsets and strides that a sweep gives a view. They follow from the shape, so a failure can shrink."""

from __future__ import annotations

from random import Random

from ..layouts import registry
from ..layouts.layout import Layout
from ..layouts.planning import Plan
from ..layouts.shapes import Shape
from ..layouts.strides import ANY_STRIDES, NO_GAPS

# Each adds one thing, so that a failure has one cause. The last has all, but not for each tensor.
CONTIGUOUS, OFFSETS, GAPS, PERMUTED, ALIGNED, MIXED = STYLES = (
    "contiguous views",
    "odd offsets",
    "gaps",
    "permuted axes",
    "aligned views",
    "mixed views",
)
_ALIGNED_WIDTHS = (32, 64, 128, 256)  # Fast paths ask for these and for aligned views together.
OFFSETS_TRIED = (3, 5, 1, 7, 11, 9, 13)  # ggml has room for no more than 255.


def styles_for(layouts: list[Layout]) -> list[str]:
    """Those that differ from the first."""
    views = [each.view for each in layouts if each.view]
    has_strides = any(each.freedom != NO_GAPS and each.strides is None for each in views)
    has_offsets = any(each.offset is None for each in views)
    return [
        *[OFFSETS] * has_offsets,
        *[GAPS, PERMUTED] * has_strides,
        *[ALIGNED, MIXED] * (has_offsets or has_strides),
    ]


def in_style(layout: Layout, shape: Shape, style: str, number: int = 0) -> Layout:
    """Tensors of another `number` get another offset and other strides, so that a mix-up shows."""
    if (view := layout.view) is None or style == CONTIGUOUS:
        return layout
    random, chosen = Random(f"{shape} {number}"), dict[str, object]()
    unit = shape[-1] if style == MIXED and shape and shape[-1] in _ALIGNED_WIDTHS else 8 * (style == ALIGNED)
    style = ALIGNED if unit else style
    if view.offset is None and unit:
        chosen["offset"] = min(unit, 64) * (1 + number % 3)
    elif view.offset is None and (style == OFFSETS or (style == MIXED and random.random() < 0.7)):
        chosen["offset"] = OFFSETS_TRIED[number % len(OFFSETS_TRIED)]
    if view.strides is None and view.freedom != NO_GAPS and style != OFFSETS and shape:
        order = list(range(len(shape)))  # the slowest first
        movable = len(shape) - (view.freedom != ANY_STRIDES)
        if movable and (style == PERMUTED or (style == MIXED and random.random() < 0.4)):
            turn = 1 + number % max(movable - 1, 1)
            order[:movable] = (
                order[turn:movable] + order[:turn]
                if style == PERMUTED
                else random.sample(order[:movable], movable)
            )
        strides, reach = [0] * len(shape), 1
        for axis in reversed(order):
            has_gap = style == GAPS or (style == MIXED and random.random() < 0.4)
            if axis == order[-1]:
                gap = int(has_gap and style == MIXED and view.freedom == ANY_STRIDES)
            elif unit:
                gap = -reach % unit + unit * (1 + (number + axis) % 3)
            else:
                gap = has_gap * (1 + (number + axis) % 3)
            strides[axis] = reach + gap
            reach = strides[axis] * shape[axis]
        chosen["strides"] = tuple(strides)
    return registry.layout(layout, **chosen)


def shows(style: str, plans: list[Plan]) -> bool:
    """Whether a case has what its style is for. A matrix with whole rows has no axes to permute."""
    strides = (
        [step for size, step in zip(each.shape, each.strides, strict=True) if size > 1]
        for each in plans
        if each.layout.view
    )
    return (
        any(each != sorted(each, reverse=True) for each in strides)
        if style == PERMUTED
        else style != CONTIGUOUS
    )
