// The sRGB curve and alpha, on either side of the filter.

vec4 before_the_filter(vec4 pixel) {
#if DECODES
    vec3 curved = 255.0 * pow((pixel.rgb / 255.0 + 0.055) / 1.055, vec3(2.4));
    pixel.rgb = mix(curved, pixel.rgb / 12.92, lessThanEqual(pixel.rgb, vec3(0.04045 * 255.0)));
#endif
#if MULTIPLIES
    pixel.rgb *= pixel.a / 255.0;
#if ROUNDS_BETWEEN
    pixel.rgb = floor(pixel.rgb + 0.5);
#endif
#endif
    return pixel;
}

vec4 after_the_filter(vec4 pixel) {
#if DIVIDES
    pixel.rgb = clamp(pixel.a > 0.0 ? 255.0 * pixel.rgb / pixel.a : pixel.rgb, 0.0, 255.0);
#if ROUNDS_BETWEEN
    pixel.rgb = floor(pixel.rgb + TRUNCATION_SLACK);
#endif
#endif
#if ENCODES
    vec3 light = clamp(pixel.rgb / 255.0, 0.0, 1.0);
    vec3 curved = 1.055 * pow(max(light, 0.003), vec3(1.0 / 2.4)) - 0.055;
    pixel.rgb = 255.0 * mix(curved, 12.92 * light, lessThanEqual(light, vec3(0.0031308)));
#endif
    return pixel;
}
