// How much of a pixel is the source, from 0 to 1. The rest is padding.

PER_FRAME vec4 window;  // of the tensor: the first column and row, and the last
const float FLAT = 1e-7;  // a slope that is only the error of a sine

bool is_within(vec2 point, vec4 box) {
    return all(greaterThanEqual(point, box.xy)) && all(lessThanEqual(point, box.zw));
}

// MNN's rule. Each edge of the source cuts the row where `slope * x + at_zero` changes sign. What is left
// must not be empty, and takes in the pixel that its start lies in.
bool is_in_span(vec2 pixel) {
    vec3 row = transform * vec3(0.0, pixel.y, 1.0), along = transform[0];
    vec4 at_zero = vec4(row.xy - bounds.xy * row.z, bounds.zw * row.z - row.xy);
    vec4 slope = vec4(along.xy - bounds.xy * along.z, bounds.zw * along.z - along.xy);
    bvec4 enters = greaterThan(slope, vec4(FLAT)), leaves = lessThan(slope, vec4(-FLAT));
    vec4 cut = -at_zero / slope, starts = mix(vec4(-1e30), cut, enters), stops = mix(vec4(1e30), cut, leaves);
    float start = max(max(starts.x, starts.y), max(starts.z, starts.w));
    float stop = min(min(stops.x, stops.y), min(stops.z, stops.w)) + TIE;
    vec4 beside = mix(vec4(0.0), at_zero, lessThanEqual(abs(slope), vec4(FLAT)));
    return all(greaterThanEqual(beside, vec4(-TIE))) && start <= stop && pixel.x + 0.5 > start + TIE && pixel.x <= stop;
}

float coverage(vec2 pixel, vec2 position) {
    if (edges.x != 0.0) return float(is_within(pixel, window));
#if BORDER == SPAN
    return float(is_in_span(pixel));
#elif BORDER == HARD
    return float(is_within(position, bounds + vec4(-1.0, -1.0, 1.0, 1.0) * (0.5 + edges.y)));
#elif IS_BILINEAR
    // A tap outside repeats the one inside, so only its weight is missing.
    vec2 share = clamp(min(position - bounds.xy, bounds.zw - position) + 1.0, 0.0, 1.0);
    return share.x * share.y;
#else
    return float(is_within(floor(position + (0.5 + TIE)), bounds));
#endif
}
