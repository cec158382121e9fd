"""The other presets, against recorded results and against their published formulas."""

import numpy as np
import pytest
from helpers import DATA, gap, noise
from hypothesis import given, settings
from hypothesis import strategies as st

import texpack as tp
from texpack.conformance.cases import images as image_cases
from texpack.conformance.cases.recorded import read_records
from texpack.failures.json_forms import from_base64
from texpack.image.conventions import CHOICES

FAULTS = read_records(DATA / "mnn_faults.jsonl.gz")


@pytest.mark.parametrize("record", FAULTS, ids=[record["name"] for record in FAULTS])
def test_mnns_faults_are_not_imitated(convert, record):
    options = record["options"]
    got = convert(from_base64(record["frame"], np.uint8), **options, convention="mnn")
    wanted = from_base64(record["tensor"], options["dtype"]).reshape(got.shape)
    if options["channels"] == 4 and options["format"] == "RGB":
        wanted[..., 3] = 0  # The record has RGBA, where channels=4 adds zeros.
    positions = tp.image.to_source(options["matrix"], np.indices(got.shape[:2]).T.swapaxes(0, 1)[..., ::-1])
    is_a_tie = (abs(positions % 1 - 0.5) < 1e-5).any(axis=2)
    assert np.count_nonzero(is_a_tie) < 10
    assert gap(got[~is_a_tie], wanted[~is_a_tie]) <= record["tolerance"]


def test_a_recording_that_differs_fails(device):
    record = read_records(image_cases.FOLDER / "image/mnn.jsonl.gz")[0]
    with pytest.raises(image_cases.Failure, match="wrong, the first at"):
        image_cases.check_record({**record, "options": {**record["options"], "format": "BGRA"}}, device)


def bilinear(image, x, y):
    x, y = x.clip(0, image.shape[1] - 1), y.clip(0, image.shape[0] - 1)
    across = np.maximum(1 - abs(x[..., None] - np.arange(image.shape[1])), 0)
    down = np.maximum(1 - abs(y[..., None] - np.arange(image.shape[0])), 0)
    return np.einsum("hwy,hwx,yxc->hwc", down, across, image)


@pytest.mark.parametrize(("fit", "zoom"), [("stretch", (1, 1)), ("fit", (1, 2)), ("fill", (0.5, 1))])
def test_unity(convert, fit, zoom):
    image = noise(10, 20, 4)
    y, x = np.indices((12, 12))
    u, v = (x / 11 - 0.5) * zoom[0] + 0.5, (0.5 - y / 11) * zoom[1] + 0.5
    wanted = bilinear(image, u * 20 - 0.5, (1 - v) * 10 - 0.5)
    wanted[(v < 0) | (v > 1)] = 0, 0, 0, 255
    options = {"convention": "unity", "size": (12, 12), "format": "RGBA"}
    assert gap(convert(image, fit=fit, **options), wanted) < 0.01
    matrix = np.diag([*zoom, 1.0, 1.0])
    matrix[:2, 3] = 0.5 - 0.5 * np.array(zoom)
    assert gap(convert(image, matrix=matrix, **options), wanted) < 0.01
    for dtype in ("uint8", "int32"):
        is_clear = abs(wanted - wanted.round()) > 0.01
        assert gap(convert(image, fit=fit, dtype=dtype, **options)[is_clear], np.trunc(wanted)[is_clear]) == 0


def test_unitys_origin_is_at_the_bottom_and_flat_colours_survive_its_cast(convert):
    image = np.repeat([200, 37], 8).reshape(8, 2).astype(np.uint8)
    lower_third = np.diag([1, 0.3, 1, 1])
    options = {"format": "GRAY", "size": (9, 5), "matrix": lower_third, "dtype": "uint8"}
    assert np.unique(convert(image, convention="unity", **options)).tolist() == [37]
    assert np.unique(convert(image, convention="mediapipe", **options)).tolist() == [200]
    assert convert(image, convention="unity", size=(1, 1), format="GRAY").tolist() == [[[118.5]]]


