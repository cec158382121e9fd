"""WebGPU, with an engine of our own."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import DATA

import texpack as tp

ENGINE = '<!doctype html><script src="own_webgpu_engine.js"></script>'
SUMS = [16, 48, 80, 112]
RACE = '(text) => text.replace("workgroupBarrier();", "")'


def on_the_device(old, new):
    """It runs before the recorder, which so sees the page's own shader."""
    return f"""const create = GPUDevice.prototype.createShaderModule;
    GPUDevice.prototype.createShaderModule = function ({{ code }}) {{
      return create.call(this, {{ code: code.replace({old!r}, {new!r}) }});
    }};"""


@pytest.fixture
def run(traced):
    def run(script, html=""):
        for name in ("own_webgpu_engine.js", "own_engine.js"):
            shutil.copy(DATA / "pages" / name, ".")
        ending = f"<script>Promise.resolve({script}).then((got) => (document.title = got))</script>"
        Path("page.html").write_text(ENGINE + html + ending)
        return traced("page.html")

    return run


def test_an_unknown_engine_is_replayed_but_does_not_pass(run, tab):
    trace = run("runWebgpuEngine()")
    assert (trace.verdict, tab.title()) == ("incomplete", "16,48,80,112")
    assert [(step.op, step.verdict, step.replayed) for step in trace] == [
        ("scale", "unjudged", 1),
        ("sum", "unjudged", 1),
    ]
    assert trace.problems == ["Not judged: 2 ops (scale, sum): it belongs to no op of a known engine."]
    assert (trace[1].inputs["x"][3], trace[1].outputs[0].tolist()) == (7, SUMS)


def test_a_race_that_the_device_hid(run, tab):
    trace = run(f"runWebgpuEngine({RACE})")
    assert (tab.title(), trace.first_wrong.op) == ("16,48,80,112", "sum")
    assert [each.kind for each in trace.first_wrong.causes] == ["race"]
    file = trace.save_failure()
    source = trace.first_wrong.recorded.passes[0].text
    fixed = source.replace("if (i == 0)", "workgroupBarrier();\n  if (i == 0)")
    assert (tp.replay(file).causes[0].kind, tp.replay(file, source=fixed).ok) == ("race", True)


def test_a_bad_device(run, tab, texpack):
    tab.add_init_script(bad_device := on_the_device("gain * x[id.x]", "gain * x[id.x ^ 1]"))
    trace = run("runWebgpuEngine()")
    assert [step.verdict for step in trace] == ["wrong", "unjudged"]
    status, text = texpack("trace", "a.trace", "--json", "a.json", "--html", "a.html")
    first = json.loads(Path("a.json").read_text())["first_wrong"]
    assert (status, first["judge"], first["causes"][0]["kind"]) == (1, "replay", "device_differs"), text
    assert "gain * x[id.x] + 1" in Path("a.html").read_text()
    assert texpack("replay", first["file"])[0] == 0

    texpack("replay", first["file"], "--page", "kernel.html")
    for script, wanted in ((bad_device, 1), ("", 0)):
        other = tab.context.browser.new_page()
        other.add_init_script(script)
        other.goto(Path("kernel.html").absolute().as_uri())
        with other.expect_download() as download:
            other.click("a[download][href]")
        status, text = texpack("replay", download.value.path())
        assert status == wanted, text
        other.close()


def test_a_refused_shader_is_blamed_and_not_its_neighbour(run):
    trace = run('runWebgpuEngine((text) => text.replace("sum += tile[k]", "sum += k"))')
    assert [step.verdict for step in trace] == ["unjudged", "wrong"]
    (cause,) = trace.first_wrong.causes
    assert (cause.kind, "line 11" in str(cause), "f32" in str(cause)) == ("refused_shader", True, True)


@pytest.mark.parametrize(
    "script",
    [
        "new Promise((done) => (new Worker('worker.js').onmessage = ({ data }) => done(data)))",
        "new Promise((done) => (new Worker('worker.js').onmessage = (e) => (e.target.terminate(), done(1))))",
        "new Promise((done) => (onmessage = ({ data }) => done(data)))",
    ],
    ids=["worker", "terminated worker", "frame"],
)
def test_children(run, script):
    Path("worker.js").write_text(
        f'importScripts("own_webgpu_engine.js"); runWebgpuEngine({RACE}).then(postMessage)'
    )
    Path("frame.html").write_text(
        f"{ENGINE}<script>runWebgpuEngine({RACE}).then((got) => parent.postMessage(got))</script>"
    )
    trace = run(script, '<iframe src="frame.html"></iframe>' * ("Worker" not in script))
    assert [step.verdict for step in trace] == ["unjudged", "wrong"]


def test_webgl_and_webgpu_in_one_page(run, device):
    script = "(runEngine(), runWebgpuEngine()).then((got) => (runEngine(), got))"
    trace = run(script, '<script src="own_engine.js"></script>')
    assert [step.op for step in trace] == ["draw", "draw", "scale", "sum", "draw", "draw"]
    assert "6 of 4 draws and 2 dispatches replayed" in str(trace)


def test_the_recorder_in_ones_own_app(texpack, tab, wgpu):
    texpack("trace", "--script", "recorder.js")
    shutil.copy(DATA / "pages/own_webgpu_engine.js", ".")
    Path("app.html").write_text(
        f'<script src="recorder.js"></script>{ENGINE}<script>runWebgpuEngine({RACE})</script>'
    )
    tab.goto(Path("app.html").absolute().as_uri())
    with tab.expect_download() as download:
        tab.click("a[download]")
    assert tp.load_trace(download.value.path()).first_wrong.op == "sum"
