"""The `opencv` convention against the running library."""

import cv2
import numpy as np
import pytest
from helpers import gap, noise

COLOURS = np.concatenate(
    [
        noise(200, 256, 3),
        np.stack(np.meshgrid(*[(0, 1, 128, 254, 255)] * 3), -1).reshape(1, -1, 3).repeat(3, 1)[:, :256],
    ]
).astype(np.uint8)
SIZES = [(64, 48), (17, 91), (224, 224), (1, 1), (50, 38)]


@pytest.mark.parametrize(
    "format", ["BGR", "RGBA", "BGRA", "GRAY", "YCrCb", "YUV", "XYZ", "HSV", "HSV_FULL", "BGR555", "BGR565"]
)
def test_colours_from_rgb(convert, format):
    wanted = np.atleast_3d(cv2.cvtColor(COLOURS, getattr(cv2, f"COLOR_RGB2{format}")))
    assert gap(convert(COLOURS, format=format, dtype="uint8"), wanted) <= (format in ("YCrCb", "YUV"))


@pytest.mark.parametrize("source", ["NV21", "NV12", "I420"])
@pytest.mark.parametrize("format", ["RGB", "BGRA", "GRAY"])
def test_colours_from_yuv(convert, source, format):
    frame = noise(300, 256)
    wanted = np.atleast_3d(cv2.cvtColor(frame, getattr(cv2, f"COLOR_YUV2{format}_{source}")))
    assert gap(convert(frame, source, format=format), wanted) == 0


@pytest.mark.parametrize("size", SIZES, ids=str)
def test_resizing(convert, size):
    image, frame = noise(76, 100, 3), noise(114, 100)
    assert gap(convert(image, size=size), cv2.resize(image, size)) <= 1
    assert (
        gap(convert(frame, "NV21", size=size), cv2.resize(cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV21), size))
        <= 1
    )
    assert (
        gap(
            convert(image, size=size, filter="nearest"),
            cv2.resize(image, size, interpolation=cv2.INTER_NEAREST),
        )
        == 0
    )


@pytest.mark.parametrize("filter", ["nearest", "bilinear"])
def test_turns_flips_and_crops(convert, filter):
    image = noise(11, 14, 3)
    for angle, code in (
        (90, cv2.ROTATE_90_CLOCKWISE),
        (180, cv2.ROTATE_180),
        (-90, cv2.ROTATE_90_COUNTERCLOCKWISE),
    ):
        assert gap(convert(image, rotate=angle, filter=filter), cv2.rotate(image, code)) == 0
    for flip, code in (("horizontal", 1), ("vertical", 0), ("both", -1)):
        wanted = cv2.flip(cv2.rotate(image[2:9, 3:8], cv2.ROTATE_90_CLOCKWISE), code)
        assert gap(convert(image, crop=(3, 2, 5, 7), rotate=90, flip=flip, filter=filter), wanted) == 0


def test_an_enlarged_crop_sees_nothing_around_it(convert):
    image = noise(11, 14, 3)
    assert gap(convert(image, crop=(3, 2, 5, 7), size=(31, 29)), cv2.resize(image[2:9, 3:8], (31, 29))) <= 1


def test_letterbox_and_fill(convert):
    image = noise(21, 40, 3)
    boxed = cv2.copyMakeBorder(
        cv2.resize(image, (63, 33)), 15, 16, 0, 0, cv2.BORDER_CONSTANT, value=(114, 5, 9)
    )
    assert gap(convert(image, size=(63, 64), fit="fit", padding=(114, 5, 9)), boxed) <= 1
    assert gap(convert(image, size=(32, 32), fit="fill"), cv2.resize(image, (61, 32))[:, 14:46]) <= 1


@pytest.mark.parametrize(
    ("wrap", "border"), [("clamp", cv2.BORDER_REPLICATE), ("constant", cv2.BORDER_CONSTANT)]
)
def test_perspective(convert, wrap, border):
    image, matrix = noise(40, 50, 3), np.array([[1.3, 0.2, -6], [-0.15, 1.2, -2.5], [0.01, 0.004, 1]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    wanted = cv2.warpPerspective(
        image, matrix, (60, 45), flags=flags, borderMode=border, borderValue=(77,) * 3
    )
    for multiple in (1, -250):
        assert (
            gap(convert(image, size=(60, 45), matrix=multiple * matrix, wrap=wrap, padding=77), wanted) <= 1
        )


@pytest.mark.parametrize(("source", "side"), [(1920, 416), (1080, 300), (720, 608), (4032, 1333), (5, 300)])
def test_nearest_takes_cv2s_pixels_where_its_doubles_fall_short(convert, source, side):
    for image, size in ((noise(2, source, 3), (side, 3)), (noise(source, 2, 3), (3, side))):
        assert (
            gap(
                convert(image, size=size, filter="nearest"),
                cv2.resize(image, size, interpolation=cv2.INTER_NEAREST),
            )
            == 0
        )
