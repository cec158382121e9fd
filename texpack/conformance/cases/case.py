"""What a case does. A check returns if all is well, and raises Failure at the first wrong bit."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...debug.checking import first_mismatches
from ...device import Device
from ...judging.comparison import Comparison
from ...judging.rules import Rules
from ...layouts.folding import to_texture, unfolded
from ...layouts.inputs import Sizing
from ...layouts.layout import Layout
from ...layouts.planning import Plan
from ...layouts.shapes import Shape
from ...reference.packing import decode, encode
from ...storage import Array, DType, bits
from ...tensor import TextureTensor, from_texels, pack

_DIRT_BYTE = 0x5D
_SMALLEST_FACTOR = 2.0**-118  # Below this, a value may be a code times a denormal scale.


class Sample(NamedTuple):
    """The tensor of a case that only packs and unpacks, which any engine can be asked to do."""

    plan: Plan
    values: Callable[[Shape, DType], Array]
    direction: str = ""  # "pack" or "unpack", if the case does only that

    def tensor(self) -> Array:
        return self.values(self.plan.shape, self.plan.dtype)

    def check(self, device: Device) -> None:
        if not self.plan.layout.blocks:
            return check_both_directions(self.tensor(), self.plan, device)
        tensor, plan = self.tensor(), unfolded(self.plan)
        with from_texels(encode(tensor, plan), plan.shape, plan.layout, device=device) as uploaded:
            return expect_values(uploaded.numpy(), tensor, plan)


class Group(NamedTuple):
    """Takes the place of a layout in cases that test something else, such as images."""

    name: str

    def __str__(self) -> str:
        return self.name


class Case(NamedTuple):
    name: str
    layout: Layout | Group
    check: Callable[[Device], None]
    with_constants: bool = False  # Run the programs that large tensors get.
    sample: Sample | None = None


class Failure(Exception):
    """A result differs from what it must be. `comparison` holds both, if they are texels."""

    def __init__(self, message: str, comparison: Comparison | None = None, kind: str = "mismatch") -> None:
        super().__init__(message)
        self.comparison = comparison
        self.kind = kind


def expect_texels(stage: str, got: Array, wanted: Array, plan: Plan) -> None:
    """Raise Failure unless every bit matches. Unlike `tp.check`, it requires zero in spare slots too."""
    _expect_same_form(stage, got, wanted)
    if got.tobytes() != wanted.tobytes():
        plan, is_wrong = replace(plan, dtype=got.dtype), bits(got) != bits(wanted)
        comparison = Comparison(got, decode(wanted, plan), plan, Rules(), may_refold=False)
        comparison.wanted = wanted
        first = first_mismatches(comparison, is_wrong, 1)[0]
        raise Failure(f"{stage}: {np.count_nonzero(is_wrong)} wrong, the first at {first}", comparison)


def expect_tensor(stage: str, got: Array, wanted: Array, plan: Plan) -> None:
    _expect_same_form(stage, got, wanted)
    if got.tobytes() != wanted.tobytes():
        expect_texels(stage, encode(got, plan), encode(wanted, plan), plan)


def expect_values(got: Array, wanted: Array, plan: Plan) -> None:
    """Of blocks. They are computed, so a driver may flush a denormal, and lose the sign of zero."""
    _expect_same_form("unpack", got, wanted)
    is_flushed = (got == 0) & (abs(wanted) < _SMALLEST_FACTOR)
    expect_tensor("unpack", got, np.where(is_flushed, got, wanted), plan.plain)


def _expect_same_form(stage: str, got: Array, wanted: Array) -> None:
    if (got.shape, got.dtype) != (wanted.shape, wanted.dtype):
        raise Failure(f"{stage}: got {got.dtype} {got.shape}, wanted {wanted.dtype} {wanted.shape}")


def sizing_of(plan: Plan) -> Sizing:
    return Sizing(
        max_texture_size=plan.max_texture_size, width=plan.width or None, height=plan.height or None
    )


def soiled(texels: Array, plan: Plan) -> Array:
    """The texels with a marker in every padding and spare slot, so that reading one changes the result."""
    dirt = np.full(texels.itemsize, _DIRT_BYTE, np.uint8).view(bits(texels).dtype)
    return np.where(encode(np.ones(plan.shape, bool), plan), bits(texels), dirt).view(texels.dtype)


def upload_dirty(texels: Array, plan: Plan, device: Device) -> TextureTensor:
    texels, plan = to_texture(texels, plan), plan.in_texture()  # The texture's tail must be dirty too.
    return from_texels(soiled(texels, plan), plan.shape, plan.layout, device=device, **sizing_of(plan))


def check_packing(tensor: Array, plan: Plan, device: Device) -> Array:
    """The shader's texels equal the reference's, zeros included. Returns them."""
    wanted = encode(tensor, plan)
    with pack(tensor, plan.layout, device=device, **sizing_of(plan)) as packed:
        expect_texels("pack", packed.texels(), wanted, plan)
    return wanted


def check_both_directions(tensor: Array, plan: Plan, device: Device) -> None:
    """Check packing and unpacking, each against the reference.

    A round trip would hide a fault that both share.
    """
    with upload_dirty(check_packing(tensor, plan, device), plan, device) as uploaded:
        expect_tensor("unpack", uploaded.numpy(), tensor, plan)
