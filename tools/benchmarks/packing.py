"""Pack and read, against hand-written shaders and against numpy."""

from __future__ import annotations

import random
import tracemalloc
from collections.abc import Iterator
from functools import partial
from itertools import product
from operator import truediv

import gguf
import numpy as np

import texpack as tp
from texpack.layouts.shapes import Shape
from texpack.storage import Array

from .measuring import Row, as_fast, of_its_time, race, seconds
from .peers import Copier, HandWrittenPacker, numpy_pack

LARGE_SHAPES = [(3, 1023, 1025), (16, 1024, 1024)]


def pack_and_read(tensor: Array, device: tp.Device) -> Array:
    with tp.pack(tensor, "packed", device=device) as packed:
        return packed.texels()


def small_shapes(count: int) -> list[Shape]:
    """No two share their last two sizes, which are all that a compile per shape puts in its text."""
    choose = random.Random(0)
    return [
        (choose.randint(1, 3), *pair) for pair in choose.sample(list(product(range(1, 49), repeat=2)), count)
    ]


def small() -> Iterator[Row]:
    """Both sides start on a new device, so texpack's own compiles count."""
    tensors = [tp.ascending(shape) for shape in small_shapes(2000)]
    ours: list[Array] = []
    theirs: list[Array] = []

    def compile_pack_and_read(tensor: Array) -> Array:
        packer = HandWrittenPacker(context, tensor.shape)
        texels = packer.pack_and_read(tensor)
        packer.release()
        return texels

    with tp.Device() as device:
        our_time = seconds(lambda: ours.extend(pack_and_read(tensor, device) for tensor in tensors))
    with tp.Device() as device, device.current() as context:
        their_time = seconds(lambda: theirs.extend(map(compile_pack_and_read, tensors)))
    assert all(map(np.array_equal, ours, theirs))
    yield as_fast("2,000 small shapes, each; a compile per shape", our_time / 2000, their_time / 2000, 100)


def large_ratios() -> Iterator[float]:
    """To a hand-written shader. It runs on any release."""
    for shape in LARGE_SHAPES:
        tensor = tp.ascending(shape)
        with tp.Device() as device, tp.Device() as peer_device, peer_device.current() as context:
            ours = partial(pack_and_read, tensor, device)
            peer = partial(HandWrittenPacker(context, shape).pack_and_read, tensor)
            assert np.array_equal(ours(), peer())
            yield truediv(*race(ours, peer, 31))


def large() -> Iterator[Row]:
    tensor = tp.ascending(shape := LARGE_SHAPES[-1])
    with tp.Device() as device, tp.Device() as peer_device, peer_device.current() as context:
        ours, copy = partial(pack_and_read, tensor, device), Copier(context, tensor.size // 4, 4).copy
        yield of_its_time(f"{shape} pack and read; a texture-copy shader alone", *race(ours, copy))
        yield of_its_time(f"{shape} pack and read; a memory copy", *race(ours, tensor.copy))


def reference() -> Iterator[Row]:
    for shape in LARGE_SHAPES:
        tensor = tp.ascending(shape)
        ours, peer = partial(tp.reference.pack, tensor, "packed"), partial(numpy_pack, tensor)
        assert np.array_equal(ours(), peer())
        yield as_fast(f"{shape} reference; numpy pad and transpose", *race(ours, peer), 3)
    yield of_its_time(f"{shape} reference; a memory copy", *race(ours, tensor.copy), 2.5)


def blocks() -> Iterator[Row]:
    shape = (97_657, 1024)  # 100 million values
    for name in ("Q4_0", "Q5_1", "Q8_0", "Q2_K", "Q4_K", "Q6_K", "IQ4_XS", "MXFP4"):
        layout = f"ggml_{name.lower()}"
        row = tp.reference.pack(np.random.default_rng(0).normal(size=shape[1]).astype(np.float32), layout)
        raw = np.tile(row, (shape[0], 1))
        ours = partial(tp.reference.unpack, raw, shape, layout)
        peer = partial(gguf.dequantize, raw, gguf.GGMLQuantizationType[name])
        tracemalloc.start()
        result = ours()
        peak = tracemalloc.get_traced_memory()[1] / result.nbytes
        tracemalloc.stop()
        assert np.array_equal(result, peer())
        del result
        yield as_fast(f"100 million values of {name}, unpacked; gguf.dequantize", *race(ours, peer, 3), 1)
        yield Row("its peak memory; the result", "", f"{peak:.2f}x", "at most 2x", peak <= 2)
