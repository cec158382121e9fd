#version 300 es
// The same in medium precision, which may or may not be a real float16.

precision mediump float;
uniform mediump sampler2D a;
uniform float one;
out highp vec4 result;

void main() { result = texelFetch(a, ivec2(gl_FragCoord.xy), 0) * one; }
