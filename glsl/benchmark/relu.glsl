vec4 compute(ivec3 texel) { return max(fetch_a(texel), 0.0); }
