"""Opens a blank page in the system's Chromium, through Playwright."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ..errors import DeviceError

if TYPE_CHECKING:
    from playwright.sync_api import Page

_NAMES = (
    "chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome", "microsoft-edge",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    r"C:\Program Files\Google\Chrome\Application\chrome.exe",
)  # fmt: skip
_SOFTWARE_FLAGS = ["--use-gl=angle", "--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
_HARDWARE_FLAGS = ["--enable-gpu", "--ignore-gpu-blocklist"]
_START_MILLISECONDS = 60_000


def find_browser(choice: str | None = None) -> str:
    if choice := choice or os.environ.get("TEXPACK_BROWSER"):
        if found := shutil.which(choice):
            return found
        raise DeviceError(
            f"The browser {choice!r} does not exist or cannot be run.",
            "Check --browser or TEXPACK_BROWSER.",
            option="browser",
        )
    if found := next(filter(None, map(shutil.which, _NAMES)), None):
        return found
    raise DeviceError(
        "No Chromium or Chrome is on the PATH.",
        "Install one (on Debian: apt-get install chromium), or name it with --browser or TEXPACK_BROWSER.",
        option="browser",
    )


@contextmanager
def blank_page(browser: str | None = None, wants_hardware: bool = False) -> Iterator[Page]:
    """Inside, whatever goes wrong with the browser is a DeviceError."""
    executable = find_browser(browser)
    try:
        from playwright.sync_api import Error, sync_playwright
    except ImportError:
        raise DeviceError(
            "The browser is driven by Playwright, which is not installed.",
            'Run `pip install playwright`, or `pip install ".[webgl]"` in a clone of texpack.',
        ) from None
    flags = _HARDWARE_FLAGS if wants_hardware else _SOFTWARE_FLAGS
    try:
        playwright = sync_playwright().start()
    except Exception as error:  # Its Node.js runs as another process, and all that comes back is this.
        raise DeviceError(
            f"Playwright failed to start: {error}. On a minimal Debian it needs: apt-get install libatomic1"
        ) from None
    try:
        chromium = playwright.chromium.launch(
            executable_path=executable, args=flags, timeout=_START_MILLISECONDS
        )
        yield chromium.new_page()
    except Error as error:
        raise DeviceError(f"The browser {executable} failed: {error.message[:1000]}") from None
    finally:
        playwright.stop()
