"""Views of dumps."""

from __future__ import annotations

from ..judging.masks import slot_kinds
from ..layouts import viewing
from ..layouts.planning import Plan
from ..reference.blocks import as_blocks, numbers_in
from ..reference.packing import decode, memory_of
from ..storage import Array
from ..views.view import View


def view_texels(texels: Array, plan: Plan, window: dict[str, int]) -> View:
    if not plan.layout.blocks:
        return viewing.view(plan, viewing.ShownTexels(slot_kinds(plan), texels), window)
    values = decode(texels, plan).reshape(plan.plain.texels_shape)
    return view_blocks(
        memory_of(texels, plan), plan, viewing.ShownTexels(slot_kinds(plan.plain), values), window
    )


def view_blocks(memory: Array, plan: Plan, contents: viewing.ShownTexels, window: dict[str, int]) -> View:
    form = plan.layout.blocks
    assert form is not None

    def shared_numbers(block: int) -> dict[str, Array]:
        numbers = numbers_in(as_blocks(memory, form, plan.shape)[block : block + 1], form)
        return {each.quantity.name: values[0] for each, values in numbers.items() if each is not form.code}

    return viewing.block_view(plan, plan.plain, contents, window, memory, shared_numbers)
