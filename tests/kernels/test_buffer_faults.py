"""Faults in views, blocks, sizes and values, most of them from public bug reports."""

import ctypes
import struct
import subprocess
from functools import partial

import numpy as np
import pytest

import texpack as tp

pytestmark = pytest.mark.usefixtures("vulkan")
PLAIN = "webgpu_buffer"


def shader(body, members="uint rows, columns;", buffers="float x[];", threads=64, before=""):
    sources = "".join(
        f"layout(binding = {n + 1}) readonly buffer B{n} {{ {each}; }};\n"
        for n, each in enumerate(buffers.strip(";").split(";"))
    )
    return f"""#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = {threads}) in;
layout(binding = 0) buffer Y {{ float y[]; }};
{sources}layout(push_constant) uniform Host {{ {members} }};
{before}
void main() {{
    uint i = gl_GlobalInvocationID.x;
    {body}
}}"""


def sizes(x, *_):
    return {"rows": x.shape[0], "columns": x.shape[1]}


def check(source, reference, inputs=PLAIN, output=PLAIN, **options):
    inputs = inputs if isinstance(inputs, dict) else {"x": inputs}
    options = {"shapes": "rows columns", "uniforms": sizes, "dialect": "vulkan"} | options
    return tp.check_kernel(source, reference, inputs, output, **options)


def kinds(report):
    assert not report.ok, report
    return [cause.kind for cause in report.explanations[0]] if report.explanations else []


def each_element(value):
    return f"if (i >= rows * columns) return; uint row = i / columns, column = i % columns; {value};"


def by_row(x, *_):
    return (x.shape[0],)


# Views


def copy_of_views(read="xo + row * xs.x + column * xs.y", write="yo + row * ys.x + column * ys.y", **options):
    def uniforms(x, y):
        return sizes(x) | {"xo": x.offset, "yo": y.offset, "xs": x.strides, "ys": y.strides}

    source = shader(
        each_element(f"y[{write}] = 2.0 * x[{read}]"), "uvec2 xs, ys; uint rows, columns, xo, yo;"
    )
    options = {"inputs": "strided", "output": "strided", "effort": "quick"} | options
    return check(source, lambda x: 2 * x, uniforms=uniforms, **options)


def test_a_kernel_that_follows_its_views_passes():
    report = copy_of_views(effort="normal")
    assert report.ok and "odd offsets, gaps, permuted axes" in str(report)


@pytest.mark.parametrize(
    ("fault", "kind", "tensor"),
    [
        ({"read": "row * xs.x + column * xs.y"}, "offset_ignored", "x"),
        ({"write": "row * ys.x + column * ys.y"}, "offset_ignored", "output"),
        ({"read": "xo + i"}, "strides_ignored", "x"),
        ({"write": "yo + i"}, "strides_ignored", "output"),
        ({"read": "xo + row * xs.x + column"}, "strides_ignored", "x"),
    ],
)
def test_what_a_kernel_ignores_of_a_view_is_named(fault, kind, tensor):
    report = copy_of_views(**fault)
    assert (kinds(report), report.causes[0].details["tensors"]) == ([kind], [tensor])
    assert kinds(tp.replay(report.replay_file)) == [kind]


def test_contiguous_rows_may_be_relied_on_where_the_layout_promises_them():
    assert copy_of_views("xo + row * xs.x + column", inputs="strided_rows").ok
    assert copy_of_views("xo + i", inputs="strided_offset").ok


@pytest.mark.parametrize("width", [4, 64])
def test_a_fast_path_for_aligned_views_that_drops_the_offset(width):
    read = f"((columns | xo | xs.x) % {width} == 0 ? 0 : xo) + row * xs.x + column"
    assert not copy_of_views(read, inputs="strided_rows", effort="normal", shrink=False)


def test_another_tensors_offset_is_not_called_ignored():
    assert "offset_ignored" not in kinds(copy_of_views("yo + row * xs.x + column * xs.y"))


