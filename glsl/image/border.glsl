// How much of a pixel is the source, from 0 to 1. The rest is padding.

uniform vec4 window;  // of the tensor: the first column and row, and the last
uniform bool is_letterbox;
uniform float edge_slack;

bool is_within(vec2 point, vec4 box) {
    return all(greaterThanEqual(point, box.xy)) && all(lessThanEqual(point, box.zw));
}

// MNN's rule. Each edge of the source cuts the row where `slope * x + at_zero` changes sign. What is left
// must not be empty, and takes in the pixel that its start lies in.
bool is_in_span(vec2 pixel) {
    vec3 row = transform * vec3(0.0, pixel.y, 1.0), along = transform[0];
    vec4 at_zero = vec4(row.xy - bounds.xy * row.z, bounds.zw * row.z - row.xy);
    vec4 slope = vec4(along.xy - bounds.xy * along.z, bounds.zw * along.z - along.xy);
    bvec4 enters = greaterThan(slope, vec4(0.0)), leaves = lessThan(slope, vec4(0.0));
    vec4 here = slope * pixel.x + at_zero, margin = mix(here + TIE, here + 0.5 * slope - TIE, enters);
    vec4 cut = (-TIE - at_zero) / slope, starts = mix(vec4(-1e30), cut, enters), stops = mix(vec4(1e30), cut, leaves);
    float start = max(max(starts.x, starts.y), max(starts.z, starts.w));
    float stop = min(min(stops.x, stops.y), min(stops.z, stops.w));
    return start <= stop && all(greaterThanEqual(margin, vec4(0.0)));
}

float coverage(vec2 pixel, vec2 position) {
    if (is_letterbox) return float(is_within(pixel, window));
#if BORDER == SPAN
    return float(is_in_span(pixel));
#elif BORDER == HARD
    return float(is_within(position, bounds + vec4(-1.0, -1.0, 1.0, 1.0) * (0.5 + edge_slack)));
#elif IS_BILINEAR
    // A tap outside repeats the one inside, so only its weight is missing.
    vec2 share = clamp(min(position - bounds.xy, bounds.zw - position) + 1.0, 0.0, 1.0);
    return share.x * share.y;
#else
    return float(is_within(floor(position + (0.5 + TIE)), bounds));
#endif
}
