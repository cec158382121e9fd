// Goes before a kernel that Oclgrind runs.
//
// Oclgrind takes every texel for uninitialised, and misses most accesses outside an image. So here an image is a
// buffer: its sizes and its kind of number, and then its texels as 32-bit lanes. Filters are left out, as the values are not judged.

#pragma clang diagnostic warning "-Wuninitialized"
#pragma clang diagnostic warning "-Wconditional-uninitialized"

#define TP_FUNCTION __attribute__((overloadable, always_inline, nodebug))
#define read_only
#define __read_only
#define write_only
#define __write_only
#define read_write
#define __read_write
#define sampler_t int
#define image1d_buffer_t global uint4 *
#define image2d_t global uint4 *
#define image2d_array_t global uint4 *
#define image3d_t global uint4 *

#define get_image_width(image) ((int)(image)[0].x)
#define get_image_height(image) ((int)(image)[0].y)
#define get_image_depth(image) ((int)(image)[0].z)
#define get_image_array_size(image) ((size_t)(image)[0].z)
#define get_image_dim(image) (as_int4((image)[0]).xy)

TP_FUNCTION int4 tp_place(int4 place) { return (int4)(place.xyz, 0); }
TP_FUNCTION int4 tp_place(int2 place) { return (int4)(place, 0, 0); }
TP_FUNCTION int4 tp_place(int place) { return (int4)(place, 0, 0, 0); }
TP_FUNCTION int4 tp_place(float4 place) { return tp_place(convert_int4_sat_rtn(place)); }
TP_FUNCTION int4 tp_place(float2 place) { return tp_place(convert_int2_sat_rtn(place)); }

TP_FUNCTION bool tp_is_outside(image2d_t image, int4 place) {
    uint4 at = as_uint4(place), size = image[0];
    return at.x >= size.x || at.y >= size.y || at.z >= size.z;
}

// A place outside the image is outside the buffer.
TP_FUNCTION global uint4 *tp_texel(image2d_t image, int4 place) {
    uint4 size = image[0];
    uint number = (place.z * size.y + place.y) * size.x + place.x;
    return image + 1 + (tp_is_outside(image, place) ? size.x * size.y * size.z : number);
}

TP_FUNCTION uint4 tp_sample(image2d_t image, int sampler, int4 place) {
    bool is_defined = sampler & (CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_ADDRESS_CLAMP | CLK_ADDRESS_MIRRORED_REPEAT);
    if (!is_defined || !tp_is_outside(image, place)) return *tp_texel(image, place);
    return sampler & CLK_ADDRESS_CLAMP ? 0 : *tp_texel(image, clamp(place, 0, as_int4(image[0]) - 1));
}

// Each undefined use of an image is told by a write to a place of its own before the buffer.
TP_FUNCTION global uint4 *tp_sampled(image2d_t image, int sampler, bool is_whole) {
    bool repeats = (sampler & (CLK_ADDRESS_REPEAT | CLK_ADDRESS_MIRRORED_REPEAT)) > CLK_ADDRESS_CLAMP;
    if (is_whole && sampler & (CLK_NORMALIZED_COORDS_TRUE | CLK_FILTER_LINEAR)) image[-1] = 0;
    if (repeats && !(sampler & CLK_NORMALIZED_COORDS_TRUE)) image[-2] = 0;
    return image;
}

enum { TP_ANY, TP_FLOAT, TP_INT, TP_UINT };
TP_FUNCTION global uint4 *tp_holding(image2d_t image, uint kind) {
    if (image[0].w != TP_ANY && image[0].w != kind) image[-3] = 0;
    return image;
}

#define TP_READS(Place, is_whole) \
    TP_FUNCTION uint4 tp_read(image2d_t image, int sampler, Place place) { \
        return tp_sample(tp_sampled(image, sampler, is_whole), sampler, tp_place(place)); \
    } \
    TP_FUNCTION uint4 tp_read(image2d_t image, Place place) { return *tp_texel(image, tp_place(place)); }
TP_READS(int, true) TP_READS(int2, true) TP_READS(int4, true) TP_READS(float2, false) TP_READS(float4, false)