def test_another_tensors_strides():
    report = copy_of_views(write="yo + row * xs.x + column * xs.y")
    assert kinds(report)[0] == "other_view" and "writes output with the strides of x" in str(report)


@pytest.mark.parametrize("in_place", [False, True])
def test_an_outputs_gaps_must_stay_unchanged(in_place):
    """It takes a row to be as long as its stride."""
    value = "y[i]" if in_place else "x[i / pitch * columns + min(i % pitch, columns - 1)]"
    body = f"if (i < (rows - 1) * pitch + columns) y[i] = abs({value});"
    report = check(
        shader(body, "uint rows, columns, pitch;"),
        abs,
        {"y": "strided_rows(offset=0)"} if in_place else PLAIN,
        "strided_rows(offset=0)",
        in_place="y" if in_place else None,
        uniforms=lambda x, y: sizes(x) | {"pitch": y.strides[0]},
        effort="quick",
    )
    assert kinds(report) == ["writes_outside"] and "outside the view" in str(report)


# Sizes

HALVED = """
    uint row = gl_WorkGroupID.x, own = gl_LocalInvocationID.x, count = (columns + 63) / 64;
    partial[own] = 0.0;
    for (uint k = 64 * own; k < min(64 * own + 64, columns); k++) partial[own] += x[row * columns + k];
    if (own == 63) for (uint k = 4096; k < columns; k++) partial[own] += x[row * columns + k];
    barrier();
    if (%s) {
        for (uint half_ = min(count, 64) / 2; half_ > 0; half_ /= 2) {
            if (own < half_) partial[own] += partial[own + half_];
            barrier();
        }
    } else if (own == 0) for (uint k = 1; k < 64; k++) partial[0] += partial[k];
    if (own == 0) y[row] = partial[0];"""


@pytest.mark.parametrize(
    ("condition", "width"),
    [("columns % 256 == 0", 768), ("columns % 64 == 0", 192), ("bitCount(count) == 1", None)],
)
def test_partial_sums_that_do_not_halve_evenly(condition, width):
    source = shader(HALVED % condition, before="shared float partial[64];")
    report = check(source, lambda x: x.sum(1), workgroups=by_row, shapes="2 columns", shrink=False)
    assert (report.shapes["x"][1] if not report else None) == width


