"""Vulkan GLSL and SPIR-V. CI runs them under the validation layer."""

import glob
import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import DATA, run_python

import texpack as tp
from texpack.backends.base import Job, Resource
from texpack.cli import main
from texpack.languages import prepare
from texpack.languages.base import Source

pytestmark = pytest.mark.usefixtures("vulkan")

SCALE = """#version 450
layout(local_size_x_id = 0) in;
layout(set = 1, binding = 0) readonly buffer A { float a[]; };
layout(set = 0, binding = 3) writeonly buffer Out { float result[]; };
layout(push_constant) uniform Sizes { int count; float unused; } p;
layout(constant_id = 7) const float GAIN = 1.0;
void main() {
    int i = int(gl_GlobalInvocationID.x);
    if (i < p.count) result[i] = GAIN * a[i];
}"""
SHIFT = """#version 450
layout(local_size_x = 4, local_size_y = 4) in;
layout(binding = 0) uniform sampler3D a;
layout(binding = 1, rgba32f) writeonly uniform image3D result;
void main() {
    ivec3 at = ivec3(gl_GlobalInvocationID);
    if (any(greaterThanEqual(at, imageSize(result)))) return;
    imageStore(result, at, texelFetch(a, at + ivec3(1, 0, 0), 0));
}"""


def scale(source=SCALE, reference=lambda a: 2 * a, **options):
    usual = {"uniforms": lambda a, out: {"count": out.size}, "constants": {"GAIN": 2, 0: 16}, "shapes": "n"}
    return tp.check_kernel(
        source, reference, {"a": "webgpu_buffer"}, **{"dialect": "vulkan"} | usual | options
    )


def spirv(source, *flags):
    command = ["glslc", "-fshader-stage=compute", *flags, "-", "-o", "-"]
    return subprocess.run(command, input=source.encode(), capture_output=True, check=True).stdout


def test_text_a_file_and_spirv(tmp_path):
    (tmp_path / "a.comp").write_text(SCALE.replace("\n", "\r\n"), "utf-16")
    (tmp_path / "a.spv").write_bytes(spirv(SCALE, "--target-env=vulkan1.2"))
    for source in (SCALE, tmp_path / "a.comp", str(tmp_path / "a.spv"), spirv(SCALE)):
        assert (scale(source).ok, scale(source, lambda a: 3 * a).ok) == (True, False)


def test_spirv_without_names_is_bound_by_numbers():
    options = {"uniforms": lambda a, out: {"member0": out.size}, "constants": {7: 2}, "shapes": "n"}
    inputs = {"set1_binding0": "webgpu_buffer"}
    assert tp.check_kernel(
        spirv(SCALE, "-O"), lambda a: 2 * a, inputs, dialect="vulkan", effort="quick", **options
    )


def test_a_param_reaches_a_constant():
    assert scale(reference=lambda a, GAIN: GAIN * a, constants={"local_size_x": 8}, params={"GAIN": [2, -3]})


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("i < p.count", "i <= p.count", "writes_outside"),
        ("i < p.count", "i < p.count - 1", "unwritten"),
        ("GAIN * a[i]", "GAIN * a[i] + 0.001 * a[p.count]", "reads_outside"),
    ],
)
def test_causes_and_replay(old, new, cause):
    report = scale(SCALE.replace(old, new))
    assert (report.causes[0].kind, report.shapes) == (cause, {"a": (1,)})
    assert (tp.replay(report.replay_file).ok, tp.replay(report.replay_file, source=SCALE).ok) == (False, True)


def test_a_stored_failure_runs_again():
    assert tp.replay(DATA / "failure_vulkan_v1.json").causes[0].kind == "writes_outside"


def test_reads_outside_a_texture_are_poison_unless_they_are_defined():
    def check(**options):
        shifted = lambda a: np.pad(a[..., 1:], [(0, 0), (0, 0), (0, 1)])  # noqa: E731
        inputs = {"a": "executorch_channels_packed"}
        return tp.check_kernel(SHIFT, shifted, inputs, dialect="vulkan", shapes=[(5, 3, 6)], **options)

    assert (check().causes[0].kind, check(outside="zero").ok) == ("reads_outside", True)


