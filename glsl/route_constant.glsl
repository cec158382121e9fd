// The route of one pass, with every size a constant and the needless arithmetic taken out.

Route route(uint x, uint y) {
    $definitions
    return Route(
        min(uvec4($source_x), $last_x),
        min(uvec4($source_y), $last_y),
        min(uvec4($source_layer), $last_layer),
        uvec4($source_lane),
        bvec4($is_data));
}
