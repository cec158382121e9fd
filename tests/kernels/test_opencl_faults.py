"""What Oclgrind finds in OpenCL kernels has the checker's causes and lines."""

import numpy as np
import pytest

import texpack as tp
from texpack.backends.opencl import drivers

pytestmark = [
    pytest.mark.usefixtures("opencl"),
    pytest.mark.skipif(not drivers.oclgrind_library(), reason="needs Oclgrind"),
]

ROW_SUMS = """kernel void sums(global const float *x, global float *y, int width, local float *tile) {
    int row = get_group_id(0), own = get_local_id(0);
    float sum = 0;
    for (int i = own; i < width; i += 8)
        sum += x[row * width + i];
    tile[own] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int step = 4; step; step /= 2) {
        if (own < step)
            tile[own] += tile[own + step];
        barrier(CLK_LOCAL_MEM_FENCE); // again
    }
    if (own == 0)
        y[row] = tile[0];
}"""
SHIFT = """const sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
kernel void shift(read_only image2d_t x, write_only image2d_t y) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    if (at.x >= get_image_width(y)) return;
    float4 next = read_imagef(x, nearest, at + (int2)(0, 1));
    write_imagef(y, at, mad(next, 1.0f, 0.0f));
}"""


def row_sums(source, shapes="h w", **options):
    return tp.check_kernel(
        source,
        lambda x: x.sum(1),
        {"x": "webgpu_buffer"},
        dialect="opencl",
        shapes=shapes,
        effort="quick",
        constants={"local_size_x": 8},
        workgroups=lambda x, y: y.shape,
        uniforms=lambda x, y: {"width": x.shape[1], **options},
    )


def shift(source):
    return tp.check_kernel(
        source,
        lambda x: np.pad(x[:, :, 1:], [(0, 0), (0, 0), (0, 1), (0, 0)]),
        {"x": "mnn_opencl_image2d"},
        dialect="opencl",
        shapes="1 c h w",
        effort="quick",
        constants={"local_size_x": 4},
    )


def assert_cause(report, kind, lines):
    assert not report.ok, report
    assert (report.causes[0].kind, sorted({*report.causes[0].details["lines"]})) == (kind, lines), report


def test_the_right_ones_pass():
    for report in (row_sums(ROW_SUMS), row_sums(ROW_SUMS, tile=32), shift(SHIFT)):
        assert (report.ok, report.unchecked, report.warnings) == (True, "", []), report


@pytest.mark.parametrize(
    ("old", "new", "kind", "lines"),
    [
        ("    barrier(CLK_LOCAL_MEM_FENCE);\n    for", "\n    for", "race", [6, 10]),
        ("barrier(CLK_LOCAL_MEM_FENCE); //", "barrier(CLK_GLOBAL_MEM_FENCE); //", "race", [10]),
        ("if (own == 0)\n        y[row] = tile[0]", "\ny[row] = tile[own]", "race", [14]),
        (
            "barrier(CLK_LOCAL_MEM_FENCE); //",
            "if (own < step) barrier(CLK_LOCAL_MEM_FENCE); //",
            "barrier_divergence",
            [11],
        ),
        ("float sum = 0;", "float sum;", "uninitialised", [5, 14]),
        ("tile[own] = sum", "if (own < width) tile[own] = sum", "uninitialised", [14]),
        ("y[row] = ", "y[row] += ", "uninitialised", [14]),
        ("sum += x[row * width + i]", "sum += (*(global const float2 *)(x + 1)).x", "misaligned", [5]),
        ("tile[own] = sum;", "tile[own] = sum; async_work_group_copy(tile, x, 1, 0);", "race", [6]),
        ("float sum = 0;", "constant float zeros[4] = {0}; float sum = zeros[own];", "reads_outside", [3]),
        ("float sum = 0;", "float zeros[4][2] = {0}, sum = zeros[0][own];", "reads_outside", [3]),
        ("i < width", "i <= width", "reads_outside", [5, 14]),
        ("tile[own] = sum;", "tile[own] = tile[own + 8] = sum;", "writes_outside", [6]),
        ("y[row] = ", "y[row - 1] = y[row] = ", "writes_outside", [14]),
        ("float sum = 0;", "float zeros[4] = {0}, sum = zeros[own];", "reads_outside", [3, 14]),
    ],
)
def test_in_buffers(old, new, kind, lines):
    assert old in ROW_SUMS
    assert_cause(row_sums(ROW_SUMS.replace(old, new)), kind, lines)


def test_too_little_local_memory():
    assert_cause(row_sums(ROW_SUMS, tile=8), "writes_outside", [6])


