"""Diagnosis of what engines really give: noisy values, many of them zero or equal."""

import json
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from helpers import DATA, ROOT

import texpack as tp

pack = tp.reference.pack
ACTIVATIONS = dict(np.load(DATA / "activations_tfjs.npz"))


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype("f4")


def noisy(tensor, size=1e-6):
    return (tensor * (1 + size * normal(*tensor.shape, seed=99))).astype("f4")


def kinds(report):
    return [[cause.kind for cause in explanation] for explanation in report.explanations]


def only_cause(report):
    assert len(report.causes) == 1, report
    return report.causes[0].kind, dict(report.causes[0].details)


def activation(name):
    return ACTIVATIONS[f"{name}.tfjs_packed"], ACTIVATIONS[f"{name}.expected"]


KINDS_OF_DATA = {
    "normal": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "int8": lambda x: np.rint(40 * x).clip(-128, 127),
    "mask": lambda x: (x > 0).astype("f4"),
}
every_kind = pytest.mark.parametrize("make", KINDS_OF_DATA.values(), ids=KINDS_OF_DATA)


@every_kind
@pytest.mark.parametrize("size", [1e-6, 1e-4, 2e-3])
def test_noise_alone_comes_with_a_tight_tolerance_that_passes(make, size):
    tensor = make(normal(13, 22))
    dump = pack(noisy(tensor, size))
    report = tp.check(dump, tensor)
    kind, tolerance = only_cause(report)
    assert (report.ok, kind) == (False, "rounding_noise")
    assert tp.check(dump, tensor, **tolerance)
    assert tolerance["rtol"] <= 10 * size


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("sound_conv", ["rounding_noise"]),
        ("float16_conv", ["rounding_noise", "half_precision"]),
        ("halved_swish", ["scaled", "dirty_padding"]),
    ],
)
def test_real_activations(name, expected):
    report = tp.check(*activation(name), "tfjs_packed")
    assert kinds(report) == [expected]
    if expected[0] == "scaled":
        assert report.causes[0].details == {"factor": 0.5, "offset": 0}
    else:
        assert tp.check(*activation(name), "tfjs_packed", **report.causes[0].details)


@pytest.mark.parametrize("name", ["sound_conv", "float16_conv"])
def test_a_fault_on_top_of_a_real_activation(name):
    dump, expected = activation(name)
    report = tp.check(np.roll(dump, 4 * 37), expected, "tfjs_packed")
    assert only_cause(report) == ("shifted", {"by": 148, "unit": "slot", "wraps": True})
    assert "rounding noise" in report.notes[0]


@every_kind
@pytest.mark.parametrize("by", [28, -1001, 5555, -9000, 11000])
def test_a_shift_of_any_size(make, by):
    tensor = make(normal(3, 60, 70))
    dump = np.roll(pack(noisy(tensor, 1e-3)).ravel(), by)
    dump[slice(by) if by > 0 else slice(by, None)] = 0
    assert only_cause(tp.check(dump, tensor)) == ("shifted", {"by": by, "unit": "slot", "wraps": False})


@every_kind
@pytest.mark.parametrize("stride", [37, 91, 150])
def test_a_stride_of_any_size(make, stride):
    tensor = make(normal(40, 70))
    read = noisy(tensor, 1e-3).ravel().take(np.arange(40)[:, None] * stride + np.arange(70), mode="clip")
    kind, details = only_cause(tp.check(pack(read), tensor))
    assert (kind, details["stride"], details["on_write"]) == ("row_stride", stride, False)


def test_integers_that_an_engine_held_as_noisy_floats():
    tensor = np.rint(40 * normal(13, 22)).astype("i1")
    report = tp.check(pack(noisy(tensor))[::-1], tensor)
    assert (kinds(report), 'storage="float32"' in report.notes[-1]) == ([["rows_flipped"]], True)
    for tolerance in ({}, {"rtol": 1e-3}):
        kind, details = only_cause(tp.check(pack(noisy(tensor)), tensor, **tolerance))
        assert (kind, tp.check(pack(noisy(tensor)), tensor, **details).ok) == ("rounding_noise", True)


SMOOTH = np.float32(0.5 + 0.3 * np.sin(np.arange(300) / 150) + 0.2 * np.cos(np.arange(48) / 40)[:, None])


def stray(tensor):
    tensor = noisy(tensor)
    tensor[3, 4] *= 1.005
    return tensor


