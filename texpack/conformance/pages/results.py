"""Explains the result that a page saved on another device."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..._support.vocabulary import plural
from ...debug.causes import Cause
from ...debug.diagnosis import Explanation
from ...debug.report import SlotTally
from ...errors import DeviceError
from ...failures.attempts import Attempt
from ...failures.confirming import confirmed
from ...failures.json_forms import from_base64, layout_from_json
from ...failures.report import SweepReport
from ...judging.answers import Judge, Tensors
from ...judging.comparison import Comparison
from ...judging.ranges import as_texels
from ...judging.rules import Rules
from ...kernels.operands import fill_value
from ...languages.loop_probes import CUT_SHORT
from ...layouts.folding import from_texture
from ...layouts.planning import Plan, plan
from ...reference.packing import encode
from ...storage import FLOAT16, FLOAT32, Array, cast
from .. import suite
from ..cases.case import Failure, Sample, expect_tensor, expect_texels
from ..failed_cases import attempt_of
from . import version_1
from .writing import for_a_page, tensor_of

Result = dict[str, Any]
_MAX_LISTED = 5
_FLOAT32_BITS, _FLOAT16_BITS = 24, 11
_FLOAT16 = Cause("half_precision", "That device computes or reads back in float16.")
_HINTS = {
    "context_lost": "Keep the page in front, and open it again. A shader that runs too long does this too.",
    "unsupported": "Try another browser or device.",
}


def checked(document: Result) -> Result:
    """The result in today's form. Raises DeviceError if the page ended before it could try anything."""
    result = version_1.upgraded(document) if document["format_version"] < 2 else document
    passed, failed, skipped = _counts(result)
    is_accounted_for = result["stopped"] or passed + failed + skipped == result["planned"] > 0
    if failed != len(result["failures"]) or not is_accounted_for:
        raise ValueError("its counts do not agree with its failures")
    if skipped == result["planned"]:
        message = "every case was skipped, as this device's textures are too small"
        raise _no_verdict(result | {"stopped": {"kind": "unsupported", "message": message}})
    if "precision" not in result:
        raise _no_verdict(result)
    return result


def of_the_suite(result: Result) -> SweepReport:
    loss = _loss_of_precision(result)
    if result["failures"]:
        report = _failed_cases(result)
        # The debugger's own sentence suggests float16 storage, which is no remedy here.
        explanations = [
            tuple(_FLOAT16 if cause.kind == _FLOAT16.kind else cause for cause in causes)
            for causes in report.explanations
        ]
        if loss and not any(loss in causes for causes in explanations):
            explanations.insert(0, (loss,))
        report = replace(report, explanations=explanations)
    else:
        probed = plan((_FLOAT32_BITS,), "tfjs_dense")
        report = _without_texels({}, np.ones(probed.shape, FLOAT32), probed, loss)
        report = replace(report, _headline="in the probe of precision")
    return _on_that_device(replace(report, cases=sum(_counts(result)[:2]), failed=result["failed"]), result)


def _loss_of_precision(result: Result) -> Cause | None:
    """Beside failed cases only float16's own count means much, as any fault may spoil the probe too."""
    bits = result["precision"]["highp"]
    if bits == _FLOAT16_BITS:
        return _FLOAT16
    if bits is not None and bits < _FLOAT32_BITS and not result["failures"]:
        return Cause("device_error", f"That device keeps {bits} of float32's {_FLOAT32_BITS} bits.")
    return None


def _failed_cases(result: Result) -> SweepReport:
    """The first failure, with the causes that larger ones confirm."""
    layouts = [layout_from_json(each) for each in result["layouts"]]
    samples = {
        case.name: case.sample for case in for_a_page(suite.build(layouts, result["seed"])) if case.sample
    }

    first, *others = (
        _case_attempt(each, samples[each["name"]], result["fraction"])
        for each in result["failures"]
        if "got" in each or "error" in each
    )
    alike = [each for each in others if each.fails_as(first)]
    report = confirmed(first, alike, lambda attempt: SweepReport.of(attempt, []))
    if not report.explanations and _is_rounded_to_half(first.comparison):  # Even one value shows that.
        report = replace(report, explanations=[(_FLOAT16,)], notes=[])
    names = ", ".join(str(each["name"]) for each in result["failures"][:_MAX_LISTED])
    notes = [*report.notes, f"{plural(int(result['failed']), 'case')} failed, starting with {names}."]
    return replace(report, notes=notes)


def _is_rounded_to_half(comparison: Comparison) -> bool:
    """Up or down, as drivers differ."""
    got = comparison.got
    if got is None or (cast(got, FLOAT16) != got).any():
        return False
    return not Rules(ulps=1).differ(cast(got, FLOAT16), cast(comparison.wanted, FLOAT16)).any()


