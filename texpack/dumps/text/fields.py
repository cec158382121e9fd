"""Cuts the form of a line into fields: a label, which may be empty, and the text up to the next label."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache, cached_property

from ..options import MAX_AXES
from .numerals import LENGTH, MARK, REAL, SYNTAX, WHOLE, pattern
from .vocabulary import COORDINATE, LANE, MISSING, is_remark

_PLAIN = r"""\sIRLM,;|"'\[\]{}()"""
WORD = pattern(rf"[^{_PLAIN}]+")
_RUN = pattern(r"""N[\s,;|"']+N""")

# Lines that hold nothing of the user's, and the comment at the end of a line.
_NOTHING = pattern(
    r"\s*(?:```.*|sep=.|(?:>>>|\$|\(gdb\)|\(lldb\)) *|-{9} (?:beginning of|switch to) \w+"
    r"|\[(?:[-=]{10}| *(?:ok|passed|failed|skipped) *)\].*"
    r"|I failed tests?|note: google test .*|\[\[prototype\]\].*)"
)
_COMMENT = pattern(r"(?:(?<![a-z]:)//|(?<!\S)#(?![a-z/0]+[!?]|n/a|#+(?:$|[,;\t])|I *[:=])).*")
_PROMPT = pattern(r"\s*(?:\[ run +\]|>>>?|\(gdb\)|\(lldb\)|in \[I\]:|ps \S*>|\$) [./\\]*[a-z_][^=]*")
_RULE = pattern(r"(?=.*?[-=*_#\u2500-\u257f]{3})[-=+|:*_#\s\u2500-\u257f]+")

_TYPED = r"\b(?:new )?(?:(?:big)?(?:float|double|u?int)[0-9]*(?:clamped)?)?"
_STATED_SIZE = pattern(
    rf"{_TYPED}(?-i:Array)\(I\)(?= *(?:[\[{{,\]]|$))|(?<![^\s:=])\(I,?\)(?= *[\[{{])|\(I(?:, *I)+\)(?= *\[\[)"
    r"|\bsizes=\[[I, ]*\],?|\[ [\w\[]+type\]?\{[I,]*\} \]"
)
_SYNTAX = pattern(
    # What Python's libraries and JavaScript's consoles say about an array.
    r"\b(?:dtype=[\w.<>']+|device='[^']*'|(?:shape|size|strides)=[(\[][I, ]*[)\]]"
    r"|layout=.{1,30}ndim=I|requires_grad=\w+|grad_fn=<\w+>)"
    r"|\b(?:torch\.size|tensorshape)\(\[[I, ]*\]\)|<tf\.tensor:|\bnumpy=|(?<=\))>$|\[,I\]"
    r"|(?<=[)\]]) +(?:(?:torch\.)?(?:b?float|u?int)(?:8|16|32|64)\b *)(?:cpu$|mps$|cuda:I$)?"
    r"|\bbuffer *: +arraybuffer(?:\(I\))?|(?<![^\s,])(?:bytelength|byteoffset|length) *: +I(?= *(?:[,\]]|$))"
    r"|symbol\(symbol\.tostringtag\) *: +\S\w+\S| [\w.-]{1,80}\.m?js:I(?::I)?$"
    r"|(?<=\]) \(I\)(?= \(|$)|\([\w.-]{1,80}, line I\)$"
    # Constructors.
    r"|\[I?\]float(?:32|64)(?=\{)|\bfloat\[I?\](?= \{)"
    rf"|(?:{_TYPED}array(?:\.from|\.?of)?|\b(?:np|numpy|torch|tf)\.\w+|\b(?:tensor|[iu]?vec[234]|(?:float|half)[234]"
    r"|optional|some|ok|simd[234]<\w+>|float\[I?\]))(?=[({]| \[(?!I\] *[=:]))"
)

