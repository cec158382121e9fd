// The least arithmetic that a compiler cannot take out: `one` is a uniform.

vec4 compute(ivec3 texel) { return fetch_a(texel) * one; }
