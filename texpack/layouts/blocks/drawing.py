"""One block as text: what each of its bytes holds."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from ...storage import Array
from ..shapes import Shape
from .formats import BlockFormat, Quantity
from .places import bit_address, grid_of

_ROOM = 80  # characters for the bytes of a line


def draw_block(
    form: BlockFormat, shape: Shape, block: int, memory: Array | None, numbers: Mapping[str, Array]
) -> str:
    """With `memory`, each byte's value too. `numbers` are those of the quantities that values share."""
    row, column = divmod(block, grid_of(form, shape).columns)
    outer = "".join(f"{each}, " for each in np.unravel_index(row, shape[:-1])) if shape[:-1] else ""
    start, stop = column * form.values, min((column + 1) * form.values, shape[-1])
    formula = "" if form.gguf_type else f", each {form.formula}"
    lines = [f"Block {block} holds [{outer}{start}:{stop}]{formula}. A byte's highest bits are on the left."]
    lines += [f"{name} = {' '.join(f'{each:.4g}' for each in values)}" for name, values in numbers.items()]
    labels, margin = _labels(form), max(len(each.name) for each in form.fields)
    for field in form.fields:
        own = range(field.span.start, field.span.stop)
        places = [bit_address(form, shape, block, 8 * byte) // 8 for byte in own]
        cells = [" ".join(label for _, label in sorted(labels[byte], reverse=True)) or "?" for byte in own]
        if memory is not None:
            cells = [f"{memory[place]:02x}: {cell}" for place, cell in zip(places, cells, strict=True)]
        size = max(map(len, cells))
        across = 1 << max(_ROOM // (size + 3), 1).bit_length() - 1
        if places != list(range(places[0], places[0] + len(places))):  # A line has neighbours only.
            across = field.dtype.itemsize
        for first in range(0, len(cells), across):
            text = " ".join(f"[{cell:{size}}]" for cell in cells[first : first + across])
            lines.append(f"{'' if first else field.name:{margin}} byte {places[first]:<6} {text}")
    return "\n".join(lines)


def _labels(form: BlockFormat) -> defaultdict[int, list[tuple[int, str]]]:
    """For each byte, what starts at which of its bits."""
    labels = defaultdict(list)
    for quantity in (each.quantity for each in form.factors):
        for run in quantity.runs:
            for group, (byte, shift) in enumerate(zip(run.bytes.tolist(), run.shifts.tolist(), strict=True)):
                labels[byte].append((shift, _label(quantity, group, run.lowest)))
    return labels


def _label(quantity: Quantity, group: int, lowest: int) -> str:
    """Such as q17, or q17.4 for its bits from 4 up."""
    return quantity.name + (str(group) if len(quantity.bits) > 1 else "") + (f".{lowest}" if lowest else "")
