"""llvmpipe leaves every loop after 65,535 turns. One that never ends must not pass for that."""

import subprocess

import numpy as np
import pytest
from corpus.ops import by_element, by_texel

import texpack as tp
from texpack.tflite_gl import Model, Object, Program

# Each leaves the right value in `r`.
ENDLESS = [
    "for (uint k = 3u; k >= 0u; k--) r = v;",
    "r = v; if (v.x > -1e30) for (;;) {}",
    "int k = 1; do { r = v; k += 2; } while (k != 8);",
    "for (int k = 0; k < 4; k++) { r = v; if (v.x > -1e30) k = 0; }",
]
# The compiler unrolls the inner loop, so its turns do not count.
LONG = """r = v;
for (int j = int(v.x * 1e-9); j < 20000; j++) for (int k = 0; k < 4; k++) r[k] = max(r[k], v[k] - j);"""
COMPUTE = """#version 450
layout(local_size_x = 1) in;
layout(binding = 0) buffer A { vec4 a[]; };
layout(binding = 1) buffer B { vec4 r; };
void main() { vec4 v = a[0]; %s }"""
WGSL = """@group(0) @binding(0) var<storage> a: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> r: vec4f;
@compute @workgroup_size(1) fn main() { let v = a[0]; %s }"""


@pytest.fixture(autouse=True)
def capped_driver(device):
    if not (device.renderer.startswith("llvmpipe") and "Mesa 22." in device.version):
        pytest.skip("needs Mesa 22's llvmpipe, which leaves loops early")


def verdict(source, layout="webgpu_buffer", **options):
    options |= {"workgroups": (1,)} if layout == "webgpu_buffer" else {}
    report = tp.check_kernel(
        source, lambda a: a, {"a": layout}, layout, shapes=[(4,)], shrink=False, effort="quick", **options
    )
    return "passed" if report else report.causes[0].kind


@pytest.fixture(autouse=True)
def impatient_checker(monkeypatch):
    """These loops are for the driver, and the checker would follow the long ones for many seconds."""
    monkeypatch.setattr("texpack.kernels.cases.LISTED_CASE_STEPS", 30_000)


def spirv(source, target):
    command = ["glslc", "-fshader-stage=compute", f"--target-env={target}", "-", "-o", "-"]
    return subprocess.run(command, input=source.encode(), capture_output=True, check=True).stdout


@pytest.mark.parametrize(
    ("loop", "expected"), [*((each, "loop_limit") for each in ENDLESS), (LONG, "passed")]
)
def test_on_opengl(loop, expected):
    fragment = f"vec4 compute(ivec3 texel) {{ vec4 v = fetch_a(texel), r; {loop} return r; }}"
    assert (verdict(fragment, "tfjs_dense"), verdict(COMPUTE % loop)) == (expected, expected)


@pytest.mark.parametrize(
    ("loop", "target", "expected"),
    [
        (ENDLESS[0], "vulkan1.0", "loop_limit"),
        (ENDLESS[1], "vulkan1.2", "loop_limit"),
        (LONG, "vulkan1.2", "passed"),
    ],
)
def test_on_vulkan_as_glsl_and_as_spirv(on_lavapipe, loop, target, expected):
    sources = COMPUTE % loop, spirv(COMPUTE % loop, target)
    assert [verdict(each, dialect="vulkan") for each in sources] == [expected, expected]


@pytest.mark.parametrize("loop", ["for (var k = 3u; k >= 0u; k--) { r = v; }", "r = v; while v.x > -1e30 {}"])
def test_in_wgsl(wgpu, on_lavapipe, loop):
    assert verdict(WGSL % loop, dialect="wgsl") == "loop_limit"


def test_a_replay_finds_it_again():
    report = tp.check_kernel(
        by_texel("vec4 v = a;" + ENDLESS[0]), lambda a: a, {"a": "packed"}, shapes=[(3,)]
    )
    assert tp.replay(report.replay_file).causes[0].kind == "loop_limit"


def test_a_loop_that_is_endless_only_in_a_case_that_the_sweep_added():
    for_zeros = "float x = get_a(I(0)), m = abs(x); while (m < 1.0) m *= 2.0; return x;"
    past_a_size = "for (int k = 0; k < shape_a(0); k = (k + 1) & 127) {} return get_a(I(0));"
    reports = [
        tp.check_kernel(by_element(each), lambda a: a, {"a": "tfjs_dense"}, "tfjs_dense", shapes="n")
        for each in (for_zeros, past_a_size)
    ]
    assert [each.causes[0].kind for each in reports] == ["loop_limit", "loop_limit"]
    assert reports[1].shapes == {"a": (128,)}


def test_in_a_model():
    def run(start):
        shader = "layout(std430, binding = 0) buffer A { float x[]; };"
        shader += f"void main() {{ for (uint k = 3u; k >= {start}u; k--) x[0] = 1.0; }}"
        model = Model([shader], [Program(0, objects=[Object(0, (1,), global_id=0, access="READ_WRITE")])])
        return model.run({0: np.zeros(4, "f4")}, outputs=[0])[0][0]

    assert run(1) == 1
    with pytest.raises(tp.DeviceError, match=r"Program 0.*65,535 turns"):
        run(0)
