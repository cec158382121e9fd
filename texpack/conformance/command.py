"""CommandTarget: a program in any language that packs and unpacks.

docs/guides/engines.md has the protocol.
"""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from .._support.processes import Child, NoAnswer
from .._support.vocabulary import command_line
from ..debug.checking import compare, first_mismatches
from ..errors import InputError, Unsupported
from ..failures.json_forms import from_base64, plan_to_json, to_base64
from ..judging.rules import Rules
from ..layouts.folding import folded, unfolded
from ..layouts.planning import Plan
from ..reference.packing import encode, memory_of
from ..storage import Array, cast
from .cases.case import Case, Failure, Sample, expect_tensor, expect_values, soiled
from .runner import Result, judge

PROTOCOL = 1
DEFAULT_TIMEOUT = 10.0
# Past these, starting the program yet again would cost time and show nothing new.
MAX_HANGS, MAX_RESTARTS_IN_A_ROW = 5, 50
_IS_WINDOWS = os.name == "nt"  # There a backslash is part of a path, and no escape.

# A command's arguments are kept out of logs and reports, as any of them may be a key.
_HIDDEN = "..."
_LONG_FLAG = re.compile(r"\A--[a-z][a-z_-]*(?:=|\Z)")
_VALUE = re.compile(r"(?:\w=|(?<!\S)-[\w-]+\s+)['\"]?([^\s'\"&;]+)")  # as in a URL, or a script for sh -c
_TOKEN = re.compile(r"\w{6,}")
_SHORTEST = 4  # Hiding a shorter value, such as the 2 of `--threads 2`, would garble every message.


class CommandTarget:
    name = "command"
    version = f"protocol {PROTOCOL}"

    def __init__(self, command: str, timeout: float = DEFAULT_TIMEOUT) -> None:
        self._words, self.timeout = _words(command), timeout
        self.renderer = command_line(*_public_words(self._words))
        self._child: Child | None = Child(self._words)
        self._requests = self._hangs = self._restarts = 0
        self.is_given_up = False
        self.settings: dict[str, object] = {}

    def run(self, cases: Iterable[Case]) -> Iterator[Result]:
        for case in cases:
            assert case.sample is not None
            yield judge(case, partial(self._check, case.sample))

    def __enter__(self) -> CommandTarget:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._child and (complaint := self._child.close()) and self._requests:
            print(f"texpack: at the end of its input the program {self._hide(complaint)}", file=sys.stderr)

    def _hide(self, said: object) -> str:
        """Redact the command's arguments from the program's output."""
        return _redact(str(said), self._words)

    def _check(self, sample: Sample) -> None:
        plan, tensor = unfolded(sample.plan), sample.tensor()  # The program holds a buffer as it is.
        if plan.layout.blocks:
            got = self._ask("unpack", memory_of(encode(tensor, plan), plan), tensor, plan)
            expect_values(got.reshape(plan.shape) if got.size == plan.size else got, tensor, plan)
            return
        if sample.direction == "unpack":
            got = self._ask("unpack", memory_of(soiled(encode(tensor, plan), plan), plan), tensor, plan)
            expect_tensor("unpack", got.reshape(plan.shape) if got.size == plan.size else got, tensor, plan)
            return
        texels = self._ask("pack", tensor, memory_of(encode(tensor, plan), plan), plan)
        comparison = compare(texels, tensor, plan, Rules(), may_refold=False)
        if comparison.slots is None:
            raise Failure(f"pack: {comparison.size_problem}", comparison, "size")
        if wrong := np.count_nonzero(comparison.slots.wrong):
            first = first_mismatches(comparison, comparison.slots.wrong, 1)[0]
            raise Failure(f"pack: {wrong} wrong, the first at {first}", comparison)

    def _ask(self, operation: str, data: Array, wanted: Array, plan: Plan) -> Array:
        if self._hangs >= MAX_HANGS or self._restarts >= MAX_RESTARTS_IN_A_ROW:
            self.is_given_up = True
            why = (
                f"hung {MAX_HANGS} times"
                if self._hangs >= MAX_HANGS
                else f"failed to answer {MAX_RESTARTS_IN_A_ROW} times in a row"
            )
            raise Unsupported(f"not run: texpack gave the program up, as it had {why}")
        self._requests += 1
        request = {
            "protocol": PROTOCOL,
            "id": self._requests,
            "op": operation,
            **plan_to_json(folded(plan)),  # Protocol 1 gives a buffer the extent of its texture.
            "data": to_base64(data),
        }
        child = self._child = self._child or Child(self._words)
        try:
            line = child.ask(json.dumps(request).encode(), self.timeout)
            try:
                reply = self._parse(line, wanted)
            except (OverflowError, RecursionError, TypeError, ValueError) as error:
                start = self._hide(line[:1000].decode(errors="replace")).encode()[:80].strip()
                raise child.fail("garbled_reply", f"The reply {start!r} is garbled: {error}") from None
        except NoAnswer as error:
            self._child = None
            self._hangs += error.kind == "timeout"
            self._restarts += 1
            raise Failure(f"{operation}: {self._hide(error)}", kind=error.kind) from None
        self._restarts = 0
        if "skip" in reply:
            raise Unsupported(self._hide(reply["skip"])[:300])
        if "error" in reply:
            raise Failure(
                f"{operation}: the program reports: {self._hide(reply['error'])[:2000]}", kind="raised"
            )
        for side in ("width", "height", "layers"):
            if reply.get(side, request[side]) != request[side]:
                size = self._hide(repr(reply[side]))[:40]
                raise Failure(
                    f"extent: the program's {side} is {size}, the layout's {request[side]}", kind="extent"
                )
        values: Array = reply["data"]
        return values

    def _parse(self, line: bytes, wanted: Array) -> dict[str, Any]:
        reply = json.loads(line)
        if not isinstance(reply, dict) or reply.get("id") != self._requests:
            raise ValueError(f'it is not an object with "id": {self._requests}')
        reply = {name: value for name, value in reply.items() if value or name == "data"}
        if not reply.keys() & {"skip", "error"}:
            data = reply.get("data")
            if not isinstance(data, str | list):
                raise ValueError('it has no "data", "skip" or "error"')
            reply["data"] = (
                from_base64(data, wanted.dtype) if isinstance(data, str) else _from_numbers(data, wanted)
            )
        return reply


