"""Why a kernel is wrong. Each cause is an experiment: the kernel or the reference is run again, changed."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from math import prod
from typing import Any, NamedTuple

import numpy as np

from .._support.vocabulary import PADDING, SPARE, plural
from ..debug.causes import Cause
from ..debug.diagnosis import Explanation
from ..debug.masks import slot_kinds
from ..errors import InputError
from ..reference.packing import decode, encode
from ..storage import Array, bits, cast
from .execution import OUTSIDE, Accident, Executor, Place, fill_value
from .judging import Trial
from .launch import POISONS, Launch, Tensors
from .reference import Reference
from .variations import variations

LOOP_LIMIT = Cause(
    "loop_limit", "llvmpipe left the kernel's loops after 65,535 turns, where a GPU would go on."
)
_MAX_VARIATIONS, _REPEATS, _BISECTIONS = 2, 2, 14
# The debugger's causes that can be true of a fault that only some values show.
_OF_VALUES = ("clamped", "non_finite", "half_precision", "half_overflow", "flush_to_zero", "dirty_padding")


class Lab(NamedTuple):
    """The experiments that need the reference."""

    reference: Reference
    passes: Callable[[Tensors], bool]  # the same launch, on other values
    ordinary: tuple[str, Tensors] | None  # if the values were special: their kind, and ordinary ones


def explain(trial: Trial, found: list[Explanation], executor: Executor, lab: Lab | None) -> list[Explanation]:
    """`found` are the debugger's explanations, which know nothing of the code. An experiment overrules them."""
    if trial.accident or trial.comparison.slots is None or not trial.fault:
        return found
    if cause := _of_the_run(trial, executor):
        return [(cause,)]
    if trial.launch.source:  # Its output was filled beforehand, so zeros were written.
        found = [causes for causes in found if all(cause.kind != "unwritten" for cause in causes)]
    if poison := tuple(_poison_read(trial, executor)):
        return [poison + (_misread(trial, _cleanly(trial, executor), lab)[:1] if lab else ())]
    of_values = [causes for causes in found if all(cause.kind in _OF_VALUES for cause in causes)]
    own = [
        (cause,) for cause in _of_the_numbers(trial) if all(cause.kind != causes[0].kind for causes in found)
    ]
    if lab and (cause := _needs_values(trial, lab)):
        return [(*next(iter(own + of_values), ()), cause)]
    misread = _misread(trial, trial.got, lab) if lab and trial.fault == "data" else ()
    return own + [(cause,) for cause in misread] + found


def _of_the_run(trial: Trial, executor: Executor) -> Cause | None:
    """Causes beside which no other is worth seeking."""
    launch, comparison = trial.launch, trial.comparison
    assert comparison.got is not None and comparison.slots is not None

    def passes(changed: Launch) -> bool:
        with suppress(InputError):
            return not trial.judge.attempt(executor, changed).fault
        return False

    zeroed, names = launch.text.with_zeroed_variables()
    repeats = (trial.judge.attempt(executor, launch).comparison.dump for _ in range(_REPEATS))
    is_repeatable = all(dump.tobytes() == comparison.dump.tobytes() for dump in repeats)
    if names and passes(replace(launch, source=zeroed)):
        sentence = f"A variable is not initialised: the kernel passes once {' and '.join(dict.fromkeys(names))} start{'s' if len(set(names)) == 1 else ''} at zero."
        return Cause("uninitialised", sentence, {"variables": names})
    if not is_repeatable:
        return Cause(
            "not_repeatable",
            "The result is not repeatable: the same inputs gave other values. Look for a race, or a variable that is not initialised.",
        )
    if executor.cuts_loops_short(launch, trial.inputs):
        return LOOP_LIMIT
    if (
        (groups := launch.workgroups)
        and prod(groups) != groups[0]
        and passes(replace(launch, workgroups=(prod(groups),)))
    ):
        sentence = f"The dispatch of {groups} work groups is wrong: the same {prod(groups)} groups pass along x alone."
        return Cause("wrong_dispatch", sentence, {"workgroups": (prod(groups), 1, 1)})
    wrong = comparison.got[comparison.slots.wrong]
    if trial.output in launch.inputs:
        before = encode(trial.inputs[trial.output], comparison.plan)[comparison.slots.wrong]
    else:
        before = fill_value(wrong.dtype)
    if not launch.source or (bits(wrong) != bits(before)).any():
        return None
    verb = "never changed" if trial.output in launch.inputs else "never wrote"
    sentence = f"The kernel {verb} {plural(wrong.size, 'slot')}: they hold what was there before."
    if groups and passes(replace(launch, workgroups=None)):
        sentence += f" {groups} work groups are too few: with an invocation for each texel it passes."
    return Cause("unwritten", sentence, {"count": wrong.size})


