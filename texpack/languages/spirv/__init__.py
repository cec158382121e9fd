"""SPIR-V, and Vulkan GLSL, which is compiled at once and from then on is only SPIR-V."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

from ..._support.files import decode
from ...errors import CompileError, InputError
from ...layouts.planning import Plan
from ...shaders.files import Dialect as GlslVersion
from ..base import SPIRV_MAGIC, Facts, Module, Shader, Source, first_word
from ..glsl.text import GlslText
from . import includes, rewrites, tools
from .assembly import Assembly
from .facts import facts_of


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

    def __init__(self, text: str, source: Source, assembly: Assembly | None = None) -> None:
        super().__init__(text, source)
        self.assembly = assembly or Assembly.of(text if text.startswith(tools.HEADER) else self._compile())
        self._with_first_values: dict[object, Module] = {}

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
            raise self.explain(error, "The kernel does not compile:") from None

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

    def guarded(self, shader: Shader) -> Shader | None:
        return shader._replace(text=self._guarded) if self._guarded else None

    def with_first_values(self, variables: Collection[str], value: int) -> Module:
        if (key := (*variables, value)) not in self._with_first_values:
            changed = rewrites.with_first_values(self.assembly, variables, value)
            self._with_first_values[key] = SpirvModule(self.text, self.source, changed)
        return self._with_first_values[key]

    def place(self, line: int) -> str:
        return includes.origin_of(self.text, line)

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

    @cached_property
    def _guarded(self) -> str:
        return str(rewrites.with_guards(self.assembly, self.facts.measured == frozenset()) or "")
