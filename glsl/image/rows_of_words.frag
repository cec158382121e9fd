// rows.frag for bytes in and bytes out. A fragment makes one column of four rows, which share their weights.

#include "image/words.glsl"

uniform highp usampler2D words;
uniform highp sampler2D weights;  // as in weigh.glsl, with each run starting a texel of `words`
flat in mat3 transform;
flat in vec4 texel_sizes;
layout(location = 0) out highp uvec4 result;

vec3 weighed(vec2 place, vec4 shares) {
    uvec4 four = textureLod(words, (place + 0.5) * texel_sizes.xy, 0.0);
    if ($packed_lanes == 3) four = uvec4(four.x, four.x >> 24 | four.y << 8, four.y >> 16 | four.z << 16, four.z >> 8);
    return (pixels_of(four) * shares).rgb;
}

uint word_of(vec3 sum) {
    ivec3 bytes = ivec3(clamp(sum + 0.5, 0.0, 255.0));
    return uint(bytes.r | bytes.g << 8 | bytes.b << 16);
}

void main() {
    ivec2 pixel = ivec2(gl_FragCoord.xy);
    vec2 run = texelFetch(weights, ivec2(0, pixel.x), 0).xy, down = transform[1].xy;
    vec2 place = (transform * vec3(run.x, 4 * pixel.y, 1.0)).xy * vec2(0.25, 1.0);
    vec3 first = vec3(0.0), second = first, third = first, fourth = first;
    for (int group = 0; group < int(run.y); group++, place.x++) {
        vec4 shares = texelFetch(weights, ivec2(1 + group, pixel.x), 0);
        first += weighed(place, shares);
        second += weighed(place + down, shares);
        third += weighed(place + 2.0 * down, shares);
        fourth += weighed(place + 3.0 * down, shares);
    }
    result = uvec4(word_of(first), word_of(second), word_of(third), word_of(fourth));
}
