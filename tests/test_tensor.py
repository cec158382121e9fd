import copy
import gc

import numpy as np
import pytest
from helpers import assert_same_bits, plans, sizing
from hypothesis import given

import texpack as tp
from texpack.kernels.values import special
from texpack.storage import FLOAT32


@given(plan=plans())
def test_both_directions_match_the_reference(device, plan):
    tensor = special(plan.shape, FLOAT32)
    texels = tp.reference.pack(tensor, plan.layout, **sizing(plan))
    with tp.pack(tensor, plan.layout, **sizing(plan)) as packed:
        assert packed.plan == plan
        assert_same_bits(packed.texels(), texels)
    assert_same_bits(tp.unpack(texels, plan.shape, plan.layout, **sizing(plan)), tensor)


def test_textures_have_the_engines_formats(device):
    for layout, form in [("packed", ((3, 2), 4)), ("unpacked", ((5, 3), 4)), ("ort_unpacked", ((3, 5), 1))]:
        texture = tp.pack(tp.ascending((3, 5)), layout).texture
        assert (texture.size, texture.components, texture.dtype) == (*form, "f4")


def test_from_texels_keeps_a_dump_as_it_is(device):
    dump = tp.ascending((3, 2, 4))
    tensor = tp.from_texels(dump, (1, 9))
    assert_same_bits(tensor.texels(), dump)
    assert np.asarray(tensor).tolist() == [[1, 2, 5, 6, 9, 10, 13, 14, 17]]
    assert np.asarray(tensor, np.float64).dtype == np.float64


def test_an_empty_tensor_in_a_forced_extent_is_all_spare(device):
    tensor = tp.pack(np.zeros((0, 3)), width=2, height=1)
    assert tensor.texels().tolist() == [[[0] * 4] * 2]
    assert tensor.numpy().shape == (0, 3)


@pytest.mark.parametrize("shape", [(2, 2), (0, 2)])
def test_use_after_release(device, shape):
    with tp.pack(tp.ascending(shape)) as tensor:
        pass
    tensor.release()
    assert "released" in repr(tensor)
    for use in (
        tensor.numpy,
        tensor.texels,
        lambda: tensor.texture,
        lambda: tp.pack(tensor),
        tensor.transpose,
    ):
        with pytest.raises(tp.TexpackError, match="released"):
            use()


def test_a_tensor_cannot_be_copied_into_a_second_owner(device):
    with pytest.raises(tp.TexpackError, match="cannot be copied"):
        copy.copy(tp.pack([1.0]))


def test_a_plan_too_big_for_the_device_names_the_keyword(device):
    side = device.max_texture_size
    with pytest.raises(tp.TexpackError, match=f"max_texture_size={side}"):
        tp.pack(np.zeros(side + 1, "f4"), "unpacked", max_texture_size=2 * side)


def test_the_exposed_texture_outlives_its_tensor_and_finds_its_context(device):
    texture = tp.pack([1.0, 2.0]).texture
    tp.pack([8.0, 9.0]).texels()
    assert np.frombuffer(texture.read(), "f4").tolist() == [1, 2, 0, 0]
    texture.write(tp.ascending(4) * 3)
    assert tp.wrap(texture, (2, 2)).numpy().tolist() == [[3, 6], [9, 12]]


def test_an_exposed_texture_is_freed_without_the_cycle_collector(own_device):
    gc.disable()
    try:
        for _ in range(3):
            tp.pack([1.0], device=own_device).texture.read()
        assert own_device.live_textures == 0
    finally:
        gc.enable()


def test_an_exposed_texture_never_shows_a_later_tensor(device):
    with tp.pack([1.0, 2.0]) as tensor:
        texture = tensor.texture
        wrapped = tp.wrap(texture, (2,))
    with tp.pack([8.0, 9.0]):
        for use in (texture.read, wrapped.numpy, wrapped.texels):
            with pytest.raises(tp.TexpackError, match="released"):
                use()
