// The names that TensorFlow.js gives the userCode of a custom op.

#ifdef GL_ES  // GLSL 3.30 has no precision for samplers, and AMD refuses one.
precision highp sampler2D;
#endif
in vec2 resultUV;
layout(location = 0) out vec4 outputColor;

const vec2 halfCR = vec2(0.5);
struct ivec5 { int x, y, z, w, u; };
struct ivec6 { int x, y, z, w, u, v; };
uniform float NAN;

// There, round() gives an integer, and a half goes up.
#define round(value) tp_round(value)
int tp_round(float value) { return int(floor(value + 0.5)); }
ivec4 tp_round(vec4 value) { return ivec4(floor(value + 0.5)); }

int imod(int dividend, int divisor) { return dividend - dividend / divisor * divisor; }
int idiv(int dividend, int divisor, float direction) {
    return dividend / divisor - int(direction < 0.0 && imod(dividend, divisor) != 0);
}

float sampleTexture(sampler2D source, vec2 uv) { return texture(source, uv).r; }
float getChannel(vec4 block, vec2 rowAndColumn) {
    ivec2 within = ivec2(rowAndColumn) & 1;
    return block[2 * within.x + within.y];
}
float getChannel(vec4 block, int column) { return block[column & 1]; }

void setOutput($value value) { outputColor = $stored; }
$coordinates_type getOutputCoords() { return $coordinates_type($output_coordinates); }