@pytest.mark.parametrize(
    ("storage", "type_name"), [("float16", "float16_t"), ("int8", "int8_t"), ("uint16", "uint16_t")]
)
def test_narrow_storage_and_members(storage, type_name):
    source = SCALE.replace("float a[]", f"{type_name} a[]").replace("float result[]", f"{type_name} result[]")
    source = source.replace("450", "450\n#extension GL_EXT_shader_explicit_arithmetic_types : require")
    source = source.replace("float unused", f"{type_name} first, low").replace(
        "GAIN * a[i]", f"{type_name}(max(float(a[i]), float(p.low)))"
    )
    uniforms = lambda a, out: {"count": out.size, "low": 3}  # noqa: E731
    assert scale(source, lambda a: np.maximum(a, 3), storage=storage, uniforms=uniforms)


def test_nested_blocks_separate_samplers_and_several_outputs():
    source = """#version 450
    struct Term { vec3 gains; mat2 mix; float shifts[2]; };
    layout(binding = 0) uniform Settings { float first; Term terms[2]; } settings;
    layout(binding = 1) uniform texture2DArray images[2];
    layout(binding = 2) uniform sampler nearest;
    layout(binding = 3) writeonly uniform image2DArray sum;
    layout(binding = 4) writeonly uniform image2DArray copy;
    void main() {
        ivec3 at = ivec3(gl_GlobalInvocationID);
        vec4 a = texelFetch(sampler2DArray(images[0], nearest), at, 0);
        vec4 b = texelFetch(sampler2DArray(images[1], nearest), at, 0);
        float gain = settings.terms[1].mix[1][0] + settings.terms[1].shifts[1];
        imageStore(sum, at, settings.terms[0].gains.z * a + gain * b);
        imageStore(copy, at, b);
    }"""
    uniforms = {"terms[0].gains": [1, 2, 3], "terms[1]": {"mix": [1, 2, 4, 8], "shifts": [16, 32]}}
    inputs, outputs = (
        dict.fromkeys(names, "tvm_texture") for names in (("images[0]", "images[1]"), ("sum", "copy"))
    )
    options = {"dialect": "vulkan", "uniforms": uniforms, "shapes": [(2, 5, 3, 2)]}
    assert tp.check_kernel(source, lambda a, b: (3 * a + 36 * b, b), inputs, outputs, **options)


def test_includes_and_defines_and_errors_in_them(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "near.h").write_text('#include "far.h"\n')
    (tmp_path / "lib/far.h").write_text("// twice\nfloat twice(float x) { return TWO * x; }\n")
    file = tmp_path / "a.comp"
    file.write_text(
        SCALE.replace("void main", '#include "near.h"\nvoid main').replace("GAIN * a[i]", "twice(a[i])")
    )
    options = {"include_dirs": [tmp_path / "lib"], "shapes": [(5,)]}
    assert scale(file, defines={"TWO": 2.0}, **options)
    with pytest.raises(tp.TexpackError, match=r"far\.h:2: 'TWO' : undeclared"):
        scale(file, **options)
    with pytest.raises(tp.TexpackError, match=r"near\.h:1: .*far\.h"):
        scale(file)
    file.write_text(file.read_text().replace("twice(a", "thrice(a"))
    with pytest.raises(tp.TexpackError, match=r"a\.comp:10: 'thrice'"):
        scale(file, defines={"TWO": 2}, **options)


def test_a_forced_limit_on_work_groups():
    row = "gl_WorkGroupID.y + gl_NumWorkGroups.y * gl_WorkGroupID.z"
    flat = f"gl_GlobalInvocationID.x + 16 * gl_NumWorkGroups.x * ({row})"
    assert scale(SCALE.replace("gl_GlobalInvocationID.x", flat), max_workgroups=4)
    report = scale(max_workgroups=4)
    assert (report.causes[0].kind, report.shapes, tp.replay(report.replay_file).ok) == (
        "folded_dispatch",
        {"a": (65,)},
        False,
    )
    assert (
        scale(max_workgroups=4, workgroups=lambda a, out: [out.size]).causes[0].kind == "dispatch_too_large"
    )


