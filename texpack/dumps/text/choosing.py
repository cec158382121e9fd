"""Takes the one series that a text holds, or the one that `key` names. It never takes one of two."""

from __future__ import annotations

import re
from collections import defaultdict

from ..options import Unreadable, from_a_cpu
from .numerals import pattern
from .rivals import could_be_series, is_remark, warns
from .rows import beside_its_list, not_a_number
from .series import Series
from .tables import cells_of
from .vocabulary import CPU, FAILURE, LANE, lane_order

Lanes = list[Series]  # one series, or one for each lane of a texel, in the texel's order


def choose(found: list[Series], key: str | None) -> tuple[Lanes, str | None]:
    """Also gives the key back if it is left to name a column of a table."""
    with_values = [series for series in found if series.words]
    if key is not None and len(with_values) == 1 and _may_have_column(with_values[0], key):
        return _only_series(found, found, None), key
    lanes = _only_series(found if key is None else _named(with_values, key), found, key)
    if key is None and (FAILURE.search(lanes[0].label) or warns(lanes[0], lanes[0])):
        raise Unreadable(
            f"reports a failure before its values ({_listing(lanes[:1])})",
            "To read them anyway, pass that name as key= ({prefix}key)",
            option="key",
        )
    return lanes, None


def refuse_cpu(found: list[Series], chosen: Series) -> None:
    """For a dump. The tensor that it is compared with may well be a CPU's."""
    for series in found:
        if series.tag == chosen.tag and (name := CPU.search(f"{series.name} {series.first.text}")):
            raise from_a_cpu(f"{name[0]!r} on line {series.line}")


def _may_have_column(series: Series, key: str) -> bool:
    if not series.words_above or series.first.is_marked:
        return False
    is_table = not any("[" in field.text for field in series.fields)
    in_header = is_table and any(key in cells_of(line) for line in series.words_above)
    return in_header or not _is_named(series, key)


def _only_series(candidates: list[Series], found: list[Series], key: str | None) -> Lanes:
    groups = _with_lanes_joined([series for series in candidates if series.words])
    if not groups:
        raise _no_series(found, key)
    chosen = max(groups, key=lambda lanes: (not is_remark(lanes[0]), sum(len(each.words) for each in lanes)))
    main, size = min(chosen, key=lambda series: series.line), sum(len(each.words) for each in chosen)
    rivals = [each for each in candidates if each not in chosen and could_be_series(each, main, size)]
    if rivals:
        raise _several(sorted([main, *rivals], key=lambda series: series.line))
    if (last := main.pieces[-1]).field.label and not last.field.text.strip():
        raise Unreadable(
            f"has no values under its last label, on line {last.line}", "Remove it if none are missing"
        )
    if key is None and _is_among_words(main, found):
        if not main.first.name and main.words[0].isalpha():  # The list was taken for an index.
            raise beside_its_list(main.words[0], main.line)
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


def _is_among_words(series: Series, found: list[Series]) -> bool:
    """As in `Finished with code 3`. A remark such as `sum: 10` is the result only if it is all there is."""
    if is_remark(series):
        return any(other.first.count for other in found if other is not series)
    return (
        len(series.words) == 1
        and bool(series.first.label)
        and not series.first.is_marked
        and not series.has_rows
    )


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
    problem = "holds several series"
    if any(len(each.words) < 2 for each in found):
        problem = "may hold several series, of which some were not printed"
    return Unreadable(f"{problem} ({_listing(found)})", "Choose one with key= ({prefix}key)", option="key")


def _no_series(found: list[Series], key: str | None) -> Unreadable:
    if empty := [series for series in found if key is not None and _is_named(series, key)]:
        return Unreadable(f"has no values under {_listing(empty)}")
    if key is not None and (others := [series for series in found if series.words]):
        return Unreadable(f"has no series {key!r}, only {_listing(others)}")
    pieces = [piece for series in found for piece in series.pieces if piece.field.count]
    if not pieces:
        return Unreadable("holds no numbers")
    columns = pattern(r".*N[\s,;|]*")  # Skipping them leaves out only the words before the values.
    if not any(columns.fullmatch(piece.field.label + piece.field.text) for piece in pieces):
        return Unreadable(
            f"has numbers only inside a sentence, as on line {pieces[0].line}",
            "Print the values to check on lines of their own",
        )
    return Unreadable(
        "has numbers only among words",
        "Leave those out with skip_columns= ({prefix}skip-columns)",
        option="skip_columns",
    )
