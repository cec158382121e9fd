// One pass of a resize. A row of `weights` is for one pixel of the result: its first texel says where the run
// starts, and each later one has four weights. `four_of_the_run` gives those pixels as columns.

uniform highp sampler2D weights;

vec4 weigh_run(int place, float line) {
    vec2 run = texelFetch(weights, ivec2(0, place), 0).xy;  // its first pixel, and its groups of four
#if DIVIDES && ROUNDS_BETWEEN
    // A small alpha magnifies one level to many, so this is Pillow's own fixed point.
    ivec4 steps = ivec4(1 << 21);
    for (int group = 0; group < int(run.y); group++) {
        mat4 four = four_of_the_run(run.x + float(4 * group), line);
        ivec4 shares = ivec4(texelFetch(weights, ivec2(1 + group, place), 0) * float(1 << 22));
        for (int n = 0; n < 4; n++) steps += ivec4(four[n] + 0.5) * shares[n];
    }
    return vec4(clamp(steps >> 22, 0, 255));
#else
    vec4 sum = vec4(0.0);
    for (int group = 0; group < int(run.y); group++) {
        sum += four_of_the_run(run.x + float(4 * group), line) * texelFetch(weights, ivec2(1 + group, place), 0);
    }
#if ROUNDS_BETWEEN
    sum = clamp(floor(sum + 0.5), 0.0, 255.0);
#endif
    return sum;
#endif
}
