"""Runs a saved failure again."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from ._support.files import read_text
from ._support.validation import as_choice, as_timeout
from .backends import BACKENDS, DEFAULT
from .backends.base import Request
from .conformance import suite
from .conformance.cases.case import Case, Sample
from .conformance.command import DEFAULT_TIMEOUT, CommandTarget
from .conformance.failed_cases import attempt_of
from .conformance.pages import results
from .conformance.pages.writing import RESULT_FORMAT, RESULT_VERSION, dispatch_page, kernel_page
from .conformance.runner import DeviceTarget, Target
from .debug.diagnosis import Explanation
from .device import Device, DeviceLike, as_device, device_on, opened
from .errors import CannotCheck, DeviceError, InputError, InputTypeError
from .failures import failure_files
from .failures.attempts import Attempt
from .failures.failure_files import SavedFailure, reading
from .failures.json_forms import layout_from_json, plan_from_json
from .failures.report import SweepReport
from .judging.answers import Answer, Judge, Tensors
from .judging.comparison import Comparison
from .kernels import causes, stories
from .kernels.attempts import answer_from_json, failed_by, input_from_json
from .kernels.checker_budget import LISTED_CASE_STEPS
from .kernels.engines import prelude_of
from .kernels.executors import Executor, OpExecutor, ShaderExecutor
from .kernels.inspection import Inspector
from .kernels.packers import attempt_packing
from .kernels.runs import Run
from .kernels.spot_checks import spot_check
from .languages import DIALECTS, prepare
from .languages.base import MAX_CHARACTERS, OUTPUT

_FORMATS = {failure_files.FORMAT: failure_files.FORMAT_VERSION, RESULT_FORMAT: RESULT_VERSION}
_NOT_IN_THE_FILE = {
    "op": "Nothing was run: this is the saved result. In Python, give tp.replay the op=.",
    "packer": "Nothing was run: this is the saved result. In Python, give tp.replay the packer=.",
    "command": "Nothing was run: this is the saved result. Name the program with --command.",
}


def replay(
    path: str | os.PathLike[str],
    *,
    source: str | os.PathLike[str] | None = None,
    packer: Callable[..., Any] | None = None,
    command: str | None = None,
    timeout: float | None = None,
    device: DeviceLike | None = None,
    op: Callable[..., Any] | None = None,
) -> SweepReport:
    """Run a failure file's one case again, on the inputs that it holds.

    Args:
        path: The failure file, or the result that a page saved.
        source: A shader's text or path, to run in place of a kernel's own.
        packer: The function to run, for a packer's failure.
        op: The function to run, for a failure of `check_op`.
        command: The program to run, for a failure of `--command`.
        timeout: Seconds for a kernel or a program.
        device: A Device or a moderngl context. By default it is `Device.default()`.

    >>> failure = tp.check_kernel("vec4 compute(ivec3 t) { return fetch_a(t); }", abs, {"a": "packed"})
    >>> replay(failure.replay_file, source="vec4 compute(ivec3 t) { return abs(fetch_a(t)); }").ok
    True
    """
    if not isinstance(path, str | os.PathLike):
        raise InputTypeError(f"replay takes the path of a failure file; got {path!r:.200}.")
    document = failure_files.read_document(path, _FORMATS)
    if document["format"] == RESULT_FORMAT:
        if any(each is not None for each in (source, packer, command, op)):
            raise InputError(f"{path} is the result of a page, so nothing can be run from it.")
        return _explain_result(document, path)
    saved = failure_files.from_document(document, path)
    with reading(path):
        subject = saved.recipe["subject"]
        subject = saved.recipe["target"] if subject == "case" else subject
        if subject not in ("kernel", "op", "packer", "command", *BACKENDS):
            raise ValueError(f"{subject!r} is not something that texpack runs")
    for keyword, value, suits in (
        ("source", source, "kernel"),
        ("op", op, "op"),
        ("packer", packer, "packer"),
        ("command", command, "command"),
    ):
        if value is not None and subject != suits:
            raise InputError(
                f"{path} is a failure of {subject!r}, not of a {suits}.", f"Leave out {keyword}."
            )
    if subject == "kernel":
        with reading(path):
            api = (
                as_choice(saved.recipe.get("target", DEFAULT), "target", BACKENDS)
                if device is None
                else DEFAULT
            )
            seconds = as_timeout(saved.recipe["timeout"])
        with (
            _device_for(saved, path, api, device) as chosen,
            closing(ShaderExecutor(chosen, as_timeout(timeout) or seconds)) as executor,
        ):
            return _replay_code(saved, path, executor, source)
    if op:
        return _replay_code(saved, path, OpExecutor(op), None)
    comparison = saved.comparison
    if packer:
        attempt = attempt_packing(packer, comparison.tensor, comparison.own_plan, comparison.rules)
        return SweepReport.of(attempt, [], partial(_known_causes, saved))
    if subject in _NOT_IN_THE_FILE and command is None:
        return _as_saved(saved, _NOT_IN_THE_FILE[subject])
    if command is not None:
        with CommandTarget(command, as_timeout(timeout) or DEFAULT_TIMEOUT) as program:
            return _replay_case(saved, path, program)
    with _device_for(saved, path, subject, device) as chosen:
        return _replay_case(saved, path, DeviceTarget(chosen))


def _device_for(
    saved: SavedFailure, path: object, api: str, given: DeviceLike | None
) -> AbstractContextManager[Device]:
    """A file names only a browser's family: it must not choose which program runs."""
    if api == DEFAULT:
        return nullcontext(as_device(given))
    if BACKENDS[api].is_isolated:
        return opened(given if isinstance(given, str) else None, api)
    with reading(path):
        family = as_choice(saved.recipe.get("browser", "chromium"), "browser", ("chromium", "firefox"))
    browser = os.environ.get("TEXPACK_BROWSER") or family
    return device_on(
        api, Request(require_hardware=bool(saved.recipe.get("require_hardware")), browser=browser)
    )


