from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest

import texpack as tp

pytestmark = pytest.mark.usefixtures("wgpu")

SCALE = """struct Sizes { count: u32, unused: f32 }
@group(1) @binding(0) var<storage, read> a: array<f32>;
@group(0) @binding(1) var<storage, read_write> result: array<f32>;
@group(0) @binding(2) var<uniform> sizes: Sizes;
@group(0) @binding(3) var<storage, read_write> spare: array<f32>;  /* /* never */ used */
@id(4) override GAIN: f32;
override WIDTH = 16u;
@compute @workgroup_size(WIDTH) fn _start(@builtin(global_invocation_id) id: vec3<u32>) {
    if (id.x < sizes.count) { result[id.x] = GAIN * a[id.x]; }
}"""


def scale(source=SCALE, reference=lambda a: 2 * a, **options):
    usual = {"uniforms": lambda a, out: {"count": out.size}, "constants": {"GAIN": 2}, "shapes": "n"}
    return tp.check_kernel(source, reference, {"a": "webgpu_buffer"}, **{"dialect": "wgsl"} | usual | options)


def test_a_right_kernel_and_an_override_of_its_work_group():
    assert (scale().ok, scale(constants={4: 2, "WIDTH": 3}, effort="quick").ok) == (True, True)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("id.x < sizes", "id.x <= sizes", "writes_outside"),
        ("GAIN * a[id.x]", "GAIN * a[id.x] + 0.001 * a[sizes.count]", "reads_outside"),
        ("GAIN * a[id.x]", "GAIN * a[id.x] + 1e-9 * a[i32(id.x) - 1]", "reads_outside"),
        ("GAIN * a", "1.5 * GAIN * a", "scaled"),
    ],
)
def test_causes_and_replay(old, new, cause):
    report = scale(SCALE.replace(old, new))
    assert report.causes[0].kind == cause
    assert (tp.replay(report.replay_file).ok, tp.replay(report.replay_file, source=SCALE).ok) == (False, True)


def test_one_of_several_entry_points():
    source = SCALE + "\n@compute @workgroup_size(1) fn other() { spare[0] = 1.0; }"
    assert scale(source, entry_point="_start", shapes=[(5,)])
    with pytest.raises(tp.TexpackError, match="entry points are: _start, other"):
        scale(source)


