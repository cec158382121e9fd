"""Prints that span lines, rewritten as ordinary rows. Every line keeps its number."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from decimal import Decimal

from ..options import Options, Unreadable

MAX_REPEATED = 1 << 22

_COLOUR = re.compile(r"\x1b\[[0-9;]{0,20}[A-Za-z]")
_LOOKALIKES = {0x2212: "-", 0x2013: "-", 0x201C: '"', 0x201D: '"', 0x2502: "|", 0x2503: "|", 0x2192: ":"}
_INVISIBLE = dict.fromkeys((0xFEFF, 0x200B, 0x200E, 0x200F, 0x1A))

# Text that has lost values or their order. Each pattern starts with plain text, which is quick to find.
_SPOILED = {
    r"\(:,:,[0-9,]+\) =": "is printed page by page, with its last axis slowest. Save it as .npy or CSV",
    r" \\\n0 ": "is a table printed in several blocks. Print each row on one line, or save it as CSV",
    r'\n""\n.*[0-9]': "has an empty cell on line {line}",  # pandas' NaN in a single column
    r"chatty\b.{0,200}(?:identical|expire) [0-9]+ line": (
        "lacks lines that logcat left out, at line {line}. Log an index with each line"
    ),
    r"message repeated [0-9]+ time": "lacks lines that the logger left out, at line {line}",
    r"\n\*\n[0-9a-f]{6,8}\b": "lacks the repeated lines that '*' stands for. Print them with od -v",
}
_HEX_DUMP = re.compile(
    r"\s*(?:0{6,8}:?  ?(?:[0-9a-f]{2}){1,4} (?:[0-9a-f]{2}){1,4}(?![\w.])|(?:[0-9a-f]{2}){12,}(?:\n|$))"
)
# Copying from Chrome breaks the lines of an expanded array, and the header of a table.
_CHROME_ITEM = re.compile(r"\n[ \t]*:[ \t]*\n(.*)")
_CHROME_HEADER = re.compile(r"\(index\)(?:[ \t\n]{1,4}\w+\b)+?(?=[ \t\n]{0,4}\n0\t)")
_GGML = re.compile(r"^\w+: +(.{1,80}?) = \(\w+\) +\w+\(.*\) = \{([0-9]{1,12}(?:, [0-9]{1,12}){3})\} *$", re.M)
_VECTOR = re.compile(r"std::vector of length ([0-9]{1,12}), capacity [0-9]{1,12} = (?=\{)")  # gdb's
_REPEAT = re.compile(r"(\{[^{}\n]{1,200}\}|[^\s,{}]{1,40}) <repeats ([0-9]{1,9}) times>")
# libtorch and MATLAB print blocks, headed by a page, columns or a common factor. A row may follow at once.
_HEADING = (
    r"\((?:[0-9]{1,9},)+\.,\.\) =|(?:0\.0{0,30}1|10{1,30}|1(?:\.0+)?e[-+][0-9]{1,3}) \*(?= *\n)"
    r"|Columns? [0-9]+(?: (?:through|to|and) [0-9]+?(?=[-:\s]|0\.0*1 \*))?:?(?=[-\s0])"
)
_VALUE = r"[-+]?(?:[0-9][-+.e0-9]*|(?i:nan|inf))(?=\s|$)(?! \*)"
_MATRIX = re.compile(rf"(?:(?:(?:{_HEADING})\s*){{1,3}}{_VALUE}(?:\s+{_VALUE})*(?:\s+(?={_HEADING}))?)+")
_MATRIX_PART = re.compile(rf"({_HEADING})|({_VALUE})|\n")


def normalise(text: str) -> str:
    """Without colours, and with ASCII for what looks like it."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return _COLOUR.sub("", unicodedata.normalize("NFKC", text)).translate(_LOOKALIKES | _INVISIBLE)


