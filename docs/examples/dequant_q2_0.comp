#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require

struct block_q2_0 { float16_t d; uint8_t qs[16]; };

layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer A { block_q2_0 data_a[]; };
layout(binding = 1) writeonly buffer D { D_TYPE data_b[]; };
layout(push_constant) uniform Host { uint M, K, stride_a, stride_b, nel; } p;

void main() {
    uint block = gl_GlobalInvocationID.x / 4, quarter = gl_GlobalInvocationID.x % 4;
    if (block >= p.nel / 64) return;
    for (uint j = 0; j < 16; j++) {
        // The fault: this is Q4_0's order, in which one byte's values are 16 apart.
        uint code = uint(data_a[block].qs[j]) >> 2 * quarter & 3;
        data_b[64 * block + 16 * quarter + j] = D_TYPE(float(data_a[block].d) * (float(code) - 1.0));
    }
}
