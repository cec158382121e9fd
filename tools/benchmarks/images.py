"""A camera frame to a normalised tensor, beside MNN and OpenCV."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import texpack as tp
from texpack.storage import Array

from .measuring import Row, of_its_time, process_memory, race

WIDTH, HEIGHT = 1920, 1080
_NORMALISED = {"mean": 127.5, "scale": 1 / 127.5}


def _frame() -> Array:
    """Noise that keeps clear of MNN's overflow at Y = U = 255."""
    return np.random.default_rng(0).integers(0, 250, WIDTH * HEIGHT * 3 // 2, np.uint8)


def _converter(side: int, **options: object) -> tp.image.Converter:
    return tp.image.Converter("NV21", (WIDTH, HEIGHT), size=(side, side), **_NORMALISED, **options)


def _mnn(frame: Array, side: int) -> Callable[[], Array]:
    import MNN

    settings = {"sourceFormat": 11, "destFormat": 1, "filterType": 0, "wrap": 0}
    process = MNN.CVImageProcess({**settings, "mean": (127.5,) * 4, "normal": (1 / 127.5,) * 4})
    matrix = MNN.CVMatrix()
    matrix.write(tp.image.matrix_for((WIDTH, HEIGHT), (side, side)).ravel().tolist())
    process.setMatrix(matrix)
    tensor = MNN.Tensor((1, side, side, 3), MNN.Halide_Type_Float, MNN.Tensor_DimensionType_Tensorflow)

    def convert() -> Array:
        process.convert(frame.ctypes.data, WIDTH, HEIGHT, 0, tensor)
        return tensor.getNumpyData()[0]

    return convert


def _opencv(frame: Array, side: int, filter: str, resizes_first: bool) -> Array:
    """Resizing the planes first is faster, and gives other colours."""
    import cv2

    resize = partial(
        cv2.resize, interpolation=cv2.INTER_LINEAR if filter == "bilinear" else cv2.INTER_NEAREST
    )
    luma, chroma = (
        frame[: WIDTH * HEIGHT].reshape(HEIGHT, -1),
        frame[WIDTH * HEIGHT :].reshape(HEIGHT // 2, -1, 2),
    )
    if resizes_first:
        planes = resize(luma, (side, side)), resize(chroma, (side // 2, side // 2))
        rgb = cv2.cvtColorTwoPlane(*planes, cv2.COLOR_YUV2RGB_NV21)
    else:
        rgb = resize(cv2.cvtColorTwoPlane(luma, chroma, cv2.COLOR_YUV2RGB_NV21), (side, side))
    tensor = rgb.astype(np.float32)
    tensor -= _NORMALISED["mean"]
    tensor *= _NORMALISED["scale"]
    return tensor


def images() -> Iterator[Row]:
    frame = _frame()
    with _converter(640, convention="mnn") as converter:
        ours, peer = partial(converter, frame), _mnn(frame, 640)
        assert np.array_equal(ours(), peer())
        yield of_its_time("1080p NV21 to 640x640, `mnn`; MNN", *race(ours, peer, 60), 1.25)
    for side in (640, 224):
        for filter in ("nearest", "bilinear"):
            with _converter(side, filter=filter) as converter:
                ours = partial(converter, frame)
                assert abs(ours() - _opencv(frame, side, filter, False)).max() < 1.01 / 127.5
                for route, resizes_first in (
                    ("OpenCV, same colours", False),
                    ("OpenCV's fastest route", True),
                ):
                    times = race(ours, partial(_opencv, frame, side, filter, resizes_first), 40)
                    yield of_its_time(f"to {side}x{side}, {filter}; {route}", *times, 2)


def frames() -> Iterator[Row]:
    """Linux only. Half of the frames go through `submit`."""
    frame, sizes = _frame(), []
    with _converter(224, convention="mnn") as converter:
        for count in (500, 10_000):
            for _ in range(count // 2):
                pending = converter.submit(frame)
                converter(frame)
                pending.result()
            sizes.append(process_memory("VmRSS"))
    growth = (sizes[1] - sizes[0]) / 2**20
    yield Row("memory over 10,000 frames", "", f"{growth:+.1f} MiB", "under 2 MiB", growth < 2)
