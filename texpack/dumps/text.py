"""Numbers pasted from a console, a C array or a table."""

from __future__ import annotations

import codecs
import re
from math import prod

import numpy as np

from ..storage import Array
from . import json_files
from .cleaning import brackets_in, clean, refuse_elision
from .numerals import NotANumber, as_values, value_of
from .options import MAX_TEXT_BYTES, Options, Unreadable, refuse_key

_BRACKETS = "[]{}()"
_AS_SPACES = str.maketrans(dict.fromkeys(",;|\"'" + _BRACKETS, " "))
_AS_SQUARE = str.maketrans("{}()", "[][]")
_CONTROL = re.compile("[\x00-\x08\x0e-\x19\x1c-\x1f]")
_EMPTY_CELL = re.compile(r"(?:(?:^|[,;])[ \"]*[,;]|\t\t)[ \"]*[-+.0-9]", re.MULTILINE)
_COORDINATES = {"x", "y", "z", "row", "col", "column", "layer", "index", "idx", "element", "i", "texel"}
_MAX_TITLES = 100


def decode(data: bytes) -> str | None:
    """None if the bytes are not text."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16", "replace")
    else:
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = data.decode("cp1252", "replace")
    return None if _CONTROL.search(text) else text


def read_text(data: bytes, options: Options) -> Array:
    if len(data) > MAX_TEXT_BYTES:
        raise Unreadable(
            f"is over {MAX_TEXT_BYTES >> 20} MiB, the limit for text. Save it as .npy or raw bytes"
        )
    if (text := decode(data)) is None:
        raise Unreadable('is not text. If it is raw bytes, pass format="raw" (--format raw)')
    if (document := json_files.parse(text)) is not None:
        return json_files.read_document(document, options)
    try:
        return _read_numbers(text, options)
    except Unreadable as error:
        raise Unreadable(f"{error}{json_files.syntax_error(text)}") from None


def _read_numbers(text: str, options: Options) -> Array:
    refuse_key(options.key)
    text, stated = clean(text)
    lines = text.split("\n")
    first = next((number for number, line in enumerate(lines[:_MAX_TITLES]) if not _is_title(line)), None)
    if first is None:
        refuse_elision(text[:4096])
        raise Unreadable("holds no numbers" if text.strip() else "is empty")
    if scale := re.search(r"^ *1\.0e[-+][0-9]+ \*$", "\n".join(lines[:first]), re.MULTILINE):
        raise Unreadable(f"is scaled by {scale[0].strip()} and rounded. Print it with MATLAB's mat2str")
    first += _is_numbered_header(lines[first], lines[first + 1 : first + 20])
    header = next((line for line in reversed(lines[:first]) if _words(line)), "")
    body = _with_decimal_points("\n".join(lines[first:]), options.decimal)
    # A bracket that opens in a title, as in `float a[] = {`, still counts.
    opened = brackets_in("".join(lines[:first]))
    try:
        values = _in_shape(as_values(_words(body), options.dtype), opened + body, header, first)
    except NotANumber as error:
        refuse_elision(error.word)
        number = next(number for number, line in enumerate(body.split("\n")) if error.word in line)
        raise Unreadable(
            f"has {error.word[:40]!r} on line {first + number + 1}, where a number should be"
        ) from None
    if stated is not None and stated not in (values.size, len(values)):
        raise Unreadable(f"says that it has {stated} values, but holds {values.size}")
    return values


def _words(text: str) -> list[str]:
    return text.translate(_AS_SPACES).split()


def _is_title(line: str) -> bool:
    """A line of data is mostly numbers. pandas heads its columns `,0,1,2`."""
    words = _words(line[:2000])
    numbers = sum(value_of(word) is not None for word in words)
    if numbers and value_of(words[0]) is not None and "..." in line:
        return False
    return 2 * numbers <= len(words) or bool(re.match(r'(?:"")?[,;\t]"?0', line) and _counts_up(line))


def _is_numbered_header(line: str, following: list[str]) -> bool:
    """pandas without an index writes `0,1,2,3` above floats that all have a point."""
    words = _words(" ".join(following)[:4000])[:-1]
    has_integers = any(word.lstrip("+-").isdecimal() for word in words)
    return "," in line and bool(words) and _counts_up(line[:4000]) and not has_integers


def _counts_up(line: str) -> bool:
    words = _words(line)
    return words == [str(number) for number in range(len(words))]


def _with_decimal_points(body: str, decimal: str | None) -> str:
    if decimal is None and re.search("[0-9],[0-9]", body):
        decimal = _guess_decimal(body)
    return re.sub("(?<=[0-9]),(?=[0-9])", ".", body) if decimal == "," else body


def _guess_decimal(body: str) -> str:
    """Commas may separate values, or be decimal marks. Some bodies could be either."""
    if re.search(r"(?:^|[\t;])-?[0-9]{1,3},[0-9]{3}\.[0-9]+[\t;]", body, re.MULTILINE):
        raise Unreadable("has commas between thousands. Save the numbers without them")
    if "." in body and not re.search(r"[0-9]\.[0-9]{3},[0-9]+;", body):
        return "."
    if re.search(r"[\[{(]|,[-+0-9eE]+,|,\s|,[-+]", body) and not re.search(r'"-?[0-9]+,[0-9]+"', body):
        return "."
    lines = [line.strip() for line in body.split("\n") if line.strip()]
    if len(lines) > 1 and "." not in body and all(re.search(r"[;\t]\s*\S", line) for line in lines):
        return ","  # a spreadsheet's table
    if all(re.fullmatch(r"[-+0-9eE]+,[-+0-9eE]+", line) for line in lines):
        return "."  # two columns
    raise Unreadable(
        'has commas that may be decimal marks or separators. Pass decimal="," or "." (--decimal)'
    )


def _in_shape(values: Array, body: str, header: str, first_line: int) -> Array:
    if any(bracket in body for bracket in _BRACKETS) and (shape := _nested_shape(body)) is not None:
        return values.reshape(shape) if prod(shape) == values.size else values
    lines = body.split("\n")
    gap = _EMPTY_CELL.search(body)
    # Tabs may also pad columns, and then every line has runs of them.
    if gap and (gap[0][0] != "\t" or any("\t\t" not in line and "\t" in line.strip() for line in lines)):
        number = first_line + body.count("\n", 0, gap.start()) + 1
        raise Unreadable(f"has an empty cell on line {number}")
    counts = [count for line in lines if (count := len(_words(line)))]
    cells = re.split(r"[,;\t|]" if re.search(r"[,;\t|]", header) else r"\s+", header.strip(" |"))
    names = [name.strip(' "').lower() for name in cells]
    if len(set(counts)) > 1:
        if len(names) > 1 and 2 * counts.count(len(names)) > len(counts):
            odd = next(n for n, line in enumerate(lines) if len(_words(line)) not in (0, len(names)))
            raise Unreadable(
                f"has {len(names)} columns in its header, but not on line {first_line + odd + 1}"
            )
        return values
    table = values.reshape(len(counts), -1)
    if len(names) == table.shape[1] > 1:
        kept = [number for number, name in enumerate(names) if not _is_coordinate(name, table[:, number])]
        if sorted(names[number] for number in kept) == sorted("rgba"):
            kept = [names.index(lane) for lane in "rgba"]
        table = table[:, kept]
    return table.reshape(-1) if 1 in table.shape else table


def _is_coordinate(name: str, column: Array) -> bool:
    """x, y, z and w may name the lanes, so a coordinate must also count up from zero."""
    steps = np.unique(column)
    return (not name or name in _COORDINATES) and bool(
        np.array_equal(steps, np.arange(steps.size)) and column[0] == 0
    )


def _nested_shape(body: str) -> list[int] | None:
    """The sizes that the brackets give; [0] if they are ragged, and None if no number is inside any."""
    counts, depths = [0], set()
    sizes: dict[int, set[int]] = {}
    for piece in re.split(r"([\[\]])", body.translate(_AS_SQUARE)):
        if piece == "[":
            counts.append(0)
        elif piece != "]":
            if found := len(_words(piece)):
                counts[-1] += found
                depths.add(len(counts))
        elif len(counts) == 1:
            raise Unreadable("closes a bracket that it never opened, so its start is missing")
        else:
            if count := counts.pop():
                sizes.setdefault(len(counts), set()).add(count)
                counts[-1] += 1
    if len(counts) > 1:
        raise Unreadable("is truncated: a bracket is never closed")
    if len(depths) > 1:
        raise Unreadable("has numbers both inside and outside brackets. Keep only the array")
    if not sizes:
        return None
    if any(len(lengths) > 1 for lengths in sizes.values()) or len(sizes) > 32:
        return [0]
    shape = [counts[0], *(min(sizes[depth]) for depth in sorted(sizes))]
    return shape[1:] if counts[0] == 1 else shape
