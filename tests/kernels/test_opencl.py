"""dialect="opencl": arguments, files and hosts. test_opencl_faults.py has what Oclgrind finds."""

import json

import numpy as np
import pytest

import texpack as tp
from texpack.cli import main

pytestmark = pytest.mark.usefixtures("opencl")

BUFFER, IMAGE = "webgpu_buffer", "mnn_opencl_image2d"
DOUBLE = """kernel void twice(global const float *x, global float *y, int n) {
    int i = get_global_id(0);
    if (i < n) y[i] = 2 * x[i];
}"""
NEGATE = """const sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
kernel void negate(read_only image2d_t x, write_only image2d_t y) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    if (at.x < get_image_width(y)) write_imagef(y, at, 0 - read_imagef(x, nearest, at));
}"""


def check(source, reference=lambda x: 2 * x, layout=BUFFER, output=None, **options):
    options = {
        "effort": "quick",
        "uniforms": lambda x, y: {"n": y.size} if "int n" in str(source) else {},
    } | options
    return tp.check_kernel(source, reference, {"x": layout}, output, dialect="opencl", **options)


def assert_checked(report):
    assert (report.ok, report.unchecked, report.warnings) == (True, "", []), report
    assert "Oclgrind took" in str(report)


def test_a_whole_sweep():
    assert_checked(check(DOUBLE, effort="normal", constants={"local_size_x": 16}))


def test_a_failure_shrinks_is_saved_and_replays(tmp_path, capsys):
    report = check(DOUBLE.replace("x[i]", "x[i < 2 ? i : 0]"), save_to=tmp_path)
    assert (report.ok, report.plan.shape) == (False, (3,))
    assert json.loads(report.replay_file.read_text())["target"] == "opencl"
    (tmp_path / "fix.cl").write_text(DOUBLE)
    assert main(["replay", str(report.replay_file)]) == 1
    assert main(["replay", str(report.replay_file), "--source", str(tmp_path / "fix.cl")]) == 0


@pytest.mark.parametrize("storage", ["float32", "float16"])
def test_images(storage):
    assert_checked(check(NEGATE, np.negative, IMAGE, storage=storage, constants={"local_size_x": 4}))


@pytest.mark.parametrize(
    ("layout", "kind"), [("tflite_texture_3d", "image3d_t"), ("tflite_texture_array", "image2d_array_t")]
)
def test_images_with_layers(layout, kind):
    source = f"""#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable
    kernel void copy(read_only {kind} x, write_only {kind} y, sampler_t nearest) {{
        int4 at = (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0);
        write_imagef(y, at, read_imagef(x, nearest, at));
    }}"""
    assert_checked(check(source, lambda x: x, layout))


def test_an_image_over_a_buffer():
    source = """kernel void twice(read_only image1d_buffer_t x, global float4 *y) {
        y[get_global_id(0)] = 2 * read_imagef(x, (int)get_global_id(0));
    }"""
    assert_checked(check(source, layout="mnn_nc4hw4"))


def test_half_in_memory():
    source = DOUBLE.replace("float *", "half *").replace(
        "y[i] = 2 * x[i]", "vstore_half(2 * vload_half(i, x), i, y)"
    )
    assert_checked(check(source, storage="float16"))


def test_arithmetic_in_half_runs_or_names_the_extension(opencl):
    source = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n" + DOUBLE.replace("float *", "half *")
    try:
        report = check(source, storage="float16")
    except tp.DeviceError as error:
        assert "needs cl_khr_fp16" in str(error)
    else:
        assert report.ok and "Oclgrind cannot execute arithmetic in half" in str(report).splitlines()[0]


def test_views_and_scalars_of_every_size():
    source = """typedef struct { float gain; int shift; } Affine;
    kernel void f(global const float *x, global float *y, ulong start, long2 step, uchar one,
                  float3 by, Affine more, int idle) {
        int row = get_global_id(1), column = get_global_id(0);
        float value = x[start + row * step.x + column * step.y];
        y[row * get_global_size(0) + column] = one * by.z * more.gain * value + more.shift;
    }"""
    affine = np.array((0.5, 3), [("gain", "f4"), ("shift", "i4")])

    def uniforms(x, y):
        return {
            "start": x.offset,
            "step": x.strides,
            "one": 1,
            "by": [0, 0, 8],
            "more": affine,
        }

    options = {"shapes": "h w", "workgroups": lambda x, y: y.shape[::-1]}
    assert_checked(check(source, lambda x: 4 * x + 3, "strided", BUFFER, uniforms=uniforms, **options))