def test_a_dispatch_that_goes_on_along_z():
    def folded(x, _):
        rows = -(-x.size // 512)
        return 1, min(rows, 512), -(-rows // 512)

    def verdict(z):
        body = f"i += gl_GlobalInvocationID.y * 512 + {z}; if (i < rows * columns) y[i] = 2.0 * x[i];"
        return check(shader(body, threads=512), lambda x: 2 * x, workgroups=folded, shrink=False)

    assert verdict("gl_GlobalInvocationID.z * 262144").ok
    assert np.prod(verdict("0").shapes["x"]) > 262144


@pytest.mark.parametrize(
    "condition",
    [
        "columns == 1001",
        "columns > 5000",
        "(columns + 99) / 100 == 43",
        "columns > 700 && columns % 250 == 0",
    ],
)
def test_a_path_that_only_the_shaders_own_numbers_lead_to(condition):
    source = shader(each_element(f"y[i] = x[i];\n if ({condition})\n y[i] = 0.0"))
    assert not check(source, lambda x: x, shrink=False)


# Infinities

SORT = """
    if (i >= rows) return;
    float cells[8];
    for (uint k = 0; k < 8; k++) cells[k] = k < columns ? x[i * columns + k] : %s;
    for (uint a = 0; a < 8; a++) for (uint b = 0; b < 7; b++) if (cells[b] > cells[b + 1]) {
        float kept = cells[b]; cells[b] = cells[b + 1]; cells[b + 1] = kept;
    }
    for (uint k = 0; k < columns; k++) y[i * columns + k] = cells[k];"""


def test_a_sort_that_pads_with_the_largest_float():
    wrong, right = (
        check(shader(SORT % padding), np.sort, shapes=[(3, 5), (2, 7)])
        for padding in ("3.402823466e38", "uintBitsToFloat(0x7F800000)")
    )
    assert right.ok and "infinities" in str(right)
    assert wrong.causes[-1].details == {"values": "infinities"}


def test_a_masked_value_times_zero():
    wrong, right = (
        check(shader(each_element(f"y[i] = {value}")), np.tril)
        for value in ("x[i] * float(column <= row)", "column <= row ? x[i] : 0.0")
    )
    assert right.ok and wrong.causes[-1].details == {"values": "infinities"}


def test_a_maximum_may_start_from_the_lowest_float():
    body = """if (i >= rows) return;
    y[i] = -3.4e38;
    for (uint k = 0; k < columns; k++) y[i] = max(y[i], x[i * columns + k]);"""
    report = check(shader(body), lambda x: x.max(1))
    assert report.ok and "infinities" in str(report)


# float16


def dot_products(sum_type, term="float16_t(x[i * columns + k]) * float16_t(w[k])"):
    body = f"""if (i >= rows) return;
    {sum_type} sum = {sum_type}(0);
    for (uint k = 0; k < columns; k++) sum += {sum_type}({term});
    y[i] = float(sum);"""
    source = shader(body, buffers="float x[]; float w[]")
    return check(source, np.matmul, {"x": PLAIN, "w": PLAIN}, shapes={"x": "4 columns", "w": "columns"})


def test_a_sum_kept_in_float16_is_told_from_float16_terms():
    assert kinds(dot_products("float16_t")) == ["half_accumulator"]
    assert dot_products("float").ok


def test_a_wrong_index_in_float16_is_not_blamed_on_the_sum():
    assert "half_accumulator" not in kinds(dot_products("float16_t", "x[i * columns + k] * w[k / 2]"))


def test_a_sum_in_float16_in_a_python_op():
    def op(texels, plans):
        return np.cumsum(texels["x"].reshape(plans["x"].shape), 1, np.float16)[:, -1].astype(np.float32)

    assert kinds(tp.check_op(op, lambda x: x.sum(1), {"x": PLAIN}, PLAIN, shapes="m n")) == [
        "half_accumulator"
    ]


# Long axes


def over_a_vector(body, reference):
    source = shader(f"if (i > 0) return; {body}", "uint n;")
    options = {"dialect": "vulkan", "shapes": "n", "uniforms": lambda x, y: {"n": x.size}}
    return tp.check_kernel(source, reference, {"x": PLAIN}, shrink=False, **options)


@pytest.mark.parametrize(
    ("start", "end", "ok"), [("x[0]", "n", True), ("x[0]", "min(n, 256)", False), ("-65504.0", "n", False)]
)
def test_the_maximum_that_keeps_exp_finite(start, end, ok):
    body = f"""float top = {start}, sum = 0;
        for (uint k = 0; k < {end}; k++) top = max(top, x[k]);
        for (uint k = 0; k < n; k++) sum += exp(x[k] - top);
        y[0] = top + log(sum);"""
    report = over_a_vector(body, lambda x: x.max() + np.log(np.exp(x - x.max()).sum()))
    assert report.ok == ok
    assert ("more than one work group" in str(report)) == ok


def test_one_term_lost_from_a_sum_of_many():
    body = "float sum = 0; for (uint k = 0; k < %s; k++) sum += x[k]; y[0] = sum;"
    report = over_a_vector(body % "min(n, 16384)", np.sum)
    assert not report and report.shapes["x"][0] > 16384
    assert over_a_vector(body % "min(n, 16384) + (n > 16384 ? n - 16384 : 0)", np.sum).ok


def row_by_a_group(body, reference, before):
    source = shader(f"uint own = gl_LocalInvocationID.x, row = gl_WorkGroupID.x; {body}", before=before)
    return check(source, reference, workgroups=lambda x, y: x.shape[:1], shrink=False)


def test_a_race_that_needs_a_second_turn_of_a_long_loop():
    body = """float sum = 0;
    for (uint start = 0; start < columns; start += 64 * 32) {
        float part = 0;
        for (uint k = start + own; k < min(start + 64 * 32, columns); k += 64) part += x[row * columns + k];
        parts[own] = part;
        barrier();
        for (uint k = 0; k < 64; k++) sum += parts[k];
    }
    if (own == 0) y[row] = sum;"""
    assert kinds(row_by_a_group(body, lambda x: x.sum(1), "shared float parts[64];")) == ["race"]


def test_a_row_that_outgrows_its_cache():
    body = """for (uint k = own; k < columns; k += 64) cache[k] = x[row * columns + k];
    barrier();
    float top = 0;
    if (own == 0) { for (uint k = 0; k < columns; k++) top += abs(cache[k]); total = top; }
    barrier();
    for (uint k = own; k < columns; k += 64) y[row * columns + k] = cache[k] / (1 + total);"""
    report = row_by_a_group(
        body, lambda x: x / (1 + abs(x).sum(1, keepdims=True)), "shared float cache[4096], total;"
    )
    assert report.shapes["x"][1] > 4096 and kinds(report) == ["writes_outside"]


def test_an_index_that_a_vocabulary_outgrows():
    body = """uint best = own;
    for (uint k = own; k < columns; k += 64) if (x[row * columns + k] > x[row * columns + best]) best = k;
    bests[own] = best;
    barrier();
    if (own != 0) return;
    for (uint k = 1; k < min(columns, 64); k++)
        if (x[row * columns + bests[k]] > x[row * columns + best]) best = bests[k];
    y[row] = x[row * columns + uint(uint16_t(best))];"""
    assert row_by_a_group(body, lambda x: x.max(1), "shared uint bests[64];").shapes == {"x": (1, 128256)}


def test_a_mask_that_covers_a_whole_first_tile():
    body = """if (own != 0) return;
    float top = -1e30, sum = 0;
    for (uint k = 0; k < columns; k++) top = max(top, x[row * columns + k]);
    for (uint k = 0; k < columns; k++) sum += exp(x[row * columns + k] - top);
    float first = x[row * columns];
    for (uint k = 0; k < min(columns, 128); k++) first = max(first, x[row * columns + k]);
    y[row] = isinf(first) ? first : top + log(sum);"""
    report = row_by_a_group(body, lambda x: np.logaddexp.reduce(x, axis=1), "")
    assert report.causes[-1].details == {"values": "infinities"}


def test_rounded_activations_are_no_half_accumulator():
    body = """if (i >= rows) return;
    y[i] = 0;
    for (uint k = 0; k < columns; k++) {
        uint start = (i * columns + k) / 32 * 34;
        y[i] += half_at(start) * int8_t(byte_at(start + 2 + k % 32)) * float(float16_t(v[k]));
    }"""
    source = shader(body, buffers="uint x[]; float v[]", before=BYTES)
    report = check(source, np.matmul, {"x": "ggml_q8_0", "v": PLAIN}, shapes={"x": "m k", "v": "k"})
    assert not report and "half_accumulator" not in kinds(report)


# Blocks

BYTES = """uint byte_at(uint place) { return x[place / 4] >> place % 4 * 8 & 255; }
float half_at(uint place) { return unpackHalf2x16(byte_at(place) | byte_at(place + 1) << 8).x; }"""
Q4_0 = {"block": "18 * b", "byte": "j % 16", "shift": "j / 16 * 4", "zero": "8.0", "scale": "half_at(start)"}


def q4_0(is_a_product=False, **changes):
    value = """float value(uint i) {{
        uint b = i / 32, j = i % 32, start = {block};
        return {scale} * (float(byte_at(start + 2 + {byte}) >> {shift} & 15) - {zero});
    }}""".format(**Q4_0 | changes)
    if not is_a_product:
        source = shader(each_element("y[i] = value(i)"), buffers="uint x[]", before=BYTES + value)
        return check(source, lambda x: x, "ggml_q4_0")
    body = """if (i >= rows) return;
    y[i] = 0.0;
    for (uint k = 0; k < columns; k++) y[i] += value(i * columns + k) * v[k];"""
    source = shader(body, buffers="uint x[]; float v[]", before=BYTES + value)
    return check(source, np.matmul, {"x": "ggml_q4_0", "v": PLAIN}, shapes={"x": "m k", "v": "k"})


def test_a_right_dequantiser_passes_with_all_kinds_of_scale():
    report = q4_0()
    assert report.ok and "negative scales, zero scales, tiny scales, huge scales" in str(report)


@pytest.mark.parametrize("is_a_product", [False, True])
@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        ({"byte": "j / 2", "shift": "j % 2 * 4"}, "nibble_order"),
        ({"zero": "7.0"}, "zero_point"),
        ({"block": "20 * b"}, "block_stride"),
        ({"scale": "half_at(b / (columns / 32) * (columns / 32) * 18)"}, "wrong_scale"),
    ],
)
def test_a_wrong_dequantiser_gets_its_cause_at_a_logical_shape(fault, kind, is_a_product):
    report = q4_0(is_a_product, **fault)
    assert kinds(report)[0] == kind and report.shapes["x"] in [(1, 32), (1, 64), (2, 32)]
    assert not tp.replay(report.replay_file)


