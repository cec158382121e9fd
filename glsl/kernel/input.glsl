#include "kernel/tensor.glsl"
uniform highp $sampler $source;

// Drivers differ on what lies outside a texture, so it is poison here.
$vector tp_fetch$id(ivec3 texel) {
    ivec3 inside = clamp(texel, ivec3(0), tp_extent$id() - 1);
    $vector found = texelFetch($source, $coordinates(inside), 0);
    return texel == inside ? found : $vector($outside);
}

// An index just past the tensor reads the rest of its block, as it would in an engine.
ivec4 tp_slot$id($parameters) {
    return ($is_element) || ($is_in_a_gap) ? tp_locate$id($indices) : ivec4(-1, -1, -1, 0);
}

$scalar tp_get$id($parameters) {
    ivec4 slot = tp_slot$id($indices);
    return tp_fetch$id(slot.xyz)[slot.w];
}

