"""Pages of our own, bad recordings, and the server."""

import http.client
import shutil
import sys
import threading
import time
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from helpers import DATA, run_python

import texpack as tp
from texpack.tracing import serving
from texpack.tracing.recording import START, Recording, encode_record, records

ENGINE = '<!doctype html><script src="own_engine.js"></script><script>%s</script>'
POLICY = """<meta http-equiv="Content-Security-Policy" content="connect-src 'none'">"""
BAD_GPU = 'runEngine((text) => text.replace("x + gain", "x.bgra + gain"))'


@pytest.fixture
def trace(texpack, shared_browser):
    def trace(script, *options):
        shutil.copy(DATA / "pages/own_engine.js", ".")
        Path("page.html").write_text(ENGINE % script)
        return texpack("trace", "page.html", "-o", "run.trace", "--quiet", 0.6, *options)

    return trace


@pytest.mark.parametrize("browser_name", ["chromium", "firefox"])
@pytest.mark.sampled(1)
def test_an_unknown_engine_is_replayed_but_does_not_pass(texpack, chromium, browser_name):
    if browser_name == "firefox" and not (shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("needs firefox")
    shutil.copy(DATA / "pages/own_engine.js", ".")
    Path("page.html").write_text(
        ENGINE % "navigator.mediaDevices.getUserMedia({ video: true }).then(() => runEngine())"
    )
    status, text = texpack("trace", "page.html", "--quiet", 0.6, "--browser", browser_name)
    assert (status, "0 right, 0 wrong, 2 unjudged. 2 of 2 draws replayed" in text) == (2, True), text


def test_a_bad_gpu_is_found(trace):
    status, text = trace(BAD_GPU)
    assert (status, "draw (step 1)" in text, "Lanes R and B are swapped" in text) == (1, True, True)


def test_a_worker_is_recorded(trace):
    Path("worker.js").write_text(f'importScripts("own_engine.js"); {BAD_GPU}')
    assert trace('new Worker("worker.js")')[0] == 1


@pytest.mark.parametrize(
    ("script", "message", "is_kept"),
    [
        ("runEngine(); missing()", "The page threw: Uncaught ReferenceError: missing", True),
        ("Promise.reject(new Error('no model'))", "The page threw: Error: no model", False),
        ("", "never drew", False),
        ("runEngine(); location = 'missing.html'", "missing.html, where it went", True),
        ("runEngine().getExtension('WEBGL_lose_context').loseContext()", "lost its WebGL context", True),
        (
            "setInterval(() => draw(), 50); const gl = runEngine(), draw = () => gl.drawArrays(4, 0, 3)",
            "did not go quiet within 2 s",
            True,
        ),
    ],
)
@pytest.mark.sampled(1)
def test_a_page_that_goes_wrong(trace, script, message, is_kept):
    old = shutil.copy(DATA / "recording_of_ops_v1.trace", "run.trace")
    before = Path(old).read_bytes()
    status, text = trace(script, "--timeout", 2)
    assert (status, message in text) == (2, True), text
    assert (Path("run.trace").read_bytes() != before) == is_kept
    assert len(Recording("run.trace").ops) >= 2 or not is_kept


def test_one_script_tag_and_a_download(texpack, browser):
    shutil.copy(DATA / "pages/own_engine.js", ".")
    assert texpack("trace", "--script", "recorder.js")[0] == 0
    Path("app.html").write_text('<script src="recorder.js"></script>' + ENGINE % BAD_GPU)
    page = browser.new_page()
    page.goto(Path("app.html").absolute().as_uri())
    with page.expect_download() as download:
        page.click("#texpack-download")
    assert tp.load_trace(download.value.path()).first_wrong.number == 1


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data[:-60], "is cut short"),
        (lambda data: data[:-60] + bytes([data[-60] ^ 1]) + data[-59:], "has been altered"),
    ],
)
def test_a_damaged_recording_keeps_its_start_and_never_passes(texpack, device, spoil, message):
    Path("a.trace").write_bytes(spoil((DATA / "recording_v1.trace").read_bytes()))
    with pytest.raises(tp.TexpackError, match=message):
        tp.load_trace("a.trace")
    assert len(tp.load_trace("a.trace", allow_damage=True)) == 1
    status, text = texpack("trace", "a.trace")
    assert (status, message in text) == (2, True)


