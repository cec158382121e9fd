"""The `texpack` command: argument parsing and printing."""

from __future__ import annotations

import argparse
import io
import os
import re
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout
from importlib import import_module
from itertools import pairwise
from typing import Any, NoReturn, TextIO

from .. import __version__
from ..errors import DeviceError, MismatchError, TexpackError, printable
from .output_guard import OutputGuard, discard_stale_reports
from .status import PrintableStream, Status

# Each is a module here, which is imported only when it is needed.
COMMANDS = (
    "conform", "doctor", "layouts", "show", "pack", "unpack", "check", "identify", "replay", "trace", "glsl",
    "vectors", "image", "model",
)  # fmt: skip


class _StoreAction(argparse.Action):
    """Stores a value. argparse's own action lets a second use of a flag replace the first in silence."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        if parser.given.setdefault(self.dest, values) != values:
            raise argparse.ArgumentError(self, "is given twice, with different values")
        setattr(namespace, self.dest, values)


class _CommandParser(argparse.ArgumentParser):
    """Refuses a repeated flag, and explains some of argparse's errors."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.register("action", None, _StoreAction)
        self.words: Sequence[str] = ()
        self.given: dict[str, object] = {}

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        self.words, self.given = args or (), {}
        options, unknown = super().parse_known_args(args, namespace)
        if unknown and any(word.startswith("--com") for word in self.words):  # They may be its secrets.
            flags = [word.partition("=")[0] for word in unknown if re.match(r"--[a-z-]+(=|$)", word)]
            self.error(f"unrecognized arguments: {' '.join(flags) or '...'}. Put all of --command in quotes")
        return options, unknown

    def error(self, message: str) -> NoReturn:
        """Add a hint where one applies. argparse passes only text, which decides nothing but the hint."""
        if "are required" in message and "--json" in self.words[:-1]:
            message += ". --json takes the next word as its file, so put it last"
        for flag, value in pairwise(self.words):
            if message.endswith(f"{flag}: expected one argument") and re.match(r"-[.0-9]", value):
                message += f". As it starts with a minus, write {flag}={value}"
        super().error(printable(message))


def parser_of(wanted: Sequence[str]) -> argparse.ArgumentParser:
    """Build a parser that lists every command, and has the options of only the `wanted` ones."""
    parser = _CommandParser(
        prog="texpack",
        description="Test and debug tensors stored in GPU textures.",
        epilog="Exit status: 0 passed, 1 mismatch, 2 bad input or usage, 3 no usable device.",
    )
    parser.add_argument("--version", action="version", version=f"texpack {__version__}")
    commands = parser.add_subparsers(dest="subcommand", metavar="command", required=True)
    for name in COMMANDS:
        if name in wanted:
            command = import_module(f".{name}", __name__)
            command.add_arguments(
                commands.add_parser(name, help=command.__doc__, description=command.__doc__)
            )
        else:
            commands.add_parser(name)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if arguments is None else list(arguments)
    discard_stale_reports(words)
    is_plain = bool(words) and words[0] in (*COMMANDS, "--version")
    options = parser_of(words[:1] if is_plain else COMMANDS).parse_args(words)
    if sys.stdout is None:
        return _stop("standard output is closed", Status.BAD_INPUT)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # File names need not be valid text.
    warnings.formatwarning = lambda message, *_: f"texpack: warning: {message}\n"
    streams = PrintableStream(sys.stdout), PrintableStream(sys.stderr)
    with redirect_stdout(streams[0]), redirect_stderr(streams[1]):
        status = _run(options, streams)
    for stream in (sys.stdout, sys.stderr):
        _flush_or_drop(stream)
    return status


def _run(options: argparse.Namespace, streams: Sequence[PrintableStream]) -> Status:
    try:
        command = import_module(f".{options.subcommand}", __name__)
        options.files = OutputGuard(options, getattr(command, "OUTPUTS", {}))
        for stream in streams:
            stream.outlives_its_reader = options.files.has_outputs
        status: Status = command.run(options)
        sys.stdout.flush()
        return Status.PIPE_CLOSED if streams[0].is_broken else status
    except BrokenPipeError:
        return Status.PIPE_CLOSED
    except DeviceError as error:
        return _stop(str(error), Status.NO_DEVICE)
    except MismatchError as error:
        return _stop(str(error), Status.MISMATCH)
    except TexpackError as error:
        return _stop(str(error), Status.BAD_INPUT)
    except OSError as error:
        return _stop(
            f"{error.filename}: {error.strerror}" if error.filename else str(error), Status.BAD_INPUT
        )
    except MemoryError:
        return _stop("out of memory; use a smaller tensor", Status.BAD_INPUT)
    except KeyboardInterrupt:
        return _stop("interrupted", Status.INTERRUPTED)


def _flush_or_drop(stream: TextIO | None) -> None:
    """Flush a stream, or discard its output.

    Otherwise Python would complain at exit, and change the status.
    """
    if stream is None:
        return
    try:
        stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _stop(message: str, status: Status) -> Status:
    _flush_or_drop(sys.stdout)
    print(f"texpack: {message}", file=sys.stderr)
    return status
