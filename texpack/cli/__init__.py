"""The `texpack` command: argument parsing and printing."""

from __future__ import annotations

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence

from .. import __version__
from ..errors import DeviceError, TexpackError
from . import (
    check,
    conform,
    doctor,
    glsl,
    identify,
    image,
    layouts,
    model,
    pack,
    replay,
    show,
    unpack,
    vectors,
)
from .output import Status

_COMMANDS = {
    module.__name__.rpartition(".")[2]: module
    for module in (
        conform,
        doctor,
        layouts,
        show,
        pack,
        unpack,
        check,
        identify,
        replay,
        glsl,
        vectors,
        image,
        model,
    )
}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="texpack",
        description="Test and debug tensors stored in GPU textures.",
        epilog="Exit status: 0 passed, 1 mismatch, 2 bad input or usage, 3 no usable device.",
    )
    parser.add_argument("--version", action="version", version=f"texpack {__version__}")
    commands = parser.add_subparsers(dest="subcommand", metavar="command", required=True)
    for name, command in _COMMANDS.items():
        command.add_arguments(commands.add_parser(name, help=command.__doc__, description=command.__doc__))
    options = parser.parse_args(arguments)
    if sys.stdout is None:
        return _stop("standard output is closed", Status.BAD_INPUT)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # File names need not be valid text.
    warnings.formatwarning = lambda message, *_: f"texpack: warning: {message}\n"
    try:
        status: Status = _COMMANDS[options.subcommand].run(options)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains at exit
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


def _stop(message: str, status: Status) -> Status:
    print(f"texpack: {message}", file=sys.stderr)
    return status
