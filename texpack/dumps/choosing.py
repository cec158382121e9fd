"""Takes the one series that a text holds, or the one that `key` names. It never takes one of two."""

from __future__ import annotations

import re
from collections import defaultdict
from math import prod

from .numerals import REAL, pattern
from .options import Unreadable
from .rows import not_a_number
from .series import Piece, Series
from .tables import cells_of
from .vocabulary import CLOSING, FAILURE, LANE, MEASURE, OUTCOME, REFERENCE, lane_order

Lanes = list[Series]  # one series, or one for each lane of a texel, in the texel's order


def choose(found: list[Series], key: str | None) -> tuple[Lanes, str | None]:
    """Also gives the key back if it is left to name a column of a table."""
    with_values = [series for series in found if series.words]
    if key is not None and len(with_values) == 1 and _may_have_column(with_values[0], key):
        return _only_series(found, found, None), key
    return _only_series(found if key is None else _named(with_values, key), found, key), None


def _may_have_column(series: Series, key: str) -> bool:
    if not series.words_above or series.first.is_marked:
        return False
    return any(key in cells_of(line) for line in series.words_above) or not _is_named(series, key)


def _only_series(candidates: list[Series], found: list[Series], key: str | None) -> Lanes:
    groups = _with_lanes_joined([series for series in candidates if series.words])
    if not groups:
        raise _no_series(found, key)
    chosen = max(groups, key=lambda lanes: (not _is_remark(lanes[0]), sum(len(each.words) for each in lanes)))
    main, size = min(chosen, key=lambda series: series.line), sum(len(each.words) for each in chosen)
    rivals = [each for each in candidates if each not in chosen and _could_be_series(each, main, size)]
    if rivals:
        raise _several(sorted([main, *rivals], key=lambda series: series.line))
    if key is None and _is_among_words(main, found):
        raise _no_series(found, key)
    if key is None and sum([piece.field.depth for series in found for piece in series.pieces]) > 0:
        raise Unreadable("is truncated: a bracket is never closed")
    return chosen


def _is_named(series: Series, key: str) -> bool:
    """By whole words of its name. Rows with no name of their own go by the heading above them."""
    above = series.pieces[0].heading
    has_no_name = not series.label or series.first.is_remark
    name = f"{above.field.name} {series.name}" if above and has_no_name else series.name
    return key == f"line {series.line}" or re.search(rf"(?<!\w){re.escape(key)}(?!\w)", name) is not None


def _named(found: list[Series], key: str) -> list[Series]:
    """Failing that, the part of a series that it names, such as `Output 1`."""
    for parts in (found, [part for series in found for part in series.by_last_index()]):
        exact = [series for series in parts if key in (series.name, series.label)]
        if named := exact or [series for series in parts if _is_named(series, key)]:
            return named
    return []


def _with_lanes_joined(found: list[Series]) -> list[Lanes]:
    families: dict[object, list[Series]] = defaultdict(list)
    for series in found:
        lane = LANE.search(series.name)
        families[series.name[: lane.start()] if lane else series].append(series)
    groups = []
    for family in families.values():
        order = lane_order([series.name for series in family])
        groups += [[family[place] for place in order]] if order else [[series] for series in family]
    return groups


def _is_remark(series: Series) -> bool:
    if _has_rows(series) or not series.labelled:
        return False
    if len(series.words) == 1 and re.search(r"\b[nhwNHW]$", series.label):
        return series.words[0].isdecimal()
    if OUTCOME.search(series.label) and len(series.words) <= len(series.labelled) == 1:
        return series.first.is_remark or _went_well(series.text_of(series.pieces[0]))
    return all(field.is_remark for field in series.fields if field.label)


def _has_rows(series: Series) -> bool:
    """Numbers with no label before them."""
    return any(field.values and not field.label for field in series.fields)


def _went_well(text: str) -> bool:
    return re.search(r"[:= ] *(?:0|ok|none|\w*success)\W*$", text, re.IGNORECASE) is not None


