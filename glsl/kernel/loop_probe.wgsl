// As loop_probe.glsl.

var<private> tp_count: u32;
// The invocations that have not finished; 3; the most turns allowed.
@group(0) @binding(99) var<storage, read_write> tp_loops: array<atomic<u32>>;

$attributes fn tp_main($parameters) {
    atomicAdd(&tp_loops[0], 1u);
    $entry($arguments);
    var tp_sum = 0u;
    for (var tp_turn = atomicLoad(&tp_loops[1]); tp_turn > 0u; tp_turn--) { tp_sum = 3u * tp_sum + 1u; }
    if (tp_sum == 13u && tp_count <= atomicLoad(&tp_loops[2])) { atomicSub(&tp_loops[0], 1u); }
}