def _from_numbers(numbers: list[Any], wanted: Array) -> Array:
    given = np.array(numbers, np.float64).reshape(-1)  # null becomes NaN
    values = cast(given, wanted.dtype)
    if wanted.dtype.kind != "f" and (values != given).any():
        raise ValueError(f"it has numbers that {wanted.dtype} cannot hold")
    if values.size != wanted.size or wanted.dtype.kind != "f":
        return values
    # JSON has no infinity and no NaN's payload, and JavaScript writes -0 as 0.
    right = wanted.ravel()
    with np.errstate(all="ignore"):
        return np.where((values == right) | (np.isnan(values) & ~np.isfinite(right)), right, values)


def _words(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", "" if _IS_WINDOWS else "\\"
    try:
        words = list(lexer)
    except ValueError as error:
        raise InputError(f"Cannot read the command: {error}.") from None
    if not words or not shutil.which(words[0]):
        program = re.sub(r"([=\s]).*", rf"\1{_HIDDEN}", words[0] if words else "", flags=re.DOTALL)
        raise InputError(
            f"The command {program!r} does not exist or cannot be run. "
            "No shell is used: for `cd`, pipes or variables, write sh -c '...'."
        )
    return words


def _public_words(words: Sequence[str]) -> list[str]:
    """The part of a command that is safe to print: the program, and the files that follow it."""
    count = next((n for n, word in enumerate(words) if n and not os.path.isfile(word)), len(words))
    return [*words[:count], *([_HIDDEN] if words[count:] else [])]


def _redact(text: str, words: Sequence[str]) -> str:
    """Redact the arguments from a program's output, including partial and truncated ones."""
    arguments = [_LONG_FLAG.sub("", word) for word in words[1:] if not os.path.isfile(word)]
    values = {*arguments, *(value for argument in arguments for value in _VALUE.findall(argument))}
    for value in sorted(values, key=len, reverse=True):
        if len(value) >= _SHORTEST:
            text = text.replace(value, _HIDDEN)
    return _TOKEN.sub(
        lambda token: _HIDDEN if any(token[0] in each for each in arguments) else token[0], text
    )
