"""A cause holds on a larger failure too, and shrinking keeps the same failure."""

import json
from functools import partial
from types import MappingProxyType

import numpy as np
import pytest

import texpack as tp
from texpack.conformance import runner, suite
from texpack.conformance.cases.case import Failure
from texpack.conformance.failed_cases import shrink_and_save
from texpack.conformance.known_failures import KnownFailures
from texpack.debug.checking import compare
from texpack.judging.rules import Rules

PLAIN = "webgpu_buffer"
SHADER = """#version 430
layout(local_size_x = 64) in;
layout(std430) readonly buffer X {{ {reads} x[]; }};
layout(std430) writeonly buffer Y {{ {writes} y[]; }};
uniform int count, width;
void main() {{
    int e = int(gl_GlobalInvocationID.x), q = width / 4;
    if (e < count && q >= 0) {{ {body} }}
}}"""


def check(body, reference, shapes, reads="float", writes="float", **options):
    def uniforms(x, y):
        return {"count": y.size // (4 if writes == "vec4" else 1), "width": x.shape[-1]}

    source = SHADER.format(body=body, reads=reads, writes=writes)
    return tp.check_kernel(
        source, reference, {"x": PLAIN}, PLAIN, shapes=shapes, uniforms=uniforms, **options
    )


def check_op(wrong, reference, shapes, layout=PLAIN):
    """`wrong` gets the input's memory and shape, and gives the output's memory."""

    def op(texels, plans):
        memory = texels["x"].ravel()[: plans["x"].stream_length * plans["x"].lanes]
        return tp.reference.pack(wrong(memory, plans["x"].shape).reshape(plans["output"].shape), PLAIN)

    return tp.check_op(op, reference, {"x": layout}, PLAIN, shapes=shapes)


def kinds(report):
    assert not report
    return [cause.kind for cause in report.causes]


@pytest.mark.parametrize(
    ("index", "shapes"),
    [("e / 16 * 4 + e % 4", "4*n"), ("e / 16 * 4 + e % 4", [(8,)]), ("e ^ 4", [(8,), (16,), (40,)])],
    ids=str,
)
def test_a_shift_that_fits_only_a_small_case_is_not_named(device, index, shapes):
    assert kinds(check(f"y[e] = x[{index}];", np.copy, shapes)) == []


def test_a_replay_does_not_bring_back_a_cause_that_was_refuted(device):
    report = check("y[e] = x[e / 16 * 4 + e % 4];", lambda x: x, "4*n")
    assert "shifted" not in kinds(report) + kinds(tp.replay(report.replay_file))


def test_an_amount_comes_from_the_larger_case():
    report = check_op(lambda memory, _: np.roll(memory, 3), np.copy, [(2,), (7,)])
    assert (report.shapes["x"], kinds(report), report.causes[0].details["by"]) == ((2,), ["shifted"], 3)


def test_the_larger_case_is_larger_along_the_axis_at_fault():
    """At a width of 2, taking every other term is also missing the last."""
    shapes = [(1, 2), (61, 2), (3, 9), (5, 13)]
    report = check_op(lambda memory, shape: memory.reshape(shape)[:, ::2].sum(1), lambda x: x.sum(1), shapes)
    assert kinds(report) == ["input_index_scaled"]


def exchange_rows(array, plan):
    return tp.reference.pack(array)[np.minimum(np.arange(plan.height) ^ 1, plan.height - 1)]


def test_a_packer_is_not_said_to_flip_rows_that_it_exchanges_in_pairs():
    assert kinds(tp.check_packer(exchange_rows, shapes=[(4, 6)])) == []


def test_a_case_of_the_suite_gets_a_second_look(tmp_path):
    """Two rows exchanged in pairs are upside down, but more rows are not."""

    class Engine:
        name = renderer = version = "command"
        settings = MappingProxyType({})

        def run(self, cases):
            return (runner.judge(case, partial(self.check, case.sample)) for case in cases)

        def check(self, sample):
            tensor, plan = sample.tensor(), sample.plan
            comparison = compare(exchange_rows(tensor, plan), tensor, plan, Rules(), may_refold=False)
            if not comparison.is_identical:
                raise Failure("wrong", comparison)

    cases = suite.select(suite.build(["packed"]), ["packed/3x5/ascending"])
    (alone,) = runner.diagnosed(Engine().run(cases), KnownFailures())
    (result,) = shrink_and_save([alone], Engine(), 0, tmp_path)
    assert "rows_flipped" in kinds(alone.report)
    assert (kinds(result.report), json.loads(result.file.read_text())["explanations"]) == ([], [])


def channels_first(memory, shape):
    return memory.reshape(shape[0], shape[3], -1)


@pytest.mark.parametrize(
    ("wrong", "reference", "layout", "text"),
    [
        (
            lambda *given: channels_first(*given).max(2),
            lambda x: x.max((1, 2)),
            PLAIN,
            "reads x in another layout: NCHW in place of NHWC",
        ),
        (
            lambda *given: channels_first(*given).cumsum(1),
            lambda x: x.cumsum(3),
            PLAIN,
            "and writes its result, in another layout: NCHW in place of NHWC",
        ),
        (
            lambda memory, shape: memory[: np.prod(shape)].reshape(shape).max(3),
            lambda x: x.max(3),
            "mnn_nc4hw4",
            "webgpu_buffer in place of mnn_nc4hw4",
        ),
    ],
    ids=["input", "input and output", "blocks of channels"],
)
def test_an_input_that_is_read_in_another_layout(wrong, reference, layout, text):
    report = check_op(wrong, reference, [(2, 8, 3, 5)], layout)
    assert (kinds(report)[0], report.causes[0].details["input"]) == ("other_layout", "x")
    assert text in report.causes[0].sentence


SUM = "float s = 0.0; for (int i = 0; i < %s; i++) s += dot(x[e * q + i], vec4(1)); y[e] = s%s;"


@pytest.mark.parametrize(
    ("body", "writes", "reference", "smallest", "kind"),
    [
        (SUM % ("min(q, 32)", ""), "float", lambda x: x.sum(1), (1, 132), "tail_dropped"),
        (SUM % ("q", " / float(q)"), "float", lambda x: x.mean(1), (1, 4), "scaled"),
        ("y[e] = x[e].xzyw;", "vec4", np.copy, (1, 4), "input_lanes_swapped"),
    ],
    ids=["a limit", "a factor", "lanes"],
)
def test_a_kernel_for_vectors_keeps_whole_vectors(device, body, writes, reference, smallest, kind):
    report = check(body, reference, [(3, 768)], "vec4", writes)
    assert (report.shapes["x"], kinds(report)) == (smallest, [kind])


@pytest.mark.parametrize(("factor", "smallest"), [("0.5", (1, 1)), ("(e % width > 16 ? 0.5 : 1.0)", (1, 18))])
def test_a_kernel_for_any_size_loses_the_alignment(device, factor, smallest):
    assert check(f"y[e] = {factor} * x[e];", np.copy, [(3, 192)]).shapes["x"] == smallest
