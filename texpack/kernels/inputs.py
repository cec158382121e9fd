"""The values that a user's code is tried on: ordinary ones, and the kinds that break real kernels."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..errors import InputError
from ..judging.answers import Tensors
from ..layouts.blocks.formats import BlockFormat
from ..layouts.shapes import Shape
from ..reference.packing import Dequantised, blocks_of
from ..storage import FLOAT16, Array, DType, as_array, convert
from . import values
from .block_values import SCALES, draw_blocks
from .user_functions import call_users

ORDINARY, ONE_SIGN, FAR_FROM_ZERO = "ordinary values", "values of one sign", "rows far from zero"
BELOW_HALF = "values below float16's range"
_Random = np.random.Generator
_LARGEST_FLOAT = 60000  # float16 holds it
_LARGEST_ORDINARY_INTEGER = 1500
_LARGEST_FACTOR = 46340  # int32 holds its square


def _magnitudes(low: float, high: float, shape: Shape, random: _Random) -> Array:
    """Of either sign, and as often in one power of two as in another."""
    return np.asarray(
        np.exp(random.uniform(np.log(low), np.log(high), shape)) * random.choice((-1, 1), shape)
    )


def _zeros(ordinary: Array, random: _Random) -> Array:
    return np.where(random.random(ordinary.shape) < 0.4, 0, ordinary)


def _ties(ordinary: Array, random: _Random) -> Array:
    return np.asarray(random.choice((-2, -1, 1, 2), ordinary.shape))


def _halves(ordinary: Array, random: _Random) -> Array:
    steps = random.choice((2, 2, 4, 8), ordinary.shape)
    return np.asarray(np.round(ordinary * steps) / steps)


def _large(ordinary: Array, random: _Random) -> Array:
    high = (
        _LARGEST_FLOAT if ordinary.dtype.kind == "f" else min(_LARGEST_FACTOR, np.iinfo(ordinary.dtype).max)
    )
    return np.where(
        random.random(ordinary.shape) < 0.75, _magnitudes(8, high, ordinary.shape, random), ordinary
    )


def _negative(ordinary: Array, random: _Random) -> Array:
    return np.asarray(-abs(_magnitudes(64, _LARGEST_FLOAT, ordinary.shape, random)))


def _below_half(ordinary: Array, random: _Random) -> Array:
    """A search for a maximum that starts at float16's lowest number, or at -1e5, never meets these."""
    return np.asarray(-random.uniform(1.1e5, 2e5, ordinary.shape))


def _small(ordinary: Array, random: _Random) -> Array:
    return _magnitudes(2.0**-14, 2.0**-7, ordinary.shape, random)


def _tiny(ordinary: Array, random: _Random) -> Array:
    return (
        _small(ordinary, random)
        if ordinary.dtype == FLOAT16
        else _magnitudes(2.0**-30, 2.0**-17, ordinary.shape, random)
    )


