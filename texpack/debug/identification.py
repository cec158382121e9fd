"""Finds the layouts that fit a dump."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import prod
from typing import Any, NamedTuple

import numpy as np

from .._support.origin import refuse_misreading
from .._support.validation import as_positive
from .._support.vocabulary import DATA, PADDING, SPARE, plural
from ..errors import InexactError, InputError, InputTypeError, UnsuitableShapeError
from ..judging.comparison import is_far_too_short
from ..judging.masks import slot_kinds, spread
from ..judging.rules import Rules
from ..layouts.folding import folded
from ..layouts.inputs import dump_as_array, flat_bytes
from ..layouts.layout import Layout
from ..layouts.planning import DEFAULT_LIMIT, Plan, plan
from ..layouts.shapes import Shape, as_shape
from ..layouts.slots import classify, count_kinds
from ..reference.packing import encode
from ..reference.samples import ascending
from ..storage import BYTES, FLOAT32, Array, Storage, as_array, cast, convert, storage_type
from . import layout_candidates, remaps
from .block_faults import plans_that_hold, plans_with_sound_scales
from .layout_candidates import Fit
from .noise import SILENCE, Gauge, Noise
from .scenarios import Scenario
from .view_faults import view_that_holds

_MAX_PRINTED = 12
_RULES = Rules(equal_nan=True, equal_zeros=True)  # Dumps that went through text have lost both.
# Each gives the last sizes of a shape to try. Some layouts need a batch of 1, or few channels.
_PROBES = [(2, 5, 3, 7), (2, 9, 7, 3), (1, 5, 3, 7), (1, 9, 7, 3), (3, 1, 5, 1), (1, 1, 1, 9), (2, 17, 3, 18)]


@dataclass(frozen=True, repr=False)
class LayoutMatch:
    """A layout that fits a dump. `order` is the transpose applied before packing, or None."""

    plan: Plan
    order: Shape | None
    remarks: tuple[str, ...]

    @property
    def layout(self) -> Layout:
        return self.plan.layout

    @property
    def name(self) -> str:
        return layout_candidates.name(self.layout, self.order)

    def __repr__(self) -> str:
        return "; ".join([f"{self.name}: {self.plan.describe()}", *self.remarks])


class _Score(NamedTuple):
    oddness: float = 0
    is_dirty: bool = False
    noise: Noise = SILENCE


class Separation(NamedTuple):
    shape: Shape
    groups: list[list[LayoutMatch]]  # the matches that give the same dump at that shape too


class LayoutMatches(list[LayoutMatch]):
    """The layouts that fit, best first. Printed, it says which shape would tell them apart."""

    def __init__(
        self,
        matches: Iterable[LayoutMatch],
        shape: Shape,
        has_extent: bool,
        basis: str,
        near_miss: str | None = None,
    ) -> None:
        super().__init__(matches)
        self._shape, self._has_extent, self._basis, self._near_miss = shape, has_extent, basis, near_miss

    @cached_property
    def _separation(self) -> Separation | None:
        if any(match.layout.blocks or match.layout.view for match in self):
            return None
        rank = len(self._shape)
        shapes = dict.fromkeys((2, 1, 2, 1, *probe)[8 - rank :] for probe in _PROBES)
        options = [Separation(shape, self._groups_at(shape)) for shape in shapes]
        best = max(options, key=lambda option: len(option.groups))
        return best if len(best.groups) > 1 else None

    @property
    def separating_shape(self) -> Shape | None:
        """A shape of the same rank that tells as many of them apart as could be found, or None."""
        return self._separation.shape if self._separation else None

    def _groups_at(self, shape: Shape) -> list[list[LayoutMatch]]:
        groups: dict[object, list[LayoutMatch]] = {}
        tensor = ascending(shape)
        for match in self:
            try:
                packed = plan(layout_candidates.reordered(shape, match.order), match.layout)
                packed = folded(packed) if match.plan.is_folded else packed
            except UnsuitableShapeError:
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
        basis = self._basis
        if not self:
            miss = (
                f" In {self._near_miss} they are in the right order, but their magnitudes differ."
                if self._near_miss
                else ""
            )
            return f"No known layout fits shape {self._shape}, going by {basis}.{miss} A check can say why."
        lines = [
            f"{plural(len(self), 'layout')} fit{'s' if len(self) == 1 else ''} "
            f"shape {self._shape}, going by {basis}:"
        ]
        lines += [f"  {match}" for match in self[:_MAX_PRINTED]]
        if len(self) > _MAX_PRINTED:
            lines.append(f"  and {len(self) - _MAX_PRINTED} more")
        return "\n".join(lines + self._advice())

    def _advice(self) -> list[str]:
        if len(self) < 2:
            return []
        if self[0].layout.blocks:
            return ["Only the values of a tensor of several blocks can tell them apart."]
        if not self._separation:
            return ["They cannot be told apart, at this shape or at any other of its rank that was tried."]
        shape, groups = self._separation
        lines = [f"This dump cannot tell them apart. A dump of tp.ascending({shape}) would separate them"]
        alike = [
            " = ".join(match.name for match in group[:4]) + (" = ..." if len(group) > 4 else "")
            for group in groups
            if len(group) > 1
        ]
        return [lines[0] + (", except:" if alike else "."), *(f"  {names}" for names in alike[:_MAX_PRINTED])]

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        matches = [{**match.plan.to_dict(), "order": match.order, "remarks": match.remarks} for match in self]
        return {"matches": matches, "separating_shape": self.separating_shape}


def typed_alike(texels: Any, tensor: Array | None, storage: Storage) -> tuple[Array, Array | None]:
    """Convert a dump and its tensor to the same texel type."""
    dump = dump_as_array(
        texels.texels() if hasattr(texels, "texels") else texels,
        storage if tensor is None else storage_type(storage, tensor.dtype),
    )
    is_half = dump.dtype.kind == "f" and dump.itemsize == 2
    dtype = storage_type(
        storage,
        dump.dtype if tensor is None or is_half or tensor.dtype.kind != dump.dtype.kind else tensor.dtype,
    )
    if tensor is None or is_far_too_short(dump, tensor.size):
        return cast(dump, dtype), tensor
    try:
        dump, tensor = convert(dump, dtype), convert(tensor, dtype)
    except InexactError:  # Cutting fractions or high bits off would make different values equal.
        dump, tensor = cast(dump, FLOAT32), cast(tensor, FLOAT32)
    return dump, np.asarray(tensor, order="C")


@np.errstate(all="ignore")
def identify(
    texels: Any,
    tensor: Any,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    storage: Storage = None,
    max_texture_size: int = DEFAULT_LIMIT,
) -> LayoutMatches:
    """Every known layout in which `texels` holds this tensor. A tuple or list of integers is only its shape.

    With no tolerance, and no exact fit, it lists those that fit within rounding noise.

    Args:
        texels: A dump, or a TextureTensor.
        tensor: The tensor that it holds, or only its shape.
        rtol, atol: A relative and an absolute tolerance.
        storage: The texel type of a dump that is bytes or a list.
        max_texture_size: The limit under which the engine planned the texture.

    >>> identify([1.0, 2, 4, 5, 3, 0, 6, 0], ascending((2, 3)))[0].layout
    <Layout packed>
    """
    if isinstance(texels, Mapping):
        raise InputTypeError("identify takes one array.", "Join split fields, in any order.")
    search = partial(_identify, rtol=rtol, atol=atol, storage=storage, max_texture_size=max_texture_size)
    if not (matches := as_blocks(texels, tensor) or search(texels, tensor)):
        refuse_misreading(texels, "any layout of that shape", lambda other: search(other, tensor))
        refuse_misreading(tensor, "the dump", partial(search, texels))
    return matches or _as_a_view(texels, tensor, storage) or matches


def _shape_and_values(tensor: Any) -> tuple[Shape, Array | None]:
    if isinstance(tensor, tuple | list) and all(isinstance(size, int | np.integer) for size in tensor):
        return as_shape(tensor), None
    return as_shape((values := as_array(tensor)).shape), values


def as_blocks(texels: Any, tensor: Any) -> LayoutMatches | None:
    """The block formats that fit, if the dump is bytes or words and has too few for anything else."""
    shape, values = _shape_and_values(tensor)
    try:
        memory = flat_bytes(texels.texels() if hasattr(texels, "texels") else texels)
    except InputError:
        return None
    if not 0 < memory.size < 2 * prod(shape):
        return None
    if values is not None and values.dtype.kind == "f":
        plans, basis = list(plans_that_hold(memory, values)), "the values, within each format's step"
    elif values is None and getattr(texels, "dtype", BYTES).kind != "f":  # Floats may be whole by chance.
        plans, basis = list(plans_with_sound_scales(memory, shape)), "its size and its scales alone"
    else:
        return None
    return LayoutMatches([LayoutMatch(each, None, ()) for each in plans], shape, False, basis)


def _as_a_view(texels: Any, tensor: Any, storage: Storage) -> LayoutMatches | None:
    """It comes last, as a file with a header is a view too."""
    shape, values = _shape_and_values(tensor)
    dump, values = typed_alike(texels, values, storage)
    if values is not None and dump.ndim < 3 and (view := view_that_holds(dump.reshape(-1), values)):
        with suppress(UnsuitableShapeError):
            match = LayoutMatch(plan(shape, view, storage=dump.dtype), None, ())
            return LayoutMatches([match], shape, False, "the values")
    return None


def _identify(
    texels: Any, tensor: Any, rtol: float | None, atol: float | None, storage: Storage, max_texture_size: int
) -> LayoutMatches:
    limit = as_positive(max_texture_size, "max_texture_size")
    rules = replace(_RULES, rtol=0 if rtol is None else rtol, atol=0 if atol is None else atol)
    shape, tensor = _shape_and_values(tensor)
    dump, tensor = typed_alike(texels, tensor, storage)
    fits = list(_distinct_fits(dump, shape, limit))
    found = partial(LayoutMatches, shape=shape, has_extent=dump.ndim >= 3)
    if tensor is None:
        return found(_ranked(dump, fits, _by_padding), basis="its size and padding alone")
    exact = _ranked(dump, fits, partial(_by_values, tensor=tensor, rules=rules))
    if exact or not fits or rtol is not None or atol is not None:
        within = f", within rtol={rules.rtol:g}, atol={rules.atol:g}" if rules.has_tolerance else ""
        return found(exact, basis=f"the values{within}")
    if noisy := _ranked(dump, fits, partial(_by_noisy_values, tensor=tensor, gauge=Gauge.of(tensor, rules))):
        return found(noisy, basis="the values, within rounding noise (none fits exactly)")
    return found([], basis="the values", near_miss=_scaled_fit(fits, tensor))


def _distinct_fits(dump: Array, shape: Shape, limit: int) -> Iterator[tuple[Fit, object]]:
    """The fits, each with a key that is equal for fits that put the same elements in the same slots."""
    seen = set()
    for fit in layout_candidates.fits(dump, shape, limit) if prod(shape) else ():
        stream = (layout_candidates.signature(fit.plan, shape, fit.order), fit.texels.size)
        if (
            fit.plan.layout,
            stream,
            fit.plan.texels_shape,
        ) not in seen:  # Or the transpose made no difference.
            seen.add((fit.plan.layout, stream, fit.plan.texels_shape))
            yield fit, (stream, fit.plan.layout.gaps_are_spare)


def _ranked(
    dump: Array, fits: list[tuple[Fit, object]], judge: Callable[[Fit], _Score | None]
) -> list[LayoutMatch]:
    scores: dict[object, _Score | None] = {}
    for fit, key in fits:
        if key not in scores:
            scores[key] = judge(fit)
    quietest = min((score.noise for score in scores.values() if score), default=SILENCE)
    ranked: list[tuple[tuple[float, ...], LayoutMatch]] = []
    for fit, key in fits:
        if (score := scores[key]) is None or score.noise.is_far_above(quietest):
            continue
        is_widened = fit.texels.size < dump.size
        applies = {
            "the padding is dirty": score.is_dirty,
            "not its own extent": not fit.has_own_extent,
            "read back as RGBA": is_widened,
        }
        remarks = [f"within {score.noise.describe()}"] if score.noise.level else []
        remarks += [remark for remark, is_true in applies.items() if is_true]
        has_form = dump.ndim < 3 or dump.ndim == fit.texels.ndim
        rank = (
            score.oddness,
            score.is_dirty,
            not fit.has_own_extent,
            not has_form,
            bool(fit.order),
            is_widened,
        )
        ranked.append((rank, LayoutMatch(fit.plan, fit.order, tuple(remarks))))
    return [match for _, match in sorted(ranked, key=lambda entry: entry[0])]


def _scenario(fit: Fit, tensor: Array) -> Scenario:
    before = remaps.transposed(tensor.shape, fit.order) if fit.order else None
    return Scenario(fit.texels.reshape(-1, fit.plan.lanes), fit.plan, before=before)


def _sample(fit: Fit, tensor: Array) -> tuple[Array, Array]:
    """Some of the dump's values, and those that this fit would have there."""
    scenario, texels = _scenario(fit, tensor), spread(fit.plan.stream_length, 128)
    wanted, kinds = scenario.predict_at(tensor, texels)
    return scenario.got[texels][kinds == DATA], wanted[kinds == DATA]


