"""Check the shaders against the CPU reference and against textures recorded from real engines."""

from __future__ import annotations

import argparse
import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, redirect_stdout
from pathlib import Path

from .._support.files import STANDARD_OUTPUT
from ..backends import BACKENDS, DEFAULT
from ..backends.base import Feature, Request
from ..conformance import known_failures, parallel, reports, runner, suite
from ..conformance.cases.case import Case
from ..conformance.command import DEFAULT_TIMEOUT, CommandTarget
from ..conformance.failed_cases import shrink_and_save
from ..conformance.known_failures import KnownFailures
from ..conformance.pages.writing import for_a_page, suite_page
from ..conformance.runner import DeviceTarget
from ..device import device_on, open_device
from ..errors import DeviceError, InputError, MismatchError, TexpackError
from ..failures.failure_files import DEFAULT_FOLDER
from ..failures.json_forms import layout_to_json
from ..layouts import registry
from . import arguments, file_kinds
from .output import print_table, with_progress
from .status import Status

OUTPUTS = {"page": file_kinds.PAGE, "save_to": file_kinds.FOLDER}
_MAX_SHOWN = 20
_TARGET_FLAGS = ("target", "browser", "command", "timeout", "device", "require_hardware", "page")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_selection(parser)
    add = parser.add_argument
    targets = {name: entry for name, entry in BACKENDS.items() if not entry.is_isolated}
    titles = "; ".join(f"{name}: {entry.title}" for name, entry in targets.items())
    add("--target", choices=targets, help=f"where the shaders run ({titles}; default: {DEFAULT})")
    add("--browser", metavar="NAME", help="chromium, firefox or a path, for --target webgl")
    add(
        "--command",
        help="test this program's packing in place of texpack's shaders; see docs/guides/engines.md",
    )
    add(
        "--timeout",
        type=arguments.seconds,
        metavar="SECONDS",
        help=f"for each answer of --command (default: {DEFAULT_TIMEOUT:g}), or for a browser to start",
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
    add(
        "--page",
        type=Path,
        metavar="FILE",
        help="with --target webgl, write a page that runs cases in any browser",
    )
    add(
        "--jobs",
        type=int,
        metavar="N",
        help="processes that share the cases on OpenGL (default: one for each core, on a long run)",
    )
    add("--list", action="store_true", help="print the names of the selected cases and stop")


def run(options: argparse.Namespace) -> Status:
    _require_one_target(options)
    shard = suite.parse_shard(options.shard)
    known = known_failures.read(options.known_failures) if options.known_failures else KnownFailures()
    every_case = suite.build(options.layout, options.seed)
    if options.command is not None:
        every_case = suite.in_each_direction(suite.samples(options.layout, options.seed))
    if options.page:
        every_case = for_a_page(every_case)
    cases = suite.select(every_case, options.k, shard, options.layout)
    if options.list:
        _refuse_flags("--list", ("json", "junit", "html"), options)
        print(*(case.name for case in cases), sep="\n")
        return Status.PASSED
    if options.page:
        return _write_page(cases, options)

    forms = {options.json: reports.as_json, options.junit: reports.as_junit, options.html: reports.as_html}
    has_stdout = not any(str(path) in STANDARD_OUTPUT for path in forms)
    text_stream = sys.stdout if has_stdout else sys.stderr
    with redirect_stdout(text_stream):
        finished = _run_cases(cases, known, shard, options)
    options.files.write({path: form(finished) for path, form in forms.items() if path})
    with redirect_stdout(text_stream):
        _print_results(finished)
        passing = [r.case.name for r in finished.results if r.outcome == "passed" and r.case.name in known]
        _print_list("Known failures that now pass", passing)
        if not options.layout:
            _print_list("Known failures that name no case", known.unused(case.name for case in every_case))
        print(f"\n{reports.summarise(finished.results)}")
    if finished.error and not runner.count(finished.results)["failed"]:
        raise finished.error
    return Status.PASSED if finished.ok else Status.MISMATCH


def _refuse_flags(mode: str, names: Sequence[str], options: argparse.Namespace) -> None:
    if given := [name for name in names if getattr(options, name)]:
        raise InputError(f"{_flag(given[0])} does not go with {mode}, which runs nothing.", option=given[0])


def _write_page(cases: list[Case], options: argparse.Namespace) -> Status:
    _refuse_flags(
        "--page", ("json", "junit", "html", "known_failures", "browser", "require_hardware"), options
    )
    layouts = [layout_to_json(registry.layout(name)) for name in options.layout if name not in suite.GROUPS]
    options.files.write({options.page: suite_page(cases, layouts, options.seed)})
    print(f"Wrote {options.page}, with {len(cases)} cases. Open it on the device.")
    return Status.PASSED


def _run_cases(
    cases: list[Case], known: KnownFailures, shard: tuple[int, int], options: argparse.Namespace
) -> reports.SuiteRun:
    count = _count_jobs(cases, options)
    with parallel.drawing_without_threads() if count > 1 else nullcontext(), _open_target(options) as target:
        label = "Command" if options.command else "Renderer"
        print(f"{label}: {reports.describe(target.renderer, target.version)}", flush=True)
        with closing(with_progress(cases, "Checking")) as progress:
            if count > 1 and isinstance(target, DeviceTarget):
                selection = [
                    name if name in suite.GROUPS else layout_to_json(registry.layout(name))
                    for name in options.layout or suite.everything()
                ]
                with closing(
                    parallel.run_with_helpers(cases, target, count - 1, selection, options.seed)
                ) as found:
                    by_name = {result.case.name: result for _, result in zip(progress, found, strict=True)}
                results = runner.diagnosed((by_name[case.name] for case in cases), known)
            else:
                results = runner.diagnosed(target.run(progress), known)
        try:
            results = shrink_and_save(results, target, options.seed, options.save_to)
        except InputError as error:
            print(f"texpack: the failures were not saved. {error}", file=sys.stderr)
    command = [*_program(), "conform"]
    for name in _TARGET_FLAGS:
        if value := getattr(options, name):
            shown = target.renderer if name == "command" else value  # Its arguments may be secret.
            command += [_flag(name)] if value is True else [_flag(name), str(shown)]
    labels = target.name, target.renderer, target.version
    return reports.SuiteRun(
        results, *labels, options.seed, shard, tuple(command), _shortfall(results, target)
    )


def _shortfall(results: list[runner.Result], target: runner.Target) -> TexpackError | None:
    """Why the run cannot pass, even if no case failed."""
    is_all_skipped = all(result.outcome == "skipped" for result in results)
    if isinstance(target, CommandTarget):
        if target.is_given_up:
            return MismatchError("The program stopped answering, so the remaining cases were not run.")
        if is_all_skipped:
            return InputError("The program skipped every selected case, so nothing was checked.")
    elif is_all_skipped:
        return DeviceError("This device can hold none of the selected cases, so nothing was checked.")
    if isinstance(target, DeviceTarget) and Feature.FLOAT_TARGETS not in target.info.features:
        return DeviceError("This device cannot draw into float32 textures, so they were not tested.")
    return None


def _count_jobs(cases: list[Case], options: argparse.Namespace) -> int:
    """The number of processes to use. It is 1 for a browser or a --command program."""
    if options.jobs is not None and not 1 <= options.jobs <= parallel.MAX_JOBS:
        raise InputError(f"--jobs is from 1 to {parallel.MAX_JOBS}; got {options.jobs}.", option="jobs")
    if options.command is not None or options.target not in (None, DEFAULT):
        return 1
    return int(
        options.jobs
        or min(parallel.usable_cores(), len(cases) // parallel.CASES_FOR_A_JOB, parallel.MAX_JOBS)
        or 1
    )


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _require_one_target(options: argparse.Namespace) -> None:
    if options.command is not None:
        target, allowed = "--command", {"command", "timeout"}
    else:
        name = options.target or DEFAULT
        target, allowed = f"--target {name}", {"target", "require_hardware", *BACKENDS[name].flags}
    for flag in _TARGET_FLAGS:
        if getattr(options, flag) and flag not in allowed:
            raise InputError(
                f"{_flag(flag)} does not go with {target}.", "Leave one of them out.", option=flag
            )


@contextmanager
def _open_target(options: argparse.Namespace) -> Iterator[runner.Target]:
    if options.command is not None:
        with CommandTarget(options.command, options.timeout or DEFAULT_TIMEOUT) as program:
            yield program
        return
    if options.target in (None, DEFAULT):
        device = open_device(options.device, options.require_hardware)
    else:
        wishes = {"browser": options.browser, "start_seconds": options.timeout}
        device = device_on(options.target, Request(require_hardware=options.require_hardware, **wishes))
    with device:
        yield DeviceTarget(device)


def _program() -> list[str]:
    """How the user started texpack. tools/run names itself, as its `texpack` is not on the PATH."""
    if wrapper := os.environ.get("TEXPACK_PROGRAM"):
        return [wrapper]
    return [sys.executable, "-m", "texpack"] if Path(sys.argv[0]).name == "__main__.py" else ["texpack"]


def _print_results(finished: reports.SuiteRun) -> None:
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
        "Skipped",
        [f"{firsts[why]}{f' and {n - 1} more' if n > 1 else ''}: {why}" for why, n in counts.items()],
    )
    print(f"\nResults on {finished.renderer}:")
    rows = [(name, *runner.count(group).values()) for name, group in runner.by_layout(results).items()]
    print_table(("layout", "passed", "failed", "skipped", "known"), rows)


def _print_list(title: str, lines: list[str]) -> None:
    if lines:
        more = [f"and {len(lines) - _MAX_SHOWN} more"] if len(lines) > _MAX_SHOWN else []
        print(f"\n{title}:", *lines[:_MAX_SHOWN], *more, sep="\n  ")
