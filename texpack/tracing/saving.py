"""Turns the pass that is at fault into a kernel's failure file."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..failures.failure_files import SavedFailure
from ..judging.answers import Answer, Judge
from ..judging.comparison import Comparison
from ..judging.rules import Rules
from ..kernels.attempts import KernelAttempt
from ..languages.base import OUTPUT
from .captures import Capture, Pass, Value
from .findings import Finding
from .rerunning import as_kernel, captures_of
from .step import Examination

_NO_REPLAY = {
    "bad_upload": "the upload is at fault, and no shader",
    "bad_download": "the download is at fault, and no shader",
    "half_overflow": "the shader is right, and its texture's format is too narrow",
    "wrong_shape": "the engine chose the shape before any shader ran",
    "wrong_size": "the engine chose the size before any shader ran",
    "wrong_fusion": "the optimiser is at fault, and no shader",
    "refused_shader": "the browser dropped the copies of its buffers along with it",
}


def as_failure(failure: Examination, renderer: str) -> SavedFailure:
    """Raises InputError with the reason if no one pass gives the op's result."""
    finding = failure.finding
    if finding.causes and finding.witness != "checker":
        raise InputError(f"{_NO_REPLAY[finding.causes[0].kind]}.")
    if not (one := finding.made_by) or not one.output:
        raise InputError("no recorded pass gave this result.")
    answers, seen = (
        _of_a_dispatch(one, failure.values or finding) if one.is_dispatch else _of_a_draw(one.output, finding)
    )
    run, tensors = as_kernel(one, {}, {name: each.plan for name, each in answers.items()})
    trial = KernelAttempt(tensors, seen, run=run, judge=Judge(answers), output=next(iter(answers)))
    recipe = {
        "subject": "kernel",
        "timeout": None,
        **({"target": "wgpu"} if one.is_dispatch else {}),
        **trial.to_json(),
    }
    return SavedFailure(recipe, seen, failure.report.explanations, renderer)


def _of_a_draw(target: Capture, finding: Finding) -> tuple[dict[str, Answer], Comparison]:
    known, shape, comparison = finding.answer, target.plan.shape, finding.comparison
    if known is None or target.plan.size != comparison.plan.size:
        raise InputError("the result is only a part of the texture that was drawn.")
    slack = np.broadcast_to(known.slack, known.plan.shape).reshape(shape)
    answer = Answer(target.plan, known.expected.reshape(shape), known.rules, slack)
    texels, wanted = target.fitted(target.texels()), comparison.tensor.reshape(shape)
    return {OUTPUT: answer}, Comparison(texels, wanted, answer.plan, answer.rules, False)


def _of_a_dispatch(one: Pass, finding: Finding) -> tuple[dict[str, Answer], Comparison]:
    """Its outputs are whole buffers, of which only the judged tensor counts. That one comes first."""
    outputs = captures_of(one)[1]
    answers = {
        name: Answer(each.plan, each.tensor(), Rules(), np.full(each.shape, np.inf))
        for name, each in outputs.items()
    }
    is_judged = {
        name: name == finding.output
        or (isinstance(finding.output, Value) and each.blob == finding.output.gpu_blob)
        for name, each in outputs.items()
    }
    name = max(outputs, key=is_judged.__getitem__)
    if finding.made_by is one and finding.answer and is_judged[name]:
        answers[name] = _within(
            answers[name],
            finding.answer,
            finding.output.format if isinstance(finding.output, Value) else outputs[name].format,
        )
    answer, got = answers.pop(name), outputs[name].tensor()
    wanted = np.where(answer.excuses(got), got, answer.expected)
    return {name: answer, **answers}, Comparison(
        outputs[name].texels(), wanted, answer.plan, answer.rules, False
    )


def _within(buffer: Answer, tensor: Answer, stored: str) -> Answer:
    """A shader may declare words for bytes, booleans or 64-bit integers. Those are compared as bits."""
    expected, slack, dtype = buffer.expected.copy(), buffer.slack.copy(), buffer.plan.dtype
    data = tensor.expected.astype(stored).reshape(-1).view(np.uint8)
    expected.view(np.uint8)[: data.size] = data
    if dtype.kind != "f" and np.dtype(stored).kind == "f":
        raise InputError("its shader stores floats in integers, so they cannot be compared as floats.")
    is_alike = dtype == np.dtype(stored)
    slack[: data.size // dtype.itemsize] = (
        np.broadcast_to(tensor.slack, tensor.plan.shape).reshape(-1) if is_alike else 0
    )
    return replace(buffer, expected=expected, slack=slack, rules=tensor.rules if is_alike else Rules())
