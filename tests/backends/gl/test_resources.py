import moderngl
import numpy as np
import pytest
from helpers import assert_same_bits

import texpack as tp
from texpack import passes
from texpack.backends.gl import drawing


def count_gl_textures(device):
    with device.current():
        return sum(map(device.backend.session.gl.glIsTexture, range(1, 5000)))


def test_shapes_and_layouts_share_one_program(own_device):
    for size in range(1, 60):
        tp.pack(
            tp.ascending((size, 3)), ("packed", "ort_unpacked", "tfjs_dense")[size % 3], device=own_device
        ).numpy()
    assert own_device.backend.session.drawer.compiles == 1


def test_a_repeated_shape_earns_one_program_of_its_own(own_device):
    tensor = tp.ascending((255, 257))
    for _ in range(2 * drawing.SPECIALISE_AFTER // (128 * 129)):
        assert_same_bits(tp.pack(tensor, device=own_device).texels(), tp.reference.pack(tensor))
    assert own_device.backend.session.drawer.compiles == 2


def test_the_program_cache_is_bounded(own_device, monkeypatch):
    monkeypatch.setattr(drawing, "MAX_PROGRAMS", 2)
    own_device.backend.keeps_float_bits()
    drawer = own_device.backend.session.drawer
    drawer.specialise_after, drawer.compiles = 0, 0
    for size in (1, 2, 3, 1):
        assert_same_bits(
            tp.pack(tp.ascending(size), device=own_device).texels(), tp.reference.pack(tp.ascending(size))
        )
    assert (len(drawer._programs), drawer.compiles) == (2, 4)


def test_released_textures_are_reused(own_device):
    own_device.backend.keeps_float_bits()
    before = count_gl_textures(own_device)
    for _ in range(20):
        tp.pack(tp.ascending((9, 9)), device=own_device).texels()
    assert count_gl_textures(own_device) == before + 2


@pytest.mark.parametrize("budget", [0, 50_000])
def test_the_pool_keeps_to_its_budget(budget):
    with tp.Device(pool_bytes=budget) as device:
        for size in range(1, 80):
            tp.pack(tp.ascending((size, 50)), device=device).release()
            assert device.backend.session.pool.idle_bytes <= budget
        assert count_gl_textures(device) == len(device.backend.session.pool._idle) <= budget // 4000


def test_round_trips_that_raise_leak_nothing(monkeypatch):
    tensor, draw, calls = tp.ascending((64, 64)), drawing.Drawer.draw, iter(range(10**6))

    def unreliable_draw(*arguments):
        if next(calls) % 19 == 0:
            raise MemoryError
        draw(*arguments)

    monkeypatch.setattr(drawing.Drawer, "draw", unreliable_draw)
    errors = []  # Their tracebacks keep every local variable alive.
    with tp.Device(pool_bytes=0) as device:
        for _ in range(1000):
            try:
                with tp.pack(tensor, device=device) as packed:
                    assert np.array_equal(packed.numpy(), tensor)
            except MemoryError as error:
                errors.append(error)
        assert len(errors) >= 100
        assert device.live_textures == count_gl_textures(device) == 0


def test_a_read_that_does_not_happen_is_an_error(device, monkeypatch):
    tensor = tp.pack(tp.ascending((4, 4)))
    tensor.texels(), tensor.numpy()  # Freed memory now holds the right answers.
    monkeypatch.setattr(moderngl.Texture, "read_into", lambda *arguments: None)
    for read in (tensor.texels, tensor.numpy):
        with pytest.raises(tp.DeviceError, match="returned no data"):
            read()


@pytest.mark.parametrize("byte", [0xA5, 0x5A])
def test_data_may_equal_a_sentinel(device, byte):
    texels = np.full((2, 2, 4), byte * 0x01010101, "u4").view("f4")
    assert_same_bits(tp.from_texels(texels, (4, 4)).texels(), texels)


def test_data_may_equal_both_sentinels(device):
    texels = np.repeat(np.array([0xA5A5A5A5, 0x5A5A5A5A], "u4"), 4).reshape(1, 2, 4)
    assert_same_bits(tp.from_texels(texels, (2, 4)).texels(), texels)


def test_a_gl_error_is_raised_and_the_device_goes_on(own_device, monkeypatch):
    own_device.backend.keeps_float_bits()
    write = moderngl.Texture.write
    with monkeypatch.context() as patch:
        patch.setattr(moderngl.Texture, "write", lambda self, data, box: write(self, data, (9999, *box[1:])))
        with pytest.raises(tp.DeviceError, match="GL_INVALID_VALUE on uploading"):
            tp.pack([1.0], device=own_device)
    assert tp.pack([1.0], device=own_device).numpy().tolist() == [1]


def test_a_rejected_shader_is_shown(plant):
    plant("gather.frag", "store(bits);", "store(bits)")
    with (
        tp.Device() as device,
        pytest.raises(tp.DeviceError, match=r"(?s)rejected.*syntax error.*\d+ +store\(bits\)"),
    ):
        tp.pack([1.0], device=device)


@pytest.mark.parametrize("storage", ["float32", "float16"])
@pytest.mark.parametrize("specialise_after", [0, 10**9])
def test_decoding_in_strips(own_device, monkeypatch, storage, specialise_after):
    monkeypatch.setattr(passes, "_STRIP_BYTES", 1000)
    own_device.backend.session.drawer.specialise_after = specialise_after
    tensor = tp.ascending((1, 17, 19, 5)).astype(storage)
    assert_same_bits(tp.pack(tensor, "tflite_phwc4", device=own_device).numpy(), tensor)
