// The route read from uniforms, so that one program serves every shape and layout.

// The plan's steps. A row is one digit, least significant first: (size, stride, limit, 0).
// A step ends with (0, stride, limit, offset), the digit that takes all that is left.
uniform uvec4 digits[$max_digits];

uniform uvec4 frame[4];
#define DIGIT_COUNT       frame[0].x
#define TARGET_WIDTH      frame[0].y
#define TARGET_CHANNELS   frame[0].z  // lanes that the stream fills in each texel
#define TARGET_POSITIONS  frame[0].w  // length of the stream, in lanes
#define TARGET_CHANNEL_OF frame[1]    // by lane; 4 for a lane that the stream leaves out
#define SOURCE_WIDTH      frame[2].x
#define SOURCE_HEIGHT     frame[2].y
#define SOURCE_CHANNELS   frame[2].z
#define SOURCE_LANE_OF    frame[3]    // by channel

uvec4 below(uvec4 values, uint limit) { return uvec4(lessThan(values, uvec4(limit))); }

// Moves four positions from the target's stream to the source's. The result is 0 for padding, else 1.
uvec4 follow(inout uvec4 position) {
    uvec4 is_data = below(position, TARGET_POSITIONS);
    uvec4 next = uvec4(0u);
    for (uint row = 0u; row < DIGIT_COUNT; row++) {
        uvec4 entry = digits[row];
        uint size = entry.x, stride = entry.y, limit = entry.z, offset = entry.w;
        bool ends_step = size == 0u;
        uvec4 rest = ends_step ? uvec4(0u) : position / max(size, 1u);
        uvec4 digit = position - rest * size;
        is_data &= below(digit, limit);
        next += digit * stride + offset;  // a negative stride wraps around to the right sum
        position = ends_step ? next : rest;
        next = ends_step ? uvec4(0u) : next;
    }
    return is_data;
}

Route route(uint x, uint y) {
    uvec4 position = (y * TARGET_WIDTH + x) * TARGET_CHANNELS + TARGET_CHANNEL_OF;
    uvec4 is_data = follow(position) & below(TARGET_CHANNEL_OF, 4u);
    position *= is_data;
    uvec4 texel = position / SOURCE_CHANNELS;
    uvec4 row = texel / SOURCE_WIDTH;
    uvec4 layer = row / SOURCE_HEIGHT;
    ivec4 channel = ivec4(position - texel * SOURCE_CHANNELS);
    uvec4 lanes = SOURCE_LANE_OF;
    uvec4 lane = uvec4(lanes[channel.x], lanes[channel.y], lanes[channel.z], lanes[channel.w]);
    return Route(texel - row * SOURCE_WIDTH, row - layer * SOURCE_HEIGHT, layer, lane, bvec4(is_data));
}
