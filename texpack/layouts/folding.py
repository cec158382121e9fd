"""Folds a buffer into a 2D texture, for the steps that can only read and write textures."""

from __future__ import annotations

from dataclasses import replace
from math import prod
from typing import Any, TypeVar

import numpy as np

from ..storage import Array
from .extents import square
from .slots import SlotMap

_AnyPlan = TypeVar("_AnyPlan", bound=SlotMap)


def folded(plan: _AnyPlan) -> _AnyPlan:
    """Like `Plan.in_texture`, but ignores max_texture_size: a texture that was read back did fit."""
    if not plan.is_buffer:
        return plan
    width, height = square(plan.stream_length) if plan.size else (0, 0)
    return replace(plan, width=width, height=height, is_folded=True)


def unfolded(plan: _AnyPlan) -> _AnyPlan:
    """The buffer that a folded plan holds. Any other plan is returned as it is."""
    if not plan.is_folded:
        return plan
    return replace(plan, width=plan.stream_length, height=1 if plan.size else 0, is_folded=False)


def to_texture(memory: Array, plan: SlotMap, fill: Any = 0) -> Array:
    """A buffer's memory as the texels of `folded(plan)`, with `fill` in the tail. Textures pass through."""
    if not plan.is_buffer:
        return memory
    shape = folded(plan).texels_shape
    tail = np.full(prod(shape) - memory.size, fill, memory.dtype)
    return np.concatenate([memory.reshape(-1), tail]).reshape(shape)


def from_texture(texels: Array, plan: SlotMap) -> Array:
    """The inverse of `to_texture`: it drops the tail."""
    if not plan.is_buffer:
        return texels
    return texels.reshape(1, -1, texels.shape[-1])[:, : plan.width]