#define read_imagef(image, ...) as_float4(tp_read(tp_holding(image, TP_FLOAT), __VA_ARGS__))
#define read_imagei(image, ...) as_int4(tp_read(tp_holding(image, TP_INT), __VA_ARGS__))
#define read_imageui(image, ...) tp_read(tp_holding(image, TP_UINT), __VA_ARGS__)
#define TP_WRITE(image, kind, place, value) (*tp_texel(tp_holding(image, kind), tp_place(place)) = as_uint4(value))
#define write_imagef(image, place, ...) TP_WRITE(image, TP_FLOAT, place, (float4)(__VA_ARGS__))
#define write_imagei(image, place, ...) TP_WRITE(image, TP_INT, place, (int4)(__VA_ARGS__))
#define write_imageui(image, place, ...) TP_WRITE(image, TP_UINT, place, (uint4)(__VA_ARGS__))

// Oclgrind follows an undefined value through operators, lane by lane, but drops it at a built-in function.
// So those are called through TP_CALL, which mixes each argument back into the result.
#pragma OPENCL FP_CONTRACT OFF

TP_FUNCTION void tp_mix(private char *result, int step, int lanes, private char *given, int given_step, int given_lanes) {
    for (int lane = 0; lane < lanes || lane < given_lanes; lane++) {
        char byte = given[lane % given_lanes * given_step];
        result[lane % lanes * step] += byte - byte;
    }
}

#define TP_IS(x, Type) __builtin_types_compatible_p(__typeof__(x + x), Type)
#define TP_LANES(x) (private char *)&x, sizeof(x) / vec_step(x), vec_step(x) - (TP_IS(x, float3) | TP_IS(x, int3) | TP_IS(x, uint3))
#define TP_BYTE(x) (*(private char *)&x)
#define TP_MIX(given) \
    if (vec_step(tp_r) + vec_step(given) == 2) TP_BYTE(tp_r) += TP_BYTE(given) - TP_BYTE(given); \
    else tp_mix(TP_LANES(tp_r), TP_LANES(given));
#define TP_CALL1(f, a) ({ __auto_type tp_a = (a); __auto_type tp_r = f(tp_a); TP_MIX(tp_a) tp_r; })
#define TP_CALL2(f, a, b) ({ __auto_type tp_a = (a); __auto_type tp_b = (b); __auto_type tp_r = f(tp_a, tp_b); TP_MIX(tp_a) TP_MIX(tp_b) tp_r; })
#define TP_CALL3(f, a, b, c) ({ __auto_type tp_a = (a); __auto_type tp_b = (b); __auto_type tp_c = (c); \
    __auto_type tp_r = f(tp_a, tp_b, tp_c); TP_MIX(tp_a) TP_MIX(tp_b) TP_MIX(tp_c) tp_r; })
#define TP_FOURTH(a, b, c, d, ...) d
#define TP_CALL(f, ...) TP_FOURTH(__VA_ARGS__, TP_CALL3, TP_CALL2, TP_CALL1, )(f, __VA_ARGS__)

// Most of a kernel's time goes into these, and as operators they need no mixing.
#define mad(a, b, c) ((a) * (b) + (c))
#define fma(a, b, c) ((a) * (b) + (c))
#define mad24(a, b, c) ((a) * (b) + (c))
#define mul24(a, b) ((a) * (b))

// It lacks these, or stops at their pointers.
#define work_group_barrier(flags, ...) barrier(flags)
#define get_global_linear_id() ((get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) + get_global_id(0))
#define get_local_linear_id() ((get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0))
#define sincos(x, cosine) (*(cosine) = cos(x), sin(x))
#define fract(x, whole) ((x) - (*(whole) = floor(x)))
#define modf(x, whole) ((x) - (*(whole) = trunc(x)))

kernel void tp_address(global uchar *buffer, global ulong *address) { *address = (ulong)buffer; }

// Oclgrind complains of each result that is undefined.
kernel void tp_use(global const uchar *bytes, global const uint *places, global uchar *sink) {
    if (bytes[places[get_global_id(0)]]) sink[get_global_id(0)] = 1;
}
