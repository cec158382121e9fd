"""Searches for the simplest stories that reproduce a wrong dump."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from ..errors import InputError
from ..layouts.inputs import fit_dump
from ..layouts.planning import Plan
from ..layouts.shapes import ceil_div
from ..storage import STORAGE_NAMES, Array, convert
from ..vocabulary import DATA
from .causes import Cause
from .comparison import Comparison
from .hypotheses import Hypotheses
from .masks import first_true, spread
from .stories import Story
from .trial import Finding, Trial, dirt_cause

Explanation = tuple[Cause, ...]

_MAX_FAULTS = 3
_MAX_ALTERNATIVES = 3
# Slots that confirmations may visit in all. A large dump gets a few, and so only its first explanation.
_BUDGET = 1 << 22
_MIN_CONFIRMATIONS, _MAX_CONFIRMATIONS = 4, 60


def diagnose(comparison: Comparison) -> list[Explanation]:
    """The best explanation, and any others that are as simple and account for as much."""
    if not comparison.own_plan.size or not comparison.dump.size:
        return []
    if (slots := comparison.slots) is not None and not slots.counts[DATA]:  # Only the padding is wrong.
        got = comparison.got if comparison.original is None else comparison.original
        assert got is not None
        return [(dirt_cause(got.reshape(-1, comparison.plan.lanes), slots.wrong),)]
    is_large = comparison.dump.size > _BUDGET
    attempts = min(max(_BUDGET // comparison.dump.size, _MIN_CONFIRMATIONS), _MAX_CONFIRMATIONS)
    confirmed: list[Finding] = []
    for faults, screened in _screened_by_faults(comparison):
        for finding, trial in screened[:attempts]:
            confirmed += filter(None, [trial.confirm(finding)])
            if confirmed and is_large:
                return _best(confirmed)
        attempts = max(attempts - len(screened), 0)
        if any(finding.faults <= faults for finding in confirmed):
            break
    return _best(confirmed)


def _screened_by_faults(comparison: Comparison) -> Iterator[tuple[int, list[tuple[Finding, Trial]]]]:
    """What survives a sample, by its number of faults. A sample may reveal more than the story began with."""
    readings = list(_readings(comparison))
    survivors: dict[int, list[tuple[Finding, Trial]]] = defaultdict(list)
    for faults in range(_MAX_FAULTS + 1):
        for hypotheses, trial in readings:
            if 0 <= (left := faults - len(hypotheses.plain.premises)) <= 2:
                for finding in filter(None, map(trial.screen, hypotheses.with_faults(left))):
                    survivors[finding.faults].append((finding, trial))
        yield faults, sorted(survivors[faults], key=lambda entry: _rank(entry[0]))


def _rank(finding: Finding) -> tuple[int, float]:
    return finding.faults, -finding.coverage


def _best(findings: list[Finding]) -> list[Explanation]:
    by_kinds: dict[frozenset[str], Explanation] = {}
    ranked = sorted(findings, key=_rank)
    for finding in ranked:
        # A wrong stride often amounts to some other layout, and is then the more useful thing to hear.
        is_stride = [cause.kind for cause in finding.causes] == ["row_stride"] and finding.faults == 1
        if _rank(finding) == _rank(ranked[0]) or (is_stride and ranked[0].causes[0].kind == "other_layout"):
            by_kinds.setdefault(frozenset(cause.kind for cause in finding.causes), finding.causes)
    return list(by_kinds.values())[:_MAX_ALTERNATIVES]


def _readings(comparison: Comparison) -> Iterator[tuple[Hypotheses, Trial]]:
    """The dump as it was given, and its bytes read in other ways where that gives likely values."""
    dump, plan = comparison.dump, comparison.own_plan
    if comparison.is_exact:
        yield _reading(comparison, comparison.values, ())
    if dump.dtype.kind == "b":
        return
    memory = np.ascontiguousarray(dump, dump.dtype.newbyteorder("="))
    swapped = Cause("byte_order", "The bytes of each value are reversed: the dump has the other byte order.")
    options = [(memory.dtype.newbyteorder("S"), swapped)] * (memory.itemsize > 1)
    for dtype in map(np.dtype, dict.fromkeys((plan.dtype.name, *STORAGE_NAMES, "float64"))):
        if dtype != memory.dtype:
            sentence = f"The dump's bytes are {dtype} values, but were read as {memory.dtype}."
            options.append((dtype, Cause("wrong_dtype", sentence, {"dtype": dtype.name})))
    for dtype, cause in options:
        if memory.nbytes % dtype.itemsize == 0:
            keeps_extent = memory.ndim >= 3 and memory.shape[-1] * memory.itemsize // dtype.itemsize in (
                plan.lanes,
                4,
            )
            values = (memory if keeps_extent else memory.reshape(-1)).view(dtype)
            if _is_likely(values, comparison) and _differs_from(values, memory):
                with suppress(InputError):  # The texel type cannot hold them.
                    yield _reading(comparison, convert(values, plan.dtype), (cause,))


def _differs_from(values: Array, dump: Array) -> bool:
    """Small integers read the same whether they are signed or not."""
    sample = spread(dump.size, 512)
    return values.size != dump.size or not np.array_equal(values.flat[sample], dump.flat[sample])


def _is_likely(values: Array, comparison: Comparison) -> bool:
    """Whether the dump has a possible size, and values about as large as the tensor's."""
    tensor = comparison.tensor
    if not tensor.size <= values.size <= 64 * max(tensor.size, 16):
        return False
    with np.errstate(all="ignore"):
        ours, theirs = (
            abs(array.flat[spread(array.size, 512)].astype(np.float64)) for array in (tensor, values)
        )
    ours, theirs = ours[(ours > 0) & np.isfinite(ours)], theirs[theirs > 0]
    if not ours.size or not theirs.size:
        return False
    return bool(np.mean((theirs >= ours.min() / 2) & (theirs <= ours.max() * 2)) >= 0.75)


def _reading(comparison: Comparison, values: Array, premises: Explanation) -> tuple[Hypotheses, Trial]:
    own = comparison.own_plan
    plan, got = _framed(values, own, comparison.may_refold)
    is_right = None
    if not premises and comparison.slots is not None:
        kinds, is_wrong = (
            array.reshape(got.shape) for array in (comparison.slots.kinds, comparison.slots.wrong)
        )
        is_right, suspects = (kinds == DATA) & ~is_wrong, _some_of(is_wrong.reshape(-1))
    else:
        suspects = spread(got.size, 32)
    hypotheses = Hypotheses(Story(got, plan, premises), values, own, comparison.finder, suspects)
    return hypotheses, Trial(comparison.source, comparison.rules, is_right, suspects)


def _framed(values: Array, own: Plan, may_refold: bool) -> tuple[Plan, Array]:
    try:
        plan, texels = fit_dump(values, own, may_refold, is_compared=True)
    except InputError:
        plan, texels = own, values.reshape(-1)[: values.size - values.size % own.lanes]
    return plan, texels.reshape(-1, plan.lanes)


def _some_of(mask: Array) -> Array:
    """A few true positions from each sixteenth of the mask."""
    length = ceil_div(mask.size, 16)
    return np.array(
        [
            start + step
            for start in range(0, mask.size, length)
            for step in first_true(mask[start : start + length], 3)
        ],
        int,
    )