def test_the_cap_on_loops_is_not_blamed_on_the_kernel(on_lavapipe):
    source = SCALE.replace(
        "if (i <", "float sum = 0; for (int n = 0; n < 70000 * p.count; n++) sum++;\nif (i <"
    )
    report = scale(source.replace("GAIN * a[i]", "a[i] * sum / 70000"), lambda a: a, shapes=[(1,)])
    assert report.ok or report.causes[0].kind == "loop_limit"  # Later versions of Mesa have none.


def test_a_hang_is_a_failed_case_and_the_device_lives_on(on_lavapipe):
    slow = "float x = a[0]; for (int n = 0; n < 60000; n++) x = sin(x);\nif (x > 2) result[0] = x; if (i <"
    report = scale(
        SCALE.replace("if (i <", slow), shapes=[(1,)], workgroups=(60000, 100), timeout=2, shrink=False
    )
    assert (report.causes[0].kind, scale(shapes=[(3,)]).ok) == ("timeout", True)


def test_a_crash_is_a_failed_case(vulkan):
    def kill(a, out):
        if out.size == 2 and vulkan.backend.worker._child:
            vulkan.backend.worker._child._process.kill()
        return {"count": out.size}

    report = scale(uniforms=kill, shapes=[(1,), (2,)], shrink=False)
    assert (report.causes[0].kind, scale(shapes=[(3,)]).ok) == ("crash", True)


def test_the_validation_layer_is_heard(vulkan):
    if not glob.glob("/usr/share/vulkan/explicit_layer.d/*validation*"):
        pytest.skip("needs the validation layer")
    resources = {name: Resource.buffer(np.zeros((4, 1), "f4")) for name in ("A", "Out", "Sizes")}
    with pytest.raises(tp.DeviceError, match="validation layer reports"):  # It pushes too many bytes.
        vulkan.backend.compile(str(prepare(Source(SCALE, "vulkan")).assembly), "compute").run(
            Job({}, resources, ("Out",), (1,))
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"source": SCALE.replace("GAIN * a", "GAN * a")}, r"line 9: 'GAN' : undeclared identifier\n +if"),
        ({"source": "${layout_declare_tensor(B)}"}, "gen_vulkan_spv.py"),
        ({"source": Path("no.comp")}, "Cannot read no.comp"),
        ({"source": 3}, "text, a path or the bytes"),
        ({"source": "@compute @workgroup_size(1) fn main() {}"}, "dialect='wgsl'"),
        ({"source": SCALE.replace("_id = 0", " = 4096"), "constants": {}}, "work group|too large"),
        ({"constants": {"GAN": 2}}, "no constant 'GAN'; it has .*GAIN"),
        ({"constants": {0: 0}}, "is empty"),
        ({"uniforms": {}}, "reads uniform count"),
        ({"storage": "float16"}, "holds float32, but its tensor is float16"),
        ({"defines": {"A": "1\n#error"}}, "of one line"),
        ({"include_dirs": ["nowhere"]}, "not a folder"),
        ({"device": "no such GPU"}, "No such Vulkan device"),
        ({"device": "gl"}, "does not run on"),
        ({"dialect": "glsl"}, "constants= does not go with"),
        ({"dialect": "glsl", "constants": None, "output": "webgpu_buffer"}, "dialect='vulkan'"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(tp.TexpackError, match=message):
        scale(**options)


def test_spirv_that_is_cut_anywhere_is_refused():
    whole = spirv(SCALE)
    for length in (2, 4, 20, *range(101, len(whole), 97), len(whole) - 4):
        with pytest.raises(tp.TexpackError, match="cut short"):
            scale(whole[:length])


def test_a_capability_that_the_device_lacks():
    source = SCALE.replace("450", "450\n#extension GL_NV_shader_sm_builtins : require").replace(
        "GAIN *", "gl_SMIDNV *"
    )
    with pytest.raises(tp.DeviceError, match="capability ShaderSMBuiltinsNV"):
        scale(source)


@pytest.mark.parametrize(
    ("variables", "command"),
    [
        ({"PATH": ""}, "apt-get install glslc"),
        ({"VK_ICD_FILENAMES": "none", "VK_DRIVER_FILES": "none"}, "mesa-vulkan-drivers"),
    ],
)
def test_what_is_missing_is_named(variables, command):
    script = "import texpack as tp; tp.check_kernel('', abs, {'a': 'packed'}, dialect='vulkan')"
    assert command in run_python("-c", script, **variables).stderr


def test_a_missing_extra_is_named(tmp_path, monkeypatch, capsys):
    for package in ("vulkan", "wgpu"):
        (tmp_path / f"{package}.py").write_text(f"raise ModuleNotFoundError(name='{package}')")
    monkeypatch.syspath_prepend(tmp_path)
    assert main(["doctor"]) == 0
    text = capsys.readouterr().out
    assert ('pip install "texpack[vulkan]"' in text, 'pip install "texpack[wgsl]"' in text) == (True, True)


def test_a_failure_file_holds_its_includes(tmp_path):
    (tmp_path / "gain.h").write_text("#define MORE 3.0\n")
    source = SCALE.replace("void main", '#include "gain.h"\nvoid main').replace("GAIN * a", "MORE * a")
    file = scale(source, include_dirs=[tmp_path]).replay_file
    (tmp_path / "gain.h").unlink()
    assert (tp.replay(file).causes[0].kind, json.loads(file.read_text())["target"]) == ("scaled", "vulkan")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("GAIN * a[i]", "GAIN * a[i] + (i == 0 ? a[i - 1] : 0.0)", "reads_outside"),
        ("GAIN * a[i]", "GAIN * a[i] + a[i + 100000]", "reads_outside"),
        ("if (i <", "if (i == 0) result[i - 1] = 1.0; if (i <", "writes_outside"),
        ("result[i] = GAIN * a[i]", "result[i] = (a[i] *= GAIN)", "writes_outside"),
    ],
)
def test_strays_that_the_driver_would_hide(old, new, cause):
    assert scale(SCALE.replace("readonly", "").replace(old, new), shapes=[(5,)]).causes[0].kind == cause


