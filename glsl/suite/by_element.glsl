// Both the value that is read and the element's own number go into the result. In a plain copy, a fault that
// reading and writing share would cancel.

vec4 compute(ivec3 texel) {
    vec4 result = vec4(0.0);
    for (int lane = 0; lane < 4; lane++) {
        int element = element_of(texel, lane);
        if (element >= 0) result[lane] = element_a(element) + float($weight * element);
    }
    return result;
}
