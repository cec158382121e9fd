// TensorFlow.js's accessor for one input. In a packed op it gives the whole block.

$value get$name($parameters) { return $read; }

