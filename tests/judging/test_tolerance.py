"""Tolerance follows what the shader does: S4 and S5."""

import numpy as np
import pytest

import texpack as tp
from texpack.judging.answers import Answer, Judge
from texpack.judging.rules import Rules

A, BUFFER = {"a": "packed"}, {"a": "webgpu_buffer"}
VULKAN = """#version 450
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : enable
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Sizes { uint n; };
void main() { uint i = gl_GlobalInvocationID.x; if (i < n) { %s } }"""


def check(expression, reference, before="", **options):
    source = f"{before}\nvec4 compute(ivec3 t) {{ vec4 a = fetch_a(t); return {expression}; }}"
    options = {"shapes": [(1,), (3, 5), (40, 50)], "padding": "ignore", "shrink": False} | options
    return tp.check_kernel(source, reference, A, **options)


def on_vulkan(body, reference, **options):
    options = {"shapes": [(300,)], "uniforms": lambda a, _: {"n": a.size}, "shrink": False} | options
    return tp.check_kernel(VULKAN % body, reference, BUFFER, dialect="vulkan", **options)


@pytest.mark.parametrize(
    ("call", "reference", "allowed", "too_much"),
    [
        ("sin(a)", np.sin, "+ 0.000244", "+ 0.002"),
        ("cos(a)", np.cos, "- 0.00045", "- 0.002"),
        ("atan(a)", np.arctan, "* (1.0 + 2048.0 / 8388608.0)", "* 1.003"),
        ("tanh(clamp(a, -9.0, 9.0))", np.tanh, "+ 9e-6", "+ 1e-4"),
        ("asin(clamp(a / 8.0, -1.0, 1.0))", lambda a: np.arcsin(np.clip(a / 8, -1, 1)), "", "+ 0.01"),
    ],
)
@pytest.mark.sampled(1)
def test_a_function_may_be_as_far_off_as_the_specifications_allow(device, call, reference, allowed, too_much):
    check(f"{call} {allowed}", reference).raise_for_failure()
    assert not check(f"{call} {too_much}", reference, effort="quick")


@pytest.mark.parametrize(
    "before",
    [
        "vec4 unused(vec4 x) { return sin(x); }",
        "#if 0\n#define WAVE(x) sin(x)\n#else\n#define WAVE(x) x\n#endif",
        "// sin(a)",
    ],
)
def test_a_function_that_is_not_called_loosens_nothing(device, before):
    call = "WAVE(a)" if "WAVE" in before else "a"
    assert not check(f"{call} + 0.000244", np.copy, before, effort="quick")


def test_a_small_result_is_not_lost_in_a_functions_error(device):
    assert not check("0.0 * sin(a)", lambda a: 1e-6 * np.sin(a), effort="quick")


def sum_of_squares(count):
    def op(texels, plans):
        terms = tp.reference.unpack(texels["a"], plans["a"].shape, "packed")[:count] ** 2
        return tp.reference.pack(np.cumsum(terms, dtype="f4")[-1:], "packed")

    return tp.check_op(
        op, lambda a: (a.astype("f8") ** 2).sum(keepdims=True), A, shapes=[(20000,)], shrink=False
    )


def test_a_long_sum_may_round_but_not_lose_a_term():
    assert (sum_of_squares(20000).ok, sum_of_squares(19999).ok) == (True, False)


def test_a_long_axis_that_is_not_summed_loosens_nothing(device):
    assert not check("a * 1.0001", np.copy, shapes=[(100_000,)], effort="quick")


@pytest.mark.parametrize(
    "body", ["y[i] = float(float16_t(a[i]) * 0.5hf);", "mediump float m = a[i]; y[i] = m * 0.5002;"]
)
def test_half_arithmetic_is_judged_as_that(vulkan, body):
    report = on_vulkan(body, lambda a: a / 2)
    assert (report.ok, "float16 arithmetic" in report.notes[0]) == (True, True), report
    assert not on_vulkan(body, lambda a: a * 0.505)


def test_rounding_through_half_by_mistake_fails(vulkan):
    assert not on_vulkan("y[i] = 0.5 * unpackHalf2x16(packHalf2x16(vec2(a[i]))).x;", lambda a: a / 2)


def test_the_error_of_an_excused_element_is_reported():
    plan, expected = tp.plan((2, 2)), np.ones((2, 2), "f4")
    judge = Judge({"y": Answer(plan, expected, Rules(rtol=1e-5))}, [{"y": np.full((2, 2), 0.5)}])
    comparison = judge.compare("y", tp.reference.pack(expected + 0.25, "packed"))
    assert (comparison.fault, comparison.largest_errors) == (None, (0.25, 0.25))