def test_blocks():
    source = """typedef struct { ushort d; char qs[32]; } Block;
    kernel void f(global const Block *x, global float *y) {
        int i = get_global_id(0);
        y[i] = vload_half(0, (global const half *)&x[i / 32].d) * x[i / 32].qs[i % 32];
    }"""
    assert_checked(check(source, lambda x: x, "ggml_q8_0", BUFFER))
    wrong = check(source.replace("&x[i / 32].d", "&x[0].d"), lambda x: x, "ggml_q8_0", BUFFER)
    assert wrong.causes[0].kind == "wrong_scale", wrong


def test_whole_numbers_in_place():
    source = "kernel void f(global int *x) { x[get_global_id(0)] += 1; }"
    assert_checked(check(source, lambda x: x + 1, in_place="x", storage="int32"))


def test_files_includes_and_other_kernels(tmp_path):
    (tmp_path / "gain.h").write_text("#pragma once\nfloat gain(void) {\n    return GAIN;\n}\n", "utf-8-sig")
    other = "__attribute__((reqd_work_group_size(2, 1, 1)))\n"
    other += "kernel void other(global half4 *x) { /* no\n*/\n#pragma unroll\nfor (;;) x[0] *= missing; }"
    own = DOUBLE.replace("2 *", "gain() *")
    (file := tmp_path / "my kernels.cl").write_text(
        f'#include "gain.h"\n#include "gain.h"\n{other}\n{own}', "utf-16", newline="\r\n"
    )
    options = {"uniforms": lambda x, y: {"n": y.size}, "entry_point": "twice"}
    assert_checked(check(file, defines={"GAIN": 2}, **options))
    with pytest.raises(tp.TexpackError, match=r"gain.h:3: .*'GAIN'\n +return GAIN;"):
        check(file, **options)
    with pytest.raises(tp.TexpackError, match=r"several kernels[\s\S]*other, twice"):
        check(file)
    with pytest.raises(tp.TexpackError, match="no kernel 'thrice'"):
        check(file, entry_point="thrice")


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (DOUBLE.replace("x[i]", "z[i]"), {}, r"line 3: .*'z'\n +if \(i < n\)"),
        (DOUBLE, {"uniforms": {}}, "uniform n, which has no value"),
        (DOUBLE, {"uniforms": {"n": 1, "m": 1}}, "no uniform 'm'"),
        (DOUBLE, {"storage": "int32"}, "x holds float32"),
        (DOUBLE, {"constants": {"local_size_x": 1 << 20}}, "1,048,576 invocations"),
        (DOUBLE.replace("get_global_id(0)", "get_local_id(0)"), {}, "local_size_x"),
        (
            NEGATE.replace("image2d_t x", "image3d_t x").replace("nearest, at", "nearest, at.xyxy"),
            {"layout": IMAGE},
            "as image2d_t",
        ),
        ("float f(void) { return 1; }", {}, "no kernel"),
    ],
)
def test_mistakes(source, options, message):
    with pytest.raises(tp.TexpackError, match=message):
        check(source, **options)


def test_the_dialect_is_suggested(device):
    with pytest.raises(tp.TexpackError, match="dialect='opencl'"):
        tp.check_kernel(DOUBLE, abs, {"x": BUFFER})


@pytest.mark.corpus
def test_a_hang_and_a_crash_are_failed_cases(opencl):
    if opencl.is_hardware:
        pytest.skip("a hardware GPU must not be hung")
    hang = DOUBLE.replace("if (i < n)", "while (n)").replace("global float *y", "volatile global float *y")
    assert check(hang, timeout=1, shapes=[(4,)], shrink=False).causes[0].kind == "timeout"
    crash = check(DOUBLE.replace("y[i]", "y[i + (1L << 42)]"), shapes=[(4,)])
    assert (crash.causes[0].kind, crash.causes[0].details["lines"]) == ("writes_outside", [3])