def _places(launch: Launch) -> dict[Place, tuple[str, str]]:
    places = {
        (name, SPARE): ("reads_spare", f"the spare slots of {name}, which may hold anything")
        for name in launch.inputs
    }
    if launch.poison_padding:
        places |= {
            (name, PADDING): ("reads_padding", f"the padding of {name}, which is poisoned")
            for name in launch.inputs
        }
    places = {
        (name, kind): told
        for (name, kind), told in places.items()
        if np.any(slot_kinds(launch.inputs[name]) == kind)
    }
    places["", OUTSIDE] = (
        "reads_outside",
        'what lies outside an input, which differs between drivers. If your target reads zero there, pass outside="zero"',
    )
    return places


def _poison_read(trial: Trial, executor: Executor) -> Iterator[Cause]:
    """A wrong slot that changes with the poison depends on it. Each is tried with no other about."""
    assert trial.comparison.slots is not None
    wrong, places = trial.comparison.slots.wrong, _places(trial.launch)

    def results(clean: Any) -> list[Array]:
        runs = executor.runs(replace(trial.launch, poisons=POISONS), trial.inputs, clean)
        return [bits(each[trial.output]).reshape(-1)[np.flatnonzero(wrong)] for each in runs]

    with suppress(Accident, IndexError):
        clean = results(places)
        for place, (kind, what) in places.items():
            if any(
                (poisoned != clean[min(number, len(clean) - 1)]).any()
                for number, poisoned in enumerate(results(places.keys() - {place}))
            ):
                yield Cause(kind, f"The result depends on {what}.", {"input": place[0] or None})


def _cleanly(trial: Trial, executor: Executor) -> Array:
    """The result with zero in place of all poison."""
    with suppress(Accident, ValueError):
        plan = trial.comparison.plan
        *_, results = executor.runs(trial.launch, trial.inputs, _places(trial.launch))
        return decode(cast(results[trial.output], plan.dtype).reshape(plan.texels_shape), plan)
    return trial.got


def _of_the_numbers(trial: Trial) -> Iterator[Cause]:
    if trial.fault != "data":
        return
    is_wrong = trial.judge.answers[trial.output].differs(trial.got)
    got, wanted = (each.astype(np.float64) for each in (trial.got, trial.comparison.tensor))
    with np.errstate(all="ignore"):
        gaps = (got - wanted)[is_wrong]
        for width in (32, 16, 8):
            turns = np.round(gaps / 2.0**width)
            is_whole = abs(gaps - turns * 2.0**width) <= 1e-6 * abs(got[is_wrong])
            has_integers = any(tensor.dtype.kind != "f" for tensor in trial.inputs.values())
            if (
                has_integers
                and turns.all()
                and is_whole.all()
                and (width == 32 or abs(turns).max() == 1 or gaps.size > 2)
            ):
                sentence = f"The values wrapped around: each wrong one is off by a multiple of 2^{width}, as in unsigned or too narrow arithmetic."
                yield Cause("wrapped", sentence, {"bits": width})
                return
    bound, right = got[is_wrong][0] if is_wrong.any() else np.nan, wanted[~is_wrong]
    if (got[is_wrong] == bound).all() and np.unique(wanted[is_wrong]).size > 1 and (right != bound).any():
        for side, sign in (("low", 1), ("high", -1)):
            if (sign * (wanted[is_wrong] - bound) < 0).all() and (sign * (right - bound) >= 0).all():
                yield Cause(
                    "clamped",
                    f"The values are cut off {'below' if sign > 0 else 'above'} {bound:g}.",
                    {"low": None, "high": None, side: bound},
                )


