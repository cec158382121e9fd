"""Check the shaders against the CPU reference and against textures recorded from real engines."""

from __future__ import annotations

import argparse
import os
import re
import sys
from contextlib import closing
from pathlib import Path

from ..conformance import known_failures, reports, runner, suite
from ..conformance.known_failures import KnownFailures
from ..errors import DeviceError
from ..files import write_atomically
from ..gl.device import open_device
from .arguments import check_paths
from .output import Status, print_table, with_progress

_MAX_SHOWN = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--layout", action="append", default=[], help="only this layout; may be repeated")
    add(
        "-k",
        action="append",
        default=[],
        metavar="TEXT",
        help="only cases whose name holds TEXT; may be repeated",
    )
    add("--seed", type=int, default=0, help="seed of the random cases (default: 0)")
    add(
        "--shard", type=_shard, default=(1, 1), metavar="I/N", help="run the I-th of N parts, counting from 1"
    )
    add("--device", help="a device's index, or part of its name (see `texpack doctor`)")
    add("--require-hardware", action="store_true", help="refuse a software renderer")
    add("--json", type=Path, metavar="FILE", help="write a JSON report")
    add("--junit", type=Path, metavar="FILE", help="write a JUnit XML report")
    add("--html", type=Path, metavar="FILE", help="write a page with a picture of each diagnosed failure")
    add(
        "--known-failures", type=Path, metavar="FILE", help="cases that may fail, one name or wildcard a line"
    )
    add("--list", action="store_true", help="print the names of the selected cases and stop")


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError(f"expected I/N with I from 1 to N, such as 2/4; got {text!r}")
    return int(match[1]), int(match[2])


def run(options: argparse.Namespace) -> Status:
    check_paths([options.known_failures], [options.json, options.junit, options.html])
    known = known_failures.read(options.known_failures) if options.known_failures else KnownFailures()
    every_case = suite.build(options.layout, options.seed)
    cases = suite.select(every_case, options.k, options.shard)
    if options.list:
        print(*(case.name for case in cases), sep="\n")
        return Status.PASSED

    with open_device(options.device, options.require_hardware) as device:
        print(f"Renderer: {device.renderer}, GL {device.version}", flush=True)
        with closing(with_progress(cases, "Checking")) as progress:
            results = runner.run_cases(progress, device, known)
    command = (*_program(), "conform", *(["--device", options.device] if options.device else []))
    finished = reports.Run(results, device.renderer, device.version, options.seed, options.shard, command)

    _print_results(finished)
    _print_list(
        "Known failures that now pass",
        [r.case.name for r in results if r.outcome == "passed" and r.case.name in known],
    )
    if not options.layout:
        _print_list("Known failures that name no case", known.unused(case.name for case in every_case))
    counts = runner.count(results)
    print(f"\n{reports.summarise(results)}")
    forms = (
        (options.json, reports.as_json),
        (options.junit, reports.as_junit),
        (options.html, reports.as_html),
    )
    for path, form in forms:
        if path:
            write_atomically(path, form(finished))
    if counts["skipped"] == len(results):
        raise DeviceError("This device can hold none of the selected cases, so nothing was checked.")
    return Status.MISMATCH if counts["failed"] else Status.PASSED


def _program() -> list[str]:
    """How the user started texpack. tools/run names itself, as its `texpack` is not on the PATH."""
    if wrapper := os.environ.get("TEXPACK_PROGRAM"):
        return [wrapper]
    return [sys.executable, "-m", "texpack"] if Path(sys.argv[0]).name == "__main__.py" else ["texpack"]


def _print_results(finished: reports.Run) -> None:
    results = finished.results
    failed = [result for result in results if result.outcome == "failed"]
    for result in failed[:_MAX_SHOWN]:
        lines = [result.message, *result.diagnosis, f"replay: {finished.replay(result)}"]
        print(f"\nFAILED {result.case.name}", *lines, sep="\n  ")
    if len(failed) > _MAX_SHOWN:
        print(f"\n{len(failed) - _MAX_SHOWN} more failed; --json lists them all.")
    _print_list("Skipped", [f"{r.case.name}: {r.message}" for r in results if r.outcome == "skipped"])
    print(f"\nResults on {finished.renderer}:")
    rows = [(name, *runner.count(group).values()) for name, group in runner.by_layout(results).items()]
    print_table(("layout", "passed", "failed", "skipped", "known"), rows)


def _print_list(title: str, lines: list[str]) -> None:
    if lines:
        more = [f"and {len(lines) - _MAX_SHOWN} more"] * (len(lines) > _MAX_SHOWN)
        print(f"\n{title}:", *lines[:_MAX_SHOWN], *more, sep="\n  ")
