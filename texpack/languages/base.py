"""The interface that every shading language has."""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from .._support.files import read_bytes
from ..errors import CompileError, InputError, InputTypeError
from ..layouts.planning import Plan
from ..shaders.files import Dialect as GlslVersion
from ..storage import Array, DType
from .places import Place

if TYPE_CHECKING:
    from .spirv.assembly import Assembly

OUTPUT = "output"  # the name of a result that the user has not named; GLSL reserves the word
MAX_CHARACTERS, MAX_BYTES = 1 << 20, 4 << 20
SPIRV_MAGIC = b"\x03\x02\x23\x07"
_SUFFIXES = (".cl", ".comp", ".glsl", ".spv", ".wgsl")
_MAX_ERRORS = 5


@dataclass(frozen=True)
class Source:
    """A shader as the user gave it: text, a path or bytes."""

    given: Any
    dialect: str = "glsl"
    defines: tuple[tuple[str, str], ...] = ()
    include_dirs: tuple[str, ...] = ()
    entry_point: str | None = None
    prelude: str = ""  # what an engine puts before its shaders

    def __post_init__(self) -> None:
        if not isinstance(self.given, str | bytes | os.PathLike):
            raise InputTypeError(f"A kernel is text, a path or the bytes of SPIR-V, not {self.given!r:.80}.")

    @property
    def file(self) -> Path | None:
        is_name = isinstance(self.given, str) and "\n" not in self.given and self.given.endswith(_SUFFIXES)
        return Path(self.given) if is_name or isinstance(self.given, os.PathLike) else None

    def read(self) -> str | bytes:
        return read_bytes(self.file, MAX_BYTES, "a shader") if self.file else self.given


@dataclass(frozen=True, kw_only=True)
class Facts:
    """What the code that an entry point can reach does. Only these decide how a shader is tested."""

    is_compute: bool = True
    has_accessors: bool = False  # texpack wraps it in a main function
    functions: frozenset[str] = frozenset()  # built-in ones, by their usual names: sin, atan, tanh
    rounds_ties_either_way: bool = False
    computes_in_half: bool = False
    rounds_to_half: bool = False  # at least some values, as it does to store them
    has_mediump: bool = False  # which `at_half_precision` makes real
    samples_in_low_precision: bool = False  # unless it says otherwise, as in GLSL ES
    integers: frozenset[int] = frozenset()  # its whole constants
    reads_shapes: bool = False  # through texpack's accessors
    has_long_loops: bool = False
    uses_only_x: bool | None = None  # of its invocation's position; None if the language does not tell
    measured: frozenset[str] | None = frozenset()  # buffers whose length it asks for; None if any may be
    built_ins: frozenset[str] = frozenset()  # the variables that it reads, as SPIR-V names them
    uses_subgroups: bool = False
    unset_variables: tuple[str, ...] = ()  # local ones that start without a value
    unset_accumulators: tuple[str, ...] = ()  # those of them that are read first


class Shader(NamedTuple):
    """What a back end compiles."""

    text: str
    outputs: tuple[str, ...]  # that it writes
    first_line: int = 1  # the line of `text` that is the first of the user's
    samplers: Mapping[str, str] = MappingProxyType({})  # its names for inputs that accessors hide
    uniforms: Mapping[str, Any] = MappingProxyType({})  # texpack's own
    takes_indices: bool = False  # Its accessors fit one rank only.


class Checkable(NamedTuple):
    """A compute shader as the checker takes it."""

    assembly: Assembly
    constants: Mapping[str, Array]  # the specialised values, by id
    bindings: Mapping[str, str]  # the name of each variable's binding, by id
    locate: Callable[[str, int], Place]  # from the operands of an OpLine


class Module(ABC):
    """A user's shader, ready to run. `text` needs no other file, and is what a failure file keeps."""

    def __init__(self, text: str, source: Source) -> None:
        self.text, self.source = text, source

    @cached_property
    def facts(self) -> Facts:
        return self._find_facts()

    @abstractmethod
    def _find_facts(self) -> Facts: ...

    @abstractmethod
    def declares(self, name: str) -> bool:
        """Whether it knows a variable or a member of this name, even if it never uses it."""

    @abstractmethod
    def shaders(
        self,
        inputs: Mapping[str, Plan],
        outputs: Mapping[str, Plan],
        uniforms: Mapping[str, Any],
        version: GlslVersion,
    ) -> list[Shader]:
        """The shaders that together write the outputs."""

    @abstractmethod
    def probed(self, shader: Shader) -> Shader:
        """The shader with the loop probe that loop_probes.py describes."""

    @abstractmethod
    def for_checker(self, constants: Mapping[str, Array]) -> Checkable:
        """`constants` go by the names of their bindings. Raises CannotCheck."""

    def guarded(self, shader: Shader) -> Shader | None:
        """The shader with each stray read meeting poison. None if that changes nothing."""
        return None

    def with_first_values(self, variables: Collection[str], value: int) -> Module:
        return self

    def at_half_precision(self) -> Module:
        return self

    def at_full_precision(self) -> Module:
        return self

    def result_type(self, output: str, outputs: Collection[str]) -> DType | None:
        """Of a kernel with accessors. Any other tells by its bindings."""
        return None

    def place(self, line: int) -> Place:
        """Where a line of `text` came from."""
        return Place("", line, self.lines[line - 1].strip())

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    def explain(self, error: CompileError, headline: str, first_line: int = 1) -> CompileError:
        """A compiler's error, with the user's own line numbers and lines."""
        lines, first_by_line = self.lines, dict[int, str]()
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


class Language(Protocol):
    """The package of a language."""

    def expand(self, source: Source) -> str:
        """The source as one text that needs no other file."""

    def load(self, text: str, source: Source) -> Module: ...


def as_plain_lines(source: str) -> str:
    if len(source) > MAX_CHARACTERS:
        raise InputError(f"The shader has {len(source)} characters, and the limit is {MAX_CHARACTERS}.")
    return re.sub(r"\r\n?", "\n", source.removeprefix("\ufeff"))


def require_characters(code: str) -> None:
    if odd := re.search("[\0\ud800-\udfff]", code):
        raise InputError(f"The shader holds {odd[0]!a}. Was its file read with the wrong encoding?")


def first_word(name: str) -> str:
    """Of `light.colour` or `taps[2]`."""
    return re.split(r"[.[]", name)[0]