def _by_values(fit: Fit, tensor: Array, rules: Rules) -> _Score | None:
    if rules.differ(*_sample(fit, tensor)).any():
        return None
    scenario = _scenario(fit, tensor)
    wanted, kinds = scenario.predict(tensor)
    if (rules.differ(scenario.got, wanted) & (kinds == DATA)).any():
        return None
    return _Score(is_dirty=bool(scenario.got[kinds == PADDING].any()))


def _by_noisy_values(fit: Fit, tensor: Array, gauge: Gauge) -> _Score | None:
    if gauge.errors(*_sample(fit, tensor)).max(initial=0) > gauge.limit:
        return None
    scenario = _scenario(fit, tensor)
    wanted, kinds = scenario.predict(tensor)
    noise = gauge.noise(scenario.got, wanted, kinds == DATA)
    return noise and _Score(is_dirty=bool(scenario.got[kinds == PADDING].any()), noise=noise)


def _scaled_fit(fits: list[tuple[Fit, object]], tensor: Array) -> str | None:
    """The name of a layout whose values correlate with the dump's, as they would after scaling."""
    for fit, _ in sorted(fits, key=lambda entry: (not entry[0].has_own_extent, bool(entry[0].order))):
        got, wanted = (array.astype(np.float64) for array in _sample(fit, tensor))
        if np.unique(wanted).size >= 8 and abs(np.corrcoef(got, wanted)[0, 1]) > 0.99999:
            return layout_candidates.name(fit.plan.layout, fit.order)
    return None


def _by_padding(fit: Fit) -> _Score | None:
    """Score a fit without a tensor.

    Padding must be zero; zero data and non-zero spare slots count against it.
    """
    slots = spread(fit.texels.size, 2048)
    kinds, is_zero = classify(fit.plan, slots)[0], fit.texels.flat[slots] == 0
    if not is_zero[kinds == PADDING].all() or (
        count_kinds(fit.plan)[PADDING] and fit.texels[slot_kinds(fit.plan) == PADDING].any()
    ):
        return None
    surprises = (
        np.count_nonzero(is_zero & (kinds == DATA)) + np.count_nonzero(~is_zero & (kinds == SPARE)) / 2
    )
    return _Score(oddness=surprises / slots.size)