def _is_among_words(series: Series, found: list[Series]) -> bool:
    """As in `Finished with code 3`. A remark such as `sum: 10` is the result only if it is all there is."""
    if _is_remark(series):
        return any(other.first.count for other in found if other is not series)
    return (
        len(series.words) == 1
        and bool(series.first.label)
        and not series.first.is_marked
        and not _has_rows(series)
    )


def _could_be_series(other: Series, main: Series, size: int) -> bool:
    """Whether those lines hold other values, or stand where other values should have been printed."""
    return _has_other_values(other, main, size) or (
        not _is_shape(other, size) and _stands_for_values(other, main)
    )


def _has_other_values(other: Series, main: Series, size: int) -> bool:
    numbers = [word for piece in other.pieces for word in _loose_numbers(other, piece)]
    if other.first.is_comment and numbers == [str(row) for row in range(len(numbers))]:
        return False
    if len(numbers) >= size > 1 and (len(other.pieces) > 1 or other.first.is_comment):
        return True
    if _is_remark(other) or _is_shape(other, size):
        return False
    has_lists = _has_rows(other) or any(len(field.values) > 1 for field in other.fields)
    has_our_label = bool(other.words) and other.label == main.label
    return has_lists or has_our_label or sum(not word.lstrip("-").isdecimal() for word in numbers) > 2


def _stands_for_values(other: Series, main: Series) -> bool:
    is_below, text = other.pieces[-1].line >= main.line, other.text_of(other.pieces[-1])
    is_closing = not other.first.is_marked and CLOSING.search(text) and not re.search("code -?[1-9]", text)
    if is_below and REFERENCE.search(main.name) and not (is_closing or MEASURE.search(text)):
        return True
    if _is_remark(other):
        return not other.words and _reports_failure(other, main)
    if _reports_failure(other, main):
        return True
    if other.tag != main.tag:  # Tags are labels where the user chose them, or where one has an empty line.
        return not main.first.is_marked and (other.tag[:1] == main.tag[:1] == "[" or not other.label)
    if other.first.is_marked and (is_below or _are_peers(other, main)):
        return True
    is_like_ours = main.first.values and main.first.name and not main.first.is_marked  # as `cpu 1 2` is
    return not is_closing and bool(
        (is_like_ours and (is_below or other.words)) or _resembles_heading(other, main)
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
    """It matters beside a name or a list, since what failed to come may have been another."""
    for piece in other.pieces if main.name or "[" in main.first.text else ():
        text = other.text_of(piece)
        if other.tag != main.tag:  # A phone's log is full of others' failures, so it must lead with it.
            text = " ".join(text.split()[:2]) if piece.line > main.line or not main.label else ""
        if FAILURE.search(text):
            return True
    return False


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


def _listing(found: list[Series]) -> str:
    names = (
        f"{each.name[-60:]!r} on line {each.line}" if each.name else f"'line {each.line}'" for each in found
    )
    return ", ".join(list(names)[:12])


def _several(found: list[Series]) -> Unreadable:
    first, second = found[:2]
    if not first.label and not second.first.values and not second.first.is_marked and second.words:
        stray = not_a_number(second.text_of(second.pieces[0]).strip(), second.line)
        return Unreadable(
            f"{stray.problem}, or else holds several series ({_listing(found)})",
            "Choose one with key= ({prefix}key)",
            option="key",
        )
    empty = "" if all(len(each.words) > 1 for each in found) else ", though not all have their values"
    return Unreadable(
        f"holds several series{empty} ({_listing(found)})", "Choose one with key= ({prefix}key)", option="key"
    )


def _no_series(found: list[Series], key: str | None) -> Unreadable:
    if empty := [series for series in found if key is not None and _is_named(series, key)]:
        return Unreadable(f"has no values under {_listing(empty)}")
    if key is not None and (others := [series for series in found if series.words]):
        return Unreadable(f"has no series {key!r}, only {_listing(others)}")
    if not any(piece.field.count for series in found for piece in series.pieces):
        return Unreadable("holds no numbers")
    return Unreadable(
        "has numbers only among words",
        "Leave those out with skip_columns= ({prefix}skip-columns)",
        option="skip_columns",
    )
