// Colour conversions, in the engines' own integer arithmetic.

// A row gives a channel: (x * first + y * second + z * third + w) >> shift.
uniform ivec4 from_yuv[3], from_rgb[3];
uniform int yuv_shift, rgb_shift, black_level, hues, green_bits;
uniform bool divides_exactly, target_is_reversed;

int weigh(ivec4 row, ivec3 values) {
    return row.x * values.x + row.y * values.y + row.z * values.z + row.w;
}

vec3 fixed_point(ivec4 first, ivec4 second, ivec4 third, int shift, ivec3 values) {
    return vec3(clamp(ivec3(weigh(first, values), weigh(second, values), weigh(third, values)) >> shift, 0, 255));
}

vec3 decode(ivec3 yuv) {
    ivec3 centred = ivec3(max(yuv.x - black_level, 0), yuv.yz - 128);
    return fixed_point(from_yuv[0], from_yuv[1], from_yuv[2], yuv_shift, centred);
}

vec3 hsv(ivec3 c) {
    int value = max(c.r, max(c.g, c.b)), spread = value - min(c.r, min(c.g, c.b));
    int sector = value == c.r ? c.g - c.b : value == c.g ? c.b - c.r + 2 * spread : c.r - c.g + 4 * spread;
    int hue = (sector * ((4096 * hues + 3 * spread) / max(6 * spread, 1)) + 2048) >> 12;
    int twice = max(2 * value, 1);
    int saturation = divides_exactly ? (510 * spread + value) / twice : (spread * ((510 * 4096 + value) / twice) + 2048) >> 12;
    return vec3(min(hue < 0 ? hue + hues : hue, 255), saturation, value);
}

vec2 two_bytes(ivec3 c) {
    int word = c.b >> 3 | c.g >> (8 - green_bits) << 5 | c.r >> 3 << (5 + green_bits);
    return vec2(word & 255, word >> 8);
}

vec4 to_destination(vec4 rgba) {
#if COLOUR == LINEAR
    return vec4(fixed_point(from_rgb[0], from_rgb[1], from_rgb[2], rgb_shift, ivec3(rgba)), 0.0);
#elif COLOUR == HSV
    return vec4(hsv(ivec3(rgba)), 0.0);
#elif COLOUR == TWO_BYTES
    return vec4(two_bytes(ivec3(rgba)), 0.0, 0.0);
#else
    return target_is_reversed ? rgba.bgra : rgba;
#endif
}
