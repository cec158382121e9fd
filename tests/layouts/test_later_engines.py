"""The layouts of Vulkan and WebGPU engines, against each one's rule written in plain numpy."""

import numpy as np
import pytest
from helpers import DATA

import texpack as tp


def padded(x, **steps):
    """The axes are a, b, c and d."""
    return np.pad(x, [(0, -size % steps.get(name, 1)) for name, size in zip("abcd", x.shape, strict=False)])


def blocks(x, order, **steps):
    """A capital letter is the place within a block of that axis."""
    x, names, sizes = padded(x, **steps), "", []
    for name, size in zip("abcd", x.shape, strict=True):
        names += name + name.upper() if name in steps else name
        sizes += [size // steps[name], steps[name]] if name in steps else [size]
    return np.einsum(f"{names}->{order}", x.reshape(sizes)).ravel()


def memory(x, layout):
    planned = tp.plan(x.shape, layout, storage=x.dtype)
    return tp.reference.pack(x, layout).ravel()[: planned.stream_length * planned.lanes]


@pytest.mark.parametrize(
    ("layout", "order", "extent"),
    [
        ("executorch_buffer_width_packed", "abcd", None),
        ("executorch_buffer_height_packed", "abdc", None),
        ("executorch_buffer_channels_packed", "acdb", None),
        ("executorch_int8_4w", "abcdD", None),
        ("executorch_int8_4c", "acdbB", None),
        ("executorch_int8_4c1w", "acbdB", None),
        ("executorch_int8_4w4c", "acdbDB", None),
        ("executorch_int8_4h4w", "abcdCD", None),
        ("executorch_int8_4w4c_texture", "abcdDB", (12, 7, 10)),
        ("tvm_texture", "abcdB", (9, 7, 10)),
        ("mps_image", "abcdB", (9, 7, 10)),
        ("tvm_texture_nhwc", "abcdD", (21, 6, 5)),
        ("tvm_texture_weight", "abcdA", (378, 2, 1)),
        ("mace_tensor", "abdcD", (21, 30, 1)),
        ("mace_filter", "acdbA", (6, 126, 1)),
        ("tnn_filter", "acdbA", (6, 126, 1)),
        ("mnn_vulkan_image", "acbdB", (18, 35, 1)),
        ("mnn_vulkan_buffer", "bacdB", None),
    ],
)
def test_the_rule(layout, order, extent):
    x, planned = tp.ascending((5, 6, 7, 9)), tp.plan((5, 6, 7, 9), layout)
    steps = {letter.lower(): 4 for letter in order if letter.isupper()}
    assert np.array_equal(memory(x, layout), blocks(x, order, **steps))
    assert (
        planned.layout.kind == "buffer"
        if extent is None
        else (planned.width, planned.height, planned.layers) == extent
    )


@pytest.mark.parametrize("storage", ["float32", "float16", "int8"])
@pytest.mark.parametrize("pack", [1, 4, 8])
def test_ncnn_fills_each_block_of_channels_up_to_16_bytes(device, storage, pack):
    x, layout = tp.ascending((8, 3, 5)).astype(storage), f"ncnn_pack{pack}"
    runs = x.reshape(8 // pack, pack, 15).swapaxes(1, 2).reshape(8 // pack, -1)
    assert np.array_equal(memory(x, layout), padded(runs, b=16 // x.itemsize).ravel())
    assert memory(x[:, 0], layout).size == 40  # Rows are not aligned.
    with tp.pack(x, layout) as packed, packed.to(storage="float32") as wide:
        assert np.array_equal(packed.texels(), tp.reference.pack(x, layout))
        assert np.array_equal(wide.texels(), tp.reference.pack(x, layout, storage="float32"))


@pytest.mark.parametrize("storage", ["float32", "float16", "int8"])
def test_ncnn_itself_has_that_step(storage):
    ncnn, size = pytest.importorskip("ncnn"), np.dtype(storage).itemsize
    for pack in (1, 4):
        step = ncnn.Mat(5, 3, 2, elemsize=pack * size, elempack=pack).cstep
        assert tp.plan((2 * pack, 3, 5), f"ncnn_pack{pack}", storage=storage).stream_length == 2 * step


@pytest.mark.parametrize(
    ("lanes", "storage", "width"),
    [(4, "float32", 32), (4, "float16", 32), (1, "float32", 64), (4, "uint8", 64)],
)
def test_webgpu_rows_have_256_bytes_and_their_gaps_are_spare(lanes, storage, width):
    x = tp.ascending((2, 17, lanes)).astype(storage)
    dump = np.pad(x, [(0, 0), (0, width - 17), (0, 0)], constant_values=7)
    assert tp.check(dump, x, "webgpu_copy").ok


def test_texels_of_16_bytes_are_read_as_the_engine_gives_them():
    x, layout = tp.ascending((5, 3, 6)).astype("int8"), "executorch_int8_4w4c_texture"
    assert tp.check(tp.reference.pack(x, layout).reshape(2, 3, 2, 16).view("int32").tobytes(), x, layout).ok


def test_a_released_failure_of_ncnn_pack4_keeps_its_old_layout():
    report = tp.replay(DATA / "failure_ncnn_half_v1.json")
    assert (report.ok, str(report.plan.layout)) == (False, "ncnn_pack4(aligned=False)")


def test_a_dump_of_halves_is_aligned_as_halves():
    x = tp.ascending((8, 3, 3))
    right, wrong = (memory(x.astype("float16"), f"ncnn_pack4(aligned={each})") for each in (True, False))
    assert (tp.check(right, x, "ncnn_pack4").ok, tp.check(wrong, x, "ncnn_pack4").ok) == (True, False)
    assert "ncnn_pack4(aligned=False)" in str(tp.check(wrong, x, "ncnn_pack4"))
