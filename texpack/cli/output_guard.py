"""The one place that decides whether a command may write a file.

A command declares its outputs by their arguments' `dest`, with a kind from `file_kinds.py`:

    OUTPUTS = {"output": file_kinds.RECORDING, "save_to": file_kinds.FOLDER}

`--json`, `--junit`, `--html` and `--png` are outputs in every command, and need no entry. Every other
argument that names an existing file is an input. Before the command runs, the dispatcher

1. deletes the earlier reports at the paths of those four, so that none outlives a run that stops early,
   even one that is killed;
2. refuses an output that cannot be written, that is an input or another output under any name, or that would
   replace a file of another kind. This also protects files that inputs refer to, such as a shader's includes.

The command then finds an `OutputGuard` in `options.files`, and writes before it prints its result:

    options.files.write({options.html: text})         # replaces all the files, or none; None is left out
    with options.files.draft(options.output) as draft:   # a path to stream to
        record(draft)                                 # It replaces the output if the block ends well.
    options.files.claim(folder / "a.npy", file_kinds.ARRAY)   # for an output that is named later

To keep the old file without raising an error, delete the draft. `output.emit` writes `--json` and prints, so
call it last.
"""

from __future__ import annotations

import argparse
import os
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from .._support.files import STANDARD_OUTPUT, replacing, require_writable, write_together
from ..errors import InputError
from . import file_kinds
from .file_kinds import Kind

_COMMON_OUTPUTS = {
    "json": file_kinds.JSON,
    "junit": file_kinds.JUNIT,
    "html": file_kinds.HTML,
    "png": file_kinds.PICTURE,
}
_WITHOUT_A_VERDICT = (["pack"], ["unpack"], ["model", "show"])  # Their JSON is data.


class OutputGuard:
    """The inputs and outputs of one run."""

    def __init__(self, options: argparse.Namespace, declared: Mapping[str, Kind]) -> None:
        outputs, given = {**_COMMON_OUTPUTS, **declared}, vars(options)
        self._inputs = [name for dest in given.keys() - outputs.keys() for name in _names_in(given[dest])]
        self._outputs: dict[Path, Kind] = {}
        for dest, kind in outputs.items():
            for name in _names_in(given.get(dest)):
                self.claim(Path(name), kind)

    @property
    def has_outputs(self) -> bool:
        return any(str(path) not in STANDARD_OUTPUT for path in self._outputs)

    def claim(self, path: Path, kind: Kind, source: str | None = None) -> None:
        """Add an output, or raise InputError if it may not be written.

        A file that already equals `source` may be replaced.
        """
        if _is_among(path, self._inputs) or any(_collide(path, other) for other in self._outputs):
            raise InputError(f"{path} is named twice. Inputs and outputs must be different files.")
        if str(path) not in STANDARD_OUTPUT:
            require_writable(path, is_folder=kind is file_kinds.FOLDER)
            if not (kind.may_replace(path) or (source and path.read_bytes() == source.encode())):
                raise InputError(
                    f"{path} exists and is not {kind.noun}, so it is left alone.",
                    "Name another file, or delete this one.",
                )
        self._outputs[path] = kind

    def write(self, contents: Mapping[Path | None, str | bytes] | Mapping[Path, str | bytes]) -> None:
        """Replace all of these files, or none. Each path must have been declared or claimed."""
        write_together(
            {
                path: file_kinds.stamped(str(data)) if self._outputs[path] is file_kinds.SOURCE else data
                for path, data in contents.items()
                if path
            }
        )

    def draft(self, path: Path) -> AbstractContextManager[Path]:
        assert path in self._outputs, f"{path} is not a declared output"
        return replacing(path)


def discard_stale_reports(words: Sequence[str]) -> None:
    """Delete earlier reports that this run would replace.

    It reads the raw command line, since the parser is slow to load and may reject the line.
    """
    if {"-h", "--help"} & set(words) or any(words[: len(each)] == each for each in _WITHOUT_A_VERDICT):
        return
    reports, others, rest = [], [], list(words)
    while rest:
        word = rest.pop(0)
        flag, equals, value = word.partition("=")
        if kind := _kind_of_report(flag):
            is_next = not equals and rest and not rest[0].startswith("-")
            reports.append((Path(rest.pop(0) if is_next else value), kind))
        else:
            others += [word, value]
    for path, kind in reports:
        with suppress(OSError, ValueError):  # What cannot be deleted cannot be written, and is refused later.
            if str(path) not in STANDARD_OUTPUT and kind.recognises(path) and not _is_among(path, others):
                path.resolve().unlink()


def _kind_of_report(flag: str) -> Kind | None:
    """The kind of report that a flag names. Like argparse, it accepts a prefix of the flag."""
    found = [kind for name, kind in _COMMON_OUTPUTS.items() if f"--{name}".startswith(flag)]
    return found[0] if len(flag) > len("--") and found and found[0].is_verdict else None


def _names_in(value: object) -> Iterator[str]:
    if isinstance(value, str | Path):
        yield str(value)
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _names_in(each)


def _is_among(path: Path, inputs: Iterable[str]) -> bool:
    """Whether the path is one of the inputs. A page's name may end in a URL query."""
    return any(_is_same_file(path, file) for name in inputs for file in {name, name.partition("?")[0]})


def _is_same_file(one: Path, other: str | Path) -> bool:
    return os.path.isfile(one) and os.path.isfile(other) and os.path.samefile(one, other)


def _collide(one: Path, other: Path) -> bool:
    """Whether two outputs could be one file on any file system. They need not exist yet."""
    return _is_same_file(one, other) or _plain_name(one) == _plain_name(other)


def _plain_name(path: Path) -> str:
    if str(path) in STANDARD_OUTPUT:
        return STANDARD_OUTPUT[0]
    return unicodedata.normalize("NFC", os.path.realpath(path)).casefold()
