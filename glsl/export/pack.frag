
// Packs a tensor. Draw it over the whole target$for_each_layer.

// The elements in row-major order, one in the R of each texel. Any width will do.
uniform highp $plain_sampler plain;
${layer_uniform}layout(location = 0) out highp $vector result;

#include "export/accessors.glsl"

$scalar value_at(ivec3 texel, int lane) {
    ${declarations}if (!${name}_index_at($slot_arguments)) return $scalar(0);
    int element = $flat_index;
    int width = textureSize(plain, 0).x;
    return texelFetch(plain, ivec2(element % width, element / width), 0).r;
}

void main() {
    ivec3 texel = ivec3(gl_FragCoord.xy, $layer);
    result = $vector(value_at(texel, 0), value_at(texel, 1), value_at(texel, 2), value_at(texel, 3));
}