@pytest.mark.parametrize(
    ("tensor", "spoil"),
    [
        pytest.param(
            np.maximum(normal(13, 22), 0), lambda x: np.where(x, x, 1e-3 * normal(13, 22)), id="leaky zeros"
        ),
        pytest.param(normal(13, 22), lambda x: np.vstack([noisy(x, 2e-3)[:7], x[7:]]), id="half are exact"),
        pytest.param(SMOOTH, lambda x: x[:, np.r_[1:300, 299]], id="a smooth image, read one off"),
        pytest.param(np.full((5, 6), 192, "f4"), lambda x: x - 1 / 3, id="another constant"),
        pytest.param(normal(13, 22), stray, id="one value off among quiet ones"),
        pytest.param(normal(13, 22), lambda x: noisy(x, 0.05), id="too loud"),
        pytest.param(normal(13, 22), lambda x: x + 1e-3 * np.sin(3 * x), id="another formula"),
        pytest.param(
            1000 + normal(13, 22), lambda x: 1000 + normal(13, 22, seed=1), id="values close together"
        ),
        pytest.param(np.rint(5000 + 999 * normal(13, 22)), lambda x: x + (x % 2), id="whole numbers"),
        pytest.param(
            np.where(normal(13, 22, seed=1) > -1, np.float32(-1e9), normal(13, 22)),
            lambda x: np.where(x > -9, x * x, x),
            id="beside a mask of -1e9",
        ),
        pytest.param(
            np.hstack([600 + 99 * normal(50, 4), abs(normal(50, 1)) % 1]),
            lambda x: noisy(np.hstack([x[:, :4], x[:, 4:] ** 3]), 5e-4),
            id="scores beside boxes",
        ),
    ],
)
def test_small_errors_that_are_not_noise(tensor, spoil):
    assert tp.check(pack(spoil(tensor).astype("f4")), tensor).causes == []


def test_a_small_fault_does_not_pass_for_noise():
    smooth, tensor = np.linspace(1, 2, 4000, dtype="f4").reshape(40, 100), normal(13, 22)
    assert kinds(tp.check(pack(noisy(smooth, 1e-7))[..., [1, 0, 3, 2]], smooth))[0] == ["lanes_swapped"]
    assert only_cause(tp.check(pack(noisy(tensor * 255 / 256)), tensor))[1]["factor"] == pytest.approx(
        255 / 256
    )
    assert only_cause(tp.check(pack(noisy(tensor) * np.r_[[1] * 11, [1.002] * 11]), tensor))[1]["axis"] == 1


def test_habits_show_through_noise():
    tensor = normal(13, 22)
    tensor[0, :3] = 1e-40, np.nan, 1e6
    got = noisy(tensor)
    got[0, :2] = 0, -np.nan
    assert kinds(tp.check(pack(got), tensor)) == [["rounding_noise", "flush_to_zero", "nan_rewritten"]]
    with np.errstate(over="ignore"):
        assert kinds(tp.check(pack(noisy(tensor, 1e-3).astype("f2").astype("f4")), tensor)) == [
            ["half_overflow"]
        ]


def test_the_largest_errors_are_in_the_text_the_json_and_the_page():
    report = tp.check([1.0, 2.5, 0.25, 103], np.array([1, 2, 0, 100], "f4"), "tfjs_dense")
    assert (report.max_abs_error, report.max_rel_error) == (3, 0.25)
    for text in (str(report), report._repr_html_()):
        assert "Largest error: 3 absolute, 0.25 relative" in text
    assert report.to_dict().items() >= {"max_abs_error": 3, "max_rel_error": 0.25}.items()


@pytest.mark.parametrize(
    ("got", "wanted", "errors"),
    [
        ([np.nan, 1], [1, 1], ["inf", "inf"]),
        ([1, 1], [np.inf, 1], ["inf", "inf"]),
        ([np.nan, np.inf, 3], [np.nan, np.inf, 2], [1, 0.5]),
        ([2, 1], [0, 1], [2, "inf"]),
        ([1], [1], [0, 0]),
        ([1], [1, 2], [None, None]),
    ],
)
def test_the_largest_errors_of_special_values(got, wanted, errors):
    report = tp.check(np.array(got, "f4"), np.array(wanted, "f4"), "ort_unpacked")
    found = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    assert [found["max_abs_error"], found["max_rel_error"]] == errors


