"""Why a kernel is wrong. Each cause is an experiment: the kernel or the reference is run again, changed."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from math import prod
from typing import Any, NamedTuple

import numpy as np

from .._support.vocabulary import PADDING, SPARE, plural
from ..debug.causes import Cause
from ..debug.diagnosis import Explanation
from ..errors import CannotJudge, InputError
from ..judging.answers import Tensors
from ..judging.masks import slot_kinds
from ..judging.nudging import sizes
from ..reference.packing import decode, encode
from ..storage import Array, bits, cast
from .accumulators import half_accumulator
from .attempts import KernelAttempt, make_attempt
from .engines import ENGINES
from .executors import OUTSIDE, Accident, Executor, Spot
from .inputs import ORDINARY
from .inspection import Inspector
from .memory_misreadings import memory_misreadings
from .misreadings import Misreading, misreadings
from .operands import fill_value
from .runs import POISONS, Run
from .user_functions import Reference

_POISONED = {
    SPARE: ("reads_spare", "the spare slots of {}, which may hold anything"),
    PADDING: ("reads_padding", "the padding of {}, which is poisoned"),
    OUTSIDE: ("reads_outside", "what lies outside an input, which differs between drivers"),
}
_STRAYS = ("reads_outside", "writes_outside", "uninitialised")
_MAX_VARIATIONS, _REPEATS, _REDRAWS, _BISECTIONS, _KNEE = 2, 2, 3, 14, 0.95
# The debugger's causes that can be true of a fault that only some values show.
_OF_VALUES = ("clamped", "non_finite", "half_precision", "half_overflow", "flush_to_zero", "dirty_padding")


class Lab(NamedTuple):
    """The experiments that need the reference."""

    reference: Reference
    retry: Callable[[Tensors], KernelAttempt | None]  # the same run, on other values
    redraw: Callable[[int], Tensors]  # ordinary values of these shapes
    kind: str  # of the values that failed

    def passes(self, inputs: Tensors) -> bool:
        attempt = self.retry(inputs)
        return attempt is not None and not attempt.fault


@np.errstate(all="ignore")
def explain(
    attempt: KernelAttempt, found: list[Explanation], inspector: Inspector, lab: Lab | None
) -> list[Explanation]:
    """`found` are the debugger's explanations, which know nothing of the code. Experiments win."""
    if attempt.run.module:  # Its output was filled beforehand, so zeros and NaNs were written.
        found = [causes for causes in found if all(cause.kind != "unwritten" for cause in causes)]
    if (
        lab
        and inspector.has_driver(attempt.run)
        and (of_memory := _of_the_memory(attempt, inspector.executor, lab))
    ):
        return of_memory
    if attempt.accident:
        return inspector.explain(attempt, found)
    if attempt.comparison.slots is None or not attempt.fault or not inspector.has_driver(attempt.run):
        return found
    executor = inspector.executor
    if attempt.run.outputs[attempt.output].layout.blocks:  # The experiments below go slot by slot.
        return found
    if cause := _of_the_run(attempt, executor):
        return [(cause,)]
    explanations = _of_the_result(attempt, found, executor, lab)
    run = attempt.run
    if run.facts.has_mediump and _passes(attempt, executor, module=run.shader.at_full_precision()):
        cause = Cause("mediump", "It passes with highp in place of mediump and lowp.")
        return [(*causes, cause) for causes in explanations or [()]]
    return explanations


def _of_the_memory(attempt: KernelAttempt, executor: Executor, lab: Lab) -> list[Explanation]:
    """Misreading a view or blocks also leads into gaps and past the end, which is then only a symptom."""
    run, accident = attempt.run, attempt.accident
    if (
        all(each.plain == each for each in (run.inputs | run.outputs).values())
        or run.outputs[attempt.output].layout.blocks
    ):
        return []
    if accident and accident.kind in _STRAYS:
        attempt = _again(attempt, executor)
    if attempt.fault != "data":
        return []
    return [
        (*causes, *filter(None, [accident]))
        for causes in _misread(attempt, executor, lab, memory_misreadings)[:1]
    ]


