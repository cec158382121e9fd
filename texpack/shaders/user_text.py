"""UserText: the little that texpack must know of a user's GLSL before the driver compiles it."""

from __future__ import annotations

import re
from functools import lru_cache

from ..errors import InputError
from .files import HEADERS, Dialect

MAX_CHARACTERS = 1 << 20

_COMMENT = re.compile(r"//(?:\\\n|[^\n])*|/\*.*?(?:\*/|\Z)", re.DOTALL)
# A directive goes on through a comment of several lines, so those line breaks move to its end.
_COMMENT_OR_DIRECTIVE = re.compile(
    rf"^[ \t]*#(?:{_COMMENT.pattern}|[^\n])*|{_COMMENT.pattern}", re.DOTALL | re.MULTILINE
)
_VERSION = re.compile(r"^[ \t]*#[ \t]*version[ \t]+([0-9]{1,4})[^\n]*", re.MULTILINE)
_EXTENSION = re.compile(r"^[ \t]*#[ \t]*extension\b[^\n]*", re.MULTILINE)
_LINE = re.compile(r"^[ \t]*#[ \t]*line\b[^\n]*", re.MULTILINE)
_PRECISION = r"(?:\w+\s+)?"  # or a macro for one
# Mesa writes 0:12(5), NVIDIA 0(12), and AMD, Apple and ANGLE write ERROR: 0:12.
_LOGGED_LINE = re.compile(r"^(?:(ERROR|WARNING): )?[0-9]+(?::([0-9]+)(?:\([0-9]+\))?|\(([0-9]+)\)) ?: ?(.*)")
_MAX_ERRORS = 5


