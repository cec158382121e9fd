import numpy as np
import pytest
from helpers import DATA

import texpack as tp
from texpack.layouts import registry

TENSOR = tp.ascending((1, 5, 7, 3))
VARIANTS = ["tfjs_import(channels='AG')", "mnn_nc4hw4(block=16)", "paddle_metal(transpose=(0,2,3,1))"]


def names(matches):
    return [match.name for match in matches]


@pytest.mark.parametrize("layout", tp.layout_names() + VARIANTS)
@pytest.mark.sampled(16)
def test_every_layout_is_found_and_every_match_is_true(layout):
    dump = tp.reference.pack(TENSOR, layout)
    for form in (dump, dump.tobytes()):
        matches = tp.identify(form, TENSOR)
        assert layout in names(matches)
        assert layout in names(tp.identify(form, TENSOR.shape))
    for match in tp.identify(dump, TENSOR):
        assert tp.check(dump, TENSOR.transpose(match.order or range(4)), match.layout, padding="ignore")


def test_three_zeros_after_each_value_fits_several():
    dump = tp.generate_array_for_unpacked_texture([1, 2, 3, 4])
    matches = tp.identify(dump, tp.ascending((1, 1, 2, 2)))
    assert names(matches)[0] == "unpacked"
    assert {"mnn_nc4hw4", "ort_unpacked", "tflite_phwc4 after NCHW to NHWC"} < set(names(matches))
    assert "packed" not in names(matches)
    assert f"tp.ascending({matches.separating_shape}) would separate them" in str(matches)

    probe = tp.ascending(matches.separating_shape)
    assert "mnn_nc4hw4" not in names(tp.identify(tp.reference.pack(probe, "unpacked").ravel(), probe))


def test_the_axis_order():
    tensor = tp.ascending((2, 5, 3, 7))
    (match, *_) = tp.identify(tp.reference.pack(tensor.transpose(0, 2, 3, 1), "tflite_texture_2d"), tensor)
    assert (match.layout.name, match.order) == ("tflite_texture_2d", (0, 2, 3, 1))


def test_the_extent_ranks_layouts_with_one_stream():
    tensor = tp.ascending((6, 1))
    dump = tp.reference.pack(tensor, "tfjs_unpacked")
    assert (
        tp.identify(dump, tensor)[0].plan.texels_shape
        == tp.plan((6, 1), tp.identify(dump, tensor)[0].layout).texels_shape
    )
    assert "tfjs_unpacked(uploaded=True): 1x6 texels of 1 x float32; not its own extent" in map(
        str, tp.identify(dump, tensor)
    )


def test_the_shape_alone_uses_the_padding():
    tensor = tp.ascending((3, 5))
    assert names(tp.identify(tp.reference.pack(tensor), (3, 5)))[0] == "packed"
    assert "packed" not in names(tp.identify(np.ones((2, 3, 4), "f4"), [3, 5]))


def test_a_dump_that_was_refolded_under_an_unknown_limit():
    tensor = tp.ascending((33, 5))
    assert "ort_packed" in names(
        tp.identify(tp.reference.pack(tensor, "ort_packed", max_texture_size=16).ravel(), tensor)
    )


def test_dirty_padding_and_float16():
    tensor = tp.ascending((3, 5)) / 7
    dump = tp.reference.pack(tensor, storage="float16")
    dump[0, 2, 1] = 9
    assert str(tp.identify(dump, tensor)[0]) == "packed: 3x2 texels of 4 x float16; the padding is dirty"


def test_nothing_fits():
    matches = tp.identify(-tp.reference.pack(TENSOR), TENSOR)
    assert (matches, matches.separating_shape) == ([], None)
    assert "No known layout fits" in str(matches)


def test_a_registered_layout(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})
    tp.register_layout("mine", "n c h w -> | w n h/3 | c | h%3")
    dump = tp.reference.pack(TENSOR, "mine")
    assert names(tp.identify(dump, TENSOR)) == ["mine"]
    assert tp.check(dump, TENSOR, "packed").causes[0].details["layout"] == "mine"


def activation(name):
    with np.load(DATA / "activations_tfjs.npz") as file:
        return file[f"{name}.tfjs_packed"], file[f"{name}.expected"]


@pytest.mark.parametrize("name", ["sound_conv", "float16_conv"])
def test_with_no_exact_fit_it_lists_those_within_noise(name):
    matches = tp.identify(*activation(name))
    assert "tfjs_packed" in [match.name for match in matches]
    assert "within rounding noise" in str(matches)


def test_a_tolerance_is_kept_to():
    assert "within rtol=0, atol=0.01" in str(tp.identify(*activation("float16_conv"), atol=0.01))
    assert tp.identify(*activation("float16_conv"), atol=1e-5) == []
    assert tp.identify(*activation("sound_conv"), rtol=0) == []


def test_a_factor_is_no_fit_but_names_the_layout_to_check():
    matches = tp.identify(*activation("halved_swish"))
    assert (matches, "in the right order, but their magnitudes differ" in str(matches)) == ([], True)


def test_no_cast_makes_different_values_fit():
    fractions, small = np.random.default_rng(0).random((6, 7), "f4"), tp.ascending((6, 7)).astype("i1")
    assert tp.identify(np.zeros((3, 4, 4), "u1"), fractions) == []
    assert tp.identify(tp.reference.pack(small).astype("i4") + 256, small) == []
    assert "packed" in names(tp.identify(tp.reference.pack(small).astype("i4"), small))