def _of_the_result(
    attempt: KernelAttempt, found: list[Explanation], executor: Executor, lab: Lab | None
) -> list[Explanation]:
    if poison := tuple(_poison_read(attempt, executor)):
        return [poison + (_first(_misread(attempt, executor, lab)) if lab else ())]
    of_values = [causes for causes in found if all(cause.kind in _OF_VALUES for cause in causes)]
    own = [
        (cause,)
        for cause in _of_the_numbers(attempt)
        if all(cause.kind != causes[0].kind for causes in found)
    ]
    may_use_half = not attempt.run.module or attempt.run.facts.rounds_to_half
    if lab and may_use_half and attempt.fault == "data" and (cause := half_accumulator(attempt, lab.retry)):
        return [(cause,)]
    if lab and (cause := _needs_values(attempt, lab)):
        misread = _misread(attempt, executor, lab) if cause.kind == "special_values" else []
        return [(*_first(own + of_values + misread), cause)]
    return own + (_misread(attempt, executor, lab) if lab and attempt.fault == "data" else []) + found


def _first(explanations: list[Explanation]) -> Explanation:
    return next(iter(explanations), ())


def _again(attempt: KernelAttempt, executor: Executor, **changes: Any) -> KernelAttempt:
    return make_attempt(executor, replace(attempt.run, **changes), attempt.inputs, attempt.judge)


def _passes(attempt: KernelAttempt, executor: Executor, **changes: Any) -> bool:
    with suppress(InputError, CannotJudge):
        return not _again(attempt, executor, **changes).fault
    return False


def _of_the_run(attempt: KernelAttempt, executor: Executor) -> Cause | None:
    """Causes beside which no other is worth seeking."""
    run, passes = attempt.run, partial(_passes, attempt, executor)
    repeats = (_again(attempt, executor).comparison.dump for _ in range(_REPEATS))
    is_repeatable = all(dump.tobytes() == attempt.comparison.dump.tobytes() for dump in repeats)
    names = list(run.facts.unset_variables)
    if names and passes(module=run.shader.with_first_values(names, 0)):
        alone = (name for name in names if passes(module=run.shader.with_first_values([name], 0)))
        names = list(islice(alone, 1)) or names
        sentence = f"A variable is not initialised: the kernel passes with {' and '.join(names)} set to zero."
        return Cause("uninitialised", sentence, {"variables": names})
    if not is_repeatable:
        return Cause(
            "not_repeatable",
            "The result is not repeatable: the same inputs gave other values. "
            "Look for a race, or a variable that is not initialised.",
        )
    if run.max_workgroups and passes(max_workgroups=None):
        sentence = (
            f"It fails where max_workgroups={run.max_workgroups} folds the dispatch onto y and z, "
            "and passes along x alone."
        )
        return Cause("folded_dispatch", sentence, {"max_workgroups": run.max_workgroups})
    # A shader that uses y and z passes along x alone too, wherever one work group covers those.
    groups = None if run.facts.uses_only_x is False else run.workgroups
    if groups and (count := prod(groups)) != groups[0] and passes(workgroups=(count,)):
        sentence = f"The dispatch {groups} is wrong: the same {count} work groups pass along x alone."
        return Cause("wrong_dispatch", sentence, {"workgroups": (count, 1, 1)})
    return _unwritten(attempt, executor) if run.module else None


def _unwritten(attempt: KernelAttempt, executor: Executor) -> Cause | None:
    comparison, is_in_place = attempt.comparison, attempt.output in attempt.inputs
    assert comparison.got is not None and comparison.slots is not None
    wrong, before = comparison.got[comparison.slots.wrong], fill_value(comparison.got.dtype)
    if is_in_place:
        before = encode(attempt.inputs[attempt.output], comparison.plan)[comparison.slots.wrong]
    if (bits(wrong) != bits(before)).any():
        return None
    verb = "changed" if is_in_place else "wrote"
    lost = plural(wrong.size, "element" if comparison.plan.is_buffer else "slot")
    holds = "they hold" if wrong.size > 1 else "it holds"
    sentence = f"The kernel never {verb} {lost}: {holds} what was there before."
    if not is_in_place and attempt.run.facts.is_compute:
        sentence += " Adding to that looks the same."
    if (groups := attempt.run.workgroups) and _passes(attempt, executor, workgroups=None):
        sentence += f" The dispatch {groups} is too small: it passes with the default one."
    elif not groups and attempt.run.facts.is_compute and attempt.run.dialect not in ENGINES:
        sentence += " If your host dispatches more than an invocation for each result, pass workgroups=."
    return Cause("unwritten", sentence, {"count": wrong.size})


def _places(run: Run) -> list[Spot]:
    """Those that hold poison in this case."""
    kinds = (SPARE, PADDING) if run.poison_padding else (SPARE,)
    inside = [(name, kind) for kind in kinds for name, plan in run.inputs.items() if kind in slot_kinds(plan)]
    return [*inside, ("", OUTSIDE)]


