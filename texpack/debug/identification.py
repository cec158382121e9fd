"""Finds the layouts that fit a dump."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..layouts.inputs import dump_as_array
from ..layouts.model import Layout
from ..layouts.planning import DEFAULT_LIMIT, Plan, plan
from ..layouts.shapes import Shape, as_shape
from ..layouts.slots import classify, count_kinds
from ..reference.packing import encode
from ..reference.samples import ascending
from ..storage import Array, Storage, as_array, cast, storage_type
from ..validation import as_positive
from ..vocabulary import DATA, PADDING, SPARE, plural
from . import candidates, remaps
from .candidates import Fit
from .masks import slot_kinds, spread
from .rules import Rules
from .stories import Story

_MAX_PRINTED = 12
_RULES = Rules(equal_nan=True, equal_zeros=True)  # Dumps that went through text have lost both.
# Each gives the last sizes of a shape to try. Some layouts need a batch of 1, or few channels.
_PROBES = [(2, 5, 3, 7), (2, 9, 7, 3), (1, 5, 3, 7), (1, 9, 7, 3), (3, 1, 5, 1), (1, 1, 1, 9), (2, 17, 3, 18)]


@dataclass(frozen=True, repr=False)
class Match:
    """`order` is the transpose that the tensor went through before it was packed, or None."""

    plan: Plan
    order: Shape | None
    remarks: tuple[str, ...]

    @property
    def layout(self) -> Layout:
        return self.plan.layout

    @property
    def name(self) -> str:
        return candidates.name(self.layout, self.order)

    def __repr__(self) -> str:
        return "; ".join([f"{self.name}: {self.plan.describe()}", *self.remarks])


class Separation(NamedTuple):
    shape: Shape
    groups: list[list[Match]]  # the matches that give the same dump at that shape too


class Matches(list[Match]):
    """The layouts that fit, best first. Printed, it says which shape would tell them apart."""

    def __init__(self, matches: Iterable[Match], shape: Shape, has_extent: bool, has_values: bool) -> None:
        super().__init__(matches)
        self._shape, self._has_extent, self._has_values = shape, has_extent, has_values

    @cached_property
    def _separation(self) -> Separation | None:
        rank = len(self._shape)
        shapes = dict.fromkeys((2, 1, 2, 1, *probe)[8 - rank :] for probe in _PROBES)
        options = [Separation(shape, self._groups_at(shape)) for shape in shapes]
        best = max(options, key=lambda option: len(option.groups))
        return best if len(best.groups) > 1 else None

    @property
    def separating_shape(self) -> Shape | None:
        """A shape of the same rank that tells as many of them apart as could be found, or None."""
        return self._separation.shape if self._separation else None

    def _groups_at(self, shape: Shape) -> list[list[Match]]:
        groups: dict[object, list[Match]] = {}
        tensor = ascending(shape)
        for match in self:
            try:
                packed = plan(candidates.reordered(shape, match.order), match.layout)
            except InputError:
                key: object = None
            else:
                texels = encode(tensor.transpose(match.order) if match.order else tensor, packed)
                rgba = np.pad(
                    texels.reshape(-1, packed.lanes)[: packed.stream_length], ((0, 0), (0, 4 - packed.lanes))
                )
                key = (texels.shape if self._has_extent else None, rgba.tobytes())
            groups.setdefault(key, []).append(match)
        return list(groups.values())

    def __repr__(self) -> str:
        basis = "the values" if self._has_values else "its size and padding alone"
        if not self:
            return f"No known layout fits shape {self._shape}, going by {basis}. A check can say why."
        lines = [
            f"{plural(len(self), 'layout')} fit{'s' * (len(self) == 1)} "
            f"shape {self._shape}, going by {basis}:"
        ]
        lines += [f"  {match}" for match in self[:_MAX_PRINTED]]
        lines += [f"  and {len(self) - _MAX_PRINTED} more"] * (len(self) > _MAX_PRINTED)
        return "\n".join(lines + self._advice())

    def _advice(self) -> list[str]:
        if len(self) < 2:
            return []
        if not self._separation:
            return ["They cannot be told apart, at this shape or at any other of its rank that was tried."]
        shape, groups = self._separation
        lines = [f"This dump cannot tell them apart. A dump of tp.ascending({shape}) would separate them"]
        alike = [
            " = ".join(match.name for match in group[:4]) + " = ..." * (len(group) > 4)
            for group in groups
            if len(group) > 1
        ]
        return [lines[0] + (", except:" if alike else "."), *(f"  {names}" for names in alike[:_MAX_PRINTED])]

    def to_dict(self) -> dict[str, Any]:
        matches = [{**match.plan.to_dict(), "order": match.order, "remarks": match.remarks} for match in self]
        return {"matches": matches, "separating_shape": self.separating_shape}


@np.errstate(all="ignore")
def identify(
    texels: Any, tensor: Any, *, storage: Storage = None, max_texture_size: int = DEFAULT_LIMIT
) -> Matches:
    """Every known layout in which `texels` holds this tensor. A tuple or list of integers is only its shape.

    >>> identify([1.0, 2, 4, 5, 3, 0, 6, 0], ascending((2, 3)))[0].layout
    <Layout packed>
    """
    limit = as_positive(max_texture_size, "max_texture_size")
    if isinstance(tensor, tuple | list) and all(isinstance(size, int | np.integer) for size in tensor):
        shape, tensor = as_shape(tensor), None
    else:
        tensor = as_array(tensor)
        shape = as_shape(tensor.shape)
    dump = dump_as_array(
        texels.texels() if hasattr(texels, "texels") else texels,
        storage if tensor is None else storage_type(storage, tensor.dtype),
    )
    is_half = dump.dtype.kind == "f" and dump.itemsize == 2
    dtype = storage_type(
        storage,
        dump.dtype if tensor is None or is_half or tensor.dtype.kind != dump.dtype.kind else tensor.dtype,
    )
    dump = cast(dump, dtype)
    tensor = None if tensor is None else np.asarray(cast(tensor, dtype), order="C")

    ranked: list[tuple[tuple[float, ...], Match]] = []
    verdicts: dict[object, tuple[float, bool] | None] = {}
    seen = set()
    for fit in candidates.fits(dump, shape, limit) if prod(shape) else ():
        stream = (candidates.signature(fit.plan, shape, fit.order), fit.texels.size)
        if (fit.plan.layout, stream, fit.plan.texels_shape) in seen:  # The transpose made no difference.
            continue
        seen.add((fit.plan.layout, stream, fit.plan.texels_shape))
        key = (stream, fit.plan.layout.gaps_are_spare)
        if key not in verdicts:
            verdicts[key] = _by_padding(fit) if tensor is None else _by_values(fit, tensor)
        if verdict := verdicts[key]:
            oddness, is_dirty = verdict
            is_widened = fit.texels.size < dump.size
            remarks = (
                ("the padding is dirty",) * is_dirty
                + ("not its own extent",) * (not fit.has_own_extent)
                + ("read back as RGBA",) * is_widened
            )
            has_form = dump.ndim < 3 or dump.ndim == fit.texels.ndim
            rank = (oddness, is_dirty, not fit.has_own_extent, not has_form, bool(fit.order), is_widened)
            ranked.append((rank, Match(fit.plan, fit.order, remarks)))
    return Matches(
        (match for _, match in sorted(ranked, key=lambda entry: entry[0])),
        shape,
        dump.ndim >= 3,
        tensor is not None,
    )


def _by_values(fit: Fit, tensor: Array) -> tuple[float, bool] | None:
    before = remaps.transposed(tensor.shape, fit.order) if fit.order else None
    story = Story(fit.texels.reshape(-1, fit.plan.lanes), fit.plan, before=before)
    texels = spread(fit.plan.stream_length, 128)
    wanted, kinds = story.predict_at(tensor, texels)
    if (_RULES.differ(story.got[texels], wanted) & (kinds == DATA)).any():
        return None
    wanted, kinds = story.predict(tensor)
    differs = _RULES.differ(story.got, wanted)
    return None if (differs & (kinds == DATA)).any() else (0, bool((differs & (kinds == PADDING)).any()))


def _by_padding(fit: Fit) -> tuple[float, bool] | None:
    """The padding must be zero. The fewer zeros in data slots, and values in spare ones, the likelier."""
    slots = spread(fit.texels.size, 2048)
    kinds, is_zero = classify(fit.plan, slots)[0], fit.texels.flat[slots] == 0
    if not is_zero[kinds == PADDING].all() or (
        count_kinds(fit.plan)[PADDING] and fit.texels[slot_kinds(fit.plan) == PADDING].any()
    ):
        return None
    surprises = (
        np.count_nonzero(is_zero & (kinds == DATA)) + np.count_nonzero(~is_zero & (kinds == SPARE)) / 2
    )
    return surprises / slots.size, False
