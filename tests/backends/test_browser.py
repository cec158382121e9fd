"""The whole suite runs in the browser from .ci/run. These run a sample, and what can go wrong."""

import http.client
import json
import os
import shutil
import socket
import stat
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_same_bits, run_python

import texpack as tp
from texpack.backends.base import Request
from texpack.backends.browser import batching, channel, launching
from texpack.cli import main
from texpack.conformance import suite
from texpack.conformance.runner import DeviceTarget
from texpack.device import device_on
from texpack.errors import CompileError, DeviceError, DeviceLostError, ReleasedError, UnsuitableDeviceError

posix_only = pytest.mark.skipif(os.name != "posix", reason="the stand-in browser is a shell script")


def need(browser):
    try:
        return launching.find_browser(browser)
    except DeviceError:
        pytest.skip(f"needs {browser}")


def open_browser(browser="chromium"):
    return device_on("webgl", Request(browser=need(browser)))


@pytest.fixture(scope="module")
def browser():
    with open_browser() as device:
        yield device


@pytest.fixture
def before_the_page(monkeypatch):
    """Run some JavaScript first, to imitate another browser."""
    respond = channel._ChannelHandler.respond

    def add(script):
        def with_script(handler, body, kind):
            prefix = f"const GL = WebGL2RenderingContext.prototype; {script}\n".encode()
            respond(handler, prefix + body if kind == "text/javascript" else body, kind)

        monkeypatch.setattr(channel._ChannelHandler, "respond", with_script)

    return add


def at_draw(number, action):
    return f"""const draw = GL.drawArrays; let draws = 0;
        GL.drawArrays = function (...given) {{
            if (++draws === {number}) {{ {action} }} draw.apply(this, given); }};"""


def outcomes(device, *keywords):
    cases = suite.select(suite.build(["packed", "tflite_phwc4"]), keywords)
    return {result.case.name: result for result in DeviceTarget(device).run(cases)}


def conform(*arguments):
    return main(["conform", "--layout", "packed", "--target", "webgl", *arguments])


def test_cases_travel_in_batches_and_limits_are_skips(browser):
    before = browser.backend.batcher.batches
    results = outcomes(browser, "x3x*/ascending", "packed/16385/", "2x5x3x7/")
    assert browser.backend.batcher.batches - before < len(results)
    assert len(results) > 150
    assert "WebGL 2" in browser.version
    assert {name: r.outcome for name, r in results.items() if r.outcome != "passed"} == {
        "packed/16385/ascending": "skipped"
    }
    assert "allows 8192" in results["packed/16385/ascending"].message
    assert browser.live_textures == 0


@pytest.mark.corpus
def test_firefox_runs_cases():
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or shutil.which("xvfb-run")):
        pytest.skip("needs a display or xvfb-run")
    with open_browser("firefox") as device:
        assert {result.outcome for result in outcomes(device, "2x3x5/special").values()} == {"passed"}


def test_a_case_that_reads_many_times_runs_once(browser):
    (case,), runs = suite.select(suite.build(["packed"]), ["packed/float32/to(int32)"]), []
    counted = case._replace(check=lambda device: runs.append(case.check(device)))
    assert next(DeviceTarget(browser).run([counted])).outcome == "passed"
    assert len(runs) == 1


def test_batches_are_limited_by_bytes(browser, monkeypatch):
    sizes, send = [], channel.Channel.send
    monkeypatch.setattr(batching, "BATCH_BYTES", 300_000)
    monkeypatch.setattr(
        channel.Channel, "send", lambda self, sent, n: [sizes.append(len(sent.data) + n), send(self, sent, n)]
    )
    tensors = [tp.pack(np.full((100, 100), n, "f4"), device=browser) for n in range(40)]
    assert [tensor.numpy().max() for tensor in tensors] == list(range(40))
    assert 100_000 < max(sizes) <= 300_000


def test_a_value_that_looks_like_poison_converts(browser):
    with tp.pack(np.full((2, 2), 107, np.int32), device=browser) as packed:
        assert_same_bits(packed.to(storage="uint8").numpy(), np.full((2, 2), 107, np.uint8))


