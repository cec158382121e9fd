from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import texpack as tp
from texpack.debug import remaps

SHAPE = (2, 5, 7, 6)
LAYOUTS = ["packed", "unpacked", "tfjs_dense", "tflite_phwc4", "mnn_nc4hw4", "paddle_opencl_image2d"]
pack = tp.reference.pack


def noise(shape=SHAPE):
    return np.random.default_rng(0).normal(size=shape).astype("f4")


def kinds(report):
    """Of each explanation."""
    return [{cause.kind for cause in explanation} for explanation in report.explanations]


def shift(array, by):
    moved = np.roll(array.ravel(), by)
    moved[slice(by) if by > 0 else slice(by, None)] = 0
    return moved.reshape(array.shape)


def written_at(array, row, stride):
    rows = array.reshape(-1, row)
    return np.pad(rows, ((0, 0), (0, stride - row))).ravel()[: array.size].reshape(array.shape)


def read_at(array, row, stride):
    number, column = np.divmod(np.arange(array.size), row)
    return array.ravel().take(number * stride + column, mode="clip").reshape(array.shape)


def blanked(texels, fill):
    texels = texels.copy()
    texels.reshape(-1, texels.shape[-1])[20:33] = fill
    return texels


def row_of(texels):
    return texels.shape[-2] * texels.shape[-1]


ON_TEXELS = {
    "flip": ("rows_flipped", lambda t: np.flip(t, -3), {}),
    "bgra": ("lanes_swapped", lambda t: t[..., [2, 1, 0, 3]], {}),
    "roll": ("shifted", lambda t: np.roll(t, 12), {"by": 12, "wraps": True}),
    "far": ("shifted", lambda t: shift(t, -92), {"by": -92}),
    "pitch": ("row_stride", lambda t: written_at(t, row_of(t), row_of(t) + 12), {"on_write": True}),
    "skip": ("row_stride", lambda t: read_at(t, row_of(t), row_of(t) + 20), {"on_write": False}),
    "zeros": ("unwritten", lambda t: blanked(t, 0), {"fill": "0.0"}),
    "poison": ("unwritten", lambda t: blanked(t, np.nan), {"fill": "nan"}),
    "half": ("half_precision", lambda t: t.astype("f2").astype("f4"), {"rounding": "to nearest"}),
    "endian": ("byte_order", lambda t: t.byteswap(), {}),
}
ON_TENSOR = {
    "stride": ("row_stride", lambda x: written_at(x, 6, 11), {"stride": 11, "expected": 6}),
    "overlap": ("row_stride", lambda x: read_at(x, 6, 5), {"stride": 5, "expected": 6}),
    "planes": ("row_stride", lambda x: read_at(x, 42, 48), {"stride": 48, "expected": 42}),
    "elements": ("shifted", lambda x: shift(x, 17), {"by": 17}),
    "transpose": ("axes_swapped", lambda x: x.swapaxes(1, 3).reshape(x.shape), {"axes": (1, 3)}),
    "channels last": ("axes_swapped", lambda x: x.transpose(0, 2, 3, 1), {"order": (0, 2, 3, 1)}),
    "upside down": ("axis_reversed", lambda x: x[:, :, ::-1], {"axis": 2}),
}


def assert_found(report, kind, details):
    assert {kind} in kinds(report), report
    cause = next(cause for cause in report.causes if cause.kind == kind)
    assert cause.details.items() >= details.items(), report


@pytest.mark.parametrize("tensor", [noise(), tp.ascending(SHAPE) + 0.01], ids=["noise", "ascending"])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.sampled(1)
def test_each_fault_is_named_with_its_parameter(layout, tensor):
    width = tp.plan(tensor.shape, layout).in_texture().width  # Only a texture has rows to flip.
    for name, (kind, fault, details) in ON_TEXELS.items():
        report = tp.check(fault(pack(tensor, layout, width=width)), tensor, layout)
        assert_found(report, kind, details if layout != "unpacked" or name != "roll" else {})
    for kind, fault, details in ON_TENSOR.values():
        dump = pack(fault(tensor), layout)
        report = tp.check(dump, tensor, layout)
        assert_found(report, kind, details if layout != "unpacked" or kind == "axes_swapped" else {})


