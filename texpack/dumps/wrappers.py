"""What loggers, consoles, compilers and debuggers print around numbers. Every line keeps its number."""

from __future__ import annotations

import re
import unicodedata
from typing import NamedTuple

from .options import Unreadable

# Names that people give to the two sides of a comparison.
REFERENCE = re.compile(r"(?<![a-z])(?:cpu|expected|want(?:ed)?|ref(?:erence)?|golden)(?![a-z])", re.I)
TESTED = re.compile(r"(?<![a-z])(?:gpu|actual|got)(?![a-z])", re.I)
SIDE = re.compile(f"{REFERENCE.pattern}|{TESTED.pattern}", re.I)

_COLOUR = re.compile(r"\x1b\[[0-9;]{0,20}[A-Za-z]")
_LOOKALIKES = {0x2212: "-", 0x2013: "-", 0x201C: '"', 0x201D: '"', 0x2502: "|", 0x2503: "|", 0x2192: ":"}
_INVISIBLE = dict.fromkeys((0xFEFF, 0x200B, 0x200E, 0x200F, 0x1A))

# Text with no wrapper. The exceptions are a label as in `[3] 1.5`, a title, and od's offsets.
_PLAIN = re.compile(r"[-+0-9eE.,;\s\[\]]*")
_NOT_SO_PLAIN = re.compile(r"\n *(?:\[[0-9]+,?\][ \t]+[-+.0-9]|[0-9]{4}-[0-9]|---|0{6}|[eE])")

_DATE = r"[0-9]{2,4}(?:[-/][0-9]{2}){1,2}"
_TIME = rf"(?:{_DATE}[ T])?[0-9]{{1,2}}:[0-9]{{2}}:[0-9]{{2,10}}(?:[.,][0-9]+)?(?:Z|[-+][0-9:]{{4,5}})?"
_EPOCH = r"1[0-9]{9}(?:\.?[0-9]{3,9})?"
_UPTIME = rf"(?:\[ *[0-9]+\.[0-9]+\]|{_EPOCH})(?= [A-Za-z]\w*:)"
_LEVEL = r"(?:TRACE|VERBOSE|DEBUG|INFO|LOG|WARN(?:ING)?|ERROR)"
_TAG = r"\[(?!(?i:nan|inf|infinity|null|none)\])(?P<tag>[A-Za-z][\w.-]{0,40})\](?= *\S)"
_FILE = r"VM[0-9]+|\(index\)|[\w./-]{1,200}\.(?:m?js|ts|html|c|cc|cpp|cu|h|hpp|mm|py)"
_SOURCE = rf"(?P<source>(?:{_FILE}):[0-9]+)(?::[0-9]+)?"
_LOG_PREFIXES = [
    re.compile(rf" *{pattern}")
    for pattern in (
        # Android Studio, where the process and the package may be hidden.
        rf"{_TIME} +(?:[0-9]+-[0-9]+ +)?(?P<tag>[^\s0-9].{{0,40}}?) +(?:\S+ +)?[VDIWEFA](?:  |$)",
        # logcat, and its older forms.
        rf"(?:{_TIME}|{_EPOCH})(?: +[0-9]+){{2,3}} [VDIWEFA] (?P<tag>[^:]{{0,80}}?) *:",
        rf"(?:{_TIME} +(?:[0-9]+-[0-9]+/\S+ )?)?[VDIWEFA]/(?P<tag>[^:(]{{1,80}}?) *(?:\( *[0-9]+\))?:",
        rf"(?:[IWEF][0-9]{{4,8}} {_TIME} +\w+|{_TIME}: [IWEF]) {_SOURCE}\]",  # glog, TensorFlow
        rf"{_TIME} (?P<tag>[\w.-]+)\[[0-9]+:\w+\]",  # NSLog
        r"0x[0-9a-f]{4,16}(?: <(?P<tag>[^<>+]{1,80})(?:\+[0-9]+)?>)?:",  # a debugger's address
        rf"{_LEVEL}:(?P<tag>[A-Za-z_][\w.]*):",  # Python's logging
        rf"{_TIME} - (?P<tag>[\w.]+) - {_LEVEL} - ",
        # Any mix of these, or none.
        rf"(?:(?:{_TIME}|\[{_TIME}\]|{_UPTIME}|{_LEVEL}|\[ *(?i:{_LEVEL}) *\]|{_TAG})"
        rf"(?::? +(?:[-|] )?|(?<=\])))*(?:{_SOURCE}:? )?",
    )
]

