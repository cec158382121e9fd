import json

import cv2
import numpy as np
import pytest
from helpers import gap, noise
from PIL import Image

import texpack as tp

# Smooth with some grain, like a photograph.
PHOTO = cv2.add(cv2.resize(noise(5, 6, 3), (80, 60), interpolation=cv2.INTER_CUBIC), noise(60, 80, 3) // 16)
I420 = cv2.cvtColor(PHOTO, cv2.COLOR_RGB2YUV_I420)
NV21 = I420[:60].tobytes() + I420[60:].reshape(2, -1)[::-1].T.tobytes()
IMAGENET = {"mean": (123.675, 116.28, 103.53), "scale": (1 / 58.395, 1 / 57.12, 1 / 57.375)}
DEFAULTS = dict.fromkeys(("rotate", "flip", "fit", "grid", "filter"))


@pytest.mark.parametrize(
    "options",
    [
        {"convention": "opencv", "format": "BGR", **IMAGENET, "order": "CHW", "batch": True},
        {"convention": "opencv", "filter": "nearest", "rotate": 90, "dtype": "uint8"},
        {
            "convention": "opencv",
            "fit": "fit",
            "padding": 114,
            "mean": 0,
            "scale": 1 / 255,
            "dtype": "float16",
        },
        {"convention": "mnn", "flip": "vertical", "mean": (10, 20, 30), "scale": 0.25, "channels": 4},
        {"convention": "mnn", "filter": "bilinear", "grid": "align_corners", "format": "GRAY"},
        {"convention": "unity", "fit": "fit", "dtype": "uint8", "format": "RGBA"},
        {"convention": "unity", "rotate": 180, "format": "BGRA", "scale": 1 / 255},
        {"convention": "mediapipe", "fit": "fill", "flip": "horizontal", "mean": 127.5, "scale": 1 / 127.5},
        {"convention": "mediapipe", "fit": "fit", "wrap": "clamp", "rotate": 270},
    ],
    ids=lambda options: "-".join(map(str, options.values()))[:40],
)
@pytest.mark.sampled(1)
def test_settings_are_recovered(options):
    tensor = tp.image.convert(PHOTO, size=(33, 33), engine="cpu", **options)
    match = tp.image.identify(PHOTO, tensor)
    assert {name: match.options.get(name) for name in DEFAULTS | options} == DEFAULTS | options
    assert gap(tp.image.convert(PHOTO, engine="cpu", **match.options), tensor) == 0
    assert f"convention={options['convention']!r}" in str(match)


@pytest.mark.parametrize(
    "options",
    [
        {"source_format": "NV21", "convention": "opencv", "yuv_matrix": "bt601", "yuv_range": "video"},
        {
            "source_format": "NV12",
            "convention": "opencv",
            "yuv_matrix": "bt709",
            "yuv_range": "full",
            "rotate": 90,
        },
        {"source_format": "NV21", "convention": "mnn", "format": "BGR"},
    ],
)
@pytest.mark.sampled(1)
def test_yuv_settings_are_recovered(options):
    tensor = tp.image.convert(
        NV21, source_size=(80, 60), size=(32, 24), mean=127.5, scale=1 / 128, engine="cpu", **options
    )
    match = tp.image.identify(NV21, tensor, source_size=(80, 60))
    assert match.options.items() >= {**options, "mean": 127.5, "scale": 1 / 128}.items()


def test_a_tensor_from_opencv_itself():
    blob = cv2.dnn.blobFromImage(PHOTO, 0.017, (50, 40), (104, 117, 123), swapRB=True)
    match = tp.image.identify(PHOTO, blob)
    assert match.options.items() >= {"convention": "opencv", "format": "BGR", "order": "CHW"}.items()
    assert gap(np.array(match.options["mean"]), (104, 117, 123)) < 0.4
    assert np.allclose(match.options["scale"], 0.017, rtol=2e-3)


@pytest.mark.parametrize(
    "tensor",
    [
        noise(20, 20, 3),
        np.zeros((20, 20, 3)),
        np.full((20, 20, 3), np.nan),
        np.roll(PHOTO, 20, axis=1),
        np.sqrt(PHOTO),
        np.asarray(Image.fromarray(PHOTO).rotate(20)),
    ],
    ids=["noise", "zeros", "NaN", "rolled", "gamma", "turned"],
)
@pytest.mark.sampled(1)
def test_nothing_fits(tensor):
    match = tp.image.identify(PHOTO, tensor)
    assert (bool(match), match.options, str(match).startswith("Nothing fits.")) == (False, None, True)


@pytest.mark.parametrize(
    ("normalise", "mean"),
    [
        (lambda x: x, 0),
        (lambda x: (x - 128).view(np.int8), 128),
        (lambda x: x - np.float32([103.939, 116.779, 123.68]), (103.939, 116.779, 123.68)),
    ],
)
def test_cv2s_way_of_rounding_is_not_taken_for_a_mean(normalise, mean):
    frame = noise(108, 192, 3)
    found = tp.image.identify(frame, normalise(cv2.resize(frame, (50, 50)))).options
    assert (found["convention"], found["mean"], found["scale"]) == ("opencv", mean, 1)


@pytest.mark.corpus
def test_a_page_is_judged_by_its_print():
    page = cv2.putText(np.full((360, 640, 3), 255, np.uint8), "Hi", (300, 190), 0, 1, (0, 0, 0), 3)
    other = cv2.putText(page.copy(), "No", (50, 50), 0, 1, (255, 0, 0), 3)
    assert "rotate" not in tp.image.identify(page, cv2.resize(page, (112, 112))).options
    assert not tp.image.identify(page, cv2.resize(other, (112, 112)))
    assert not tp.image.identify(PHOTO[..., 0], (PHOTO[..., 0] > 128).astype(np.uint8))


def test_a_tensor_that_is_no_image():
    with pytest.raises(tp.TexpackError, match="is not one image"):
        tp.image.identify(PHOTO, np.ones((2, 3, 8, 8)))


def test_the_command(device, tmp_path, monkeypatch, capsys):
    from texpack.cli import main

    monkeypatch.chdir(tmp_path)
    (tmp_path / "frame.yuv").write_bytes(NV21)
    raw = ["image", "frame.yuv", "--source-format", "NV21", "--source-size", "80x60"]
    assert main([*raw, "--size", "32x24", "--scale", "1/255", "--rotate", "180", "-o", "tensor.npy"]) == 0
    wanted = tp.image.convert(NV21, "NV21", (80, 60), size=(32, 24), scale=1 / 255, rotate=180)
    assert gap(np.load("tensor.npy"), wanted) == 0
    assert main([*raw, "--identify", "tensor.npy", "--json", "found.json"]) == 0
    assert json.loads((tmp_path / "found.json").read_text())["options"]["rotate"] == 180
    assert main([*raw, "--layout", "tflite_phwc4", "--engine", "cpu", "-o", "texels.npy"]) == 0
    assert np.load("texels.npy").shape == (1, 60, 80, 4)
    assert main(raw) == 0
    for arguments in (
        raw[:2],
        [*raw, "--size", "0x4"],
        [*raw, "--identify", "tensor.npy", "--fit", "fit"],
        [*raw, "-o", "frame.yuv"],
    ):
        assert main(arguments) == 2
    assert "Traceback" not in capsys.readouterr().err


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)], ids=["HWC", "CHW"])
def test_a_reshape_in_place_of_a_transpose(order):
    memory = noise(12, 16, 3).transpose(order)
    shape = (3, 12, 16) if order == (0, 1, 2) else (12, 16, 3)
    match = tp.image.identify(memory.transpose(np.argsort(order)), memory.reshape(shape) / 255)
    assert not match and f"With the shape {memory.shape} it would" in str(match)


def test_a_small_tensor_that_is_no_image_when_reshaped():
    assert str(tp.image.identify(noise(24, 32, 3), noise(4, 8, 1) / 255)).startswith("Nothing fits.")
