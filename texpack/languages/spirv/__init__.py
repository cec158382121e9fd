"""SPIR-V, and Vulkan GLSL, which is compiled at once and from then on is only SPIR-V."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from ..._support.files import decode
from ...errors import CompileError, InputError, amended
from ...layouts.planning import Plan
from ...shaders.files import Dialect as GlslVersion
from ...storage import Array
from ..base import SPIRV_MAGIC, Checkable, Facts, Module, Shader, Source, first_word
from ..glsl.text import GlslText
from ..places import Place, places_of
from . import includes, rewrites, tools
from .assembly import Assembly, with_own_lines
from .facts import facts_of
from .reflection import SpirvInterface
from .scopes import with_variables_in_loops

_UNDECLARED = re.compile(r"'([A-Z][A-Z0-9_]+)' *: *(?:undeclared|no matching)")
_AS_A_TYPE = re.compile(r"\b([A-Z][A-Z0-9_]+)\s+[A-Za-z_]")


def expand(source: Source) -> str:
    data, file = source.read(), source.file
    if isinstance(data, str) or not (
        SPIRV_MAGIC.startswith(data[:4] or b"-") or (file and file.suffix == ".spv")
    ):
        text = data if isinstance(data, str) else decode(data)
        if not text.startswith(tools.HEADER):
            return includes.self_contained(text, source)
        data = tools.assemble(text)
    if source.defines:
        raise InputError("The source is SPIR-V, which takes no defines=.", option="defines")
    tools.validate(data)
    return tools.disassemble(data)


def load(text: str, source: Source) -> SpirvModule:
    return SpirvModule(text, source)


class SpirvModule(Module):
    """Its text is a disassembly, or preprocessed GLSL."""

    def __init__(self, text: str, source: Source) -> None:
        super().__init__(text, source)
        self.assembly = Assembly.of(text if text.startswith(tools.HEADER) else self._compile())

    def _compile(self) -> str:
        if (place := self.text.find("<bad token>")) >= 0:
            line = self.text.count("\n", 0, place) + 1
            raise InputError(f"{self.place(line)} has a character that GLSL does not allow.")
        glsl = GlslText(self.text)
        if "gl_FragCoord" in glsl.words or not glsl.defines("main"):
            raise InputError("A Vulkan kernel is a complete compute shader, with `void main()`.")
        try:
            return tools.disassemble(tools.compile_glsl(glsl.code))
        except CompileError as error:
            raise amended(
                self.explain(error, "The kernel does not compile:"), hint=self._lacking_macro(error)
            ) from None

    def _lacking_macro(self, error: CompileError) -> str:
        """A name in capitals that the first error names, or that stands there in the place of a type."""
        for line, message in error.complaints[:1]:
            code = "".join(self.lines[line - 1 : line])
            as_types = _AS_A_TYPE.findall(code) if "syntax error" in message else []
            for name in (*_UNDECLARED.findall(message), *as_types):
                if not re.search(rf"\bstruct\s+{name}\b", self.text):
                    return f"{name} is not defined. If the build gives it as a macro, pass it in defines=."
        return ""

    def _find_facts(self) -> Facts:
        return facts_of(self.assembly)

    def declares(self, name: str) -> bool:
        return first_word(name) in self._global_names

    def shaders(
        self,
        inputs: Mapping[str, Plan],
        outputs: Mapping[str, Plan],
        uniforms: Mapping[str, Any],
        version: GlslVersion,
    ) -> list[Shader]:
        return [Shader(self._plain, tuple(outputs))]

    def probed(self, shader: Shader) -> Shader:
        return shader._replace(text=self._probed)

    def for_checker(self, constants: Mapping[str, Array]) -> Checkable:
        names = self._binding_names
        given = {id: constants[name] for id, name in names.items() if name in constants}
        if not self.text.startswith(tools.HEADER):
            return Checkable(self._scoped, given, names, self._locate)
        if any(each.op == "OpLine" for each in self.assembly.reached):
            return Checkable(self.assembly, given, names, self.assembly.place)
        numbered = Assembly(with_own_lines(self.text), self.assembly.version)
        return Checkable(
            numbered, given, names, lambda _, line: self.place(line)._replace(file="spirv-dis --raw-id")
        )

    def place(self, line: int) -> Place:
        return self._places[line - 1]

    def _locate(self, file: str, line: int) -> Place:
        """A failure file keeps only `text`, and the files may have changed since."""
        place = self.place(line)
        return place if self.source.given == self.text else includes.as_written(place, self.source)

    @cached_property
    def _scoped(self) -> Assembly:
        return with_variables_in_loops(self.assembly, GlslText(self.text).code.split("\n"))

    @cached_property
    def _places(self) -> list[Place]:
        return places_of(self.text)

    @cached_property
    def _binding_names(self) -> dict[str, str]:
        return SpirvInterface(self.assembly).binding_names

    @cached_property
    def _global_names(self) -> set[str]:
        ids = {each.id for each in self.assembly.globals}
        return {name for key, name in self.assembly.names.items() if key[0] in ids}

    @cached_property
    def _plain(self) -> str:
        return str(self.assembly)

    @cached_property
    def _probed(self) -> str:
        return str(rewrites.with_loop_probe(self.assembly))