# Text that has lost values or their order, and the way to print it whole.
_SPOILED = {
    r"^ *[0-9.]+(?:e[-+][0-9]+)? \*$": (
        "is scaled by a common factor and rounded. Print it with MATLAB's mat2str, or save it as CSV"
    ),
    r"^ *Columns? [0-9]+ (?:through|to|and) [0-9]|\(:,:,[0-9,]+\) =|^  .* \\\n0 ": (
        "is a matrix printed in several blocks. Print each row on one line, or save it as CSV"
    ),
    r'^""\n.*[0-9]': "has an empty cell on line {line}",  # pandas' NaN in a single column
    r"\bchatty\b.{0,200}(?:identical|expire) [0-9]+ line": (
        "lacks lines that logcat left out, at line {line}. Log an index with each line"
    ),
    r"^[0-9a-f]{6,8} .*\n\*$": "lacks the repeated lines that '*' stands for. Print them with od -v",
}
_HEX_DUMP = re.compile(
    r"\s*(?:0{6,8}:?  ?(?:[0-9a-f]{2}){1,4} (?:[0-9a-f]{2}){1,4}(?![\w.])|(?:[0-9a-f]{2}){12,}$)",
    re.MULTILINE,
)
_RULE = r"(?=.*?[-=*_#\u2500-\u257f]{3})[-=+|:*_# \u2500-\u257f]+$"
_COMMENT = re.compile(
    r"/\*(?s:.*?)\*/|(?<![A-Za-z]:)//.*|^ *```.*|\Asep=.$|^-{9} (?:beginning of|switch to) \w+$"
    # Not `#3`, nor a spreadsheet's `#N/A`, `#NUM!` and `####`.
    r"|(?:^ *#(?![0-9]+ *[:=])|(?<![A-Za-z.#])#(?![0-9]))(?![A-Z/0]+[!?]|N/A|##+(?:$|[,;\t])).*"
    r"|^(?:>>>|\(gdb\)|\(lldb\)) *$"  # an empty prompt
    rf"|^(?<![0-9]\n){_RULE}|^{_RULE}(?!\n *[-+.0-9])",  # Between numbers, it may stand for one.
    re.MULTILINE,
)
_COMMAND = re.compile(
    r"^ *(?:>>>?|\(gdb\)|\(lldb\)|In \[[0-9]+\]:|PS \S*>|\$) [./\\]*[A-Za-z_][^=\n]*$", re.MULTILINE
)
# Copying from Chrome breaks the lines of an expanded array, and the header of a table.
_CHROME_ITEM = re.compile(r"^[ \t]*(\S+)[ \t]*\n[ \t]*:[ \t]*\n(.*)", re.MULTILINE)
_CHROME_HEADER = re.compile(r"^\(index\)(?:[ \t\n]{1,4}\w+\b)+?(?=[ \t\n]{0,4}\n0\t)", re.MULTILINE)
_STATED_COUNT = re.compile(
    r"\b\w{0,20}Array\(([0-9]{1,12})\) *(?=[\[{]|$)|(?<![^\s:])\(([0-9]{1,12})\) *(?=[\[{]|\Z)", re.MULTILINE
)
_ANNOTATION = re.compile(
    r"\b(?:dtype|device|shape|size|requires_grad|grad_fn)="
    r"(?:\([^()\n]{0,80}\)|\[[0-9, ]*\]|[^\s,()\[\]]{1,80})"
    r"|\bbuffer: +ArrayBuffer(?:\([0-9]+\))?|\b(?:byteLength|byteOffset|length): +[0-9]+"
    r"|Symbol\(Symbol\.toStringTag\): +\S\w+\S|\[\[Prototype\]\]: +\w+(?:\(0\))?"
    r"|\b(?:torch\.Size|TensorShape)\(\[[0-9, ]*\]\)|\[ \w+Type\{[0-9,]*\} \]|\[,[0-9]+\]"
    r"|<tf\.Tensor:|(?<=\))>$| [\w.-]{1,80}\.m?js:[0-9]+(?::[0-9]+)?$",
    re.MULTILINE,
)
_CONSTRUCTOR = re.compile(
    r"\b(?:new )?(?:\w{0,20}Array(?:\.from|\.of|Of)?|(?:np\.|numpy\.|torch\.|tf\.)?(?:array|[tT]ensor)"
    r"|[iu]?vec[234]|(?:float|half)[234]|SIMD[234]<\w+>|float\[[0-9]*\]) ?(?=[({]|\[(?![0-9]+\] *[=:]))"
)
_CALL = re.compile(
    r"\b(?:new |np\.|numpy\.|torch\.|tf\.)?(?:array|[tT]ensor|\w{0,20}Array(?:\.from)?)\((\s*\[[^()]*)\)"
)
_SCALAR = re.compile(r"\b(?:np\.\w{1,8}|tensor)\(([^()\[\n]{1,40})\)|(nan)\(\w{0,12}\)", re.IGNORECASE)
_REPEAT = re.compile(r"(\{[^{}\n]{1,200}\}|[^\s,{}]{1,40}) <repeats ([0-9]{1,9}) times>")
_MAX_REPEATED = 1 << 24


