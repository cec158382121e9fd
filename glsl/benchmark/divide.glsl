// The same division with texpack's accessors. It names RANK, and so is compiled for each rank.

vec4 compute(ivec3 texel) {
    return RANK < 2 ? vec4(0.0) : mix(vec4(0.0), fetch_a(texel) / fetch_b(texel), valid(texel));
}
