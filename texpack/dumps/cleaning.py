"""Takes away what consoles, compilers and debuggers print around numbers. Every line keeps its number."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter

from .options import Unreadable

_COLOUR = re.compile(r"\x1b\[[0-9;]{0,20}[A-Za-z]")
_LOOKALIKES = {0x2212: "-", 0x2013: "-", 0x201C: '"', 0x201D: '"'}
_INVISIBLE = dict.fromkeys((0xFEFF, 0x200B, 0x200E, 0x200F, 0x1A))
_COMMENT = re.compile(
    r"/\*.*?(?:\*/|\Z)|//[^\n]*|(?<!\.)#(?![A-Z/0]+[!?]|N/A)[^\n]*|^```[^\n]*|\Asep=.$",
    re.DOTALL | re.MULTILINE,
)
_REPEAT = re.compile(r"(\{[^{}\n]{1,200}\}|[^\s,{}]{1,40}) <repeats ([0-9]{1,9}) times>")
# A log's level, a console's source line, and the names of lanes.
_TAG = re.compile(
    r"^ *(?:\[[A-Z]{3,8}\]|(?:VM[0-9]+|[\w.-]{1,80}\.m?js):[0-9]+ )|\b[rgbaRGBA]=(?=\S)", re.MULTILINE
)
_SUBSCRIPT = re.compile(r"^ *\w{0,40}\[([0-9]{1,9})\] *[=:]? *(?=[-+.\w])", re.MULTILINE)
_ANNOTATION = re.compile(
    r"\b(?:dtype|device|shape|size|requires_grad|grad_fn)=(?:\([^()\n]{0,80}\)|[^\s,()]{1,80})"
    r"|\bbuffer: ArrayBuffer\([0-9]+\)|\b(?:byteLength|byteOffset|length): [0-9]+"
    r"|Symbol\(Symbol\.toStringTag\): \S\w+\S"
)
_STATED_COUNT = re.compile(r"(?:\b\w{0,20}Array|^ *)\(([0-9]{1,12})\) *(?=[\[{]|\Z)", re.MULTILINE)
_DECLARED_SIZES = re.compile(r"(?<=\w) ?(?:\[[^\[\]\n]{0,40}\]){1,9}(?= *=)")
_CONSTRUCTOR = re.compile(
    r"\b(?:new )?(?:\w{0,20}Array(?:\.from|\.of|Of)?|"
    r"(?:np\.|numpy\.|torch\.)?(?:array|tensor)|[iu]?vec[234]|(?:float|half)[234]) ?(?=[(\[{])"
)
_SCALAR = re.compile(r"\bnp\.\w{1,8}\(([^()\n]{1,40})\)|([-+]?nan)\(\w{0,12}\)", re.IGNORECASE)
_INDEX_KEY = re.compile(r"""(?<![\w.:])(?<![A-Za-z] )["']?([0-9]{1,9})["']?:(?=\s|-?[0-9.]+\s*[,}])""")
_LABEL = re.compile(r":(?=\s|[\[{(]|$)|=")
_SIZE_LABEL = re.compile(r"\b(?:shape|dims|size|extent|width|height|count)\"?\s*$", re.IGNORECASE)
_MAX_REPEATED = 1 << 24


def clean(text: str) -> tuple[str, int | None]:
    """The numbers with their separators and brackets, and how many items the text says that it has."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if re.fullmatch(r"[-+0-9eE.,;\s\[\]]*", text) is None or "] " in text[:80]:
        text = _COLOUR.sub("", unicodedata.normalize("NFKC", text)).translate(_LOOKALIKES | _INVISIBLE)
        text = _COMMENT.sub(lambda comment: " " + "\n" * comment[0].count("\n"), text)
        text = _without_indices(_TAG.sub(" ", text), _SUBSCRIPT)
        counts = _STATED_COUNT.findall(text)
        text = _unwrapped(text)
        for pattern in (_ANNOTATION, _STATED_COUNT, _DECLARED_SIZES, _CONSTRUCTOR):
            text = pattern.sub(" ", text)
        text = _SCALAR.sub(lambda match: match[1] or match[2], text)
        return _without_labels(_expanded(text)), int(counts[0]) if len(counts) == 1 else None
    return text, None


def refuse_elision(word: str) -> None:
    if "..." in word:  # Cleaning has spelled out the one-character form.
        raise Unreadable(
            "is abbreviated with '...', so values are missing. Print all of them, for example with "
            "JSON.stringify(Array.from(a)) or numpy.save"
        )


def _unwrapped(text: str) -> str:
    """The round brackets of `array([...])` are no axis."""
    text, calls = re.subn(r"\b(array|tensor|\w{0,20}Array(?:\.from)?)\((?=\s*\[)", r"\1 ", text, count=1)
    end = text.rfind(")")
    return text[:end] + text[end + 1 :] if calls and end > text.rfind("]") else text


def _expanded(text: str) -> str:
    """gdb's `0 <repeats 12 times>`."""
    if "<repeats" not in text:
        return text
    if sum(int(count) * (item.count(",") + 1) for item, count in _REPEAT.findall(text)) > _MAX_REPEATED:
        raise Unreadable(f"repeats more than {_MAX_REPEATED} values, the limit")
    return _REPEAT.sub(lambda match: ", ".join([match[1]] * int(match[2])), text)


def _without_indices(text: str, pattern: re.Pattern[str]) -> str:
    """They must count from 0, or they may be data."""
    found = pattern.findall(text)
    return pattern.sub(" ", text) if found == [str(index) for index in range(len(found))] else text


def _without_labels(text: str) -> str:
    """A number on its own under a label that no data has, such as `scale: 0.5`, is a remark."""
    text = _without_indices(text, _INDEX_KEY)
    if not _LABEL.search(text):
        return text
    lines = [_split_label(line) for line in text.split("\n")]
    with_lists = {
        stem for stem, rest in lines if re.search(r"[0-9][.fu]*[\s,;]+[-+.0-9]|[\[{(]\s*(?:[-+.0-9]|$)", rest)
    }
    with_numbers = Counter(stem for stem, rest in lines if re.search("[0-9]", rest))
    of_data = {"", *(with_lists or [stem for stem, _ in with_numbers.most_common(1)])}
    return "\n".join(rest if stem in of_data else brackets_in(rest) for stem, rest in lines)


def _split_label(line: str) -> tuple[str, str]:
    """The letters of a label such as `out = ` or `12:00:01 I/tag: `, and what follows it.

    A line whose labels stand between numbers keeps them, and is refused.
    """
    *labels, rest = _LABEL.split(line)
    if not labels or re.search(r"[\[({]\s*-?[0-9][^\])}]*$", labels[0][-200:]):
        return "", line
    if _SIZE_LABEL.search(labels[-1]):
        return "", brackets_in(line)
    if any(re.search(r"(?<![\w:.])-?[0-9]", label) for label in labels[1:]):
        return "", line
    label = "".join(labels)
    return re.sub(r"[\W0-9]", "", label), brackets_in(label) + rest


def brackets_in(text: str) -> str:
    """What is dropped leaves these behind, so that they still balance."""
    return "".join(re.findall(r"[\[\]{}()]", text))
