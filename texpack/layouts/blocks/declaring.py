"""Reads the declaration of a block format.

An expression says how a kernel would read a quantity. It is evaluated on blocks that have a single bit set,
which tells where each of the quantity's bits lies, and so how to write it too.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from ..._support.validation import as_choice, as_flag, as_positive
from ...errors import InputError, PatternError
from ...storage import FLOAT32, Array
from . import expressions
from .formats import ARRANGEMENTS, INTERLEAVED, BlockField, BlockFormat, Factor, Quantity

MAX_VALUES, MAX_BYTES = 1024, 1100
_FIELD = re.compile(
    r"(f16|f32|[ui](?:8|16|32)|u[124])\s+([A-Za-z]\w*)\s*(?:\[\s*([1-9][0-9]{0,5})\s*\])?", re.ASCII
)
_FORMULA_HINT = (
    "A formula is as in 'd * (q - 8)', 'd * table[q] + m', '(q - z) * d' or 'd * s * q - dmin * m'."
)
_WIDEST_CODE = 8


def declare_blocks(
    values: int,
    fields: str,
    formula: str,
    parts: Mapping[str, Any],
    *,
    arrangement: str = INTERLEAVED,
    order: Sequence[str] = (),
    pads_rows: bool = False,
    gguf_type: str = "",
) -> BlockFormat:
    if not isinstance(fields, str) or not isinstance(formula, str):
        raise PatternError(f"Fields and a formula are text; got {fields!r:.80} and {formula!r:.80}.")
    plain = tuple(
        (name, part if isinstance(part, str) else _as_table(name, part)) for name, part in parts.items()
    )
    blocks = _declared(as_positive(values, "values"), fields, formula, plain, gguf_type)
    names = tuple(each.name for each in blocks.fields)
    if order and sorted(map(str, order)) != sorted(names):
        raise InputError(f"The order of the fields names each of {', '.join(names)} once; got {order!r:.80}.")
    arrangement = as_choice(arrangement, "arrangement", ARRANGEMENTS)
    if any(each.bits < 8 and (arrangement != "split" or each.length > 1) for each in blocks.fields):
        raise PatternError("A field of less than a byte has one item, and needs arrangement='split'.")
    return replace(
        blocks,
        arrangement=arrangement,
        order=tuple(order) or names,
        pads_rows=as_flag(pads_rows, "pads_rows"),
    )


def _as_table(name: str, numbers: Any) -> tuple[float, ...]:
    is_list = isinstance(numbers, list | tuple | range | np.ndarray) and 0 < len(numbers) <= 256
    if not is_list or not all(
        isinstance(each, int | float | np.number) and np.isfinite(each) for each in numbers
    ):
        raise PatternError(f"{name} is an expression, or a table of up to 256 numbers; got {numbers!r:.80}.")
    return tuple(np.asarray(numbers).tolist())


@lru_cache(maxsize=128)
def _declared(
    values: int, text: str, formula: str, parts: tuple[tuple[str, Any], ...], gguf_type: str
) -> BlockFormat:
    fields = tuple(_fields(text))
    if values > MAX_VALUES or fields[-1].span.stop > MAX_BYTES:
        raise PatternError(f"A block has at most {MAX_VALUES} values and {MAX_BYTES} bytes.")
    names = ["i", "half", *(each.name for each in fields), *dict(parts)]
    if twice := [
        name for name in names if names.count(name) > 1 or not (name.isascii() and name.isidentifier())
    ]:
        raise PatternError(f"The name {twice[0]!r} is taken, or is not made of letters and digits.")
    bare = BlockFormat(
        values, fields, formula, parts, INTERLEAVED, (), False, gguf_type, (), None, None, (), 1
    )
    if gguf_type:
        return replace(bare, scales=tuple(_factor(each, bare) for each in _product(formula) if formula))
    with np.errstate(all="ignore"):
        return _with_formula(bare)


def _fields(text: str) -> Iterator[BlockField]:
    start = 0
    for declared in re.split("[,;]", text.strip(" ,;\n")):
        if not (found := _FIELD.fullmatch(declared.strip())):
            raise PatternError(
                f"Cannot read the field {declared.strip()!r:.80}.",
                "Write them as in 'f16 d, u8 qs[16]'. The types are f16, f32, and u or i with 8, 16 or 32.",
            )
        yield (field := BlockField(found[2], found[1][0], int(found[1][1:]), int(found[3] or 1), start))
        start = field.span.stop


def _with_formula(bare: BlockFormat) -> BlockFormat:
    term, offset, sign = expressions.parse(bare.formula), None, 1
    if isinstance(term, ast.BinOp) and isinstance(term.op, ast.Add | ast.Sub):
        offset, sign = term.right, -1 if isinstance(term.op, ast.Sub) else 1
        term = term.left
    nodes, zero = _product(term), None
    for place, node in enumerate(nodes):
        match node:
            case ast.BinOp(left=ast.Name() as left, op=ast.Sub(), right=ast.Name() as right):
                nodes[place], zero = left, _factor(right, bare)
    *scales, code = _widest_first(nodes, bare)
    offsets = _widest_first(_product(offset), bare) if offset else []
    others = [*scales, *offsets, *([zero] if zero else [])]
    is_sound = (
        code.quantity.group == 1
        and code.levels is not None
        and np.ptp(code.levels) > 0
        and 1 <= len(scales) <= 2
        and len(offsets) <= (0 if zero else 2)
        and all(each.levels is not None for each in (*scales[1:], *offsets[1:]))
        and all(
            each.quantity.group > 1 and not each.quantity.group % scales[-1].quantity.group for each in others
        )
    )
    if not is_sound:
        raise PatternError(
            f"{bare.formula!r} is not a code for each value, times scales that values share.", _FORMULA_HINT
        )
    used = np.concatenate([each.quantity.bits.ravel() for each in (code, *others)])
    if (counts := np.bincount(used)).max() > 1:
        byte, bit = divmod(int(counts.argmax()), 8)
        raise PatternError(
            f"Bit {bit} of byte {byte}, in {bare.field_at(byte).name}, is read for two purposes."
        )
    return replace(bare, scales=tuple(scales), code=code, zero=zero, offsets=tuple(offsets), sign=sign)


def _product(term: ast.expr | str) -> list[ast.expr]:
    if isinstance(term, str):
        return _product(expressions.parse(term)) if term else []
    if isinstance(term, ast.BinOp) and isinstance(term.op, ast.Mult):
        return [*_product(term.left), term.right]
    return [term]


def _widest_first(nodes: list[ast.expr], bare: BlockFormat) -> list[Factor]:
    factors = (_factor(each, bare) for each in nodes)
    return sorted(factors, key=lambda each: (-each.quantity.group, each.levels is not None))


def _factor(node: ast.expr, bare: BlockFormat) -> Factor:
    tables = {name: part for name, part in bare.parts if not isinstance(part, str)}
    if len(names := [name for name in expressions.names_in(node) if name not in tables]) != 1:
        raise PatternError(f"The factor {ast.unparse(node)!r} must name one quantity.", _FORMULA_HINT)
    quantity = _quantity(names[0], bare)
    if quantity.kind == "f":
        if not isinstance(node, ast.Name):
            raise PatternError(f"{quantity.name} is a float, so it is a factor by itself.", _FORMULA_HINT)
        return Factor(quantity, None)
    if quantity.width > _WIDEST_CODE:
        raise PatternError(
            f"{quantity.name} has {quantity.width} bits, and the limit is {_WIDEST_CODE}.", "Mask it with &."
        )
    codes = np.arange(1 << quantity.width)
    numbers = codes.astype(np.int8).astype(int) if quantity.kind == "i" else codes
    try:
        levels = np.asarray(expressions.tabulate(node, quantity.name, numbers, tables), FLOAT32)
    except TypeError:
        raise PatternError(f"{ast.unparse(node)!r} takes bits of a number that is not whole.") from None
    return Factor(quantity, levels)


def _quantity(name: str, bare: BlockFormat) -> Quantity:
    node, fields = (
        expressions.parse(dict(bare.parts).get(name, name)),
        {each.name: each for each in bare.fields},
    )
    match node:
        case ast.Call(func=ast.Name(id="half"), args=[inner], keywords=[]):
            node, kind = inner, "f"
        case ast.Name(id=whole) | ast.Subscript(value=ast.Name(id=whole)) if whole in fields:
            kind = fields[whole].kind
        case _:
            kind = "u"
    bits = _bits_of(name, node, bare)
    if kind == "f" and bits.shape[1] not in (16, 32):
        raise PatternError(f"{name} is a float, but has {bits.shape[1]} bits.")
    group = int(np.gcd.reduce([bare.values, *(np.flatnonzero(np.diff(bits[:, 0])) + 1)]))
    return Quantity(name, kind, group, bits[::group])


def _bits_of(name: str, node: ast.expr, bare: BlockFormat) -> Array:
    """For each value, the place in the block of each bit that the expression gives."""
    fields, count = {each.name: each for each in bare.fields}, 8 * bare.nbytes
    probes = np.packbits(np.eye(count + 1, count, dtype=bool), axis=1, bitorder="little")  # The last is zero.

    def lookup(found: str, index: Any, is_taken: Any) -> Any:
        if found == "i" and index is None:
            return np.arange(bare.values)
        if found not in fields:
            raise PatternError(
                f"{found} is not a field, so it needs an expression of its own, in the fields and i."
            )
        field, index = fields[found], np.asarray(0 if index is None and fields[found].length == 1 else index)
        if index.dtype.kind != "i" or index.ndim > 1:
            raise PatternError(f"In {name}, {found} needs an index that depends on i alone.")
        if (is_taken & ((index < 0) | (index >= field.length))).any():
            raise PatternError(f"{name} reaches outside the {field.length} items of {found}.")
        items = probes[:, field.span].copy().view(f"<u{field.dtype.itemsize}").astype(np.int64)
        return items.take(index.reshape(-1), axis=1, mode="clip") % (1 << field.bits)

    unsound = PatternError(
        f"{name} = {ast.unparse(node)} must only gather bits of the fields, as many for each value.",
        "Arithmetic on it, such as a zero point, belongs in the formula.",
    )
    try:
        results = np.broadcast_to(expressions.evaluate(node, lookup), (count + 1, bare.values))
    except TypeError:
        raise unsound from None
    if results.dtype.kind != "i" or any(isinstance(each, ast.Pow) for each in ast.walk(node)):
        raise unsound
    width = int(results.max()).bit_length()
    if results[-1].any() or not width or ((results != 0).sum(axis=0) != width).any():
        raise unsound
    if not all((results == 1 << bit).any(axis=0).all() for bit in range(width)):
        raise unsound
    return np.stack([(results == 1 << bit).argmax(axis=0) for bit in range(width)], axis=1)


def definition_of(blocks: BlockFormat) -> dict[str, Any]:
    """The arguments of `declare_blocks`."""
    given = {
        name: getattr(blocks, name) for name in ("values", "formula", "arrangement", "order", "pads_rows")
    }
    return {**given, "fields": blocks.describe_fields(), "parts": dict(blocks.parts)}