def test_a_fixed_length_limits_the_reach():
    assert "declared with 1024 bytes" in str(scale(SCALE.replace("a[]", "a[256]")))


def test_integers_are_not_given_floats_by_default():
    source = SCALE.replace("float a[]", "int a[]").replace("GAIN * a[i]", "GAIN * intBitsToFloat(a[i])")
    with pytest.raises(tp.TexpackError, match="holds int32, but its tensor is float32"):
        scale(source)
    assert scale(source, storage="float32", shapes=[(5,)])


def test_a_buffer_goes_by_the_name_of_a_view_that_is_not_used():
    source = SCALE.replace(
        "void main", "layout(set = 1, binding = 0) readonly buffer B { vec4 b[]; };\nvoid main"
    )
    assert scale(source.replace("GAIN * a[i]", "GAIN * b[i / 4][i % 4]"), shapes=[(5,)])


def test_replay_takes_a_file_with_its_includes(tmp_path):
    (tmp_path / "a.h").write_text(SCALE.removeprefix("#version 450"))
    (tmp_path / "a.comp").write_text('#version 450\n#include "a.h"\n')
    (tmp_path / "a.spv").write_bytes(spirv(SCALE))
    replay = ["replay", str(DATA / "failure_vulkan_v1.json")]
    assert [main([*replay, "--source", str(tmp_path / name)]) for name in ("a.comp", "a.spv")] == [0, 0]
    assert main([*replay, "--page", str(tmp_path / "a.html")]) == 2
    (tmp_path / "a.h").write_text(SCALE.removeprefix("#version 450"), "utf-8-sig")
    assert scale(tmp_path / "a.comp", shapes=[(5,)])


def test_includes_in_any_encoding_keep_their_guards_and_lines(tmp_path):
    guarded = '#ifndef A_H\n#define A_H\n#include "b.h"\nfloat two() { return B; }\n#endif'
    (tmp_path / "a.h").write_text(guarded, "utf-8-sig")
    circular = '#include "a.h"\n#if 0\n#include "none.h"\n#endif\nconst float B = 2;'
    (tmp_path / "b.h").write_text(circular, "utf-16")
    source = SCALE.replace("void main", "#include <a.h>\nvoid main").replace("GAIN * a", "two() * a")
    assert scale(source, include_dirs=[tmp_path], shapes=[(5,)])
    (tmp_path / "b.h").write_text("")
    with pytest.raises(tp.TexpackError, match=r"a\.h:4: 'B'"):
        scale(source, include_dirs=[tmp_path])


