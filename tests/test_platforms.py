"""Each test imitates one rule of a platform that CI does not have."""

import ctypes
import os
import re
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from xml.etree import ElementTree

import moderngl
import numpy as np
import pytest
from helpers import ROOT, assert_same_bits, posix_only, run_python

import texpack as tp
from texpack.backends.gl import contexts, drawing, window_system
from texpack.cli import main
from texpack.conformance import command, runner, suite
from texpack.kernels.executors import ShaderExecutor
from texpack.kernels.runs import Run
from texpack.languages import prepare
from texpack.languages.base import Source
from texpack.shaders import files

FLUSHED = "uintBitsToFloat(bits * uvec4(notEqual(bits & 0x7F800000u, uvec4(0u))))"
MACOS = {
    "MESA_GL_VERSION_OVERRIDE": "4.1",
    "MESA_GLSL_VERSION_OVERRIDE": "410",
    "MESA_EXTENSION_OVERRIDE": "-GL_ARB_compute_shader -GL_ARB_ES3_compatibility -GL_ARB_ES3_1_compatibility "
    "-GL_ARB_ES3_2_compatibility",
}


@pytest.fixture
def mesa(device):
    if "Mesa" not in device.version or sys.platform != "linux":
        pytest.skip("only Mesa on Linux can be told to offer less")


def outcomes(device, layout, *keywords):
    cases = suite.select(suite.build([layout]), keywords)
    return {result.outcome for result in runner.DeviceTarget(device).run(cases)}


@pytest.mark.corpus
def test_a_driver_that_flushes_denormals_in_a_copy(plant, capsys):
    plant("texel_io.glsl", "uintBitsToFloat(bits)", FLUSHED)
    with tp.Device() as device:
        assert not device.backend.keeps_float_bits()
        assert (
            outcomes(device, "packed", "special") == outcomes(device, "tflite_phwc4", "special") == {"passed"}
        )
        with tp.pack([1e-45], device=device) as tensor, device.current():
            assert (tensor.texture.dtype, tensor.texture.read()[:4]) == ("f4", b"\1\0\0\0")
    assert main(["doctor"]) == 0
    assert "texpack moves their bits as integers" in capsys.readouterr().out


def test_a_driver_that_spoils_ordinary_floats_is_not_excused(plant):
    plant("texel_io.glsl", "uintBitsToFloat(bits)", "uintBitsToFloat(bits & ~1u)")
    with tp.Device() as device:
        assert "failed" in outcomes(device, "packed", "special")


def test_models_are_skipped_without_glsl_es_310(mesa):
    done = run_python(
        *(
            "-m",
            "texpack",
            "conform",
            "--layout",
            "tflite_gl",
            "--layout",
            "packed",
            "-k",
            "tflite_gl",
            "-k",
            "/3x5/",
        ),
        MESA_GL_VERSION_OVERRIDE="4.3",
        MESA_EXTENSION_OVERRIDE="-GL_ARB_ES3_1_compatibility -GL_ARB_ES3_2_compatibility",
    )
    assert (done.returncode, "0 failed, 7 skipped" in done.stdout) == (0, True)
    assert "needs OpenGL 4.5 or ARB_ES3_1_compatibility" in done.stdout


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("#version 300 es\nvec4 compute(ivec3 t) { return fetch_a(t); }", "needs OpenGL 4.3 or ARB_ES3_comp"),
        ("#version 430\nlayout(local_size_x = 1) in; void main() {}", "require=450"),
    ],
)
def test_what_macos_lacks_is_named(mesa, source, message):
    script = f"import texpack as tp; tp.check_kernel({source!r}, abs, dict(a='packed'), shapes=[(2,)])"
    assert message in run_python("-c", script, **MACOS).stderr.splitlines()[-1]


def test_images_count_their_units_apart_from_samplers(device, monkeypatch):
    units, bind = [], moderngl.Texture.bind_to_image
    monkeypatch.setattr(
        moderngl.Texture, "bind_to_image", lambda self, unit: (units.append(unit), bind(self, unit))
    )
    names = "abcdefgh"
    source = f"""#version 430
        layout(local_size_x = 1) in;
        uniform sampler2D {", ".join(names)};
        layout(rgba32f) writeonly uniform image2D result;
        void main() {{
            ivec2 at = ivec2(gl_GlobalInvocationID);
            imageStore(result, at, {" + ".join(f"texelFetch({name}, at, 0)" for name in names)});
        }}"""
    plans = dict.fromkeys(names, tp.plan((2, 2)))
    run = Run(prepare(Source(source)), plans, {"result": plans["a"]})
    with closing(ShaderExecutor(device, is_ours=True)) as executor:  # in this process
        assert (next(executor.runs(run, dict.fromkeys(names, np.ones((2, 2), "f4"))))["result"] == 8).all()
    assert set(units) == {0}  # NVIDIA has 0 to 7.


