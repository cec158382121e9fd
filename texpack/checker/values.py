"""What all invocations hold for one result, and which of that is undefined."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..errors import CannotCheck
from ..storage import Array
from .types import Numbers, Sequence, Struct, Type

UNSET = 1 << 30  # the origin of a variable's contents until a load gives them a line


class LaneValue(NamedTuple):
    """A row for each component, and a column for each invocation. One column stands for all of them."""

    data: Array
    origin: Array | None = None  # Where it is not 0, the value is undefined, and this numbers the reason.

    def part(self, rows: Any) -> LaneValue:
        return LaneValue(self.data[rows], None if self.origin is None else self.origin[rows])

    def origins(self) -> Array:
        return np.zeros((len(self.data), 1), np.int32) if self.origin is None else self.origin


class Pointer(NamedTuple):
    variable: Any
    indices: list[LaneValue]


Tree = Any  # a LaneValue, a Pointer, an image, or for an array, a matrix or a struct a list of trees


def constant(numbers: Any, dtype: Any) -> LaneValue:
    return LaneValue(np.array(numbers, dtype).reshape(-1, 1))


def filled(of: Type, origin: int = 0) -> Tree:
    """Zeros, which are undefined if they have an origin."""
    if isinstance(of, Numbers):
        origins = np.full((of.length, 1), origin, np.int32) if origin else None
        return LaneValue(np.zeros((of.length, 1), of.dtype), origins)
    if isinstance(of, Sequence):
        return [filled(of.element, origin)] * (of.length or 0)
    return [filled(each, origin) for each in of.members] if isinstance(of, Struct) else None


def mapped(function: Callable[[LaneValue], LaneValue], tree: Tree) -> Tree:
    if isinstance(tree, list):
        return [mapped(function, each) for each in tree]
    return function(tree) if isinstance(tree, LaneValue) else tree


def leaves(tree: Tree) -> Iterator[LaneValue]:
    if isinstance(tree, list):
        for each in tree:
            yield from leaves(each)
    elif isinstance(tree, LaneValue):
        yield tree


def merged(mask: Array, new: Tree, old: Tree) -> Tree:
    """`new` for the invocations in the mask, and `old` for the others."""
    if new is old or old is None:
        return new
    if isinstance(new, LaneValue):
        is_defined = new.origin is None and old.origin is None
        origin = None if is_defined else np.where(mask, new.origins(), old.origins())
        return LaneValue(np.where(mask, new.data, old.data), origin)
    if isinstance(new, list):
        return [merged(mask, *pair) for pair in zip(new, old, strict=True)]
    if isinstance(new, Pointer) and new.variable is old.variable and len(new.indices) == len(old.indices):
        return Pointer(new.variable, merged(mask, new.indices, old.indices))
    raise CannotCheck("a pointer or an image that differs between invocations")


def derived(data: Array, sources: Iterable[LaneValue], by_component: bool = True) -> LaneValue:
    """A result is undefined wherever one of its operands is."""
    origin = None
    for source in sources:
        if (own := source.origin) is not None:
            if not by_component or len(own) != len(data):
                own = own.max(0, keepdims=True).repeat(len(data), 0)
            origin = own if origin is None else np.maximum(origin, own)
    return LaneValue(data, origin)


def stacked(parts: list[LaneValue]) -> LaneValue:
    """One vector with all their components."""
    is_defined = all(each.origin is None for each in parts)
    origin = None if is_defined else _rows([each.origins() for each in parts])
    return LaneValue(_rows([each.data for each in parts]), origin)


def _rows(arrays: list[Array]) -> Array:
    result = np.empty((sum(map(len, arrays)), max(each.shape[1] for each in arrays)), arrays[0].dtype)
    start = 0
    for each in arrays:
        result[start : start + len(each)] = each
        start += len(each)
    return result


def element(tree: Tree, number: int) -> Tree:
    return tree.part(slice(number, number + 1)) if isinstance(tree, LaneValue) else tree[number]


def with_element(tree: Tree, number: int, new: Tree) -> Tree:
    if isinstance(tree, LaneValue):
        return stacked([tree.part(slice(number)), new, tree.part(slice(number + 1, None))])
    return [*tree[:number], new, *tree[number + 1 :]]


def length_of(tree: Tree) -> int:
    return len(tree.data if isinstance(tree, LaneValue) else tree)


def signed(data: Array) -> Array:
    return data.view(f"i{data.itemsize}")


def unsigned(data: Array) -> Array:
    return data.view(f"u{data.itemsize}")
