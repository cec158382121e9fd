import gc
import shutil
import weakref
from concurrent.futures import ThreadPoolExecutor

import moderngl
import numpy as np
import pytest
from helpers import assert_same_bits, create_context, run_python

import texpack as tp
from texpack.backends.gl import window_system
from texpack.backends.gl.state import RawGL

TENSOR = tp.ascending((3, 5))
TEXELS = tp.reference.pack(TENSOR)


def test_the_users_context_stays_current_and_default(users_context):
    before = window_system.current()
    texture = users_context.texture((3, 2), 4, -TEXELS, dtype="f4")
    with tp.Device() as device:
        assert_same_bits(tp.pack(TENSOR, device=device).numpy(), TENSOR)
    assert window_system.current() == before
    assert moderngl.get_context() is users_context
    assert texture.read() == (-TEXELS).tobytes()


def test_wrap_sees_the_live_texture_and_leaves_it_to_the_user(users_context):
    texture = users_context.texture((3, 2), 4, TEXELS, dtype="f4")
    with tp.wrap(texture, TENSOR.shape) as tensor:
        assert tensor.texture is texture
        assert tensor.device is tp.Device.from_context(users_context)
        assert_same_bits(tensor.numpy(), TENSOR)
        texture.write(TEXELS * 2)
        assert_same_bits(tensor.numpy(), TENSOR * 2)
    tensor.device.release()
    assert texture.read() == (TEXELS * 2).tobytes()


def test_wrap_takes_another_extent_and_spare_lanes(users_context):
    texture = users_context.texture((2, 2), 4, tp.ascending(16), dtype="f4")
    assert tp.wrap(texture, (3,), "ort_unpacked").numpy().tolist() == [1, 5, 9]
    with pytest.raises(tp.TexpackError, match="needs 2x1 texels"):
        tp.wrap(texture, (2,), "tfjs_unpacked")
    assert tp.wrap(texture, (2,), "ort_unpacked", width=2, height=2).numpy().tolist() == [1, 5]


@pytest.mark.parametrize("lanes", [1, 2, 3, 4])
@pytest.mark.parametrize("shrink", [moderngl.LINEAR, moderngl.LINEAR_MIPMAP_LINEAR])
def test_a_users_half_float_texture(users_context, lanes, shrink):
    tensor = tp.ascending((1, 3, 5, lanes)).astype("f2")
    texture = users_context.texture((5, 3), lanes, tensor, dtype="f2")
    texture.filter = (shrink, moderngl.LINEAR)
    assert_same_bits(tp.wrap(texture, tensor.shape, "tflite_single_texture_2d").numpy(), tensor)


def test_a_base_level_does_not_matter(users_context):
    tensor = tp.ascending((8, 8))
    texture = users_context.texture((4, 4), 4, tp.reference.pack(tensor), dtype="f4")
    texture.build_mipmaps()
    texture.build_mipmaps(base=1)
    assert_same_bits(tp.wrap(texture, (8, 8)).numpy(), tensor)


def test_a_skipped_draw_does_not_give_the_pools_old_texels(users_context):
    tp.pack(TENSOR, device=users_context).release()
    query = users_context.query(samples=True)
    with query, pytest.raises(tp.DeviceError, match="samples query"):
        tp.pack(-TENSOR, device=users_context)
    assert query.samples == 0  # A GPU may draw all the same while the result is pending.
    with query.crender, pytest.raises(tp.DeviceError, match="conditional rendering"):
        tp.pack(-TENSOR, device=users_context)


@pytest.mark.parametrize("mode", ["context_gc", "auto"])
def test_the_users_garbage_collection(users_context, mode):
    users_context.gc_mode = mode
    kept = tp.pack(TENSOR, device=users_context)
    for _ in range(2):
        assert tp.create_array_from_texture(users_context, kept.reshape(1, 3, 5).texture, 1, 1)[0] == 1
        with tp.pack(-TENSOR, device=users_context) as other:
            assert other.texture.size == (3, 2)
        del other
        users_context.gc()
        assert_same_bits(kept.numpy(), TENSOR)
    kept.device.release()
    del kept
    gc.collect()
    users_context.gc()
    users_context.gc_mode = None


def test_a_dropped_context_is_not_kept_alive():
    context = create_context()
    tp.pack(TENSOR, device=context).release()
    context.__exit__(None, None, None)
    context.release()
    context = weakref.ref(context)
    gc.collect()
    assert context() is None


def test_the_users_texture_settings_do_not_matter(users_context):
    texture = users_context.texture((3, 2), 4, TEXELS.astype("i4"), dtype="i4")
    texture.filter, texture.swizzle = (moderngl.LINEAR_MIPMAP_LINEAR, moderngl.LINEAR), "BGR1"
    assert_same_bits(tp.wrap(texture, TENSOR.shape).numpy(), TENSOR.astype("i4"))
    assert texture.swizzle == "BGR1"


