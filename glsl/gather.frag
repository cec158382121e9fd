// Every pass: for each lane of the target texel, find the source slot and copy its bits.
// Indices are worked out in integers, and no arithmetic touches a value.

// For each of the four target lanes, the source slot that feeds it. A lane without data may point anywhere
// inside the source, but not outside, where a fetch is undefined.
struct Route {
    uvec4 x;
    uvec4 y;
    uvec4 layer;
    uvec4 lane;
    bvec4 is_data;
};

#include "texel_io.glsl"
#include "$route_file"

#define CONVERTS $converts
#if CONVERTS
#include "convert.glsl"
#endif

// The rows of a layered target count on from one layer to the next.
$first_row_qualifier uint first_row;

uint read_lane(Route from, int lane) {
    // Fetching without a branch lets lanes that share a source texel share the fetch.
    uvec4 texel = load(uvec3(from.x[lane], from.y[lane], from.layer[lane]));
    uint bits = texel[int(from.lane[lane] & 3u)];
    return from.is_data[lane] ? bits : 0u;
}

void main() {
    uvec2 texel = uvec2(gl_FragCoord.xy);
    Route from = route(texel.x, first_row + texel.y);
    uvec4 bits = uvec4(read_lane(from, 0), read_lane(from, 1), read_lane(from, 2), read_lane(from, 3));
#if CONVERTS
    bool is_exact = true;
    for (int lane = 0; lane < 4; lane++) bits[lane] = convert(bits[lane], is_exact);
    if (!is_exact) discard;  // The caller counts the texels written.
#endif
    store(bits);
}
