"""Instructions that depend on nothing but their operands, and how undefined values pass through them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from ...storage import Array
from ..types import Numbers, Sequence, Struct
from ..values import (
    LaneValue,
    Pointer,
    Tree,
    derived,
    element,
    filled,
    leaves,
    mapped,
    merged,
    stacked,
    with_element,
)
from . import numbers

Values = Mapping[str, Tree]
Compute = Callable[[Values], Tree]
_NO_COMPONENT = "4294967295"
# An operand with this value decides the result alone, so the other may be undefined.
_ABSORBING = {"OpLogicalAnd": False, "OpLogicalOr": True, "OpBitwiseAnd": 0, "OpIMul": 0}


def bound(op: str, result: Any, operands: tuple[str, ...]) -> Compute | None:
    """A function from all values to this result. None for an instruction that needs the machine."""
    op = op.removesuffix("KHR")
    ids = [each for each in operands if each.startswith("%")]
    if op in _WITH_LITERALS:
        literals = [each for each in operands if each not in ids]
        return lambda values: _WITH_LITERALS[op](literals, *[values[id] for id in ids])
    if op in _ABSORBING:
        function: Callable[..., Tree] = partial(_absorbing, numbers.BY_COMPONENT[op], _ABSORBING[op])
    elif op in numbers.BY_COMPONENT:
        return _by_component(numbers.BY_COMPONENT[op], result.dtype, ids)
    elif op in numbers.OF_WHOLE_VECTORS:
        function = partial(_of_whole_vectors, numbers.OF_WHOLE_VECTORS[op])
    elif op in numbers.WITH_TWO_RESULTS:
        function = partial(_with_two_results, numbers.WITH_TWO_RESULTS[op])
    elif op in _OTHERS:
        function = _OTHERS[op]
    else:
        return None
    return lambda values: function(result, *[values[id] for id in ids])


def _by_component(function: numbers.Function, dtype: Any, ids: list[str]) -> Compute:
    def of_any(values: Values) -> LaneValue:
        operands = [values[id] for id in ids]
        return derived(function(*[each.data for each in operands]).astype(dtype, copy=False), operands)

    def of_two(values: Values) -> LaneValue:
        """The commonest of all steps."""
        a, b = values[ids[0]], values[ids[1]]
        data = function(a.data, b.data).astype(dtype, copy=False)
        return LaneValue(data) if a.origin is None and b.origin is None else derived(data, (a, b))

    return of_two if len(ids) == 2 else of_any


def _absorbing(
    function: numbers.Function, deciding: int, result: Numbers, a: LaneValue, b: LaneValue
) -> LaneValue:
    data = function(a.data, b.data).astype(result.dtype, copy=False)
    if (origin := derived(data, (a, b)).origin) is None:
        return LaneValue(data)
    first, second = ((each.data == deciding) & (each.origins() == 0) for each in (a, b))
    return LaneValue(data, origin * ~(first | second))


def _of_whole_vectors(function: numbers.Function, result: Numbers, *operands: LaneValue) -> LaneValue:
    data = function(*[each.data for each in operands]).astype(result.dtype, copy=False)
    return derived(data, operands, by_component=False)


def _with_two_results(function: numbers.Function, result: Struct, *operands: LaneValue) -> Tree:
    pairs: Any = zip(function(*[each.data for each in operands]), result.members, strict=True)
    return [derived(data.astype(member.dtype), operands) for data, member in pairs]


def _construct(result: Any, *parts: Tree) -> Tree:
    if not isinstance(result, Numbers):
        return list(parts)
    vector = stacked(list(parts))
    return LaneValue(vector.data.astype(result.dtype, copy=False), vector.origin)


def _select(result: Any, condition: LaneValue, if_true: Tree, if_false: Tree) -> Tree:
    chosen = merged(condition.data, if_true, if_false)
    if condition.origin is None:
        return chosen
    return mapped(lambda value: derived(value.data, (value, condition)), chosen)


def _bitcast(result: Numbers, a: LaneValue) -> LaneValue:
    data = numbers.reinterpreted(a.data, result.dtype)
    if a.origin is None or len(data) == len(a.data):
        return LaneValue(data, a.origin)
    if len(data) > len(a.data):
        return LaneValue(data, a.origin.repeat(len(data) // len(a.data), 0))
    return LaneValue(data, a.origin.reshape(len(data), -1, a.origin.shape[1]).max(1))


def _to_integer(result: Numbers, a: LaneValue) -> LaneValue:
    return LaneValue(numbers.to_integer(a.data, result.dtype), a.origin)


def _extract(path: list[str], tree: Tree) -> Tree:
    for number in path:
        tree = element(tree, int(number))
    return tree


def _insert(path: list[str], new: Tree, tree: Tree) -> Tree:
    if not path:
        return new
    return with_element(tree, int(path[0]), _insert(path[1:], new, element(tree, int(path[0]))))


def _shuffle(components: list[str], a: LaneValue, b: LaneValue) -> LaneValue:
    rows = [0 if each == _NO_COMPONENT else int(each) for each in components]
    return (a if max(rows) < len(a.data) else stacked([a, b])).part(rows)


def _is_component(vector: LaneValue, index: LaneValue) -> Array:
    return np.asarray(index.data == np.arange(len(vector.data))[:, None])


def _insert_dynamic(result: Numbers, vector: LaneValue, new: LaneValue, index: LaneValue) -> Tree:
    return _select(result, derived(_is_component(vector, index), [index]), new, vector)


def _times_vector(result: Numbers, matrix: list[LaneValue], vector: LaneValue) -> LaneValue:
    total = sum(column.data * factor for column, factor in zip(matrix, vector.data, strict=True))
    return derived(np.asarray(total), [*matrix, derived(vector.data[:1], [vector], by_component=False)])


def _vector_times(result: Numbers, vector: LaneValue, matrix: list[LaneValue]) -> LaneValue:
    return stacked(
        [_of_whole_vectors(numbers.OF_WHOLE_VECTORS["OpDot"], result, vector, each) for each in matrix]
    )


def _scaled(column: LaneValue, factor: LaneValue) -> LaneValue:
    return derived(column.data * factor.data, (column, factor))


def _transpose(result: Sequence, matrix: list[LaneValue]) -> Tree:
    return [stacked([element(column, row) for column in matrix]) for row in range(result.length or 0)]


def _determinant(result: Numbers, matrix: list[LaneValue]) -> LaneValue:
    squares = stacked(matrix).data.T.reshape(-1, len(matrix), len(matrix)).astype(np.float64)
    return derived(np.linalg.det(squares)[None].astype(result.dtype), leaves(matrix), by_component=False)


_WITH_LITERALS: dict[str, Callable[..., Tree]] = {
    "OpCompositeExtract": _extract,
    "OpCompositeInsert": _insert,
    "OpVectorShuffle": _shuffle,
}
_OTHERS: dict[str, Callable[..., Tree]] = {
    **dict.fromkeys(
        ("OpCopyObject", "OpCopyLogical", "OpImage", "OpSampledImage"), lambda _, first, *rest: first
    ),
    **dict.fromkeys(
        ("OpAccessChain", "OpInBoundsAccessChain"),
        lambda _, base, *indices: Pointer(base.variable, [*base.indices, *indices]),
    ),
    **dict.fromkeys(("OpConvertFToS", "OpConvertFToU"), _to_integer),
    "OpUndef": filled,
    "OpCompositeConstruct": _construct,
    "OpSelect": _select,
    "OpBitcast": _bitcast,
    "OpVectorInsertDynamic": _insert_dynamic,
    "OpMatrixTimesVector": _times_vector,
    "OpVectorTimesMatrix": _vector_times,
    "OpMatrixTimesScalar": lambda _, matrix, factor: [_scaled(column, factor) for column in matrix],
    "OpMatrixTimesMatrix": lambda result, a, b: [_times_vector(result.element, a, column) for column in b],
    "OpOuterProduct": lambda _, a, b: [_scaled(a, element(b, number)) for number in range(len(b.data))],
    "OpTranspose": _transpose,
    "Determinant": _determinant,
}
