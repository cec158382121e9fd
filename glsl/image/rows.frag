// The first pass of a resize: each row of the picture gets the tensor's width. convert.frag does the columns.

#include "image/settings.glsl"
#include "image/colour.glsl"
#include "image/light.glsl"
#include "image/source.glsl"

#if $packed_lanes
// llvmpipe pays for each fetch, so here a texel has the bytes of four pixels.
uniform highp usampler2D words;

vec4 bytes_of(uint word) {
    return vec4(ivec4(uvec4(word, word >> 8, word >> 16, word >> 24) & 255u));
}

mat4 four_of_the_run(float first, float row) {
    vec2 place = vec2(0.25 * (first + transform[2].x), transform[1].y * row + transform[2].y);
    uvec4 four = textureLod(words, (place + 0.5) * texel_sizes.xy, 0.0);
    if ($packed_lanes == 3) four = uvec4(four.x, four.x >> 24 | four.y << 8, four.y >> 16 | four.z << 16, four.z >> 8);
    return mat4(before_the_filter(bytes_of(four.x)), before_the_filter(bytes_of(four.y)),
                before_the_filter(bytes_of(four.z)), before_the_filter(bytes_of(four.w)));
}
#else
vec4 of_the_picture(float column, float row) {
    return tap(clamp((transform * vec3(column, row, 1.0)).xy, bounds.xy, bounds.zw), vec2(0.0));
}

mat4 four_of_the_run(float first, float row) {
    return mat4(of_the_picture(first, row), of_the_picture(first + 1.0, row),
                of_the_picture(first + 2.0, row), of_the_picture(first + 3.0, row));
}
#endif

#include "image/weigh.glsl"

layout(location = 0) out highp vec4 result;

void main() {
    result = weigh_run(int(gl_FragCoord.x), floor(gl_FragCoord.y));
}
