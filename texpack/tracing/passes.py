"""The two witnesses of single passes: a replay on this machine, and for a dispatch the checker."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from ..backends.base import is_hardware
from ..debug.causes import Cause
from ..errors import CannotCheck, CannotJudge, InputError, UnsuitableDeviceError
from ..judging import recorded
from ..kernels.executors import Accident, ShaderExecutor
from ..kernels.spot_checks import spot_check
from ..storage import Array
from .allowances import facts_of, slacks_of
from .captures import BufferCapture, Capture, Op, Pass
from .findings import Finding, compared
from .rerunning import RerunAccident, as_kernel, captures_of, rerun, rerun_all

_CHECKS_OF_A_SHADER = 2  # each with other sizes


class PassWitnesses:
    """`executor` gives the local device for a pass, or raises CannotJudge."""

    def __init__(self, executor: Callable[[Pass], ShaderExecutor], renderer: str) -> None:
        self._executor, self._was_on_hardware = executor, is_hardware(renderer)
        self._plain_stages: set[Hashable] = set()
        self._accidents: dict[str, RerunAccident] = {}  # by shader, since each may cost a time-out
        self._checked: dict[Hashable, Cause | str | None] = {}  # A text says why the checker could not.
        self._checks = Counter[str]()

    def again(self, passes: Sequence[Pass], changed: Mapping[Capture, Array], last: object) -> Array:
        """See rerun_all."""
        if not passes:
            raise CannotJudge("no pass gave its result")
        return rerun_all(passes, self._executor_for(passes), changed, last)

    def replay(self, op: Op, one: Pass) -> list[Finding]:
        """Where it cannot be quite the same pass, only a match counts."""
        try:
            findings = list(self._replayed(op, one))
        except RerunAccident as accident:
            self._accidents[one.text] = accident
            raise
        if any(each.is_wrong for each in findings) and (caveat := next(self._caveats(op, one), None)):
            raise CannotJudge(f"it differs here, but {caveat}")
        if any(
            each.answer and np.unique(each.answer.expected.reshape(-1)[:4096]).size > 2 for each in findings
        ):
            self._plain_stages.add(one.other_stages)
        return findings

    def _replayed(self, op: Op, one: Pass) -> Iterator[Finding]:
        def again(
            name: str, output: Capture, passes: Sequence[Pass], changed: Mapping[Capture, Array]
        ) -> Array:
            return output.tensor(rerun(passes[0], self._executor_for(passes), changed)[name])

        outputs, results = captures_of(one)[1], rerun(one, self._executor_for([one]), {})
        for name, output in outputs.items():
            wanted, is_half = output.tensor(results[name]), one.is_dispatch and facts_of(one).computes_in_half
            slacks = (
                slacks_of(op, [one], wanted, is_half, partial(again, name, output))
                if wanted.dtype.kind == "f"
                else ()
            )
            answer = recorded.for_a_replay(wanted, output.plan, output.format, self._was_on_hardware)
            yield replace(
                compared("replay", one, output.fitted(output.texels()), answer, slacks), output=name
            )

    def _caveats(self, op: Op, one: Pass) -> Iterator[str]:
        yield from one.caveats
        if not one.is_dispatch:
            if one.output and one.output.format == "unorm8":
                yield "its target has 8 bits"
            if not (
                op.engine or (one.output and one.output.layout) or one.other_stages in self._plain_stages
            ):
                yield "its vertex shader may not be a plain one"
            return
        facts, executor = facts_of(one), self._executor_for([one])
        if facts.uses_subgroups and executor.subgroup_size("wgsl") != one.subgroup_size:
            yield "this machine's subgroups have another size"
        if "atomic" in one.text:
            yield "the order of its atomic operations is free"
        if "f32" in one.text and not all(each and "float" in each.format for each in one.outputs.values()):
            yield "it makes integers of floats, which may round either way"
        if executor.cuts_loops_short(*as_kernel(one, {})):
            yield "this machine's driver leaves its loops early"

    def undefined_in(self, one: Pass, is_suspect: bool) -> Cause | None:
        """Raises CannotJudge if the checker cannot tell. A suspect is always checked."""
        blocks = (each for each in one.inputs.values() if isinstance(each, BufferCapture) and each.is_block)
        key = (one.text, str(one.constants), one.groups, *(each.blob for each in blocks))
        if key not in self._checked and (is_suspect or self._checks[one.text] < _CHECKS_OF_A_SHADER):
            self._checks[one.text] += 1
            self._checked[key] = self._check(one, "driver")
        if isinstance(found := self._checked.get(key), str):
            raise CannotJudge(found)
        return found

    def stray_read_in(self, one: Pass, finding: Finding) -> Cause | None:
        """WebGPU lets it give zero or any value of the buffer. Times zero, only an infinity matters."""
        if not (one.is_dispatch and isinstance(found := self._check(one, "poison"), Cause)):
            return None
        if finding.got is not None and not np.isfinite(finding.got).all():
            return found
        run, inputs = as_kernel(one, {})
        with suppress(Accident):
            results = list(
                self._executor(one).runs(replace(run, outside="poison", poisons=(1.0, 2.0)), inputs)
            )
            if all(
                np.array_equal(each, results[-1][name], equal_nan=True) for name, each in results[0].items()
            ):
                return None
        return found

    def _check(self, one: Pass, outside: str) -> Cause | str | None:
        try:
            run, inputs = as_kernel(one, {})
            return spot_check(self._executor(one), replace(run, outside=outside), inputs)
        except CannotCheck as error:
            return f"the checker cannot execute {error.problem}"
        except (Accident, CannotJudge, InputError, UnsuitableDeviceError) as error:
            return str(error).splitlines()[0]

    def _executor_for(self, passes: Sequence[Pass]) -> ShaderExecutor:
        for each in passes:
            if each.text in self._accidents:
                raise self._accidents[each.text]
        return self._executor(passes[0])
