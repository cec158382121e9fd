// One pixel of a tensor from a frame: map it to the source, sample or pad, convert the colour, normalise.
// Levels run from 0 to 255. Texels are fetched and blended here, as hardware filters have coarse weights.

#include "image/settings.glsl"
#include "image/colour.glsl"
#include "image/light.glsl"
#include "image/sample.glsl"
#include "image/border.glsl"
#if STORAGE == HALF
#include "convert.glsl"
#endif

uniform vec4 padding, mean, scale;
uniform bool truncates;
uniform vec2 integer_range;
layout(location = 0) out highp $vector result;

void store(vec4 value) {
#if STORAGE == FLOAT
    result = value;
#elif STORAGE == HALF
    uvec4 bits = floatBitsToUint(value);
    result = uvec4(round_to_half(bits.r), round_to_half(bits.g), round_to_half(bits.b), round_to_half(bits.a));
#else
    value = truncates ? trunc(value + sign(value) * TRUNCATION_SLACK) : floor(value + 0.5);
    result = $vector(clamp(value, integer_range.x, integer_range.y));
#endif
}

void main() {
    vec2 pixel = floor(gl_FragCoord.xy), position = to_source(pixel);
#if SNAPS
    position = floor(32.0 * position + 0.5) / 32.0;
#endif
    vec4 rgba = after_the_filter(sample_rgba(pixel, position));
#if BORDER != NONE
    float share = coverage(pixel, position);
    rgba = share == 1.0 ? rgba : padding + (rgba - padding) * share;
#endif
#if ROUNDS
    rgba = clamp(floor(rgba + 0.5), 0.0, 255.0);
#endif
    store((to_destination(rgba) - mean) * scale);
}
