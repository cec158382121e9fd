"""Parses the declarations at the top level of GLSL, for what no driver tells about them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

_TOKEN = re.compile(r"^[ \t]*#(?:\\\n|[^\n])*|\w+|\S", re.MULTILINE)
_BRACES = "{}"  # stands in a statement for all that lies between them


class Declaration(NamedTuple):
    """A variable, or a block with its `instance` name."""

    name: str
    type: str
    qualifiers: tuple[str, ...]
    layout: tuple[str, ...]  # the tokens within layout(...)
    has_value: bool = False
    instance: str = ""


def parse(code: str) -> list[Declaration]:
    """Those of every branch of the preprocessor, and of macros too. `code` has no comments."""
    return [each for statement in _statements(code) for each in _declarations(statement)]


def _statements(code: str) -> Iterator[list[str]]:
    statement: list[str] = []
    depth = 0
    at_branches: list[tuple[int, list[str]]] = []
    for token in _TOKEN.findall(code):
        if token.lstrip().startswith("#"):
            directive, *rest = token.replace("\\\n", " ").replace("#", " ").split(None, 2) or [""]
            if directive == "define" and len(rest) == 2:
                yield from _statements(rest[1])
            elif directive.startswith("if"):
                at_branches.append((depth, statement.copy()))
            elif directive in ("else", "elif") and at_branches:  # Each branch may open the same brace.
                depth, statement = at_branches[-1][0], at_branches[-1][1].copy()
            elif directive == "endif" and at_branches:
                at_branches.pop()
        elif token == "{":
            depth += 1
        elif token == "}":
            depth = max(depth - 1, 0)
            if not depth:
                is_function = statement[-1:] == [")"]
                statement = [] if is_function else [*statement, _BRACES]
        elif not depth and token == ";":
            yield statement
            statement = []
        elif not depth:
            statement.append(token)
    yield statement


def _declarations(statement: list[str]) -> Iterator[Declaration]:
    parts: list[list[str]] = [[]]  # between commas, without what is in brackets
    layout, depth = [], 0
    for token in statement:
        if token in ("(", "[", ")", "]"):
            depth += 1 if token in "([" else -1
        elif depth and parts[-1][-1:] == ["layout"]:
            layout.append(token)
        elif not depth and token == ",":
            parts.append([])
        elif not depth:
            parts[-1].append(token)
    head = [*takewhile(lambda token: token not in ("=", _BRACES), parts[0])]
    if len(head) < 2:
        return
    if parts[0][len(head) :][:1] == [_BRACES]:
        instance = "".join(parts[0][len(head) + 1 :][:1])
        yield Declaration(head[-1], "", tuple(head[:-1]), tuple(layout), instance=instance)
        return
    for part in filter(None, [parts[0][len(head) - 1 :], *parts[1:]]):
        yield Declaration(part[0], head[-2], tuple(head[:-2]), tuple(layout), "=" in part)
