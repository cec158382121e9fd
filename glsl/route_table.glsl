// The route read from uniforms, so that one program serves every shape and layout.

// The plan's steps. A row is one digit, least significant first: (size, stride, limit, 0).
// A step ends with (0, stride, limit, offset), the digit that takes all that is left.
uniform uvec4 digits[$max_digits];

uniform uvec4 frame[4];
#define DIGIT_COUNT      frame[0].x
#define TARGET_WIDTH     frame[0].y
#define TARGET_CHANNELS  frame[0].z  // lanes that the stream fills in each texel
#define TARGET_POSITIONS frame[0].w  // length of the stream, in lanes
#define TARGET_LANE_OF   frame[1]    // by channel
#define SOURCE_WIDTH     frame[2].x
#define SOURCE_HEIGHT    frame[2].y
#define SOURCE_CHANNELS  frame[2].z
#define SOURCE_LANE_OF   frame[3]    // by channel

// Moves a position from the target's stream to the source's. False where it is padding.
bool follow(inout uint position) {
    bool is_data = position < TARGET_POSITIONS;
    uint next = 0u;
    for (uint row = 0u; row < DIGIT_COUNT; row++) {
        uint size = digits[row].x, stride = digits[row].y, limit = digits[row].z, offset = digits[row].w;
        bool ends_step = size == 0u;
        uint rest = ends_step ? 0u : position / max(size, 1u);
        uint digit = position - rest * size;
        is_data = is_data && digit < limit;
        next += digit * stride + offset;  // a negative stride wraps around to the right sum
        position = ends_step ? next : rest;
        next = ends_step ? 0u : next;
    }
    return is_data;
}

Route route(uint x, uint y) {
    Route from = Route(uvec4(0u), uvec4(0u), uvec4(0u), uvec4(0u), bvec4(false));
    for (uint channel = 0u; channel < TARGET_CHANNELS; channel++) {
        uint position = (y * TARGET_WIDTH + x) * TARGET_CHANNELS + channel;
        if (!follow(position)) continue;
        uint texel = position / SOURCE_CHANNELS;
        uint row = texel / SOURCE_WIDTH;
        uint layer = row / SOURCE_HEIGHT;

        int lane = int(TARGET_LANE_OF[int(channel)]);
        from.x[lane] = texel - row * SOURCE_WIDTH;
        from.y[lane] = row - layer * SOURCE_HEIGHT;
        from.layer[lane] = layer;
        from.lane[lane] = SOURCE_LANE_OF[int(position - texel * SOURCE_CHANNELS)];
        from.is_data[lane] = true;
    }
    return from;
}
