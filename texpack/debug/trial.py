"""Tests a story against the dump: first on a sample of texels, and then on all of them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import permutations
from typing import NamedTuple

import numpy as np

from ..layouts.planning import Plan
from ..storage import FLOAT32, Array, bits, cast
from ..vocabulary import DATA, LANE_LETTERS, PADDING, SPARE, plural
from .causes import Cause
from .masks import spread
from .precision import could_be_half_of, number_causes
from .regions import fill_of, unwritten
from .rules import Rules
from .stories import Story

_SAMPLE_TEXELS = 160
_AMPLE_EVIDENCE = 6


@dataclass(frozen=True)
class Finding:
    """A story that reproduces the texels that were looked at."""

    story: Story
    lanes: tuple[int, ...] | None  # which predicted lane each lane of the dump holds
    causes: tuple[Cause, ...]
    faults: int  # The effects of float16 count as one, and low coverage as one or two more.
    coverage: float  # the share of the data that it accounts for; the rest it sent out of range


@dataclass(frozen=True)
class _Overlay:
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


class _Residue(NamedTuple):
    causes: tuple[Cause, ...]
    faults: int
    is_explained: Array  # the data slots that hold their element


class Trial:
    def __init__(self, source: Array, rules: Rules, is_right: Array | None, suspects: Array) -> None:
        self.source = source
        self.rules = rules
        self._is_right = is_right  # the slots of the dump that hold the right data as they are
        self._suspects = suspects
        self._samples: dict[tuple[int, ...], Array] = {}

    def sample(self, story: Story) -> Array:
        """Texels from all over the dump, and some of the wrong ones."""
        if (shape := story.got.shape) not in self._samples:
            wrong = self._suspects // shape[1]
            self._samples[shape] = np.union1d(spread(shape[0], _SAMPLE_TEXELS), wrong[wrong < shape[0]])
        return self._samples[shape]

    def screen(self, story: Story) -> Finding | None:
        texels = self.sample(story)
        overlay = _Overlay(story.got[texels], *story.predict_at(self.source, texels), texels)
        matches = self._lane_matches(overlay.got, overlay.wanted)
        data, padding = ((matches & (overlay.kinds == kind)[:, None]).sum(axis=0) for kind in (DATA, PADDING))
        if story.causes and not data.any():
            return None
        return self._judge(story, _best_lanes(data, padding), overlay)

    def confirm(self, screened: Finding) -> Finding | None:
        story = screened.story
        return self._judge(story, screened.lanes, _Overlay(story.got, *story.predict(self.source)))

    def _judge(self, story: Story, lanes: tuple[int, ...] | None, overlay: _Overlay) -> Finding | None:
        claims = story.causes
        if lanes:
            overlay = replace(
                overlay, source=_permuted(overlay.source, lanes), kinds=_permuted(overlay.kinds, lanes)
            )
            claims += (_lanes_cause(lanes),)
        if (residue := self._residue(overlay, story.plan)) is None:
            return None
        faults = len(claims) + residue.faults
        coverage = np.count_nonzero(overlay.is_data) / self.source.size * len(story.got) / len(overlay.got)
        if not faults or (claims and not self._is_credible(story, overlay, residue, faults, coverage)):
            return None
        doubt = int(coverage < 0.5) + int(coverage < 0.25)
        return Finding(story, lanes, claims + residue.causes, faults + doubt, float(coverage))

    def _residue(self, overlay: _Overlay, plan: Plan) -> _Residue | None:
        """Accounts for the slots that the story leaves wrong. None if nothing does."""
        got, is_data = overlay.got, overlay.is_data
        is_wrong = self.rules.differ(got, overlay.wanted) & is_data
        is_dirty = (overlay.kinds == PADDING) & self.rules.is_dirty(got)
        dirt = (dirt_cause(got, is_dirty),) if self.rules.checks_padding and is_dirty.any() else ()
        if not is_wrong.any():
            return _Residue(dirt, len(dirt), is_data)
        if (of_numbers := number_causes(got, overlay.source, is_data, is_wrong)) is not None:
            return _Residue((*of_numbers, *dirt), 1 + len(dirt), is_data)
        is_explained = is_data & ~is_wrong
        # What was never written has no padding either.
        if dirt and fill_of(got, is_wrong | is_dirty) is not None:
            is_wrong, dirt = is_wrong | is_dirty, ()
        if overlay.texels is not None:  # A sample shows the fill, but not whether it forms a region.
            return None if fill_of(got, is_wrong) is None else _Residue(dirt, 1 + len(dirt), is_explained)
        region = unwritten(got, is_data, is_wrong, plan)
        return None if region is None else _Residue((region, *dirt), 1 + len(dirt), is_explained)

    def _is_credible(
        self, story: Story, overlay: _Overlay, residue: _Residue, faults: int, coverage: float
    ) -> bool:
        """A story must account for values that are not simply right, and for more than chance would."""
        got, texels = bits(overlay.got), overlay.texels
        if coverage < 0.25 and np.unique(got[overlay.kinds == SPARE][:4096]).size > got.shape[1]:
            return False  # It accounts for little, and the rest is not even a fill.
        is_news = residue.is_explained & (got != 0)
        if self._is_right is not None and story.got.shape == self._is_right.shape:
            is_news &= ~(self._is_right if texels is None else self._is_right[texels])
        if texels is not None or np.count_nonzero(residue.is_explained) == self.source.size:
            return bool(is_news.any())
        needed = 2 if coverage >= 0.25 and faults == 1 else _AMPLE_EVIDENCE * max(faults - 1, 1)
        return int(np.count_nonzero(is_news)) >= needed

    def _lane_matches(self, got: Array, wanted: Array) -> Array:
        """For each texel, whether each lane of the dump holds each predicted lane."""
        got, wanted = got[:, :, None], wanted[:, None, :]
        matches: Array = ~self.rules.differ(*np.broadcast_arrays(got, wanted))
        if got.dtype == FLOAT32 and not (bits(got) & 0x1FFF).any():
            matches |= could_be_half_of(got, wanted)
        return matches


def _best_lanes(data: Array, padding: Array) -> tuple[int, ...] | None:
    """The permutation under which most lanes match, if it beats leaving them alone."""
    options = _permutations(len(data))
    hits, zeros = (table[np.arange(len(data)), options].sum(axis=1) for table in (data, padding))
    best = int(np.argmax(hits * (zeros.max() + 1) + zeros))
    return tuple(options[best].tolist()) if hits[best] > hits[0] else None


@cache
def _permutations(lanes: int) -> Array:
    """Those that move the fewest lanes first."""
    return np.array(
        sorted(permutations(range(lanes)), key=lambda order: sum(map(int.__ne__, order, range(lanes))))
    )


def _permuted(texels: Array, lanes: tuple[int, ...]) -> Array:
    result = np.empty_like(texels)
    for start in range(0, len(texels), 1 << 14):  # Each lane is a pass, so stay within the cache.
        rows = slice(start, start + (1 << 14))
        for lane, source in enumerate(lanes):
            result[rows, lane] = texels[rows, source]
    return result


def _lanes_cause(lanes: tuple[int, ...]) -> Cause:
    order, right = "".join(LANE_LETTERS[lane] for lane in lanes), LANE_LETTERS[: len(lanes)]
    moved = [LANE_LETTERS[lane] for lane, source in enumerate(lanes) if lane != source]
    what = f"Lanes {moved[0]} and {moved[1]} are swapped" if len(moved) == 2 else "The lanes are permuted"
    return Cause("lanes_swapped", f"{what}: texels hold {order}, expected {right}.", {"order": order})


def dirt_cause(got: Array, is_dirty: Array) -> Cause:
    first, count = int(is_dirty.argmax()), int(np.count_nonzero(is_dirty))
    texel, lane = divmod(first, got.shape[1])
    sentence = (
        f"The padding is dirty in {plural(count, 'slot')}, "
        f"first at texel {texel} lane {LANE_LETTERS[lane]}, which holds {got.flat[first]!s}."
    )
    return Cause("dirty_padding", sentence, {"count": count, "texel": texel, "lane": lane})
