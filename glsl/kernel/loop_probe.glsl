// llvmpipe counts the turns of all loops together, and ends each at once when they run out.
// So a loop after the user's code shows whether that happened.

#undef main
#ifdef VULKAN
layout(binding = 98) uniform tp_probe { int tp_turns; };
layout(binding = 99) buffer tp_loops { uint tp_were_cut; };
#else
uniform highp int tp_turns;  // 3
#if $is_compute
layout(std430) buffer tp_loops { highp uint tp_were_cut; };
#endif
#endif

void main() {
    tp_main();
    highp int sum = 0;
    for (highp int turn = 0; turn < tp_turns; turn++) sum = 3 * sum + 1;
#if $is_compute
    if (sum != 13) tp_were_cut = 1u;
#else
    if (sum != 13) discard;
#endif
}
