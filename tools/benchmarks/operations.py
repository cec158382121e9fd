"""Operations on a 16 MB tensor that stays on the GPU."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial

import texpack as tp
from texpack.conformance.packing_cases import allowed_plan

from .measuring import Row, of_its_time, race
from .peers import Copier

SHAPE = (1, 64, 256, 256)
Operation = Callable[[], tp.TextureTensor]


def finish(operation: Operation) -> None:
    """Wait for the GPU, without reading anything."""
    with operation() as result, result.device._session as session:
        session.context.finish()


@contextmanager
def against_a_copy() -> Iterator[Callable[[Operation, int], tuple[float, float]]]:
    """Gives a race between an operation and a copy of as many texels with as many lanes."""
    with tp.Device() as peer_device, peer_device.current() as context:
        copier = cache(partial(Copier, context))

        def run(operation: Operation, rounds: int) -> tuple[float, float]:
            with operation() as result:
                plan = result.plan
            copy = copier(plan.width * plan.height * plan.layers, plan.lanes).copy
            return race(partial(finish, operation), copy, rounds)

        yield run


def conversions() -> Iterator[Row]:
    layouts = [name for name in tp.layout_names() if allowed_plan(SHAPE, tp.layout(name))]
    times = {}
    with tp.Device() as device, against_a_copy() as run:
        for source in layouts:
            with tp.pack(tp.ascending(SHAPE), source, device=device) as tensor:
                times |= {(source, target): run(partial(tensor.to, target), 5) for target in layouts}
    ratios = {pair: ours / peer for pair, (ours, peer) in times.items()}
    median = next(pair for pair in ratios if ratios[pair] == statistics.median_high(ratios.values()))
    worst = max(ratios, key=ratios.__getitem__)
    yield of_its_time(f"median of {len(times)} conversions; a copy shader", *times[median], 2.5)
    over = sum(ratio > 4 for ratio in ratios.values())
    yield of_its_time(
        f"worst, {worst[0]} to {worst[1]} ({over} are over 4x); a copy shader", *times[worst], 4
    )


def slices() -> Iterator[Row]:
    with tp.Device() as device, against_a_copy() as run:
        tensor = tp.pack(tp.ascending(SHAPE), "paddle_metal(transpose=(0,2,3,1))", device=device)
        times = run(partial(tensor.slice, (0, 3, 0, 0), (1, 62, 256, 256)), 15)
    yield of_its_time("paddle_metal channels 3 to 62; a copy shader", *times, 3)


def layers() -> Iterator[Row]:
    """One layer is timed as a plain 2D texture, which is drawn with no copy."""
    with tp.Device() as device:
        source = tp.pack(tp.ascending((2048, 16, 32, 4)), "tfjs_dense", device=device)
        many = partial(source.to, "tflite_phwc4")
        one = partial(source.reshape(1, 1024, 1024, 4).to, "tflite_texture_2d")
        times = race(partial(finish, many), partial(finish, one))
    yield of_its_time("2,048 layers; one layer of the same size", *times, 2.5)