def _needs_values(trial: Trial, lab: Lab) -> Cause | None:
    """Large values are pressed towards the ordinary ones, in their order, to find where the failure starts."""
    floats = any(tensor.dtype.kind == "f" for tensor in trial.inputs.values())
    sizes = {
        name: np.nan_to_num(abs(tensor.astype(np.float64)), posinf=0) for name, tensor in trial.inputs.items()
    }
    low, high = 8.0 if floats else 100.0, max(each.max() for each in sizes.values())
    largest, knee = high, low / 2

    def pressed(bound: float) -> Tensors:
        squeezed = {
            name: np.minimum(each, knee + (each - knee) * (bound - knee) / (largest - knee))
            for name, each in sizes.items()
        }
        return {
            name: np.where(sizes[name] > knee, np.sign(tensor) * squeezed[name], tensor).astype(tensor.dtype)
            if (tensor.dtype.kind == "f") == floats
            else tensor
            for name, tensor in trial.inputs.items()
        }

    if high > low and lab.passes(pressed(low)):
        for _ in range(_BISECTIONS):
            middle = (low * high) ** 0.5
            low, high = (middle, high) if lab.passes(pressed(middle)) else (low, middle)
        sentence = f"It fails only for large values: here from a size of about {high:.4g}, and not with these values made smaller."
        return Cause("large_values", sentence, {"threshold": float(high)})
    if lab.ordinary and lab.passes(lab.ordinary[1]):
        kind = lab.ordinary[0]
        shown = "; ".join(f"{name} = {tensor.tolist()}" for name, tensor in trial.inputs.items())
        example = f" Here {shown}." if len(shown) < 120 else ""
        return Cause(
            "special_values",
            f"It fails for {kind}, and passes ordinary values at this shape.{example}",
            {"values": kind},
        )
    return None


def _misread(trial: Trial, got: Array, lab: Lab) -> tuple[Cause, ...]:
    """Zeros alone fit too many stories."""
    answer = trial.judge.answers[trial.output]
    wrong = got[answer.differs(got)]
    if not wrong[np.isfinite(wrong)].any():
        return ()
    fitting = (
        cause
        for cause, inputs in variations(trial.inputs, trial.launch)
        if _gives(lab.reference, inputs, got, trial)
    )
    return tuple(dict.fromkeys(islice(fitting, _MAX_VARIATIONS)))


def _gives(reference: Reference, inputs: Tensors, got: Array, trial: Trial) -> bool:
    """Whether the reference's result for these inputs, cut to the output's shape, is what the kernel gave."""
    answer, result = trial.judge.answers[trial.output], (reference.tried(inputs) or {}).get(trial.output)
    if result is None or result.ndim != got.ndim or any(map(int.__lt__, result.shape, got.shape)):
        return False
    box: Any = tuple(map(slice, got.shape))
    cut = cast(np.array(result[box], order="C"), got.dtype)
    # A change that only rounds differently proves nothing.
    rules = replace(answer.rules, atol=10 * answer.rules.atol, rtol=10 * answer.rules.rtol)
    is_news = replace(answer, rules=rules, slack=10 * answer.slack).differs(cut).any()
    return bool(is_news) and not replace(answer, expected=cut).differs(got).any()
