// $title: $extent
// $pattern
// A texel is (x, y, layer), and row 0 is the first that glReadPixels returns.

// The texel and the lane that hold an element, as (x, y, layer, lane).
ivec4 ${name}_locate($parameters) {
    $locate
}

// The element that a slot holds. False for padding and spare slots.
bool ${name}_index_at($slot_parameters) {
    $index_at
}

$scalar ${name}_get($source_parameters) {
    ivec4 slot = ${name}_locate($indices);
    return texelFetch(source, $coordinates(slot), 0)[slot.w];
}
