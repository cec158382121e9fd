"""Explains the slots that a scenario leaves wrong: by noise, precision, a fill or a change of value."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._support.vocabulary import DATA, LANE_LETTERS, PADDING, plural
from ..judging.masks import by_chunks, some_of
from ..judging.rules import Rules
from ..layouts.planning import Plan
from ..layouts.slots import describe_slot
from ..storage import Array, cast
from . import evidence, regions, value_changes
from .causes import Cause
from .evidence import Variety
from .noise import FLOOR, SILENCE, Gauge, Noise
from .precision import HALF_MAX, are_halves, counted, habits, number_causes
from .value_changes import Change

_SAMPLE = 1024


@dataclass(frozen=True)
class Overlay:
    """The dump and a prediction as (texels, lanes), for a sample of `texels` or for all."""

    got: Array
    source: Array
    kinds: Array
    texels: Array | None = None

    @cached_property
    def wanted(self) -> Array:
        return cast(self.source, self.got.dtype)

    @cached_property
    def is_data(self) -> Array:
        is_data: Array = self.kinds == DATA
        return is_data


@dataclass(frozen=True)
class Residual:
    causes: tuple[Cause, ...]
    faults: int  # The effects of float16 count as one, and noise as none.
    is_explained: Array  # the data slots that hold their element
    noise: Noise = SILENCE
    fitted: int = 0  # how many parameters were read from the values
    is_weak: bool = False  # Chance could have done as well.


class ResidualExplainer:
    """Finds causes for the differences between a dump and one prediction."""

    def __init__(self, overlay: Overlay, plan: Plan, rules: Rules, gauge: Gauge, variety: Variety) -> None:
        self.overlay, self.plan, self.rules, self.gauge, self.variety = overlay, plan, rules, gauge, variety
        self.got, self.wanted, self.is_data = overlay.got, overlay.wanted, overlay.is_data
        self.is_sample = overlay.texels is not None
        self.is_wrong = rules.differ(self.got, self.wanted) & self.is_data

    def residuals(self, is_alone: bool, is_fitted: bool, may_change: bool) -> list[Residual]:
        """Each result explains every wrong slot. Noise is named as a cause only if `is_alone`."""
        if not self.is_wrong.any():
            return [self._with_dirt(Residual((), 0, self.is_data))]
        if (causes := number_causes(self.got, self.overlay.source, self.is_data, self.is_wrong)) is not None:
            return [self._with_dirt(Residual(tuple(causes), 1, self.is_data))]
        found = []
        if noise := self.gauge.noise(self.got, self.wanted, self.is_data, is_strict=is_alone or is_fitted):
            named = (*noise.causes(), *habits(self.got, self.wanted, self.is_wrong)) if is_alone else ()
            found.append(self._with_dirt(Residual(named, 0, self.is_data, noise)))
        elif overflowed := self._overflowed():
            return [self._with_dirt(overflowed)]
        else:
            found += [*self._unwritten(), *map(self._with_dirt, self._non_finite())]
        if may_change and not is_fitted and (not noise or noise.level > FLOOR):
            found += map(self._with_dirt, self._changed(noise))
        return found

    @cached_property
    def _is_far(self) -> Array:
        """The slots that are too wrong for noise. If there are none, all wrong slots."""
        is_far: Array = self.is_wrong & self.gauge.exceed(self.got, self.wanted, self.gauge.limit)
        return is_far if is_far.any() else self.is_wrong

    def _noise_outside(self, is_excused: Array) -> Noise | None:
        if not (self.is_wrong & ~is_excused).any():
            return SILENCE
        return self.gauge.noise(self.got, self.wanted, self.is_data & ~is_excused, is_strict=False)

    def _dirt(self, allows_minus_zero: bool) -> Array | None:
        is_padding = self.overlay.kinds == PADDING
        if not self.rules.checks_padding or not is_padding.any():
            return None
        is_dirty: Array = is_padding & (self.got != 0 if allows_minus_zero else self.rules.is_dirty(self.got))
        return is_dirty if is_dirty.any() else None

    def _with_dirt(self, residual: Residual) -> Residual:
        is_dirty = self._dirt(allows_minus_zero=bool(residual.noise.level or residual.fitted))
        if is_dirty is None:
            return residual
        causes = (*residual.causes, dirt_cause(self.got, is_dirty, self.plan))
        return replace(residual, causes=causes, faults=residual.faults + 1)

    def _unwritten(self) -> Iterator[Residual]:
        got = self.got
        if (fill := regions.fill_of(got, self._is_far)) is None:
            return
        is_fill = regions.is_fill(got, fill)
        if (noise := self._noise_outside(is_fill)) is None:
            return
        is_lost = self.is_wrong & is_fill
        if noise.level:
            is_lost &= self.gauge.exceed(got, self.wanted, min(4 * noise.level, self.gauge.limit))
        is_explained, is_blank = self.is_data & ~is_lost, is_lost
        # What was never written has no padding either.
        is_dirty = self._dirt(allows_minus_zero=bool(noise.level))
        covers_dirt = is_dirty is not None and regions.fill_of(got, is_lost | is_dirty) is not None
        if is_dirty is not None and covers_dirt:
            is_blank = is_lost | is_dirty
        residual = Residual((), 1, is_explained, noise)
        if not self.is_sample:  # A sample shows the fill, but not whether it forms a region.
            if (region := regions.unwritten(got, self.is_data, is_blank, self.plan)) is None:
                return
            is_weak = not self._is_telling_fill(fill, is_lost, is_fill, covers_dirt)
            residual = replace(residual, causes=(region,), is_weak=is_weak)
        yield residual if covers_dirt else self._with_dirt(residual)

    def _is_telling_fill(self, fill: Array, is_lost: Array, is_fill: Array, covers_padding: bool) -> bool:
        kept = int(np.count_nonzero(self.is_data & ~is_fill))
        if np.unique(fill).size > 1 and np.count_nonzero(is_lost.any(axis=1)) < 3:
            return False  # Any texel or two can be called a colour.
        if not kept and self._has_strays(is_fill):
            return False
        if not kept:  # Constant data that is another constant throughout was as likely miscomputed.
            is_blank = not fill.any() or not np.isfinite(fill).all()
            return is_blank or covers_padding or not self.variety.is_constant
        lost = int(np.count_nonzero(is_lost))
        return self.variety.is_varied or evidence.of_choice(lost, lost + kept) >= evidence.ENOUGH

    def _has_strays(self, is_fill: Array) -> bool:
        """Whether data appears in padding or spare slots, which shows that something was written."""
        values = self.got.flat[some_of(~self.is_data & ~is_fill & (self.got != 0), 16)]
        crowd = self.wanted.flat[some_of(self.is_data, 4 * _SAMPLE)]
        is_known = (self.gauge.errors(values[:, None], crowd) <= self.gauge.limit).any(axis=1)
        return bool(values.size and is_known.all())

    def _overflowed(self) -> Residual | None:
        if self.got.dtype.kind != "f" or not abs(float(self.got.flat[self._is_far.argmax()])) >= HALF_MAX:
            return None
        is_lost = self.is_wrong & by_chunks(value_changes.overflowed_half, self.got, self.wanted)
        if not is_lost.any() or not are_halves(self.got.flat[some_of(self.is_data, _SAMPLE)]):
            return None
        causes = counted(Counter(half_overflow=int(np.count_nonzero(is_lost))), is_rounded=True)
        noise = self._noise_outside(is_lost)
        return noise and Residual(tuple(causes), 1, self.is_data & ~is_lost, noise)

    def _non_finite(self) -> Iterator[Residual]:
        if np.isfinite(self.got.flat[self._is_far.argmax()]):
            return
        is_lost = self._is_far & ~np.isfinite(self.got)
        if noise := self._noise_outside(is_lost):
            is_kept = self.is_data & ~is_lost
            causes = (
                ()
                if self.is_sample
                else (value_changes.non_finite_cause(self.got, self.wanted, is_lost, is_kept),)
            )
            yield Residual(causes, 1, is_kept, noise)

    def _changed(self, unchanged: Noise | None) -> Iterator[Residual]:
        if self.got.size <= 4 * _SAMPLE:
            slots = np.flatnonzero(self.is_data)
        else:
            telling = self.is_wrong if unchanged else self._is_far
            slots = np.union1d(some_of(self.is_data, _SAMPLE), some_of(telling, _SAMPLE // 4))
        got, wanted = self.got.flat[slots], self.wanted.flat[slots]
        for family in (value_changes.scalings, value_changes.clampings):
            change, noise = self._simplest(family(got, wanted), got, wanted)
            if change is None or (unchanged and not unchanged.is_far_above(noise)):
                continue
            changed = by_chunks(change.apply, self.wanted)
            if left := self._noise_after(self.got, changed, self.is_data):
                cause = change.cause
                if self.variety.is_constant and cause.kind == "scaled":
                    hedge = " All expected values are equal, so an added constant would give the same."
                    cause = replace(cause, sentence=cause.sentence + hedge)
                is_weak = not self.is_sample and not self._is_telling_change(change, changed, left)
                yield Residual((cause,), 1, self.is_data, left, change.fitted, is_weak)

    def _simplest(self, options: Iterable[Change], got: Array, wanted: Array) -> tuple[Change | None, Noise]:
        best, least = None, SILENCE
        for change in options:
            noise = self._noise_after(got, change.apply(wanted), np.ones(got.shape, bool))
            if noise and (best is None or least.is_far_above(noise)):
                best, least = change, noise
                if noise.level <= FLOOR:
                    break
        return best, least

    def _noise_after(self, got: Array, changed: Array, among: Array) -> Noise | None:
        noise = Gauge.of(changed, self.rules).noise(got, changed, among)
        noise = noise and noise._replace(rms=0)  # A fit always lowers it, if only by the bias of truncation.
        if noise and not self.rules.has_tolerance:
            return noise
        is_wrong = replace(self.rules, equal_zeros=True).differ(got, changed) & among
        return noise if is_wrong.any() else SILENCE

    def _is_telling_change(self, change: Change, changed: Array, noise: Noise) -> bool:
        is_changed = self.is_data & (changed != self.wanted)
        count, is_quiet = int(np.count_nonzero(is_changed)), noise.level <= FLOOR
        if change.cause.kind == "clamped":
            bounds = [bound for bound in change.cause.details.values() if bound is not None]
            is_inside = self.is_data & (changed != 0)
            for bound in bounds:
                is_inside &= changed != changed.dtype.type(bound)
            inside = int(np.count_nonzero(is_inside))
            bits = evidence.of_choice(count, count + inside)
            is_round = all(float(f"{bound:.1g}") == bound for bound in bounds)
            is_repeated = self.variety.is_varied and count > change.fitted and is_quiet
            return inside > 0 and (is_repeated or bits >= evidence.ENOUGH - (9 if is_round else 0))
        if is_quiet and value_changes.is_everyday(change.cause):
            return True
        if self.variety.is_varied and count >= change.fitted + (2 if is_quiet else 4):
            return True
        gauge = Gauge.of(changed, self.rules)
        is_foretold = is_changed | (self.is_data & (self.wanted == 0))
        bits = evidence.of_values(self.got, is_foretold, gauge, noise.level, change.fitted)
        return count > change.fitted and not self.variety.is_constant and bits >= evidence.ENOUGH


def dirt_cause(got: Array, is_dirty: Array, plan: Plan) -> Cause:
    first, count = int(is_dirty.argmax()), int(np.count_nonzero(is_dirty))
    texel, lane = divmod(first, got.shape[1])
    if plan.is_buffer:
        where = f"{plural(count, 'element')}, first at {describe_slot(plan, first)}"
    else:
        where = f"{plural(count, 'slot')}, first at texel {texel} lane {LANE_LETTERS[lane]}"
    sentence = f"The padding is dirty in {where}, which holds {got.flat[first]!s}."
    return Cause("dirty_padding", sentence, {"count": count, "texel": texel, "lane": lane})
