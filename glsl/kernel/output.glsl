uniform int tp_layer;
uniform int tp_outside;  // the bits of the poison

#include "kernel/tensor.glsl"
bool tp_holds(ivec3 texel, int lane) {
    ${declarations}return tp_index_at$id($slot_arguments);
}

// For padding, this is the index that the slot would have in a larger tensor.
int tp_index(ivec3 texel, int lane, int axis) {
    ${declarations}tp_index_at$id($slot_arguments);
    int place = tp_axis$id(axis);
    return $index_by_place;
}

int tp_element(ivec3 texel, int lane) {
    ${declarations}return tp_index_at$id($slot_arguments) ? $flat_index : -1;
}

ivec3 tp_texel() { return ivec3(gl_FragCoord.xy, tp_layer); }

