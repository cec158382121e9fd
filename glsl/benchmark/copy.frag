// The peer of every conversion: the least that a pass can do, one fetch for each texel.

uniform sampler2D source;
out vec4 texel;

void main() {
    texel = texelFetch(source, ivec2(gl_FragCoord.xy), 0);
}
