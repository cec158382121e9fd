"""The kinds of data that engines hold, and the noise that their arithmetic adds."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from texpack.layouts.shapes import Shape
from texpack.storage import Array


def _softmax(rng: Generator, shape: Shape) -> Array:
    powers = np.exp(2 * rng.normal(size=shape))
    return powers / powers.sum(axis=-1, keepdims=True)


DATA: dict[str, Callable[[Generator, Shape], Array]] = {
    "normal": lambda rng, shape: rng.normal(size=shape) * 10 ** rng.uniform(-1, 2),
    "ReLU": lambda rng, shape: np.maximum(rng.normal(size=shape), 0),
    "90% zeros": lambda rng, shape: np.maximum(rng.normal(size=shape) - 1.28, 0),
    "softmax": _softmax,
    "int8": lambda rng, shape: np.clip(np.rint(40 * rng.normal(size=shape)), -128, 127),
    "mask": lambda rng, shape: rng.random(shape) < 0.5,
}


def _relative(size: float) -> Callable[[Generator, Array], Array]:
    return lambda rng, values: values * (1 + size * rng.normal(size=values.shape))


def _pipeline(rng: Generator, values: Array) -> Array:
    """Sums leave noise in proportion to their terms, and the result is stored as float16."""
    terms = np.minimum(values.std(), 30 * abs(values))
    return (values + 1e-3 * terms * rng.normal(size=values.shape)).astype(np.float16)


NOISE: dict[str, Callable[[Generator, Array], Array]] = {
    "none": lambda rng, values: values,
    "1e-6": _relative(1e-6),
    "2e-3": _relative(2e-3),
    "float16": _pipeline,
}
