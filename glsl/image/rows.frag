// The first pass of a resize: each row of the picture gets the tensor's width. convert.frag does the columns.

#include "image/settings.glsl"
#include "image/colour.glsl"
#include "image/light.glsl"
#include "image/source.glsl"

vec4 of_the_picture(float column, float row) {
    return tap(clamp((transform * vec3(column, row, 1.0)).xy, bounds.xy, bounds.zw), vec2(0.0));
}

mat4 four_of_the_run(float first, float row) {
    return mat4(of_the_picture(first, row), of_the_picture(first + 1.0, row),
                of_the_picture(first + 2.0, row), of_the_picture(first + 3.0, row));
}

#include "image/weigh.glsl"

layout(location = 0) out highp vec4 result;

void main() {
    result = weigh_run(int(gl_FragCoord.x), floor(gl_FragCoord.y));
}
