import shutil
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from engine_sweep.bundles import copy_bundle
from helpers import DATA

import texpack as tp
from texpack.backends.browser.launching import FAKE_CAMERA_FLAGS, SOFTWARE_FLAGS, WEBGPU_FLAGS
from texpack.cli import main
from texpack.tracing import serving


@pytest.fixture(scope="session")
def chromium():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")


@pytest.fixture(scope="session")
def pages(chromium, tmp_path_factory):
    """The faulty pages, beside the engines' bundles."""
    if not shutil.which("npm"):
        pytest.skip("needs npm")
    folder = shutil.copytree(DATA / "pages", tmp_path_factory.mktemp("engines") / "pages")
    for engine in ("tfjs", "ort"):
        copy_bundle(engine, folder)
    return folder


@pytest.fixture(scope="module")
def browser(chromium):
    flags = [*SOFTWARE_FLAGS, *FAKE_CAMERA_FLAGS, *WEBGPU_FLAGS]
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


@pytest.fixture
def tab(browser):
    with closing(browser.new_page()) as page:
        page.set_default_timeout(120_000)
        yield page


@pytest.fixture
def shared_browser(browser, monkeypatch):
    """A headless trace opens a tab, which costs much less than a browser of its own."""

    @contextmanager
    def started(executable, flags, url, is_online):
        with closing(browser.new_page()) as page:
            page.goto(url, wait_until="commit")
            yield SimpleNamespace(is_running=True)

    monkeypatch.setattr(serving, "started", started)


@pytest.fixture
def texpack(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (main(list(map(str, arguments))), "".join(capsys.readouterr()))


@pytest.fixture
def traced(tab, wgpu, tmp_path, monkeypatch):
    """Traces a page in a tab, until it sets its title."""
    monkeypatch.chdir(tmp_path)

    def traced(page, **options):
        def use(url):
            tab.goto(url)
            tab.wait_for_function("document.title")
            tab.click("#texpack-stop")

        serving.record(str(page), Path("a.trace"), announce=use)
        return tp.load_trace("a.trace", **options)

    return traced
