
// Unpacks a tensor into row-major order, one element in the R of each texel.
// Draw it over a target of ${plain_width}x$plain_height texels.

uniform highp $sampler texels;
layout(location = 0) out highp $vector result;

#include "export/accessors.glsl"

void main() {
    int element = int(gl_FragCoord.y) * $plain_width + int(gl_FragCoord.x);
    result = $vector(0);
    if (element < $size) result.r = ${name}_get($unravelled);
}
