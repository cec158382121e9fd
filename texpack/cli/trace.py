"""Record a page's TensorFlow.js or ONNX Runtime Web model in a browser, and find the first wrong op."""

from __future__ import annotations

import argparse
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from .._support.files import STANDARD_OUTPUT
from ..errors import InputError
from ..failures.failure_files import DEFAULT_FOLDER
from ..tracing import serving, timeline
from ..tracing.onnx_reference import OnnxReference
from ..tracing.recording import Recording
from ..tracing.trace import Trace
from . import arguments, file_kinds
from .output import emit
from .output_guard import OutputGuard
from .status import Status

OUTPUTS = {"output": file_kinds.RECORDING, "script": file_kinds.SOURCE, "save_to": file_kinds.FOLDER}
_LOOPBACK = "127.0.0.1"
_FOR_A_PAGE = ("output", "browser", "serve", "host", "online")
_STATUS = {"passed": Status.PASSED, "failed": Status.MISMATCH, "incomplete": Status.BAD_INPUT}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", nargs="?", help="a page, which may end in ?query, or a recording")
    add("--onnx", type=Path, metavar="MODEL", help="the model that ONNX Runtime Web ran, as a reference")
    add("-o", "--output", type=Path, metavar="FILE", help="keep the recording")
    add("--browser", metavar="NAME", help="chromium, firefox or a path")
    add("--online", action="store_true", help="let that browser reach other hosts, such as a CDN")
    add("--serve", action="store_true", help="print a URL, and record in whichever browser opens it")
    add("--host", metavar="ADDRESS", help="with --serve, listen on this address and not on loopback")
    add(
        "--quiet",
        type=arguments.seconds,
        metavar="SECONDS",
        help=f"stop once it is idle this long (default: {serving.QUIET_SECONDS:g}; with --serve, never)",
    )
    add(
        "--timeout",
        type=arguments.seconds,
        metavar="SECONDS",
        help=f"stop after this long in any case (default: {serving.TIMEOUT_SECONDS:g}; with --serve, never)",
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
    if options.script:
        options.files.write({options.script: serving.recorder_script()})
        return Status.PASSED
    if not options.file:
        raise InputError("Name a page or a recording.")
    onnx = OnnxReference(options.onnx) if options.onnx else None
    _protect(onnx.files if onnx else set(), options)
    with TemporaryDirectory(prefix="texpack-") as folder:
        trace = Trace(_recording(Path(folder), options), onnx, arguments.chosen_device(options))
        with trace.witnesses():
            trace.save_failure(options.save_to)
            if options.html:
                options.files.write({options.html: timeline.as_html(trace, Path(options.file).name)})
        emit(trace, trace.to_dict(), options.json)
    if trace.verdict == "incomplete":
        _tell(" ".join([trace.problems[0], *_hints(trace, options)]))
    return _STATUS[trace.verdict]


def _protect(inputs: set[Path], options: argparse.Namespace) -> None:
    """Check the outputs again, against inputs that the command line does not name."""
    OutputGuard(argparse.Namespace(**vars(options), further_inputs=list(inputs)), OUTPUTS)


def _recording(folder: Path, options: argparse.Namespace) -> Recording:
    if serving.split_query(options.file)[0].suffix.lower() not in (".html", ".htm"):
        if given := [name for name in _FOR_A_PAGE if getattr(options, name)]:
            problem = f"--{given[0]} is for a page, and {options.file} does not end in .html."
            raise InputError(problem, option=given[0])
        return Recording(options.file)
    if str(options.output) in STANDARD_OUTPUT:
        raise InputError("A recording cannot go to standard output.", "Name a file.", option="output")
    _protect(_record(folder / "run.trace", options), options)
    recording = Recording(folder / "run.trace")
    if options.output and recording.has_work:
        with (
            options.files.draft(options.output) as draft,
            open(draft, "wb") as copy,
            open(recording.path, "rb") as original,
        ):
            shutil.copyfileobj(original, copy)
    elif options.output:
        _tell(f"Nothing was recorded, so {options.output} is not written.")
    return recording


def _record(path: Path, options: argparse.Namespace) -> set[Path]:
    if options.host and not options.serve:
        raise InputError("--host goes with --serve.", option="host")
    if options.host not in (None, _LOOPBACK):
        _tell(f"warning: anyone on {options.host} who sees the URL can read the page's folder.")

    def announce(url: str) -> None:
        print(f"Open {url}", file=sys.stderr if options.json else sys.stdout, flush=True)
        _tell("When the model has run, press Stop in the page, or Ctrl-C here.")

    return serving.record(
        options.file,
        path,
        browser=options.browser,
        announce=announce if options.serve else None,
        say=_tell,
        host=options.host or _LOOPBACK,
        is_online=options.online,
        seconds=options.timeout,
        quiet_seconds=options.quiet,
    )


def _hints(trace: Trace, options: argparse.Namespace) -> list[str]:
    if options.serve or trace.recording.path == Path(options.file).absolute():
        return []
    hints = ["With --serve you work the page, and say when it is done."] if trace.recording.pending else []
    if trace.recording.missed_other_hosts and not options.online:
        hints.append("--online lets the browser reach other hosts.")
    return hints


def _tell(sentence: str) -> None:
    print(f"texpack: {sentence}", file=sys.stderr, flush=True)