def _poison_read(attempt: KernelAttempt, executor: Executor) -> Iterator[Cause]:
    """A wrong slot that changes with the poison depends on it. Each is tried with no other about."""
    assert attempt.comparison.slots is not None
    wrong, places = np.flatnonzero(attempt.comparison.slots.wrong), _places(attempt.run)

    def results(poisoned: Spot | None) -> set[bytes]:
        runs = executor.runs(replace(attempt.run, poisons=POISONS), attempt.inputs, set(places) - {poisoned})
        return {each[attempt.output].reshape(-1)[wrong].tobytes() for each in runs}

    with suppress(Accident, IndexError):
        clean = results(None)
        for name, kind in (place for place in places if not results(place) <= clean):
            cause, what = _POISONED[kind]
            sentence = f"The result depends on {what.format(name)}."
            if kind == OUTSIDE and _passes(attempt, executor, outside="zero"):
                sentence += ' It is right if that is zero. If your target promises so, pass outside="zero".'
            yield Cause(cause, sentence, {"input": name or None})


def _cleanly(attempt: KernelAttempt, executor: Executor) -> Array:
    """The result with zero in place of all poison."""
    with suppress(Accident, ValueError):
        plan = attempt.comparison.plan
        *_, results = executor.runs(attempt.run, attempt.inputs, _places(attempt.run))
        return decode(cast(results[attempt.output], plan.dtype).reshape(plan.texels_shape), plan)
    return attempt.got


def _of_the_numbers(attempt: KernelAttempt) -> Iterator[Cause]:
    """Faults that a handful of values can show, which is too few for the debugger."""
    is_wrong = attempt.judge.answers[attempt.output].differs(attempt.got)
    if not is_wrong.any():
        return
    got, wanted = attempt.got[is_wrong].astype(np.float64), attempt.comparison.tensor.astype(np.float64)
    wanted, right = wanted[is_wrong], wanted[~is_wrong]
    kinds = {tensor.dtype.kind for tensor in attempt.inputs.values()}
    if kinds != {"f"} and (cause := _wrapped(got, wanted, "u" in kinds and bool((right >= 0).all()))):
        yield cause
    bound = got[0]
    if (got == bound).all() and np.unique(wanted).size > 1 and (right != bound).any():
        for side, word, sign in (("low", "below", 1), ("high", "above", -1)):
            if (sign * (wanted - bound) < 0).all() and (sign * (right - bound) >= 0).all():
                details = {"low": None, "high": None, side: float(bound)}
                yield Cause("clamped", f"Values {word} {bound:g} were clamped to it.", details)


@np.errstate(all="ignore")
def _wrapped(got: Array, wanted: Array, may_be_unsigned: bool) -> Cause | None:
    gaps, rounding = got - wanted, 2e-7 * abs(got)
    for width in (32, 16, 8):
        turns = np.round(gaps / 2.0**width)
        is_whole = (abs(gaps - turns * 2.0**width) <= rounding) & (rounding < 2.0**width / 1000)
        if (
            got.any()
            and turns.all()
            and is_whole.all()
            and (width == 32 or abs(turns).max() == 1 or gaps.size > 2)
        ):
            sentence = f"The values wrapped around: each wrong one is off by a multiple of 2^{width}."
            return Cause("wrapped", sentence, {"bits": width})
    if may_be_unsigned and (wanted < 0).all() and (got > -1e6 * wanted).all() and np.allclose(gaps, gaps[0]):
        sentence = "The values wrapped around: those that should be negative are huge, as unsigned ones are."
        return Cause("wrapped", sentence, {"bits": 32})
    return None


