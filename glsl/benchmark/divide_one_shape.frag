// A packed division as it is usually written: for one shape, with its sizes as constants.

uniform sampler2D a, b;
out vec4 result;

void main() {
    ivec2 texel = ivec2(gl_FragCoord.xy);
    bool has_column = 2 * texel.x + 1 < $columns, has_row = texel.y % (($rows + 1) / 2) * 2 + 1 < $rows;
    vec4 quotient = texelFetch(a, texel, 0) / texelFetch(b, texel, 0);
    result = mix(vec4(0.0), quotient, bvec4(true, has_column, has_row, has_column && has_row));
}
