"""Preprocessing as models are trained with, against the running Pillow and OpenCV."""

import json
from pathlib import Path

import numpy as np
import PIL
import pytest
from PIL import Image

import texpack as tp
from texpack.cli import main
from texpack.conformance.cases.recorded import FOLDER, read_records
from texpack.failures.json_forms import from_base64

cv2 = pytest.importorskip("cv2")

PILLOWS = {"nearest": 0, "lanczos": 1, "bilinear": 2, "bicubic": 3, "area": 4}
PILLOW = {"convention": "pillow"} | ({} if int(PIL.__version__.split(".")[0]) >= 13 else {"first_axis": "x"})
FORMATS = {1: "GRAY", 3: "RGB", 4: "RGBA"}
engines = pytest.mark.parametrize("engine", ["cpu", "gl"])


def noise(*shape):
    return np.random.default_rng(sum(shape)).integers(0, 256, shape, np.uint8)


def photo(width, height):
    layers = [
        Image.fromarray(noise(height // side, width // side, 3)).resize((width, height))
        for side in (40, 9, 2)
    ]
    return np.mean(layers, axis=0).astype(np.uint8)


def images_and_sizes():
    random = np.random.default_rng(0)
    for number in range(24):
        width, height, *size = random.integers(1, 70, 4).tolist()
        width, height = (2 * size[0], 3 * size[1]) if number % 5 == 0 else (width, height)
        yield noise(height, width, (3, 4, 1)[number % 3]), tuple(size)


def by_pillow(array, size, filter="bilinear"):
    resized = Image.fromarray(array[..., 0] if array.shape[2] == 1 else array).resize(size, PILLOWS[filter])
    return np.atleast_3d(resized)


def by_torchvision(array, short_side, side, filter="bilinear"):
    """Resize and CenterCrop."""
    size = [int(short_side * each / min(array.shape[:2])) for each in array.shape[1::-1]]
    left, top = (round((each - side) / 2) for each in size)
    return by_pillow(array, size, filter)[top : top + side, left : left + side]


def to_linear(levels):
    return np.where(levels <= 10, levels / 255 / 12.92, ((levels / 255 + 0.055) / 1.055) ** 2.4)


@engines
@pytest.mark.parametrize("filter", PILLOWS)
def test_pillow(engine, filter):
    for array, size in images_and_sizes():
        got = tp.image.convert(
            array, size=size, format=FORMATS[array.shape[2]], filter=filter, engine=engine, **PILLOW
        )
        assert abs(got - by_pillow(array, size, filter)).max() <= 1


@engines
@pytest.mark.parametrize(("filter", "code"), [("cubic", 2), ("area", 3), ("lanczos", 4)])
def test_opencv(engine, filter, code):
    for array, size in images_and_sizes():
        got = tp.image.convert(array, size=size, format=FORMATS[array.shape[2]], filter=filter, engine=engine)
        assert abs(got - np.atleast_3d(cv2.resize(array, size, interpolation=code))).max() <= 1


@engines
@pytest.mark.parametrize(
    ("width", "height", "short_side", "side"), [(88, 66, 24, 24), (61, 97, 33, 28), (101, 50, 37, 32)]
)
def test_the_short_side_and_then_the_centre(engine, width, height, short_side, side):
    array, options = noise(height, width, 3), {"size": (side, side), "engine": engine, **PILLOW}
    wanted = by_torchvision(array, short_side, side)
    assert abs(tp.image.convert(array, short_side=short_side, **options) - wanted).max() <= 1
    assert abs(tp.image.convert(array, fit="fill", **options) - by_torchvision(array, side, side)).max() <= 1


@engines
@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
def test_a_crop_turned_and_flipped_in_a_letterbox(engine, rotate):
    array, options = noise(50, 63, 3), {"filter": "bicubic", "engine": engine, **PILLOW}
    picture = np.rot90(array[7:37, 5:35], -rotate // 90)[::-1]
    got = tp.image.convert(
        array,
        crop=(5, 7, 30, 30),
        rotate=rotate,
        flip="vertical",
        size=(20, 12),
        fit="fit",
        padding=9,
        **options,
    )
    wanted = np.pad(by_pillow(picture, (12, 12), "bicubic"), [(0, 0), (4, 4), (0, 0)], constant_values=9)
    assert abs(got - wanted).max() <= 1


@engines
def test_curves_and_alpha(engine):
    def convert(pixels, **options):
        return tp.image.convert(np.array([pixels], np.uint8), engine=engine, **options).ravel()

    ramp, two = np.arange(256), [[200, 100, 0, 255], [0, 0, 100, 0]]
    assert (
        abs(convert(ramp, format="GRAY", transfer="srgb_to_linear", scale=1 / 255) - to_linear(ramp)).max()
        < 1e-5
    )
    assert (
        abs(
            255 * to_linear(convert(ramp, format="GRAY", transfer="linear_to_srgb", rounding="late")) - ramp
        ).max()
        < 0.01
    )
    assert convert([0, 255], format="GRAY", size=(1, 1), transfer="linear_light") == 188
    options = {"format": "RGBA", "size": (1, 1), "rounding": "late"}
    assert np.allclose(convert(two, alpha="premultiply", **options), [100, 50, 0, 127.5])
    assert np.allclose(convert(two, alpha="weighted", **options), [200, 100, 0, 127.5])
    assert np.allclose(convert([[20, 10, 0, 51]], alpha="unpremultiply", **options), [100, 50, 0, 51])


def test_bad_frames_leave_the_converter_usable():
    with tp.image.Converter(size=(2, 2), crop=(1, 0, 4000, 2), filter="area") as converter:
        for frame, message in ((noise(2, 9), "outside a frame"), (noise(2, 4001), "goes down to 1/1024")):
            with pytest.raises(tp.TexpackError, match=message):
                converter(frame)
    with tp.image.Converter(size=(2, 2), filter="lanczos", **PILLOW) as converter:
        with pytest.raises(tp.TexpackError, match="goes down to"):
            converter(noise(2, 4000))
        with pytest.raises(tp.TexpackError, match="plain resize"):
            converter(noise(9, 9), np.eye(3))
        wide = noise(2, 2048, 3)
        assert abs(converter(wide) - by_pillow(wide, (2, 2), "lanczos")).max() <= 1
    for options, message in (
        ({"filter": "mitchell"}, "bicubic"),
        ({"short_side": 0}, "short_side"),
        ({"antialias": "yes"}, "antialias"),
    ):
        with pytest.raises(tp.TexpackError, match=message):
            tp.image.Converter(**options)


FRAME = photo(320, 200)
CROP = FRAME[31:170, 57:260]


@pytest.mark.parametrize(
    ("tensor", "found"),
    [
        (
            by_torchvision(FRAME, 64, 56, "bicubic") / 255,
            {"convention": "pillow", "filter": "bicubic", "short_side": 64},
        ),
        (by_torchvision(FRAME, 48, 48), {"convention": "pillow", "fit": "fill"}),
        (
            cv2.resize(FRAME, (50, 50), interpolation=3)[..., ::-1],
            {"convention": "opencv", "filter": "area", "format": "BGR"},
        ),
        (by_pillow(CROP, (48, 48))[:, ::-1], {"crop": (57, 31, 203, 139), "flip": "horizontal"}),
        (cv2.resize(CROP, (64, 64), interpolation=0), {"crop": (57, 31, 203, 139), "filter": "nearest"}),
        (cv2.resize(to_linear(FRAME), (50, 50)), {"transfer": "srgb_to_linear"}),
    ],
)
@pytest.mark.sampled(1)
def test_recipes_are_found(tensor, found):
    match = tp.image.identify(FRAME, tensor)
    assert match.ok and match.options.items() >= found.items(), match
    assert abs(tp.image.convert(FRAME, **match.options) - 1.0 * tensor).max() <= 1.01 * match.options["scale"]


def test_premultiplied_alpha_is_found():
    frame = np.dstack([FRAME, FRAME[::-1, :, 0]])
    tensor = np.asarray(Image.fromarray(frame).convert("RGBa"))[..., :3]
    assert tp.image.identify(frame, cv2.resize(tensor, (40, 40))).options["alpha"] == "premultiply"


def test_a_stride_that_was_ignored_and_one_that_was_not_given():
    padded = np.pad(FRAME.reshape(200, -1), [(0, 0), (0, 64)])
    sheared = cv2.resize(padded.ravel()[: FRAME.size].reshape(FRAME.shape), (40, 40))
    match = tp.image.identify(padded, sheared, "RGB", (320, 200), stride=1024)
    assert ("stride of 1024 bytes was ignored" in str(match), "stride" in match.options) == (True, False)
    assert (
        tp.image.identify(padded.tobytes(), cv2.resize(FRAME, (40, 40)), "RGB", (320, 200)).options["stride"]
        == 1024
    )


def test_mediapipes_cpu_path_is_found():
    record = next(
        each for each in read_records(FOLDER / "image/mediapipe.jsonl.gz") if each["name"] == "cpu/fit"
    )
    frame, tensor = from_base64(record["frame"], "u1").reshape(15, 23, 4), from_base64(record["tensor"], "f4")
    assert tp.image.identify(frame, tensor.reshape(16, 16, 3)).options["convention"] == "mediapipe_cpu"


def test_the_nearest_recipe_and_where_it_differs(tmp_path):
    tensor = by_pillow(FRAME, (64, 64)).copy()
    tensor[:16, :16] = 0
    match = tp.image.identify(FRAME, tensor)
    assert (match.ok, match.nearest["convention"], "crop" in match.nearest) == (False, "pillow", False)
    match.save_png(tmp_path / "a.png")
    with Image.open(tmp_path / "a.png") as image:
        difference = np.asarray(image)[18:-6, -262:-6, 1]
    assert difference[:64, :64].mean() < 100 < 220 < difference[64:].mean()


@pytest.mark.corpus
def test_two_tensors(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    training, device = by_torchvision(FRAME, 64, 56) / 255, cv2.resize(FRAME, (56, 56))[..., ::-1] / 255
    assert str(tp.image.compare(FRAME, training, device)) == (
        "Training resizes the short side to 64 before it crops the centre, resizes with Pillow's antialiased "
        "bilinear filter and gives RGB, while the device stretches the whole frame, resizes with OpenCV's "
        "bilinear filter and gives BGR."
    )
    assert (
        bool(tp.image.compare(FRAME, device, device)),
        bool(tp.image.compare(FRAME, device, 0 * device)),
    ) == (True, False)
    for name, array in (("frame", FRAME), ("a", device), ("b", 2 * device - 1)):
        np.save(name, array)
    assert (
        main(
            [
                "image",
                "frame.npy",
                "--identify",
                "a.npy",
                "--against",
                "b.npy",
                "--json",
                "a.json",
                "--png",
                "a.png",
            ]
        )
        == 1
    )
    assert list(json.loads(Path("a.json").read_text())["aspects"]) == ["normalisation"]
    assert "mean 127.5" in capsys.readouterr().out


@pytest.mark.parametrize("lost", [np.s_[-1], np.s_[:, -1], np.s_[20:23, 20:23]])
def test_pixels_that_one_side_lost_are_a_difference(lost):
    training = tp.image.convert(FRAME, size=(96, 96), engine="cpu")
    device = training.copy()
    device[lost] = -1000
    difference = tp.image.compare(FRAME, training, device)
    assert (difference.ok, list(difference.aspects)) == (False, ["pixels"])
    assert f"in {device[lost].size // 3} pixels" in str(difference)
