"""The shader that dequantises a block format.

It runs the declared expressions as they stand, where the CPU reference goes by the bits that they were found
to gather. So each checks the other.
"""

from __future__ import annotations

import ast
from collections.abc import Sequence

from ..layouts.blocks import expressions
from ..layouts.blocks.formats import BlockFormat, Factor
from ..layouts.blocks.places import field_places, grid_of
from ..layouts.shapes import Shape
from . import files


def dequantiser(form: BlockFormat, dialect: files.Dialect) -> str:
    assert form.code is not None

    def product(factors: Sequence[Factor]) -> str:
        return " * ".join(_number(each, form) for each in factors) or "0.0"

    value = f"{product(form.scales)} * ({product([form.code])} - {product([form.zero] if form.zero else [])})"
    value += f" {'+' if form.sign > 0 else '-'} {product(form.offsets)}" if form.offsets else ""
    tables = (
        f"const float {_table(each, form)}[] = float[]({', '.join(map(repr, each.levels.tolist()))});"
        for each in form.factors
        if each.levels is not None and not each.is_counted
    )
    parts = {
        "field_count": len(form.fields),
        "values": form.values,
        "tables": "\n".join(tables),
        "value": value,
    }
    return files.compose("blocks.frag", dialect, **parts)


def uniforms_for(form: BlockFormat, shape: Shape) -> dict[str, object]:
    places = field_places(form, shape).values()
    return {
        "row_length": shape[-1],
        "rows": grid_of(form, shape).rows,
        "starts": [each.start for each in places],
        "steps": [each[1:] for each in places],
    }


def _table(factor: Factor, form: BlockFormat) -> str:
    return f"levels{form.factors.index(factor)}"


def _number(factor: Factor, form: BlockFormat) -> str:
    name = factor.quantity.name
    code = _as_glsl(expressions.parse(dict(form.parts).get(name, name)), form)
    if factor.levels is None:
        return f"{'from_half' if factor.quantity.width == 16 else 'uintBitsToFloat'}({code})"
    if not factor.is_counted:
        return f"{_table(factor, form)}[{code}]"
    return (
        f"float(int({code} ^ 128u) - 128)"
        if factor.quantity.kind == "i"
        else f"(float({code}) + {factor.levels[0]})"
    )


def _as_glsl(node: ast.expr, form: BlockFormat) -> str:
    """In unsigned integers."""

    def item(name: str, index: str) -> str:
        number = [each.name for each in form.fields].index(name)
        return f"item({number}, {form.fields[number].bits}u, {index})"

    match node:
        case ast.Constant(value=int(number)):
            return f"{number:d}u"
        case ast.Name(id=name):
            return name if name == "i" else item(name, "0u")
        case ast.Subscript(value=ast.Name(id=name), slice=index):
            return item(name, _as_glsl(index, form))
        case ast.Call(args=[inner]):
            return _as_glsl(inner, form)
        case ast.UnaryOp(operand=inner):
            return f"(0u - {_as_glsl(inner, form)})"
        case ast.BinOp(left=left, op=op, right=right) | ast.Compare(left=left, ops=[op], comparators=[right]):
            return (
                f"uint({_as_glsl(left, form)} {expressions.OPERATORS[type(op)][0]} {_as_glsl(right, form)})"
            )
    assert isinstance(node, ast.IfExp)
    return (
        f"({_as_glsl(node.test, form)} != 0u ? {_as_glsl(node.body, form)} : {_as_glsl(node.orelse, form)})"
    )
