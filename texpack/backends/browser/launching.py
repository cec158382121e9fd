"""Finds a browser, and opens the channel's page in it."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..._support.processes import Process
from ...errors import DeviceError, InputError
from .channel import Channel

START_SECONDS = 20.0
_NAMES = (
    "chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome", "microsoft-edge",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    r"C:\Program Files\Google\Chrome\Application\chrome.exe",
)  # fmt: skip
_FIREFOX_NAMES = (
    "firefox", "firefox-esr", "/Applications/Firefox.app/Contents/MacOS/firefox",
    r"C:\Program Files\Mozilla Firefox\firefox.exe",
)  # fmt: skip
_CHROMIUM_FLAGS = [
    "--headless", "--no-first-run", "--disable-dev-shm-usage", "--disable-breakpad", "--password-store=basic",
    "--use-mock-keychain", "--disable-domain-blocking-for-3d-apis", "--disable-gpu-process-crash-limit",
    "--disable-background-networking", "--disable-component-update", "--disable-sync",
]  # fmt: skip
_OFFLINE_FLAGS = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
_OFFLINE_SETTINGS = {"network.dns.disabled": True, "network.proxy.type": 0}
SOFTWARE_FLAGS = ["--use-gl=angle", "--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
WEBGPU_FLAGS = ["--enable-unsafe-webgpu"]  # Linux has none without it.
FAKE_CAMERA_FLAGS = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
_HARDWARE_FLAGS = ["--enable-gpu", "--ignore-gpu-blocklist"]
# On Linux with no display, Chromium's own choice is SwiftShader.
_LINUX_DRIVERS = ("--use-angle=gl-egl", "--use-angle=vulkan")
_FIREFOX_SETTINGS = {
    "webgl.force-enabled": True,
    "webgl.sanitize-unmasked-renderer": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "browser.shell.checkDefaultBrowser": False,
    "browser.aboutwelcome.enabled": False,
    "media.navigator.streams.fake": True,
    "media.navigator.permission.disabled": True,
    "dom.max_script_run_time": 0,
}


def find_browser(choice: str | None = None) -> str:
    choice = choice or os.environ.get("TEXPACK_BROWSER")
    families = {None: _NAMES + _FIREFOX_NAMES, "chromium": _NAMES, "firefox": _FIREFOX_NAMES}
    if found := next(filter(None, map(shutil.which, families.get(choice or None) or [str(choice)])), None):
        return found
    if choice:
        problem = f"The browser {choice!r} does not exist or cannot be run."
        raise DeviceError(problem, "Check --browser or TEXPACK_BROWSER.", option="browser")
    raise DeviceError(
        "No Chromium or Chrome is on the PATH, and no Firefox.",
        "Install one (on Debian: apt-get install chromium), or name it with --browser or TEXPACK_BROWSER.",
        option="browser",
    )


def family_of(executable: str) -> str:
    names = (Path(executable).name, Path(executable).resolve().name)
    return "firefox" if any("firefox" in name.lower() for name in names) else "chromium"


def ways_to_start(executable: str, wants_hardware: bool) -> list[list[str]]:
    """Sets of browser flags to try in turn, until one gives a hardware GPU."""
    if family_of(executable) == "firefox":
        return [[]]
    if not wants_hardware:
        return [SOFTWARE_FLAGS]
    drivers = _LINUX_DRIVERS if sys.platform == "linux" else ()
    return [*([*_HARDWARE_FLAGS, driver] for driver in drivers), _HARDWARE_FLAGS]


@contextmanager
def started(executable: str, flags: list[str], url: str, is_online: bool = False) -> Iterator[Process]:
    """Run a browser with a temporary profile. DNS lookups are blocked unless `is_online`."""
    with TemporaryDirectory(prefix="texpack-", ignore_cleanup_errors=True) as profile:
        if family_of(executable) == "firefox":
            command = _firefox(
                executable, profile, {**_FIREFOX_SETTINGS, **({} if is_online else _OFFLINE_SETTINGS)}
            )
        else:
            command = _chromium(executable, profile, flags if is_online else flags + _OFFLINE_FLAGS)
        try:
            process = Process([*command, url], {**os.environ, "TMPDIR": profile}, folder=profile)
        except InputError as error:
            raise DeviceError(error.problem, option="browser") from None
        try:
            yield process
        finally:
            process.end()


class OpenPage:
    """A browser whose page has greeted the channel."""

    def __init__(self, executable: str, flags: list[str], seconds: float) -> None:
        with ExitStack() as undo:
            self.channel = undo.enter_context(closing(Channel()))
            self.process = undo.enter_context(started(executable, flags, self.channel.url))
            self.greeting = self._await_greeting(executable, seconds)
            self.close = undo.pop_all().close

    def _await_greeting(self, executable: str, seconds: float) -> Any:
        deadline = time.monotonic() + seconds
        while not (greeting := self.channel.receive(0.05)):
            if not self.process.is_running:
                what, hint = f"{self.process.ending()} before it opened the page", ""
            elif time.monotonic() > deadline:
                what, hint = f"did not open the page within {seconds:g} s", "--timeout gives it longer."
            else:
                continue
            self.process.end()
            problem = f"The browser {executable} failed: it {what}. {self.process.last_words()}"
            raise DeviceError(problem, hint, option="browser")
        return greeting.fields


def _chromium(executable: str, profile: str, flags: list[str]) -> list[str]:
    sandbox = [] if _allows_sandbox() else ["--no-sandbox"]
    return [executable, *_CHROMIUM_FLAGS, *flags, *sandbox, f"--user-data-dir={profile}"]


def _allows_sandbox() -> bool:
    """Whether Chromium's sandbox can start.

    On Linux it refuses root, and needs user namespaces, which most containers and CI runners forbid.
    """
    if sys.platform != "linux":
        return True
    unshare = shutil.which("unshare")
    if os.geteuid() == 0 or not unshare:
        return False
    return subprocess.run([unshare, "--map-root-user", "true"], capture_output=True).returncode == 0


def _firefox(executable: str, profile: str, settings: Mapping[str, object]) -> list[str]:
    lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in settings.items())
    Path(profile, "user.js").write_text("".join(lines), encoding="utf-8")
    command = [executable, "--no-remote", "--profile", profile]
    if sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
        return command
    if not shutil.which("xvfb-run"):
        raise DeviceError(
            "Firefox offers WebGL2 only on a display, and there is none.",
            "Install xvfb-run (on Debian: apt-get install xvfb xauth).",
        )
    return ["xvfb-run", "--auto-servernum", *command]
