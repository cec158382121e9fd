"""A trace passes only what it saw and judged: late work, unrecorded work, and pages that a person opens."""

import json
import shutil
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from helpers import DATA, posix_only

import texpack as tp
from texpack.tracing import serving
from texpack.tracing.recording import Recording

# The engine's matMul is wrong for an odd size.
MODEL = """
const twos = (n) => tf.tensor(new Float32Array(n * n).fill(1), [n, n]).add(1);
const good = () => tf.matMul(twos(16), twos(16)).data(), bad = () => tf.matMul(twos(15), twos(15)).data();
"""
TFJS = f'<!doctype html><script src="tf.min.js"></script><script>{MODEL}</script>'
OWN = '<!doctype html><script src="own_engine.js"></script>'
CAMERA = """<video id="video" muted></video><script>(async () => {
  video.srcObject = await navigator.mediaDevices.getUserMedia({ video: { width: 32, height: 24 } });
  await video.play();
  for (window.frameCount = 0; ; frameCount++) {
    await tf.browser.fromPixels(video).neg().data();
    await new Promise((resolve) => setTimeout(resolve, 100));
  }
})()</script>"""


@pytest.fixture
def site(pages, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for file in (pages / "tf.min.js", DATA / "pages/own_engine.js"):
        shutil.copy(file, ".")
    return Path("page.html").write_text


@pytest.fixture
def headless(site, shared_browser):
    def headless(html):
        site(html)
        serving.record("page.html", Path("a.trace"), quiet_seconds=0.5)
        return Recording("a.trace")

    return headless


@pytest.fixture
def served(site, tab):
    def served(html, use=lambda: None, **options):
        site(html)
        serving.record("page.html", Path("a.trace"), announce=lambda url: (tab.goto(url), use()), **options)
        return tp.load_trace("a.trace")

    return served


def test_every_report_gives_the_same_verdict(texpack, site, shared_browser):
    site(f'{TFJS}<button onclick="bad()"></button><script>good()</script>')
    outputs = ["-o", "a.trace", "--json", "a.json", "--html", "a.html"]
    status, text = texpack("trace", "page.html", "--quiet", 0.5, *outputs)
    report, trace = json.loads(Path("a.json").read_text()), tp.load_trace("a.trace")
    assert {step.verdict for step in trace} == {"right"}
    assert (status, report["verdict"], report["ok"]) == (2, "incomplete", False)
    assert (trace.verdict, trace.ok, trace.problems) == ("incomplete", False, report["problems"])
    assert text.startswith("INCOMPLETE")
    assert ">INCOMPLETE" in Path("a.html").read_text()


def test_work_that_comes_late_is_waited_for(headless):
    spin = "for (const end = Date.now() + 1500; Date.now() < end; );"
    Path("worker.js").write_text(f'importScripts("own_engine.js"); {spin} runEngine(); postMessage(0)')
    Path("frame.html").write_text(f"{OWN}<script>setTimeout(() => runEngine(), 1000)</script>")
    recording = headless(f"""{OWN}<body><script>(async () => {{
      runEngine();
      const timer = await new Promise((resolve) => {{ const id = setInterval(() => resolve(id), 1000); }});
      clearInterval(timer);
      runEngine();
      const worker = new Worker("worker.js");
      await new Promise((resolve) => (worker.onmessage = resolve));
      worker.terminate();
      document.body.append(Object.assign(document.createElement("iframe"), {{ src: "frame.html" }}));
    }})()</script>""")
    assert (len(recording.ops), recording.problems, recording.omissions, recording.pending) == (8, [], [], [])


def test_all_that_could_start_more_work_is_named(headless):
    recording = headless(f"""{OWN}<button id="a"></button><input oninput="run()"><select></select>
    <meta http-equiv="refresh" content="900">
    <a href="javascript:run()"></a><p style="margin-top: 900vh">.</p><script>
      const run = () => runEngine();
      a.onclick = run;
      a.click();
      addEventListener("keydown", run);
      addEventListener("paste", run);
      setTimeout(run, 1e6);
      AbortSignal.timeout(1e6).onabort = run;
      new IntersectionObserver(() => {{}}).observe(document.querySelector("p"));

      // None of these can.
      const select = document.querySelector("select");
      select.addEventListener("change", run);
      select.removeEventListener("change", run);
      clearTimeout(setTimeout(run, 2e6));
      onerror = onpagehide = onload = run;
    </script>""")
    assert sorted(recording.pending) == [
        "<p> to come into view",
        "a timer (AbortSignal.timeout)",
        "a timer (setTimeout, 1000 s)",
        "the click event of <a>",
        'the click event of <button id="a">',
        "the input event of <input>",
        "the keydown event of Window",
        "the page to refresh",
        "the paste event of Window",
    ]


def test_work_that_waits_for_a_change_around_the_page_is_named(headless):
    recording = headless(f"""{OWN}<dialog></dialog><details></details>
    <div style="height: 200vh"></div><p>.</p><script>
      const run = () => runEngine(), find = (name) => document.querySelector(name);
      run();
      onresize = document.onvisibilitychange = find("dialog").onclose = run;
      new BroadcastChannel("tabs").onmessage = run;
      matchMedia("print").addListener(run);
      navigator.geolocation.getCurrentPosition(run);
      new MutationObserver(run).observe(find("details"), {{ attributes: true }});
      new IntersectionObserver(() => {{}}, {{ threshold: [0, 0.75] }}).observe(find("div"));

      // None of these can.
      new MutationObserver(run).observe(find("p"), {{ attributes: true }});
      new IntersectionObserver(() => {{}}, {{ rootMargin: "900%" }}).observe(find("p"));
      const dropped = new IntersectionObserver(run);
      dropped.observe(find("p"));
      dropped.disconnect();
    </script>""")
    assert sorted(recording.pending) == [
        "<div> to come into view",
        "a change of <details>",
        "the change event of MediaQueryList",
        "the close event of <dialog>",
        "the device's position",
        "the message event of BroadcastChannel",
        "the resize event of Window",
        "the visibilitychange event of HTMLDocument",
    ]


@pytest.mark.corpus
def test_slow_events_and_the_browsers_own_computing_are_waited_for(headless):
    recording = headless(f"""{OWN}<style>@keyframes fade {{ to {{ opacity: 0 }} }}</style>
    <p id="slide" style="animation: fade 1s infinite">.</p><script>(async () => {{
      runEngine();
      for (let n = 0; n < 2; n++) await new Promise((resolve) => (slide.onanimationiteration = resolve));
      slide.remove();
      const salt = new Uint8Array(8), method = {{ name: "PBKDF2", hash: "SHA-512", salt, iterations: 5e6 }};
      const key = await crypto.subtle.importKey("raw", salt, "PBKDF2", false, ["deriveBits"]);
      await crypto.subtle.deriveBits(method, key, 8);
      runEngine();
    }})()</script>""")
    assert (len(recording.ops), recording.problems, recording.pending) == (4, [], [])


@pytest.mark.corpus
def test_work_that_follows_an_animation_is_waited_for(headless):
    recording = headless(f"""{OWN}<p id="splash">.</p><script>(async () => {{
      runEngine();
      for (let n = 0; n < 3; n++) {{
        await splash.animate({{ opacity: 0 }}, 900).finished;
        // The recorder does not watch this wait, which is shorter than the quiet time.
        await new Promise((resolve) => AbortSignal.any([AbortSignal.timeout(200)]).onabort = resolve);
        runEngine();
      }}
    }})()</script>""")
    assert (len(recording.ops), recording.problems, recording.pending) == (8, [], [])


def test_links_and_forms_that_load_the_page_with_other_parameters_are_controls(headless):
    recording = headless(f"""{OWN}<a id="a" href="?n=15"></a><a id="late"></a>
    <form id="f"><input name="action"></form>
    <a href="#top"></a><a href="page.html"></a><a href="about.html?n=15"></a><a href="http://["></a><a></a>
    <form method="dialog"></form><form action="search.html"></form>
    <script>runEngine(); setTimeout(() => (late.href = "page.html?n=3"))</script>""")
    assert (recording.problems, sorted(recording.pending)) == (
        [],
        [
            'the click event of <a id="a">',
            'the click event of <a id="late">',
            'the submit event of <form id="f">',
        ],
    )


@pytest.mark.corpus
def test_a_form_stays_used_after_it_has_loaded_the_page_again(served, tab):
    def use():
        tab.wait_for_selector("text=4 ops")
        tab.click("#run")
        tab.wait_for_selector("text=8 ops")
        tab.wait_for_timeout(1000)
        tab.click("text=Stop")

    form = '<form><button id="run" name="n" value="2">Run</button></form>'
    trace = served(f"{TFJS}{form}<script>good(); if (location.search) good()</script>", use)
    assert (trace.verdict, trace.problems) == ("passed", [])


def test_events_that_have_lost_their_handlers_do_not_keep_a_page_going(headless):
    recording = headless(f"""{OWN}<video id="video" muted></video><script>(async () => {{
      video.srcObject = await navigator.mediaDevices.getUserMedia({{ video: true }});
      video.addEventListener("timeupdate", () => {{}}, {{ once: true }});
      video.ontimeupdate = () => ((video.ontimeupdate = null), runEngine());
      await video.play();
    }})()</script>""")
    assert (len(recording.ops), recording.problems, recording.pending) == (2, [], [])


def test_all_work_that_is_not_recorded_is_named(headless):
    recording = headless(f"""{TFJS}<script src="own_engine.js"></script><iframe srcdoc=""></iframe><script>
      const gl = runEngine();
      gl.bindFramebuffer(gl.FRAMEBUFFER, null);
      gl.drawArrays(gl.TRIANGLES, 0, 3);
      navigator.gpu.requestAdapter();
      navigator.ml?.createContext();
      new WebAssembly.Memory({{ initial: 1 }}).buffer;
      new Worker(URL.createObjectURL(new Blob([""])));
      tf.setBackend("cpu").then(bad);
      fetch("model.json").catch(() => {{}});
      Promise.reject(new Error("no model")).catch(console.error);
    </script>""")
    words = ["a frame", "the canvas", "WebGPU", "WebNN", "WebAssembly", "a worker", "cpu back end"]
    assert [sum(word in each for each in recording.omissions) for word in words] == [1] * len(words)
    assert [sum(word in each for each in recording.problems) for word in ("model.json", "no model")] == [1, 1]


def test_a_served_page_survives_a_reload_and_ends_when_its_user_says_so(served, tab):
    def use():
        tab.wait_for_selector("text=4 ops")
        tab.reload()
        tab.wait_for_selector("text=texpack is recording: 4 ops")
        tab.click("#run")
        tab.wait_for_selector("text=8 ops")
        tab.click("text=Stop")

    trace = served(f'{TFJS}<button id="run" onclick="bad()">Run</button><script>good()</script>', use)
    assert [step.verdict for step in trace if step.op == "BatchMatMul"] == ["right", "right", "wrong"]
    assert (trace.verdict, trace.problems) == ("failed", [])


def test_stopping_before_the_model_has_run_is_no_pass(served, tab):
    html = (
        f"{OWN}<button onclick=runEngine()></button><script>runEngine(); setInterval(runEngine, 1e5)</script>"
    )
    assert len(served(html, lambda: tab.click("text=Stop")).recording.pending) == 2


@pytest.mark.corpus
def test_a_served_page_has_a_timeout_and_says_what_it_waits_for(served, tab, monkeypatch):
    monkeypatch.setattr(serving, "_SAY_SECONDS", 0)
    said, html = [], f"{OWN}<script>setInterval(() => {{}}, 50)</script>"
    trace = served(html, lambda: tab.wait_for_selector("text=setInterval"), seconds=4, say=said.append)
    assert (trace.verdict, trace.problems[0]) == ("incomplete", "The page did not go quiet within 4 s.")
    assert said
    serving.record("page.html", Path("a.trace"), announce=said.append, say=said.append, seconds=0.2)
    assert said[-1] == "Waiting for a browser to open the page."
    assert Recording("a.trace").problems == ["No browser opened the page."]


@posix_only
def test_a_webcam_loop_gets_a_verdict_after_ctrl_c(site, tab):
    site(TFJS + CAMERA)
    command = [sys.executable, "-m", "texpack", "trace", "page.html", "--serve", "--timeout", "200"]
    # A shell's background job ignores Ctrl-C, and so would its children.
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c) as process:
        try:
            tab.goto(process.stdout.readline().removeprefix("Open "))
            tab.wait_for_function("window.frameCount > 3")
        finally:
            process.send_signal(signal.SIGINT)
        text = process.stdout.read()
    assert (process.returncode, text.splitlines()[0]) == (0, "PASSED, up to where the page was stopped"), text