def test_mnns_conventions():
    source = """__constant sampler_t SAMPLER = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
    __kernel void f(const int global_size_dim0, const int global_size_dim1, const int global_size_dim2,
                    __read_only image2d_t x, __write_only image2d_t y) {
        int block = get_global_id(0), w = get_global_id(1), row = get_global_id(2);
        if (block >= global_size_dim0 || w >= global_size_dim1 || row >= global_size_dim2) return;
        int2 at = (int2)(mad24(block, global_size_dim1, w), row);
        FLOAT4 in = RI_F(x, SAMPLER, at);
        WI_DATA(y, at, CONVERT_OUTPUT_I4(OPERATOR));
    }"""
    options = {"layout": IMAGE, "defines": {"OPERATOR": "in * (FLOAT)2"}}
    assert_checked(check(source, **options))
    assert check(source.replace("w >= global_size_dim1 ||", ""), **options).causes[0].kind in (
        "race",
        "writes_outside",
    )


def test_a_typedef_of_ones_own_is_left_alone():
    assert_checked(check("typedef float FLOAT;\n" + DOUBLE.replace("float *", "FLOAT *")))


def test_ggmls_conventions():
    source = """kernel void f(global char *src0, ulong offset0, global char *dst, ulong offsetd, int ne00,
        ulong nb00, ulong nb01, ulong nb02, ulong nb03, ulong nb0, ulong nb1, ulong nb2, ulong nb3) {
        src0 += offset0 + get_group_id(0) * nb01 + get_group_id(1) * nb02 + get_group_id(2) * nb03;
        dst += offsetd + get_group_id(0) * nb1 + get_group_id(1) * nb2 + get_group_id(2) * nb3;
        for (int i = get_local_id(0); i < ne00; i += get_local_size(0))
            *(global float *)(dst + i * nb0) = -*(global float *)(src0 + i * nb00);
    }"""
    options = {"dialect": "opencl", "shapes": "a b c", "effort": "quick"}
    assert_checked(tp.check_kernel(source, np.negative, {"src0": "strided"}, **options))
    wrong = tp.check_kernel(source.replace("offset0 +", ""), np.negative, {"src0": "strided"}, **options)
    assert wrong.causes[0].kind == "offset_ignored", wrong


def test_typedefs():
    source = """typedef float real; typedef real gain; typedef enum { OFF, ON } flag;
        sampler_t const nearest = CLK_ADDRESS_CLAMP;
    kernel void f(read_only image2d_t x, write_only image2d_t y, gain by, flag on, sampler_t other) {
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        write_imagef(y, at, by * read_imagef(x, nearest, at) + on * read_imagef(x, other, at));
    }"""
    assert_checked(check(source, lambda x: 3 * x, IMAGE, uniforms={"by": 2, "on": 1}))


def test_a_struct_given_as_a_dict():
    source = "typedef struct { int n; } Sizes;\n" + DOUBLE.replace("int n", "Sizes s").replace("< n", "< s.n")
    with pytest.raises(tp.TexpackError, match="s takes its bytes"):
        check(source, uniforms={"s": {"n": 1}})


def test_a_local_size_against_the_kernels_own():
    with pytest.raises(tp.TexpackError, match=r"is \(8, 1, 1\), and constants= gives \(4, 1, 1\)"):
        check("__attribute__((reqd_work_group_size(8, 1, 1)))\n" + DOUBLE, constants={"local_size_x": 4})


def test_a_gelu_whose_tanh_is_a_few_ulps_off():
    body = "float v = x[i]; y[i] = 0.5f * v * (1 + tanh(v) * 0.9999998f);"
    report = check(
        DOUBLE.replace("if (i < n) y[i] = 2 * x[i];", body),
        lambda x: 0.5 * x * (1 + np.tanh(x)),
        shapes=[(4,), (50,)],
        effort="normal",
    )
    assert report.ok, report
