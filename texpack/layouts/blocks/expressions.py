"""The expressions in which a block format is declared. They are Python's, but / divides as C does."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ...errors import PatternError

MAX_CHARACTERS = 500
OPERATORS: dict[type[ast.AST], tuple[str, Callable[[Any, Any], Any]]] = {
    ast.Add: ("+", operator.add),
    ast.Sub: ("-", operator.sub),
    ast.Mult: ("*", operator.mul),
    ast.Div: ("/", operator.floordiv),
    ast.FloorDiv: ("/", operator.floordiv),
    ast.Mod: ("%", operator.mod),
    ast.LShift: ("<<", operator.lshift),
    ast.RShift: (">>", operator.rshift),
    ast.BitAnd: ("&", operator.and_),
    ast.BitOr: ("|", operator.or_),
    ast.BitXor: ("^", operator.xor),
    ast.Lt: ("<", operator.lt),
    ast.LtE: ("<=", operator.le),
    ast.Gt: (">", operator.gt),
    ast.GtE: (">=", operator.ge),
    ast.Eq: ("==", operator.eq),
}

# A name's value, or with an index that of its item. `is_taken` is false in a branch that is not.
Lookup = Callable[[str, Any, Any], Any]


def parse(text: object) -> ast.expr:
    if not isinstance(text, str) or len(text) > MAX_CHARACTERS:
        raise PatternError(f"An expression is text of up to {MAX_CHARACTERS} characters; got {text!r:.80}.")
    try:
        return ast.parse(text.strip(), mode="eval").body
    except (MemoryError, RecursionError, SyntaxError, ValueError):
        raise PatternError(f"Cannot read the expression {text!r}.", "Write it as in Python.") from None


def names_in(node: ast.expr) -> list[str]:
    return list(dict.fromkeys(each.id for each in ast.walk(node) if isinstance(each, ast.Name)))


def evaluate(node: ast.expr, lookup: Lookup, is_taken: Any = True) -> Any:
    """On arrays, for all the values of a block at once."""

    def inner(part: ast.expr, is_taken: Any = is_taken) -> Any:
        return evaluate(part, lookup, is_taken)

    match node:
        case ast.Constant(value=int(number)) if number < 2**32:
            return np.int64(number)
        case ast.Name(id=name):
            return lookup(name, None, is_taken)
        case ast.Subscript(value=ast.Name(id=name), slice=index):
            return lookup(name, inner(index), is_taken)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -inner(operand)
        case ast.BinOp(left=ast.Constant(value=2), op=ast.Pow(), right=exponent):
            return 2.0 ** inner(exponent)
        case ast.BinOp(left=left, op=op, right=right) | ast.Compare(left=left, ops=[op], comparators=[right]):
            if type(op) in OPERATORS:
                return OPERATORS[type(op)][1](inner(left), inner(right))
        case ast.IfExp(test=test, body=body, orelse=other):
            holds = inner(test) != 0
            return np.where(holds, inner(body, is_taken & holds), inner(other, is_taken & ~holds))
    raise PatternError(
        f"A block format cannot use {ast.unparse(node)!r}.",
        "It takes whole numbers, names, indexing, C's operators, 2 ** x, and `a if c else b`.",
    )


def tabulate(node: ast.expr, name: str, codes: Any, tables: Mapping[str, tuple[float, ...]]) -> Any:
    """An expression's value for each of the codes that `name` may have."""

    def lookup(found: str, index: Any, is_taken: Any) -> Any:
        if (found == name) != (index is None):
            raise PatternError(f"In {ast.unparse(node)!r}, only a table takes an index, and it needs one.")
        if index is None:
            return codes
        if (is_taken & ((index < 0) | (index >= len(tables[found])))).any():
            raise PatternError(
                f"{ast.unparse(node)} reaches outside the {len(tables[found])} entries of {found}."
            )
        return np.take(tables[found], index, mode="clip")

    return evaluate(node, lookup)
