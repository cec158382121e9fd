"""Pages of our own, bad recordings, and the server."""

import http.client
import shutil
import threading
import time
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from helpers import DATA

import texpack as tp
from texpack.tracing import serving

ENGINE = '<!doctype html><script src="own_engine.js"></script><script>%s</script>'
POLICY = """<meta http-equiv="Content-Security-Policy" content="connect-src 'none'">"""
BAD_GPU = 'runEngine((text) => text.replace("x + gain", "x.bgra + gain"))'


@pytest.fixture
def trace(texpack, chromium):
    def trace(script, *options):
        shutil.copy(DATA / "pages/own_engine.js", ".")
        Path("page.html").write_text(ENGINE % script)
        return texpack("trace", "page.html", "-o", "run.trace", "--quiet", 0.6, *options)

    return trace


@pytest.mark.parametrize("browser_name", ["chromium", "firefox"])
def test_an_unknown_engine_is_replayed_and_counted_as_unjudged(trace, browser_name):
    if browser_name == "firefox" and not (shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("needs firefox")
    status, text = trace("runEngine()", "--browser", browser_name)
    assert (status, "0 right, 0 wrong, 2 unjudged. 2 of 2 draws replayed" in text) == (0, True)


def test_a_bad_gpu_is_found_and_shown(trace, browser):
    status, text = trace(BAD_GPU, "--html", "a.html")
    assert (status, "draw (step 1)" in text, "Lanes R and B are swapped" in text) == (1, True, True)
    page = browser.new_page()
    page.goto(Path("a.html").absolute().as_uri())
    assert "draw (step 1): wrong" in page.inner_text("main")
    page.click("nav label:first-child")
    page.click("section:visible summary:has-text('shader')")
    assert ("draw (step 0)" in page.inner_text("main"), "<img src=x" in page.inner_text("main")) == (
        True,
        True,
    )
    assert (page.title(), page.locator("img").count()) == ("page.html", 0)


def test_a_worker_is_recorded(trace):
    Path("worker.js").write_text(f'importScripts("own_engine.js"); {BAD_GPU}')
    assert trace('new Worker("worker.js")')[0] == 1


@pytest.mark.parametrize(
    ("script", "message", "is_kept"),
    [
        ("runEngine(); missing()", "The page threw: Uncaught ReferenceError: missing", True),
        ("Promise.reject(new Error('no model'))", "The page threw: Error: no model", False),
        ("", "never drew", False),
        ("runEngine().getExtension('WEBGL_lose_context').loseContext()", "lost its WebGL context", True),
        (
            "setInterval(() => draw(), 50); const gl = runEngine(), draw = () => gl.drawArrays(4, 0, 3)",
            "did not go quiet within 2 s",
            True,
        ),
    ],
)
def test_a_page_that_goes_wrong(trace, script, message, is_kept):
    status, text = trace(script, "--timeout", 2)
    assert (status, message in text) == (2, True), text
    assert (len(tp.load_trace("run.trace")) >= 2) == is_kept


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
    ("data", "message"), [(b"", "not a texpack recording"), (b"texpack trace 2\n", "needs a newer texpack")]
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
    ("script", "status", "words"),
    [
        ("alert('hello'); runEngine()", 0, "2 of 2 draws"),
        ("onload = () => { runEngine(); document.write('done'); }", 0, "2 of 2 draws"),
        ("runEngine(); location = 'other.html'", 2, "tried to go to another"),
        (
            f"</script>{POLICY}<script>runEngine()",
            0,
            "2 of 2 draws",
        ),
        ("runEngine(); setTimeout(runEngine, 9000)", 0, "Not recorded: what a timer"),
        ("runEngine(); new Worker(URL.createObjectURL(new Blob([''])))", 0, "Not recorded: what a worker"),
        ("runEngine()</script><iframe></iframe><script>", 0, "Not recorded: what the page's frames"),
    ],
)
def test_pages_that_would_stall_or_escape_the_recorder(trace, script, status, words):
    found, text = trace(script, "--timeout", 5)
    assert (found, words in text) == (status, True), text


def test_a_worker_of_several_modules_is_recorded_once(trace):
    Path("engine.js").write_text((DATA / "pages/own_engine.js").read_text() + "export { runEngine };")
    Path("worker.js").write_text('import { runEngine } from "./engine.js"; runEngine()')
    assert "2 of 2 draws" in trace('new Worker("worker.js", { type: "module" })')[1]
