// The macros that ncnn's shaders expect. s is for the stored type, a for arithmetic, and l for shared memory.
// It covers float32, float16 storage with or without NCNN_fp16_arithmetic, and int8 storage, but not int16.

#if NCNN_fp16_packed || NCNN_bf16_packed || NCNN_bf16_storage || NCNN_int8_packed
#error texpack has no macros for the packed and bfloat16 variants of ncnn
#endif
#extension GL_EXT_shader_8bit_storage : require
#define NCNN_int8_storage 1
#define ncnn_glsl_version 1
#define psc(size) (size == 0 ? p.size : size)

#if $is_half
#extension GL_EXT_shader_16bit_storage : require
#define NCNN_fp16_storage 1
#define sfp float16_t
#define sfpvec2 f16vec2
#define sfpvec4 f16vec4
#else
#define sfp float
#define sfpvec2 vec2
#define sfpvec4 vec4
#define sfpmat4 mat4
#endif

#if NCNN_fp16_arithmetic
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#define afp float16_t
#define afpvec2 f16vec2
#define afpvec4 f16vec4
#define afpmat4 f16mat4
#if $is_half
#define sfpmat4 f16mat4
#endif
#else
#define afp float
#define afpvec2 vec2
#define afpvec4 vec4
#define afpmat4 mat4
#endif
#define sfp2afpmat4(m) afpmat4(m)
#define afp2sfpmat4(m) sfpmat4(m)

#define buffer_ld1(from, at) afp(from[at])
#define buffer_ld2(from, at) afpvec2(from[at])
#define buffer_ld4(from, at) afpvec4(from[at])
#define buffer_st1(to, at, value) { to[at] = sfp(value); }
#define buffer_st2(to, at, value) { to[at] = sfpvec2(value); }
#define buffer_st4(to, at, value) { to[at] = sfpvec4(value); }
#define tp_copy(to, at, from, place) { to[at] = from[place]; }
#define tp_each_lane(step, a, b, c, d) { step(a, b, c, d, x) step(a, b, c, d, y) step(a, b, c, d, z) step(a, b, c, d, w) }
#define tp_gather(to, at, from, places, lane) to[at].lane = from[(places).lane];
#define tp_scatter(to, places, from, at, lane) to[(places).lane] = from[at].lane;
#define buffer_cp1(to, at, from, place) tp_copy(to, at, from, place)
#define buffer_cp2(to, at, from, place) tp_copy(to, at, from, place)
#define buffer_cp4(to, at, from, place) tp_copy(to, at, from, place)
#define buffer_cp1to4(to, at, from, places) tp_each_lane(tp_gather, to, at, from, places)
#define buffer_cp4to1(to, places, from, at) tp_each_lane(tp_scatter, to, places, from, at)

// Shared memory holds the type of the arithmetic. ncnn may narrow it to the stored type.
#define lfp afp
#define lfpvec4 afpvec4
#define buffer_sm1(from, at) buffer_ld1(from, at)
#define buffer_sm4(from, at) buffer_ld4(from, at)
#define lfp2afp(value) (value)
#define afp2lfp(value) (value)
#define lfp2afpvec4(value) (value)
#define afp2lfpvec4(value) (value)

// Four int8 lanes share an int, the first in its lowest byte.
#define sint8 int8_t
#define sint8vec4 int
#define unpackInt4x8(word) ((ivec4(word) << ivec4(24, 16, 8, 0)) >> 24)
#define tp_byte(lanes, n) (((lanes)[n] & 255) << (8 * n))
#define packInt4x8(lanes) (tp_byte(lanes, 0) | tp_byte(lanes, 1) | tp_byte(lanes, 2) | tp_byte(lanes, 3))
#define tp_to_byte(value) clamp(trunc(value + 0.5 * sign(value)), -127.0, 127.0)
#define float2int8(value) int(tp_to_byte(float(value)))
#define float2int8vec4(value) ivec4(tp_to_byte(vec4(value)))
#define i8buffer_ld1(from, at) int(from[at])
#define i8buffer_ld4(from, at) unpackInt4x8(from[at])
#define i8buffer_sm4(from, at) from[at]
#define i8buffer_st1(to, at, value) { to[at] = int8_t(value); }
#define i8buffer_st4(to, at, value) { to[at] = packInt4x8(value); }
#define i8buffer_cp1(to, at, from, place) tp_copy(to, at, from, place)
#define i8buffer_cp4(to, at, from, place) tp_copy(to, at, from, place)
#define tp_gather_byte(to, at, from, places, lane) to.lane = int(from[(places).lane]);
#define tp_scatter_byte(to, places, from, at, lane) to[(places).lane] = int8_t(i8buffer_ld4(from, at).lane);
#define i8buffer_cp1to4(to, at, from, places) { ivec4 tp_lanes; tp_each_lane(tp_gather_byte, tp_lanes, at, from, places) i8buffer_st4(to, at, tp_lanes) }
#define i8buffer_cp4to1(to, places, from, at) tp_each_lane(tp_scatter_byte, to, places, from, at)

// The shaders leave their work group's size to the host.
layout(local_size_x_id = 233, local_size_y_id = 234, local_size_z_id = 235) in;
