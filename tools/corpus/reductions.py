"""Sums, maxima, softmax, normalisation and matrix products."""

import numpy as np

from .ops import Op, by_element

ROW = "for (int k = 0; k < shape_a(1); k++)"
X = "get_a(I(0), k)"


def softmax(a):
    shifted = np.exp(a - a.max(-1, keepdims=True))
    return shifted / shifted.sum(-1, keepdims=True)


def layer_norm(a):
    return (a - a.mean(-1, keepdims=True)) / np.sqrt(a.var(-1, keepdims=True) + 1e-5)


LAYER_NORM = by_element(f"""
    float n = float(shape_a(1)), mean = 0.0, variance = 0.0;
    {ROW} mean += {X};
    mean /= n;
    {ROW} {{ float d = {X} - mean; variance += d * d; }}
    return (get_a(I(0), I(1)) - mean) / sqrt(variance / n + 1e-5);""")
TILED = by_element("""
    int size = shape_a(1), tiles = (size + 15) / 16;
    float s = 0.0;
    for (int t = 0; t < tiles; t++) {
        int count = t < tiles - 1 ? 16 : size - 16 * t;
        for (int k = 16 * t; k < 16 * t + count; k++) s += get_a(I(0), k) * get_b(k, I(1));
    }
    return s;""")
OPS = [
    Op("row sum", by_element(f"float s = 0.0; {ROW} s += {X}; return s;"), lambda a: a.sum(1), {
        "64 terms at most": ("k < shape_a(1)", "k < min(shape_a(1), 64)"),
        "1,024 terms at most": ("k < shape_a(1)", "k < min(shape_a(1), 1024)"),
        "a row index in 8 bits": ("I(0), k", "I(0) & 255, k"),
        "no first value": ("float s = 0.0;", "float s;"),
    }, shapes="h w"),
    Op("row maximum", by_element(f"float m = get_a(I(0), 0); {ROW} m = max(m, {X}); return m;"), lambda a: a.max(1), {
        "starts at 0": ("get_a(I(0), 0)", "0.0"),
        "starts at -100": ("get_a(I(0), 0)", "-100.0"),
        "starts at -10,000": ("get_a(I(0), 0)", "-1e4"),
        "2,048 terms at most": ("k < shape_a(1)", "k < min(shape_a(1), 2048)"),
        "reads the padding": ("k < shape_a(1)", "k < (shape_a(1) + 1) / 2 * 2"),
    }, shapes="h w"),
    Op("any", by_element(f"{ROW} if ({X} > 0.0) return 1.0; return 0.0;"), lambda a: (a > 0).any(1), {
        "16 terms at most": ("k < shape_a(1)", "k < min(shape_a(1), 16)"),
    }, shapes="h w"),
    Op("argmax", by_element(f"int best = 0; {ROW} if ({X} > get_a(I(0), best)) best = k; return float(best);"), lambda a: a.argmax(1), {
        "the last of equals": (" > get", " >= get"),
        "a later tile wins a tie": ("> get_a(I(0), best))", f"> get_a(I(0), best) || (k / 64 > best / 64 && {X} == get_a(I(0), best)))"),
        "a margin": ("best))", "best) + 1e-6)"),
    }, shapes="h w"),
    Op("softmax", by_element(f"""
        float m = -1e30, s = 0.0;
        {ROW} m = max(m, {X});
        {ROW} s += exp({X} - m);
        return exp(get_a(I(0), I(1)) - m) / s;"""), softmax, {
        "no shift": (f"m = max(m, {X})", "m = 0.0"),
        "the maximum starts at 0": ("-1e30", "0.0"),
        "shifts by the first": (f"m = max(m, {X})", "m = get_a(I(0), 0)"),
        "the maximum of 32": (f"m = max(m, {X})", "m = max(m, get_a(I(0), k & 31))"),
        "an epsilon": ("/ s;", "/ (s + 1e-3);"),
        "the sum stops at 256": (f"s += exp({X} - m)", f"s += k < 256 ? exp({X} - m) : 0.0"),
    }, shapes="h w"),
    Op("layer norm", LAYER_NORM, layer_norm, {
        "the epsilon is outside the root": ("sqrt(variance / n + 1e-5)", "(sqrt(variance / n) + 1e-5)"),
        "another epsilon": ("1e-5", "1e-6"),
        "the sample variance": ("variance / n", "variance / max(n - 1.0, 1.0)"),
        "counts the padding": ("float(shape_a(1))", "float((shape_a(1) + 1) / 2 * 2)"),
    }, shapes="h w"),
    Op("half layer norm", LAYER_NORM, layer_norm, {
        "the square in float16": ("variance += d * d", "variance += min(d * d, 65504.0)"),
        "no epsilon": (" + 1e-5", ""),
    }, shapes="h w", storage="float16"),
    Op("l2 norm", by_element(f"float s = 0.0; {ROW} s += {X} * {X}; return get_a(I(0), I(1)) / max(sqrt(s), 1e-12);"),
       lambda a: a / np.maximum(np.sqrt((a * a).sum(1, keepdims=True)), 1e-12), {
        "no guard": ("max(sqrt(s), 1e-12)", "sqrt(s)"),
        "the guard is inside the root": ("max(sqrt(s), 1e-12)", "sqrt(max(s, 1e-12))"),
    }, shapes="h w"),
    Op("running sum", by_element(f"float s = 0.0; for (int k = 0; k <= I(1); k++) s += {X}; return s;"), lambda a: a.cumsum(1), {
        "no carry between blocks": ("k = 0", "k = I(1) / 128 * 128"),
    }, shapes="h w"),
    Op("tiled matmul", TILED, np.matmul, {
        "an empty last tile": ("size - 16 * t", "size % 16"),
        "two tiles at most": ("t < tiles;", "t < min(tiles, 2);"),
        "b restarts in each tile": ("get_b(k,", "get_b(k % 16,"),
        "tiles of rows and columns are confused": ("get_a(I(0), k)", "get_a(I(0) >= 16 && I(1) >= 16 ? I(0) - 16 : I(0), k)"),
        "an output index in 16 bits": ("return s;", "return element_of(texel, lane) < 65536 ? s : 0.0;"),
        "the sum saturates": ("return s;", "return clamp(s, -65504.0, 65504.0);"),
    }, "ab", shapes={"a": "m k", "b": "k n"}),
    Op("batched matmul", by_element("""
        float s = 0.0;
        for (int k = 0; k < shape_a(2); k++) s += get_a(I(0), I(1), k) * get_b(I(0), k, I(2));
        return s;"""), np.matmul, {
        "always the first b": ("get_b(I(0)", "get_b(0"),
        "16 batches at most": ("get_b(I(0)", "get_b(I(0) % 16"),
    }, "ab", shapes={"a": "p m k", "b": "p k n"}),
    Op("integer matmul", by_element("""
        int s = 0;
        for (int k = 0; k < shape_a(1); k++) s += get_a(I(0), k) * get_b(k, I(1));
        return s;""", "int"), lambda a, b: a.astype("i4") @ b.astype("i4"), {
        "a sum in 16 bits": ("return s;", "return s << 16 >> 16;"),
        "-128 is taken for -127": ("get_a(I(0), k)", "max(get_a(I(0), k), -127)"),
    }, "ab", shapes={"a": "m k", "b": "k n"}, storage={"a": "int8", "b": "int8", "output": "int32"}),
]  # fmt: skip