PAIRS = [
    "flip bgra", "flip roll", "roll flip", "flip far", "pitch flip", "roll bgra", "far bgra", "pitch bgra",
    "half flip", "half bgra", "half roll", "flip endian", "bgra endian", "far endian", "flip zeros",
    "bgra poison",
]  # fmt: skip


@pytest.mark.parametrize("pair", PAIRS)
@pytest.mark.parametrize("layout", ["packed", "tflite_phwc4"])
@pytest.mark.sampled(4)
def test_pairs_of_faults(layout, pair):
    (first_kind, first, _), (second_kind, second, _) = (ON_TEXELS[name] for name in pair.split())
    report = tp.check(second(first(pack(noise(), layout))), noise(), layout)
    assert {first_kind, second_kind} in kinds(report), report


@pytest.mark.parametrize("second", ["flip", "bgra", "roll", "half", "endian"])
@pytest.mark.sampled(1)
def test_a_fault_on_top_of_another_layout_or_order(second):
    kind, fault, _ = ON_TEXELS[second]
    tensor = noise((2, 6, 8, 4))
    assert {"other_layout", kind} in kinds(
        tp.check(fault(pack(tensor, "tflite_texture_2d")), tensor, "packed")
    )
    assert {"axes_swapped", kind} in kinds(tp.check(fault(pack(tensor.swapaxes(1, 2))), tensor, "packed"))


@pytest.mark.parametrize("order", list(permutations(range(4)))[1:])
@pytest.mark.sampled(6)
def test_every_lane_order_is_recovered(order):
    report = tp.check(pack(noise())[..., order], noise())
    assert_found(report, "lanes_swapped", {"order": "".join("RGBA"[lane] for lane in order)})


@pytest.mark.parametrize(
    "used",
    [name for name in tp.layout_names()[1:] if "single" not in name and "packed" not in name[-7:]]
    + ["unpacked", "mnn_nc4hw4(block=8)", "paddle_metal(transpose=(0,2,3,1))"],
)
@pytest.mark.parametrize("is_flat", [False, True])
@pytest.mark.sampled(10)
def test_another_layout_is_named(used, is_flat):
    tensor = noise((6, 5, 7, 3) if used.endswith(("filter", "webgpu_copy")) else (1, 5, 7, 6))
    dump = pack(tensor, used)
    report = tp.check(dump.ravel() if is_flat else dump, tensor, "packed")
    details = next(cause.details for cause in report.causes if cause.kind == "other_layout")
    named = pack(tensor.transpose(details["order"] or range(4)), details["layout"])
    assert np.array_equal(named[named != 0], dump[dump != 0])
    assert used in (details["layout"], *details["alike"])


@pytest.mark.parametrize("layout", ["packed", "tfjs_dense", "ort_unpacked", "unpacked"])
def test_the_second_head_starts_with_zeros(layout):
    expected, actual = (
        np.array(row, "f4").reshape(2, 5) for row in ([1, 2, 3, 4, 5] * 2, [1, 2, 3, 4, 5, 0, 0, 0, 1, 2])
    )
    report = tp.check(pack(actual, layout), expected, layout)
    assert report.causes[0].kind == "row_stride"
    assert "rows have stride 8, expected 5" in str(report.causes[0])


def test_a_stride_that_is_also_another_layout():
    report = tp.check([1.0, 2, 3, 4, 5, 0, 0, 0, 6, 7, 8, 9, 10, 0, 0, 0], tp.ascending((2, 5)), "tfjs_dense")
    assert kinds(report) == [{"other_layout"}, {"row_stride"}]