def refuse_spoiled(text: str) -> None:
    if _HEX_DUMP.match(text):
        raise Unreadable("is a hex dump", "Give the binary file, or turn it back with xxd -r or xxd -r -p")
    for regex, problem in _SPOILED.items():
        if found := re.search(regex, text):
            raise Unreadable(problem.format(line=text.count("\n", 0, found.start() + 1) + 1))


def unfold(text: str, options: Options) -> str:
    if "*/" in text:
        text = re.sub(r"/\*((?s:.*?))(?:\*/|\Z)( *\n)?", _line_comments, text)
    text = _CHROME_ITEM.sub(r": \1\n\n", text)
    text = _CHROME_HEADER.sub(lambda found: "\n" * found[0].count("\n") + "\t".join(found[0].split()), text)
    if re.match(r"\s*0{6,8} ", text) and re.search(r"\n[0-9a-f]{6,8}\s*\Z", text[-100:]):  # od's offsets
        text = re.sub(r"^[0-9a-f]{6,8}\b", "", text, flags=re.MULTILINE)
    if ") = {" in text and _GGML.search(text):
        text = re.sub(r"^ +sum = \S+ *$", "", _GGML.sub(_ggml_label, text), flags=re.MULTILINE)
    text = _VECTOR.sub(r" (\1) ", text).replace("{_M_elems = {", "{{")  # std::array's only member
    if "<repeats" in text:
        text = _expanded(text, options)
    if any(sign in text for sign in (",.,.)", "Column", " *\n")):
        text = _MATRIX.sub(_in_row_order, text)
    return text


def _line_comments(block: re.Match[str]) -> str:
    """Where more follows on its line, it goes."""
    return f" //{block[1]}".replace("\n", "\n//") + "\n" if block[2] else " " + "\n" * block[1].count("\n")


def _ggml_label(header: re.Match[str]) -> str:
    """ggml lists four sizes, the fastest first."""
    sizes = re.sub("(, 1)+$", "", header[2]).split(", ")
    return f"{header[1]}: sizes=[{', '.join(reversed(sizes))}]"


def _expanded(text: str, options: Options) -> str:
    """gdb's `0 <repeats 12 times>`."""
    count = sum(int(times) * (item.count(",") + 1) for item, times in _REPEAT.findall(text))
    if options.needed_values is not None and count > max(1 << 16, 64 * options.needed_values):
        raise Unreadable(
            f"holds {count} values, far more than the {options.needed_values} that the shape needs"
        )
    if count > MAX_REPEATED:
        raise Unreadable(f"repeats more than {MAX_REPEATED} values, the limit")
    return _REPEAT.sub(lambda match: ", ".join([match[1]] * int(match[2])), text)


def _in_row_order(matrix: re.Match[str]) -> str:
    """Its values change places, and its headings go. libtorch's pages come with the first index fastest."""
    rows: dict[tuple[tuple[int, ...], int], list[str]] = defaultdict(list)
    page: tuple[int, ...] = ()
    row, row_has_values, factor = 0, False, Decimal(1)
    for heading, value in _MATRIX_PART.findall(matrix[0]):
        if value:
            is_scaled = factor != 1 and re.fullmatch(r"-?[0-9]+\.[0-9]+", value)
            rows[page, row].append(str(Decimal(value) * factor) if is_scaled else value)
            row_has_values = True
        elif not heading:
            row, row_has_values = row + row_has_values, False
        else:
            row, row_has_values = 0, False
            if heading.endswith("="):
                page, factor = tuple(map(int, re.findall("[0-9]+", heading))), Decimal(1)
            elif heading.endswith("*"):
                factor = Decimal(heading[:-2])
    values = (value for key in sorted(rows) for value in rows[key])
    text = _MATRIX_PART.sub(
        lambda part: f" {next(values)}" if part[2] else "" if part[1] else "\n", matrix[0]
    )
    width = len(rows[min(rows)])
    return f"{text} sizes=[{len(rows)}{f', {width}' if width > 1 else ''}]"
