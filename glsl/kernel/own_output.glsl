// What a kernel is given for its output.

#define RANK $rank
int shape_output(int axis) { return tp_size$id(axis); }
int index_of(ivec3 texel, int lane, int axis) { return tp_index(texel, lane, axis); }
int element_of(ivec3 texel, int lane) { return tp_element(texel, lane); }
bvec4 valid(ivec3 texel) {
    return bvec4(tp_holds(texel, 0), tp_holds(texel, 1), tp_holds(texel, 2), tp_holds(texel, 3));
}

layout(location = 0) out highp $vector tp_result;

