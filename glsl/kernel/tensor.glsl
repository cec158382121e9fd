// The addressing of one tensor, with its sizes as uniforms.

uniform ivec4 tp_sizes$id[$size_rows];
uniform int tp_shape$id[9];  // the rank comes last

int tp_axis$id(int axis) { return axis < 0 ? axis + tp_shape$id[8] : axis; }
int tp_size$id(int axis) { return uint(tp_axis$id(axis)) < uint(tp_shape$id[8]) ? tp_shape$id[tp_axis$id(axis)] : 1; }
ivec3 tp_extent$id() { return ivec3($width, $height, $layers); }

ivec4 tp_locate$id($parameters) {
    $locate
}

bool tp_index_at$id($slot_parameters) {
    $index_at
}

