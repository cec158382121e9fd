"""Reads a known-failures file: one case name or wildcard pattern a line, with # for comments."""

from __future__ import annotations

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from .._support.files import read_text
from ..errors import InputError

FORMAT_VERSION = 1
MAX_BYTES = 4 << 20

_VERSION_LINE = re.compile(r"#\s*texpack known failures, version (\d{1,9})", re.IGNORECASE)
# Editors and spreadsheets leave these around a name: quotes, spaces, a stray BOM, a DOS end-of-file mark.
_WRAPPING = " \t\"'\u00a0\u200b\ufeff\x1a"


class KnownFailures:
    def __init__(self, entries: Iterable[str] = ()) -> None:
        self.entries = dict.fromkeys(entries)
        self._wildcards = [entry for entry in self.entries if {"*", "?", "["} & set(entry)]

    def __contains__(self, name: str) -> bool:
        return name in self.entries or any(fnmatchcase(name, entry) for entry in self._wildcards)

    def unused(self, names: Iterable[str]) -> list[str]:
        """The entries that match none of `names`."""
        names = set(names)
        used = {entry for entry in self._wildcards if any(fnmatchcase(name, entry) for name in names)}
        return [entry for entry in self.entries if entry not in names and entry not in used]


def read(path: Path) -> KnownFailures:
    text = read_text(path, MAX_BYTES, "known failures")
    if (version := _VERSION_LINE.search(text)) and int(version.group(1)) > FORMAT_VERSION:
        raise InputError(f"{path} has format version {version.group(1)}, which needs a newer texpack.")
    entries = (line.partition("#")[0].strip(_WRAPPING) for line in text.splitlines())
    return KnownFailures(filter(None, entries))
