"""Many threads, many round trips, and a machine that runs out."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import MODELS, assert_same_bits, noise, run_python

import texpack as tp

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's /proc, /dev/full and limits")


@pytest.mark.corpus
def test_eight_threads_do_everything_on_one_device(own_device):
    model = tp.tflite_gl.load(MODELS["run_dynamic_batch"])
    converter = tp.image.Converter(dtype="uint8", device=own_device)
    layouts = ["packed", "tflite_phwc4", "paddle_metal", "mnn_nc4hw4"]

    def work(seed):
        random = np.random.default_rng(seed)
        for turn in range(40):
            x = random.random(random.integers(1, 7, 4), np.float32)
            with tp.pack(x, layouts[turn % 4], device=own_device) as tensor:
                assert_same_bits(tensor.to(layouts[seed % 4])[:, ::-1].numpy(), x[:, ::-1])
            frame, x = noise(*x.shape[:2], 3, seed=seed), random.random((1, 2, 4, 5), np.float32)
            assert_same_bits(converter.submit(frame).result(), frame)
            assert_same_bits(
                model.run({0: x}, outputs={2: 5}, device=own_device)[2], abs(x[:, :, ::-1] - 2 * x)
            )
        source = f"vec4 compute(ivec3 texel) {{ return fetch_a(texel) * {seed + 1}.0; }}"
        return tp.check_kernel(
            source, lambda a: a * (seed + 1), {"a": "packed"}, shapes="n", device=own_device
        ).ok

    with converter, ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == [True] * 8
    assert own_device.live_textures == 0


@on_linux
@pytest.mark.corpus
def test_100_000_round_trips_leave_nothing():
    script = """
        import itertools, re, numpy as np, texpack as tp
        from texpack.backends.gl import drawing, surfaces

        def unreliable(function, period):
            calls = itertools.count(1)
            return lambda *a, **k: function(*a, **k) if next(calls) % period else 1 / 0

        drawing.Drawer.draw = unreliable(drawing.Drawer.draw, 41)
        surfaces.Surface.read = unreliable(surfaces.Surface.read, 23)
        device, raised, sizes = tp.Device(), 0, []
        tensors = [tp.ascending((1 + n % 17, 1 + n % 19)) for n in range(323)]
        for turn in range(100_000):
            try:
                with tp.pack(x := tensors[turn % 323], device=device) as packed:
                    assert np.array_equal(packed.numpy(), x)
            except ZeroDivisionError:
                raised += 1
            if turn in (9_999, 99_999):
                sizes += re.findall(r"VmRSS:\\s*(\\d+)", open("/proc/self/status").read())
        live = device.live_textures
        with device.backend.session as session:
            session.pool.delete_idle()
            left = sum(map(session.gl.glIsTexture, range(1, 200_000)))
            left += sum(map(session.gl.glIsFramebuffer, range(1, 200_000))) - 1  # the idle one
        print([raised, live, left, int(sizes[1]) - int(sizes[0])])
    """
    raised, live, left, kilobytes = json.loads(run_python("-c", script, seconds=900).stdout)
    assert (raised > 8000, live, left, kilobytes < 2048) == (True, 0, 0, True)


@on_linux
@pytest.mark.parametrize(
    "target", [[], ["--command", "sleep 100"], ["--target", "webgl"]], ids=["gl", "command", "webgl"]
)
@pytest.mark.sampled(1)
def test_ctrl_c_in_mid_suite(tmp_path, target):
    if (
        "webgl" in target
        and run_python(
            "-c", "from texpack.backends.browser.launching import find_browser; find_browser()"
        ).returncode
    ):
        pytest.skip("needs chromium")
    (tmp_path / "report.json").write_text("as it was")
    command = [
        sys.executable,
        "-m",
        "texpack",
        "conform",
        *target,
        "--json",
        "report.json",
        "--junit",
        "report.xml",
    ]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}

    def hear_ctrl_c():  # A job in the background is born deaf to it.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(
        command, cwd=tmp_path, start_new_session=True, preexec_fn=hear_ctrl_c, **pipes
    ) as run:
        try:
            run.stdout.readline()
            time.sleep(1.5)
            os.killpg(run.pid, signal.SIGINT)  # as a terminal does
            errors = run.communicate(timeout=20)[1]
        finally:
            run.kill()
    assert (run.returncode, errors) == (130, "texpack: interrupted\n")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"report.json": "as it was"}


FULL_DISK = """
    import resource, signal, sys
    from texpack.cli import main
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
    sys.exit(main(sys.argv[1:]))
"""


@on_linux
@pytest.mark.parametrize(
    "arguments",
    [
        ["conform", "--layout", "packed", "-k", "/3x5/", "--json", "old.json"],
        ["pack", "9x9", "-o", "old.bin"],
        ["vectors", "--layout", "packed", "-o", "old.jsonl"],
        ["model", "show", str(MODELS["parse_objects"]), "--json", "old.json"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_a_full_disk_loses_nothing(tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    (tmp_path / arguments[-1]).write_text("as it was")
    done = run_python("-c", FULL_DISK, *arguments, MESA_SHADER_CACHE_DISABLE="true")
    assert (done.returncode, done.stderr) == (2, f"texpack: Cannot write {arguments[-1]}: File too large.\n")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["as it was"]


@on_linux
@pytest.mark.parametrize(
    "arguments", [["layouts"], ["vectors", "--layout", "packed"], ["glsl", "packed", "3"]], ids=str
)
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_full_standard_output(arguments, unbuffered, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [sys.executable, "-m", "texpack", *arguments], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert (done.returncode, done.stderr.count("\n"), "No space left" in done.stderr) == (2, 1, True)


@on_linux
def test_standard_output_that_fills_halfway(tmp_path):
    limited = ("sh", "-c", f'ulimit -f 8; exec "$@" > {shlex.quote(str(tmp_path / "out"))}', "sh")
    done = run_python("-m", "texpack", "vectors", "--layout", "packed", prefix=limited, PYTHONUNBUFFERED="1")
    assert (done.returncode, "File too large" in done.stderr) == (2, True)


@on_linux
@pytest.mark.parametrize(
    "work",
    [
        "tp.pack(large)",
        "small.to('unpacked', width=16384, height=2048)",
        "tp.image.convert([[1]], size=(6000, 6000))",
    ],
    ids=["pack", "operation", "image"],
)
def test_the_device_works_after_a_failed_allocation(device, work):
    if device.is_hardware:
        pytest.skip("a limit on the process does not limit a GPU's memory")
    script = f"""
        import gc, re, resource, numpy as np, texpack as tp
        large, small = np.ones((8192, 8192), np.float32), tp.pack(tp.ascending((3, 3)))
        small.numpy(), tp.image.convert([[1]])
        used = 1024 * int(re.findall(r"VmSize:\\s*(\\d+)", open("/proc/self/status").read())[0])
        resource.setrlimit(resource.RLIMIT_AS, (used + (200 << 20), -1))
        try:
            {work}
        except tp.DeviceError as error:
            print("GL_OUT_OF_MEMORY" in str(error))
        gc.collect()
        print(small.device.live_textures, small[1:].numpy().sum())
    """
    done = run_python("-c", script)
    assert (done.stdout, done.returncode) == ("True\n1 39.0\n", 0), done.stderr
