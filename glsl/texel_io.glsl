// Texels go in and out as raw bits, whatever the textures' types.

uniform highp $sampler source;
layout(location = 0) out highp $target_vector target;

uvec4 bits_of(vec4 texel) { return floatBitsToUint(texel); }
uvec4 bits_of(ivec4 texel) { return uvec4(texel); }
uvec4 bits_of(uvec4 texel) { return texel; }

void from_bits(uvec4 bits, out vec4 texel) { texel = uintBitsToFloat(bits); }
void from_bits(uvec4 bits, out ivec4 texel) { texel = ivec4(bits); }
void from_bits(uvec4 bits, out uvec4 texel) { texel = bits; }

// A lane without data may point anywhere, and a fetch out of range is undefined.
ivec2 nearest_inside(uvec3 texel, ivec2 size) { return ivec2(min(texel.xy, uvec2(size - 1))); }
ivec3 nearest_inside(uvec3 texel, ivec3 size) { return ivec3(min(texel, uvec3(size - 1))); }

uvec4 load(uvec3 texel) {
    return bits_of(texelFetch(source, nearest_inside(texel, textureSize(source, 0)), 0));
}

void store(uvec4 bits) {
    from_bits(bits, target);
}
