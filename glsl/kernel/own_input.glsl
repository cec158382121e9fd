// What a kernel is given for one input.

#define RANK_$name $rank
int shape_$name(int axis) { return tp_size$id(axis); }
$vector fetch_$name(ivec3 texel) { return tp_fetch$id(texel); }
$scalar get_$name($parameters) { return tp_get$id($indices); }
ivec4 locate_$name($parameters) { return tp_slot$id($indices); }
$scalar element_$name(int element) {
    return element >= 0 && element < $size ? tp_get$id($unravelled) : $scalar($outside);
}

