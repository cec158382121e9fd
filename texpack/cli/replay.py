"""Run a saved failure again."""

from __future__ import annotations

import argparse
from pathlib import Path

from ..errors import InputError
from ..replaying import as_page, replay
from . import arguments, file_kinds
from .output import emit, save_report_pictures
from .status import Status

OUTPUTS = {"page": file_kinds.PAGE}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, help="a failure file, or the result that a page saved")
    add(
        "--page", type=Path, metavar="FILE", help="write a page that runs the kernel in any browser, and stop"
    )
    add("--source", type=Path, metavar="FILE", help="run this shader in place of the kernel's, to try a fix")
    add("--command", help="the program to ask, for a failure of `conform --command`")
    add(
        "--timeout",
        type=arguments.seconds,
        metavar="SECONDS",
        help="stop a shader or a program after this long (default: as when the failure was found)",
    )
    arguments.add_device(parser)
    arguments.add_json(parser)
    arguments.add_pictures(parser)


def run(options: argparse.Namespace) -> Status:
    if options.page:
        if given := [
            name for name in ("json", "html", "png", "command", "timeout") if getattr(options, name)
        ]:
            raise InputError(f"--{given[0]} does not go with --page, which runs nothing.", option=given[0])
        page = as_page(options.file, options.source, arguments.chosen_device(options))
        options.files.write({options.page: page})
        print(f"Wrote {options.page}. Open it on the device.")
        return Status.PASSED
    report = replay(
        options.file,
        source=options.source,
        command=options.command,
        timeout=options.timeout,
        device=arguments.chosen_device(options),
    )
    save_report_pictures(report, str(options.file), options)
    emit(report, report.to_dict(), options.json)
    return Status.PASSED if report else Status.MISMATCH
