// Makes a complete shader's reads outside a texture give poison. The position is evaluated only once.

uniform highp int tp_outside;  // the bits of the poison
highp ivec3 tp_at;
highp ivec2 tp_keep(highp ivec2 at) { tp_at = ivec3(at, 0); return at; }
highp ivec3 tp_keep(highp ivec3 at) { tp_at = at; return at; }

bool tp_is_inside(highp ivec3 size) { return all(lessThan(uvec3(tp_at), uvec3(size))); }
bool tp_is_inside(highp ivec2 size) { return tp_is_inside(ivec3(size, 1)); }
bool tp_is_inside(highp ivec3 size, highp ivec3 offset) { tp_at += offset; return tp_is_inside(size); }
bool tp_is_inside(highp ivec3 size, highp ivec2 offset) { return tp_is_inside(size, ivec3(offset, 0)); }
bool tp_is_inside(highp ivec2 size, highp ivec2 offset) { return tp_is_inside(ivec3(size, 1), offset); }

highp vec4 tp_guard(highp vec4 found, bool is_inside) { return is_inside ? found : vec4(intBitsToFloat(tp_outside)); }
highp ivec4 tp_guard(highp ivec4 found, bool is_inside) { return is_inside ? found : ivec4(tp_outside); }
highp uvec4 tp_guard(highp uvec4 found, bool is_inside) { return is_inside ? found : uvec4(tp_outside); }

#define texelFetch(s, at, level) tp_guard(texelFetch(s, tp_keep(at), level), tp_is_inside(textureSize(s, 0)))
#define texelFetchOffset(s, at, level, by) tp_guard(texelFetchOffset(s, tp_keep(at), level, by), tp_is_inside(textureSize(s, 0), by))
#define imageLoad(image, at) tp_guard(imageLoad(image, tp_keep(at)), tp_is_inside(imageSize(image)))
