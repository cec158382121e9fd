from math import prod

import numpy as np
import pytest
from helpers import assert_same_bits, shapes
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices

import texpack as tp
from texpack.backends.gl import backend, drawing
from texpack.backends.gl.surfaces import Surface
from texpack.conformance.cases.case import upload_dirty
from texpack.kernels.awkward_shapes import allowed_plan
from texpack.kernels.values import special

TENSOR = tp.ascending((2, 6, 3, 5))
CHANNELS_LAST = tp.layout("paddle_metal", transpose=(0, 2, 3, 1))


def layout_for(shape):
    return st.sampled_from([name for name in tp.layout_names() if allowed_plan(shape, tp.layout(name))])


def draw_operation(data, array):
    """The result on the CPU, and the call that gives it on the GPU."""
    kind = data.draw(st.sampled_from(["select", "select", "slice", "transpose", "reshape", "to"]))
    if kind == "select":
        key = data.draw(basic_indices(array.shape, allow_newaxis=True, max_dims=6))
        return array[key], lambda tensor, layout: tensor.select(key, layout)
    if kind == "slice":
        starts, ends = (
            data.draw(st.tuples(*[st.integers(*span)] * array.ndim)) for span in ((-9, 1), (-1, 12))
        )
        return array[tuple(map(slice, starts, ends))], lambda tensor, layout: tensor.slice(
            starts, ends, layout
        )
    if kind == "transpose":
        axes = data.draw(st.permutations(range(array.ndim)))
        return array.transpose(axes), lambda tensor, layout: tensor.transpose(axes, layout=layout)
    if kind == "reshape":
        sizes, cut = data.draw(st.permutations(array.shape)), data.draw(st.integers(0, array.ndim))
        shape = (prod(sizes[:cut]), *sizes[cut:])
        return array.reshape(shape), lambda tensor, layout: tensor.reshape(shape, layout=layout)
    return array, tp.TextureTensor.to


def check_a_chain(data, device, dtypes, length):
    array = special(data.draw(shapes(range(6))), np.dtype(data.draw(st.sampled_from(dtypes))))
    plan = tp.plan(array.shape, data.draw(layout_for(array.shape)), storage=array.dtype)
    tensor = upload_dirty(tp.reference.pack(array, plan.layout), plan, device)
    for _ in range(length):
        result, on_gpu = draw_operation(data, array)
        array = np.asarray(result)
        layout = data.draw(layout_for(array.shape))
        tensor = on_gpu(tensor, layout)
        assert_same_bits(tensor.texels(), tp.reference.pack(array, layout))
    assert_same_bits(tensor.numpy(), array)


@settings(max_examples=200)
@given(data=st.data())
def test_chains_of_operations_match_numpy(device, data):
    with device.backend.under_test():
        check_a_chain(data, device, ["f4", "f2", "i1"], length=4)


@settings(max_examples=12)
@given(data=st.data())
def test_chains_match_numpy_in_programs_with_constants(device, data):
    with device.backend.under_test(with_constants=True):
        check_a_chain(data, device, ["f4"], length=3)


@pytest.mark.parametrize(
    "operation",
    [
        lambda t: t.to("executorch_height_packed"),
        lambda t: t.to(storage="uint8"),
        lambda t: t[:, ::-2, None, 1],
        lambda t: t.slice((0, 1, 0, 0), (2, 4, 3, 5), "packed"),
        lambda t: t.transpose(),
        lambda t: t.reshape(6, 2, 5, -1),
    ],
)
def test_one_pass_and_no_readback(device, monkeypatch, operation):
    tensor, draws, render = tp.pack(TENSOR, "paddle_metal"), [], drawing.Drawer._render
    monkeypatch.setattr(drawing.Drawer, "_render", lambda *arguments: draws.append(render(*arguments)))
    monkeypatch.setattr(Surface, "read", None)
    operation(tensor)
    assert len(draws) == 1


@pytest.mark.parametrize("storage", ["float32", "float16"])
@pytest.mark.parametrize(
    "layout", ["paddle_metal", CHANNELS_LAST, "paddle_metal(transpose=(3,1,0,2))"], ids=str
)
def test_paddle_lites_slice_without_its_defects(device, layout, storage):
    tensor = tp.pack(TENSOR, layout, storage=storage)
    for starts, ends in [((1, -5, 1, 2), (2**31 - 1, -1, 3, -1)), ((0, 0, 0, 0), TENSOR.shape)]:
        part = tensor.slice(starts, ends)
        assert part.layout == CHANNELS_LAST
        wanted = TENSOR[tuple(map(slice, starts, ends))]
        assert_same_bits(part.texels(), tp.reference.pack(wanted, CHANNELS_LAST, storage=storage))
    assert tensor[:, 1:].layout == tp.layout(layout)


