// Converts the bits of one texel type to another's, in integer arithmetic: drivers truncate when they
// make a float16, and flush denormals. An integer arrives and leaves extended to 32 bits.

const int FLOAT32 = 0, FLOAT16 = 1, SIGNED = 2, UNSIGNED = 3;

// x and y are the source's and the target's kind. An integer target holds -z to w.
uniform uvec4 conversion;

const uint SIGN = 0x80000000u, INFINITY = 0x7f800000u, HALF_INFINITY = 0x7c00u;
const uint REBIAS = 112u << 23;  // between the two exponent biases

uint widen_half(uint bits) {
    uint size = bits & 0x7fffu;
    uint denormal = size == 0u ? 0u : floatBitsToUint(float(size)) - (24u << 23);
    uint wide = size < 0x400u ? denormal : (size << 13) + (size < HALF_INFINITY ? REBIAS : 2u * REBIAS);
    return (bits & 0x8000u) << 16 | wide;
}

// To nearest, ties to even. A NaN keeps the leading bits of its payload.
uint round_to_half(uint bits) {
    uint size = bits & ~SIGN, exponent = size >> 23;
    bool stays_normal = exponent > 112u;
    uint digits = stays_normal ? size - REBIAS : (size & 0x7fffffu) | 0x800000u;
    uint shift = stays_normal ? 13u : min(126u - exponent, 25u);
    uint kept = digits >> shift, lost = digits - (kept << shift);
    kept += uint(lost + (kept & 1u) > 1u << (shift - 1u));
    uint nan = HALF_INFINITY | max(size >> 13 & 0x3ffu, 1u);
    return (bits & SIGN) >> 16 | (size > INFINITY ? nan : min(kept, HALF_INFINITY));
}

// The absolute value of a float32, if that is a whole number below 2^32.
uint whole_magnitude(uint bits, out bool is_whole) {
    uint size = bits & ~SIGN, exponent = size >> 23;
    uint digits = SIGN | size << 8, shift = (158u - exponent) & 31u;
    uint magnitude = digits >> shift;
    is_whole = size == 0u || (exponent >= 127u && exponent <= 158u && magnitude << shift == digits);
    return size == 0u ? 0u : magnitude;
}

bool spans_at_most(uint magnitude, uint digit_count) {
    uint lowest_one = magnitude & (0u - magnitude);
    return magnitude == 0u || magnitude >> digit_count < lowest_one;
}

// Only rounding from float32 to float16 may change a value. Any other change clears `is_exact`.
uint convert(uint bits, inout bool is_exact) {
    int from = int(conversion.x), to = int(conversion.y);
    bits = from == FLOAT16 ? widen_half(bits) : bits;

    bool is_negative = from != UNSIGNED && bits >= SIGN, is_whole;
    uint magnitude = whole_magnitude(bits, is_whole);
    if (from >= SIGNED) {
        is_whole = true;
        magnitude = is_negative ? 0u - bits : bits;
        bits = floatBitsToUint(float(magnitude)) | (is_negative ? SIGN : 0u);
    }

    if (to >= SIGNED) {
        is_exact = is_exact && is_whole && magnitude <= (is_negative ? conversion.z : conversion.w);
        return is_negative ? 0u - magnitude : magnitude;
    }
    bool fits = to == FLOAT32 ? spans_at_most(magnitude, 24u) : spans_at_most(magnitude, 11u) && magnitude < 65536u;
    is_exact = is_exact && (from < SIGNED || fits);
    return to == FLOAT16 ? round_to_half(bits) : bits;
}
