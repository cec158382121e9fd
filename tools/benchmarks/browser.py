"""A blank page under Playwright, for the tools that run engines' own code in it."""

import os
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from texpack.backends.browser.launching import SOFTWARE_FLAGS, WEBGPU_FLAGS, find_browser


@contextmanager
def blank_page(browser=None):
    with sync_playwright() as playwright:
        executable = find_browser(browser or os.environ.get("TEXPACK_BROWSER") or "chromium")
        yield playwright.chromium.launch(
            executable_path=executable, args=[*SOFTWARE_FLAGS, *WEBGPU_FLAGS]
        ).new_page()
