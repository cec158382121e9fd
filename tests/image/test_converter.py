import asyncio
import concurrent.futures
import gc
import pickle
import shutil
import signal
import subprocess
import threading

import moderngl
import numpy as np
import pytest
from helpers import assert_same_bits, gap, noise, run_python

import texpack as tp
from texpack.backends.gl.readbacks import Readbacks
from texpack.image import Converter, shader
from texpack.image.options import ConverterOptions, Settings

IMAGE = noise(6, 9, 3)
MEAN, SCALE = np.float32([123.675, 116.28, 103.53]), np.float32([0.0171, 0.0175, 0.0174])


@pytest.mark.parametrize("image", [IMAGE, noise(130, 131, 3)], ids=["uniforms", "constants"])
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_normalising_is_exact(convert, image, dtype):
    wanted = ((image[..., ::-1] - MEAN) * SCALE).astype(dtype)
    options = {"format": "BGR", "mean": MEAN, "scale": SCALE, "dtype": dtype}
    with Converter(**options, **convert.keywords) as converter:
        assert_same_bits(converter(image), wanted)
    assert_same_bits(convert(image, **options), wanted)


def test_integers_round_and_saturate(convert):
    options = {"format": "GRAY", "mean": 10, "scale": 1.5}
    assert convert([[0, 11, 255]], dtype="uint8", **options).ravel().tolist() == [0, 2, 255]
    assert convert([[0, 11, 255]], dtype="int32", **options).ravel().tolist() == [-15, 2, 368]
    assert convert([[0, 11, 255]], dtype="int8", format="GRAY", mean=128).ravel().tolist() == [
        -128,
        -117,
        127,
    ]
    assert convert([[0, 11, 255]], dtype="uint8", convention="mnn", **options).ravel().tolist() == [
        0,
        11,
        255,
    ]


def test_channels_and_order(convert):
    assert convert([[9]], format="GRAY", channels=4, mean=1).ravel().tolist() == [8, 0, 0, 0]
    assert convert([[9]], channels=4, mean=(1, 2, 3, 4)).ravel().tolist() == [8, 7, 6, 0]
    assert convert([[9]], format="RGBA", mean=(1, 2, 3)).ravel().tolist() == [8, 7, 6, 255]
    planar = convert(IMAGE, order="CHW", batch=True)
    assert (gap(planar, IMAGE.transpose(2, 0, 1)[None]), planar.flags.c_contiguous) == (0, True)


@pytest.mark.parametrize("layout", tp.layout_names())
def test_a_tensor_in_any_layout_with_no_readback(device, monkeypatch, layout):
    options = {"dtype": "float16" if "mnn" in layout else "float32"}
    device.backend.keeps_float_bits()  # It reads a probe, once for each device.
    with monkeypatch.context() as patch:
        for kind in (moderngl.Texture, moderngl.Framebuffer):
            read = kind.read_into
            patch.setattr(
                kind,
                "read_into",
                lambda self, into, *a, read=read, **k: (
                    read(self, into, *a, **k)
                    if isinstance(into, moderngl.Buffer)
                    else pytest.fail("read back")
                ),
            )
        tensor = tp.image.convert(IMAGE, layout=layout, **options)
    form = {"order": "HWC" if tensor.shape[-1] == 3 else "CHW", "batch": len(tensor.shape) == 4}
    tp.assert_packed(tensor, tp.image.convert(IMAGE, engine="cpu", **form, **options))


@pytest.mark.parametrize(
    ("layouts", "shape"),
    [
        (["packed", "ort_packed", "tfjs_dense", "tflite_phwc4"], (1, 6, 9, 3)),
        (
            ["mnn_nc4hw4", "paddle_metal", "executorch_width_packed", "N Ch H W -> N Ch/4 | H | W | Ch%4"],
            (1, 3, 6, 9),
        ),
        (["ncnn_pack4", "c h w -> c/4 | h | w | c%4"], (3, 6, 9)),
    ],
)
def test_a_layout_sets_the_order_of_the_axes(layouts, shape):
    assert {tp.image.convert(IMAGE, layout=layout).shape for layout in layouts} == {shape}


def test_a_layout_folds_to_the_size_limit():
    tensor = tp.image.convert(IMAGE, layout="packed", max_texture_size=8)
    assert (tensor.plan.width, tensor.plan.height) == (8, 8)
    tp.assert_packed(tensor, IMAGE[None].astype("f4"))