@pytest.mark.parametrize(
    ("old", "new", "case", "message"),
    [
        ("store(bits);", "store(bits.rbga);", "packed/3x5/ascending", "lane G: got 6.0"),
        ("store(bits);", "if (texel.x == 2u) discard; store(bits);", "packed/3x5/ascending", "got 2.846"),
        ("store(bits);", "store(bits + 1);", "packed/3x5/ascending", "browser rejected"),
        ("if (!is_exact) discard;", "", "packed/int32/to(uint8)", "was not refused"),
    ],
)
@pytest.mark.sampled(1)
def test_a_fault_in_the_shared_shader_is_caught(plant, old, new, case, message):
    plant("gather.frag", old, new)
    with open_browser() as device:
        result = outcomes(device, case)[case]
    assert result.outcome == "failed"
    assert message in result.message


def test_a_lost_context_costs_one_batch(before_the_page):
    before_the_page(at_draw(2, "this.getExtension('WEBGL_lose_context').loseContext();"))
    with open_browser() as device:
        assert tp.pack([1.0], device=device).texels()[0, 0, 0] == 1
        with pytest.raises(DeviceError, match="context was lost"):
            tp.pack([2.0], device=device).texels()
        assert tp.pack([3.0], device=device).texels()[0, 0, 0] == 3


def test_a_gl_error_fails_only_its_own_texture(before_the_page):
    before_the_page("""const view = GL.viewport;
        GL.viewport = function (x, y, width, height) {
            view.call(this, x, y, width === 2 ? -1 : width, height); };""")
    with open_browser() as device:
        sound, spoiled = tp.pack([1.0], device=device), tp.pack([1.0, 2.0, 3.0], device=device)
        assert sound.texels()[0, 0, 0] == 1
        with pytest.raises(DeviceError, match="error 0x501"):
            spoiled.texels()


def test_a_browser_that_closes_in_mid_run_ends_the_run():
    with open_browser() as device:
        results = DeviceTarget(device).run(suite.build(["packed"]))
        next(results)
        device.backend.page.process._kill()
        with pytest.raises(DeviceLostError, match="closed in mid-run"):
            list(results)
    with pytest.raises(ReleasedError):
        tp.pack([1.0], device=device).numpy()


def test_a_page_that_goes_away_is_no_pass(before_the_page, capsys):
    need("chromium")
    before_the_page(at_draw(20, "location.replace('about:blank');"))
    assert conform() == 3
    assert "closed in mid-run" in capsys.readouterr().err


def test_a_browser_without_float_targets_does_not_pass(before_the_page, capsys):
    need("chromium")
    before_the_page("""const get = GL.getExtension;
        GL.getExtension = function (name) {
            return name.includes('color_buffer') ? null : get.call(this, name); };""")
    assert conform("-k", "special") == 3
    printed = capsys.readouterr()
    assert " 0 failed" in printed.out
    assert "float32 textures, so they were not tested" in printed.err


def test_a_browser_without_webgl2(before_the_page):
    before_the_page("HTMLCanvasElement.prototype.getContext = () => null;")
    with pytest.raises(DeviceError, match="offers no WebGL2"):
        open_browser()


@pytest.mark.corpus
def test_hardware_is_sought_on_each_driver_and_kept_for_replay(
    before_the_page, plant, monkeypatch, capsys, tmp_path
):
    need("chromium")
    tried, open_page = [], launching.OpenPage.__init__

    def start(page, executable, flags, seconds):
        tried.append(flags[-1])
        name = "NVIDIA" if flags[-1] == "--use-angle=vulkan" or sys.platform != "linux" else "SwiftShader"
        open_page(page, executable, launching.SOFTWARE_FLAGS, seconds)
        page.greeting["renderer"] = name

    monkeypatch.setattr(launching.OpenPage, "__init__", start)
    plant("gather.frag", "store(bits);", "store(bits.rbga);")
    assert conform("--require-hardware", "-k", "packed/3x5/ascending", "--save-to", str(tmp_path)) == 1
    assert "--target webgl --require-hardware --layout" in capsys.readouterr().out
    if sys.platform == "linux":
        assert tried == ["--use-angle=gl-egl", "--use-angle=vulkan"]
    (saved,) = tmp_path.glob("*.json")
    assert json.loads(saved.read_text())["browser"] == "chromium"
    assert tp.replay(saved).renderer == "NVIDIA"


