import shutil

import pytest
from engine_sweep.bundles import copy_bundle
from helpers import DATA

from texpack.cli import main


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


@pytest.fixture
def browser(chromium):
    from texpack.backends.browser.launching import SOFTWARE_FLAGS

    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=SOFTWARE_FLAGS)


@pytest.fixture
def texpack(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (main(list(map(str, arguments))), "".join(capsys.readouterr()))
