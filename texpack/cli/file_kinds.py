"""The kinds of file that commands write, and how to recognise an existing file of each kind."""

from __future__ import annotations

import os
import re
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

_HEAD_BYTES = 1 << 16
_MAX_SOURCE_BYTES = 4 << 20
_STAMP = b"// texpack replaces this file only while it is unedited. Checksum: %08x\n"
_NUMBERS = re.compile(rb"[-+.,0-9e\[\]\s]+|nan|inf(?:inity)?", re.IGNORECASE)


@dataclass(frozen=True)
class Kind:
    noun: str
    recognises: Callable[[Path], bool]  # whether a file holds an earlier output of this kind
    suffix: str = ""  # A file with this ending is of the kind too...
    other: bytes = rb"(?!)"  # ...unless this shows that it is another document.
    is_verdict: bool = False

    def may_replace(self, path: Path) -> bool:
        head = _head(path)
        if not head.strip() or self.recognises(path):
            return True
        return bool(self.suffix) and path.suffix.lower() == self.suffix and not re.search(self.other, head)


def _head(path: Path, size: int = _HEAD_BYTES) -> bytes:
    """The first bytes of a file. Empty for a missing file, a pipe or a device, which are safe to write."""
    if not os.path.isfile(path):
        return b""
    with open(path, "rb") as file:
        return file.read(size)


def _starts(pattern: bytes) -> Callable[[Path], bool]:
    return lambda path: re.match(pattern, _head(path), re.DOTALL) is not None


def _is_array(path: Path) -> bool:
    """Whether an existing file holds only an array. The suffix is not enough for text or .npz."""
    if path.suffix.lower() == ".npz" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return archive.namelist() == ["arr_0.npy"]
    if path.suffix.lower() not in (".json", ".csv", ".txt"):
        return True
    head = _head(path)
    return not _NUMBERS.sub(b"", head if len(head) < _HEAD_BYTES else head.rstrip(b"InfityNa"))


def stamped(source: str) -> str:
    """Generated GLSL or JavaScript, with a last line that shows whether it has been edited since."""
    return source + (_STAMP % zlib.crc32(source.encode())).decode()


def _is_unedited(path: Path) -> bool:
    text = _head(path, _MAX_SOURCE_BYTES).replace(b"\r\n", b"\n")  # Git may have changed the line ends.
    body = text[: -len(_STAMP % 0)]
    return text == body + _STAMP % zlib.crc32(body)


_OUR_JSON = _starts(rb'\{\s*"format_version": ?\d+,')
JSON = Kind("a JSON report of texpack's", _OUR_JSON, ".json", rb"[\[{0-9]", is_verdict=True)
JUNIT = Kind(
    "a JUnit report", _starts(rb"[^<]*(?:<[?!][^>]*>\s*)*<testsuites?\b"), ".xml", b"<", is_verdict=True
)
HTML = Kind(
    "an HTML report of texpack's",
    _starts(rb"(?!.*texpack-result\.json)<!doctype html>.*<style>[^<]*\.texpack[ .]"),
    ".html",
    b"<",
    is_verdict=True,
)
PAGE = Kind("a page that texpack wrote", _starts(rb"<!doctype html>.*texpack-result\.json"), ".html", b"<")
PICTURE = Kind(
    "a picture that texpack drew",
    _starts(rb"\x89PNG.{33}tEXtSoftware\0texpack"),
    ".png",
    b"PNG",
    is_verdict=True,
)
RECORDING = Kind("a recording", _starts(rb"texpack trace "), ".trace", rb"[\[{<]")
ARRAY = Kind("an array", _is_array)
VECTORS = Kind(
    "texpack's test vectors", _starts(rb'\{"format_version":|PK.{28}format_version'), ".jsonl", rb"[\[{]"
)
SOURCE = Kind("as texpack generated it", _is_unedited)
FOLDER = Kind("a folder", Path.is_dir)
