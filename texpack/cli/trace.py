"""Record a page's TensorFlow.js or ONNX Runtime Web model in a browser, and find the first wrong op."""

from __future__ import annotations

import argparse
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from .._support.files import write_atomically
from ..errors import InputError
from ..failures.failure_files import DEFAULT_FOLDER
from ..tracing import serving, timeline
from ..tracing.onnx_reference import OnnxReference
from ..tracing.recording import Recording
from ..tracing.trace import Trace
from . import arguments
from .output import check_paths, emit
from .status import Status

_LOOPBACK = "127.0.0.1"
_FOR_A_PAGE = ("output", "browser", "serve", "host", "online")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", nargs="?", help="a page, which may end in ?query, or a recording")
    add("--onnx", type=Path, metavar="MODEL", help="the model, as the reference for ONNX Runtime Web's ops")
    add("-o", "--output", type=Path, metavar="FILE", help="keep the recording")
    add("--browser", metavar="NAME", help="chromium, firefox or a path")
    add("--online", action="store_true", help="let that browser reach other hosts, such as a CDN")
    add("--serve", action="store_true", help="print a URL, and record in whichever browser opens it")
    add("--host", metavar="ADDRESS", help="with --serve, listen on this address and not on loopback")
    add(
        "--quiet",
        type=arguments.seconds,
        default=2,
        metavar="SECONDS",
        help="stop after this long without a draw (default: 2)",
    )
    add(
        "--timeout",
        type=arguments.seconds,
        default=120,
        metavar="SECONDS",
        help="for the page to go quiet (default: 120)",
    )
    add("--script", type=Path, metavar="FILE", help="write the recorder, to add to your own app, and stop")
    arguments.add_device(parser)
    arguments.add_json(parser)
    add("--html", type=Path, metavar="FILE", help="write a timeline of the ops")
    add(
        "--save-to",
        type=Path,
        metavar="FOLDER",
        help=f"where the wrong pass is saved (default: {DEFAULT_FOLDER})",
    )


def run(options: argparse.Namespace) -> Status:
    check_paths([options.file, options.onnx], [options.output, options.json, options.html, options.script])
    if options.script:
        write_atomically(options.script, serving.recorder_script())
        return Status.PASSED
    if not options.file:
        raise InputError("Name a page or a recording.")
    onnx = OnnxReference(options.onnx) if options.onnx else None
    with ExitStack() as stack:
        path = Path(options.file)
        if options.file.partition("?")[0].lower().endswith((".html", ".htm")):
            path = options.output or Path(
                stack.enter_context(TemporaryDirectory(prefix="texpack-")), "run.trace"
            )
            _record(path, options)
        elif given := [name for name in _FOR_A_PAGE if getattr(options, name)]:
            raise InputError(
                f"--{given[0]} is for a page, and {path} does not end in .html.", option=given[0]
            )
        trace = Trace(Recording(path), onnx, arguments.chosen_device(options))
        trace.save_failure(options.save_to)
        emit(trace, trace.to_dict(), options.json)
        if options.html:
            write_atomically(options.html, timeline.as_html(trace, Path(options.file).name))
    if trace.recording.damage or (trace.problems and not trace.first_wrong):
        is_offline = not options.online and any(
            "could not load http" in each and _LOOPBACK not in each for each in trace.problems
        )
        raise InputError(
            trace.recording.damage or trace.problems[0],
            "--online lets the browser reach other hosts." if is_offline else "",
        )
    return Status.MISMATCH if trace.first_wrong else Status.PASSED


def _record(path: Path, options: argparse.Namespace) -> None:
    if options.host and not options.serve:
        raise InputError("--host goes with --serve.", option="host")
    if options.host not in (None, _LOOPBACK):
        print(
            f"texpack: warning: anyone on {options.host} who sees the URL can read the page's folder.",
            file=sys.stderr,
        )
    serving.record(
        options.file,
        path,
        browser=options.browser,
        announce=(
            lambda url: print(f"Open {url}", file=sys.stderr if options.json else sys.stdout, flush=True)
        )
        if options.serve
        else None,
        host=options.host or _LOOPBACK,
        is_online=options.online,
        seconds=options.timeout,
        quiet_seconds=options.quiet,
    )