def declaring(declaration, term="0.0", extension=None):
    source = SCALE.replace("void main", f"{declaration}\nvoid main").replace(
        "GAIN * a[i]", f"GAIN * a[i] + {term}"
    )
    return source.replace("450", f"450\n#extension {extension} : require") if extension else source


TILE = "layout(constant_id = 1) const uint N = 1; shared vec4 tile[N > 1 ? N * gl_WorkGroupSize.x : 1];"


@pytest.mark.parametrize(
    ("declaration", "term", "constants", "limit"),
    [
        ("shared float tile[65536];", "tile[i]", {}, "maxComputeSharedMemorySize"),
        (TILE, "tile[i].x", {"N": 256, 0: 64}, "262,144 bytes .* maxComputeSharedMemorySize"),
        ("layout(constant_id = 0) const uint N = 32;", "N", {"N": 2048}, "maxComputeWorkGroupInvocations"),
        ("layout(binding = 5) uniform U { vec4 u[8192]; };", "u[i].x", {}, "maxUniformBufferRange"),
    ],
)
def test_what_is_over_a_limit_names_it(on_lavapipe, declaration, term, constants, limit):
    with pytest.raises(tp.DeviceError, match=limit):
        scale(declaring(declaration, term), constants=constants)


def test_constants_with_one_number_are_one():
    source = declaring("layout(constant_id = 0) const uint N = 32;", "float(N - gl_WorkGroupSize.x)")
    assert scale(source, constants={"GAIN": 2, "N": 4, "local_size_x": 4}, shapes=[(9,)])
    with pytest.raises(tp.TexpackError, match="two values"):
        scale(source, constants={"N": 4, "local_size_x": 8})


def test_two_views_of_binding_0_beside_push_constants():
    source = declaring(
        "layout(binding = 0) readonly buffer Bits { uint bits[]; };", "uintBitsToFloat(bits[i])"
    )
    source = source.replace("set = 1, ", "").replace("int i =", "int i = 0 * p.count +")
    assert scale(source, lambda a: 3 * a, shapes=[(5,)])


def test_float_controls_and_what_needs_vulkan_1_2(on_lavapipe):
    rte, denormals = (
        f"spirv_execution_mode(capabilities = [{each}, 32);" for each in ("4467], 4462", "4464], 4459")
    )
    report = scale(declaring(rte + denormals, extension="GL_EXT_spirv_intrinsics"), shapes=[(5,)])
    assert report.ok
    assert not any("RoundingModeRTE" in each for each in report.warnings)
    any_lane = "subgroupBroadcast(0.0, uint(p.count) / 99u)"
    assert scale(declaring("", any_lane, "GL_KHR_shader_subgroup_ballot"), shapes=[(5,)])


def test_a_device_of_vulkan_1_1_gets_its_features_from_extensions(on_lavapipe):
    script = """
        from texpack.backends.base import Request
        from texpack.backends.vulkan import session
        session._NEWEST = 1
        opened = session.Session(Request())
        with opened.checked():
            print(opened.version, {"StorageBuffer16BitAccess", "Float16", "Int8"} - opened.capabilities)
    """
    assert run_python("-c", script).stdout == "1.1 set()\n"


def test_the_portability_subset_and_the_order_of_memory_types():
    from texpack.backends.vulkan.session import extensions_to_enable, ranked_memory_types

    offered = ["VK_KHR_8bit_storage", "VK_KHR_portability_subset", "VK_KHR_swapchain"]
    assert [extensions_to_enable(offered, minor) for minor in (1, 2)] == [offered[:2], offered[1:2]]
    plain, protected, local, mapped, cached = 0, 33, 1, 6, 14
    flags = [plain, protected, local, mapped, cached]
    assert ranked_memory_types(flags, 0b11111, is_mapped=True) == [4, 3]
    assert ranked_memory_types(flags, 0b00111, is_mapped=False) == [2, 0]
