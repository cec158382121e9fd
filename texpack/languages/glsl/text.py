"""GlslText: GLSL without its comments, with its version, its extensions and its declarations."""

from __future__ import annotations

import re
from collections import Counter
from functools import cached_property, lru_cache
from itertools import islice

from ...errors import InputError
from ...shaders.files import HEADERS, Dialect
from ..base import as_plain_lines, require_characters
from . import declarations
from .declarations import Declaration

VERSION = re.compile(r"^[ \t]*#[ \t]*version[ \t]+([0-9]{1,4})[^\n]*", re.MULTILINE)
_COMMENT = re.compile(r"//(?:\\\n|[^\n])*|/\*.*?(?:\*/|\Z)", re.DOTALL)
# A directive goes on through a comment of several lines, so those line breaks move to its end.
_COMMENT_OR_DIRECTIVE = re.compile(
    rf"^[ \t]*#(?:{_COMMENT.pattern}|[^\n])*|{_COMMENT.pattern}", re.DOTALL | re.MULTILINE
)
_EXTENSION = re.compile(r"^[ \t]*#[ \t]*extension\b[^\n]*", re.MULTILINE)
_LINE = re.compile(r"^[ \t]*#[ \t]*line\b[^\n]*", re.MULTILINE)
_BARE_VARIABLE = re.compile(r"\b(float|int|uint|[iu]?vec[234])\s+(\w+)\s*;")
_MAX_VARIABLES = 200


class GlslText:
    """`code` is the source without comments, line for line. `body` also lacks the version and extensions."""

    def __init__(self, source: str) -> None:
        self.source = as_plain_lines(source)
        self.code = _COMMENT_OR_DIRECTIVE.sub(
            lambda part: _COMMENT.sub(" ", part[0]) + "\n" * part[0].count("\n"), self.source
        )
        self.code = _LINE.sub("", self.code)  # Errors are told by the lines of the string.
        require_characters(self.code)
        version = VERSION.search(self.code)
        self.version = version[0].strip() if version else ""
        self.version_number = int(version[1]) if version else 330
        if self.version_number < 130:
            raise InputError(f"`{self.version}` is too old. texpack runs GLSL 1.30 and ES 3.00, and later.")
        self.body = _EXTENSION.sub("", VERSION.sub("", self.code, 1))

    @staticmethod
    @lru_cache(maxsize=64)
    def of(source: str) -> GlslText:
        return GlslText(source)

    @cached_property
    def declarations(self) -> list[Declaration]:
        return declarations.parse(self.code)

    @cached_property
    def words(self) -> Counter[str]:
        return Counter(re.findall(r"\w+", self.code))

    @property
    def is_compute(self) -> bool:
        return any(f"local_size_{axis}" in self.words for axis in "xyz")

    @property
    def is_es(self) -> bool:
        return self.version.endswith(("es", "300"))

    @property
    def extensions(self) -> str:
        """None is required, as it may stand in a branch of the preprocessor that is not taken."""
        return "".join(
            re.sub(r"\brequire\b", "enable", line) + "\n" for line in _EXTENSION.findall(self.code)
        )

    @cached_property
    def bare_variables(self) -> list[re.Match[str]]:
        """The type and the name of each plain local variable that is declared without a value."""
        return self.local_declarations(_BARE_VARIABLE)

    def local_declarations(self, declaration: re.Pattern[str]) -> list[re.Match[str]]:
        def is_local(place: int) -> bool:
            before, count = self.code[:place], 1
            while count:
                before, count = re.subn(r"\{[^{}]*\}", ";", before)
            return before.partition("{")[0].rstrip().endswith(")") and "{" in before

        found = islice(declaration.finditer(self.code), _MAX_VARIABLES)
        return [each for each in found if is_local(each.start())]

    def uses(self, name: str) -> bool:
        """Besides declaring it."""
        return self.words[name] > 1

    def defines(self, function: str) -> bool:
        return bool(re.search(rf"\w\s+{function}\s*\([^)]*\)\s*{{", self.code))

    def needs_uniform(self, name: str) -> bool:
        """Whether the code uses it, and leaves its declaration to texpack."""
        return name in self.words and not any(
            name in (each.name, each.instance) for each in self.declarations if "uniform" in each.qualifiers
        )

    def header(self, default: Dialect) -> str:
        """The lines that must come before any code: the user's own, if there are any."""
        version, _, precisions = HEADERS["300 es" if self.is_es else default].partition("\n")
        return f"{self.version or version}\n{self.extensions}{precisions}"

    def with_version_first(self) -> str:
        """ES allows nothing before #version. The user's text then begins on line 2."""
        return f"{self.version or HEADERS['330'].strip()}\n{VERSION.sub('', self.code, 1)}"
