"""Faults of precision and representation: float16, denormals, NaN payloads and -0."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

import numpy as np

from .._support.vocabulary import plural
from ..judging.masks import chunks
from ..storage import FLOAT16, FLOAT32, Array, bits
from .causes import Cause

HALF_MAX, HALF_TINY, _HALF_STEP = 65504.0, 2.0**-14, 2.0**-24
_FLOAT_TINY = 2.0**-126

_Rounding = Callable[[Array], Array]


def number_causes(got: Array, source: Array, is_data: Array, is_wrong: Array) -> list[Cause] | None:
    """Causes that account for every wrong value. `source` is the data before it became the texel type."""
    first = int(is_wrong.argmax())
    if got.dtype.kind != "f" or _is_plainly_different(float(got.flat[first]), float(source.flat[first])):
        return None
    is_half = got.dtype == FLOAT16
    roundings = [("", None), ("to nearest", _nearest), ("toward zero", _truncated)]
    for name, rounding in roundings[1:] if is_half else roundings:
        counts: Counter[str] = Counter()
        with np.errstate(all="ignore"):
            if all(_tally(counts, rounding, *chunk) for chunk in chunks(got, source, is_data, is_wrong)):
                return _causes(counts, name, is_half)
    return None


def _is_plainly_different(got: float, wanted: float) -> bool:
    return abs(wanted) <= HALF_MAX and not abs(got - wanted) <= abs(wanted) / 1024 + HALF_TINY


def _tally(counts: Counter[str], rounding: _Rounding | None, *arrays: Array) -> bool:
    """Count each effect, and return whether they explain the chunk. Saturation and flushing are allowed."""
    got, source = (array.astype(FLOAT32, copy=False) for array in arrays[:2])
    is_data, is_wrong = arrays[2:]
    size = abs(source)
    if rounding:  # Most values are normal in float16, and need only the rounding of their bits.
        is_normal = (size >= HALF_TINY) & (size <= HALF_MAX)
        if (is_data & is_normal & (bits(got) != _round_bits(bits(source), rounding is _nearest))).any():
            return False
        counts["half_precision"] += int(np.count_nonzero(is_wrong & is_normal))
        rest = np.flatnonzero(is_data & ~is_normal)
        got, source, size, is_data, is_wrong = (
            array[rest] for array in (got, source, size, is_data, is_wrong)
        )
    is_zero, is_nan = got == 0, np.isnan(got) & np.isnan(source)
    effects = {"nan_rewritten": is_nan, "zero_sign": is_zero & (size == 0)}
    effects["flush_to_zero"] = is_zero & (size > 0) & (size < (HALF_TINY if rounding else _FLOAT_TINY))
    if rounding and (is_large := size > HALF_MAX).any():
        effects["half_overflow"] = is_large & np.isin(got * np.sign(source), (HALF_MAX, np.inf))
    is_special = np.logical_or.reduce(list(effects.values()))
    if ((is_data & (got != rounding(source)) if rounding else is_wrong) & ~is_special).any():
        return False
    effects["half_precision"] = ~is_special
    counts.update({kind: int(np.count_nonzero(mask & is_wrong)) for kind, mask in effects.items()})
    return True


def _causes(counts: Counter[str], rounding: str, is_half: bool) -> list[Cause]:
    causes = []
    if counts["half_precision"] or (rounding and not is_half):
        lost = counts["half_precision"]
        sentence = f"The values passed through float16, rounding {rounding}; {lost} lost precision."
        if not is_half:
            sentence += ' If that is meant, pass storage="float16" (--storage).'
        causes.append(Cause("half_precision", sentence, {"rounding": rounding, "count": lost}))
    return causes + counted(counts, is_rounded=bool(rounding))


def counted(counts: Counter[str], is_rounded: bool) -> list[Cause]:
    """A cause for each effect that was counted, such as an overflow or a flush to zero."""
    causes = []
    for kind, noun, what in (
        ("half_overflow", "value", "overflowed float16, which ends at 65504"),
        ("flush_to_zero", "tiny value" if is_rounded else "denormal", "flushed to zero"),
        ("nan_rewritten", "NaN", "came back with other bits; equal_nan=True allows that"),
        ("zero_sign", "zero", "changed sign; equal_zeros=True allows that"),
    ):
        if counts[kind]:
            causes.append(Cause(kind, f"{plural(counts[kind], noun)} {what}.", {"count": counts[kind]}))
    return causes


def habits(got: Array, wanted: Array, is_wrong: Array) -> list[Cause]:
    """Rewritten NaNs and flushed denormals, which can be recognised even among rounding noise."""
    counts: Counter[str] = Counter()
    tiny = np.finfo(got.dtype).tiny
    for values, right, is_chosen in chunks(got, wanted, is_wrong):
        counts["nan_rewritten"] += int(np.count_nonzero(is_chosen & np.isnan(values)))
        if (is_tiny := (abs(right) < tiny) & (right != 0)).any():
            counts["flush_to_zero"] += int(np.count_nonzero(is_chosen & is_tiny & (values == 0)))
            counts["kept"] += int(np.count_nonzero(is_tiny & (values != 0)))
    if counts["kept"]:
        del counts["flush_to_zero"]
    return counted(counts, is_rounded=got.dtype == FLOAT16)


def are_halves(values: Array) -> bool:
    """Whether float16 holds every one of these floats."""
    return bool(np.array_equal(_nearest(values), values, equal_nan=True))


def _round_bits(words: Array, to_nearest: bool) -> Array:
    """Round float32 bits to a mantissa of ten bits. Only valid for values that are normal in float16."""
    if to_nearest:
        words = words + ((words >> np.uint32(13) & np.uint32(1)) + np.uint32(0xFFF))
    return words & np.uint32(0xFFFFE000)


def _nearest(values: Array) -> Array:
    return values.astype(FLOAT16).astype(FLOAT32)


def _truncated(values: Array) -> Array:
    normal = _round_bits(bits(values), to_nearest=False).view(FLOAT32)
    result = np.where(abs(values) < HALF_TINY, np.trunc(values / _HALF_STEP) * _HALF_STEP, normal)
    return np.where(np.isinf(values), values, np.clip(result, -HALF_MAX, HALF_MAX))
