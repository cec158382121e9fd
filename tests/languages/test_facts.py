"""Every language states the same facts about the same program."""

import shutil

import pytest

from texpack.languages import prepare
from texpack.languages.base import Source

GLSL = """#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Y { float y[]; };
float never(float x) { for (int k = 0; k < 1000; k++) x = cos(x); return x; }
float inner(float x) { return sin(x); }
float outer(float x) { return inner(x) * 77.0; }
void main() { uint i = gl_GlobalInvocationID.x; if (i < 513u) y[i] = outer(y[i]) + float(y.length()); }"""
WGSL = """@group(0) @binding(0) var<storage, read_write> y: array<f32>;
fn never(x: f32) -> f32 { return cos(x); }
fn inner(x: f32) -> f32 { return sin(x); }
fn outer(x: f32) -> f32 { return inner(x) * 77.0; }
@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) at: vec3u) {
    if (at.x < 513u) { y[at.x] = outer(y[at.x]) + f32(arrayLength(&y)); }
}"""


@pytest.mark.parametrize(("text", "dialect"), [(GLSL, "glsl"), (GLSL, "vulkan"), (WGSL, "wgsl")])
def test_facts_are_about_the_code_that_can_run(text, dialect):
    if dialect == "vulkan" and not shutil.which("glslc"):
        pytest.skip("needs glslc")
    module = prepare(Source(text, dialect))
    facts = module.facts
    assert facts.functions & {"sin", "cos"} == {"sin"}
    assert 513 in facts.integers
    assert "y" in facts.measured
    assert (facts.is_compute, facts.computes_in_half, facts.uses_subgroups) == (True, False, False)
    assert (module.declares("y"), module.declares("z")) == (True, False)


@pytest.mark.parametrize(
    ("text", "functions"),
    [
        ("#define OP tanh\nvec4 compute(ivec3 t) { return OP(vec4(1)); }", {"tanh"}),
        ("vec4 tanh(vec4 x) { return x; } vec4 compute(ivec3 t) { return tanh(vec4(1)); }", set()),
        ("#ifdef GL_ES\nfloat f = sin(1.0);\n#else\nfloat f = tanh(1.0);\n#endif\nvoid main() {}", {"tanh"}),
        ('#if 1\n#include "/dev/zero"\n#endif\nvoid main() { float tanh; }', set()),
    ],
)
def test_glsl_is_read_through_its_preprocessor(text, functions):
    assert prepare(Source(text)).facts.functions & {"sin", "tanh"} == functions
