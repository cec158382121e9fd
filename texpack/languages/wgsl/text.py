"""WgslText: the declarations of a user's WGSL. wgpu has no reflection, so they are read from the text."""

from __future__ import annotations

import re
from collections import Counter
from functools import cached_property
from typing import NamedTuple

from ...errors import InputError
from ..base import as_plain_lines, require_characters

_ARGUMENTS = r"\((?:[^()]|\([^()]*\))*\)"
_ATTRIBUTE = re.compile(rf"@\s*(\w+)\s*({_ARGUMENTS})?")
_HEAD = re.compile(rf"\s*((?:@\s*\w+\s*(?:{_ARGUMENTS})?\s*)*)(\w+)\s*(?:<([^>]*)>)?\s*(\w*)")


class Item(NamedTuple):
    """One declaration at the top level."""

    keyword: str
    name: str
    attributes: dict[str, list[str]]
    space: list[str]  # of a variable
    rest: str  # all that follows the name
    start: int
    end: int

    @property
    def type(self) -> str:
        return self._type_and_value[0]

    @property
    def value(self) -> str:
        return self._type_and_value[1]

    @property
    def _type_and_value(self) -> tuple[str, str]:
        type_name, _, value = self.rest.strip().removesuffix(";").partition("=")
        return type_name.strip().removeprefix(":").strip(), value.strip()


def split(text: str, brackets: str = "()[]<>") -> list[str]:
    """At the commas that are outside all brackets."""
    parts, depth = [""], 0
    for letter in text:
        depth += (letter in brackets[::2]) - (letter in brackets[1::2])
        if letter == "," and not depth:
            parts.append("")
        else:
            parts[-1] += letter
    return [part for part in parts if part.strip()]


def attributes_of(text: str) -> dict[str, list[str]]:
    return {name: split(arguments[1:-1], "()") for name, arguments in _ATTRIBUTE.findall(text)}


def without_attributes(text: str) -> str:
    return _ATTRIBUTE.sub(lambda found: blank(found[0]), text)


def _free_names(function: str) -> set[str]:
    """Those that it uses and has not declared. A declaration counts from its end to that of its block."""
    free, scopes, pending = set(), [set[str]()], ""
    for keyword, word, colon, mark in re.findall(
        r"(\b(?:let|var|const)\s+)?(?<![.\w])(\w+)\b(\s*:)?|([{};])", function
    ):
        if keyword:
            pending = word
        elif colon and len(scopes) == 1:
            scopes[0].add(word)
        elif mark == ";":
            scopes[-1].add(pending)
            pending = ""
        elif mark:
            scopes = [*scopes, set()] if mark == "{" else scopes[:-1] or scopes
        elif not any(word in each for each in scopes):
            free.add(word)
    return free


def blank(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)


def closing(text: str, opening: int) -> int:
    depth = 0
    for place in range(opening, len(text)):
        depth += (text[place] == "(") - (text[place] == ")")
        if not depth:
            return place
    return len(text)


def without_comments(source: str) -> str:
    """Block comments nest."""
    parts, depth, is_in_line = [], 0, False
    for part in re.split(r"(/\*|\*/|//|\n)", source):
        is_in_line = (is_in_line or (part == "//" and not depth)) and part != "\n"
        depth += part == "/*" and not is_in_line
        parts.append(blank(part) if depth or is_in_line else part)
        depth -= part == "*/" and depth > 0
    return "".join(parts)


class WgslText:
    def __init__(self, source: str) -> None:
        self.source = as_plain_lines(source)
        self.code = without_comments(self.source)
        require_characters(self.code)

    @cached_property
    def items(self) -> list[Item]:
        items, start, depth = [], 0, 0
        for mark in re.finditer("[{};]", self.code):
            depth += (mark[0] == "{") - (mark[0] == "}")
            if depth:
                continue
            if head := _HEAD.match(self.code, start, mark.end()):
                space = [each.strip() for each in split(head[3] or "")]
                rest = self.code[head.end() : mark.end()]
                items.append(
                    Item(head[2], head[4], attributes_of(head[1]), space, rest, head.start(1), mark.end())
                )
            start = mark.end()
        return items

    @cached_property
    def named(self) -> dict[str, Item]:
        return {item.name: item for item in self.items if item.keyword not in ("enable", "requires")}

    @property
    def entry(self) -> Item:
        if entry := next((item for item in self.items if "compute" in item.attributes), None):
            return entry
        raise InputError("A WGSL kernel needs a function with @compute.")

    @cached_property
    def reached(self) -> dict[str, Item]:
        """All that the entry point uses."""
        reached, waiting = {}, [self.entry]
        while waiting:
            item = waiting.pop()
            reached[item.name] = item
            code = self.code[item.start : item.end]
            words = _free_names(code) if item.keyword == "fn" else set(re.findall(r"(?<![.\w])\w+", code))
            waiting += [self.named[word] for word in sorted(words & self.named.keys()) if word not in reached]
        return reached

    @cached_property
    def words(self) -> Counter[str]:
        return Counter(re.findall(r"\w+", self.code))
