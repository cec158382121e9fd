// A compiler may keep a mediump variable more precise than a phone would, so each is rounded by hand.
vec2 tp_half(vec2 x) { return unpackHalf2x16(packHalf2x16(x)); }
float tp_half(float x) { return tp_half(vec2(x)).x; }
vec3 tp_half(vec3 x) { return vec3(tp_half(x.xy), tp_half(x.z)); }
vec4 tp_half(vec4 x) { return vec4(tp_half(x.xy), tp_half(x.zw)); }
