"""WGSL has no preprocessor, so engines such as ggml bring C's."""

from __future__ import annotations

import io
import re
from pathlib import Path
from typing import Any

from pcpp import Preprocessor

from ..._support.files import decode, read_bytes
from ...errors import CompileError
from ..base import MAX_BYTES, Source, as_plain_lines
from ..places import UNNAMED
from .text import without_comments

_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(?:include|define|if|ifdef|ifndef)\b", re.MULTILINE)
LINE_MARK = "//#line"  # It stays in the text, so that errors and findings name the user's own lines.


class _WgslPreprocessor(Preprocessor):  # type: ignore[misc]
    def on_error(self, file: str, line: int, message: str) -> None:
        raise CompileError(f"The kernel does not compile:\n{file}:{line}: {message}")

    def on_include_not_found(self, is_malformed: bool, is_system: bool, folder: str, name: str) -> Any:
        raise CompileError(
            f"The kernel includes {name}, which is not found.", "include_dirs= names more folders."
        )

    def on_file_open(self, is_system: bool, path: str) -> io.StringIO:
        if not Path(path).is_file():
            raise OSError(path)
        return io.StringIO(_code(decode(read_bytes(path, MAX_BYTES, "a shader"))))


def preprocessed(text: str, source: Source) -> str:
    if not (source.defines or _DIRECTIVE.search(_code(text))):
        return text
    preprocessor, result = _WgslPreprocessor(), io.StringIO()
    preprocessor.line_directive = LINE_MARK
    for folder in (source.file.parent if source.file else Path(), *source.include_dirs):
        preprocessor.add_path(str(folder))
    for macro, value in source.defines:
        preprocessor.define(f"{macro} {value}")
    preprocessor.parse(_code(text), str(source.file or UNNAMED))
    preprocessor.write(result)
    return result.getvalue()


def _code(text: str) -> str:
    """WGSL's comments nest, and C's do not."""
    return without_comments(as_plain_lines(text))