@pytest.mark.parametrize(
    ("scale", "values"),
    [
        ("abs(half_at(start))", "negative scales"),
        ("(abs(half_at(start)) < 6.1e-5 ? 0.0 : half_at(start))", "tiny scales"),
    ],
)
def test_a_dequantiser_that_is_wrong_for_some_scales(scale, values):
    assert q4_0(scale=scale).causes[-1].details == {"values": values}


@pytest.mark.parametrize(
    ("value", "said"),
    [
        ("d * (low | high) + m", None),
        ("d * (low | high) - m", "with m subtracted, where it is added"),
        ("d * (low | high)", "with m left out"),
        ("d * low + m", "without the high bits of q"),
    ],
)
def test_a_wrong_offset_or_lost_high_bits(value, said):
    body = f"""uint start = i / 32 * 24, j = i % 32;
    uint low = byte_at(start + 8 + j % 16) >> j / 16 * 4 & 15, high = (x[start / 4 + 1] >> j & 1) << 4;
    float d = half_at(start), m = half_at(start + 2);
    y[i] = {value}"""
    source = shader(each_element(body), buffers="uint x[]", before=BYTES)
    report = check(source, lambda x: x, "ggml_q5_1", shapes=[(2, 64)], effort="quick")
    assert [each.sentence for each in report.causes] == ([f"The kernel reads x {said}."] if said else [])


