// What MNN's buffer shaders expect before their first line. Its image shaders, which have a #version, are complete.

#ifndef TP_HAS_VERSION
#if $is_half
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#define FLOAT float16_t
#define FLOAT2 f16vec2
#define FLOAT4 f16vec4
#else
#define FLOAT float
#define FLOAT2 vec2
#define FLOAT4 vec4
#endif
layout(std430) buffer;
#endif
