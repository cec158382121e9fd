// Stands in for textureLoad on one texture, and gives poison outside it.
fn tp_load_$name($parameters) -> vec4<$scalar> {
    if (all(vec$axes<u32>(tp_0) < textureDimensions($name)) && $is_in_layers) {
        return textureLoad($name, $arguments);
    }
    return vec4(bitcast<$scalar>(tp_outside));
}
