// Texels go in and out as raw bits, whatever the textures' types.

uniform highp $sampler source;
layout(location = 0) out highp $target_vector target;

// An RGBA8 texel stands for one float32: R is its low byte, and A has the sign.
const bool SOURCE_IS_RGBA8 = $source_is_rgba8;
const bool TARGET_IS_RGBA8 = $target_is_rgba8;
const uvec4 BYTE_SHIFTS = uvec4(0u, 8u, 16u, 24u);

uvec4 bits_of(ivec4 texel) { return uvec4(texel); }
uvec4 bits_of(uvec4 texel) { return texel; }
uvec4 bits_of(vec4 texel) {
    if (!SOURCE_IS_RGBA8) return floatBitsToUint(texel);
    uvec4 bytes = uvec4(texel * 255.0 + 0.5) << BYTE_SHIFTS;
    return uvec4(bytes.r | bytes.g | bytes.b | bytes.a);
}

void from_bits(uvec4 bits, out ivec4 texel) { texel = ivec4(bits); }
void from_bits(uvec4 bits, out uvec4 texel) { texel = bits; }
void from_bits(uvec4 bits, out vec4 texel) {
    if (TARGET_IS_RGBA8) texel = vec4(bits.rrrr >> BYTE_SHIFTS & 255u) / 255.0;
    else texel = uintBitsToFloat(bits);
}

// On llvmpipe a NEAREST sample at a texel's centre gives the same bits as a fetch, and sooner.
#define SAMPLES $samples

uvec4 load(uvec3 texel) {
#if SAMPLES
    return bits_of(textureLod(source, (vec2(texel) + 0.5) / vec2($source_extent), 0.0));
#else
    return bits_of(texelFetch(source, $source_coordinates(texel), 0));
#endif
}

void store(uvec4 bits) {
    from_bits(bits, target);
}
