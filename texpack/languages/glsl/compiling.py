"""Compiles an OpenGL compute shader for the checker."""

from __future__ import annotations

from ..spirv import tools
from ..spirv.assembly import Assembly
from ..spirv.scopes import with_variables_in_loops
from .text import VERSION, GlslText


def compiled(text: GlslText) -> tuple[Assembly, dict[str, str]]:
    """With the name that a driver gives each variable's binding, by id. The user's text begins on line 2."""
    code = VERSION.sub("#version 450", text.with_version_first(), 1)
    assembly, bindings = Assembly.of(tools.disassemble(tools.compile_for_opengl(code))), {}
    for variable in assembly.declared("OpVariable"):
        named = variable if variable.operands[1] == "UniformConstant" else assembly.pointee(variable.id)
        if name := assembly.names.get((named.id,)):
            bindings[variable.id] = name
    return with_variables_in_loops(assembly, code.split("\n")), bindings
