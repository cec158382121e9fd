"""Explains the result that a page saved on another device."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ..._support.vocabulary import plural
from ...debug.causes import Cause
from ...failures.attempts import Attempt
from ...failures.json_forms import from_base64, layout_from_json
from ...failures.report import SweepReport
from ...kernels.judging import Judge
from ...kernels.launch import Launch
from ...layouts.planning import Plan
from ...reference.packing import encode
from ...storage import FLOAT32, Array, cast
from .. import suite
from ..cases.case import Failure, Sample, expect_tensor, expect_texels
from ..failed_cases import attempt_of
from .writing import for_a_page

_MAX_LISTED, _SECOND_OPINIONS = 5, 3


def _texels(failure: dict[str, Any], plan: Plan) -> Array:
    """A browser reads every type as 32 bits, and three lanes as four."""
    words = from_base64(failure["got"], f"{plan.dtype.kind}4").reshape(*plan.texels_shape[:-1], -1)
    return cast(words[..., : plan.lanes].copy(), plan.dtype)


def _case_attempt(failure: dict[str, Any], sample: Sample) -> Attempt:
    plan, tensor = sample.plan, sample.tensor()
    try:
        if "error" in failure:
            raise Failure(str(failure["error"]), kind="device_error")
        if failure["stage"] == "pack":
            expect_texels("pack", _texels(failure, plan), encode(tensor, plan), plan)
        else:
            expect_tensor(
                "unpack", from_base64(failure["got"], FLOAT32)[: plan.size].reshape(plan.shape), tensor, plan
            )
    except Failure as error:
        return attempt_of(error, tensor, plan)
    raise ValueError(f"{failure['name']} is listed as failed, but its texels are right")


def of_the_suite(result: dict[str, Any]) -> SweepReport:
    """The first failure, with what larger ones add."""
    layouts = [layout_from_json(each) for each in result["layouts"]]
    samples = {
        case.name: case.sample for case in for_a_page(suite.build(layouts, result["seed"])) if case.sample
    }
    failures = [each for each in result["failures"] if "got" in each or "error" in each]
    if not failures:
        sample = next(iter(samples.values()))
        return _on_that_device(SweepReport.of(attempt_of(None, sample.tensor(), sample.plan), []), result)
    first, *others = failures
    report = SweepReport.of(_case_attempt(first, samples[first["name"]]), [])
    for other in sorted(others, key=lambda each: -samples[each["name"]].plan.size)[:_SECOND_OPINIONS]:
        if (
            "got" in first
            and (second := SweepReport.of(_case_attempt(other, samples[other["name"]]), [])).explanations
        ):
            report = report.informed_by(second)
            break
    names = ", ".join(str(each["name"]) for each in result["failures"][:_MAX_LISTED])
    notes = [*report.notes, f"{plural(int(result['failed']), 'case')} failed, starting with {names}."]
    return _on_that_device(replace(report, notes=notes), result)


def of_a_kernel(result: dict[str, Any], launch: Launch, judge: Judge) -> SweepReport:
    failure: dict[str, Any] = next(iter(result["failures"]), {})
    name = failure.get("name") or next(iter(judge.answers))
    answer = judge.answers[name]
    if "error" in failure:
        why = Cause("device_error", str(failure["error"]))
        attempt = Attempt.without_texels(judge.inputs, answer.expected, answer.plan, answer.rules, why)
    else:
        attempt = judge.verdict(
            launch, name, _texels(failure, answer.plan) if failure else encode(answer.expected, answer.plan)
        )
    return _on_that_device(SweepReport.of(attempt, []), result)


def _on_that_device(report: SweepReport, result: dict[str, Any]) -> SweepReport:
    passed, failed, skipped = (int(result[name]) for name in ("passed", "failed", "skipped"))
    if (
        failed != len(result["failures"])
        or (failed and report.ok and "seed" in result)
        or passed + failed < 1
    ):
        raise ValueError("its counts do not agree with its failures")
    bits = " and ".join(f"{count} in {name}" for name, count in result["precision"].items())
    notes = [*report.notes, f"Nothing was run here. That device has these significant bits: {bits}."]
    if skipped:
        notes.append(f"It skipped {plural(skipped, 'case')} that its textures cannot hold.")
    return replace(
        report, cases=passed + failed, failed=failed, renderer=str(result["renderer"]), notes=notes
    )
