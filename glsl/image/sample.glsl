// Filters the source, as R, G, B and A. Outside `bounds`, its edge repeats.

#include "image/source.glsl"

#if $packed_lanes
#include "image/words.glsl"
uniform highp usampler2D rows;  // from rows_of_words.frag

mat4 four_of_the_run(float first, float column) {
    return pixels_of(texelFetch(rows, ivec2(column, 0.25 * first), 0));
}
#elif IS_RESIZE
uniform highp sampler2D rows;  // from rows.frag

vec4 of_the_rows(float row, float column) {
    return texelFetch(rows, ivec2(column, min(row, bounds.w)), 0);
}

mat4 four_of_the_run(float first, float column) {
    return mat4(of_the_rows(first, column), of_the_rows(first + 1.0, column),
                of_the_rows(first + 2.0, column), of_the_rows(first + 3.0, column));
}
#endif
#if IS_RESIZE
#include "image/weigh.glsl"
#endif

vec4 sample_rgba(vec2 pixel, vec2 position) {
    position = clamp(position, bounds.xy, bounds.zw);
#if IS_RESIZE
    vec2 turned = edges.z != 0.0 ? pixel.yx : pixel;
    vec4 found = weigh_run(int(turned.y), turned.x);
#elif IS_BILINEAR
    vec2 low = floor(position), high = min(low + 1.0, bounds.zw), weight = position - low;
    vec4 top = tap(low, pixel), bottom = tap(vec2(low.x, high.y), pixel);
    // Not mix(), which need not give back a flat colour exactly.
    top += (tap(vec2(high.x, low.y), pixel) - top) * weight.x;
    bottom += (tap(high, pixel) - bottom) * weight.x;
    vec4 found = top + (bottom - top) * weight.y;
#else
    vec4 found = tap(floor(position + (0.5 + TIE)), pixel);
#endif
#if CHROMA == NONE
    return vec4(is_gray ? found.rrr : source_is_reversed ? found.bgr : found.rgb, has_alpha ? found.a : 255.0);
#else
    return found;
#endif
}
