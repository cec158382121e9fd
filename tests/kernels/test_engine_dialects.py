"""Shaders of our own, each in the manner of an engine."""

import numpy as np
import pytest
from helpers import ROOT, run_python

import texpack as tp

pytestmark = pytest.mark.usefixtures("vulkan")

NCNN_SWAP = """#version 450
layout(constant_id = 0) const int w = 0;
layout(constant_id = 1) const int cstep = 0;
layout(binding = 0) readonly buffer bottom_blob { sfp bottom_blob_data[]; };
layout(binding = 1) writeonly buffer top_blob { sfpvec4 top_blob_data[]; };
layout(push_constant) uniform parameter { int w, h, cstep, outw, outh, outc, outcstep; } p;
void main() {
    ivec3 at = ivec3(gl_GlobalInvocationID);
    if (any(greaterThanEqual(at, ivec3(p.outw, p.outh, p.outc)))) return;
    ivec4 places = 4 * (at.z * psc(cstep) + at.x * psc(w) + at.y) + ivec4(0, 1, 2, 3);
    buffer_cp1to4(top_blob_data, at.z * p.outcstep + at.y * p.outw + at.x, bottom_blob_data, places);
}"""
NCNN_FLAT = """#version 450
layout(constant_id = 0) const int has_bias = 0;
layout(binding = 0) buffer bottom_top_blob { sfpvec4 data[]; };
layout(binding = 1) readonly buffer bias_blob { sfp bias[]; };
layout(push_constant) uniform parameter { uint n; } p;
void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < p.n) buffer_st4(data, i, -buffer_ld4(data, i) + (has_bias == 1 ? buffer_ld1(bias, 0) : afp(0)));
}"""
EXECUTORCH_DOWNLOAD = """#version 450
struct Texture { ivec4 sizes; ivec3 limits; ivec4 axis_map; int packed_dim; };
struct Buffer { uvec4 sizes[2]; uvec4 dim_order[2]; uvec4 strides[2]; uvec2 ndim_numel; };
layout(binding = 0) writeonly buffer t_outBuffer { float t_out[]; };
layout(binding = 1) uniform sampler3D t_in;
layout(binding = 2) uniform outp_UBO { Buffer outp; };
layout(binding = 3) uniform inp_UBO { Texture inp; };
layout(local_size_x_id = 0, local_size_y_id = 1, local_size_z_id = 2) in;
layout(constant_id = 3) const int in_layout = 0;
void main() {
    ivec3 pos = ivec3(gl_GlobalInvocationID);
    if (any(greaterThanEqual(pos, inp.limits))) return;
    int axis = in_layout >> 16 & 15, depth = inp.limits.z / inp.sizes.w;
    ivec4 index = ivec4(pos.xy, pos.z % depth, pos.z / depth);
    index[axis] *= 4;
    for (int lane = 0; lane < 4 && index[axis] < inp.sizes[axis]; lane++, index[axis]++) {
        uvec4 steps = uvec4(index) * outp.strides[0];
        t_out[steps.x + steps.y + steps.z + steps.w] = texelFetch(t_in, pos, 0)[lane];
    }
}"""
EXECUTORCH_BYTES = """#version 450
layout(binding = 0, rgba32i) writeonly uniform iimage3D t_out;
layout(binding = 1) readonly buffer t_inBuffer { ivec4 t_in[]; };
layout(push_constant) uniform Block { ivec4 out_limits; ivec4 in_strides; ivec4 in_sizes; };
layout(local_size_x_id = 0, local_size_y_id = 1, local_size_z_id = 2) in;
void main() {
    ivec3 pos = ivec3(gl_GlobalInvocationID);
    int depth = (in_sizes.z + 3) / 4;
    ivec4 steps = ivec4(pos.xy, pos.z % depth, pos.z / depth) * in_strides;
    if (all(lessThan(pos, out_limits.xyz)))
        imageStore(t_out, pos, t_in[steps.x + steps.y + steps.z + steps.w]);
}"""
MNN_BUFFER = """layout(binding = 0) writeonly buffer destBuffer { FLOAT4 data[]; } uOutput;
layout(binding = 1) readonly buffer sourceBuffer { FLOAT4 data[]; } uInput;
layout(binding = 2) uniform constBuffer { ivec4 size; } uConstant;
layout(local_size_x = 256) in;
void main() {
    int i = ivec3(gl_GlobalInvocationID).x;
    if (i < uConstant.size.x) uOutput.data[i] = FLOAT(2) * uInput.data[i];
}"""
MNN_IMAGE = """#version 440 core
#define FLOAT4 highp vec4
layout(binding = 0) writeonly uniform image2D uOutput;
layout(binding = 1) uniform sampler2D uInput;
layout(binding = 2) uniform constBuffer { ivec4 inputSize, outputSize; } uConstant;
layout(local_size_x = 8, local_size_y = 8) in;
void main() {
    ivec3 at = ivec3(gl_GlobalInvocationID);
    ivec2 tile = ivec2(at.z % uConstant.outputSize.z, at.z / uConstant.outputSize.z);
    if (any(greaterThanEqual(at.xy, uConstant.outputSize.xy))) return;
    FLOAT4 found = texelFetch(uInput, tile * uConstant.inputSize.xy + at.yx, 0);
    imageStore(uOutput, tile * uConstant.outputSize.xy + at.xy, found);
}"""
SHAPES = [(), (5,), (6, 3), (5, 3, 7), (2, 5, 1, 3), (3, 9, 2, 70)]


