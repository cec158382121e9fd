"""Faults from public bug reports of GPU inference back ends, each with a small input and the right result."""

import numpy as np
import pytest
from helpers import assert_same_bits, run_python

import texpack as tp

pytestmark = pytest.mark.usefixtures("device")


def texels(shape, layout="packed", **keywords):
    packed = tp.pack(tp.ascending(shape), layout, **keywords)
    assert_same_bits(packed.texels(), tp.reference.pack(tp.ascending(shape), layout, **keywords))
    assert_same_bits(packed.numpy(), tp.ascending(shape))
    return packed.texels().reshape(-1, packed.plan.lanes).tolist()


def test_an_odd_width_is_not_read_as_another_shape():
    assert texels((3, 3, 1))[:2] == [[1, 0, 2, 0], [3, 0, 0, 0]]
    assert texels((1, 9, 1))[:2] == [[1, 0, 2, 0], [3, 0, 4, 0]]
    for packed, read_as, counts in [((3, 3, 1), (1, 9, 1), (5, 6)), ((1, 9, 1), (3, 3, 1), (6, 5))]:
        dump = tp.reference.pack(tp.ascending(packed))
        for form in (dump, dump.ravel()):
            with pytest.raises(tp.TexpackError, match="needs {} texels.* has {} texels".format(*counts)):
                tp.unpack(form, read_as)


def test_three_zeros_after_each_value():
    dump = [1.0, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0, 4, 0, 0, 0]
    assert tp.unpack(dump, (1, 1, 2, 2), "unpacked").tolist() == [[[[1, 2], [3, 4]]]]


def test_rank_one():
    assert texels((4,), "ort_unpacked") == [[1], [2], [3], [4]]
    assert texels((4,)) == [[1, 2, 0, 0], [3, 4, 0, 0]]
    assert texels((4,), "tfjs_dense") == texels((4,), "mnn_nc4hw4") == [[1, 2, 3, 4]]


@pytest.mark.parametrize(("layout", "texel", "lane"), [("tfjs_dense", 7, 1), ("packed", 11, 0)])
def test_where_an_element_is(layout, texel, lane):
    plan = tp.plan((2, 3, 5), layout)
    y, x = divmod(texel, plan.width)
    assert plan.locate((1, 2, 4)) == (x, y, 0, lane)
    assert plan.index_at(x, y, lane) == (1, 2, 4)


@pytest.mark.parametrize(("rows", "extent"), [(16384, (1, 16384)), (16385, (129, 128))])
def test_rows_at_the_limit_and_one_past(rows, extent):
    plan = tp.plan((rows, 1), "unpacked")
    assert (plan.width, plan.height) == extent
    assert texels((rows, 1), "unpacked")[rows - 1] == [rows, 0, 0, 0]


def test_the_packed_axis():
    assert texels((4, 4), "executorch_width_packed")[0] == [1, 2, 3, 4]
    assert texels((4, 4), "executorch_height_packed")[0] == [1, 5, 9, 13]


def test_a_reshape_that_must_refold():
    tensor = tp.pack(tp.ascending((4, 6)), max_texture_size=3)
    reshaped = tensor.reshape(2, 12)
    assert (tensor.texels()[0, 0].tolist(), reshaped.texels().shape) == ([1, 2, 7, 8], (2, 3, 4))
    assert reshaped.texels()[0, 0].tolist() == [1, 2, 13, 14]
    assert_same_bits(reshaped.numpy(), tp.ascending((2, 12)))


def test_an_empty_tensor():
    assert texels((0, 4)) == []
    assert tp.pack(tp.ascending((4, 4)))[2:2][:, 1:].transpose().numpy().shape == (3, 0)


def test_the_size_limit():
    assert len(texels((8, 8), max_texture_size=4)) == len(texels((2, 32), max_texture_size=4)) == 16
    with pytest.raises(
        tp.TexpackError, match=r"\(9, 8\) as packed needs 20 texels, but max_texture_size=4 allows 16"
    ):
        tp.plan((9, 8), max_texture_size=4)


@pytest.mark.parametrize("width", [41, 47, 55, 61, 82, 83])
def test_widths_that_break_float_indices(width):
    assert texels((2, width), "unpacked")[width] == [width + 1, 0, 0, 0]


@pytest.mark.parametrize(
    ("shape", "count"), [((2, 8190), 4095), ((8190, 2), 4095), ((1, 12, 10, 816), 24480)]
)
def test_long_thin_textures(shape, count):
    assert len(texels(shape, max_texture_size=4096)) == count


def test_integers_past_float_precision():
    values = np.array([16777216, 16777217, 17378479], "i4")
    assert_same_bits(tp.pack(values).numpy(), values)
    with pytest.raises(tp.TexpackError, match="at index 1"):
        tp.pack(values, storage="float32")


def test_special_values_keep_their_bits():
    values = np.array([np.inf, 0.5, 4, -38.8, np.nan, -0.0, 1e-45], "f4")
    assert_same_bits(tp.pack(values).numpy(), values)


def test_cpu_features_work_without_gl():
    script = """
        import sys
        sys.modules["moderngl"] = None
        import texpack as tp
        print(tp.reference.pack([1.0]).tolist(), tp.plan((4, 4)).width)
        tp.pack([1.0])
    """
    done = run_python("-c", script)
    assert done.stdout == "[[[1.0, 0.0, 0.0, 0.0]]] 2\n"
    assert "DeviceError" in done.stderr
    assert "pip install moderngl" in done.stderr
