"""Shaders as they ship: with their own main(), bindings and bounds."""

import numpy as np

from .ops import Op

BUFFER = "tflite_buffer"
FLAT = "n -> n/4 | n%4"
SCALE = """#version 430
layout(local_size_x = 64) in;
layout(std430, binding = 0) readonly buffer A { vec4 data[]; } a;
layout(std430, binding = 1) writeonly buffer B { vec4 data[]; } b;
layout(std140, binding = 0) uniform Sizes { int count; float high; };
void main() {
    int i = int(gl_GlobalInvocationID.x);
    if (i >= count) return;
    vec4 v = a.data[i];
    b.data[i] = length(v) >= 0.0 ? min(v, high) : v;
}"""
REDUCE = """#version 430
layout(local_size_x = 32) in;
layout(std430) readonly buffer A { vec4 a[]; };
layout(std430) writeonly buffer B { vec4 total; };
uniform int count;
shared float sums[32];
void main() {
    int me = int(gl_LocalInvocationID.x);
    float s = 0.0;
    for (int tile = 0; tile < count; tile += 32) if (tile + me < count) s += dot(a[tile + me], vec4(1));
    sums[me] = s;
    barrier();
    if (me > 0) return;
    for (int other = 1; other < 32; other++) s += sums[other];
    total = vec4(s, 0, 0, 0);
}"""
IN_PLACE = """#version 430
layout(local_size_x = 8) in;
layout(std430) buffer X { vec4 x[]; };
uniform int count;
void main() { int i = int(gl_GlobalInvocationID.x); if (i < count) x[i] = max(x[i], 0.5 * x[i]); }"""
DIFFERENCE = """#version 300 es
precision highp float;
uniform highp sampler2D a;
out vec4 result;
void main() {
    ivec2 at = ivec2(gl_FragCoord.xy);
    float left = at.x > 0 ? texelFetch(a, at - ivec2(1, 0), 0).r : 0.0;
    result = vec4(texelFetch(a, at, 0).r - left, 0, 0, 0);
}"""
POOL = """#version 430
layout(local_size_x = 8, local_size_y = 8) in;
layout(r32f) readonly uniform image2D a;
layout(r32f) writeonly uniform image2D best;
layout(r32f) writeonly uniform image2D place;
void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID);
    if (any(greaterThanEqual(at, imageSize(best)))) return;
    float left = imageLoad(a, at * ivec2(2, 1)).r, right = imageLoad(a, at * ivec2(2, 1) + ivec2(1, 0)).r;
    imageStore(best, at, vec4(max(left, right)));
    imageStore(place, at, vec4(right > left ? 1.0 : 0.0));
}"""
PLANE = "h w -> | h | w |"


def count(a, *_):
    return {"count": a.stream_length}


def pool(a):
    pairs = a.reshape(len(a), -1, 2)
    return pairs.max(2), pairs.argmax(2)


OPS = [
    Op("buffer clamp", SCALE, lambda a: np.minimum(a, 6), {
        "no bound": ("if (i >= count) return;", ""),
        "a bound that is one too high": ("i >= count", "i > count"),
        "a group index in 8 bits": ("gl_GlobalInvocationID.x", "gl_GlobalInvocationID.x & 16383u"),
    }, layout=BUFFER, uniforms=lambda a, _: {"count": a.stream_length, "high": 6}),
    Op("group sum", REDUCE, lambda a: a.sum(keepdims=True), {
        "the last tile reads past the end": ("if (tile + me < count) ", ""),
        "one tile": ("tile < count", "tile < 1"),
        "half the group": ("other < 32", "other < 16"),
    }, layout=FLAT, shapes="n", uniforms=count, workgroups=1),
    Op("leaky ReLU in place", IN_PLACE, lambda x: np.maximum(x, x / 2), {
        "no bound": ("if (i < count) ", "if (count > 0) "),
        "one short": ("i < count", "i < count - 1"),
    }, "x", BUFFER, in_place="x", uniforms=count),
    Op("difference", DIFFERENCE, lambda a: np.diff(a, prepend=np.float32(0)), {
        "fetches outside": ("at.x > 0", "at.x >= 0"),
        "a coordinate in mediump": ("ivec2 at = ivec2(gl_FragCoord.xy);", "mediump vec2 p = gl_FragCoord.xy; mediump vec2 q = p * 0.5; ivec2 at = ivec2(q * 2.0);"),
    }, layout=PLANE, shapes="h w"),
    Op("pool with indices", POOL, pool, {
        "the last of equals": ("right > left", "right >= left"),
        "no indices": ("imageStore(place, at,", "if (at.x < 64) imageStore(place, at,"),
    }, layout=PLANE, shapes="h 2*w", output={"best": PLANE, "place": PLANE}),
]  # fmt: skip
