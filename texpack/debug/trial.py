"""Tests a story against the dump: first on a sample of texels, and then on all of them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from itertools import permutations

import numpy as np

from ..storage import FLOAT32, Array, bits, cast
from ..views.window import DATA, LANE_LETTERS, PADDING, SPARE
from .causes import Cause, plural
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
        got, (source, kinds) = story.got[texels], story.predict_at(self.source, texels)
        matches = self._lane_matches(got, cast(source, got.dtype))
        hits = (matches & (kinds == DATA)[:, None, :]).sum(axis=0)
        if story.causes and not hits.any():
            return None
        lanes = _best_lanes(hits, (matches & (kinds == PADDING)[:, None, :]).sum(axis=0))
        return self._judge(story, lanes, got, source, kinds, texels)

    def confirm(self, screened: Finding) -> Finding | None:
        story = screened.story
        return self._judge(story, screened.lanes, story.got, *story.predict(self.source), None)

    def _judge(
        self,
        story: Story,
        lanes: tuple[int, ...] | None,
        got: Array,
        source: Array,
        kinds: Array,
        texels: Array | None,
    ) -> Finding | None:
        causes, faults = story.causes, len(story.causes) + bool(lanes)
        if lanes:
            source, kinds = _permuted(source, lanes), _permuted(kinds, lanes)
            causes += (_lanes_cause(lanes),)
        wanted, is_data = cast(source, got.dtype), kinds == DATA
        is_wrong = self.rules.differ(got, wanted) & is_data
        is_dirty = (kinds == PADDING) & self.rules.is_dirty(got) if self.rules.checks_padding else None
        has_errors, has_dirt = bool(is_wrong.any()), is_dirty is not None and bool(is_dirty.any())
        is_explained = is_data
        if has_errors:
            faults += 1
            if (of_numbers := number_causes(got, source, is_data, is_wrong)) is not None:
                causes += tuple(of_numbers)
            else:
                is_explained = is_data & ~is_wrong
                # A region that was never written has the fill in its padding too.
                if has_dirt and fill_of(got, is_wrong | is_dirty) is not None:
                    is_wrong, has_dirt = is_wrong | is_dirty, False
                if texels is None and (region := unwritten(got, is_data, is_wrong, story.plan)):
                    causes += (region,)
                elif texels is None or fill_of(got, is_wrong) is None:
                    return None
        if has_dirt and is_dirty is not None:
            causes, faults = (*causes, _dirt_cause(got, is_dirty)), faults + 1
        share = np.count_nonzero(is_data) / self.source.size * len(story.got) / len(got)
        if (story.causes or lanes) and not self._has_evidence(
            story, is_explained, got, texels, share, has_errors, faults
        ):
            return None
        if share < 0.25 and np.unique(bits(got)[kinds == SPARE][:4096]).size > got.shape[1]:
            return None  # It accounts for little, and the rest is not even a fill.
        doubt = int(share < 0.5) + int(share < 0.25)
        return Finding(story, lanes, causes, faults + doubt, float(share)) if faults else None

    def _has_evidence(
        self,
        story: Story,
        is_explained: Array,
        got: Array,
        texels: Array | None,
        share: float,
        has_errors: bool,
        faults: int,
    ) -> bool:
        """A story must account for values that are not simply right, and for more than chance would."""
        is_news = is_explained & (bits(got) != 0)
        if self._is_right is not None and story.got.shape == self._is_right.shape:
            is_news &= ~(self._is_right if texels is None else self._is_right[texels])
        news = int(np.count_nonzero(is_news))
        if texels is not None or (share == 1 and not has_errors):
            return news >= 1
        return news >= (2 if share >= 0.25 and faults == 1 else _AMPLE_EVIDENCE * max(faults - 1, 1))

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


def _dirt_cause(got: Array, is_dirty: Array) -> Cause:
    first, count = int(is_dirty.argmax()), int(np.count_nonzero(is_dirty))
    texel, lane = divmod(first, got.shape[1])
    sentence = (
        f"The padding is dirty in {plural(count, 'slot')}, "
        f"first at texel {texel} lane {LANE_LETTERS[lane]}, which holds {got.flat[first]!s}."
    )
    return Cause("dirty_padding", sentence, {"count": count, "texel": texel, "lane": lane})