@pytest.mark.parametrize("layout", ["packed", "tflite_phwc4"])
@pytest.mark.sampled(1)
def test_kernels_run_through_the_same_binder(browser, layout):
    source = "vec4 compute(ivec3 texel) { return fetch_a(texel) * scale + offsets[1]; }"
    given = {
        "uniforms": {"scale": 2.0, "offsets": [[9.0] * 4, [1.0] * 4]},
        "shapes": [(1, 3, 5, 7)],
        "device": browser,
        "padding": "ignore",
    }
    assert tp.check_kernel(source, lambda a: a * 2 + 1, {"a": layout}, layout, **given)
    assert not tp.check_kernel(source, lambda a: a * 2 + 9, {"a": layout}, layout, **given)


@pytest.mark.corpus
def test_a_complete_shader_with_a_block_and_a_matrix(browser):
    source = """#version 300 es
        precision highp float;
        uniform highp sampler2D a; uniform mat4 turn; layout(std140) uniform Extra { float unused, bias; };
        out vec4 result;
        void main() { result = turn * texelFetch(a, ivec2(gl_FragCoord.xy), 0) + bias; }"""
    uniforms = {"turn": 3 * np.eye(4), "Extra": np.float32([9, 1, 0, 0])}
    options = {"uniforms": uniforms, "shapes": [(4, 6)], "device": browser}
    assert tp.check_kernel(source, lambda a: 3 * a + 1, {"a": "packed"}, **options)
    with pytest.raises(CompileError, match=r"line 5: .*\n    void main"):
        tp.check_kernel(source.replace("+ bias", "+ bais"), np.abs, {"a": "packed"}, **options)


def test_what_only_opengl_has_is_refused(browser):
    compute = "#version 430\nlayout(local_size_x = 1) in; void main() {}"
    for call in (
        browser.current,
        lambda: tp.pack([1.0], device=browser).texture,
        lambda: tp.check_kernel(compute, np.abs, {"a": "packed"}, device=browser),
    ):
        with pytest.raises(UnsuitableDeviceError, match="OpenGL"):
            call()


@pytest.mark.parametrize(
    ("arguments", "variables", "message"),
    [
        ([], {"PATH": "/nowhere"}, "No Chromium or Chrome"),
        (["--browser", "/no/such/browser"], {}, "does not exist"),
        (["--browser", sys.executable], {}, "before it opened the page"),
    ],
)
def test_without_a_browser(arguments, variables, message):
    command = ("-m", "texpack", "conform", "--layout", "packed", "--target", "webgl")
    done = run_python(*command, *arguments, **variables)
    assert done.returncode == 3
    assert message in done.stderr
    assert "Traceback" not in done.stderr


@posix_only
def test_a_browser_that_never_connects_leaves_nothing_behind(tmp_path, capsys):
    script, notes = tmp_path / "browser", tmp_path / "notes"
    script.write_text(f'#!/bin/sh\nsleep 600 &\nfor url; do :; done\necho $! $url $TMPDIR >"{notes}"\nwait\n')
    script.chmod(stat.S_IRWXU)
    assert conform("--browser", str(script), "--timeout", "1") == 3
    assert "did not open the page within 1 s" in capsys.readouterr().err
    child, url, profile = notes.read_text().split()
    assert not Path(profile).exists()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", int(url.split(":")[2].split("/")[0])))
    time.sleep(0.2)
    state = Path(f"/proc/{child}/stat")
    assert not state.exists() or state.read_text().split()[2] == "Z"


def status_of(server, method, path, **headers):
    with closing(http.client.HTTPConnection(*server.server_address, timeout=10)) as connection:
        connection.request(method, path, headers={name.replace("_", "-"): v for name, v in headers.items()})
        with connection.getresponse() as response:
            return response.status


def test_the_server_is_on_loopback_and_demands_its_token_and_a_small_request():
    with closing(channel.Channel()) as server, closing(channel.Channel()) as other:
        assert server.server_address[0] == "127.0.0.1"
        assert status_of(server, "GET", f"/{server.token}/") == 200
        for path in (
            "/",
            "/page.js",
            f"/{other.token}/",
            f"/{other.token}/alive",
            f"/{server.token}/../channel.py",
        ):
            assert status_of(server, "GET", path) == 403
        assert status_of(server, "POST", f"/{other.token}/exchange") == 403
        for length in (str(channel.MAX_TEXT_BYTES + 1), "-1", "many"):
            assert status_of(server, "POST", f"/{server.token}/exchange", Content_Length=length) == 413
        assert server.receive(0) is None