def _needs_values(attempt: KernelAttempt, lab: Lab) -> Cause | None:
    """Large values are brought down to a bound, in their order, to find where the failure starts."""
    has_floats = any(tensor.dtype.kind == "f" for tensor in attempt.inputs.values())
    chosen = {name: each for name, each in attempt.inputs.items() if (each.dtype.kind == "f") == has_floats}
    magnitudes = {
        name: np.nan_to_num(abs(each.astype(np.float64)), posinf=0) for name, each in chosen.items()
    }
    low, largest = 8.0 if has_floats else 100.0, float(max(each.max() for each in magnitudes.values()))

    def passes_with(resized: Callable[[Array], Array]) -> bool:
        changed = {name: np.sign(each) * resized(magnitudes[name]) for name, each in chosen.items()}
        return lab.passes(
            attempt.inputs | {name: np.asarray(changed[name]).astype(chosen[name].dtype) for name in chosen}
        )

    def passes_below(bound: float) -> bool:
        return passes_with(
            lambda each: np.interp(each, (0, _KNEE * bound, largest), (0, _KNEE * bound, bound))
        )

    # Crowding the values could hide a fault of place, and scaling them could hide one in the small ones.
    if largest > low and passes_below(low) and passes_with(lambda each: each * low / largest):
        high = largest
        for _ in range(_BISECTIONS):
            middle = (low * high) ** 0.5
            low, high = (middle, high) if passes_below(middle) else (low, middle)
        sentence = f"It fails only for large values: here from a size of about {high:.3g}."
        return Cause("large_values", sentence, {"threshold": high})
    if (kind := lab.kind) != ORDINARY and lab.passes(lab.redraw(0)):
        shown = "; ".join(
            f"{name} = {np.array2string(tensor, precision=4, separator=', ')}"
            for name, tensor in attempt.inputs.items()
        )
        example = f" Here {' '.join(shown.split()).removesuffix('.')}." if len(shown) < 120 else ""
        return Cause(
            "special_values",
            f"It fails for {kind}, and passes ordinary values at this shape.{example}",
            {"values": kind},
        )
    return None


def _misread(
    attempt: KernelAttempt,
    executor: Executor,
    lab: Lab,
    ways: Callable[[Tensors, Run], Iterator[Misreading]] = misreadings,
) -> list[Explanation]:
    """A few results fit many stories by chance, so each must also foretell those for fresh values."""
    redrawn = (lab.retry(lab.redraw(number)) for number in range(1, 1 + _REDRAWS))
    attempts = [attempt, *(each for each in redrawn if each and each.comparison.got is not None)]
    results = [_cleanly(each, executor) for each in attempts]
    wrong = np.concatenate(
        [
            got[each.judge.answers[each.output].differs(got)]
            for each, got in zip(attempts, results, strict=True)
        ]
    )
    is_telling = bool(wrong[np.isfinite(wrong)].any())  # Zeros alone fit any way of losing data.
    keeps_a_lane = any(each.any() for each in results)

    def foretells(causes: Explanation, other: KernelAttempt, got: Array) -> bool:
        alike = (each for each in ways(other.inputs, other.run) if each.causes == causes)
        first = next(alike, Misreading(causes, other.inputs))  # It may change nothing for these values.
        return other.output != attempt.output or any(
            _gives(lab.reference, each, got, other) is not None for each in chain([first], alike)
        )

    fitting = (
        each.causes
        for each in ways(attempt.inputs, attempt.run)
        if (is_telling or (keeps_a_lane and each.causes[0].kind == "input_lanes_swapped"))
        and _gives(lab.reference, each, results[0], attempt)
        and all(foretells(each.causes, *pair) for pair in zip(attempts[1:], results[1:], strict=True))
    )
    first = list(islice(fitting, _MAX_VARIATIONS))  # A later kind that fits too is mostly the same fault.
    return list(dict.fromkeys(causes for causes in first if causes[0].kind == first[0][0].kind))


def _gives(reference: Reference, misreading: Misreading, got: Array, attempt: KernelAttempt) -> bool | None:
    """None unless the reference's result for these inputs, cut to the output's shape, is the kernel's.

    Then it is whether that is news: a change that only rounds differently proves nothing.
    """
    answer = attempt.judge.answers[attempt.output]
    if (result := (reference.tried(misreading.inputs) or {}).get(attempt.output)) is not None:
        result = misreading.written(result, answer.plan)
    if result is None or result.ndim != got.ndim or any(map(int.__lt__, result.shape, got.shape)):
        return None
    box: Any = tuple(map(slice, got.shape))
    cut = cast(np.array(result[box], order="C"), got.dtype)
    # Codes that are taken for a scale give any size, and rounding then grows with it.
    growth = (
        max(sizes(cut).max() / (sizes(answer.expected).max() or 1), 1)
        if misreading.causes[0].kind == "block_stride"
        else 1
    )
    slack = (
        answer.slack
        if growth < 4
        else np.maximum(answer.slack * growth, answer.rules.rtol * sizes(cut).max())
    )
    if (
        replace(answer, expected=cut, slack=slack).differs(got) & (np.isfinite(cut) | np.isfinite(got))
    ).any():
        return None
    rules = replace(answer.rules, atol=10 * answer.rules.atol, rtol=10 * answer.rules.rtol)
    return bool(replace(answer, rules=rules, slack=10 * answer.slack).differs(cut).any())
