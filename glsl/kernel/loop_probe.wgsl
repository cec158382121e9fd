// As loop_probe.glsl.

@group(0) @binding(98) var<uniform> tp_turns: i32;
@group(0) @binding(99) var<storage, read_write> tp_loops: array<u32>;

$attributes fn tp_main($parameters) {
    $entry($arguments);
    var tp_sum = 0;
    for (var tp_turn = 0; tp_turn < tp_turns; tp_turn++) { tp_sum = 3 * tp_sum + 1; }
    if (tp_sum != 13) { tp_loops[0] = 1u; }
}