def _case_attempt(failure: Result, sample: Sample, fraction: float) -> Attempt:
    planned, tensor = sample.plan, tensor_of(sample, fraction)
    try:
        if "error" in failure:
            raise Failure(str(failure["error"]), kind="device_error")
        if failure["stage"] == "pack":
            expect_texels("pack", _texels(failure, planned), encode(tensor, planned), planned)
        else:
            got = from_base64(failure["got"], FLOAT32)[: planned.size].reshape(planned.shape)
            expect_tensor("unpack", got, tensor, planned)
    except Failure as error:
        return attempt_of(error, tensor, planned)
    raise ValueError(f"{failure['name']} is listed as failed, but its texels are right")


def of_a_kernel(
    result: Result,
    inputs: Tensors,
    judge: Judge,
    explain: Callable[[Attempt, list[Explanation]], list[Explanation]],
) -> SweepReport:
    """The device's texels are judged here, whatever the page made of them."""
    outputs, first = result.get("outputs", []), next(iter(judge.answers.values()))
    attempts = [
        Attempt(inputs, judge.compare(each["name"], _texels(each, judge.answers[each["name"]].plan)))
        for each in outputs
    ]
    wrong = next((attempt for attempt in attempts if attempt.fault), None)
    if accident := _accident(result):  # It comes first, as an endless loop may be why texels are wrong.
        report = _without_texels(inputs, first.expected, first.plan, accident)
    elif wrong and _was_cut_short(outputs, judge):
        report = replace(
            SweepReport.of(wrong, []), explanations=[(Cause("loop_limit", CUT_SHORT),)], notes=[]
        )
    elif wrong:
        report = SweepReport.of(wrong, [], explain)
    elif result["stopped"]:
        raise _no_verdict(result)
    elif result["format_version"] < 2 and not attempts:
        if any(map(version_1.could_miss_a_fault, judge.answers.values())):
            raise DeviceError(
                "This result is from an older page, which kept no texels and could pass this case wrongly.",
                "Write the page again with `texpack replay --page`.",
            )
        report = _without_texels(inputs, first.expected, first.plan, None)
    elif result["format_version"] >= 2 and {each["name"] for each in outputs} != judge.answers.keys():
        raise ValueError("it lacks an output's texels")
    else:
        report = SweepReport.of(attempts[0], [])
    return _on_that_device(report, result)


def _was_cut_short(outputs: list[Result], judge: Judge) -> bool:
    """Whether the loop probe left texels unwritten that the plain draw wrote."""
    unwritten: dict[str, int] = {}
    for each in outputs:
        planned = judge.answers[each["name"]].plan
        count = np.count_nonzero(_texels(each, planned) == fill_value(planned.dtype))
        if count > unwritten.setdefault(each["name"], int(count)) and each["is_loop_probe"]:
            return True
    return False


def _accident(result: Result) -> Cause | None:
    """A lost context is none, since the kernel need not be to blame."""
    if result["stopped"] and result["stopped"]["kind"] == "timeout":
        return Cause("timeout", f"On that device {result['stopped']['message']}.")
    for failure in result["failures"]:
        if "error" in failure:
            return Cause("device_error", str(failure["error"]))
    return None


def _texels(entry: Result, planned: Plan) -> Array:
    """Three lanes lie in a texture of four."""
    words = from_base64(entry["got"], np.uint32).reshape(*planned.in_texture().texels_shape[:-1], -1)
    return as_texels(from_texture(words, planned)[..., : planned.lanes].copy(), planned)


def _without_texels(
    inputs: dict[str, Array], expected: Array, planned: Plan, why: Cause | None
) -> SweepReport:
    """A failure if there is a cause, and otherwise a pass. Neither has a picture."""
    attempt = Attempt.without_texels(inputs, expected, planned, Rules(), why or Cause("", ""))
    report, unseen = SweepReport.of(attempt, []), SlotTally(True, None, 0)
    return report if why else replace(report, data=unseen, padding=unseen, explanations=[], failed=0)


def _counts(result: Result) -> list[int]:
    return [int(result[name]) for name in ("passed", "failed", "skipped")]


def _how_far(result: Result) -> str:
    passed, failed, skipped = _counts(result)
    return (
        f"The page could not {'finish' if passed + failed else 'run'}: {result['stopped']['message']} "
        f"({passed} right, {failed} wrong and {skipped} skipped, of {result['planned']})."
    )


def _no_verdict(result: Result) -> DeviceError:
    where = f" The device was {result['renderer']}." if result.get("renderer") else ""
    return DeviceError(_how_far(result) + where, _HINTS.get(result["stopped"]["kind"], ""))


def _on_that_device(report: SweepReport, result: Result) -> SweepReport:
    """A page that stopped can fail, by what it had finished, but it cannot pass."""
    if result["stopped"] and report.ok:
        raise _no_verdict(result)
    bits = " and ".join(
        f"{count}{' (float16)' if count == _FLOAT16_BITS else ''} in {name}"
        for name, count in result["precision"].items()
    )
    notes = [
        *report.notes,
        "Nothing was run here." + f" That device has these significant bits: {bits}." * bool(bits),
    ]
    if result["stopped"]:
        notes.append(_how_far(result))
    if result["skipped"]:
        notes.append(f"It skipped {plural(int(result['skipped']), 'case')} that its textures cannot hold.")
    return replace(report, renderer=str(result["renderer"]), notes=notes)
