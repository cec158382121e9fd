"""A camera frame to a normalised tensor, beside MNN, OpenCV and Pillow."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

import texpack as tp
from texpack.storage import Array

from .measuring import FIRST_RELEASE, ROOT, Row, of_its_time, process_memory, race, release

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


def _opencv(frame: Array, side: int) -> Array:
    import cv2

    rgb = cv2.resize(cv2.cvtColor(frame.reshape(-1, WIDTH), cv2.COLOR_YUV2RGB_NV21), (side, side))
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
    with _converter(640) as converter:
        ours, peer = partial(converter, frame), partial(_opencv, frame, 640)
        assert abs(ours() - peer()).max() < 1.01 / 127.5
        yield of_its_time("the same, bilinear; OpenCV", *race(ours, peer, 40))
    photo = _photo()
    with tp.image.Converter(size=(224, 224), convention="pillow") as converter:
        ours, peer = partial(converter, photo), partial(_pillow, photo)
        assert abs(ours() - peer()).max() <= 1
        yield of_its_time("1080p RGB to 224x224, antialiased; Pillow", *race(ours, peer, 60), 1)


def _photo() -> Array:
    """Noise at several scales."""
    random = np.random.default_rng(0)
    coarse = (
        random.integers(0, 256, (HEIGHT // side, WIDTH // side, 3), np.uint8) for side in (200, 40, 8, 2)
    )
    return np.mean([Image.fromarray(each).resize((WIDTH, HEIGHT)) for each in coarse], axis=0).astype(
        np.uint8
    )


def _pillow(photo: Array) -> Array:
    return np.asarray(Image.fromarray(photo).resize((224, 224), Image.Resampling.BILINEAR), np.float32)


def identifying() -> Iterator[Row]:
    """Each time is of a new process, less its start."""
    script = (
        "import sys, time, numpy; from texpack.image import identify;"
        "arrays = [*map(numpy.load, sys.argv[1:])]; start = time.perf_counter();"
        "identify(*arrays); print(time.perf_counter() - start)"
    )
    photo = _photo()
    recipes = {"a plain resize": {}, "torchvision's recipe": {"convention": "pillow", "short_side": 256}}
    with TemporaryDirectory() as folder, release(FIRST_RELEASE) as old:
        files = [f"{folder}/frame.npy", f"{folder}/tensor.npy"]
        np.save(files[0], photo)
        for name, options in recipes.items():
            np.save(files[1], tp.image.convert(photo, size=(224, 224), scale=1 / 255, **options))
            command = [sys.executable, "-c", script, *files]
            times = [
                [float(subprocess.check_output(command, cwd=each)) for each in (ROOT, old)] for _ in range(3)
            ]
            yield of_its_time(
                f"identify on a 1080p frame, {name}; the first release", *np.median(times, axis=0), 2
            )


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
