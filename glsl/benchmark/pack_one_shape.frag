// The peer: a 2x2 packer as one writes it by hand, for one shape, from an R32F texture of the rows.

const int ROWS = $rows;
const int COLUMNS = $columns;
const int BLOCK_ROWS = (ROWS + 1) / 2;

uniform sampler2D source;
out vec4 block;

void main() {
    ivec2 texel = ivec2(gl_FragCoord.xy);
    int row = texel.y % BLOCK_ROWS * 2;
    ivec2 corner = ivec2(texel.x * 2, texel.y / BLOCK_ROWS * ROWS + row);
    bool has_right = COLUMNS % 2 == 0 || corner.x + 1 < COLUMNS;
    bool has_below = ROWS % 2 == 0 || row + 1 < ROWS;
    block = vec4(
        texelFetch(source, corner, 0).r,
        has_right ? texelFetch(source, corner + ivec2(1, 0), 0).r : 0.0,
        has_below ? texelFetch(source, corner + ivec2(0, 1), 0).r : 0.0,
        has_right && has_below ? texelFetch(source, corner + ivec2(1, 1), 0).r : 0.0);
}