def test_split_fields_go_to_buffers_of_their_own():
    value = """uint b = column / 16, blocks = (columns + 15) / 16, at = (row * blocks + b) * 16 + column % 16;
    uint zero = row * ((blocks + 1) / 2) * 2 + b;
    y[i] = x_scales[row * blocks + b] * float(int(x[at / 8] >> at % 8 * 4 & 15) - int(%s))"""
    wrong, right = (
        check(
            shader(
                each_element(value.replace("%s", zero)),
                buffers="uint x[]; float x_scales[]; uint zero_points[]",
            ),
            lambda x: x,
            "ort_nbits(block_size=16, zero_points='packed')",
            effort="quick",
        )
        for zero in ("8", "zero_points[zero / 8] >> zero % 8 * 4 & 15")
    )
    assert right.ok and kinds(wrong) == ["zero_point"]


def test_a_quantiser_is_judged_by_its_formats_step():
    def verdict(bias):
        def op(texels, plans):
            blocks = texels["x"].reshape(-1, 32)
            scales = (abs(blocks).max(1, keepdims=True) / 127).astype(np.float16)
            codes = (
                np.round(np.divide(blocks, scales, where=scales > 0, out=0 * blocks)).clip(-127, 127) + bias
            )
            return np.hstack([scales.view(np.uint8), codes.astype(np.int16).astype(np.uint8)])

        return tp.check_op(op, lambda x: x, {"x": PLAIN}, "ggml_q8_0", shapes="m k")

    assert verdict(0).ok and kinds(verdict(128)) == ["zero_point"]