@pytest.mark.parametrize(("fit", "height"), [("stretch", 7.5), ("fit", 13 * 8 / 10)])
def test_mediapipe(convert, fit, height):
    image, angle = noise(15, 21, 3), np.radians(25)
    y, x = np.indices((8, 10))
    p, q = ((x + 0.5) / 10 - 0.5) * 13, ((y + 0.5) / 8 - 0.5) * height
    wanted = bilinear(
        image,
        16 + p * np.cos(angle) - q * np.sin(angle) - 0.5,
        6 + p * np.sin(angle) + q * np.cos(angle) - 0.5,
    )
    got = convert(
        image,
        convention="mediapipe",
        size=(10, 8),
        region=(16, 6, 13, 7.5, 25),
        fit=fit,
        mean=127.5,
        scale=1 / 127.5,
    )
    assert gap(got, wanted / 127.5 - 1) < 1e-4


@pytest.mark.parametrize(
    ("matrix", "range", "red", "blue"),
    [
        ("bt601", "video", (81, 90, 240), (41, 240, 110)),
        ("bt601", "full", (76, 85, 255), (29, 255, 107)),
        ("bt709", "video", (63, 102, 240), (32, 240, 118)),
        ("bt709", "full", (54, 99, 255), (18, 255, 116)),
    ],
)
def test_the_standards_primaries(convert, matrix, range, red, blue):
    white = (235 if range == "video" else 255, 128, 128)
    for yuv, rgb in ((red, (255, 0, 0)), (blue, (0, 0, 255)), (white, (255, 255, 255))):
        assert gap(convert(bytes(yuv), "NV12", (1, 1), yuv_matrix=matrix, yuv_range=range)[0, 0], rgb) <= 1


@pytest.mark.parametrize(
    ("grid", "wanted"),
    [("half_pixel", [5, 25]), ("align_corners", [0, 30]), ("asymmetric", [0, 20]), ("edges", [0, 30])],
)
def test_grids(convert, grid, wanted):
    assert convert([[0, 10, 20, 30]], format="GRAY", size=(2, 1), grid=grid).ravel().tolist() == wanted


def test_nearest_sampling_does_not_move_points():
    assert tp.image.Converter("RGB", (64, 48), size=(32, 24), filter="nearest").to_source(
        (0, 0)
    ).tolist() == [0.5, 0.5]


def test_points_map_back_to_the_source():
    image = np.zeros((30, 50), np.uint8)
    image[7, 41] = 255
    with tp.image.Converter(
        format="GRAY", size=(100, 100), fit="fit", rotate=90, flip="vertical", engine="cpu"
    ) as convert:
        with pytest.raises(tp.TexpackError, match="not known yet"):
            convert.to_source((0, 0))
        weights = convert(image)[..., 0]
        centre = [np.average(place, weights=weights) for place in np.indices(weights.shape)[::-1]]
        assert gap(convert.to_source([centre]), [(41, 7)]) < 0.01


@settings(max_examples=60)
@given(
    st.fixed_dictionaries(
        {
            "source_format": st.sampled_from(["RGBA", "BGR", "GRAY", "NV21", "I420"]),
            "source_size": st.tuples(st.integers(1, 20), st.integers(1, 20)),
            "size": st.tuples(st.integers(1, 24), st.integers(1, 24)),
            "format": st.sampled_from(["BGRA", "RGB", "GRAY"]),
            "fit": st.sampled_from(["stretch", "fit", "fill"]),
            "rotate": st.sampled_from([0, 90, 180, 31.7]),
            "padding": st.sampled_from([0, 114, (1, 50, 200)]),
            **{
                name: st.sampled_from(CHOICES[name])
                for name in ("filter", "grid", "wrap", "border", "bars", "rounding", "chroma")
            },
        }
    )
)
def test_the_shader_agrees_with_the_reference(options):
    frame = noise(1600)
    if options["filter"] not in ("nearest", "bilinear"):
        options |= {
            "rotate": options["rotate"] // 90 * 90,
            "bars": options["bars"].replace("fractional", "whole"),
        }
    got, wanted = (tp.image.convert(frame, **options, engine=engine) for engine in ("gl", "cpu"))
    assert gap(got, wanted) <= (options["filter"] != "nearest")
