// Dequantises blocks into row-major order, four elements to a texel. The format's own expressions read the bits.

uniform highp usampler2D bytes;
uniform uint size, row_length, rows, target_width;
uniform uint starts[$field_count];  // of each field, in bits
uniform uvec4 steps[$field_count];  // from there: for a matrix, a row, a block and an item
layout(location = 0) out highp uvec4 result;

uvec3 block;  // its matrix, row and column

uint byte_at(uint place) {
    uint width = uint(textureSize(bytes, 0).x);
    return texelFetch(bytes, ivec2(place % width, place / width), 0).r;
}

uint item(int field, uint bits, uint index) {
    uvec4 offsets = uvec4(block, index) * steps[field];
    uint bit = starts[field] + offsets.x + offsets.y + offsets.z + offsets.w;
    uint word = byte_at(bit / 8u);
    if (bits < 8u) return word >> bit % 8u & (1u << bits) - 1u;
    if (bits > 8u) word |= byte_at(bit / 8u + 1u) << 8;
    if (bits > 16u) word |= byte_at(bit / 8u + 2u) << 16 | byte_at(bit / 8u + 3u) << 24;
    return word;
}

// unpackHalf2x16 may flush denormals, which real scales often are.
float from_half(uint code) {
    uint exponent = code >> 10 & 31u, fraction = code & 1023u;
    uint normal = (exponent == 31u ? 255u : exponent + 112u) << 23 | fraction << 13;
    uint magnitude = exponent == 0u ? floatBitsToUint(float(fraction) / 16777216.0) : normal;
    return uintBitsToFloat(magnitude | code >> 15 << 31);
}

$tables

uint element_at(uint element) {
    uint row = element / row_length, position = element % row_length, i = position % ${values}u;
    block = uvec3(row / rows, row % rows, position / ${values}u);
    return floatBitsToUint($value);
}

void main() {
    uint first = 4u * (uint(gl_FragCoord.y) * target_width + uint(gl_FragCoord.x));
    uvec4 elements = uvec4(0u);
    // A loop of unknown length is not unrolled, so there is a quarter as much to compile.
    for (uint element = first; element < min(first + 4u, size); element++)
        elements[element - first] = element_at(element);
    result = elements;
}