def test_a_quantiser_whose_minimum_starts_at_zero():
    def op(texels, plans, start):
        blocks = texels["x"].reshape(-1, 32)
        low = blocks.min(1, keepdims=True, initial=start)
        scales = np.maximum((blocks.max(1, keepdims=True) - low) / 15, 2**-24)
        codes = np.rint((blocks - low) / scales).astype(np.uint8)
        return np.hstack(
            [np.float16(np.hstack([scales, low])).view(np.uint8), codes[:, :16] | codes[:, 16:] << 4]
        )

    right, wrong = (
        tp.check_op(partial(op, start=start), lambda x: x, {"x": PLAIN}, "ggml_q4_1", shapes="2 k")
        for start in (np.inf, 0)
    )
    assert right.ok and not wrong


def test_a_dequantiser_may_round_its_terms_to_float16():
    code = "float16_t(byte_at(start + 4 + i % 16) >> i / 16 % 2 * 4 & 15)"
    value = f"float16_t(half_at(start)) * {code} + float16_t(half_at(start + 2))"
    body = f"uint start = i / 32 * 20; y[i] = float({value})"
    assert check(shader(each_element(body), buffers="uint x[]", before=BYTES), lambda x: x, "ggml_q4_1")


# What a host gives

BIASED = each_element("y[i] = x[i]; if (has_bias != 0) y[i] += factor * bias[column]")


def biased(has_bias):
    source = shader(BIASED, "uint rows, columns, has_bias; float factor;", "float x[]; float bias[]")
    return check(source, lambda x: x, uniforms=lambda x, _: sizes(x) | {"has_bias": has_bias}, effort="quick")


def test_what_a_flag_switches_off_needs_no_value():
    report = biased(0)
    assert report.ok and "factor, which has no value" in str(report)
    with pytest.raises(tp.TexpackError, match="reads B1, which is not in inputs=, and uniform factor"):
        biased(1)


def test_optimised_spirv_takes_the_hosts_bytes():
    command = ["glslc", "-O", "-fshader-stage=compute", "--target-env=vulkan1.1", "-", "-o", "-"]
    source = subprocess.run(
        command, input=shader(each_element("y[i] = x[i] * row")).encode(), capture_output=True
    ).stdout

    def verdict(uniforms):
        return check(
            source,
            lambda x: x * np.arange(len(x))[:, None],
            {"binding1": PLAIN},
            uniforms=uniforms,
            effort="quick",
        )

    assert verdict(lambda x, _: struct.pack("2I", *x.shape)).ok
    with pytest.raises(tp.TexpackError, match="no names: give uniforms= the host's packed bytes"):
        verdict(None)


@pytest.mark.parametrize(
    ("buffers", "body"), [("A_TYPE x[]", "y[i] = x[i]"), ("float x[]", "y[i] = A_TYPE(x[i])")]
)
def test_an_undefined_macro_is_named(buffers, body):
    with pytest.raises(tp.TexpackError, match=r"A_TYPE is not defined.*defines="):
        check(shader(each_element(body), buffers=buffers), abs)


def test_the_hosts_own_struct_shows_a_lacking_member_and_another_order():
    source = shader(each_element("y[i] = factor * x[i] + row"), "uint rows, columns; float factor;")

    def verdict(*names):
        fields = [(name, ctypes.c_float if name == "factor" else ctypes.c_uint32) for name in names]
        host = type("Host", (ctypes.Structure,), {"_fields_": fields})
        reference = lambda x: 2 * x + np.arange(len(x), dtype="f4")[:, None]  # noqa: E731
        return check(source, reference, uniforms=lambda x, _: host(**sizes(x), factor=2), effort="quick")

    assert verdict("rows", "columns", "factor").ok
    assert not verdict("columns", "rows", "factor")
    with pytest.raises(tp.TexpackError, match="got 8, which leaves out factor"):
        verdict("rows", "columns")
