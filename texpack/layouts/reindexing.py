"""Indexing, slicing, transposing and reshaping, each as a new shape and a map back to the old indices."""

from __future__ import annotations

from math import prod
from operator import index
from typing import Any, NamedTuple

import numpy as np

from .._support.validation import as_integers
from ..errors import InputError, InputTypeError, InvalidIndexError, OutOfRangeError
from ..storage import Array
from .shapes import Shape, as_shape, row_major_strides
from .steps import Chain, follow, strided, transposed


class Reindexing(NamedTuple):
    shape: Shape
    chain: Chain = ()  # from a flat index of the result to a flat index of the source

    def apply(self, array: Array) -> Array:
        elements: Array = array.ravel()[follow(self.chain, np.arange(prod(self.shape)))[0]]
        return elements.reshape(self.shape)


def by_index(shape: Shape, key: Any) -> Reindexing:
    """numpy's basic indexing."""
    axes = iter(enumerate(zip(shape, row_major_strides(shape), strict=True)))
    sizes, strides, offset = [], [], 0
    for item in _one_item_an_axis(shape, key):
        if item is None:
            sizes.append(1)
            strides.append(0)
            continue
        axis, (size, stride) = next(axes)
        if isinstance(item, slice):
            run = _run(item, size)
            sizes.append(len(run))
            strides.append(run.step * stride)
            offset += run.start * stride
        elif -size <= item < size:
            offset += item % size * stride
        else:
            raise OutOfRangeError(f"Index {item} is out of range for axis {axis} of shape {shape}.")
    return Reindexing(as_shape(sizes), strided(sizes, strides, offset=offset))


def _one_item_an_axis(shape: Shape, key: Any) -> list[Any]:
    items = [_basic_item(item) for item in (key if isinstance(key, tuple) else (key,))]
    if items.count(...) > 1:
        raise InvalidIndexError("An index may have only one '...'.")
    named = len(items) - items.count(None) - items.count(...)
    if named > len(shape):
        raise OutOfRangeError(f"Too many indices: {named} for a tensor of shape {shape}.")
    place = items.index(...) if ... in items else len(items)
    items[place : place + 1] = [slice(None)] * (len(shape) - named)
    return items


def _basic_item(item: Any) -> Any:
    if item is None or item is ... or isinstance(item, slice):
        return item
    try:
        if not isinstance(item, bool) and getattr(item, "dtype", None) != "bool":
            return index(item)
    except TypeError:
        pass
    raise InvalidIndexError(
        f"Only integers, slices, '...' and None index a tensor on the GPU, not {type(item).__name__}.",
        "For lists and masks, index tensor.numpy().",
    )


def _run(item: slice, size: int) -> range:
    try:
        return range(size)[item]
    except TypeError:
        raise InputTypeError(
            f"A slice's bounds and step must be whole numbers or None; got {item}."
        ) from None
    except ValueError:
        raise InputError("A slice's step cannot be zero.") from None


def by_bounds(shape: Shape, starts: Any, ends: Any) -> Reindexing:
    """A start and an end for every axis, which count from the end if negative and are then clamped."""
    starts, ends = as_integers(starts, "starts"), as_integers(ends, "ends")
    if not len(starts) == len(ends) == len(shape):
        raise InputError(
            f"Slicing shape {shape} takes {len(shape)} starts and {len(shape)} ends, one for each axis; "
            f"got {starts} and {ends}."
        )
    return by_index(shape, tuple(map(slice, starts, ends)))


def by_transpose(shape: Shape, axes: tuple[Any, ...]) -> Reindexing:
    """Takes the arguments of ndarray.transpose."""
    rank = len(shape)
    if not axes or (len(axes) == 1 and axes[0] is None):
        axes = tuple(reversed(range(rank)))
    given = _spread(axes, "Axes")
    order = [axis + rank if axis < 0 else axis for axis in given]
    if sorted(order) != list(range(rank)):
        raise InputError(f"Axes {given} do not transpose shape {shape}: name each of its {rank} axes once.")
    return Reindexing(tuple(shape[axis] for axis in order), transposed(shape, order))


def by_reshape(shape: Shape, sizes: tuple[Any, ...]) -> Reindexing:
    """Takes the arguments of ndarray.reshape."""
    given = new = _spread(sizes, "A shape")
    if given.count(-1) == 1 and (known := -prod(given)) > 0:
        new = tuple(prod(shape) // known if size == -1 else size for size in given)
    if min(new, default=0) < 0 or prod(new) != prod(shape):
        raise InputError(
            f"Cannot reshape {shape}, which has {prod(shape)} elements, to {given}. "
            "The sizes must multiply to that number; one of them may be -1."
        )
    return Reindexing(as_shape(new))


def _spread(arguments: tuple[Any, ...], what: str) -> tuple[int, ...]:
    """Accept both f(2, 3) and f((2, 3))."""
    return as_integers(arguments[0] if len(arguments) == 1 else arguments, what)