@pytest.mark.parametrize(
    ("data", "message"), [(b"", "not a texpack recording"), (b"texpack trace 3\n", "needs a newer texpack")]
)
def test_other_files(texpack, data, message):
    Path("a.trace").write_bytes(data)
    status, text = texpack("trace", "a.trace")
    assert (status, message in text) == (2, True)


def test_the_server_gives_out_only_the_pages_folder(tmp_path, browser):
    site = tmp_path / "site"
    (site / ".git").mkdir(parents=True)
    shutil.copy(DATA / "pages/own_engine.js", site)
    (site / "page.html").write_text(ENGINE % "runEngine()")
    for secret in (tmp_path / "secret", site / ".env", site / ".git/config"):
        secret.write_text("secret")
    (site / "link").symlink_to(tmp_path / "secret")
    urls = []
    options = {"announce": urls.append, "quiet_seconds": 0.6}
    server = threading.Thread(
        target=serving.record,
        args=(str(site / "page.html"), tmp_path / "a.trace"),
        kwargs=options,
        daemon=True,
    )
    server.start()
    while not urls:
        time.sleep(0.01)
    address = urlsplit(urls[0])

    def ask(path, cookie="", method="GET"):
        connection = http.client.HTTPConnection(address.hostname, address.port)
        connection.request(method, path, headers={"Cookie": cookie})
        with connection.getresponse() as response:
            connection.close()
            return response

    cookie = ask(address.path).getheader("Set-Cookie").partition(";")[0]
    assert (address.hostname, ask("/page.html").status, ask("/page.html", cookie).status) == (
        "127.0.0.1",
        403,
        200,
    )
    assert ask("/__texpack__/records", method="POST").status == 403
    paths = [
        "/../secret",
        "/%2e%2e/secret",
        "/.env",
        "/.git/config",
        "/link",
        f"/{tmp_path}/secret",
        "/",
        "/%00",
    ]
    assert {ask(path, cookie).status for path in paths} == {404}
    browser.new_page().goto(urls[0])
    server.join(30)
    assert len(tp.load_trace(tmp_path / "a.trace")) == 2


@pytest.mark.parametrize(
    "script",
    [
        "alert('hello'); runEngine()",
        "onload = () => { runEngine(); document.write('done'); }",
        f"</script>{POLICY}<script>runEngine()",
    ],
)
@pytest.mark.sampled(1)
def test_pages_that_would_stall_the_recorder(trace, script):
    assert "2 of 2 draws" in trace(script)[1]
    assert Recording("run.trace").problems == []


def test_the_page_runs_as_without_the_recorder(trace):
    Path("part.html").write_text("<p>")
    Path("strict.js").write_text('// a comment\n"use strict"\npostMessage((function () { return this; })())')
    script = """(async () => {
      const worker = new Worker("strict.js"), other = { run: (...all) => all.length };
      other.attributesBound = false;
      const seen = [
        await new Promise((resolve) => (worker.onmessage = ({ data }) => resolve(data === undefined))),
        await new Promise((resolve) => setTimeout((a, b) => resolve(a + b === 3), 0, 1, 2)),
        (await (await fetch("part.html")).text()) === "<p>",
        other.run(1, 2, 3, 4, 5) === 5,
        setTimeout.name === "setTimeout" && worker instanceof Worker,
        document.scripts.length === 2 && document.compatMode === "CSS1Compat" && !("ml" in Navigator),
      ];
      if (seen.includes(false)) throw new Error(seen);
      runEngine();
    })()"""
    text = trace(script)[1]
    assert "2 of 2 draws" in text, text


def test_a_worker_of_several_modules_is_recorded_once(trace):
    Path("engine.js").write_text((DATA / "pages/own_engine.js").read_text() + "export { runEngine };")
    Path("worker.js").write_text('import { runEngine } from "./engine.js"; runEngine()')
    assert "2 of 2 draws" in trace('new Worker("worker.js", { type: "module" })')[1]


