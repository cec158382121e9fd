// The route of one pass, with every size a constant and the needless arithmetic taken out.

Route route(uint x, uint y) {
    $definitions
    return Route(
        uvec4($source_x),
        uvec4($source_y),
        uvec4($source_layer),
        uvec4($source_lane),
        bvec4($is_data));
}
