"""GLSL for OpenGL and WebGL. Only the driver compiles it, so its facts come from its tokens."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any

from ...errors import InputTypeError
from ...layouts.planning import Plan
from ...shaders.files import Dialect as GlslVersion
from ...storage import Array, DType
from ..base import SPIRV_MAGIC, Checkable, Facts, Module, Shader, Source, first_word
from ..bindings import numbers_of
from . import accessors, rewrites
from .facts import facts_of
from .text import GlslText


def expand(source: Source) -> str:
    if isinstance(source.given, bytes) and source.given.startswith(SPIRV_MAGIC):
        raise InputTypeError("The source is SPIR-V, and a kernel is GLSL text.", "Pass dialect='vulkan'.")
    if not isinstance(source.given, str):
        raise InputTypeError(
            f"A kernel is GLSL text, not {source.given!r:.80}.", "Read a file with Path.read_text()."
        )
    return source.given


@lru_cache(maxsize=64)
def load(text: str, source: Source) -> GlslModule:
    return GlslModule(text, source)


class GlslModule(Module):
    def __init__(self, text: str, source: Source) -> None:
        self._glsl = GlslText.of(text)
        super().__init__(self._glsl.source, source)

    def _find_facts(self) -> Facts:
        return facts_of(self._glsl, is_tfjs=self.source.dialect == "tfjs")

    def declares(self, name: str) -> bool:
        """A kernel with accessors need not declare its uniforms, so a use counts too."""
        return first_word(name) in self._glsl.words

    def shaders(
        self,
        inputs: Mapping[str, Plan],
        outputs: Mapping[str, Plan],
        uniforms: Mapping[str, Any],
        version: GlslVersion,
    ) -> list[Shader]:
        if not self.facts.has_accessors:
            return [Shader(self._glsl.with_version_first(), tuple(outputs), first_line=2)]
        return [
            accessors.assemble(
                self._glsl,
                self.source.dialect,
                inputs,
                (name, plan),
                uniforms,
                version,
                _entry(name, outputs),
            )
            for name, plan in outputs.items()
        ]

    def probed(self, shader: Shader) -> Shader:
        return shader._replace(text=rewrites.with_loop_probe(shader.text))

    def for_checker(self, constants: Mapping[str, Array]) -> Checkable:
        from .compiling import compiled  # It loads all of SPIR-V, which OpenGL's other users do not need.

        assembly, bindings = compiled(self._glsl)
        return Checkable(assembly, {}, bindings, lambda _, line: self.place(line - 1))

    def guarded(self, shader: Shader) -> Shader | None:
        guarded = None if self.facts.has_accessors else rewrites.with_guards(self._glsl, self.facts)
        return guarded and shader._replace(text=guarded[0], first_line=guarded[1])

    def with_first_values(self, variables: Collection[str], value: int) -> Module:
        return load(rewrites.with_first_values(self._glsl, variables, value), self.source)

    def at_half_precision(self) -> Module:
        return load(rewrites.as_es(self._glsl), self.source)

    def at_full_precision(self) -> Module:
        return load(rewrites.in_highp(self.text), self.source)

    def result_type(self, output: str, outputs: Collection[str]) -> DType | None:
        found = re.search(rf"\b([iu]?vec4)\s+{_entry(output, outputs)}\s*\(", self._glsl.code)
        return numbers_of(found[1])[0] if found else None


def _entry(output: str, outputs: Collection[str]) -> str:
    """With accessors, each of several outputs has a function of its own."""
    return f"compute_{output}" if len(outputs) > 1 else "compute"
