// One pixel of a tensor from a frame: map it to the source, sample or pad, convert the colour, normalise.
// Levels run from 0 to 255. Texels are fetched and blended here, as hardware filters have coarse weights.

#define NONE 0
#define NORMALISED 1
#define INTEGER 2
#define FLOAT 3
#define HALF 4
#define REPLICATED 5
#define PAIRED 6
#define BLEND 7
#define HARD 8
#define SPAN 9
#define LINEAR 10
#define HSV 11
#define TWO_BYTES 12

#define TEXELS $texels
#define CHROMA $chroma
#define HAS_TABLE $has_table
#define IS_BILINEAR $is_bilinear
#define BORDER $border
#define ROUNDS $rounds
#define COLOUR $colour
#define STORAGE $storage

const float TIE = $tie;  // A position this near a tie or an edge counts as on it.

#include "image/colour.glsl"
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
    value = truncates ? trunc(value + sign(value) * $truncation_slack) : floor(value + 0.5);
    result = $vector(clamp(value, integer_range.x, integer_range.y));
#endif
}

void main() {
    vec2 pixel = floor(gl_FragCoord.xy), position = to_source(pixel);
    vec4 rgba = sample_rgba(pixel, position);
#if BORDER != NONE
    float share = coverage(pixel, position);
    rgba = share == 1.0 ? rgba : padding + (rgba - padding) * share;
#endif
#if ROUNDS
    rgba = floor(rgba + 0.5);
#endif
    store((to_destination(rgba) - mean) * scale);
}