class UserText:
    """`code` is the source with its comments blanked out, line for line."""

    def __init__(self, source: str) -> None:
        if len(source) > MAX_CHARACTERS:
            raise InputError(f"The shader has {len(source)} characters, and the limit is {MAX_CHARACTERS}.")
        self.source = re.sub(r"\r\n?", "\n", source.removeprefix("\ufeff"))
        self.code = _COMMENT_OR_DIRECTIVE.sub(
            lambda part: _COMMENT.sub(" ", part[0]) + "\n" * part[0].count("\n"), self.source
        )
        self.code = _LINE.sub("", self.code)  # Errors are told by the lines of the string.
        if odd := re.search("[\0\ud800-\udfff]", self.code):
            raise InputError(f"The shader holds {odd[0]!a}. Was its file read with the wrong encoding?")
        version = _VERSION.search(self.code)
        self.version = version[0].strip() if version else ""
        if version and int(version[1]) < 130:
            raise InputError(f"`{self.version}` is too old. texpack runs GLSL 1.30 and ES 3.00, and later.")
        self.body = _EXTENSION.sub("", _VERSION.sub("", self.code, 1))

    @staticmethod
    @lru_cache(maxsize=64)
    def of(source: str) -> UserText:
        return UserText(source)

    @property
    def is_compute(self) -> bool:
        return bool(re.search(r"\blocal_size_[xyz]\b", self.code))

    @property
    def is_one_dimensional(self) -> bool:
        return not re.search(r"\bgl_(?:GlobalInvocationID|WorkGroupID)\b(?!\s*\.x\b)", self.code)

    def mentions(self, name: str) -> bool:
        """Of `light.colour` or `taps[2]`, the first word counts."""
        return bool(re.search(rf"\b{re.escape(re.split(r'[.[]', name)[0])}\b", self.code))

    def defines(self, function: str) -> bool:
        return bool(re.search(rf"\w\s+{function}\s*\([^)]*\)\s*{{", self.code))

    def declaration_of(self, name: str) -> str:
        """The statement that declares this uniform, with its qualifiers."""
        for statement in re.split("[;{}]", self.code):
            if re.search(r"\buniform\b", statement) and re.search(
                rf"[\s,]{re.escape(name)}\s*(?:[,=[]|$)", statement
            ):
                return statement
        return ""

    def image_format_of(self, name: str) -> str | None:
        found = re.search(r"\br(?:gba|g)?(?:8|16|32)\w*", self.declaration_of(name).partition("uniform")[0])
        return found[0] if found else None

    def needs_uniform(self, name: str) -> bool:
        is_a_block = re.search(rf"\buniform\s+{re.escape(name)}\s*{{", self.code)
        return (
            name.isidentifier() and self.mentions(name) and not is_a_block and not self.declaration_of(name)
        )

    def block_of(self, name: str) -> str:
        """The buffer block that has this name, instance or member. Only the first is known to GL."""
        for block, members, instance in re.findall(r"\bbuffer\s+(\w+)\s*{([^}]*)}\s*(\w*)", self.code):
            if name in (block, instance) or (not instance and name in re.findall(r"(\w+)\s*[;[]", members)):
                return str(block)
        return name

    def element_type_of(self, block: str) -> str:
        """Of a buffer block that holds one array without a size."""
        found = re.search(
            rf"\bbuffer\s+{re.escape(block)}\s*{{\s*{_PRECISION}(\w+)\s+\w+\s*\[\s*\]", self.code
        )
        return found[1] if found else ""

    def varyings(self) -> list[tuple[str, str]]:
        found = re.findall(
            rf"\b(?:in|varying)\s+{_PRECISION}(vec[234])\s+(\w+(?:\s*,\s*\w+)*)\s*;", self.code
        )
        return list(dict.fromkeys((kind, n.strip()) for kind, names in found for n in names.split(",")))

    def odd_varying(self) -> str | None:
        """One that is not a vector of floats. It may be left out by the preprocessor, if that is used."""
        found = re.search(rf"\bin\s+{_PRECISION}(?:float|u?int|[iu]vec[234]|mat\w+)\s+\w+\s*;", self.code)
        return found[0] if found and not re.search(r"#\s*if", self.code) else None

    def location_of(self, varying: str) -> str:
        found = re.search(rf"(layout\s*\([^)]*\)\s*)in\s+{_PRECISION}\w+\s+{varying}\s*;", self.code)
        return found[1] if found else ""

    def output_types(self) -> list[str]:
        """There may be several, in branches of the preprocessor."""
        return re.findall(rf"\bout\s+{_PRECISION}([iu]?vec[234]|float|u?int)\s+\w+\s*;", self.code)

    def header(self, default: Dialect) -> str:
        """The lines that must come before any code: the user's own, if there are any."""
        version, _, precisions = HEADERS[
            "300 es" if self.version.endswith(("es", "300")) else default
        ].partition("\n")
        # One that is required may stand in a branch of the preprocessor that is not taken.
        extensions = (re.sub(r"\brequire\b", "enable", line) for line in _EXTENSION.findall(self.code))
        return "\n".join([self.version or version, *extensions, precisions])

    def as_complete_shader(self) -> tuple[str, int]:
        """ES allows nothing before #version. Gives the text, and the line at which the user's begins."""
        version = self.version or HEADERS["330"].strip()
        return f"{version}\n{_VERSION.sub('', self.code, 1)}", 2

    def explain(self, log: str, first_line: int) -> str:
        """A driver's log, with the user's own line numbers and lines."""
        lines, said = self.source.split("\n"), dict[int, str]()
        for found in filter(None, map(_LOGGED_LINE.match, log.splitlines())):
            number, message = int(found[2] or found[3]) - first_line + 1, found[4]
            if found[1] == "WARNING" or message.startswith("warning"):
                continue
            message = message.removeprefix("error: ").removesuffix("; candidates are:")
            if 1 <= number <= len(lines):  # A line's later errors mostly follow from its first.
                said.setdefault(number, f"line {number}: {message}\n    {lines[number - 1].strip()}")
            else:
                said.setdefault(number, f"{'at the end' if number > 0 else 'in the accessors'}: {message}")
        return "\n".join([*said.values()][:_MAX_ERRORS]) or log.strip()
