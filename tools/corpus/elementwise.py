"""Activations, comparisons, quantisation and integer arithmetic."""

import numpy as np

from .ops import Op, by_element, by_texel


def gelu(a):
    return 0.5 * a * (1 + np.tanh(0.7978845608 * (a + 0.044715 * a**3)))


def sigmoid(a):
    return 1 / (1 + np.exp(-a))


def boxes(random, shape):
    return np.where(np.arange(shape[-1]) < 4, random.uniform(500, 640, shape), random.normal(0, 2, shape))


_TANH = "tanh(clamp(u, -15.0, 15.0))"
OPS = [
    Op("tanh", by_texel(f"vec4 u = a; r = {_TANH};"), np.tanh, {
        "from exp": (_TANH, "(exp(2.0 * u) - 1.0) / (exp(2.0 * u) + 1.0)"),
        "from exp of the negative": (_TANH, "(1.0 - exp(-2.0 * u)) / (1.0 + exp(-2.0 * u))"),
        "clamped too early": ("-15.0, 15.0", "-4.0, 4.0"),
    }),
    Op("gelu", by_texel(f"vec4 u = 0.7978845608 * (a + 0.044715 * a * a * a); r = 0.5 * a * (1.0 + {_TANH});"), gelu, {
        "tanh from exp": (_TANH, "(1.0 - exp(-2.0 * u)) / (1.0 + exp(-2.0 * u))"),
        "a digit of the constant": ("0.044715", "0.044175"),
        "the input clamped": ("0.5 * a *", "0.5 * clamp(a, -10.0, 10.0) *"),
    }),
    Op("sigmoid", by_texel("r = 1.0 / (1.0 + exp(-a));"), sigmoid, {
        "exp over exp": ("1.0 / (1.0 + exp(-a))", "exp(a) / (1.0 + exp(a))"),
    }),
    Op("softplus", by_texel("r = max(a, 0.0) + log(1.0 + exp(-abs(a)));"), lambda a: np.logaddexp(a, 0), {
        "naive": ("max(a, 0.0) + log(1.0 + exp(-abs(a)))", "log(1.0 + exp(a))"),
    }),
    Op("relu", by_texel("r = max(a, 0.0);"), lambda a: np.maximum(a, 0), {
        "an upper bound": ("max(a, 0.0)", "clamp(a, 0.0, 255.0)"),
        "by its sign": ("max(a, 0.0)", "a * (0.5 + 0.5 * a / abs(a))"),
    }),
    Op("threshold", by_texel("r = a * vec4(greaterThan(a, vec4(level)));"), lambda a, level: a * (a > level), {
        "or equal": ("Than(", "ThanEqual("),
    }, shapes="n", params={"level": [10.0]}),
    Op("softsign", by_texel("r = a * inversesqrt(a * a + 1.0);"), lambda a: a / np.sqrt(a * a + 1), {
        "all in mediump": ("vec4 compute", "precision mediump float; vec4 compute"),
    }, shapes="n", storage="float16"),
    Op("sign", by_texel("r = sign(a);"), np.sign, {
        "never zero": ("sign(a)", "step(0.0, a) * 2.0 - 1.0"),
        "a dead zone": ("sign(a)", "sign(a) * step(1e-6, abs(a))"),
    }),
    Op("sqrt", by_texel("r = sqrt(a);"), np.sqrt, {"through inversesqrt": ("sqrt(a)", "a * inversesqrt(a)")}),
    Op("round", by_texel("r = roundEven(a);"), np.round, {
        "halves go up": ("roundEven(a)", "floor(a + 0.5)"),
        "halves go outward": ("roundEven(a)", "sign(a) * floor(abs(a) + 0.5)"),
    }),
    Op("ceil", by_texel("r = ceil(a);"), np.ceil, {"floor plus one": ("ceil(a)", "floor(a) + 1.0")}),
    Op("not equal", by_texel("r = vec4(notEqual(a, b));", "ab"), np.not_equal, {
        "always": ("vec4(notEqual(a, b))", "vec4(1.0)"),
        "within an epsilon": ("vec4(notEqual(a, b))", "step(1e-6, abs(a - b))"),
    }, "ab"),
    Op("greater", by_texel("r = vec4(greaterThan(a, b));", "ab"), np.greater, {"or equal": ("Than(", "ThanEqual(")}, "ab"),
    Op("where", by_texel("r = mix(b, a, notEqual(c, vec4(0)));", "cab"), lambda c, a, b: np.where(c, a, b), {
        "always the first": ("mix(b, a, notEqual(c, vec4(0)))", "a"),
        "a threshold": ("notEqual(c, vec4(0))", "greaterThan(abs(c), vec4(0.1))"),
    }, "cab"),
    Op("divide", by_texel("r = a / b;", "ab"), np.divide, {"a guard": ("a / b", "a / (b + 1e-7)")}, "ab"),
    Op("hypot", by_texel("r = sqrt(a * a + b * b);", "ab"), np.hypot, {
        "squares in mediump": ("r = sqrt(a * a + b * b);", "mediump vec4 x = a, y = b, s = x * x + y * y; r = sqrt(s);"),
    }, "ab", storage="float16"),
    Op("quantise", by_texel("r = ivec4(clamp(roundEven(a * 4.0) + 3.0, -128.0, 127.0));", result="ivec4"),
       lambda a: np.clip(np.round(a * 4) + 3, -128, 127), {
        "halves go up": ("roundEven(a * 4.0)", "floor(a * 4.0 + 0.5)"),
        "the zero point is rounded too": ("roundEven(a * 4.0) + 3.0", "roundEven(a * 4.0 + 3.0)"),
        "a narrow range": ("-128.0", "-127.0"),
        "no saturation": (", -128.0, 127.0", ", -1e9, 1e9"),
    }, storage={"output": "int32"}),
    Op("dequantise", by_texel("r = vec4(ivec4(a) - 128) * 0.05;", vector="uvec4", result="vec4"),
       lambda a: (a.astype("f4") - 128) * 0.05, {
        "unsigned arithmetic": ("ivec4(a) - 128", "a - 128u"),
        "255 is lost": ("ivec4(a)", "ivec4(a % 255u)"),
    }, storage={"a": "uint8"}),
    Op("integer product", by_texel("r = a * b;", "ab", "ivec4"), np.multiply, {
        "through float": ("a * b", "ivec4(vec4(a) * vec4(b))"),
    }, "ab", storage="int32"),
    Op("integer maximum", by_texel("r = max(a, b);", "ab", "ivec4"), np.maximum, {
        "by a difference": ("max(a, b)", "b + max(a - b, 0)"),
        "through float": ("max(a, b)", "ivec4(max(vec4(a), vec4(b)))"),
    }, "ab", storage="int32"),
    Op("detections", by_element("float x = get_a(I(0), I(1)); return I(1) < 4 ? x : 1.0 / (1.0 + exp(-x));"),
       lambda a: np.where(np.arange(5) < 4, a, sigmoid(a)), {
        "the score's sign": ("exp(-x)", "exp(x)"),
        "the score is 2% low": ("1.0 / (", "0.98 / ("),
    }, shapes="n 5", storage="float16", values=boxes),
    Op("copy", by_element("int n = element_of(texel, lane); return element_a(n);"), np.copy, {
        "an index in mediump": ("int n = element_of(texel, lane);", "mediump float f = float(element_of(texel, lane)); mediump float g = f * 0.5; int n = int(g * 2.0);"),
        "an index in 16 bits": ("element_a(n)", "element_a(n & 65535)"),
    }),
    Op("blocks", "vec4 compute(ivec3 t) { return !valid(t).x ? vec4(0) : fetch_a(locate_a(index_of(t, 0, 0), index_of(t, 0, 1)).xyz); }", np.copy, {
        "as if never refolded": ("locate_a(index_of(t, 0, 0), index_of(t, 0, 1)).xyz", "ivec3(index_of(t, 0, 1) / 2, index_of(t, 0, 0) / 2, 0)"),
    }, shapes="h w"),
    Op("broadcast sum", by_element("""
        int ia = 0, ib = 0;
        for (int axis = -4; axis < 0; axis++) {
            int i = axis >= -RANK ? I(axis) : 0;
            ia = ia * shape_a(axis) + i % shape_a(axis);
            ib = ib * shape_b(axis) + i % shape_b(axis);
        }
        return element_a(ia) + element_b(ib);"""), np.add, {
        "only b broadcasts": ("i % shape_a(axis)", "i"),
        "by the flat index": ("element_b(ib)", "element_b(element_of(texel, lane) % (shape_b(-1) * shape_b(-2) * shape_b(-3) * shape_b(-4)))"),
    }, "ab", shapes="broadcast"),
]  # fmt: skip
