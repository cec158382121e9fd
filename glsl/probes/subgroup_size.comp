#version 450
// The size of this driver's subgroups.
#extension GL_KHR_shader_subgroup_basic : require

layout(local_size_x = 128) in;
layout(std430, binding = 0) buffer Result { float size[]; };

void main() {
    if (gl_LocalInvocationIndex == 0u) size[0] = float(gl_SubgroupSize);
}