@pytest.mark.parametrize("flag", ["-o", "--html", "--json", "--script"])
@pytest.mark.parametrize("file", ["page.html", "own_engine.js"])
def test_no_output_replaces_the_page_or_its_script(texpack, flag, file):
    shutil.copy(DATA / "pages/own_engine.js", ".")
    Path("page.html").write_text(ENGINE % "runEngine()")
    before = Path(file).read_bytes()
    assert (texpack("trace", "page.html?x", flag, file)[0], Path(file).read_bytes()) == (2, before)


def test_no_output_replaces_a_file_that_the_page_loads(trace):
    Path("run.trace").write_bytes(b"weights")
    status, text = trace("fetch('run.trace').then(() => runEngine())")
    assert (status, "named twice" in text, Path("run.trace").read_bytes()) == (2, True, b"weights")


def test_a_browser_that_fails_leaves_the_old_recording_and_no_old_report(texpack, device):
    shutil.copy(DATA / "recording_v1.trace", "old.trace")
    assert texpack("trace", "old.trace", "--json", "a.json", "--html", "a.html")[0] == 1
    Path("page.html").write_text("")
    outputs = ["-o", "old.trace", "--json", "a.json", "--html", "a.html"]
    assert texpack("trace", "page.html", "--browser", sys.executable, *outputs)[0] == 3
    assert Path("old.trace").read_bytes() == (DATA / "recording_v1.trace").read_bytes()
    assert list(Path().glob("a.*")) == []


def test_a_failure_file_that_cannot_be_written_is_named(texpack, device):
    Path("file").write_text("")
    status, text = texpack("trace", DATA / "recording_v1.trace", "--save-to", "file/folder")
    assert (status, "Cannot write file/folder" in text) == (2, True)
    trace = tp.load_trace(DATA / "recording_v1.trace")
    assert (trace.save_failure("file/folder"), "No replay: Cannot write" in str(trace)) == (None, True)


def edited(name, edit):
    """A copy of a sample recording. `edit` changes each record's fields in place."""
    with open(DATA / name, "rb") as file, open("a.trace", "wb") as copy:
        copy.write(file.readline())
        for fields, blob in records(file, DATA / name):
            edit(fields)
            copy.write(encode_record(fields, blob.read("unorm8").tobytes()))
    return "a.trace"


def test_a_shader_that_never_ends_is_stopped(texpack, softpipe):
    def endless(fields):
        if fields["type"] == "shader":
            loop = "while (x.x > -1.0) x.x = abs(x.x); gl_FragColor"
            fields["fragment"] = fields["fragment"].replace("gl_FragColor", loop)

    script = f"""
        import sys
        from texpack import cli
        from texpack.backends import isolation
        isolation.default_seconds = lambda invocations: 1
        sys.exit(cli.main(["trace", "{edited("recording_v1.trace", endless)}"]))
    """
    done = run_python("-c", script, GALLIUM_DRIVER="softpipe")
    assert (done.returncode, "did not end within 1 s" in done.stdout) == (2, True), done.stdout + done.stderr


def test_a_result_of_the_wrong_shape_says_why_it_has_no_replay(texpack, device):
    def reshape(fields):
        if fields["type"] == "reference" and "outputs" in fields:
            fields["outputs"][0]["shape"].insert(0, 1)

    status, text = texpack("trace", edited("recording_of_ops_v1.trace", reshape), "--html", "a.html")
    assert (status, "No replay: the engine chose the shape" in text) == (1, True), text


def test_a_record_over_the_limit_is_not_called_altered(texpack):
    shader = {"type": "shader", "id": "0", "fragment": " " * (4 << 20)}
    Path("a.trace").write_bytes(START + encode_record(shader) + encode_record({"type": "end"}))
    status, text = texpack("trace", "a.trace")
    assert (status, "the limit is 4 MiB" in text, "altered" in text) == (2, True, False)