# The colons in `std::`, in a URL, in a time and in a slice such as `[0, :]` end no label.
_SEPARATOR = pattern(r"=>?|->|(?<!:):(?![:/\\]|[I,: ]{0,20}\] *[=:]|(?<=I:)I:I)")
_INDEX = r"\[ *I(?:(?:\]\[|, *)[I:]){0,7},? *\]|\( *I(?:, *I){0,7} *\)"
_BRACKETED_LABEL = pattern(r"^\s*(?:\[ *[a-z][^\[\],]*\]|\(\w+=I\))(?= +[^\s:=-]| +-[^>])")  # `[tid=3] 1.5`
_INDEX_AT_END = pattern(rf"""(?:{_INDEX}|["']?I["']?) *$""")
_NEXT_ITEM = pattern(r"""[,;](?=[\s"']*\w[^,;)\]]*$)""")
_VALUES = pattern(rf"[{_PLAIN}]*")
# Labels that need no colon: `out[3] 1.5` and `(0, 1) 1.5 2.5`; `gpu 1.5 2.5` and `layer 3 [1.5]`.
_SUBSCRIPT = pattern(rf"\s*(?!\s)[\w. ]{{0,80}}?(?:{_INDEX})(?=[ \t]+N[{_PLAIN}]*$|(?<=\)) *\[[{_PLAIN}]*$)")
_ONLY_WORDS = pattern(r"[^IR\[{(]*(?:\([^IR()]*[a-z][^IR()]*\)[^IR\[{(]*)*(?:I +(?=[\[{(]))?")


class Field:
    """`indices` and `values` count the numbers from the field's first."""

    def __init__(self, label: str, text: str, is_marked: bool = False, is_comment: bool = False) -> None:
        self.label, self.text, self.is_comment = label, text, is_comment
        self.is_marked = is_marked  # by a colon or an equals sign
        self.name = " ".join(re.findall(r"[\w$]+(?:[./-]\w+)*", label))
        self.indent = len(label) - len(label.lstrip())
        self.is_rule = not label and bool(_RULE.fullmatch(text))
        self.word = found[0] if (found := WORD.search(text)) else ""  # the first that is no number
        self.is_prose = bool(label) and not _is_row(text)
        in_label, in_text = ("".join(MARK.findall(part)) for part in (label, text))
        self.count = len(in_label) + len(in_text)
        self.indices = _places(in_label, 0)
        self.mentions = _places(in_text, len(in_label))
        self.values = [] if self.is_prose else self.mentions
        self.is_remark = is_remark(label, text)
        brackets = label + text if is_marked or not self.is_prose else ""
        self.depth = sum(map(brackets.count, "[{(")) - sum(map(brackets.count, "]})"))

    @cached_property
    def as_heading(self) -> Field:
        """The same line as the label of the rows below it."""
        if not self.mentions and not self.word:
            return self
        heading = Field(f"{self.label}{':' * self.is_marked}{self.text}", "")
        heading.is_remark = self.is_remark
        return heading


def _places(marks: str, start: int) -> list[int]:
    return [place for place, mark in enumerate(marks, start) if mark in (WHOLE, REAL)]


def _is_row(text: str) -> bool:
    """Numbers and brackets, or a damaged row. Prose may mention numbers, but not a run of them."""
    if not WORD.search(text):
        return bool(text.strip())
    text = pattern(r"[(\[][I, x]*[)\]]").sub(" x ", text)
    return bool(
        _RUN.search(text) or pattern(r"""(?:^|[,;\t|])[ "]*N[ "]*(?:[,;\t|](?! [a-z])|$)""").search(text)
    )


