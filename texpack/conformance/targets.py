"""The targets that run texpack's own shaders: a GL device, and WebGL2 in a browser."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice

from ..errors import DeviceError
from ..gl.device import Device
from ..storage import Array
from ..webgl.browser import blank_page
from ..webgl.device import BrowserDevice, Deferred
from .cases.case import Case
from .runner import Result, run_case

BATCH_SIZE = 500


class DeviceTarget:
    name = "gl"

    def __init__(self, device: Device) -> None:
        self.device, self.renderer, self.version = device, device.renderer, device.version

    def run(self, cases: Iterable[Case]) -> Iterator[Result]:
        return (run_case(case, self.device) for case in cases)


class BrowserTarget:
    name = "webgl"

    def __init__(self, device: BrowserDevice, batch_size: int = BATCH_SIZE) -> None:
        self.device, self.renderer, self.version = device, device.renderer, device.version
        self.batch_size = batch_size

    def run(self, cases: Iterable[Case]) -> Iterator[Result]:
        remaining = iter(cases)
        while batch := list(islice(remaining, self.batch_size)):
            yield from self._run_batch(batch)

    def _run_batch(self, cases: list[Case]) -> list[Result]:
        """Each round takes every unfinished case one read further."""
        answers: dict[int, list[Array | Exception]] = {number: [] for number in range(len(cases))}
        results: dict[int, Result] = {}
        while answers:
            for number in list(answers):
                self.device.resume(answers[number])
                with suppress(Deferred):
                    results[number] = run_case(cases[number], self.device)
                    del answers[number]
            self.device.flush()
        return [results[number] for number in range(len(cases))]


@contextmanager
def open_browser(browser: str | None = None, require_hardware: bool = False) -> Iterator[BrowserTarget]:
    with blank_page(browser, require_hardware) as page:
        device = BrowserDevice(page)
        if require_hardware and not device.is_hardware:
            raise DeviceError(f"Hardware is required, but the browser renders with {device.renderer}.")
        yield BrowserTarget(device)