def normalise(text: str) -> str:
    """Without colours, and with ASCII for what looks like it."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return _COLOUR.sub("", unicodedata.normalize("NFKC", text)).translate(_LOOKALIKES | _INVISIBLE)


def is_plain(text: str) -> bool:
    return bool(_PLAIN.fullmatch(text)) and not _NOT_SO_PLAIN.search("\n" + text)


def refuse_spoiled(text: str) -> None:
    if _HEX_DUMP.match(text):
        raise Unreadable("is a hex dump", "Give the binary file, or turn it back with xxd -r or xxd -r -p")
    if is_plain(text):
        return
    for pattern, problem in _SPOILED.items():
        if found := re.search(pattern, text, re.MULTILINE):
            raise Unreadable(problem.format(line=text.count("\n", 0, found.start()) + 1))


class Log(NamedTuple):
    """What a line's prefix says. A line without one goes on from the line above."""

    tag: str = ""
    source: str = ""  # the file and line that printed it
    has_prefix: bool = False


def split_logs(text: str) -> tuple[list[Log], str]:
    """The prefix of each line, and the text without them."""
    logs, messages, log = [], [], Log()
    for line in text.split("\n"):
        matches = () if _PLAIN.fullmatch(line) else (prefix.match(line) for prefix in _LOG_PREFIXES)
        found = next(filter(None, matches), None)
        if found and found[0].strip():
            parts = found.groupdict("")
            log, line = Log(parts.get("tag", ""), parts.get("source", ""), True), line[found.end() :]
        elif log.has_prefix:
            log = log._replace(has_prefix=False)
        logs.append(log)
        messages.append(line)
    return logs, "\n".join(messages)


def unwrap(text: str) -> tuple[str, list[int]]:
    """Without comments and the syntax around arrays, and the lengths that those arrays state."""
    text = _COMMENT.sub(_in_place_of_comment, text)
    text = _COMMAND.sub(lambda found: re.sub(r"[\W0-9]", " ", found[0]), text)  # Its words are a heading.
    text = _CHROME_ITEM.sub(r"\1: \2\n\n", text)
    text = _CHROME_HEADER.sub(lambda found: "\n" * found[0].count("\n") + "\t".join(found[0].split()), text)
    if re.match(r"\s*0{6,8} ", text) and re.search(r"\n[0-9a-f]{6,8}\s*\Z", text[-100:]):  # od's offsets
        text = re.sub(r"^[0-9a-f]{6,8}\b", "", text, flags=re.MULTILINE)
    text = _SCALAR.sub(lambda found: found[1] or found[2], _ANNOTATION.sub(" ", text))
    counts = [int(typed or plain) for typed, plain in _STATED_COUNT.findall(text)]
    text = _CONSTRUCTOR.sub(" ", _CALL.sub(r" \1", _STATED_COUNT.sub(" ", text)))
    return _expanded(text) if "<repeats" in text else text, counts


def _in_place_of_comment(comment: re.Match[str]) -> str:
    """A line such as `# gpu` heads a series."""
    starts_line = comment.start() == 0 or comment.string[comment.start() - 1] == "\n"
    found = SIDE.search(comment[0]) if starts_line and "\n" not in comment[0] else None
    return f"{found[0]}:" if found else " " + "\n" * comment[0].count("\n")


def _expanded(text: str) -> str:
    """gdb's `0 <repeats 12 times>`."""
    if sum(int(count) * (item.count(",") + 1) for item, count in _REPEAT.findall(text)) > _MAX_REPEATED:
        raise Unreadable(f"repeats more than {_MAX_REPEATED} values, the limit")
    return _REPEAT.sub(lambda match: ", ".join([match[1]] * int(match[2])), text)