def test_the_users_state_is_neither_felt_nor_lost(users_context):
    context, gl = users_context, RawGL(users_context)
    framebuffer = context.framebuffer([context.texture((8, 8), 4)])
    framebuffer.use()
    framebuffer.viewport, framebuffer.scissor = (1, 2, 3, 4), (0, 0, 1, 1)
    context.enable(moderngl.BLEND | moderngl.CULL_FACE | moderngl.RASTERIZER_DISCARD | moderngl.DEPTH_TEST)
    context.front_face, context.wireframe = "cw", True
    gl.glPixelStorei(0x0D02, 9)  # the row length for reading
    bound = context.texture((1, 1), 4)
    bound.use(0)
    gl.glColorMask(0, 1, 0, 1)
    gl.glPixelStorei(0x0D05, 8)  # the alignment for reading
    queries = (
        0x0BE2,
        0x0B44,
        0x8C89,
        0x0B71,
        0x0C11,
        0x0C10,
        0x0BA2,
        0x0B40,
        0x0D02,
        0x8CA6,
        0x8069,
        0x0C23,
        0x0D05,
    )
    before = [gl.integers(query) for query in queries]

    tensor = tp.pack(TENSOR, device=context)
    assert_same_bits(tensor.texels(), TEXELS)
    assert_same_bits(tensor.numpy(), TENSOR)

    assert [gl.integers(query) for query in queries] == before
    assert (context.fbo, context.viewport, context.error) == (framebuffer, (1, 2, 3, 4), "GL_NO_ERROR")


def test_a_framebuffer_that_the_user_released_while_bound(users_context):
    framebuffer = users_context.simple_framebuffer((2, 2))
    others = [users_context.simple_framebuffer((2, 2)) for _ in range(2)]
    others[1].use()
    for released in (framebuffer, *others):
        released.release()
    assert_same_bits(tp.pack(TENSOR, device=users_context).numpy(), TENSOR)


def test_state_left_in_a_devices_own_context_is_not_felt(own_device):
    with own_device.current() as context:
        context.enable(moderngl.BLEND)
    assert_same_bits(tp.pack(TENSOR, device=own_device).texels(), TEXELS)


def test_a_context_that_is_not_current(users_context):
    texture = users_context.texture((3, 2), 4, TEXELS, dtype="f4")
    newer = create_context()
    other = newer.texture((3, 2), 4, -TEXELS, dtype="f4")
    assert_same_bits(tp.wrap(texture, TENSOR.shape).numpy(), TENSOR)
    assert other.read() == (-TEXELS).tobytes()
    newer.release()


def test_a_context_that_another_thread_has(users_context):
    texture = users_context.texture((3, 2), 4, TEXELS, dtype="f4")
    with ThreadPoolExecutor(1) as thread:
        with pytest.raises(tp.DeviceError, match="thread"):
            thread.submit(tp.wrap, texture, TENSOR.shape).result()
        tensor = tp.wrap(texture, TENSOR.shape)
        with pytest.raises(tp.DeviceError, match="another thread"):
            thread.submit(tensor.numpy).result()
        users_context.__exit__(None, None, None)
        assert_same_bits(thread.submit(tensor.numpy).result(), TENSOR)


def test_a_context_that_the_user_has_released():
    context = create_context()
    tensor = tp.pack(TENSOR, device=context)
    context.__exit__(None, None, None)
    context.release()
    for use in (tensor.numpy, lambda: tp.Device.from_context(context)):
        with pytest.raises(tp.TexpackError, match="released"):
            use()
    tensor.release()


@pytest.mark.parametrize(
    ("size", "components", "dtype", "message"),
    [
        ((2, 2), 4, "f4", "needs 3x2 texels"),
        ((3, 2), 1, "f4", "of 1 x float32"),
        ((3, 2), 4, "f1", "dtype 'f1'"),
    ],
)
def test_wrap_refuses_the_wrong_texture(users_context, size, components, dtype, message):
    with pytest.raises(tp.TexpackError, match=message):
        tp.wrap(users_context.texture(size, components, dtype=dtype), TENSOR.shape)
    with pytest.raises(tp.TexpackError, match="Expected a moderngl texture"):
        tp.wrap(np.zeros(4), TENSOR.shape)


@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="needs an X server (xvfb)")
def test_a_glx_context():
    script = """
        import concurrent.futures, moderngl, texpack as tp
        context = moderngl.create_context(standalone=True, libgl="libGL.so.1", libx11="libX11.so.6")
        texture = context.texture((1, 1), 4, tp.ascending(4), dtype="f4")
        print(tp.pack([7.0]).numpy(), texture.read() == tp.ascending(4).tobytes())
        wrapped = tp.wrap(texture, (2,))
        print(wrapped.numpy(), concurrent.futures.ThreadPoolExecutor().submit(wrapped.numpy).exception())
    """
    done = run_python("-c", script, prefix=["xvfb-run", "-a"])
    assert done.stdout.startswith("[7.] True\n[1. 2.] A GLX context works only in the thread"), done.stderr
