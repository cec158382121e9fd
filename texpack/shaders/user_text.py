"""UserText: the little that texpack must know of a user's GLSL before the driver compiles it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection
from functools import cached_property, lru_cache
from itertools import islice

from ..errors import CompileError, InputError
from . import declarations, files
from .declarations import Declaration
from .files import HEADERS, Dialect

MAX_CHARACTERS = 1 << 20
ROUNDING = "round(), which GLSL lets take 0.5 either way (roundEven() rounds as numpy does)"

_COMMENT = re.compile(r"//(?:\\\n|[^\n])*|/\*.*?(?:\*/|\Z)", re.DOTALL)
# A directive goes on through a comment of several lines, so those line breaks move to its end.
_COMMENT_OR_DIRECTIVE = re.compile(
    rf"^[ \t]*#(?:{_COMMENT.pattern}|[^\n])*|{_COMMENT.pattern}", re.DOTALL | re.MULTILINE
)
_VERSION = re.compile(r"^[ \t]*#[ \t]*version[ \t]+([0-9]{1,4})[^\n]*", re.MULTILINE)
_EXTENSION = re.compile(r"^[ \t]*#[ \t]*extension\b[^\n]*", re.MULTILINE)
_LINE = re.compile(r"^[ \t]*#[ \t]*line\b[^\n]*", re.MULTILINE)
_LENGTH = re.compile(r"(\w+)(?:\s*\[[^][]*\]|\s*\.\s*\w+)*?\s*\.\s*length\s*\(")
_OPEN_ARRAY = re.compile(r"(\w+)\s*\[\s*\]\s*;\s*\}")
_BARE_VARIABLE = re.compile(r"\b(float|int|uint|[iu]?vec[234])\s+(\w+)\s*;")
_MEDIUMP_VARIABLE = re.compile(r"(?<=[;{}])\s*mediump\s+(?:float|vec[234])\s+(\w+)\s*=[^;]*;")
_MAX_ERRORS, _MAX_VARIABLES = 5, 200


def as_plain_lines(source: str) -> str:
    if len(source) > MAX_CHARACTERS:
        raise InputError(f"The shader has {len(source)} characters, and the limit is {MAX_CHARACTERS}.")
    return re.sub(r"\r\n?", "\n", source.removeprefix("\ufeff"))


def require_characters(code: str) -> None:
    if odd := re.search("[\0\ud800-\udfff]", code):
        raise InputError(f"The shader holds {odd[0]!a}. Was its file read with the wrong encoding?")


def with_indices(code: str, array: str, form: str) -> str:
    """Each index into what the pattern `array` matches, in a new form.

    A driver gives zero before a buffer's start and far past its end. Held to the last element, such an
    index meets the guard there.
    """
    for found in reversed(list(re.finditer(rf"({array})\s*(\[)(?!\s*\])", code))):
        end, depth = found.end(), 1
        while depth and end < len(code):
            depth, end = depth + (code[end] == "[") - (code[end] == "]"), end + 1
        index = form.format(index=code[found.end() : end - 1], array="".join(found[1].split()))
        code = f"{code[: found.end()]}{index}{code[end - 1 :]}"
    return code


class UserText:
    """`code` is the source with its comments blanked out, line for line."""

    api = ""  # the one back end that runs it, if it is not OpenGL's GLSL

    def __init__(self, source: str) -> None:
        self.source = as_plain_lines(source)
        self.code = _COMMENT_OR_DIRECTIVE.sub(
            lambda part: _COMMENT.sub(" ", part[0]) + "\n" * part[0].count("\n"), self.source
        )
        self.code = _LINE.sub("", self.code)  # Errors are told by the lines of the string.
        require_characters(self.code)
        version = _VERSION.search(self.code)
        self.version = version[0].strip() if version else ""
        self.version_number = int(version[1]) if version else 330
        if self.version_number < 130:
            raise InputError(f"`{self.version}` is too old. texpack runs GLSL 1.30 and ES 3.00, and later.")
        self.body = _EXTENSION.sub("", _VERSION.sub("", self.code, 1))

    @staticmethod
    @lru_cache(maxsize=64)
    def of(source: str) -> UserText:
        return UserText(source)

    @cached_property
    def declarations(self) -> list[Declaration]:
        return declarations.parse(self.code)

    @cached_property
    def _tokens(self) -> list[str]:
        return re.findall(r"\w+|\S", self.code)

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(self._tokens)

    @property
    def is_compute(self) -> bool:
        """Only OpenGL runs any other kind of shader."""
        return bool(self.api) or not self.words.isdisjoint(("local_size_x", "local_size_y", "local_size_z"))

    @cached_property
    def is_one_dimensional(self) -> bool | None:
        """None where the text does not tell."""
        return all(
            self._tokens[place + 1 : place + 3] == [".", "x"]
            for place, token in enumerate(self._tokens)
            if token in ("gl_GlobalInvocationID", "gl_WorkGroupID")
        )

    @property
    def is_es(self) -> bool:
        return self.version.endswith(("es", "300"))

    @property
    def has_low_precision(self) -> bool:
        return not self.words.isdisjoint(("mediump", "lowp"))

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(self._tokens)

    @cached_property
    def measured(self) -> frozenset[str] | None:
        """The variables whose `.length()` is asked for. None if a macro hides which they are."""
        found = frozenset(_LENGTH.findall(self.code))
        macros = " ".join(re.findall(r"#\s*define(?:\\\n|.)*", self.code))
        is_hidden = _LENGTH.search(macros) or not found.isdisjoint(re.findall(r"define\s+(\w+)", macros))
        return None if is_hidden or (not found and re.search(r"\.\s*length\s*\(", self.code)) else found

    @cached_property
    def _bare_variables(self) -> list[re.Match[str]]:
        """The plain local variables that are declared without a value."""
        return self._locals(_BARE_VARIABLE)

    def _locals(self, declaration: re.Pattern[str]) -> list[re.Match[str]]:
        def is_local(place: int) -> bool:
            before, count = self.code[:place], 1
            while count:
                before, count = re.subn(r"\{[^{}]*\}", ";", before)
            return before.partition("{")[0].rstrip().endswith(")") and "{" in before

        return [
            found
            for found in islice(declaration.finditer(self.code), _MAX_VARIABLES)
            if is_local(found.start())
        ]

    def with_mediump_rounded(self) -> str:
        """Each local variable that is declared mediump, with a value, goes through tp_half."""
        code = self.code
        for found in reversed(self._locals(_MEDIUMP_VARIABLE)):
            code = f"{code[: found.end()]} {found[1]} = tp_half({found[1]});{code[found.end() :]}"
        return code

    @property
    def unset_variables(self) -> list[str]:
        return list(dict.fromkeys(found[2] for found in self._bare_variables))

    @cached_property
    def unset_accumulators(self) -> list[str]:
        """Those whose first use reads them, as `sum += x` and `top = max(top, x)` do."""
        names = []
        for found in self._bare_variables:
            name, rest = rf"\b{found[2]}\b", self.code[found.end() :]
            first = re.search(name, rest)
            if first and re.match(
                rf"{name}(?:\.\w+|\[[^]]*\])?\s*[-+*/]=|{name}\s*=[^=;][^;]*{name}", rest[first.start() :]
            ):
                names.append(found[2])
        return names

    def with_first_values(self, names: Collection[str], value: int) -> str:
        code = self.code
        for found in reversed(self._bare_variables):
            if found[2] in names:
                code = f"{code[: found.end() - 1]} = {found[1]}({value});{code[found.end() :]}"
        return code

    def mentions(self, name: str) -> bool:
        """Of `light.colour` or `taps[2]`, the first word counts."""
        return re.split(r"[.[]", name)[0] in self.words

    def defines(self, function: str) -> bool:
        return bool(re.search(rf"\w\s+{function}\s*\([^)]*\)\s*{{", self.code))

    def result_type(self, function: str) -> str:
        """Empty unless it is a plain vector."""
        found = re.search(rf"\b([iu]?vec4)\s+{function}\s*\(", self.code)
        return found[1] if found else ""

    def needs_uniform(self, name: str) -> bool:
        """Whether the code uses it, and leaves its declaration to texpack."""
        return name in self.words and not any(
            name in (each.name, each.instance) for each in self.declarations if "uniform" in each.qualifiers
        )

    def header(self, default: Dialect) -> str:
        """The lines that must come before any code: the user's own, if there are any."""
        version, _, precisions = HEADERS["300 es" if self.is_es else default].partition("\n")
        return f"{self.version or version}\n{self.extensions}{precisions}"

    @property
    def extensions(self) -> str:
        """One that is required may stand in a branch of the preprocessor that is not taken."""
        return "".join(
            re.sub(r"\brequire\b", "enable", line) + "\n" for line in _EXTENSION.findall(self.code)
        )

    def as_complete_shader(self) -> tuple[str, int]:
        """ES allows nothing before #version. Gives the text, and the line at which the user's begins."""
        version = self.version or HEADERS["330"].strip()
        return f"{version}\n{_VERSION.sub('', self.code, 1)}", 2

    def with_guards(self) -> tuple[str, int] | None:
        """The same, with a stray read or write meeting poison. None if it can make none."""
        arrays = (
            set(_OPEN_ARRAY.findall(self.body)) if self.is_compute and self.measured == frozenset() else set()
        )
        if not arrays and self.words.isdisjoint(("texelFetch", "texelFetchOffset", "imageLoad")):
            return None
        body = self.body
        for name in sorted(arrays):
            body = with_indices(
                body, rf"(?:\b\w+\s*\.\s*)?\b{name}", "min(uint({index}), uint({array}.length() - 1))"
            )
        version = self.version if self.is_es or self.version_number > 330 else "#version 330"
        prelude = f"{version}\n{self.extensions}{files.read('kernel/guards.glsl')}"
        return prelude + body, prelude.count("\n") + 1

    @property
    def untried(self) -> list[str]:
        """What a run of this text cannot show."""
        untried = [f"other drivers' {ROUNDING}"] if self.rounds_halves_either_way else []
        if any(word in ("shared", "workgroup") or "subgroup" in word.lower() for word in self.words):
            untried.append("missing barriers, stray indices in shared memory, and other sizes of subgroup")
        return untried

    @cached_property
    def rounds_halves_either_way(self) -> bool:
        return bool(re.search(r"\bround\s*\(", self.code)) and not self.defines("round")

    def place(self, line: int) -> str:
        return f"line {line}"

    def explain(self, error: CompileError, first_line: int, headline: str) -> CompileError:
        """A back end's error, with the user's own line numbers and lines."""
        lines, first_by_line = self.source.split("\n"), dict[int, str]()
        for line, message in error.complaints:  # A line's later errors mostly follow from its first.
            first_by_line.setdefault(line - first_line + 1, message)
        complaints = list(first_by_line.items())[:_MAX_ERRORS]
        told = [
            f"{self.place(number)}: {message}\n    {lines[number - 1].strip()}"
            if 1 <= number <= len(lines)
            else f"{'at the end' if number > 0 else 'in the accessors'}: {message}"
            for number, message in complaints
        ]
        return CompileError("\n".join([headline, *(told or [error.problem])]), error.hint, complaints)
