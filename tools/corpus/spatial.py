"""Convolution, pooling, resizing and moves."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .ops import Op, by_element

PHWC4 = "tflite_phwc4"
WINDOW = "for (int dy = -1; dy <= 1; dy++) for (int dx = -1; dx <= 1; dx++)"
INSIDE = "y >= 0 && y < shape_a(1) && x >= 0 && x < shape_a(2)"


def windows(a, fill, stride=1):
    padded = np.pad(a, ((0, 0), (1, 1), (1, 1), (0, 0)), constant_values=fill)
    return sliding_window_view(padded, (3, 3), (1, 2))[:, ::stride, ::stride]


def convolve(a, b, stride):
    return np.einsum("nhwcyx,oyxc->nhwo", windows(a, 0, stride), b)


def bilinear(a):
    positions = np.clip((np.arange(2 * a.shape[1]) + 0.5) / 2 - 0.5, 0, a.shape[1] - 1)
    low = positions.astype(int)
    weights = (positions - low).astype(a.dtype)
    return a[:, low] * (1 - weights) + a[:, np.minimum(low + 1, a.shape[1] - 1)] * weights


OPS = [
    Op("convolution", by_element(f"""
        float s = 0.0;
        {WINDOW} {{
            int y = I(1) * stride + dy, x = I(2) * stride + dx;
            if ({INSIDE}) for (int c = 0; c < shape_a(3); c++) s += get_a(0, y, x, c) * get_b(I(3), dy + 1, dx + 1, c);
        }}
        return s;"""), convolve, {
        "no stride along x": ("I(2) * stride", "I(2)"),
        "a flipped filter": ("dy + 1, dx + 1", "1 - dy, 1 - dx"),
        "a transposed filter": ("dy + 1, dx + 1", "dx + 1, dy + 1"),
        "no check on the right": (" && x < shape_a(2)", ""),
        "64 channels at most": ("c < shape_a(3)", "c < min(shape_a(3), 64)"),
        "no halo between tiles": ("x >= 0", "x >= I(2) * stride / 32 * 32"),
    }, "ab", PHWC4, shapes={"a": "1 h w c", "b": "o 3 3 c"}, params={"stride": [1, 2]}),
    Op("max pool", by_element(f"""
        float m = -1e30;
        {WINDOW} {{ int y = I(1) + dy, x = I(2) + dx; if ({INSIDE}) m = max(m, get_a(0, y, x, I(3))); }}
        return m;"""), lambda a: windows(a, -np.inf).max((4, 5)), {
        "padded with zero": ("I(3)));", "I(3))); else m = max(m, 0.0);"),
        "starts at -999": ("-1e30", "-999.0"),
        "no check above": ("y >= 0 && ", ""),
        "256 layers at most": ("x, I(3))", "x, I(3) % 1024)"),
    }, layout=PHWC4, shapes="1 h w c"),
    Op("average pool", by_element(f"""
        float s = 0.0, n = 0.0;
        {WINDOW} {{ int y = I(1) + dy, x = I(2) + dx; if ({INSIDE}) {{ s += get_a(0, y, x, I(3)); n += 1.0; }} }}
        return s / n;"""), lambda a: windows(a, 0).sum((4, 5)) / windows(np.ones_like(a), 0).sum((4, 5)), {
        "counts the padding": ("s / n", "s / 9.0"),
        "counts what is not zero": ("n += 1.0", "n += abs(sign(get_a(0, y, x, I(3))))"),
    }, layout=PHWC4, shapes="1 h w c"),
    Op("bilinear resize", by_element("""
        float at = clamp((float(I(1)) + 0.5) * 0.5 - 0.5, 0.0, float(shape_a(1) - 1));
        int low = int(at), high = min(low + 1, shape_a(1) - 1);
        return mix(get_a(I(0), low), get_a(I(0), high), at - float(low));"""), bilinear, {
        "no half pixel": ("(float(I(1)) + 0.5) * 0.5 - 0.5", "float(I(1)) * 0.5"),
        "no clamp on the right": ("min(low + 1, shape_a(1) - 1)", "(low + 2) / 2 * 2 > shape_a(1) ? low + 2 : low + 1"),
        "a position in mediump": ("float at = clamp((float(I(1)) + 0.5) * 0.5 - 0.5,", "mediump float i = float(I(1)); mediump float p = (i + 0.5) * 0.5 - 0.5; float at = clamp(p,"),
    }, shapes="h w"),
    Op("nearest resize", by_element("return get_a(I(0), I(1) / 3);"), lambda a: a.repeat(3, 1), {
        "a short constant": ("I(1) / 3", "int(float(I(1)) * 0.3334)"),
    }, shapes="h w"),
    Op("transpose", by_element("return get_a(I(1), I(0));"), np.transpose, {
        "tiles stay where they are": ("I(1), I(0)", "I(0) / 64 * 64 + I(1) % 64, I(1) / 64 * 64 + I(0) % 64"),
    }, shapes="h w"),
]  # fmt: skip