@pytest.mark.parametrize("size", [0, 1e-6, 1e-3])
@pytest.mark.parametrize(
    ("spoil", "kind", "details"),
    [
        (lambda x: x / 255, "scaled", {"factor": 1 / 255, "offset": 0}),
        (lambda x: x - 0.5, "scaled", {"factor": 1, "offset": -0.5}),
        (lambda x: 2 * x - 1, "scaled", {"factor": 2, "offset": -1}),
        (lambda x: x * np.float32([1, 2, 0.3]), "scaled", {"factor": [1, 2, 0.3], "axis": 2}),
        (lambda x: x + np.float32([0.5, 0, -2]), "scaled", {"offset": [0.5, 0, -2], "axis": 2}),
        (lambda x: x.clip(0, None), "clamped", {"low": 0, "high": None}),
        (lambda x: x.clip(-1, 1.5), "clamped", {"low": -1, "high": 1.5}),
        (lambda x: np.where(x < 0, np.nan, x), "non_finite", {"inf": 0}),
        (lambda x: np.where(x > 2, np.inf, x), "non_finite", {"nan": 0}),
        (lambda x: x[[4] * 9], "axis_repeated", {"axis": 0, "index": 4}),
    ],
)
@pytest.mark.sampled(3)
def test_new_causes_with_their_parameters(spoil, kind, details, size):
    tensor = normal(9, 14, 3)
    found, parameters = only_cause(tp.check(pack(noisy(spoil(tensor), size)), tensor))
    assert (found, {name: parameters[name] for name in details}) == (kind, details)


def test_nan_says_which_values_it_took():
    tensor = normal(13, 22)
    assert "or less" in str(tp.check(pack(np.where(tensor < 0, np.nan, tensor)), tensor).causes[0])