@pytest.mark.parametrize("dtype", ["i4", "u1", "f2"])
@pytest.mark.parametrize("layout", ["packed", "paddle_metal"])
@pytest.mark.sampled(1)
def test_one_stray_value_gets_no_story(dtype, layout):
    tensor = tp.ascending((4, 2, 8)).astype(dtype)
    for slot in (0, 17, 63):
        texels = pack(tensor, layout)
        texels.flat[slot] = 77
        assert tp.check(texels, tensor, layout).causes == []


def test_a_doubled_dump_is_only_too_long():
    texels = pack(tp.ascending((4, 6)))
    report = tp.check(np.concatenate([texels, texels]), tp.ascending((4, 6)))
    assert (kinds(report), report.causes[0].details["holds_all"]) == ([{"wrong_size"}], True)


def test_adding_one_is_told_from_a_shift():
    assert tp.check(pack(tp.ascending((8, 8)) + 1), tp.ascending((8, 8))).notes == [
        "Every value is 1 too large."
    ]


def test_the_values_of_a_dense_texture_alone():
    report = tp.check([1.0, 2, 3, 4, 5, 0, 0, 0, 1, 2], [[1.0, 2, 3, 4, 5]] * 2, "tfjs_dense")
    assert "stride 8, expected 5" in str(report.causes[0])


def test_division_leaves_nan_in_the_padding():
    report = tp.check([2, 2, 2, np.nan], np.full((1, 3, 1, 1), 2.0), "mnn_nc4hw4")
    assert (kinds(report), report.data.ok) == ([{"dirty_padding"}], True)
    assert "data right, padding dirty" in str(report)
    assert "buffer element 3 (byte 12)" in str(report.causes[0])


def test_an_image_upside_down():
    image = np.array([[10, 20, 30], [40, 50, 60]], "u1")
    assert "rows are reversed" in str(tp.check(image[::-1, :, None], image, "tfjs_unpacked").causes[0])


def test_an_all_zero_result():
    assert "all zeros" in str(tp.check(0 * pack(tp.ascending(SHAPE)), tp.ascending(SHAPE)).causes[0])


def test_a_clear_colour_and_a_box():
    texels = pack(noise())
    texels[3:9, 1:] = (0, 0, 0, 1)
    report = tp.check(texels, noise())
    assert_found(report, "unwritten", {"fill": "(0.0, 0.0, 0.0, 1.0)"})
    assert "texture row 3 to 8, and texture column 1 and up" in str(report)


@pytest.mark.parametrize("layout", ["packed", "tflite_phwc4"])
@pytest.mark.parametrize("last_row_is_padded", [True, False])
def test_a_dump_saved_with_its_row_pitch(layout, last_row_is_padded):
    texels = pack(noise(), layout)
    width = texels.shape[-2]
    padded = np.pad(texels.reshape(-1, width, 4), ((0, 0), (0, 8 - width), (0, 0)))
    report = tp.check(padded if last_row_is_padded else padded.ravel()[: 4 * (width - 8)], noise(), layout)
    assert_found(report, "row_stride", {"stride": 8, "expected": width, "unit": "texel"})


@pytest.mark.parametrize("dtype", ["float16", "float64", "int32", "uint8"])
def test_bytes_of_another_type(dtype):
    tensor = tp.ascending((5, 7)) * 7
    assert_found(tp.check(pack(tensor).astype(dtype).tobytes(), tensor), "wrong_dtype", {"dtype": dtype})


def test_float_bits_in_an_integer_or_rgba8_dump():
    assert_found(tp.check(pack(noise()).view("i4"), noise()), "wrong_dtype", {"dtype": "float32"})
    texels = pack(noise(), "tfjs_unpacked")
    assert_found(tp.check(texels.view("u1"), noise(), "tfjs_unpacked"), "wrong_dtype", {"dtype": "float32"})


@pytest.mark.parametrize("storage", ["float32", "float16"])
def test_overflow_and_flush_are_counted_apart(storage):
    tensor = np.array([1.0004, 1.0008, 70000, -1e6, 1e-5, 3e-6, -2e-6, 5], "f4")
    got = np.array([1, 1, 65504, -65504, 0, 0, -0.0, 5], storage)
    report = tp.check(pack(got), tensor, storage=storage)
    counts = {cause.kind: cause.details["count"] for cause in report.causes}
    assert counts == {
        "half_precision": 2 if storage == "float32" else 1,
        "half_overflow": 2,
        "flush_to_zero": 3,
    }
    assert "toward zero" in str(report)


