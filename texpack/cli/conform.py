"""Check the shaders against the CPU reference and against textures recorded from real engines."""

from __future__ import annotations

import argparse
import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, redirect_stdout
from pathlib import Path

from .._support.files import STANDARD_OUTPUT, write_atomically
from ..conformance import known_failures, reports, runner, suite
from ..conformance.cases.case import Case
from ..conformance.command import DEFAULT_TIMEOUT, CommandTarget
from ..conformance.failed_cases import FollowUp
from ..conformance.known_failures import KnownFailures
from ..conformance.targets import DeviceTarget, open_browser
from ..errors import DeviceError, InputError
from ..failures.failure_files import DEFAULT_FOLDER
from ..gl.device import open_device
from . import arguments
from .output import Status, check_paths, print_table, with_progress

_MAX_SHOWN = 20
_OPTION_TARGETS = {
    "target": ("--target gl", "--target webgl"),
    "require_hardware": ("--target gl", "--target webgl"),
    "device": ("--target gl",),
    "browser": ("--target webgl",),
    "timeout": ("--command",),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_selection(parser)
    add = parser.add_argument
    add("--target", choices=("gl", "webgl"), help="run the shaders on OpenGL (the default) or in Chromium")
    add("--browser", metavar="PATH", help="the Chromium or Chrome for --target webgl (default: on the PATH)")
    add("--command", help="test this program's packing in place of texpack's shaders; see docs/engines.md")
    add(
        "--timeout",
        type=arguments.seconds,
        metavar="SECONDS",
        help=f"for each answer of --command (default: {DEFAULT_TIMEOUT:g})",
    )
    arguments.add_device(parser)
    add("--require-hardware", action="store_true", help="refuse a software renderer")
    arguments.add_json(parser)
    add("--junit", type=Path, metavar="FILE", help="write a JUnit XML report")
    add("--html", type=Path, metavar="FILE", help="write a page with a picture of each diagnosed failure")
    add(
        "--known-failures", type=Path, metavar="FILE", help="cases that may fail, one name or wildcard a line"
    )
    add(
        "--save-to", type=Path, metavar="FOLDER", help=f"where failures are saved (default: {DEFAULT_FOLDER})"
    )
    add("--list", action="store_true", help="print the names of the selected cases and stop")


def run(options: argparse.Namespace) -> Status:
    _require_one_target(options)
    shard = suite.parse_shard(options.shard)
    check_paths([options.known_failures], [options.json, options.junit, options.html])
    known = known_failures.read(options.known_failures) if options.known_failures else KnownFailures()
    every_case = suite.build(options.layout, options.seed)
    if options.command is not None:
        every_case = suite.in_each_direction(suite.samples(every_case))
    cases = suite.select(every_case, options.k, shard)
    if options.list:
        print(*(case.name for case in cases), sep="\n")
        return Status.PASSED

    forms = {options.json: reports.as_json, options.junit: reports.as_junit, options.html: reports.as_html}
    has_stdout = not any(str(path) in STANDARD_OUTPUT for path in forms)
    with redirect_stdout(sys.stdout if has_stdout else sys.stderr):
        finished, is_cut_short = _run_cases(cases, known, shard, options)
        _print_results(finished)
        passing = [r.case.name for r in finished.results if r.outcome == "passed" and r.case.name in known]
        _print_list("Known failures that now pass", passing)
        if not options.layout:
            _print_list("Known failures that name no case", known.unused(case.name for case in every_case))
        print(f"\n{reports.summarise(finished.results)}")
    for path in filter(None, forms):
        write_atomically(path, forms[path](finished))
    counts = runner.count(finished.results)
    if counts["skipped"] == len(cases) and options.command:
        raise InputError("The program skipped every selected case, so nothing was checked.")
    if counts["skipped"] == len(cases):
        raise DeviceError("This device can hold none of the selected cases, so nothing was checked.")
    return Status.MISMATCH if counts["failed"] or is_cut_short else Status.PASSED


def _run_cases(
    cases: list[Case], known: KnownFailures, shard: tuple[int, int], options: argparse.Namespace
) -> tuple[reports.Run, bool]:
    """The run, and whether the user's program was given up before its end."""
    with _open_target(options) as target:
        label = "Command" if options.command else "Renderer"
        print(f"{label}: {reports.describe(target.renderer, target.version)}", flush=True)
        with closing(with_progress(cases, "Checking")) as progress:
            results = runner.run_cases(progress, target, known)
        is_cut_short = isinstance(target, CommandTarget) and target.is_given_up
        try:
            results = list(map(FollowUp(target, options.seed, options.save_to), results))
        except InputError as error:
            print(f"texpack: the failures were not saved. {error}", file=sys.stderr)
    given = {
        f"--{name}": getattr(options, name) for name in ("target", "browser", "command", "timeout", "device")
    }
    command = (*_program(), "conform", *(str(word) for pair in given.items() if pair[1] for word in pair))
    finished = reports.Run(
        results, target.name, target.renderer, target.version, options.seed, shard, command
    )
    return finished, is_cut_short


def _require_one_target(options: argparse.Namespace) -> None:
    target = "--command" if options.command is not None else f"--target {options.target or 'gl'}"
    for name, targets in _OPTION_TARGETS.items():
        if getattr(options, name) and target not in targets:
            raise InputError(
                f"--{name.replace('_', '-')} does not go with {target}.", "Leave one of them out."
            )


@contextmanager
def _open_target(options: argparse.Namespace) -> Iterator[runner.Target]:
    if options.command is not None:
        with CommandTarget(options.command, options.timeout or DEFAULT_TIMEOUT) as program:
            yield program
    elif options.target == "webgl":
        with open_browser(options.browser, options.require_hardware) as browser:
            yield browser
    else:
        with open_device(options.device, options.require_hardware) as device:
            yield DeviceTarget(device)


def _program() -> list[str]:
    """How the user started texpack. tools/run names itself, as its `texpack` is not on the PATH."""
    if wrapper := os.environ.get("TEXPACK_PROGRAM"):
        return [wrapper]
    return [sys.executable, "-m", "texpack"] if Path(sys.argv[0]).name == "__main__.py" else ["texpack"]


def _print_results(finished: reports.Run) -> None:
    results = finished.results
    failed = [result for result in results if result.outcome == "failed"]
    first_with: dict[str, str] = {}
    for result in failed[:_MAX_SHOWN]:
        first = first_with.setdefault(result.message, result.case.name)
        is_repeated = first != result.case.name and "\n" in result.message  # such as a stack trace
        lines = [
            f"as for {first}" if is_repeated else result.message,
            *result.diagnosis,
            f"replay: {finished.replay(result)}",
        ]
        print(f"\nFAILED {result.case.name}", *(line.replace("\n", "\n    ") for line in lines), sep="\n  ")
    if len(failed) > _MAX_SHOWN:
        print(f"\n{len(failed) - _MAX_SHOWN} more failed; --json lists them all.")
    skipped = [result for result in results if result.outcome == "skipped"]
    counts, firsts = Counter(r.message for r in skipped), {r.message: r.case.name for r in reversed(skipped)}
    _print_list(
        "Skipped", [f"{firsts[why]}{f' and {n - 1} more' * (n > 1)}: {why}" for why, n in counts.items()]
    )
    print(f"\nResults on {finished.renderer}:")
    rows = [(name, *runner.count(group).values()) for name, group in runner.by_layout(results).items()]
    print_table(("layout", "passed", "failed", "skipped", "known"), rows)


def _print_list(title: str, lines: list[str]) -> None:
    if lines:
        more = [f"and {len(lines) - _MAX_SHOWN} more"] * (len(lines) > _MAX_SHOWN)
        print(f"\n{title}:", *lines[:_MAX_SHOWN], *more, sep="\n  ")
