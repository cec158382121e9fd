// llvmpipe counts the turns of all loops together, and ends each at once when they run out.
// So a loop after the user's code shows whether that happened.

#if $is_compute
layout(std430) buffer tp_loops { highp uint tp_unfinished; highp int tp_turns; highp uint tp_most_turns; };
#else
uniform highp int tp_turns;  // 3
uniform highp uint tp_most_turns;
#endif

// Each of the user's loops adds to this. It is used below, so the compiler cannot remove an idle loop.
highp uint tp_count = 0u;

#define main tp_main
// ---
#undef main

void main() {
#if $is_compute
    atomicAdd(tp_unfinished, 1u);
#endif
    tp_main();
    highp uint tp_sum = 0u;
    for (highp int turn = 0; turn < tp_turns; turn++) tp_sum = 3u * tp_sum + 1u;
    bool tp_has_finished = tp_sum == 13u && tp_count <= tp_most_turns;
#if $is_compute
    if (tp_has_finished) atomicAdd(tp_unfinished, 0xffffffffu);
#else
    if (!tp_has_finished) discard;
#endif
}