def _as_saved(saved: SavedFailure, note: str) -> SweepReport:
    accident = (
        saved.explanations[0][0] if not saved.comparison.dump.size and any(saved.explanations) else None
    )
    report = SweepReport.of(Attempt({"array": saved.comparison.tensor}, saved.comparison, accident), [])
    return replace(report, explanations=saved.explanations, notes=[*report.notes, note])


def _code_of(
    saved: SavedFailure, path: object, source: str | os.PathLike[str] | None
) -> tuple[Run, Tensors, Judge]:
    recipe, before = saved.recipe, saved.comparison
    with reading(path):
        plans = {str(entry["name"]): plan_from_json(entry) for entry in recipe["inputs"]}
        tensors = {
            name: input_from_json(entry, plan)
            for (name, plan), entry in zip(plans.items(), recipe["inputs"], strict=True)
        }
        answers = {name: answer_from_json(fields) for name, fields in recipe.get("answers", {}).items()}
        answers = answers or {OUTPUT: Answer(before.own_plan, before.tensor, before.rules)}
        run = Run.from_json(recipe, plans, {name: answer.plan for name, answer in answers.items()})
        if not plans or (recipe["subject"] == "kernel" and not run.module):
            raise ValueError("it has no input, or no source")
    if isinstance(source, os.PathLike) and not DIALECTS[run.dialect].api:
        source = read_text(source, MAX_CHARACTERS, "a shader")
    if source is not None:
        prelude = prelude_of(run.dialect, run.inputs, run.outputs)
        run = replace(run, module=prepare(replace(run.shader.source, given=source, prelude=prelude)))
        run = run.with_values(run.uniforms, run.workgroups, run.constants)
    return run, tensors, Judge(answers)


