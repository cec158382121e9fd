"""Parses WGSL into a tree, whose nodes are the rules of grammar.lark."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, cast

from lark import Lark, Token, UnexpectedInput

from ...errors import CompileError

_MARKS = re.compile(r"(?P<opening>\b[^\W\d]\w*\s*<(?![<=]))|<<|<=|[=!]=|&&|\|\||[>()\[\]=;{:]")
_OPERATORS = (
    "&",
    "|",
    "^",
    "&&",
    "||",
    "<<",
    ">>",
    "<",
    ">",
    "<=",
    ">=",
    "==",
    "!=",
    "+",
    "-",
    "*",
    "/",
    "%",
)


@dataclass
class Node:
    data: str  # the rule's name
    children: list[Any]  # nodes, tokens, and None for what is optional and absent

    def descendants(self) -> Iterator[Node]:
        """In the order of the text."""
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            waiting += [each for each in reversed(node.children) if isinstance(each, Node)]

    @property
    def line(self) -> int | None:
        """Of its first name or number."""
        lines = (each.line for each in self.children if each is not None)
        return next(filter(None, lines), None)

    def children_of_kind(self, rule: str) -> list[Node]:
        return [each for each in self.children if each.data == rule]


def rejection(token: Token, message: str) -> CompileError:
    return CompileError(message, complaints=[(token.line or 1, message)])


def parse(code: str) -> Node:
    """`code` has no comments."""
    try:
        return cast(Node, _parser().parse(_with_template_brackets(code)))
    except UnexpectedInput as error:
        found = str(getattr(error, "token", None) or getattr(error, "char", ""))
        message = f"unexpected `{found}`".replace("«", "<").replace("»", ">") if found else "unexpected end"
        if found in _OPERATORS:
            message += "; WGSL needs parentheses between operators that have no order, such as & and |"
        raise CompileError(message, complaints=[(error.line, message)]) from None


def attributes_of(attributes: list[Node]) -> list[tuple[str, list[str]]]:
    """Each one's name, and those of its arguments that are plain words."""
    return [(name, words_of(arguments)) for name, arguments in (each.children for each in attributes)]


def words_of(arguments: Node | None) -> list[str]:
    return [each.children[0] for each in arguments.children if each.data == "name"] if arguments else []


def number_of(text: str) -> float:
    if text[:2].lower() != "0x":
        digits = text.rstrip("iu")
        return int(digits) if digits.isdecimal() else float(text.rstrip("fhiu"))
    if "p" in text.lower() or "." in text:
        return float.fromhex(text.rstrip("fh") if "p" in text.lower() else text)
    return int(text.rstrip("iu"), 16)


@cache
def _parser() -> Lark:
    return Lark.open("grammar.lark", rel_to=__file__, parser="lalr", tree_class=Node)


def _with_template_brackets(code: str) -> str:
    """WGSL's template list discovery, which tells `array<f32>` from `a < b`."""
    letters, depth, place = list(code), 0, 0
    pending: list[tuple[int, int]] = []  # the place and the depth of each `<` that may open a list
    while found := _MARKS.search(code, place):
        mark, place = found[0], found.end()
        if found["opening"]:
            pending.append((place - 1, depth))
        elif mark == ">" and pending and pending[-1][1] == depth:
            letters[pending.pop()[0]], letters[place - 1] = "«", "»"
        elif mark == ">":
            place += code.startswith("=", place)
        elif mark in ("(", "["):
            depth += 1
        elif mark in (")", "]", "&&", "||"):
            while pending and pending[-1][1] >= depth:
                pending.pop()
            depth = max(depth - (mark in (")", "]")), 0)
        elif mark in ("=", ";", "{", ":"):
            pending, depth = [], 0
    return "".join(letters)
