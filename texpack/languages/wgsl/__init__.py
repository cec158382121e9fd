"""WGSL. It is held to the rules of browsers, which reject more than wgpu does."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from ..._support.files import decode
from ...errors import CompileError, InputError
from ...layouts.planning import Plan
from ...shaders.files import Dialect as GlslVersion
from ...storage import Array
from ..base import SPIRV_MAGIC, Checkable, Facts, Module, Shader, Source, first_word
from ..places import Place, places_of
from . import rewrites
from .facts import facts_of
from .lowering import lowered
from .parsing import Node, parse
from .portability import require_portable
from .preprocessing import LINE_MARK, preprocessed
from .text import WgslText

_ORIGIN = "\n// from "  # A last comment keeps the file's name, for errors.


def expand(source: Source) -> str:
    data = source.read()
    if isinstance(data, bytes) and data.startswith(SPIRV_MAGIC):
        raise InputError("The source is SPIR-V, which takes dialect='vulkan'.")
    text = preprocessed(data if isinstance(data, str) else decode(data), source) + (
        f"{_ORIGIN}{str(source.file)!r}" if source.file else ""
    )
    whole = WgslModule(text, source)
    try:
        require_portable(whole.wgsl.code)
    except CompileError as error:
        raise whole.explain(error, "The kernel does not compile in a browser:") from None
    return rewrites.with_one_entry(whole.wgsl, source.entry_point)


def load(text: str, source: Source) -> WgslModule:
    return WgslModule(text, source)


class WgslModule(Module):
    def __init__(self, text: str, source: Source) -> None:
        self.wgsl = WgslText(text)
        super().__init__(self.wgsl.source, source)

    def _find_facts(self) -> Facts:
        return facts_of(self.wgsl, self._tree)

    def declares(self, name: str) -> bool:
        return first_word(name) in self.wgsl.words

    def shaders(
        self,
        inputs: Mapping[str, Plan],
        outputs: Mapping[str, Plan],
        uniforms: Mapping[str, Any],
        version: GlslVersion,
    ) -> list[Shader]:
        return [Shader(self.wgsl.code, tuple(outputs))]

    def probed(self, shader: Shader) -> Shader:
        return shader._replace(text=self._probed)

    def for_checker(self, constants: Mapping[str, Array]) -> Checkable:
        assembly, bindings = lowered(self._tree, constants)
        return Checkable(assembly, {}, bindings, lambda _, line: self.place(line))

    def place(self, line: int) -> Place:
        if self.text.startswith(LINE_MARK):
            return places_of(self.text)[line - 1]
        _, has_file, file = self.text.rpartition(_ORIGIN)
        is_named = has_file and re.fullmatch(r"""['"].*['"]""", file)
        return super().place(line)._replace(file=file[1:-1] if is_named else "")

    @cached_property
    def _tree(self) -> Node:
        return parse(self.wgsl.code)

    @cached_property
    def _probed(self) -> str:
        return rewrites.with_loop_probe(self.wgsl)
