"""Numbers as programs print them, and prose that only mentions some."""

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
_MISSING = re.compile(r"#(?![0-9]*$).*|n/?a|undefined|true|false|\?+|--|.*\.\.\..*[0-9].*", re.IGNORECASE)
_DAMAGED = re.compile(r"[-+]?[0-9]*\.[0-9]+(?![0-9.])")
_THOUSANDS = r"-?[0-9]{1,3}(?:(?:,[0-9]{3})+\.|(?: [0-9]{3})+,)[0-9]+"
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


def is_prose(text: str, is_labelled: bool = False) -> bool:
    """A title or a message. It may mention numbers, but not a run of them, as a row of data has."""
    text = text[:2000]
    kinds = kinds_of(text)
    if "?" in kinds or "w" not in kinds or kinds[0] == "f" or (is_labelled and kinds[0] == "i"):
        return False
    if re.search("[if]{3}|ff", kinds_of(re.sub(r"[(\[][0-9, x]*[)\]]", " x ", text))):
        return False
    if re.search(r"[,;\t|]", re.sub(r"[(\[].*?[)\]]|, (?=[A-Za-z])", "", text)):  # cells of a table
        cells = re.split(r"[,;\t|]", text)
        return all(value_of(cell.strip(' "')) is None for cell in cells) and "f" not in kinds
    return 2 * kinds.count("w") >= len(kinds) + ("f" in kinds)


def kinds_of(text: str) -> str:
    """A letter for each word: i for an integer, f for another number, ? for a missing one, and else w."""
    return "".join(map(_kind_of, words_in(text)))


def _kind_of(word: str) -> str:
    if word.lstrip("-").isdecimal():
        return "i"
    if value_of(word) is not None or _DAMAGED.match(word):
        return "f"
    if re.fullmatch(r"(?=.*[0-9])(?:[0-9a-f]{2}){2,}", word):  # hexadecimal
        return "i"
    return "?" if _MISSING.fullmatch(word) else "w"


def refuse_thousands(body: str) -> None:
    cell = rf'(?:^|[\t; ]){_THOUSANDS}(?:[\t;]| +[-0-9])|[\t;]{_THOUSANDS}$|"{_THOUSANDS}"'
    if re.search("[, ][0-9]{3}[.,]", body) and re.search(cell, body, re.MULTILINE):
        raise Unreadable("has commas or spaces between thousands", "Save the numbers without them")


def with_decimal_points(body: str, decimal: str | None) -> str:
    if decimal is None and re.search("[0-9],[0-9]", body):
        decimal = _decimal_mark(body)
    return re.sub("(?<=[0-9]),(?=[0-9])", ".", body) if decimal == "," else body


def _decimal_mark(body: str) -> str:
    """Commas may separate values, or be decimal marks. Some bodies could be either."""
    if '"' not in body:  # Quoted ones are refused later, with their line if a header gives it away.
        refuse_thousands(body)
    if "." in body and not re.search(r"[0-9]\.[0-9]{3},[0-9]+;|;-?[0-9]+\.[0-9]{3},[0-9]", body):
        return "."
    is_list = re.search(r"[\[{(] *[-+0-9]|,[-+0-9eE]+,|,\s|,[-+]", body)
    if is_list and not re.search(r'"-?[0-9]+,[0-9]+"', body):
        return "."
    lines = [line.strip() for line in body.split("\n") if words_in(line)]
    if len(lines) > 1 and "." not in body and all(re.search(r"[;\t]\s*\S", line) for line in lines):
        return ","  # a spreadsheet's table
    if all(re.fullmatch(r"[-+0-9eE]+,[-+0-9eE]+", line) for line in lines):
        return "."  # two columns
    raise Unreadable(
        "has commas that may be decimal marks or separators",
        'Pass decimal="," or "." (--decimal)',
        option="decimal",
    )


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
    is_bits = [bool(_HEX_BITS.fullmatch(word)) for word in joined.split()] if "0x" in joined else []
    if any(is_bits):
        return _from_hexadecimal(values, np.array(is_bits), dtype)
    try:
        return convert(values, dtype or _natural_type(values, words))
    except InputError as error:
        raise Unreadable(f"does not hold {dtype}: {error.problem.removesuffix('.')}") from None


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
            "has hexadecimal numbers",
            "Say whose bits they are with dtype= ({prefix}dtype), such as float32 or uint8",
            option="dtype",
        )
    if (values[~is_bits] != 0).any() or values.max() >= 256.0**dtype.itemsize:
        raise Unreadable(f"has hexadecimal numbers, but they are not all bit patterns of {dtype}")
    return values.astype(f"u{dtype.itemsize}").view(dtype)