def test_a_converter_can_be_sent_to_another_process():
    with Converter(size=(4, 2), mean=3) as convert:
        assert_same_bits(convert(IMAGE), pickle.loads(pickle.dumps(convert))(IMAGE))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "BGR565"}, "two bytes a pixel"),
        ({"format": "BGR555", "dtype": "uint8", "mean": 3}, "no mean or scale"),
        ({"format": "NV21"}, "format must be one of"),
        ({"source_format": "HSV"}, "source_format must be one of"),
        ({"source_format": "RGBA"}, r"has shape \(height, width, 4\)"),
        ({"source_format": "RGB", "source_size": (9, 6), "stride": 9}, "a row takes 27"),
        ({"channels": 1}, "RGB has 3 or, padded, 4 channels"),
        ({"dtype": "float64"}, "not a texel type"),
        ({"size": (0, 4)}, "each at least 1"),
        ({"size": 224}, r"\(width, height\)"),
        ({"mean": (1, 2)}, "one for each of the 3"),
        ({"scale": np.inf}, "must be finite"),
        ({"padding": 256}, "0 to 255"),
        ({"crop": (5, 0, 5, 5)}, "outside a frame"),
        ({"region": (1, 1, 0, 2, 0)}, "sizes above 0"),
        ({"matrix": np.eye(3), "rotate": 90}, "whole geometry"),
        ({"convention": "skimage"}, "opencv, mnn, unity, mediapipe"),
        ({"yuv_matrix": "mnn", "yuv_range": "video"}, "no video range"),
        ({"engine": "cpu", "layout": "packed"}, "makes no texture"),
        ({"sixe": (2, 2)}, "no option 'sixe'"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(tp.TexpackError, match=message):
        tp.image.convert(IMAGE, **options)


def test_frames_allocate_and_compile_nothing(own_device, monkeypatch):
    with Converter("RGBA", size=(130, 130), wrap="constant", device=own_device) as convert:
        convert.submit(noise(64, 64, 4)).result()
        for name in ("texture", "framebuffer", "buffer", "program", "vertex_array"):
            monkeypatch.setattr(moderngl.Context, name, lambda *_, **__: pytest.fail("allocated"))
        for step in range(1, 30):
            frame, matrix = (
                noise(2 * step, 65 - step, 4),
                [[0.5, 0, step], [0, 0.25, -3], [step / 4096, 0, 1]],
            )
            wanted = tp.image.convert(frame, size=(130, 130), wrap="constant", matrix=matrix, engine="cpu")
            assert gap(convert(frame, matrix), wanted) <= 1
            assert (
                gap(convert.submit(frame.tobytes(), matrix, source_size=frame.shape[1::-1]).result(), wanted)
                <= 1
            )
    assert own_device.live_textures == 0
    with pytest.raises(tp.TexpackError, match="has been closed"):
        convert(IMAGE)


def test_a_dropped_converter_frees_its_textures(own_device):
    Converter(device=own_device)(IMAGE)
    gc.collect()
    assert own_device.live_textures == 0


@pytest.mark.parametrize("engine", ["gl", "cpu"])
def test_no_result_is_overwritten(device, engine):
    frame = np.empty((5, 7, 3), np.uint8)
    with Converter(engine=engine, order="CHW") as convert:
        futures = [frame.fill(level) or convert.submit(frame) for level in range(20)]
        assert not concurrent.futures.wait(futures, 30).not_done
    assert [np.unique(future.result()).tolist() for future in futures] == [[level] for level in range(20)]


@pytest.fixture
def gpu_is_busy(monkeypatch):
    """While set, no fence signals."""
    busy, texels = threading.Event(), Readbacks._texels
    monkeypatch.setattr(
        Readbacks, "_texels", lambda *arguments: None if busy.is_set() else texels(*arguments)
    )
    busy.set()
    yield busy
    busy.clear()


def test_cancelling_and_closing_with_frames_in_flight(own_device, gpu_is_busy):
    convert, called = Converter(device=own_device), threading.Event()
    first, second, third = (convert.submit(IMAGE // n) for n in (1, 2, 3))
    third.add_done_callback(lambda _: called.set())
    with pytest.raises(concurrent.futures.TimeoutError):
        first.result(0.01)
    assert second.cancel()
    threading.Timer(0.05, gpu_is_busy.clear).start()
    convert.close()
    assert (gap(first.result(), IMAGE), gap(third.result(), IMAGE // 3), called.wait(9)) == (0, 0, True)
    with pytest.raises(concurrent.futures.CancelledError):
        second.result()
    assert own_device.live_textures == 0


def test_releasing_the_device_fails_its_frames(own_device, gpu_is_busy):
    convert = Converter(device=own_device)
    future = convert.submit(IMAGE)
    own_device.release()
    with pytest.raises(tp.TexpackError, match="has been released"):
        future.result(9)
    convert.close()


@pytest.mark.parametrize("is_users", [False, True])
def test_awaiting(request, gpu_is_busy, is_users):
    async def main(convert):
        late = convert.submit(IMAGE)
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(late, 0.01)
        assert late.cancelled()
        gpu_is_busy.clear()
        return await asyncio.gather(convert.submit(IMAGE), convert.submit(IMAGE[::-1]))

    with Converter(device=request.getfixturevalue("users_context" if is_users else "device")) as convert:
        first, second = asyncio.run(main(convert))
    assert (gap(first, IMAGE), gap(second, IMAGE[::-1])) == (0, 0)


def test_threads_share_a_converter(device):
    def work(level):
        frame = np.full((3 + level % 5, 4, 3), level, np.uint8)
        return np.unique(convert(frame) if level % 2 else convert.submit(frame).result()).tolist()

    with Converter() as convert, concurrent.futures.ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(200))) == [[level] for level in range(200)]


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")
def test_ctrl_c_leaves_no_lock_held():
    script = """
        import signal, texpack as tp
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits "ignore".
        signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
        with tp.image.Converter(size=(8, 8)) as convert:
            convert([[1]])
            for turn in range(300):
                try:
                    # It repeats, since Python drops an exception that lands in a finaliser.
                    signal.setitimer(signal.ITIMER_REAL, 1e-4 + turn * 1e-5, 5)
                    while True:
                        convert.submit([[1]])
                except KeyboardInterrupt:
                    signal.setitimer(signal.ITIMER_REAL, 0)
            print(convert.submit([[7]]).result(20).max())
    """
    assert run_python("-c", script).stdout == "7.0\n"


def test_exiting_with_frames_in_flight():
    done = run_python(
        "-c",
        "import texpack as tp; c = tp.image.Converter(size=(900, 900)); [c.submit([[1]]) for _ in 'abc']",
    )
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.skipif(not shutil.which("glslangValidator"), reason="needs glslangValidator (glslang-tools)")
@pytest.mark.parametrize("dialect", ["330", "300 es"])
@pytest.mark.parametrize(
    "options",
    [
        {"convention": "mnn", "wrap": "constant", "format": "HSV"},
        {"convention": "unity", "dtype": "uint8"},
        {"dtype": "float16", "format": "XYZ", "fit": "fit", "size": (640, 640)},
        {"convention": "pillow", "source_format": "RGBA", "format": "RGBA", "size": (3, 3)},
        {"filter": "lanczos", "transfer": "linear_light"},
    ],
)
def test_the_reference_compiler_accepts_the_shader(tmp_path, dialect, options):
    settings = Settings(ConverterOptions(**{"source_format": "NV21", "source_size": (2, 2), **options}))
    frame, placement = settings.source.read(bytes(16)), settings.place((2, 2))
    for step in shader.Passes(settings, False, dialect, True).of(frame, placement):
        paths = tmp_path / "it.vert", tmp_path / "it.frag"
        for path, text in zip(paths, step.texts, strict=True):
            path.write_text(text)
        done = subprocess.run(["glslangValidator", "-l", *paths], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_drawing_spans(users_context, channels):
    image, colour = noise(4, 6, channels), [9, 8, 7, 6][:channels]
    texture, wanted = users_context.texture((6, 4), channels, image), image.copy()
    wanted[0, :2] = wanted[2, 3:] = wanted[3, 1] = colour
    spans = [(0, -9, 1), (2, 3, 2**40), (3, 1, 1), (1, 4, 3), (-1, 0, 5), (4, 0, 5), (1, -9, -2), (1, 6, 9)]
    assert tp.image.draw(image, spans, colour) is image
    tp.image.draw(texture, spans, colour)
    assert image.tobytes() == texture.read() == wanted.tobytes()
    for arguments in (
        (image, [(0, 1)], 0),
        (image, spans, (1, 2)),
        (image, spans, 256),
        (b"", spans, 0),
        (image, [(0.5, 1, 2)], 0),
    ):
        with pytest.raises(tp.TexpackError):
            tp.image.draw(*arguments)
    assert image.tobytes() == wanted.tobytes()
