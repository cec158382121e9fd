// Reads single pixels of the source.

uniform highp $sampler pixels, chroma;
PER_FRAME mat3 transform;
PER_FRAME vec4 bounds;       // the first column and row, and the last
PER_FRAME vec4 texel_sizes;  // in texture coordinates: of `pixels`, and of `chroma`
PER_FRAME vec3 edges;        // whether there is a letterbox; the slack of a hard edge; whether there is a table, or a resize starts along y
uniform highp sampler2D table;
uniform bool is_gray, has_alpha, source_is_reversed;

// Row 0 of the table is for columns and row 1 for rows, in two bytes each.
float look_up(float place, int row) {
    return dot(roundEven(texelFetch(table, ivec2(place * edges.z, row), 0).rg * 255.0), vec2(1.0, 256.0));
}

vec2 to_source(vec2 pixel) {
#if HAS_TABLE
    pixel = edges.z != 0.0 ? vec2(look_up(pixel.x, 0), look_up(pixel.y, 1)) : pixel;
#endif
    vec3 mapped = transform * vec3(pixel, 1.0);
    return mapped.z == 0.0 ? vec2(0.0) : mapped.xy / mapped.z;
}

// The sampler is NEAREST, and this is faster than texelFetch on llvmpipe.
vec4 levels(highp $sampler plane, vec2 texel, vec2 size) {
    vec4 found = vec4(textureLod(plane, (texel + 0.5) * size, 0.0));
#if TEXELS == NORMALISED
    return roundEven(found * 255.0);
#elif TEXELS == INTEGER
    return found;
#else
    return clamp(found, 0.0, 1.0) * 255.0;
#endif
}

// A YUV pixel is decoded before it is blended, as when a whole frame is converted and then resized.
vec4 tap(vec2 texel, vec2 pixel) {
    vec4 found = levels(pixels, texel, texel_sizes.xy);
#if CHROMA == NONE
    return before_the_filter(found);
#else
#if CHROMA == PAIRED
    // In MNN, two columns of the tensor share the chroma of the even one.
    vec2 place = (to_source(vec2(2.0 * floor(0.5 * pixel.x), pixel.y)) - 0.01) * 0.5 + 0.5;
    vec2 pair = levels(chroma, floor(clamp(place, 0.5 * bounds.xy, 0.5 * bounds.zw)), texel_sizes.zw).rg;
#else
    vec2 pair = levels(chroma, floor(0.5 * texel), texel_sizes.zw).rg;
#endif
    ivec3 yuv = ivec3(roundEven(vec3(found.r, source_is_reversed ? pair.gr : pair)));
    return before_the_filter(vec4(decode(yuv), 255.0));
#endif
}
