"""Shaders of our own that follow ggml-vulkan's conventions. tools/shipped-kernels runs ggml's."""

import numpy as np
import pytest
from helpers import DATA, ROOT

import texpack as tp

pytestmark = pytest.mark.usefixtures("vulkan")
PLAIN = "webgpu_buffer"


def axes(*tensors):
    return ", ".join(
        f"{kind}{tensor}{axis}" for tensor in tensors for kind in ("ne", "nb") for axis in range(4)
    )


NEGATE = f"""#version 450
layout(local_size_x = 512) in;
layout(binding = 0) readonly buffer A {{ A_TYPE data_a[]; }};
layout(binding = 1) writeonly buffer D {{ D_TYPE data_d[]; }};
layout(push_constant) uniform Host {{
    uint ne, {axes(0, 1)}, misalign_offsets; float param1, param2, param3, param4;
    uint ne0_012mp, ne0_01mp, ne0_0mp, ne0_Ls, ne1_012mp, ne1_01mp, ne1_0mp, ne1_Ls;
}};
uint quotient(uint n, uint magic, int slot) {{
    uint high, low;
    umulExtended(n, magic, high, low);
    return n + high >> bitfieldExtract(ne0_Ls, 8 * slot, 8);
}}
void main() {{
    uvec3 id = gl_GlobalInvocationID;
    uint i = id.x + 512 * (id.y + 512 * id.z);
    if (i >= ne) return;
    uvec4 whole = uvec4(i, quotient(i, ne0_0mp, 2), quotient(i, ne0_01mp, 1), quotient(i, ne0_012mp, 0));
    uvec4 index = whole - uvec4(whole.yzw * uvec3(ne00, ne01, ne02), 0);
    uvec4 from = index * uvec4(nb00, nb01, nb02, nb03), to = index * uvec4(nb10, nb11, nb12, nb13);
    data_d[(misalign_offsets & 65535) + to.x + to.y + to.z + to.w] =
        param1 * data_a[(misalign_offsets >> 16) + from.x + from.y + from.z + from.w];
}}"""
PRODUCT = """#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint NUM_ROWS = 1;
layout(constant_id = 2) const uint NUM_COLS = 1;
struct Block { float16_t d; int8_t qs[32]; };
layout(binding = 0) readonly buffer A { Block data_a[]; };
layout(binding = 1) readonly buffer B { B_TYPE data_b[]; };
layout(binding = 2) writeonly buffer D { D_TYPE data_d[]; };
layout(binding = 3) readonly buffer Bias { D_TYPE bias[]; };
layout(push_constant) uniform Host {
    uint ncols, stride_a, stride_b, stride_d, batch_stride_a, batch_stride_b, batch_stride_d, fusion_flags;
    uint base_work_group_y, ne02, ne12, broadcast2, broadcast3;
};
void main() {
    uint row = gl_WorkGroupID.x * NUM_ROWS, vector = gl_WorkGroupID.y + gl_LocalInvocationID.x;
    if (row >= stride_d || gl_LocalInvocationID.x >= NUM_COLS) return;
    float sum = fusion_flags == 0 ? 0.0 : bias[row];
    for (uint k = 0; k < ncols; k++) {
        uint block = (row * stride_a + k) / 32;
        sum += float(data_a[block].d) * float(data_a[block].qs[k % 32]) * data_b[vector * batch_stride_b + k];
    }
    data_d[vector * batch_stride_d + row] = sum;
}"""


def negated(source, shapes):
    options = {"dialect": "ggml", "uniforms": {"param1": -1}, "shapes": shapes}
    return tp.check_kernel(source, np.negative, {"data_a": "strided"}, "strided", **options)


def test_the_host_gives_sizes_views_divisions_and_a_folded_dispatch():
    assert negated(NEGATE, [(7,), (3, 5), (2, 3, 5, 7), (3, 1, 9, 20)])
    assert negated(NEGATE, [(3, 87_400)])


def test_an_ignored_misalignment_is_named():
    report = negated(NEGATE.replace("(misalign_offsets >> 16) + ", ""), [(2, 3, 5, 7)])
    assert [(cause.kind, cause.details["input"]) for cause in report.causes] == [("offset_ignored", "data_a")]


def test_a_product_of_blocks_and_vectors_with_an_idle_binding():
    def verdict(source):
        shapes = [{"data_a": (5, 96), "data_b": (count, 96)} for count in (1, 3, 9)]
        inputs = {"data_a": "ggml_q8_0", "data_b": PLAIN}
        return tp.check_kernel(source, lambda a, b: b @ a.T, inputs, PLAIN, dialect="ggml", shapes=shapes)

    assert verdict(PRODUCT)
    assert verdict(PRODUCT.replace("int8_t qs", "uint8_t qs")).causes[0].kind == "zero_point"


def test_a_saved_failure_brings_its_own_block_format(tmp_path):
    shader = (ROOT / "docs/examples/dequant_q2_0.comp").read_text()
    (fix := tmp_path / "fix.comp").write_text(
        shader.replace("qs[j]) >> 2 * quarter", "qs[4 * quarter + j / 4]) >> j % 4 * 2")
    )
    assert tp.replay(DATA / "failure_blocks_v1.json").causes[0].kind == "nibble_order"
    assert tp.replay(DATA / "failure_blocks_v1.json", source=fix)