def test_half_precision_in_vectors_that_round_the_buffer_up():
    source = "enable f16;\n" + SCALE.replace("array<f32>", "array<vec4<f16>>").replace(
        "GAIN * a", "f16(GAIN) * a"
    )
    assert scale(source, storage="float16", uniforms=lambda a, out: {"count": (out.size + 3) // 4})


def test_subgroups_as_onnx_runtime_asks_for_them():
    source = SCALE.replace("vec3<u32>)", "vec3<u32>, @builtin(subgroup_invocation_id) lane : u32)")
    assert scale("enable subgroups;\n" + source.replace("(WIDTH)", "(WIDTH, 2)"), shapes=[(5,)])


def test_uniforms_are_laid_out_by_the_rules_of_wgsl():
    fields = "@size(8) h: f32, v: vec3f, after: f32, m: mat3x2<f32>,"
    fields += "@align(32) inner: array<Inner, N>, last: Four,"
    source = SCALE.replace("unused: f32", fields) + "const N = 1u + 1u; alias Four = array<vec4<i32>, 2>;"
    source += "struct Inner { pair: vec2<f32>, row: vec4<f32> }"
    gain = "sizes.v.z + sizes.after + sizes.m[2].y + sizes.inner[1].row.y + f32(sizes.last[1].x)"
    inner = {f"inner[{n}]": {"pair": [0, 0], "row": [0, 8 * n, 0, 0]} for n in range(2)}
    uniforms = {
        "count": 5,
        "v": [0, 0, 1],
        "after": 2,
        "m": [0, 0, 0, 0, 0, 4],
        "last": [0] * 4 + [16] * 4,
        **inner,
    }
    assert scale(
        source.replace("GAIN * a", f"({gain}) * a"), lambda a: 31 * a, uniforms=uniforms, shapes=[(5,)]
    )


@pytest.mark.parametrize(
    ("layout", "kind", "storage", "scalar", "format"),
    [
        ("tvm_texture_weight", "2d", "float32", "f32", "rgba32float"),
        ("tvm_texture", "2d_array", "float16", "f32", "rgba16float"),
        ("executorch_width_packed", "3d", "int32", "i32", "rgba32sint"),
    ],
)
def test_textures_and_poison_outside_them(layout, kind, storage, scalar, format):
    at = {"2d": "%s.xy", "2d_array": "%s.xy, id.z", "3d": "%s"}[kind]
    source = f"""@group(0) @binding(0) var a: texture_{kind}<{scalar}>;
    @group(0) @binding(1) var result: texture_storage_{kind}<{format}, write>;
    @compute @workgroup_size(1, 1, 1) fn main(@builtin(global_invocation_id) id: vec3u) {{
        textureStore(result, {at % "id"}, textureLoad(a, {at % "id"}, 0) + EXTRA);
    }}"""

    def check(extra):
        options = {"dialect": "wgsl", "storage": storage, "shapes": [(2, 5, 3, 7)]}
        return tp.check_kernel(source.replace("EXTRA", extra), lambda a: a, {"a": layout}, **options)

    assert check("0").ok
    assert check(f"textureLoad(a, {at % '(id + 999)'}, 0)").causes[0].kind == "reads_outside"


def test_in_place_with_the_length_of_the_buffer():
    source = """@group(0) @binding(0) var<storage, read_write> x: array<i32>;
    @group(0) @binding(1) var<uniform> low: i32;
    @compute @workgroup_size(8) fn main(@builtin(global_invocation_id) id: vec3u) {
        if (id.x < arrayLength(&x)) { x[id.x] = max(x[id.x], low); }
    }"""
    options = {"dialect": "wgsl", "storage": "int32", "in_place": "x", "params": {"low": [2]}, "shapes": "n"}
    assert tp.check_kernel(source, lambda x, low: np.maximum(x, low), {"x": "webgpu_buffer"}, **options)


def test_the_cap_on_loops_is_not_blamed_on_the_kernel(on_lavapipe):
    source = SCALE.replace(
        "if (id", "var sum = 0.0; for (var n = 0u; n < 70000 * sizes.count; n++) { sum += 1; }\nif (id"
    )
    report = scale(source.replace("GAIN * a", "sum / 70000 * a"), lambda a: a, shapes=[(1,)])
    assert report.ok or report.causes[0].kind == "loop_limit"  # Later versions of Mesa have none.


def test_an_error_names_the_file_and_the_line(tmp_path):
    for old, new in (("GAIN * a", "GAN * a"), ("= GAIN * a[id.x]", "= id")):
        (tmp_path / "a.wgsl").write_text(SCALE.replace(old, new))
        with pytest.raises(tp.TexpackError, match=r"a\.wgsl:9: "):
            scale(tmp_path / "a.wgsl")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"constants": {}}, "GAIN, with no default"),
        ({"source": "fn main() {}"}, "needs a function with @compute"),
        ({"source": SCALE[:-3]}, "does not compile|needs a function"),
        ({"source": SCALE.replace("(WIDTH)", "(2 * WIDTH)")}, "workgroups="),
        ({"constants": {"GAIN": 2, "WIDTH": 9999}}, "maxComputeInvocationsPerWorkgroup"),
        ({"dialect": "glsl", "constants": None}, "dialect='wgsl'"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(tp.TexpackError, match=message):
        scale(**options)


def test_shared_memory_starts_at_zero_and_a_local_may_hide_a_binding():
    source = SCALE.replace("GAIN * a", "(GAIN + tile[id.x % 16] + f32(atomicLoad(&total))) * a")
    source = source.replace(
        "; }\n}",
        "; }\nworkgroupBarrier(); let spare = 5.0; tile[id.x % 16] = spare; atomicAdd(&total, 1u); }",
    )
    report = scale(
        source + "var<workgroup> tile: array<f32, WIDTH>; var<workgroup> total: atomic<u32>;", shapes=[(999,)]
    )
    assert (report.ok, report.unchecked) == (True, "")


def test_what_browsers_reject_is_refused_with_its_file_and_line(tmp_path):
    (tmp_path / "a.wgsl").write_text(
        SCALE.replace("if (id.x <", "if (id.x > 99) { return; } workgroupBarrier(); if (id.x <")
    )
    with pytest.raises(tp.TexpackError, match=r"a\.wgsl:9: workgroupBarrier .* depends on `id`"):
        scale(tmp_path / "a.wgsl")


def test_more_than_the_default_limits_is_said_and_more_than_the_devices_is_refused():
    source = (
        SCALE.replace("GAIN * a", "(GAIN + tile[id.x]) * a") + "var<workgroup> tile: array<f32, 16 * WIDTH>;"
    )
    usual, large = (scale(source, constants={"GAIN": 2, "WIDTH": each}, shapes=[(5,)]) for each in (256, 257))
    assert (usual.ok, usual.warnings, large.ok) == (True, [], True)
    assert "maxComputeInvocationsPerWorkgroup is 256" in large.warnings[0]
    assert "16,448 bytes of workgroup memory" in large.warnings[0]
    with pytest.raises(tp.DeviceError, match="maxComputeWorkgroupStorageSize"):
        scale(source.replace("16 * WIDTH", "65536"))


def test_directives_that_wgpu_does_not_know():
    directives = "enable f16, subgroups; requires unrestricted_pointer_parameters;"
    directives += "diagnostic(off, subgroup_uniformity);"
    assert scale(directives + SCALE, shapes=[(5,)])


def test_running_out_of_memory_is_a_limit_and_no_crash():
    import wgpu

    from texpack.backends.wgpu.programs import WgpuProgram

    program = SimpleNamespace(_run=Mock(side_effect=wgpu.GPUOutOfMemoryError("")), _info=Mock())
    with pytest.raises(tp.errors.DeviceLimitError, match="too little memory"):
        WgpuProgram.run(program, None)


def test_the_preprocessor_takes_defines_and_includes_and_keeps_the_lines(tmp_path):
    (tmp_path / "gain.tmpl").write_text("#ifdef TWICE\n#define FACTOR GAIN\n#endif\n")
    (tmp_path / "a.wgsl").write_text('#include "gain.tmpl"\n' + SCALE.replace("= GAIN *", "= FACTOR *"))
    assert scale(tmp_path / "a.wgsl", defines={"TWICE": 1}, effort="quick")
    with pytest.raises(tp.TexpackError, match=r"a\.wgsl:10: .*FACTOR"):
        scale(tmp_path / "a.wgsl")


def test_a_local_may_take_the_name_of_the_buffer_that_it_reads(wgpu):
    source = """@group(0) @binding(0) var<storage> a: array<f32>;
    @group(0) @binding(1) var<storage, read_write> b: array<f32>;
    @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {
        { let b = 1; }
        let a = a[id.x];
        b[id.x] = a;
    }"""
    assert tp.check_kernel(source, lambda a: a, {"a": "webgpu_buffer"}, dialect="wgsl", shapes=[(5,)]).ok