@pytest.mark.parametrize(
    ("old", "new", "kind", "lines"),
    [
        ("CLK_ADDRESS_CLAMP", "CLK_ADDRESS_NONE", "reads_outside", [5, 6]),
        ("x, nearest,", "x,", "reads_outside", [5, 6]),
        ("if (at.x >= get_image_width(y)) return;", "", "writes_outside", [6]),
    ],
)
def test_in_images(old, new, kind, lines):
    assert_cause(shift(SHIFT.replace(old, new)), kind, lines)


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ("if (own == 0)", "", 14),
        ("float sum = 0;", "float before = fabs(x[row * width - 1]), sum = row < 0 ? before : 0;", 3),
    ],
)
def test_what_does_no_harm_is_a_warning(old, new, line):
    report = row_sums(ROW_SUMS.replace(old, new))
    assert report.ok and f"line {line}" in report.warnings[0], report


def test_a_stray_value_that_passes_through_a_function():
    source = ROW_SUMS.replace("sum = 0;", "sum = fmax(x[-1], 0) == 5;")
    assert_cause(row_sums(source), "reads_outside", [3, 14])


def test_undefined_padding_is_no_result():
    source = """kernel void f(global const float4 *x, global float4 *y) {
        float4 value;
        value.x = x[get_global_id(0)].x;
        y[get_global_id(0)] = clamp(value, -9.0f, 9.0f);
    }"""
    options = {"dialect": "opencl", "shapes": [(1, 1, 2, 3)], "padding": "ignore", "effort": "quick"}
    assert tp.check_kernel(source, lambda x: x, {"x": "mnn_nc4hw4"}, **options).ok


def test_without_oclgrind_the_first_line_says_so(monkeypatch):
    monkeypatch.setattr(drivers, "oclgrind_library", lambda: None)
    first = str(row_sums(ROW_SUMS)).splitlines()[0]
    assert "not checked for races" in first and "not installed" in first


@pytest.mark.parametrize(("lane", "is_right"), [("x", True), ("y", False)])
def test_a_vector_across_the_end(lane, is_right):
    source = f"""kernel void f(global const float *x, global float *y) {{
        float4 near = vload4(0, x + get_global_id(0));
        y[get_global_id(0)] = near.x + 0 * near.{lane} + length((float3)0);
    }}"""
    report = tp.check_kernel(source, lambda x: x, {"x": "webgpu_buffer"}, dialect="opencl", shapes=[(5,)])
    assert [each.kind for each in report.causes] == ["reads_outside"] * (not is_right), report


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ("FILTER_NEAREST", "FILTER_LINEAR", 5),
        ("COORDS_FALSE", "COORDS_TRUE", 5),
        ("ADDRESS_CLAMP", "ADDRESS_REPEAT", 5),
        (
            "read_imagef(x, nearest, at + (int2)(0, 1))",
            "as_float4(read_imagei(x, nearest, at + (int2)(0, 1)))",
            5,
        ),
        ("write_imagef(y, at, mad(next, 1.0f, 0.0f))", "write_imageui(y, at, as_uint4(next))", 6),
    ],
)
def test_an_undefined_use_of_an_image(old, new, line):
    assert_cause(shift(SHIFT.replace(old, new)), "image_misuse", [line])


def test_a_linear_sampler_takes_float_coordinates():
    source = SHIFT.replace("NEAREST", "LINEAR").replace(
        "at + (int2)(0, 1)", "convert_float2(at) + (float2)(0.5f, 1.5f)"
    )
    assert shift(source).ok


def test_a_listed_shape_that_is_too_large_is_named():
    report = row_sums(ROW_SUMS, shapes=[(2, 3), (32, 32768)])
    assert report.ok and "at (32, 32768): that is too large" in str(report).splitlines()[0]


def test_a_copy_that_overtakes_a_reader():
    copy = "event_t done = async_work_group_copy(tile, x, 1, 0); wait_group_events(1, &done);"
    assert_cause(
        row_sums(ROW_SUMS.replace("y[row] = tile[0];", f"y[row] = tile[0];\n{copy}")), "race", [14, 15]
    )


@pytest.mark.parametrize(("function", "is_right"), [("sin", False), ("native_sin", True)])
def test_only_a_native_function_may_be_rough(function, is_right):
    source = """kernel void f(global const float *x, global float *y) {
        y[get_global_id(0)] = %s(x[get_global_id(0)]) + 2e-4f;
    }"""
    report = tp.check_kernel(
        source % function, np.sin, {"x": "webgpu_buffer"}, dialect="opencl", shapes=[(50,)], effort="quick"
    )
    assert report.ok == is_right