def fields_of(form: str, words_are_cells: bool) -> list[Field]:
    """`words_are_cells` is for a user who counts columns to skip."""
    if _NOTHING.fullmatch(form) or not form.strip():
        return [Field("", _as_syntax(form))] if MARK.search(form) else []
    if _PROMPT.fullmatch(form):
        return [Field(form, "")]
    comment = None if _RULE.fullmatch(form) else _COMMENT.search(form)
    if comment and not form[: comment.start()].strip():
        return [Field(form, "", is_comment=True)]
    if comment:
        return [*fields_of(form[: comment.start()], words_are_cells), Field(comment[0], "", is_comment=True)]
    form = _BRACKETED_LABEL.sub(lambda found: f"{_SEPARATOR.sub(' ', found[0])}:", form)
    form = _STATED_SIZE.sub(lambda found: f" {LENGTH * len(MARK.findall(found[0]))} ", form)
    form = _SYNTAX.sub(lambda found: f" {_as_syntax(found[0])}", form)
    *chunks, last = [form] if _RULE.fullmatch(form) else _SEPARATOR.split(form)
    if chunks and not pattern(r"\s*==").match(form):
        return _with_lanes_and_coordinates(list(_labelled(chunks, last)))
    return [Field("", form) if words_are_cells and MARK.search(form) else _unmarked(form)]


def _as_syntax(text: str) -> str:
    return SYNTAX * len(MARK.findall(text))


def _unmarked(form: str) -> Field:
    if found := _SUBSCRIPT.match(form):
        return Field(found[0], form[found.end() :])
    if not (word := WORD.search(form)) or _RULE.fullmatch(form) or MISSING.search(form):
        return Field("", form)
    cut = _end_of(_ONLY_WORDS, form)
    if pattern(r"(?<=\w)(?:\[I\]?)+\W*$").match(form, cut):  # subscripts, with nothing after them
        return Field(form, "")
    if word.start() < cut < len(form) and not WORD.search(form, cut):
        return Field(form[:cut], form[cut:])
    is_damaged = _is_row(form) or (form.lstrip().startswith(REAL) and not is_remark("", form))
    return Field("", form) if is_damaged else Field(form, "")


def _end_of(regex: re.Pattern[str], text: str) -> int:
    found = regex.match(text)
    return found.end() if found else 0


def _labelled(chunks: list[str], last: str) -> Iterator[tuple[str, str]]:
    """What lies between two separators is the text of one label, and then the next label."""
    label = chunks[0]
    if pattern(r"N[\s,;|]+R|R[\s,;|]+N|(?:I[\s,;|]+){4}I|^\s*I +I.*\w").search(label):  # no indices
        words = len(label) - _end_of(pattern(r"[^IR\])}]*"), label[::-1])
        if label[words:].strip():
            first = _unmarked(label[:words])
            yield first.label, first.text
            label = label[words:]
    for chunk in chunks[1:]:
        cut = _end_of(_VALUES, chunk)
        if cut == len(chunk) and (index := _INDEX_AT_END.search(chunk, max(cut - 60, 0))):
            cut = index.start()
        elif item := _NEXT_ITEM.search(chunk, cut):
            cut = item.end()
        if chunk[:cut].strip(" \t\"'("):
            yield label, chunk[:cut]
            label = chunk[cut:]
        else:
            label = f"{label}:{chunk}"
    rest = _unmarked(last)
    if rest.label and rest.text.lstrip().startswith(("[", "{")):  # `log: output [1, 2]`
        label, last = f"{label}:{rest.label}", rest.text
    yield label, last


def _with_lanes_and_coordinates(pairs: list[tuple[str, str]]) -> list[Field]:
    """In `gpu: x=0 r=1 g=2`, x is an index, and the lanes share the name before the first."""
    has_w = any(label.strip(" \t\"'").lower() == "w" for label, _ in pairs)
    labelled = cache(lambda label, text: Field(label, text, is_marked=True))  # A line may have thousands.
    fields, before, stem = [], "", ""
    for place, (label, text) in enumerate(pairs, 1):
        label, before = before + label, ""
        is_index = COORDINATE.search(label) and text.strip(" ,;|)") == WHOLE and label.count(WHOLE) < MAX_AXES
        if is_index and place < len(pairs) and not has_w:
            before = f"{label} {text} "
            continue
        if lane := LANE.search(label):
            own = label[: lane.start()]
            if re.search(r"\w", own):
                stem = MARK.sub("", re.sub(r"[\[\]{}()]", " ", own))
            else:
                label = f"{stem} {label}" if stem else label
        fields.append(labelled(label, text))
    return fields