def _extremes(ordinary: Array, random: _Random) -> Array:
    low, high = np.iinfo(ordinary.dtype).min, np.iinfo(ordinary.dtype).max
    ends = random.choice([low, low + 1, -1, 0, 1, high // 2 + 1, high - 1, high], ordinary.shape)
    anywhere = random.integers(low, high, ordinary.shape, endpoint=True)
    return np.asarray(np.choose(random.integers(0, 3, ordinary.shape), [ends, anywhere, ordinary]))


def _last_along_the_longest_axis(ordinary: Array) -> Array:
    is_last = np.zeros(ordinary.shape or 1, bool)
    np.moveaxis(is_last, int(np.argmax(is_last.shape)), 0)[-1] = True
    return is_last.reshape(ordinary.shape)


def _last_maximum(ordinary: Array, random: _Random) -> Array:
    """Among floats it overflows the exp of a softmax that has missed it. float16 still holds its square."""
    peak = random.integers(9, 16, ordinary.shape) * (16 if ordinary.dtype.kind == "f" else 1)
    return np.where(_last_along_the_longest_axis(ordinary), peak, 0)


def _last_minimum(ordinary: Array, random: _Random) -> Array:
    return np.where(_last_along_the_longest_axis(ordinary), 0, abs(ordinary))


def _of_one_sign(ordinary: Array, random: _Random) -> Array:
    """Their sum grows, until float16 can no longer add a term to it."""
    return np.asarray(abs(ordinary) / 8)


def _far_from_zero(ordinary: Array, random: _Random) -> Array:
    """A quantiser whose search for a minimum or a maximum starts at zero wastes most of its levels."""
    return np.asarray(ordinary / 8 + random.choice((-6, 6), (*ordinary.shape[:-1], 1)[: ordinary.ndim]))


# One element decides a maximum or an `any`, so a loop that stops early mostly gets away with it.
FOR_LONG_AXES = ("a last maximum", "a last minimum", ONE_SIGN)
# Each is for these kinds of type, and other inputs stay ordinary.
KINDS: dict[str, tuple[Callable[[Array, _Random], Array], str]] = {
    "ties": (_ties, "fiu"),
    "zeros": (_zeros, "fiu"),
    "halves": (_halves, "f"),
    "large values": (_large, "fiu"),
    "large negative values": (_negative, "f"),
    "small values": (_small, "f"),
    "tiny values": (_tiny, "f"),
    "extremes": (_extremes, "iu"),
    FOR_LONG_AXES[0]: (_last_maximum, "fiu"),
    FOR_LONG_AXES[1]: (_last_minimum, "fiu"),
    ONE_SIGN: (_of_one_sign, "f"),
    FAR_FROM_ZERO: (_far_from_zero, "f"),
    BELOW_HALF: (_below_half, "f"),
}


@dataclass
class InputMaker:
    dtypes: dict[str, DType]
    makers: Mapping[str, Callable[..., Any]]  # the user's own
    seed: int
    blocks: Mapping[str, BlockFormat] = field(default_factory=dict)
    unsigned: set[str] = field(default_factory=set)  # inputs whose negative values the reference cannot take

    @property
    def free(self) -> list[str]:
        """The inputs whose every element is the sweep's to choose."""
        return [name for name in self.dtypes if name not in self.makers and name not in self.blocks]

    def kinds(self) -> list[str]:
        types = {self.dtypes[name].kind for name in self.free}
        kinds = [kind for kind, (_, suits) in KINDS.items() if not types.isdisjoint(suits)]
        return [*kinds, *SCALES] if self.blocks.keys() - self.makers.keys() else kinds

    def held(self, tensors: Tensors) -> Tensors:
        """As their blocks would hold them."""
        return tensors | {
            name: Dequantised.of(blocks_of(tensors[name], form), form, tensors[name].shape)
            for name, form in self.blocks.items()
        }

    def draw(
        self,
        shapes: Mapping[str, Shape],
        kind: str = ORDINARY,
        round: int = 0,
        thresholds: Sequence[float] = (),
    ) -> Tensors:
        """Some of the halves are replaced by `thresholds`."""
        tensors = {name: self._one(name, shapes, kind, round) for name in shapes}
        tensors = self.held(tensors) if self.makers else tensors
        for name in self.free if kind == "halves" and thresholds else ():
            if tensors[name].dtype.kind == "f":
                some = tensors[name].reshape(-1)[1::5]
                some[:] = np.resize(thresholds, some.size)
        if kind == ORDINARY or not self.unsigned:
            return tensors
        # GLSL leaves pow(0, 0) undefined too, so only one of these inputs keeps its zeros.
        keeper = min(self.unsigned)
        for name in self.free:
            tensor = abs(tensors[name]) if name in self.unsigned else tensors[name]
            tensors[name] = np.asarray(
                tensor if name == keeper else np.where(tensor, tensor, 1), tensor.dtype
            )
        return tensors

    def within_domain(
        self, inputs: Tensors, reference: Callable[[Tensors], Tensors]
    ) -> tuple[Tensors, Tensors]:
        """GLSL leaves sqrt, log and pow of a negative number undefined, so an input may lose its signs."""
        names, options = self.free, []
        for positive in dict.fromkeys([(), *((name,) for name in names), tuple(names)]):
            tried = inputs | {name: np.asarray(abs(inputs[name])) for name in positive}
            expected = reference(tried)
            lost = sum(np.count_nonzero(~np.isfinite(tensor)) for tensor in expected.values())
            options.append((lost, positive, tried, expected))
            if not lost:
                break
        lost, positive, tried, expected = min(options, key=lambda option: option[0])
        if 2 * lost > options[0][0]:  # So small a gain may be luck.
            _, positive, tried, expected = options[0]
        self.unsigned.update(positive)
        return tried, expected

    def _one(self, name: str, shapes: Mapping[str, Shape], kind: str, round: int) -> Array:
        shape, dtype = shapes[name], self.dtypes[name]
        entropy = [self.seed, list(shapes).index(name), *sum(shapes.values(), ())]
        if kind != ORDINARY or round:
            entropy += [[ORDINARY, *KINDS, *SCALES].index(kind) + 1, round + 1]
        random = np.random.default_rng(entropy)
        if name in self.makers:
            made = as_array(call_users(f"values= of {name}", self.makers[name], {}, random, shape))
            if made.shape != shape:
                raise InputError(f"values= of {name} returned shape {made.shape}, not {shape}.")
            return convert(made, dtype)
        if name in self.blocks:
            return draw_blocks(shape, self.blocks[name], random, kind)
        ordinary = values.seeded(shape, dtype, random, _LARGEST_ORDINARY_INTEGER)
        if kind not in KINDS or dtype.kind not in KINDS[kind][1]:
            return ordinary
        made = KINDS[kind][0](ordinary, random) + 0  # which turns -0 into 0
        return np.asarray(abs(made) if dtype.kind == "u" else made).astype(dtype)
