"""Numbers as programs print them."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from ..errors import InputError
from ..storage import FLOAT32, Array, DType, convert
from .options import Unreadable

_DECIMAL = re.compile(r"([-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?)(?:f|f16|f32|hf?|u?l{0,2}|n)")
_HEX_FLOAT = re.compile(r"([-+]?0x[0-9a-f.]+p[-+]?[0-9]{1,5})[fl]?")
_HEX_BITS = re.compile(r"(0x[0-9a-f]{1,8})u?l?")
_NAN = re.compile(r"([-+]?)(?:(?:np\.|number\.)?[qs]?nan(?:\(\w*\))?|null|none|1\.#(?:qnan|snan|ind)[0-9]*)")
_INFINITY = re.compile(r"([-+]?)(?:(?:np\.)?inf(?:inity)?|1\.#inf[0-9]*|huge_valf?|\N{INFINITY})")
_INTEGER = re.compile(r"[-+]?[0-9]+[uUlLn]*")
_AS_SPACES = str.maketrans(dict.fromkeys(",;|\"'[]{}()", " "))


def words_in(text: str) -> list[str]:
    return text.translate(_AS_SPACES).split()


def value_of(word: str) -> float | None:
    """None unless the word is a number. Hexadecimal gives its integer."""
    word = word.lower()
    if len(word) > 400:
        return None
    if match := _DECIMAL.fullmatch(word):
        return float(match[1])
    for pattern, name in ((_NAN, "nan"), (_INFINITY, "inf")):
        if match := pattern.fullmatch(word):
            return float(match[1] + name)
    if match := _HEX_BITS.fullmatch(word):
        return float(int(match[1], 16))
    try:
        return float.fromhex(match[1]) if (match := _HEX_FLOAT.fullmatch(word)) else None
    except (OverflowError, ValueError):
        return None


class NotANumber(Exception):
    def __init__(self, word: str) -> None:
        self.word = word


def as_values(words: Sequence[str], dtype: DType | None) -> Array:
    """float32 by default, unless the words are integers that it would round."""
    joined = " ".join(words).lower()
    try:
        if "_" in joined or not joined.isascii():  # Python's own reader takes both.
            raise ValueError
        values = np.array(words, np.float64)
    except ValueError:
        found = {}
        for word in dict.fromkeys(words):
            if (value := value_of(word)) is None:
                raise NotANumber(word) from None
            found[word] = value
        values = np.array([found[word] for word in words], np.float64)
    if (
        "0x" in joined
        and (is_bits := np.array([bool(_HEX_BITS.fullmatch(word.lower())) for word in words])).any()
    ):
        return _from_hexadecimal(values, is_bits, dtype)
    try:
        return convert(values, dtype or _natural_type(values, words))
    except InputError as error:
        raise Unreadable(f"does not hold {dtype}: {str(error).partition('. ')[0]}") from None


def _natural_type(values: Array, words: Sequence[str]) -> DType:
    if (
        values.size
        and 2**24 < abs(values).max() < 2**32
        and (values.astype(FLOAT32) != values).any()
        and all(map(_INTEGER.fullmatch, words))
    ):
        for name in ("int32", "uint32"):
            if np.iinfo(name).min <= values.min() and values.max() <= np.iinfo(name).max:
                return np.dtype(name)
    return FLOAT32


def _from_hexadecimal(values: Array, is_bits: Array, dtype: DType | None) -> Array:
    if dtype is None:
        raise Unreadable(
            "has hexadecimal numbers. Say whose bits they are with dtype= (--dtype), such as float32 or uint8"
        )
    if (values[~is_bits] != 0).any() or values.max() >= 256.0**dtype.itemsize:
        raise Unreadable(f"has hexadecimal numbers, but they are not all bit patterns of {dtype}")
    return values.astype(f"u{dtype.itemsize}").view(dtype)