def test_only_glsl_es_is_given_a_precision_for_samplers():
    for path in (ROOT / "glsl").rglob("*.*"):
        text = re.sub(r"(?s)#ifdef GL_ES.*?#endif", "", path.read_text())
        assert not re.search(r"precision \w+ \w*sampler", text), path.name
    assert "sampler" not in files.HEADERS["330"]


def test_more_layers_than_a_framebuffer_takes(own_device, monkeypatch):
    layers, draw = [], drawing.Drawer.draw_layers
    monkeypatch.setattr(
        drawing.Drawer, "draw_layers", lambda *given: (layers.append(given[-1].spec.layers), draw(*given))
    )
    own_device.backend.session.max_drawn_layers = 2
    for channels in (8, 12):
        tensor = tp.ascending((1, 64, 64, channels))
        assert_same_bits(tp.pack(tensor, "tflite_texture_array", device=own_device).numpy(), tensor)
    assert layers == [2]


def test_gl_is_called_as_64_bit_windows_needs(monkeypatch):
    monkeypatch.setattr(ctypes, "WINFUNCTYPE", lambda *_: pytest.fail("It refuses arguments."), raising=False)
    with tp.Device() as device:
        assert tp.pack([1.0], device=device).numpy() == [1]
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(sys, "maxsize", 2**31 - 1)
    with pytest.raises(tp.DeviceError, match="32-bit Python"):
        tp.Device()


def test_a_release_that_unbinds_any_context_leaves_the_users_current(users_context, monkeypatch):
    users, release = window_system.current(), moderngl.Context.release
    device = tp.Device()
    with monkeypatch.context() as patch:
        patch.setattr(moderngl.Context, "release", lambda self: (release(self), users.unbind()))
        device.release()
    assert window_system.current() == users


def test_a_context_outlives_the_thread_that_asked_for_it(monkeypatch):
    makers, create = [], moderngl.create_context
    monkeypatch.setattr(contexts, "_HAS_HIDDEN_WINDOWS", True)
    monkeypatch.setattr(
        moderngl,
        "create_context",
        lambda *a, **k: (makers.append(threading.current_thread()), create(*a, **k))[1],
    )
    with ThreadPoolExecutor(1) as thread:
        device = thread.submit(tp.Device).result()
    with device:
        assert {maker.is_alive() for maker in makers} == {True}
        assert tp.pack([1.0], device=device).numpy() == [1]


def test_a_windows_command_keeps_its_backslashes_and_loses_its_quotes(monkeypatch):
    monkeypatch.setattr(command, "_IS_WINDOWS", True)
    monkeypatch.setattr(command.shutil, "which", bool)
    words = command._words(r'"C:\Program Files\node.exe" tools\new.js "a b" ' + r"'C:\x y'")
    assert words == [r"C:\Program Files\node.exe", r"tools\new.js", "a b", r"C:\x y"]


def test_the_windows_gl_library_is_glcontexts(monkeypatch):
    monkeypatch.delenv("GLCONTEXT_WIN_LIBGL", raising=False)
    assert window_system._wgl_library_name() == "opengl32.dll"
    monkeypatch.setenv("GLCONTEXT_WIN_LIBGL", "mesa/opengl32.dll")
    assert window_system._wgl_library_name() == os.path.abspath("mesa/opengl32.dll")


def test_the_plugin_loads_in_pytest_6():
    done = run_python("-c", "import pytest; del pytest.StashKey, pytest.Stash; import texpack.pytest_plugin")
    assert (done.returncode, done.stderr) == (0, "")


def test_junit_counts_skips_only_where_its_schema_has_them(tmp_path):
    main(["conform", "--layout", "packed", "-k", "/3x5/", "--junit", str(tmp_path / "a.xml")])
    root = ElementTree.parse(tmp_path / "a.xml").getroot()
    assert ("skipped" in root.attrib, root[0].get("skipped")) == (False, "0")


@posix_only
def test_faulthandler_keeps_its_signal():
    script = """
        import faulthandler, signal, texpack as tp
        signal.signal(signal.SIGTERM, lambda *_: None)
        faulthandler.register(signal.SIGTERM)
        tp.pack([1.0]).numpy()
        signal.raise_signal(signal.SIGTERM)
    """
    assert "most recent call first" in run_python("-c", script).stderr


@posix_only
def test_the_tools_name_the_way_to_a_newer_python(tmp_path):
    (tmp_path / "tools").mkdir()
    (tmp_path / "bin").mkdir()
    shutil.copy(ROOT / "tools/environment.sh", tmp_path / "tools")
    for program in ("dirname", "cat", "cksum", "false", "uname"):
        (tmp_path / "bin" / program).symlink_to(shutil.which(program))
    done = subprocess.run(
        [shutil.which("bash"), tmp_path / "tools/environment.sh"],
        env={"PATH": str(tmp_path / "bin"), "PYTHON": "false"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "Name one with PYTHON=" in done.stderr) == (2, True)
