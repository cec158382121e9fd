"""Operations on a 16 MB tensor that stays on the GPU."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from math import prod

import texpack as tp
from texpack import passes
from texpack.kernels.awkward_shapes import allowed_plan

from .measuring import Row, of_its_time, race
from .peers import Copier

SHAPE = (1, 64, 256, 256)
Operation = Callable[[], tp.TextureTensor]


def finish(operation: Operation) -> None:
    """Wait for the GPU, without reading anything."""
    with operation() as result, result.device.backend.session as session:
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


def _median_and_worst(times: dict[str, tuple[float, float]], noun: str) -> Iterator[Row]:
    ratios = {name: ours / peer for name, (ours, peer) in times.items()}
    median = next(name for name in ratios if ratios[name] == statistics.median_high(ratios.values()))
    worst, over = max(ratios, key=ratios.__getitem__), sum(ratio > 4 for ratio in ratios.values())
    yield of_its_time(f"median of {len(times)} {noun}; a copy shader", *times[median], 2.5)
    yield of_its_time(f"worst of the {noun}, {worst} ({over} are over 4x); a copy shader", *times[worst], 4)


def _layouts() -> list[str]:
    return [name for name in tp.layout_names() if allowed_plan(SHAPE, tp.layout(name))]


def decoding() -> Iterator[Row]:
    """The pass that `numpy()` makes, without its readback."""

    def decode(tensor: tp.TextureTensor) -> None:
        with tensor.device.backend.session as session:
            tensor.device.backend.gather(
                tensor._live_texture(), *passes.plain_route(tensor.plan, tensor.device)
            ).release()
            session.context.finish()

    times = {}
    with tp.Device() as device, tp.Device() as peer_device, peer_device.current() as context:
        copy = Copier(context, prod(SHAPE) // 4, 4).copy
        for layout in _layouts():
            with tp.pack(tp.ascending(SHAPE), layout, device=device) as tensor:
                times[layout] = race(partial(decode, tensor), copy)
    yield from _median_and_worst(times, "decodes")


def conversions() -> Iterator[Row]:
    times = {}
    with tp.Device() as device, against_a_copy() as run:
        for source in _layouts():
            with tp.pack(tp.ascending(SHAPE), source, device=device) as tensor:
                times |= {
                    f"{source} to {target}": run(partial(tensor.to, target), 5) for target in _layouts()
                }
    yield from _median_and_worst(times, "conversions")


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
