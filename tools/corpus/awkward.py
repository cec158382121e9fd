"""Right kernels that a careless judge would fail: they cancel, saturate, jump, approximate or loop for long."""

import math

import numpy as np

from .elementwise import gelu, sigmoid
from .ops import Op, by_element, by_texel
from .reductions import LAYER_NORM, ROW, TILED, X, softmax

MATMUL = {"inputs": "ab", "shapes": {"a": "m k", "b": "k n"}}
ERF = """vec4 t = 1.0 / (1.0 + 0.3275911 * abs(a));
    vec4 p = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
    r = sign(a) * (1.0 - p * exp(-a * a));"""
MAXIMUM = f"float m = -1e30, s = 0.0; {ROW} m = max(m, {X}); {ROW} s += exp({X} - m);"


CORNERS = """int n = shape_a(1); float at = float(I(1)) * (float(n - 1) / float(2 * n - 1)); int low = int(at);
    return mix(get_a(I(0), low), get_a(I(0), min(low + 1, n - 1)), at - float(low));"""


def resize_to_corners(a):
    size = a.shape[1]
    positions = np.arange(2 * size) * ((size - 1) / (2 * size - 1))
    low = positions.astype(int)
    return a[:, low] * (1 + low - positions) + a[:, np.minimum(low + 1, size - 1)] * (positions - low)


def log_softmax(a):
    shifted = a - a.max(1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(1, keepdims=True))


def naive_softmax(a):
    return np.exp(a) / np.exp(a).sum(1, keepdims=True)


def layer_norm_in_doubles(a):
    a = a.astype("f8")
    return (a - a.mean(1, keepdims=True)) / np.sqrt(a.var(1, keepdims=True) + 1e-5)


