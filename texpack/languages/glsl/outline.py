"""The part of a GLSL shader that can run: what the preprocessor keeps, and an entry point reaches."""

from __future__ import annotations

import io
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from .text import GlslText

_DIRECTIVE = re.compile(r"(^[ \t]*#(?:\\\n|[^\n])*)", re.MULTILINE)
_CONDITIONAL = re.compile(r"\s*#\s*(?:if|ifdef|ifndef|elif|else|endif)\b")
_MACRO = re.compile(r"\s*#\s*(define|undef)\s+(\w+)(.*)", re.DOTALL)
_TOKEN = re.compile(r"\d*\.\d\w*|\d+\.\w*|\w+|\S")
_TOP_LEVEL = ""


class Outline(NamedTuple):
    tokens: list[str]
    defined: frozenset[str]  # functions and macros

    @property
    def built_in_calls(self) -> frozenset[str]:
        pairs = zip(self.tokens, self.tokens[1:], strict=False)
        return frozenset(name for name, after in pairs if after == "(") - self.defined


def outline_of(text: GlslText) -> Outline:
    bodies: defaultdict[str, list[str]] = defaultdict(list)
    code = []
    for part in _kept_parts(text):
        if macro := _MACRO.match(part):
            bodies[macro[2]] += [*_TOKEN.findall(macro[3]), "("]  # It may stand for a function's name.
        elif not _DIRECTIVE.match(part):
            code += _TOKEN.findall(part)
    for name, tokens in _functions(code):
        bodies[name] += tokens
    waiting = [name for name in bodies if re.fullmatch(r"|main|compute(?:_\w+)?", name)]
    reached: dict[str, list[str]] = {}
    while waiting:
        if (name := waiting.pop()) not in reached:
            reached[name] = bodies[name]
            waiting += bodies.keys() & set(bodies[name])
    return Outline([token for tokens in reached.values() for token in tokens], frozenset(bodies))


def _kept_parts(text: GlslText) -> list[str]:
    """Directives, and the code between them, without the branches that are not taken."""
    parts = _DIRECTIVE.split(text.body)
    if not any(map(_CONDITIONAL.match, parts)):
        return parts
    from pcpp import Preprocessor

    # The preprocessor sees numbers in place of code, so it expands no macro there and opens no file.
    lines = [f"#define __VERSION__ {text.version_number}", "#define GL_FRAGMENT_PRECISION_HIGH 1"]
    lines += ["#define GL_ES 1"] if text.is_es else []
    for number, part in enumerate(parts):
        lines += [part] if _CONDITIONAL.match(part) or _MACRO.match(part) else []
        lines.append(str(number))
    preprocessor, output = Preprocessor(), io.StringIO()
    preprocessor.line_directive, preprocessor.on_error = None, lambda *_: None  # The driver reports errors.
    preprocessor.parse("\n".join(lines))
    preprocessor.write(output)
    return [parts[int(number)] for number in re.findall(r"^\s*(\d+)\s*$", output.getvalue(), re.MULTILINE)]


def _functions(tokens: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Each function's name and tokens, and what stands outside all functions."""
    statement: list[str] = []
    depth, is_function = 0, False
    for token in tokens:
        if token == "{" and not depth:
            is_function = statement[-1:] == [")"] and "(" in statement
        depth += (token == "{") - (token == "}")
        statement.append(token)
        if not depth and token in (";", "}"):
            is_prototype = statement[-2:] == [")", ";"] and "=" not in statement
            if is_function:
                yield statement[statement.index("(") - 1], statement
            elif not is_prototype:
                yield _TOP_LEVEL, statement
            statement, is_function = [], False
    yield _TOP_LEVEL, statement
