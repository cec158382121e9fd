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
from typing import Any, NoReturn

from .. import __version__
from ..errors import DeviceError, TexpackError, printable
from .status import PrintableStream, Status

# Each is a module here, which is imported only when it is needed.
COMMANDS = (
    "conform", "doctor", "layouts", "show", "pack", "unpack", "check", "identify", "replay", "trace", "glsl",
    "vectors", "image", "model",
)  # fmt: skip


class _Parser(argparse.ArgumentParser):
    """Explains two of argparse's errors."""

    words: Sequence[str] = ()

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        self.words = args or ()
        return super().parse_known_args(args, namespace)

    def error(self, message: str) -> NoReturn:
        if "are required" in message and "--json" in self.words[:-1]:
            message += ". --json takes the next word as its file, so put it last"
        for flag, value in pairwise(self.words):
            if message.endswith(f"{flag}: expected one argument") and re.match(r"-[.0-9]", value):
                message += f". As it starts with a minus, write {flag}={value}"
        super().error(printable(message))


def parser_of(wanted: Sequence[str]) -> argparse.ArgumentParser:
    """It knows every command's name, and the options of these."""
    parser = _Parser(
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
    is_plain = bool(words) and words[0] in (*COMMANDS, "--version")
    options = parser_of(words[:1] if is_plain else COMMANDS).parse_args(words)
    if sys.stdout is None:
        return _stop("standard output is closed", Status.BAD_INPUT)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # File names need not be valid text.
    warnings.formatwarning = lambda message, *_: f"texpack: warning: {message}\n"
    with redirect_stdout(PrintableStream(sys.stdout)), redirect_stderr(PrintableStream(sys.stderr)):
        return _run(options)


def _run(options: argparse.Namespace) -> Status:
    try:
        status: Status = import_module(f".{options.subcommand}", __name__).run(options)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        _flush_or_drop()
        return Status.PIPE_CLOSED
    except DeviceError as error:
        return _stop(str(error), Status.NO_DEVICE)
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


def _flush_or_drop() -> None:
    """Output that cannot be written would make Python complain at exit, and change the status."""
    try:
        if sys.stdout:
            sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _stop(message: str, status: Status) -> Status:
    _flush_or_drop()
    print(f"texpack: {message}", file=sys.stderr)
    return status
