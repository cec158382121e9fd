// The result of by_element.glsl, from the accessors that take indices.

vec4 compute(ivec3 texel) {
    vec4 result = vec4(0.0);
    for (int lane = 0; lane < 4; lane++) {
        if (!valid(texel)[lane]) continue;
        int index[RANK];
        int element = 0;
        for (int axis = 0; axis < RANK; axis++) {
            index[axis] = index_of(texel, lane, axis);
            element = element * shape_output(axis) + index[axis];
        }
        result[lane] = get_a($indices) + float($weight * element);
    }
    return result;
}
