"""The few words that the text reader knows. A label that it does not know may be a second series."""

from __future__ import annotations

import re

from .numerals import pattern

# From the slowest to change to the fastest.
INDEX_NAMES = ("", "(index)", "index", "idx", "element", "id", "gid", "tid", "thread", "texel", "pixel")
COORDINATES = (*INDEX_NAMES, "layer", "z", "y", "row", "i", "x", "col", "column", "j", "lane")
COORDINATE = re.compile(rf"(?<![a-z])(?:{'|'.join(filter(str.isalpha, COORDINATES))})\W*$", re.IGNORECASE)

LANE = re.compile(
    r"(?<![a-z0-9])(?:([rgbaxyzw])|(r)ed|(g)reen|(b)lue|(a)lpha|(?:lane|component)[ _]?([0-3]))"
    r"""(?: (?:channel|plane|lane))?(?: *[(\[]\w*[)\]])?["' ]*$""",
    re.IGNORECASE,
)
_LANE_ORDERS = ("rgba", "rgb", "rg", "xyzw", "0123")

# What stands in for values that were not printed.
MISSING = pattern(
    r"""(?<![^\s,;|"\[(])(?:#[a-z/0]+[!?]|#?n/?a|<na>|nan[qs]|undefined|true|false|\?+|\.\.\.)(?=["\s]*(?:[,;|\])IR]|$))"""
    r"(?<![a-z] \.\.\.)"
)
FAILURE = re.compile(
    r"(?i:(?<![a-z])(?<!no )(?<!\b0 )(?:err(?:or)?|fail(?:ed|ure)?|(?:seg)?fault|abort(?:ed)?|crash(?:ed)?"
    r"|killed|exception|traceback|lost|timed? ?out|unsupported|unavailable|not|no(?= (?!err|fail))"
    r"|fatal|illegal|f[ae]ll(?:s|ing)?[ -]?back|pending|undefined|nil|null|none|false|n/a)(?![a-z])"
    r"|[:=] *-?(?:nan|inf)\b)"
    r"|[a-z]Error\b|\b(?:CL|VK|GL)_(?:ERROR|INVALID|OUT|DEVICE|MEM)\w+"
)
# Beside a series of such a name, any line may be what became of the GPU's.
REFERENCE = re.compile(
    r"(?<![a-z])(?:cpu|host|expected|want(?:ed)?|ref(?:erence)?|golden|baseline|input)(?![a-z])",
    re.IGNORECASE,
)
# As a back end. PyTorch's `.cpu()` and ONNX Runtime's `cpuData` only say where a GPU's values were copied.
CPU = re.compile(r"(?<![a-z])(?:cpu(?:ExecutionProvider)?|wasm|xnnpack)(?![a-z(])", re.IGNORECASE)
CLOSING = re.compile(
    r"\b(?:end|done|finished|complete|completed|ok|pass|passed|success|press any key)\b", re.IGNORECASE
)

_WORD_START = r"(?:(?<![a-z])|(?-i:(?=[A-Z][a-z])))"
_SHAPE = re.compile(rf"{_WORD_START}(?:shape|dims?|dimensions?|strides|size|extent)\W*$", re.IGNORECASE)
REMARK = re.compile(
    rf"{_SHAPE.pattern}|{_WORD_START}(?:width|height|depth|rank|count|len|length|numel|layers?|level|batch"
    r"|channels|rows|cols|columns|stride|pitch|texels|elements|bytes|threads|step|frame|iter|iteration|epoch|id"
    r"|elapsed|time|took|duration|latency|date|timestamp|fps"
    r"|min|max|mean|avg|average|std|sum|total|checksum|loss|nans?|infs?"
    r"|scale|zero.?point|offset|seed|eps|epsilon|[ar]tol|tolerance|threshold"
    r"|dtype|type|name|format|layout|location|version|renderer|vendor|model)(?:[ _(]+ms)?\W*$",
    re.IGNORECASE,
)
# A remark only if all went well.
OUTCOME = re.compile(r"(?<![a-z])(?:status|code|err|errors?|diff|mismatches)\W*$", re.IGNORECASE)
MEASURE = pattern(r"(?:N |[0-9] ?)(?:[mun\u03bc]?s|sec(?:onds)?|[kmg]i?b|bytes|fps)\b|(?:N |[0-9])%")


def is_remark(label: str, text: str) -> bool:
    """Whether a field's form is that of a shape, of a number with a unit, or of one under a usual name."""
    if pattern(r"N[\s,;|]+N|R.*\w").search(label) and not MEASURE.search(label):
        return False
    if _SHAPE.search(label) and pattern(r"[^IR]*(?:I[^IR]*){0,8}").fullmatch(text):
        return True
    is_single = len(pattern("N").findall(text)) <= 1
    return is_single and bool(REMARK.search(label) or MEASURE.search(text or label))


def lane_order(names: list[str]) -> list[int] | None:
    """If the names are those of a texel's lanes, in any order, their places in the texel's order."""
    found = [lane for name in names if (lane := LANE.search(name))]
    letters = ["".join(lane.groups("")).lower() for lane in found]
    if len(found) == len(names) and len({lane.string[: lane.start()].strip() for lane in found}) == 1:
        for order in _LANE_ORDERS:
            if sorted(order) == sorted(letters):
                return [letters.index(letter) for letter in order]
    return None
