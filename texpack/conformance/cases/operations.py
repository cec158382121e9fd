"""Cases for changing the layout, indexing, transposing and reshaping, against numpy."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import itemgetter, methodcaller
from random import Random
from typing import Any, NamedTuple

import numpy as np

from ...device import Device
from ...kernels.awkward_shapes import allowed_plan, first_allowed
from ...layouts import registry
from ...layouts.layout import Layout
from ...layouts.planning import Plan, plan
from ...layouts.shapes import Shape, label
from ...reference.packing import encode
from ...reference.samples import ascending
from ...tensor import TextureTensor
from .case import Case, expect_texels, upload_dirty

_RANDOM_OPERATIONS = 6


class TensorOperation(NamedTuple):
    name: str
    on_cpu: Callable[[Any], Any]
    on_gpu: Callable[..., TextureTensor]  # takes the tensor and the layout of the result


def _select(*key: Any) -> TensorOperation:
    name = ",".join(map(_show_item, key))
    return TensorOperation(
        f"index({name})", itemgetter(key), lambda tensor, layout: tensor.select(key, layout)
    )


def _show_item(item: Any) -> str:
    if not isinstance(item, slice):
        return "..." if item is ... else str(item)
    parts = ["" if part is None else str(part) for part in (item.start, item.stop, item.step)]
    return ":".join(parts).removesuffix(":")


def _method(name: str, *arguments: int) -> TensorOperation:
    return TensorOperation(
        f"{name}({','.join(map(str, arguments))})",
        methodcaller(name, arguments),
        lambda tensor, layout: getattr(tensor, name)(arguments, layout=layout),
    )


def _slice(starts: Shape, ends: Shape) -> TensorOperation:
    key = tuple(map(slice, starts, ends))
    name = f"slice({','.join(map(_show_item, key))})"
    return TensorOperation(name, itemgetter(key), lambda tensor, layout: tensor.slice(starts, ends, layout))


def _fixed_operations(shape: Shape) -> Iterator[TensorOperation]:
    rank = len(shape)
    for axis in range(rank):
        yield _select(*[slice(None)] * axis, slice(1 if shape[axis] > 1 else 0, None))
    yield _select(*[slice(None, None, -1)] * rank)
    yield _select(..., slice(-99, 99, 2))
    yield _select(..., slice(2, 2))
    yield _select(-1, None)
    yield _select(*[-1] * rank)
    yield _slice((-3,) * rank, (2**31 - 1,) * rank)
    yield _method("transpose", *range(rank)[::-1])
    yield _method("transpose", *range(1, rank), 0)
    yield _method("reshape", *shape[:1], *shape[:0:-1])
    yield _method("reshape", -1)


def _random_operation(random: Random, shape: Shape) -> TensorOperation:
    def bound(size: int) -> int | None:
        return random.choice((None, None, random.randint(-size - 1, size + 1)))

    if random.random() < 0.3:
        return _method("transpose", *random.sample(range(len(shape)), len(shape)))
    return _select(*[slice(bound(size), bound(size), random.choice((None, 2, 3, -1, -2))) for size in shape])


def operation_cases(layout: Layout, seed: int) -> Iterator[Case]:
    if not (source := first_allowed(layout)):
        return
    random = Random(f"{seed} {layout} operations")
    operations = [*_fixed_operations(source.shape)]
    operations += [_random_operation(random, source.shape) for _ in range(_RANDOM_OPERATIONS)]
    for operation in operations:
        shape = np.shape(operation.on_cpu(np.empty(source.shape)))
        target = layout if allowed_plan(shape, layout) else registry.layout("packed")
        yield _case(layout, source, operation, target)
    if layout.name == "packed":
        for operation in (_select(*[slice(None, 0, -2)] * 4), _method("transpose", 3, 0, 2, 1)):
            yield _case(layout, source, operation, registry.layout("tflite_phwc4"), with_constants=True)


def pair_cases(layout: Layout, others: Sequence[Layout]) -> Iterator[Case]:
    """From `layout` to each of the others. If it is not one of them, from each of them to it too."""
    pairs = [(layout, other) for other in others]
    if layout not in others:
        pairs += [(other, layout) for other in others]
    for origin, target in pairs:
        if source := first_allowed(origin, target):
            operation = TensorOperation(f"to({target})", np.asarray, TextureTensor.to)
            yield _case(layout, source, operation, target)


def _case(
    owner: Layout, source: Plan, operation: TensorOperation, target: Layout, with_constants: bool = False
) -> Case:
    name = f"{source.layout}/{label(source.shape)}/{operation.name}{'/constants' if with_constants else ''}"
    return Case(name, owner, partial(_check, source, operation, target), with_constants)


def _check(source: Plan, operation: TensorOperation, target: Layout, device: Device) -> None:
    """Run an operation on a source with non-zero padding. The result's padding must be zero."""
    tensor = ascending(source.shape)
    wanted = np.asarray(operation.on_cpu(tensor))
    planned = plan(wanted.shape, target)
    with (
        upload_dirty(encode(tensor, source), source, device) as dirty,
        operation.on_gpu(dirty, target) as result,
    ):
        expect_texels(operation.name, result.texels(), encode(wanted, planned), planned)
