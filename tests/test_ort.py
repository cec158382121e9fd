import moderngl
import numpy as np
import pytest
from helpers import assert_same_bits

import texpack as tp


def test_arrays():
    assert_same_bits(tp.create_ascending_array(3), np.array([1, 2, 3], "f4"))
    assert_same_bits(tp.generate_array_for_unpacked_texture([1, 2]), np.array([1, 0, 0, 0, 2, 0, 0, 0], "f4"))


@pytest.mark.parametrize(
    ("shape", "wanted"),
    [
        ([], [1, 0, 0, 0]),
        ([3], [1, 2, 0, 0, 3, 0, 0, 0]),
        ([3, 1], [1, 0, 2, 0, 3, 0, 0, 0]),
        ([2, 1, 2], [1, 2, 0, 0, 3, 4, 0, 0]),
        ([2, 3], [1, 2, 4, 5, 3, 0, 6, 0]),
        ([0, 3], []),
    ],
)
def test_generate_expected(shape, wanted):
    assert_same_bits(tp.generate_expected(tp.create_ascending_array(6), shape), np.array(wanted, "f4"))
    assert tp.get_expected_element_count(shape) == len(wanted)
    assert tp.get_expected_element_count(shape, is_packed=False) == np.count_nonzero(wanted)


def test_the_expected_stream_never_refolds():
    assert (
        tp.generate_expected(tp.ascending(40001), [40001]).size
        == tp.get_expected_element_count([40001])
        == 80004
    )


@pytest.mark.parametrize("fixture", ["device", "users_context"])
def test_textures(request, fixture):
    context, values = request.getfixturevalue(fixture), tp.create_ascending_array(24)
    texture = tp.create_texture_from_array(context, values, 3, 2)
    assert isinstance(texture, moderngl.Texture)
    assert (texture.size, texture.components, texture.dtype) == ((3, 2), 4, "f4")
    assert (texture.filter, texture.repeat_x, texture.repeat_y) == ((moderngl.NEAREST,) * 2, False, False)
    assert_same_bits(tp.create_array_from_texture(context, texture, 3, 2), values)
    assert tp.create_array_from_texture(context, texture, 1, 2).tolist() == [1, 2, 3, 4, 13, 14, 15, 16]
    texture.release()
    with pytest.raises(tp.TexpackError, match="released"):
        tp.create_array_from_texture(context, texture, 3, 2)


def test_one_lane_reads_back_with_alpha_one(device):
    texture = tp.pack([7.0], "ort_unpacked").texture
    assert tp.create_array_from_texture(device, texture, 1, 1).tolist() == [7, 0, 0, 1]


def test_bad_input(device, own_device):
    texture = tp.create_texture_from_array(device, np.zeros(4), 1, 1)
    for call, message in [
        (
            lambda: tp.create_texture_from_array(device, np.zeros(7), 2, 1),
            "needs 8 values, but the array has 7",
        ),
        (lambda: tp.create_texture_from_array("gpu", np.zeros(4), 1, 1), "tp.Device or a moderngl context"),
        (lambda: tp.create_array_from_texture(device, texture, 2, 1), "Cannot read 2x1"),
        (lambda: tp.create_array_from_texture(own_device, texture, 1, 1), "another context"),
        (lambda: tp.generate_expected([1, 2], [3]), "needs 3 values"),
    ]:
        with pytest.raises(tp.TexpackError, match=message):
            call()