def test_a_drivers_habits():
    tensor = np.array([np.inf, 0.5, 4, -38.8, np.nan, -0.0, 1e-45], "f4")
    got = np.array([np.inf, 0.5, 4, -38.8, -np.nan, 0, 0], "f4")
    assert kinds(tp.check(pack(got), tensor)) == [{"flush_to_zero", "nan_rewritten", "zero_sign"}]


def test_a_fault_is_found_within_a_tolerance():
    report = tp.check(pack(noise() * 1.00001)[::-1], noise(), rtol=1e-4)
    assert kinds(report) == [{"rows_flipped"}]


@pytest.mark.parametrize(
    ("place", "layout", "phrase"),
    [
        (np.s_[..., -1], "packed", "only in the last column, 5 (axis 3)"),
        (np.s_[1:], "packed", "only in batch 1 and up (axis 0)"),
        (np.s_[:, 1::2], "mnn_nc4hw4", "channel 1 and 3 (axis 1)"),
        (np.s_[..., 3], "tflite_phwc4", "lane A"),
        (np.s_[...], "packed", "Every element is wrong"),
    ],
)
def test_where_nothing_explains_it(place, layout, phrase):
    tensor = noise((3, 5, 7, 6))
    got = tensor.copy()
    got[place] += np.random.default_rng(1).uniform(1, 2, got[place].shape)
    report = tp.check(pack(got, layout), tensor, layout)
    assert report.causes == []
    assert "No known cause" in str(report)
    assert phrase in report.where


@pytest.mark.parametrize("fault", ["flip", "bgra", "roll", "half", "endian"])
def test_a_cause_that_leaves_one_value_unexplained_is_not_claimed(fault):
    tensor = noise((4, 64, 66))
    texels = pack(tensor)
    texels[77, 19, 1] = 123.456
    dump = ON_TEXELS[fault][1](texels)
    dump.reshape(-1)[-777] *= 3
    assert tp.check(dump, tensor).causes == []


def test_shuffled_rows_are_not_taken_for_a_stride():
    assert (
        tp.check(pack(noise())[np.r_[0, np.random.default_rng(1).permutation(39) + 1]], noise()).causes == []
    )


@settings(max_examples=40)
@given(st.integers(0, 1000), st.sampled_from(LAYOUTS), st.tuples(*[st.integers(1, 4)] * 4))
@pytest.mark.corpus
def test_unrelated_values_have_no_cause(seed, layout, shape):
    tensor, other = np.random.default_rng(seed).normal(size=(2, *shape)).astype("f4")
    assert tp.check(pack(other, layout), tensor, layout).causes == []


@given(st.data())
def test_a_remap_gives_the_same_on_a_sample_and_in_full(data):
    shape = data.draw(st.tuples(*[st.integers(1, 5)] * 3))
    source = tp.ascending(shape).ravel()
    row, small = shape[-1], st.integers(1, 40)
    remap = data.draw(
        st.builds(remaps.shifted, st.just(source.size), st.integers(-9, 9), st.booleans())
        | st.builds(
            remaps.restrided, st.just(row), small, st.booleans(), st.just(tp.plan(shape)), st.just(False)
        )
        | st.builds(remaps.transposed, st.just(shape), st.permutations(range(3)).map(tuple))
        | st.builds(remaps.misindexed, st.just(shape), st.tuples(small, small, small))
        | st.builds(remaps.mirrored, st.just(shape), st.integers(0, 2))
    )
    length = data.draw(st.integers(1, 2 * source.size))
    sources, is_known = remap.sources(np.arange(length), source.size)
    np.testing.assert_array_equal(remap.apply(source, length), source[sources] * is_known)
