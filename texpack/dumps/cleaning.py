"""Takes away what consoles, compilers and debuggers print around numbers. Every line keeps its number."""

from __future__ import annotations

import re
import unicodedata

from .options import Unreadable

_COLOUR = re.compile(r"\x1b\[[0-9;]{0,20}[A-Za-z]")
_LOOKALIKES = {0x2212: "-", 0x2013: "-", 0x201C: '"', 0x201D: '"'}
_INVISIBLE = dict.fromkeys((0xFEFF, 0x200B, 0x200E, 0x200F, 0x1A))
_COMMENT = re.compile(
    r"/\*.*?(?:\*/|\Z)|//[^\n]*|(?<!\.)#(?![A-Z/0]+[!?]|N/A)[^\n]*|^```[^\n]*|\Asep=.$",
    re.DOTALL | re.MULTILINE,
)
_ELISION = re.compile(r"\.\.\.|\N{HORIZONTAL ELLIPSIS}")
_REPEAT = re.compile(r"([^\s,{]{1,40}) <repeats ([0-9]{1,9}) times>")
_ANNOTATION = re.compile(
    r"\b(?:dtype|device|shape|size|requires_grad|grad_fn)=(?:\([^()\n]{0,80}\)|[^\s,()]{1,80})"
    r"|\bbuffer: ArrayBuffer\([0-9]+\)|\b(?:byteLength|byteOffset|length): [0-9]+"
    r"|Symbol\(Symbol\.toStringTag\): \S\w+\S"
)
_STATED_COUNT = re.compile(r"(?:\b\w{0,20}Array|^ *)\(([0-9]{1,12})\) *(?=\[|\Z)", re.MULTILINE)
_DECLARED_SIZES = re.compile(r"(?<=\w) ?(?:\[[^\[\]\n]{0,40}\]){1,9}(?= *=)")
_CONSTRUCTOR = re.compile(
    r"\b(?:new )?(?:\w{0,20}Array(?:\.from|\.of|Of)?|"
    r"(?:np\.|numpy\.|torch\.)?(?:array|tensor)|[iu]?vec[234]|(?:float|half)[234]) ?(?=[(\[{])"
)
_SCALAR = re.compile(r"\bnp\.\w{1,8}\(([^()\n]{1,40})\)|([-+]?nan)\(\w{0,12}\)", re.IGNORECASE)
_INDEX_KEY = re.compile(r"""(?<![\w.:])(?<![A-Za-z] )["']?([0-9]{1,9})["']?:(?=\s|-?[0-9.]+\s*[,}])""")
_LABEL = re.compile(r":(?=\s|[\[{(]|$)|=")
_SIZE_LABEL = re.compile(r"\b(?:shape|dims|size|extent|width|height|count)\s*$", re.IGNORECASE)
_MAX_REPEATED = 1 << 24


def clean(text: str) -> tuple[str, int | None]:
    """The numbers with their separators and brackets, and how many items the text says that it has."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if re.fullmatch(r"[-+0-9eE.,;\s\[\]]*", text) is None:
        text = _COLOUR.sub("", unicodedata.normalize("NFKC", text)).translate(_LOOKALIKES | _INVISIBLE)
        text = _COMMENT.sub(lambda comment: " " + "\n" * comment[0].count("\n"), text)
        counts = _STATED_COUNT.findall(text)
        text = _unwrapped(text)
        for pattern in (_ANNOTATION, _STATED_COUNT, _DECLARED_SIZES, _CONSTRUCTOR):
            text = pattern.sub(" ", text)
        text = _SCALAR.sub(lambda match: match[1] or match[2], text)
        return _without_labels(_expanded(text)), int(counts[0]) if len(counts) == 1 else None
    return text, None


def refuse_elision(word: str) -> None:
    if _ELISION.search(word):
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
    if sum(int(count) for _, count in _REPEAT.findall(text)) > _MAX_REPEATED:
        raise Unreadable(f"repeats more than {_MAX_REPEATED} values, the limit")
    return _REPEAT.sub(lambda match: ", ".join([match[1]] * int(match[2])), text)


def _without_labels(text: str) -> str:
    keys = _INDEX_KEY.findall(text)
    if keys == [str(index) for index in range(len(keys))]:
        text = _INDEX_KEY.sub(" ", text)
    return "\n".join(map(_without_label, text.split("\n")))


def _without_label(line: str) -> str:
    """`out = ` and `12:00:01 I/tag: ` go. A line whose labels stand between numbers stays, and is refused."""
    *labels, rest = _LABEL.split(line)
    if any(re.search(r"(?<![\w:.])-?[0-9]", label) for label in labels[1:]) or re.search(
        r"[\[({]\s*-?[0-9][^\])}]*$", labels[0][-200:] if labels else ""
    ):
        return line
    if labels and _SIZE_LABEL.search(labels[-1]) and not re.search(r"[\[{(]", "".join(labels)):
        return "title"
    # `layer: 4` on its own is a remark. With the label left on, it counts as a title or is refused.
    if labels and re.fullmatch(r"\s*[0-9]+\s*", rest):
        return line
    return "".join(re.findall(r"[\[\]{}()]", "".join(labels))) + rest  # so that brackets still balance
