"""Keeps the arguments of a user's command out of logs and reports, as any of them may be a key."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

HIDDEN = "..."
_LONG_FLAG = re.compile(r"\A--[a-z][a-z_-]*(?:=|\Z)")
_VALUE = re.compile(r"(?:\w=|(?<!\S)-[\w-]+\s+)['\"]?([^\s'\"&;]+)")  # as in a URL, or a script for sh -c
_TOKEN = re.compile(r"\w{6,}")
_SHORTEST = 4  # Hiding a shorter value, such as the 2 of `--threads 2`, would garble every message.


def public_words(words: Sequence[str]) -> list[str]:
    """The part of a command that is safe to print: the program, and the files that follow it."""
    count = next((n for n, word in enumerate(words) if n and not os.path.isfile(word)), len(words))
    return [*words[:count], *([HIDDEN] if words[count:] else [])]


def hide(text: str, words: Sequence[str]) -> str:
    """Redact the arguments from a program's output, including partial and truncated ones."""
    arguments = [_LONG_FLAG.sub("", word) for word in words[1:] if not os.path.isfile(word)]
    values = {*arguments, *(value for argument in arguments for value in _VALUE.findall(argument))}
    for value in sorted(values, key=len, reverse=True):
        if len(value) >= _SHORTEST:
            text = text.replace(value, HIDDEN)
    return _TOKEN.sub(lambda token: HIDDEN if any(token[0] in each for each in arguments) else token[0], text)
