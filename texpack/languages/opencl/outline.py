"""The functions of OpenCL C. Only a device knows its own macros, so this sees the code for one with none."""

from __future__ import annotations

import re
from collections import Counter
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from pcpp import Preprocessor

_COMMENT_OR_STRING = re.compile(r'("(?:\\.|[^"\\\n])*")|//(?:\\\n|.)*|/\*[\s\S]*?\*/')
_DIRECTIVE = re.compile(r"^[ \t]*#(?:\\\n|.)*", re.MULTILINE)
_ATTRIBUTE = re.compile(r"\s*(?:\w+|__attribute__.*\))\s*")
_DEPTH = {"{": 1, "(": 1, "}": -1, ")": -1}


class Function(NamedTuple):
    name: str
    head: list[str]  # its tokens
    body: list[str]
    lines: range  # from 0
    gap: range  # the lines since the declaration before it

    @property
    def is_kernel(self) -> bool:
        return "kernel" in self.head or "__kernel" in self.head


class _Lenient(Preprocessor):  # type: ignore[misc]
    """The compiler has the last word on errors."""

    def on_error(self, *_: Any) -> None:
        return

    def on_directive_unknown(self, *_: Any) -> bool:
        return True


def without_comments(text: str) -> str:
    return _COMMENT_OR_STRING.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text)


def words_of(text: str) -> list[str]:
    return re.findall(r"\w+", without_comments(text))


@lru_cache(maxsize=16)
def _declarations(text: str) -> list[list[Any]]:
    preprocessor, depth = _Lenient(), 0
    declarations: list[list[Any]] = [[]]
    preprocessor.parse(re.sub(r"(?m)^[ \t]*#[ \t]*(?:include|pragma).*", "", without_comments(text)))
    for token in (each for each in iter(preprocessor.token, None) if each.value.strip()):
        declarations[-1].append(token)
        depth += _DEPTH.get(token.value, 0)
        if not depth and token.value in (";", "}"):
            declarations.append([])
    return list(filter(None, declarations))


def typedefs_of(text: str) -> dict[str, str]:
    """What each stands for, without qualifiers. An enum is an int, and a struct is left out."""
    code = " ".join(token.value for each in _declarations(text) for token in each)
    code = re.sub(r"\benum (?:\w+ )?(?:\{[^}]*\} )?", "int ", code)
    code = re.sub(
        r"\b(?:__)?(?:const|volatile|global|local|constant|read_only|write_only|read_write) ", "", code
    )
    return {
        name: meaning.replace(" *", "*") for meaning, name in re.findall(r"\btypedef ([\w *]+) (\w+) ;", code)
    }


@lru_cache(maxsize=16)
def functions_of(text: str) -> list[Function]:
    functions, end = [], 0
    for tokens in _declarations(text):
        values, start = [each.value for each in tokens], tokens[0].lineno - 1
        head = values[: values.index("{")] if "{" in values else []
        if head[-1:] == [")"] and "=" not in head and (name := _name_in(head)):
            lines = range(start, tokens[-1].lineno)
            functions.append(Function(name, head, values[len(head) :], lines, range(end, start)))
        end = tokens[-1].lineno
    return functions


def _name_in(head: list[str]) -> str:
    name, depth = "", 0
    for before, token in pairwise(head):
        name = before if (token, depth) == ("(", 0) and before != "__attribute__" else name
        depth += _DEPTH.get(token, 0)
    return name


def reached_from(entry: str, functions: list[Function]) -> list[Function]:
    """The entry comes first."""
    reached = [each for each in functions if each.name == entry]
    for caller in reached:
        reached += [each for each in functions if each.name in caller.body and each not in reached]
    return reached


def with_one_kernel(text: str, entry: str) -> str:
    """The others are blanked, as they may need what the device lacks. Lines keep their numbers."""
    functions, lines = functions_of(text), text.split("\n")
    code = without_comments(text).split("\n")
    plain = _DIRECTIVE.sub(lambda found: "\n" * found[0].count("\n"), "\n".join(code)).split("\n")
    kept, mentions = reached_from(entry, functions), Counter(re.findall(r"\w+", "\n".join(code)))
    for function in (each for each in reversed(functions) if each not in kept):
        own = Counter(re.findall(r"\w+", " ".join(plain[each] for each in function.lines)))
        shares_a_line = function.gap.start > function.gap.stop or any(
            each.lines.start == function.lines[-1] for each in kept
        )
        # Code for some other device may call it.
        if not shares_a_line and (function.is_kernel or mentions[function.name] == own[function.name]):
            attributes = (each for each in function.gap if _ATTRIBUTE.fullmatch(plain[each]))
            for number in (*attributes, *function.lines):
                is_code = plain[number].strip() or re.match(r"\s*#\s*pragma\s+(?!OPENCL)", code[number])
                code[number] = lines[number] = "" if is_code else code[number]
            mentions -= own
    is_same = without_comments("\n".join(lines)).split() == "\n".join(code).split()
    return "\n".join(lines if is_same else code)  # A blanked line may have held one end of a comment.