def test_a_rank_that_does_not_suit_the_layout(device):
    tensor = tp.pack(TENSOR, "tflite_phwc4")
    with pytest.raises(tp.TexpackError, match=r"has rank 3, .* takes rank 4.*t\.select"):
        tensor[0]
    assert_same_bits(tensor.select(0, layout="packed").numpy(), TENSOR[0])


@pytest.mark.parametrize(
    ("operation", "kind", "message"),
    [
        (lambda t: t[2], IndexError, "Index 2 is out of range for axis 0"),
        (lambda t: t[..., -6], IndexError, "Index -6 is out of range for axis 3"),
        (lambda t: t[0, 0, 0, 0, 0], IndexError, "Too many indices"),
        (lambda t: t[..., 0, ...], IndexError, "only one"),
        (lambda t: t[[0, 1]], IndexError, "not list"),
        (lambda t: t[True], IndexError, "not bool"),
        (lambda t: t[np.array([0])], IndexError, "not ndarray"),
        (lambda t: t[0.5], IndexError, "not float"),
        (lambda t: t[0.5:], TypeError, "whole numbers"),
        (lambda t: 3 in t, TypeError, "cannot be iterated"),
        (lambda t: t[::0], ValueError, "cannot be zero"),
        (lambda t: t[(None,) * 5], ValueError, "rank 9"),
        (lambda t: t.slice((0,), (1,)), ValueError, "takes 4 starts and 4 ends"),
        (lambda t: t.transpose(0, 1, 2, 2), ValueError, "each of its 4 axes once"),
        (lambda t: t.transpose(0, 1, 2, 4), ValueError, "each of its 4 axes once"),
        (lambda t: t.reshape(7, -1), ValueError, "has 180 elements"),
        (lambda t: t.reshape(-1, -1), ValueError, "has 180 elements"),
        (lambda t: t.reshape(-10, -18), ValueError, "has 180 elements"),
        (lambda t: t.to("paddle_metal", transpose=(0, 2, 3, 1)), TypeError, "no keyword 'transpose'"),
        (lambda t: t.to("tflite_single_texture_2d"), ValueError, "5 channels"),
        (lambda t: t[1:].to(storage="int8"), ValueError, r"128.0 at index \(0, 2, 1, 2\)"),
    ],
)
def test_bad_input_leaves_the_source_alone(device, operation, kind, message):
    with tp.pack(TENSOR) as tensor:
        with pytest.raises(tp.TexpackError, match=message) as raised:
            operation(tensor)
        assert isinstance(raised.value, kind)
        assert_same_bits(tensor.numpy(), TENSOR)
        del raised


@settings(max_examples=300)
@given(data=st.data())
def test_a_reshape_is_free_exactly_when_the_texels_are_the_same(data):
    array = tp.ascending(data.draw(st.tuples(*[st.sampled_from([1, 1, 2, 3, 4])] * 4)))
    a, b, c, d = array.shape
    shape = data.draw(
        st.sampled_from([(a * b, c, d), (1, a, b * c, d), (b, a, c, d), (a, b, d, c), (a, b, c * d)])
    )
    layout = data.draw(layout_for(shape))
    if plan := allowed_plan(array.shape, tp.layout(layout)):
        before, after = tp.reference.pack(array, layout), tp.reference.pack(array.reshape(shape), layout)
        assert plan.reshape_is_free(shape) == np.array_equal(before, after)


def test_a_free_reshape_shares_the_texture_safely(own_device):
    first = tp.pack(tp.ascending((2, 4, 6)), device=own_device)
    assert first.reshape_is_free(8, 6)
    assert not tp.plan((1, 2, 3, 4), "tflite_phwc4").reshape_is_free(24)
    second, third = first.reshape(8, 6), first.reshape(4, 2, 6)
    assert own_device.live_textures == 1
    first.release()
    first.release()
    third.texture.write(np.zeros(48, "f4"))
    assert_same_bits(second.numpy(), tp.ascending((8, 6)))
    second.release()
    third.release()
    assert own_device.live_textures == 0


def test_a_free_reshape_cleans_dirty_padding(device):
    assert tp.from_texels([1.0, 9, 9, 9], (1,)).reshape(1, 1).texels().tolist() == [[[1, 0, 0, 0]]]


def test_layers_in_several_batches(device, monkeypatch):
    monkeypatch.setattr(backend, "_CANVAS_TEXELS", 4 * 18)
    with device.backend.under_test():
        assert_same_bits(tp.pack(TENSOR, "n c h w -> n c | h | w |").texels(), TENSOR.reshape(12, 3, 5, 1))
        assert_same_bits(
            tp.pack(TENSOR, "n c h w -> n w | c | h |").to(storage="int16").numpy(), TENSOR.astype("i2")
        )
