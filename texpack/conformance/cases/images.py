"""Cases that turn frames into tensors: recorded results, and the shader against the reference."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from ...device import Device
from ...failures.json_forms import from_base64
from ...image import Converter, convert
from ...image.colours import DESTINATIONS, PACKED_SOURCES, YUV_SOURCES
from ...image.conventions import CHOICES, PRESETS
from ...reference.packing import encode
from ...storage import Array
from .case import Case, Failure, Group
from .recorded import FOLDER, Record, read_records

IMAGE = Group("image")
_SOURCE_SIZE = (23, 15)
_KEYSTONE = [[1.31, 0.113, -1.07], [0.151, 1.213, -2.53], [0.0207, 0.0043, 1]]
_GEOMETRIES: dict[str, dict[str, Any]] = {
    "resize": {"size": (31, 7)},
    "letterbox": {"size": (16, 16), "fit": "fit", "rotate": 90, "wrap": "constant", "padding": 114},
    "region": {"size": (12, 9), "region": (9.1, 6.3, 21.7, 16.9, 33), "wrap": "constant", "padding": 9},
    "perspective": {"size": (19, 17), "matrix": _KEYSTONE, "wrap": "constant"},
}
_CENTRE = {"short_side": 7, "size": (6, 6)}
_NORMALISED = {"mean": (123.675, 116.28, 103.53), "scale": (1 / 58.395, 1 / 57.12, 1 / 57.375)}


def image_cases(seed: int) -> Iterator[Case]:
    for engine in ("mnn", "mediapipe"):
        for record in read_records(FOLDER / "image" / f"{engine}.jsonl.gz"):
            yield Case(f"image/recorded/{engine}/{record['name']}", IMAGE, partial(check_record, record))
    variants: dict[str, dict[str, Any]] = {}
    for source in (*PACKED_SOURCES, *YUV_SOURCES):
        for format in DESTINATIONS:
            variants[f"{source}/to({format})"] = {
                "source_format": source,
                "format": format,
                "dtype": "uint8",
                "filter": "nearest",
            }
    for matrix, range in (("bt601", "full"), ("bt709", "video"), ("bt709", "full")):
        variants[f"NV12/{matrix}/{range}"] = {
            "source_format": "NV12",
            "yuv_matrix": matrix,
            "yuv_range": range,
            "filter": "nearest",
        }
    for convention in PRESETS:
        for name, geometry in _GEOMETRIES.items():
            for source in ("RGBA", "NV21"):
                variants[f"{source}/{convention}/{name}"] = {
                    "source_format": source,
                    "convention": convention,
                    **geometry,
                }
    for dtype in ("float32", "float16", "int32"):
        variants[f"RGBA/normalised/{dtype}"] = {
            "source_format": "RGBA",
            "filter": "nearest",
            "dtype": dtype,
            **_NORMALISED,
        }
    for convention in PRESETS:
        large = {"size": (131, 127), "fit": "fit", "padding": 114, "convention": convention}
        variants[f"NV21/{convention}/constants"] = {"source_format": "NV21", **large}
    variants["NV21/opencv/nearest"] = {
        "source_format": "NV21",
        "filter": "nearest",
        **_GEOMETRIES["letterbox"],
    }
    for convention, filter in product(("pillow", "opencv"), ("bicubic", "lanczos", "area")):
        for source, geometry in (
            ("RGBA", {"size": (9, 20)}),
            ("RGB", _CENTRE),
            ("NV12", _GEOMETRIES["letterbox"]),
        ):
            variants[f"{source}/{convention}/{filter}"] = {
                "source_format": source,
                "convention": convention,
                "filter": filter,
                **geometry,
            }
    for name in ("transfer", "alpha"):
        for choice, convention in product(CHOICES[name][1:], ("mediapipe", "pillow")):
            options = {"source_format": "RGBA", "format": "RGBA", "size": (9, 7), "convention": convention}
            variants[f"RGBA/{convention}/{choice}"] = options | {name: choice}
    for name, options in variants.items():
        yield Case(f"image/{name}", IMAGE, partial(_check_against_reference, options, seed))
    yield Case("image/RGBA/to(tflite_phwc4)", IMAGE, partial(_check_layout, seed))


def check_record(record: Record, device: Device) -> None:
    options = {"convention": "mnn", **record["options"]}
    frame, wanted = from_base64(record["frame"], np.uint8), from_base64(record["tensor"], options["dtype"])
    for engine in ("cpu", "gl"):
        got = convert(frame, **options, engine=engine, device=device)
        steps = np.abs(options["scale"])[: got.shape[2]] if got.dtype.kind == "f" else 1
        _expect_levels(engine, got, wanted.reshape(got.shape), record["tolerance"] * steps)


def _check_against_reference(options: dict[str, Any], seed: int, device: Device) -> None:
    """Compare the shader with numpy. Nearest sampling must be exact; a blend may differ by rounding."""
    frame, options = _frame(seed), {"source_size": _SOURCE_SIZE, **options}
    preset = PRESETS[options.get("convention", "opencv")]
    tolerance = (
        0 if options.get("filter", preset.filter) == "nearest" else 1 if preset.rounding == "early" else 0.01
    )
    with Converter(**options, device=device) as converter:
        got, later = converter(frame), converter.submit(frame).result()
    _expect_levels("gl", got, convert(frame, **options, engine="cpu"), tolerance)
    _expect_levels("submit", later, got, 0)


def _check_layout(seed: int, device: Device) -> None:
    options: dict[str, Any] = {
        "source_format": "RGBA",
        "source_size": _SOURCE_SIZE,
        "filter": "nearest",
        "batch": True,
    }
    wanted = convert(_frame(seed), **options, engine="cpu")
    with convert(_frame(seed), **options, layout="tflite_phwc4", device=device) as tensor:
        _expect_levels("layout", tensor.texels(), encode(wanted, tensor.plan), 0)


def _frame(seed: int) -> Array:
    """Noise, with enough bytes for any format."""
    return np.random.default_rng(abs(seed)).integers(0, 256, 4 * _SOURCE_SIZE[0] * _SOURCE_SIZE[1], np.uint8)


def _expect_levels(stage: str, got: Array, wanted: Array, tolerance: Any) -> None:
    # Both sides of a float's tolerance are rounded.
    slack = 2 * np.spacing(abs(wanted)) if wanted.dtype.kind == "f" and np.any(tolerance) else 0
    is_wrong = ~(abs(got.astype(np.float64) - wanted) <= tolerance + slack)
    if is_wrong.any():
        first = tuple(np.argwhere(is_wrong)[0].tolist())
        count = np.count_nonzero(is_wrong)
        raise Failure(
            f"{stage}: {count} wrong, the first at {first}: got {got[first]}, wanted {wanted[first]}"
        )