def swap(a):
    return a.swapaxes(-1, -2)


@pytest.mark.parametrize("storage", ["float32", "float16"])
def test_ncnn_steps_between_channels(storage):
    def check(source):
        options = {"dialect": "ncnn", "shapes": "c h w", "storage": storage, "effort": "quick"}
        return tp.check_kernel(source, swap, {"bottom_blob": "ncnn_pack4"}, **options)

    without_gaps = check(NCNN_SWAP.replace("psc(cstep)", "p.w * p.h"))
    assert (check(NCNN_SWAP).ok, without_gaps.ok) == (True, storage == "float32")


@pytest.mark.parametrize("layout", ["ncnn_pack1", "ncnn_pack4", "ncnn_pack8"])
@pytest.mark.parametrize("defines", [{}, {"NCNN_fp16_arithmetic": 1}])
@pytest.mark.sampled(2)
def test_ncnn_in_place_with_a_buffer_that_is_not_read(layout, defines):
    options = {
        "dialect": "ncnn",
        "storage": "float16",
        "in_place": "data",
        "defines": defines,
        "shapes": SHAPES[1:],
    }
    report = tp.check_kernel(NCNN_FLAT, np.negative, {"data": layout}, **options)
    assert (report.ok, "bias_blob, which is not in inputs=" in str(report)) == (True, True)
    assert not tp.check_kernel(NCNN_FLAT, np.negative, {"data": layout}, constants={"has_bias": 1}, **options)


@pytest.mark.parametrize(
    ("first", "second"), [("width", "channels"), ("height", "width"), ("channels", "height")]
)
def test_executorch_metadata(first, second):
    inputs, output = {"t_in": f"executorch_{first}_packed"}, f"executorch_buffer_{second}_packed"
    assert tp.check_kernel(
        EXECUTORCH_DOWNLOAD, np.asarray, inputs, output, dialect="executorch", shapes=SHAPES
    )


def test_executorch_layout_constant():
    source = EXECUTORCH_DOWNLOAD.replace("0)[lane]", "0)[lane] * float(in_layout == 0x14022210)")
    inputs, output = {"t_in": "executorch_channels_packed"}, "executorch_buffer_width_packed"
    assert tp.check_kernel(source, np.asarray, inputs, output, dialect="executorch", shapes=[(5, 3, 7)])


def test_executorch_texels_of_16_bytes():
    inputs, output = {"t_in": "executorch_int8_4w4c"}, "executorch_int8_4w4c_texture"
    options = {"dialect": "executorch", "storage": "int8", "shapes": SHAPES}
    assert tp.check_kernel(EXECUTORCH_BYTES, np.asarray, inputs, output, **options)
    assert not tp.check_kernel(
        EXECUTORCH_BYTES.replace("steps.w]", "steps.w].yxzw"), np.asarray, inputs, output, **options
    )


@pytest.mark.parametrize("storage", ["float32", "float16"])
def test_mnn(storage):
    options = {"dialect": "mnn", "storage": storage}
    assert tp.check_kernel(
        MNN_BUFFER, lambda a: 2 * a, {"uInput": "mnn_vulkan_buffer"}, shapes=SHAPES, **options
    )
    assert tp.check_kernel(MNN_IMAGE, swap, {"uInput": "mnn_vulkan_image"}, shapes=SHAPES[-2:], **options)


def test_a_layout_of_another_engine_and_a_shader_without_its_dialect():
    with pytest.raises(tp.TexpackError, match="start with ncnn_"):
        tp.check_kernel(NCNN_SWAP, swap, {"bottom_blob": "packed"}, dialect="ncnn", shapes=[(2, 3)])
    for dialect in ("glsl", "vulkan"):
        with pytest.raises(tp.TexpackError, match="dialect='ncnn'"):
            tp.check_kernel(NCNN_SWAP, swap, {"bottom_blob": "ncnn_pack4"}, dialect=dialect, shapes=[(2, 3)])


def test_the_permute_fault_of_ncnn_itself(on_lavapipe):
    pytest.importorskip("ncnn")
    done = run_python(str(ROOT / "docs/examples/ncnn_permute.py"), VK_INSTANCE_LAYERS="")
    assert "float32: PASSED" in done.stdout, done.stderr
    assert "float16: FAILED at (4, 1, 1), the smallest" in done.stdout
