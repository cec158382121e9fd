"""Numbers as programs print them.

`mask` takes the numbers out of a text and leaves its *form*, with a mark in the place of each. A log has many
lines and few forms, so all further parsing is done on forms, once for each.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache

import numpy as np

from ...errors import InputError
from ...storage import FLOAT32, Array, DType, convert
from ..options import Unreadable

# Text with control characters is refused before it gets here, so these cannot be mistaken.
WHOLE, REAL, LENGTH, SYNTAX = "\1\2\3\4"
_MARKS = str.maketrans({"I": WHOLE, "R": REAL, "N": f"[{WHOLE}{REAL}]", "L": LENGTH, "M": SYNTAX})

_BREAKS = r"""\s,;|"'\[\]{}()=:<>"""
_SPECIAL = r"(?i:(?:np\.|number\.)?(?:[qs]?nan(?:\(\w*\))?|inf(?:inity)?)|huge_valf?|null|none|\N{INFINITY})"
# Any word that starts as a number does, so that a damaged one is refused and not passed over. The exceptions
# are `3ms`, `5%` and the label `nan count:`. The digits of `v12:` count too, as they may be an index.
_NUMBER = re.compile(
    rf"((?<![^{_BREAKS}#])[-+]?(?:\.?[0-9][^{_BREAKS}]*(?<![s%])|{_SPECIAL}(?!(?: count| values)? ?[:=]))"
    rf"(?![^{_BREAKS}])|(?<=[A-Za-z_$])[0-9]+(?= ?[:=]))"
)
_DECIMAL = re.compile(r"([-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?)(?:f|f16|f32|hf?|u?l{0,2}|n)")
_HEX_FLOAT = re.compile(r"([-+]?0x[0-9a-f.]+p[-+]?[0-9]{1,5})[fl]?")
_HEX_BITS = re.compile(r"(0x[0-9a-f]{1,8})u?l?")
_NAN = re.compile(r"([-+]?)(?:(?:np\.|number\.)?[qs]?nan(?:\(\w*\))?|null|none|1\.#(?:qnan|snan|ind)[0-9]*)")
_INFINITY = re.compile(r"([-+]?)(?:(?:np\.)?inf(?:inity)?|1\.#inf[0-9]*|huge_valf?|\N{INFINITY})")


@cache
def pattern(regex: str) -> re.Pattern[str]:
    """For forms, in any case. I is a whole number without a sign, R any other number, and N either.

    Of the numbers that are no data, L is a length that an array's syntax states, and M is other syntax.
    """
    return re.compile(regex.translate(_MARKS), re.IGNORECASE)


MARK = pattern("[IRLM]")


def mask(text: str) -> tuple[str, list[str]]:
    """The form of a text, and its numbers."""
    parts = _NUMBER.split(text)
    numbers = parts[1::2]
    parts[1::2] = [WHOLE if number.isdecimal() else REAL for number in numbers]
    return "".join(parts), numbers


def unmask(form: str, numbers: Sequence[str]) -> str:
    remaining = iter(numbers)
    return MARK.sub(lambda _: next(remaining), form)


def value_of(word: str) -> float | None:
    """None unless the word is a number. Hexadecimal gives its integer."""
    word = word.lower()
    if len(word) > 400:
        return None
    if match := _DECIMAL.fullmatch(word):
        return float(match[1])
    for spelling, name in ((_NAN, "nan"), (_INFINITY, "inf")):
        if match := spelling.fullmatch(word):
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


def as_doubles(words: Sequence[str]) -> Array:
    joined = "".join(words)
    try:
        if "_" in joined or not joined.isascii():  # Python's own reader takes both.
            raise ValueError
        return np.array(words, np.float64)
    except ValueError:
        found = {}
        for word in dict.fromkeys(words):
            if (value := value_of(word)) is None:
                raise NotANumber(word) from None
            found[word] = value
        return np.array([found[word] for word in words], np.float64)


def as_values(words: Sequence[str], dtype: DType | None) -> Array:
    """float32 by default, unless the words are integers that it would round."""
    values, joined = as_doubles(words), " ".join(words).lower()
    is_bits = [bool(_HEX_BITS.fullmatch(word)) for word in joined.split()] if "0x" in joined else []
    if any(is_bits):
        return _from_hexadecimal(values, np.array(is_bits), dtype)
    try:
        return convert(values, dtype or _natural_type(values, joined))
    except InputError as error:
        raise Unreadable(f"does not hold {dtype}: {error.problem.removesuffix('.')}") from None


def _natural_type(values: Array, words: str) -> DType:
    if (
        values.size
        and 2**24 < abs(values).max() < 2**32
        and (values.astype(FLOAT32) != values).any()
        and not words.strip("-+0123456789uln ")
    ):
        for name in ("int32", "uint32"):
            if np.iinfo(name).min <= values.min() and values.max() <= np.iinfo(name).max:
                return np.dtype(name)
    return FLOAT32


def _from_hexadecimal(values: Array, is_bits: Array, dtype: DType | None) -> Array:
    if dtype is None:
        raise Unreadable(
            "has hexadecimal numbers",
            "Say whose bits they are with dtype= ({prefix}dtype), such as float32 or uint8",
            option="dtype",
        )
    if (values[~is_bits] != 0).any() or values.max() >= 256.0**dtype.itemsize:
        raise Unreadable(f"has hexadecimal numbers, but they are not all bit patterns of {dtype}")
    return values.astype(f"u{dtype.itemsize}").view(dtype)
