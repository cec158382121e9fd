"""The layouts and options that no recording covers, against their published formulas."""

import moderngl
import numpy as np
import pytest
from helpers import assert_same_bits

import texpack as tp

N, C, H, W = SHAPE = (2, 21, 3, 5)


def up(size, block=4):
    return -(-size // block)


@pytest.mark.parametrize("block", [4, 8, 16])
@pytest.mark.parametrize("batch_outermost", [False, True])
def test_mnn_memory(block, batch_outermost):
    tensor, layout = (
        tp.ascending(SHAPE),
        tp.layout("mnn_nc4hw4", block=block, batch_outermost=batch_outermost),
    )
    memory = np.zeros(up(C, block) * N * H * W * block, "f4")
    for (n, c, h, w), value in np.ndenumerate(tensor):
        outer = n * up(C, block) + c // block if batch_outermost else c // block * N + n
        memory[(outer * H * W + h * W + w) * block + c % block] = value
    assert_same_bits(tp.reference.pack(tensor, layout).ravel()[: memory.size], memory)
    assert_same_bits(tp.reference.unpack(memory.tobytes(), SHAPE, layout), tensor)


@pytest.mark.parametrize(
    ("layout", "shape", "extent", "index", "slot"),
    [
        ("mnn_opencl_image2d", SHAPE, (30, 6, 1), (1, 6, 2, 4), (9, 5, 0, 2)),
        ("mnn_opencl_image2d", (6,), (2, 1, 1), (5,), (1, 0, 0, 1)),
        ("mnn_opencl_image2d", (2, 6), (2, 2, 1), (1, 5), (1, 1, 0, 1)),
        ("mnn_opencl_image2d", (2, 6, 3), (2, 6, 1), (1, 5, 2), (1, 5, 0, 1)),
        ("mnn_opencl_image2d", (1, 6, 3, 2, 5), (20, 3, 1), (0, 5, 2, 1, 3), (18, 2, 0, 1)),
        ("mnn_opengl_3d", (1, C, H, W), (5, 3, 6), (0, 6, 2, 4), (4, 2, 1, 2)),
        ("paddle_opencl_image2d", (6,), (6, 1, 1), (5,), (5, 0, 0, 0)),
        ("paddle_metal(transpose=(3,1,0,2))", SHAPE, (2, 21, 4), (1, 6, 2, 4), (1, 6, 3, 2)),
        ("ncnn_pack4", (5, 2), (4, 1, 1), (4, 1), (3, 0, 0, 0)),
    ],
)
def test_positions(layout, shape, extent, index, slot):
    plan = tp.plan(shape, layout)
    assert ((plan.width, plan.height, plan.layers), plan.locate(index)) == (extent, slot)


@pytest.mark.parametrize(
    ("layout", "kind"),
    [
        ("paddle_metal", moderngl.TextureArray),
        ("tflite_texture_array", moderngl.TextureArray),
        ("tflite_texture_3d", moderngl.Texture3D),
        ("executorch_width_packed", moderngl.Texture3D),
        ("tflite_buffer", moderngl.Texture),
    ],
)
@pytest.mark.parametrize(("storage", "format"), [("float32", "f4"), ("float16", "f2"), ("int16", "i2")])
def test_textures_are_the_real_kind(device, layout, kind, storage, format):
    tensor = tp.ascending(SHAPE).astype(storage)
    texture = tp.pack(tensor, layout).texture
    assert (type(texture), texture.dtype) == (kind, format)
    width = tp.plan(SHAPE, layout).in_texture().width
    assert texture.read() == tp.reference.pack(tensor, layout, width=width).tobytes()
    assert_same_bits(tp.wrap(texture, SHAPE, layout).numpy(), tensor)


@pytest.mark.parametrize(
    ("shape", "layout", "keywords", "message"),
    [
        ((2, 3, 4), "tflite_phwc4", {}, "has rank 3, but layout tflite_phwc4 takes rank 4"),
        ((), "paddle_metal", {}, "takes rank 1 to 4"),
        ((2, 3), "paddle_metal(transpose=(0,2,3,1))", {}, "takes rank 3 to 4"),
        ((2,), "paddle_metal(transpose=(0,1,2,2))", {}, "each of 0, 1, 2 and 3"),
        ((1, 2, 2, 5), "tflite_single_texture_2d", {}, "5 channels in one texel"),
        ((2, 4, 2, 2), "mnn_opengl_3d", {}, "no room for axis 0"),
        ((2, 4), "mnn_nc4hw4(block=5)", {}, "4, 8 or 16"),
        ((7,), "tfjs_import(channels='RGB')", {"width": 2, "height": 1}, "needs 3 texels"),
        ((7,), "tfjs_import(channels='RR')", {}, "different letters"),
        (SHAPE, "tflite_phwc4", {"width": 1}, "cannot be forced"),
        ((1, 84, 8400), "executorch_width_packed", {"max_texture_size": 2048}, "2100x84x1 texels"),
    ],
)
def test_refusals(shape, layout, keywords, message):
    with pytest.raises(tp.TexpackError, match=message):
        tp.plan(shape, layout, **keywords)


def test_too_many_layers(device):
    source = tp.pack(tp.ascending((device.max_layers + 1, 1, 1, 1)))
    with pytest.raises(tp.TexpackError, match=f"needs {device.max_layers + 1} layers"):
        source.to("tflite_phwc4")
    assert_same_bits(source.numpy(), tp.ascending(source.shape))


@pytest.mark.parametrize(
    ("layout", "packed", "read_as"),
    [
        ("tflite_texture_2d", (1, 2, 3, 4), (1, 2, 2, 4)),
        ("ncnn_pack4", (4, 8), (4, 3)),
        ("tflite_phwc4", (1, 2, 3, 8), (1, 3, 2, 8)),
    ],
)
def test_the_dump_of_another_shape_is_not_scrambled_silently(layout, packed, read_as):
    with pytest.raises(tp.TexpackError, match="the dump has"):
        tp.reference.unpack(tp.reference.pack(tp.ascending(packed), layout), read_as, layout)