@pytest.mark.parametrize(
    ("dtype", "spoil", "details"),
    [
        ("u1", lambda x: x - np.uint8(100), {"factor": 1, "offset": -100}),
        ("i4", lambda x: x // 2, {"factor": 0.5, "offset": 0}),
        ("u1", lambda x: (x.astype(int) * 2).clip(0, 255).astype("u1"), {"factor": 2, "offset": 0}),
    ],
)
def test_scaled_integers(dtype, spoil, details):
    tensor = np.random.default_rng(0).integers(0, 256, (13, 22)).astype(dtype)
    assert only_cause(tp.check(pack(spoil(tensor)), tensor)) == ("scaled", details)


def test_doubled_ones_were_written():
    assert only_cause(tp.check(pack(np.full((5, 6), 2, "f4")), np.ones((5, 6), "f4")))[1]["factor"] == 2


def test_a_factor_beside_another_fault():
    tensor = normal(13, 22)
    assert kinds(tp.check(pack(noisy(tensor / 2))[::-1], tensor)) == [["rows_flipped", "scaled"]]
    assert kinds(tp.check(pack(noisy(tensor / 2))[..., ::-1], tensor)) == [["lanes_swapped", "scaled"]]


@every_kind
def test_a_lane_that_holds_another(make):
    tensor = make(normal(13, 22))
    report = tp.check(pack(noisy(tensor))[..., [0, 1, 2, 2]], tensor)
    assert only_cause(report) == ("lane_copied", {"order": "RGBB", "lane": "A", "source": "B"})


def test_an_axis_of_size_one_elsewhere():
    dump = pack(tp.ascending((2, 1, 3, 4)), "tflite_texture_2d")
    kind, details = only_cause(tp.check(dump, tp.ascending((1, 2, 3, 4)), "tflite_texture_2d"))
    assert (kind, details["shape"]) == ("other_shape", (2, 1, 3, 4))


def test_the_users_own_engine_comes_first():
    tensor = tp.ascending((1, 1, 8, 6))
    report = tp.check(pack(tensor, "executorch_height_packed").ravel(), tensor, "executorch_width_packed")
    assert report.causes[0].details["layout"] == "executorch_height_packed"


@pytest.mark.parametrize("tensor", [tp.ascending((3, 2100)), normal(3, 2100)], ids=["ascending", "normal"])
@pytest.mark.parametrize(
    ("read", "details"),
    [
        (lambda i: i.astype("f2").astype(int), {"dtype": "float16", "rounding": "to nearest"}),
        (lambda i: i % 1024, {"bits": 10}),
    ],
)
def test_an_index_that_lost_bits(tensor, read, details):
    flat = tensor.ravel().take(read(np.arange(tensor.size)), mode="clip").reshape(tensor.shape)
    assert only_cause(tp.check(pack(flat), tensor)) == ("index_rounded", {"index": "flat", **details})
    by_column = tensor.take(read(np.arange(2100)), 1, mode="clip")
    assert only_cause(tp.check(pack(by_column), tensor))[1] == {"index": "axis", "axis": 1, **details}


def one_hot(place):
    tensor = np.zeros((12, 20), "f4")
    tensor.flat[place] = 1
    return tensor


@pytest.mark.parametrize(
    ("dump", "tensor"),
    [
        (pack(one_hot(90)), one_hot(17)),
        (pack(one_hot(17))[::-1], one_hot(17)),
        (np.roll(pack(np.ones((13, 21), "f4")), 28), np.ones((13, 21), "f4")),
        (pack(np.full((5, 7), 0.37, "f4")), np.ones((5, 7), "f4")),
    ],
)
def test_poor_data_cannot_tell(dump, tensor):
    report = tp.check(dump, tensor)
    assert report.causes == []
    assert "cannot tell" in report.notes[0]
    assert "tp.ascending" in report.notes[0]


def test_shuffled_rows_of_ascending_data_are_no_offsets():
    tensor = tp.ascending((9, 8))
    for size in (0, 1e-6, 1e-3):
        assert tp.check(pack(noisy(tensor[[3, 0, 7, 1, 8, 2, 6, 5, 4]], size)), tensor).causes == []


def test_a_flipped_file_gets_a_hint_and_a_flipped_texture_none(device):
    tensor = normal(6, 6)
    assert "flip_rows=True" in str(tp.check(pack(tensor)[::-1], tensor))
    assert tp.check(tp.from_texels(pack(tensor)[::-1], (6, 6)), tensor).hints == []


def test_sizes_are_compared_before_anything_large_is_made():
    tracemalloc.start()
    report = tp.check(np.ones(16, "f4"), np.broadcast_to(np.float32(1), (10000, 10000)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert ("stops 99999984 elements short" in str(report), peak < 1 << 24) == (True, True)


def test_the_experiment_runs():
    script = "from planted.__main__ import *; print(outcome(*next(planted_trials(0, 1))[:0:-1]))"
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT / "tools", capture_output=True, text=True)
    assert done.stdout == "named\n", done.stderr


@pytest.mark.parametrize("size", [1e-6, 1e-3])
def test_an_unexplained_fault_is_located_through_the_noise(size):
    tensor = normal(60, 70)
    got = noisy(tensor, size)
    got[50, 33:36] += [1, 2, 3]
    report = tp.check(pack(got), tensor)
    assert (report.causes, [m.index for m in report.mismatches]) == ([], [(50, 33), (50, 34), (50, 35)])
    assert "all but 3 values. In the tensor the errors lie only in row 50" in str(report)
    assert "y=25" in repr(report.show())


def test_faults_that_are_little_larger_than_the_noise():
    rising, tensor = tp.ascending((64, 64)), normal(8, 9, 10)
    swapped = noisy(pack(rising, "tfjs_dense")[..., [2, 1, 0, 3]], 3e-4)
    assert kinds(tp.check(swapped, rising, "tfjs_dense"))[0] == ["lanes_swapped"]
    assert only_cause(tp.check(pack(noisy(tensor * 255 / 256, 1.2e-3)), tensor))[1][
        "factor"
    ] == pytest.approx(0.996, abs=1e-3)


def test_truncation_is_no_factor():
    tensor = normal(20, 30)
    for mask, name in ((0xFFFF0000, "bfloat16"), (0xFFFFE000, "float16")):
        got = (noisy(tensor, 2e-4).view("u4") & np.uint32(mask)).view("f4")
        report = tp.check(pack(got), tensor)
        assert (kinds(report), report.causes[1].details) == (
            [["rounding_noise", "half_precision"]],
            {"dtype": name},
        )


def test_data_in_other_lanes_was_written():
    tensor = tp.ascending((1, 12, 10, 3))
    dump = noisy(pack(tensor, "ncnn_pack4")[..., [1, 0, 2, 3]], 1e-4)
    assert kinds(tp.check(dump, tensor, "ncnn_pack4"))[0] == ["lanes_swapped"]
    assert "nothing was written" not in str(
        tp.check(pack(tensor, "unpacked")[..., [1, 0, 2, 3]], tensor, "unpacked")
    )


@pytest.mark.parametrize(
    ("tensor", "got"),
    [([[2, 1], [2, 3]], [[1, 3], [1, 1]]), ([[2, 0, 1, 3]], [[0, 0, 2, 2]]), ([0, 2, 1], [2, 0, 2])],
)
def test_tiny_tensors_get_no_cause_from_chance(tensor, got):
    assert tp.check(pack(np.float32(got)), np.float32(tensor)).causes == []


def test_a_clamp_that_most_values_meet():
    tensor = np.maximum(3 * normal(24, 24), 0)
    report = tp.check(pack(np.minimum(noisy(tensor, 1e-4), 0.5)), tensor)
    assert only_cause(report) == ("clamped", {"low": None, "high": 0.5})


def test_a_move_is_found_where_noise_drowns_the_small_values():
    tensor = 1 / (1 + np.exp(-5 * normal(20, 30)))
    dump = pack(tensor + 3e-4 * normal(20, 30, seed=1))
    assert kinds(tp.check(np.roll(dump, 28), tensor)) == [["shifted"]]