OPS = [
    Op("pow", by_texel("r = pow(a, b);", "ab"), np.power, inputs="ab"),
    Op("half pow", by_texel("r = pow(a, b);", "ab"), np.power, inputs="ab", storage="float16"),
    Op("exp", by_texel("r = exp(a);"), np.exp),
    Op("half exp", by_texel("r = exp(a);"), np.exp, storage="float16"),
    Op("log", by_texel("r = log(a);"), np.log),
    Op("log1p", by_texel("r = log(1.0 + a);"), np.log1p),
    Op("sin", by_texel("r = sin(a);"), np.sin),
    Op("tan", by_texel("r = tan(a);"), np.tan),
    Op("one minus cos", by_texel("r = 1.0 - cos(a);"), lambda a: 2 * np.sin(a / 2) ** 2),
    Op("elu", by_texel("r = mix(exp(min(a, 0.0)) - 1.0, a, greaterThan(a, vec4(0)));"), lambda a: np.where(a > 0, a, np.expm1(a))),
    Op("tanh from a sigmoid", by_texel("r = 2.0 / (1.0 + exp(-2.0 * a)) - 1.0;"), np.tanh),
    Op("gelu from a sigmoid", by_texel("r = a / (1.0 + exp(-1.5957691216 * (a + 0.044715 * a * a * a)));"), gelu),
    Op("erf", by_texel(ERF), lambda a: np.vectorize(math.erf)(a)),
    Op("half swish", by_texel("r = a / (1.0 + exp(-a));"), lambda a: a * sigmoid(a), storage="float16"),
    Op("reciprocal", by_texel("r = 1.0 / a;"), np.reciprocal),
    Op("half product", by_texel("r = a * b;", "ab"), np.multiply, inputs="ab", storage="float16"),
    Op("difference of squares", by_texel("r = (a - b) * (a + b);", "ab"), lambda a, b: a * a - b * b, inputs="ab"),
    Op("lerp", by_texel("r = mix(a, b, 0.3);", "ab"), lambda a, b: 0.7 * a + 0.3 * b, inputs="ab"),
    Op("mod", by_texel("r = mod(a, b);", "ab"), np.mod, inputs="ab"),
    Op("floor of a quotient", by_texel("r = floor(a / b);", "ab"), lambda a, b: np.floor(a / b), inputs="ab"),
    *(
        Op(f"quantise by {scale}", by_texel(f"r = clamp(roundEven(a * (1.0 / {scale})), -128.0, 127.0);"),
           lambda a, scale=scale: np.clip(np.round(a / scale), -128, 127))
        for scale in (0.1, 0.3, 0.07)
    ),
    Op("mediump sigmoid", by_texel("mediump vec4 x = a; mediump vec4 y = 1.0 / (1.0 + exp(-x)); r = y;"), sigmoid),
    Op("mediump product", by_texel("mediump vec4 x = a, y = b; r = x * y;", "ab"), np.multiply, inputs="ab", storage="float16"),
    Op("a loose sigmoid", by_texel("r = 1.0 / (1.0 + exp(-a)) + 0.004;"), sigmoid, atol=0.005),
    Op("a copy, bit for bit", by_texel("r = -a;"), np.negative, atol=0),
    Op("int32 sum", by_texel("r = a + b;", "ab", "ivec4"), np.add, inputs="ab", storage="int32"),
    Op("int16 sum", by_texel("r = a + b;", "ab", "ivec4"), np.add, inputs="ab", storage="int16"),
    Op("unsigned quotient", by_texel("r = a / b;", "ab", "uvec4"), np.floor_divide, inputs="ab", storage="uint32"),
    Op("dequantised difference", by_texel("r = vec4(a) * 0.37 - vec4(b) * 0.37;", "ab", "ivec4", "vec4"),
       lambda a, b: (a.astype("f8") - b) * 0.37, inputs="ab", storage={"a": "int16", "b": "int16"}),
    Op("half matmul", TILED, np.matmul, **MATMUL, storage="float16"),
    Op("matmul with a tight atol", TILED, np.matmul, **MATMUL, atol=2e-4),
    Op("log softmax", by_element(f"{MAXIMUM} return get_a(I(0), I(1)) - (m + log(s));"), log_softmax, shapes="h w"),
    Op("softmax with a naive reference", by_element(f"{MAXIMUM} return exp(get_a(I(0), I(1)) - m) / s;"), naive_softmax, shapes="h w"),
    Op("half softmax", by_element(f"{MAXIMUM} return exp(get_a(I(0), I(1)) - m) / s;"), softmax, shapes="h w", storage="float16"),
    Op("layer norm against doubles", LAYER_NORM, layer_norm_in_doubles, shapes="h w"),
    Op("row product", by_element(f"float p = 1.0; {ROW} p *= 1.0 + 0.01 * sin({X}); return p;"), lambda a: (1 + 0.01 * np.sin(a)).prod(1), shapes="h w"),
    Op("sum of all", by_element("float s = 0.0; for (int k = 0; k < shape_a(0); k++) s += get_a(k); return s;"), np.sum, shapes="n"),
    Op("a maximum in quadratic time", by_element(f"""
        float m = 0.0;
        {ROW} {{
            bool is_top = true;
            for (int j = 0; j < shape_a(1); j++) is_top = is_top && {X} >= get_a(I(0), j);
            if (is_top) m = {X};
        }}
        return m;"""), lambda a: a.max(1), shapes="h w"),
    *(
        Op(f"resize to the corners, {options}", by_element(CORNERS), resize_to_corners, shapes="h w", **options)
        for options in ({}, {"storage": "float16"}, {"atol": 1e-4})
    ),
    Op("dynamic quantisation", by_element(f"float m = 1e-8; {ROW} m = max(m, abs({X})); return roundEven(get_a(I(0), I(1)) * (127.0 / m));"),
       lambda a: np.round(a / (np.maximum(abs(a).max(1, keepdims=True), 1e-8) / 127)), shapes="h w"),
    Op("signed quotient", by_texel("r = a / b;", "ab", "ivec4"), lambda a, b: np.trunc(a / b).astype("i4"), inputs="ab", storage="int32"),
    Op("outer difference", by_element("return get_a(I(0)) - get_a(I(1));"), lambda a: a[:, None] - a, shapes="n"),
]  # fmt: skip
