"""Whether other lines could be a second series, beside the one that would be read."""

from __future__ import annotations

import re
from math import prod

from .numerals import REAL, pattern
from .series import COMMENTS, Piece, Series
from .vocabulary import CLOSING, FAILURE, OUTCOME, REFERENCE


def could_be_series(other: Series, main: Series, size: int) -> bool:
    """Whether those lines hold other values, or stand where other values should have been printed."""
    return _has_other_values(other, main, size) or (
        not _is_shape(other, size) and _stands_for_values(other, main)
    )


def _has_other_values(other: Series, main: Series, size: int) -> bool:
    numbers = [word for piece in other.pieces for word in _loose_numbers(other, piece)]
    if other.first.is_comment and numbers == [str(row) for row in range(len(numbers))]:
        return False
    if other.tag == COMMENTS:
        return bool(numbers)
    if len(numbers) >= size > 1 and (len(other.pieces) > 1 or other.first.is_comment):
        return True
    if is_remark(other) or _is_shape(other, size):
        return False
    has_lists = other.has_rows or any(len(field.values) > 1 for field in other.fields)
    has_our_label = bool(other.words) and other.label == main.label
    return has_lists or has_our_label or sum(not word.lstrip("-").isdecimal() for word in numbers) > 2


def _stands_for_values(other: Series, main: Series) -> bool:
    is_below = other.pieces[-1].line >= main.line
    if is_below and REFERENCE.search(main.name):
        return True
    if is_remark(other):
        return not other.words and _reports_failure(other, main)
    if _reports_failure(other, main):
        return True
    if other.tag != main.tag:  # Tags are labels where the user chose them, or where one has an empty line.
        return not main.first.is_marked and (other.tag[:1] == main.tag[:1] == "[" or not other.label)
    if other.first.is_marked and (is_below or _are_peers(other, main)):
        return True
    text = other.text_of(other.pieces[-1])
    is_closing = not other.first.is_marked and CLOSING.search(text) and not re.search("code -?[1-9]", text)
    is_like_ours = main.first.values and main.first.name and not main.first.is_marked  # as `cpu 1 2` is
    return not is_closing and bool(
        is_below or (is_like_ours and other.words) or _resembles_heading(other, main)
    )


def _loose_numbers(series: Series, piece: Piece) -> list[str]:
    """Those that are neither indices nor explained by a unit."""
    field = piece.field
    if field.is_remark and not field.values:
        return []
    return [
        series.numbers[piece.start + place] for place in field.mentions or field.indices * (not field.text)
    ]


def _is_shape(series: Series, size: int) -> bool:
    """Whole numbers in brackets, such as `print(a.shape)` gives, whose product is the size."""
    text = series.first.text
    is_tuple = len(series.pieces) == 1 and pattern(r"\s*[(\[][I, ]+[)\]]\s*").fullmatch(text)
    return bool(is_tuple and not series.first.is_marked and prod(map(float, series.words)) == size)


def _are_peers(above: Series, main: Series) -> bool:
    """`gpu:` above `cpu: 1 2` lacks its values. Above `row 0: 1 2`, or indented lines, it is a heading."""
    ours, theirs = main.first, above.first
    is_outer = theirs.depth > 0 or theirs.indent < ours.indent or (ours.indices and not theirs.indices)
    return ours.is_marked and not is_outer


def _reports_failure(other: Series, main: Series) -> bool:
    for piece in other.pieces:
        text = other.text_of(piece)
        if other.tag != main.tag:  # A phone's log is full of others' failures, so it must lead with it.
            text = " ".join(text.split()[:2]) if piece.line > main.line or not main.label else ""
        if FAILURE.search(text):
            return True
    return other.tag == main.tag and warns(other, main)


def warns(lines: Series, main: Series) -> bool:
    """Whether a logger gave one of those lines a graver level than the values, whatever it says."""
    return not main.pieces[-1].log.is_warning and any(piece.log.is_warning for piece in lines.pieces)


def _resembles_heading(other: Series, main: Series) -> bool:
    """As `--- gpu ---` does `--- cpu ---`: they differ in one word."""
    own = main.pieces[0]
    theirs = _words_and_signs(other.pieces[0])
    for heading in filter(None, (own.heading, own if not own.field.values else None)):
        ours = _words_and_signs(heading)
        if heading not in other.pieces and len(ours) == len(theirs):
            differences = [pair for pair in zip(ours, theirs, strict=True) if pair[0] != pair[1]]
            if len(differences) == 1 and all(word[0].isalnum() for word in differences[0]):
                return True
    return False


def _words_and_signs(piece: Piece) -> list[str]:
    field = piece.field
    return re.findall(r"\w+|[^\w\s]", f"{field.label}{':' * field.is_marked}".replace(REAL, "0"))


def is_remark(series: Series) -> bool:
    if series.has_rows or not series.labelled:
        return False
    if len(series.words) == 1 and re.search(r"\b[nhwNHW]$", series.label):
        return series.words[0].isdecimal()
    if OUTCOME.search(series.label) and len(series.words) <= len(series.labelled) == 1:
        return series.first.is_remark or _went_well(series.text_of(series.pieces[0]))
    return all(field.is_remark for field in series.fields if field.label)


def _went_well(text: str) -> bool:
    return re.search(r"[:= ] *(?:0[.0]*|ok|none|\w*success)\W*$", text, re.IGNORECASE) is not None