def as_page(
    path: str | os.PathLike[str], source: str | os.PathLike[str] | None, device: DeviceLike | None
) -> str:
    """A kernel's failure as one HTML file. The local device is needed to list the shader's bindings."""
    document = failure_files.read_document(path, _FORMATS)
    if document.get("subject") != "kernel":
        hint = "For the suite, use `texpack conform --target webgl --page`."
        raise InputError(
            f"{path} is not a kernel's failure, so it cannot be made into a page.", hint, option="page"
        )
    run, inputs, judge = _code_of(failure_files.from_document(document, path), path, source)
    if run.dialect == "wgsl":
        with opened(None, "wgpu") as local:
            return dispatch_page(run, inputs, judge, document | run.to_json(), local)
    if DIALECTS[run.dialect].api:
        raise InputError(
            f"A page runs WebGL2 or WebGPU, and {path} is for dialect={run.dialect!r}.", option="page"
        )
    return kernel_page(run, inputs, judge, document | run.to_json(), as_device(device))


def _explain_result(document: dict[str, Any], path: object) -> SweepReport:
    with reading(path, "page result"):
        result = results.checked(document)
        if "failure" not in result:
            return results.of_the_suite(result)
        saved = failure_files.from_document(result["failure"], path)
        report = results.of_a_kernel(result, *_code_of(saved, path, None)[1:], partial(_known_causes, saved))
    if report.ok or not saved.explanations or report.explanations[:1] == saved.explanations[:1]:
        return report
    before = " ".join(map(str, saved.explanations[0]))
    return replace(
        report, notes=[*report.notes, f"The failure file had another result, for this cause: {before}"]
    )


def _known_causes(saved: SavedFailure, attempt: Attempt, found: list[Explanation]) -> list[Explanation]:
    """The file has no reference or larger case to experiment with, but it has what was learnt from those."""
    is_the_same = not attempt.accident and _is_the_same(attempt.comparison, saved.comparison)
    return saved.explanations if is_the_same else found


def _replay_code(
    saved: SavedFailure, path: object, executor: Executor, source: str | os.PathLike[str] | None
) -> SweepReport:
    run, inputs, judge = _code_of(saved, path, source)
    inspector = Inspector(executor)
    attempt = inspector.attempt(run, inputs, judge, steps=LISTED_CASE_STEPS)
    if inspector.unchecked and not attempt.accident and isinstance(executor, ShaderExecutor):
        with suppress(CannotCheck):
            if cause := spot_check(executor, run, inputs, LISTED_CASE_STEPS):
                attempt = failed_by(cause, run, inputs, judge)
    report = SweepReport.of(
        attempt,
        [],
        lambda _, found: _known_causes(saved, attempt, causes.explain(attempt, found, inspector, None)),
    )
    notes = [*report.notes, *stories.told(attempt, inspector, None), attempt.tolerance_note()]
    return replace(
        report,
        renderer=executor.renderer,
        notes=notes,
        warnings=inspector.warnings,
        unchecked=inspector.unchecked,
    )


def _is_the_same(now: Comparison, before: Comparison) -> bool:
    """Wrong in the same slots, and with the same values there. Devices may differ in the rest."""
    if now.plan != before.plan or now.slots is None or before.slots is None:
        return False
    assert now.got is not None and before.got is not None
    wrong, rules = before.slots.wrong, replace(before.rules, equal_nan=True)
    return (
        bool((now.slots.wrong == wrong).all()) and not rules.differ(now.got[wrong], before.got[wrong]).any()
    )


def _replay_case(saved: SavedFailure, path: object, target: Target) -> SweepReport:
    recipe, plan, tensor = saved.recipe, saved.comparison.own_plan, saved.comparison.tensor
    with reading(path):
        if "name" in recipe:
            cases = suite.build(
                [recipe["suite"].get("group") or layout_from_json(recipe["suite"])], recipe["seed"]
            )
            case = {case.name: case for case in (*cases, *suite.in_each_direction(cases))}[recipe["name"]]
        else:
            sample = Sample(plan, lambda *_: tensor, recipe["direction"])
            case = Case(plan.title, plan.layout, sample.check, recipe["with_constants"], sample)
    result = next(target.run([case]))
    if result.outcome == "skipped":
        raise DeviceError(f"Nothing was checked, as {target.renderer} skipped the case: {result.message}")
    report = SweepReport.of(attempt_of(result.failure, tensor, plan), [], partial(_known_causes, saved))
    return replace(report, renderer=target.renderer)
