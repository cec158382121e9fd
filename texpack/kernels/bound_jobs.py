"""BoundJob: the job that a driver would get, translated for the checker and back into tensors."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import NamedTuple

import numpy as np

from .._support.vocabulary import DATA, PADDING
from ..backends.base import Job
from ..checker.workloads import Bound, Workload
from ..errors import InputError
from ..judging.answers import Answer, Tensors
from ..judging.masks import slot_kinds
from ..layouts.planning import Plan
from ..reference.packing import encode
from ..storage import Array
from .operands import with_gaps_marked
from .runs import Run


class Idle(NamedTuple):
    """What has no value, and was filled in. `error` is for a shader that uses it after all."""

    error: InputError
    spans: list[tuple[str, range, str]]  # a binding, its bytes, and their name


@dataclass(frozen=True)
class BoundJob:
    run: Run
    job: Job
    bindings: Mapping[str, str]  # by tensor; one that the shader never uses has none
    constants: Mapping[str, Array]  # those of the job's uniforms that specialise the shader
    idle: Idle | None

    @cached_property
    def workload(self) -> Workload:
        run, resources = self.run, {name: Bound(each.data) for name, each in self.job.resources.items()}
        for name in run.outputs:
            binding = self.bindings[name]
            resources[binding] = resources[binding]._replace(is_output=True, is_set=name in run.inputs)
        is_robust = run.outside != "poison"
        # OpenGL promises to drop a write outside an image, and its shaders commonly rely on that.
        return Workload(
            self.job.groups, resources, self.job.uniforms, is_robust, is_robust or run.dialect == "glsl"
        )

    def judged_bytes(self, answers: Mapping[str, Answer]) -> dict[str, Array]:
        """By binding. What else an output holds is no result."""
        judged = {}
        for name, answer in answers.items():
            kinds = (DATA, PADDING) if answer.rules.checks_padding else (DATA,)
            judged[self.bindings[name]] = self._by_byte(name, np.isin(slot_kinds(answer.plan), kinds))
        return judged

    def elements(self, name: str) -> Array:
        """For each byte of a tensor's binding, the flat index of its element, or -1."""
        plan = self._plan(name)
        return self._by_byte(name, encode(np.arange(1, plan.size + 1).reshape(plan.shape), plan)) - 1

    def texels(self, written: Mapping[str, Array]) -> Tensors:
        """The outputs, from the bytes of their bindings."""
        texels = {}
        for name, plan in self.run.outputs.items():
            octets = written.get(self.bindings[name], self.job.resources[self.bindings[name]].data)
            shape = (*plan.texels_shape[:-1], self._lanes(name))
            slots = np.frombuffer(octets.tobytes(), plan.dtype, prod(shape))
            before = self.job.resources[self.bindings[name]].data
            texels[name] = with_gaps_marked(slots.reshape(shape)[..., : plan.lanes], before, plan)
        return texels

    def _by_byte(self, name: str, by_slot: Array) -> Array:
        plan, size = self._plan(name), self.job.resources[self.bindings[name]].data.nbytes
        result = np.zeros(size // plan.dtype.itemsize, by_slot.dtype)
        lanes = self._lanes(name)
        result[: by_slot.size // plan.lanes * lanes].reshape(-1, lanes)[:, : plan.lanes] = by_slot.reshape(
            -1, plan.lanes
        )
        return result.repeat(plan.dtype.itemsize)

    def _plan(self, name: str) -> Plan:
        return (self.run.inputs | self.run.outputs)[name]

    def _lanes(self, name: str) -> int:
        """A texture of three is stored with four."""
        return max(self._plan(name).lanes, self.job.resources[self.bindings[name]].spec.lanes)
