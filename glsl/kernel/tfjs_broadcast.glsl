// The input at the output's place, broadcast as numpy would.

$value get${name}AtOutCoords() {
    $value found = get$name($broadcast_indices);
    $spread
    return found;
}

