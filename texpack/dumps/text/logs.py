"""The prefixes that loggers put before each line."""

from __future__ import annotations

import re
from functools import cache
from typing import NamedTuple

_DATE = r"[0-9]{2,4}(?:[-/][0-9]{2}){1,2}"
_TIME = rf"(?:{_DATE}[ T])?[0-9]{{1,2}}:[0-9]{{2}}:[0-9]{{2,10}}(?:[.,][0-9]+)?(?:Z|[-+][0-9:]{{4,5}})?"
_EPOCH = r"[0-9]{10}(?:\.?[0-9]{3,9})?"
# `[ 12.345]`, unless it is a column's cell among others like it.
_UPTIME = r"\[ *[0-9]+\.[0-9]+ ?m?s?\](?=:? *(?!\[ *[-+.0-9eE]+ *\])[^\s,\]])"
_LEVEL = r"TRACE|VERBOSE|DEBUG|INFO|LOG|WARN(?:ING)?"
_TAG = r"(?!\[(?i:nan|inf|infinity|null|none)\])(\[[A-Za-z][\w.-]{0,40}\])"
_FILE = r"VM[0-9]+|\(index\)|[\w./-]{1,200}\.(?:m?js|ts|html|c|cc|cpp|cu|h|hpp|mm?|py|rs|go|java|kt|cs|swift)"
_SOURCE = rf"(?P<source>(?:{_FILE}):[0-9]+)(?::[0-9]+)?"
# Each has at most one group, its tag. What is left of the line may start with its source.
_DIALECTS = (
    rf"(?:{_TIME}|{_EPOCH})(?: +[0-9]+){{2,3}} [VDIWEFA] ([^:\n]{{0,80}}):",  # logcat
    rf"(?:{_TIME} +(?:[0-9]+-[0-9]+/\S+ )?)?[VDIWEFA]/([^:(]{{1,80}})(?:\( *[0-9]+\))?:",  # its older forms
    rf"{_TIME} +(?:[0-9]+-[0-9]+ +)?([^\s0-9\[]\S*) +(?:\S+ +)?[VDIWEFA](?:  |$)",  # Android Studio
    rf"[IWEF][0-9]{{4,8}} {_TIME} +\w+ |{_TIME}: [IWEF] ",  # glog, TensorFlow
    rf"[DIWEF] {_TIME} (executorch):",
    rf"\[{_TIME} +(?:{_LEVEL}|ERROR) +([\w:]+)\]",  # Rust's env_logger
    rf"{_TIME} ([\w.-]+)\[[0-9]+:\w+\]",  # NSLog
    rf"[A-Z][a-z]{{2}} +[0-9]+ {_TIME} \S+ ([\w.-]+)(?:\[[0-9]+\])?:",  # syslog
    r"0x[0-9a-f]{4,16}(?: <([^<>+]{1,80})(?:\+[0-9]+)?>)?:",  # a debugger's address
    rf"(?:{_LEVEL}|ERROR):([A-Za-z_][\w.]*):|{_TIME} - ([\w.]+) - (?:{_LEVEL}|ERROR) - ",  # Python's logging
    # Any mix of these, or none.
    rf"{_DATE}(?: [0-9]{{2}}:[0-9]{{2}})? *$|(?:(?:{_TIME}|\[{_TIME}\]|{_UPTIME}|{_EPOCH}(?= [A-Za-z]\w*:)"
    rf"|{_LEVEL}|\[ *(?i:{_LEVEL}) *\]|{_TAG})(?::? (?:[-|] )?|(?<=\])))*",
)
_PREFIX = re.compile(rf" *(?:{'|'.join(_DIALECTS)})(?:\[?{_SOURCE}[\]:]?(?: |$))?")
_WARNING = re.compile(r"(?<![\w./-])(?:(?i:warn(?:ing)?|error)(?![\w.])|[WEF](?=/|0{4}| |$))")

_AS_ZEROS = str.maketrans("123456789", "0" * 9)


class Log(NamedTuple):
    tag: str = ""
    source: str = ""  # the file and line that printed it
    is_warning: bool = False  # or of a graver level


def split_logs(text: str) -> tuple[list[Log], str]:
    """What the prefix of each line says, and the text without them."""
    logs, messages, log = [], [], Log()
    # Lines that differ only in their digits have their prefixes in the same place.
    places, log_of = cache(_prefix_in), cache(lambda tag, *others: Log(tag.strip(), *others))
    for line, outline in zip(text.split("\n"), text.translate(_AS_ZEROS).split("\n"), strict=True):
        if found := places(outline):
            end, tag, source, is_warning = found
            log, line = log_of(line[tag], line[source], is_warning), line[end:]
        logs.append(log)
        messages.append(line)
    return logs, "\n".join(messages)


def _prefix_in(line: str) -> tuple[int, slice, slice, bool] | None:
    """Its end, and the fields of a `Log`. None for a line that goes on from the one above."""
    found = _PREFIX.match(line)
    if found and found[0].strip():
        tag = next((group for group in range(1, _PREFIX.groups) if found[group]), None)
        places = slice(*found.span(tag)) if tag else slice(0), slice(*found.span("source"))
        return found.end(), *places, _WARNING.search(found[0]) is not None
    starts_afresh = line[:1].isalpha() and not line.lower().startswith(("nan", "inf"))
    return (0, slice(0), slice(0), False) if starts_afresh else None
