"""How far each element of a recorded result may be off. A large one never loosens a small one's test."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError
from ..kernels.tolerance import SMALLEST_NORMAL_HALF
from ..shaders.user_text import UserText
from ..storage import FLOAT32, Array
from .recording import Draw, Op, Texture
from .redrawing import sources_of

_NUDGES, _FARTHER, _STEEP = 8, 16, 8
_SHARE_OF_TERMS = 0.02
_TRIGONOMETRY = 1e-3  # Vulkan allows 2**-11, and SwiftShader's cos is 2e-4 off.
_TRIGONOMETRIC = frozenset(("sin", "cos", "tan", "asin", "acos", "atan"))
_STEPS_OF_ONE = 2e-6  # what exp(x) - 1 and its like lose
_EXPONENTIAL = frozenset(("exp", "log", "tanh", "sinh", "asinh", "acosh", "atanh"))
_NEVER_CANCEL = ("Exp", "Sigmoid", "Softmax")
_ROUND_AT_JUMPS = ("Mod", "FloorDiv")
_RESAMPLE, _DRIFT = ("Resize", "Upsample", "Transform", "Rotate"), 3e-7

Rerun = Callable[[Sequence[Draw], Mapping[Texture, Array]], Array]


def _sizes(values: Array) -> Array:
    """Of those that are finite and not zero. With none, a single zero."""
    sizes = abs(values[np.isfinite(values) & (values != 0)].astype(np.float64))
    return sizes if sizes.size else np.zeros(1)


@dataclass
class Allowance:
    """For the result `wanted` of some of an op's draws. `rerun` gives that result again from other inputs."""

    op: Op
    draws: Sequence[Draw]
    wanted: Array
    level: float  # the relative error that each input and each step may have
    is_half: bool
    rerun: Rerun

    def slacks(self) -> Iterator[Array]:
        """The tolerance is the largest of them all. The later ones cost draws."""
        yield np.where(self._is_undefined(), np.inf, self._floor())
        try:
            yield from self._moves()
        except InputError:
            yield np.asarray(self._typical())

    def _is_undefined(self) -> Array:
        """GLSL does not define what gives NaN elsewhere, nor log(0) and its like."""
        is_infinite = np.isinf(self.wanted)
        inputs = (each.numpy() for each in self.op.inputs.values() if each)
        is_new = is_infinite.any() and all(np.isfinite(each).all() for each in inputs)
        return np.asarray(np.isnan(self.wanted) | (is_infinite & is_new))

    def _floor(self) -> float:
        words = {word for draw in self.draws for word in UserText.of(draw.fragment).words}
        floors = [SMALLEST_NORMAL_HALF if self.is_half else 0]
        if words & _TRIGONOMETRIC:
            floors.append(_TRIGONOMETRY)
        if words & _EXPONENTIAL and self.op.op not in _NEVER_CANCEL:
            floors.append(_STEPS_OF_ONE)
        if any(name in self.op.op for name in _RESAMPLE):  # A position is rounded too.
            floors.append(_DRIFT * max(self.wanted.shape, default=1) * _sizes(self.wanted).max())
        return max(floors)

    def _moves(self) -> Iterator[Array]:
        """How far each element moves when the inputs are nudged, which tells of a sum that cancels."""
        start = self.rerun(self.draws, {}).astype(np.float64)
        steepest = _STEEP * self.level * _sizes(start).max()

        def moved(seed: int, level: float) -> Array:
            with np.errstate(all="ignore"):
                return np.nan_to_num(abs(self.rerun(*self._nudged(seed, level)) - start), posinf=0)

        for seed in range(_NUDGES):
            near = moved(seed, self.level)
            if self.op.op in _ROUND_AT_JUMPS:
                yield 1.01 * np.maximum(near, moved(seed, -self.level))
            elif near.max() > steepest:  # A slope grows with the nudge, and a jump does not.
                yield np.minimum(near, moved(seed, _FARTHER * self.level) / _FARTHER)
            else:
                yield near

    def _nudged(self, seed: int, level: float) -> tuple[list[Draw], dict[Texture, Array]]:
        random = np.random.default_rng(seed)

        def nudged(values: Array) -> Array:
            return np.asarray(values * (1 + level * random.uniform(-1.5, 1.5, values.shape)), FLOAT32)

        def if_measured(values: Array) -> Array:
            """Whole numbers in a uniform are sizes. A small tensor may be a uniform too."""
            return nudged(values) if (values != np.round(values)).any() else values

        values = (each for each in self.op.inputs.values() if each and not each.dtype.startswith("float"))
        whole = {each.texture.blob for each in values if each.texture}
        textures = [
            each for each in sources_of(self.draws) if "float" in each.format and each.blob not in whole
        ]
        draws = [
            replace(draw, uniforms={name: if_measured(each) for name, each in draw.uniforms.items()})
            for draw in self.draws
        ]
        return draws, {each: nudged(each.texels()) for each in textures}

    def _typical(self) -> float:
        """Where nothing can be drawn again, the typical sizes of the result and of the inputs must do."""
        floats = (each for each in self.op.inputs.values() if each and each.dtype.startswith("float"))
        terms = max((float(np.median(_sizes(each.numpy()))) for each in floats), default=0)
        sizes = _sizes(self.wanted)
        return self.level * (float(np.median(sizes)) + _SHARE_OF_TERMS * min(terms, float(sizes.max())))
