"""Turns WGSL that has compiled into SPIR-V for the checker, with the user's own lines and names.

No driver sees the result, so it has only what the checker reads.
"""

from __future__ import annotations

from collections.abc import Mapping

from ....errors import CannotCheck
from ....storage import Array
from ...spirv.assembly import Assembly
from ..parsing import Node, words_of
from .builder import Lowered
from .expressions import Expressions, attribute
from .operators import as_type
from .statements import Statements

_BUILT_INS = {"subgroup_invocation_id": "SubgroupLocalInvocationId"}  # The others differ only in their case.


def lowered(module: Node, overrides: Mapping[str, Array]) -> tuple[Assembly, dict[str, str]]:
    """With the name of each variable, by id."""
    expressions, done = Expressions(module, overrides), set[str]()
    entry = next(
        each
        for each in module.children_of_kind("function")
        if attribute(each.children[0], "compute") is not None
    )
    try:
        expressions.callee(entry.children[1])
        while name := next((name for name in expressions.callees if name not in done), None):
            done.add(name)
            Statements(expressions, expressions.callees[name]).lower()
        _wrap(expressions, entry)
    except RecursionError:
        raise CannotCheck("code that is nested so deeply") from None
    return expressions.builder.finish(), {term.id: str(name) for name, term in expressions.variables.items()}


def _wrap(expressions: Expressions, entry: Node) -> None:
    """SPIR-V's entry point takes no arguments."""
    builder, (attributes, name, parameters, *_) = expressions.builder, entry.children
    expressions.is_in_function, builder.line = False, name.line
    expressions.scope.clear()
    builder.start_function(id := builder.new_id(), None)
    builder.start_block()
    for variable, initial in expressions.first_values.items():
        reference = expressions.variables[variable]
        builder.do("OpStore", reference, as_type(builder, expressions.value(initial), reference.type))
    arguments = [_argument(expressions, each) for each in parameters.children]
    builder.emit("OpFunctionCall", None, expressions.callee(name).id, *arguments)
    builder.do("OpReturn")
    sides = [*map(expressions.whole, attribute(attributes, "workgroup_size") or ()), 1, 1][:3]
    builder.annotate("OpEntryPoint", "GLCompute", id, '"main"')
    builder.annotate("OpExecutionMode", id, "LocalSize", *sides)


def _argument(expressions: Expressions, field: Node) -> Lowered:
    attributes, _, declared = field.children
    of = expressions.type(declared)
    if not (marks := attribute(attributes, "builtin")):
        struct = expressions.declared[declared.children[0]]
        while struct.data == "alias":
            struct = expressions.declared[struct.children[1].children[0]]
        return expressions.builder.composite(
            of, [_argument(expressions, each) for each in struct.children[1:]]
        )
    (name,) = words_of(Node("arguments", marks))
    variable = expressions.global_variable(name, of, "Input")
    expressions.builder.annotate(
        "OpDecorate", variable.id, "BuiltIn", _BUILT_INS.get(name) or name.title().replace("_", "")
    )
    return expressions.loaded(variable)
