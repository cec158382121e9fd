"""What ggml's ops mean, in numpy."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]
EPSILON = 1e-5


def sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def gelu(x: Array) -> Array:
    return x * sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))


UNARY: dict[str, Callable[[Array], Array]] = {
    "abs": np.abs,
    "sgn": np.sign,
    "sqrt": np.sqrt,
    "sin": np.sin,
    "step": lambda x: np.heaviside(x, 0),
    "tanh": np.tanh,
    "elu": lambda x: np.where(x < 0, np.expm1(x), x),
    "relu": lambda x: np.maximum(x, 0),
    "gelu": gelu,
    "silu": lambda x: x * sigmoid(x),
    "hardswish": lambda x: x * np.clip((x + 3) / 6, 0, 1),
    "expm1": np.expm1,
    "softplus": lambda x: np.logaddexp(x, 0),
    "round": lambda x: np.trunc(x.astype(float) + np.copysign(0.5, x)),
}
BINARY = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide}
GATED = {"reglu": UNARY["relu"], "geglu": gelu, "swiglu": UNARY["silu"]}


def rms_norm(x: Array) -> Array:
    return x / np.sqrt(np.square(x).mean(-1, keepdims=True) + EPSILON)


def norm(x: Array) -> Array:
    return rms_norm(x - x.mean(-1, keepdims=True))


def l2_norm(x: Array) -> Array:
    return x / np.maximum(np.linalg.norm(x, axis=-1, keepdims=True), EPSILON)


def soft_max(x: Array) -> Array:
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def rope(x: Array, positions: Array, is_neox: bool) -> Array:
    """Of shape (tokens, heads, values)."""
    pairs = x.shape[-1] // 2
    angles = positions[:, None, None] * 10000.0 ** (-np.arange(pairs) / pairs)
    first, second = (slice(pairs), slice(pairs, None)) if is_neox else (slice(0, None, 2), slice(1, None, 2))
    turned, result = (x[..., first] + 1j * x[..., second]) * np.exp(1j * angles), np.empty_like(x)
    result[..., first], result[..., second] = turned.real, turned.imag
    return result


def mul_mat(weights: Array, vectors: Array) -> Array:
    return vectors @ weights.T


def same(x: Array) -> Array:
    return x
