// llvmpipe pays for each fetch, so on the fast path a texel has the bytes of four pixels.

vec4 bytes_of(uint word) {
    return vec4(ivec4(uvec4(word, word >> 8, word >> 16, word >> 24) & 255u));
}

mat4 pixels_of(uvec4 words) {
    return mat4(bytes_of(words.x), bytes_of(words.y), bytes_of(words.z), bytes_of(words.w));
}
