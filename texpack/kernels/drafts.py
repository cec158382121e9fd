"""Draft: a job in the making, whose bindings get their tensors and values one by one."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from .._support.vocabulary import plural
from ..backends.base import (
    CompiledShader,
    Info,
    Job,
    Resource,
    local_size_with,
    suited,
)
from ..errors import InputError, TexpackError, TooLargeError
from ..languages.base import OUTPUT, Shader
from ..languages.bindings import TARGET, Binding, numbers_of
from ..layouts.planning import Plan
from ..layouts.shapes import Shape, ceil_div
from ..storage import Array, DType, bits
from .blocks import Block
from .bound_jobs import Idle
from .dispatches import Dispatch
from .engines.hosting import Setup
from .operands import Operand, split_fields
from .runs import THE_BLOCK, Run

GUARD_TEXELS = 1024
_LAYER_UNIFORMS = ("tp_layer", "layer")


class Overrun(TexpackError):
    """A shader wrote past the end of its output buffer, or into an input."""


class Draft:
    """It runs once every binding that the shader uses has its value."""

    def __init__(
        self,
        program: CompiledShader,
        shader: Shader,
        run: Run,
        info: Info,
        setup: Setup,
        guard_texels: int = 0,
    ) -> None:
        self.module, self.facts, self.has_storage = run.shader, run.facts, run.has_storage
        self.program, self.shader, self.info, self.setup = program, shader, info, setup
        self.guard_texels = guard_texels  # of poison, past the end of each buffer
        self.tensors: dict[str, Binding] = {}
        self.plans: dict[str, Plan] = run.inputs | run.outputs
        self.untried: list[str] = []
        self.idle: Idle | None = None
        self.invocations = 0
        self.unbound: dict[str, Binding] = {}
        self.blocks: dict[str, Block] = {}
        for name, binding in program.bindings.items():
            if binding.kind == "block":
                self.blocks[name] = Block(binding)
            elif binding.kind in ("sampler", "image") and binding.count > 1:
                elements = (replace(binding, name=f"{name}[{n}]") for n in range(binding.count))
                self.unbound |= {element.name: element for element in elements}
            else:
                self.unbound[name] = binding
        self.uniforms: dict[str, Array] = {}
        self.resources: dict[str, Resource] = {}

    def give_input(self, name: str, operand: Operand) -> None:
        if self._give_fields(name, operand):
            return
        by_order = "" if self.module.declares(name) else self.setup.inputs.get(name, "")
        if binding := self._find(self.shader.samplers.get(name, name)) or self.unbound.get(by_order):
            self._give_tensor(name, binding, operand, "inputs")
        elif not (self.facts.has_accessors or self.module.declares(name)):
            hint = "Name each input as it does."
            raise InputError(f"The shader has nothing called {name!r}.", hint, option="inputs")

    def _give_fields(self, name: str, operand: Operand) -> bool:
        """A field's buffer has its name, or one like `w_scales`. The largest may have the tensor's."""
        fields = dict(split_fields(operand, self.plans[name])) if name in self.plans else {}
        own = {field: self._find(f"{name}_{field}") or self._find(field) for field in fields}
        if not any(own.values()):
            return False
        largest = max(fields, key=lambda field: fields[field].stream_length or 0)
        for field, binding in (own | {largest: own[largest] or self._find(name)}).items():
            if binding:
                self._give_tensor(name, binding, fields[field], "inputs")
        return True

    def give_uniform(self, name: str, value: Any) -> bool:
        """Whether it was taken. If not, the compiler may have found it unused."""
        if name in self.unbound and self.unbound[name].kind != "constant":
            if self.unbound[name].kind != "uniform":
                hint = "Name it in inputs=, not in uniforms=."
                raise InputError(f"{name} takes a tensor.", hint, option="inputs")
            self.uniforms[name] = self.unbound.pop(name).converted(value)
            return True
        if "." in name and (struct := name.partition(".")[0]) in self.unbound:
            problem = f"{struct} takes its bytes, as from struct.pack, and not a dict."
            raise InputError(problem, option="uniforms")
        is_packed = (
            name in self.blocks and np.asarray(value).dtype == np.uint8
        )  # A lone member has that name too.
        if not is_packed and (owners := [block for block in self.blocks.values() if block.has_member(name)]):
            for block in owners:
                block.give_member(name, value)
            return True
        whole = [
            block
            for own, block in self.blocks.items()
            if name == own or (name in block.binding.aliases and block.unset)
        ]
        if name == THE_BLOCK and len(whole := list(self.blocks.values())) != 1:
            listed = ", ".join(self.blocks) or "none"
            problem = f"uniforms= gives the bytes of one block, and the shader has {listed}."
            raise InputError(problem, "Give a dict of each block's bytes.", option="uniforms")
        for block in whole:
            block.give_whole(np.asarray(value))
        return bool(whole) or self.give_constant(name, value)

    def give_constant(self, name: str, value: Any) -> bool:
        """By its name or its number."""
        for binding in self.unbound.values():
            if binding.kind == "constant" and name in (binding.name, *binding.aliases):
                self.uniforms[binding.name] = self.unbound.pop(binding.name).converted(value)
                return True
        return False

    def has_constant(self, name: str, value: Any) -> bool:
        """Whether it was given under another of its names. The values must then agree."""
        for binding in self.program.bindings.values():
            if binding.kind == "constant" and name in (binding.name, *binding.aliases):
                if (self.uniforms[binding.name] != binding.converted(value)).any():
                    problem = f"Constant {binding.name}, number {binding.number}, is given two values."
                    raise InputError(problem, option="constants")
                return True
        return False

    def give_hosts_values(self) -> None:
        for name, value in self.setup.constants.items():
            self.give_constant(name, value)
        for name, value in self.setup.members.items():
            if name in self.unbound and self.unbound[name].kind == "uniform":
                self.give_uniform(name, value)
            for block in self.blocks.values():
                block.offer(name, value)

    def draw(self, outputs: Mapping[str, Operand]) -> dict[str, Array]:
        """Outputs may differ in extent and type, so each has a draw of its own."""
        target, results = self.unbound.pop(TARGET), {}
        layer_uniforms = tuple(name for name in _LAYER_UNIFORMS if self.unbound.pop(name, None))
        declared = {each.name: each.type for each in target.members}
        for name, output in outputs.items():
            drawn = name if not self.facts.has_accessors and name != OUTPUT else ""
            if drawn and drawn not in declared:
                problem = f"The shader has no `out` called {name!r}; it has {', '.join(declared) or 'none'}."
                raise InputError(problem, "Name each output as it does.", option="output")
            written = replace(target, type=declared[drawn]) if drawn else target
            if written.type and written.dtype.kind != output.spec.dtype.kind:
                problem = f"The shader writes {written.type}, but the output is {output.spec.dtype}."
                raise InputError(problem, "Check storage=.", option="storage")
            self.resources[TARGET] = Resource(output.spec, output.texels)
            results[name] = self.program.run(
                self._job((TARGET,), layer_uniforms=layer_uniforms, drawn=drawn)
            )[TARGET]
        return results

    def compute_job(self, outputs: Mapping[str, Operand], asked: Dispatch) -> Job:
        """Its results are all that the shader may write."""
        bindings = self.tensors
        for name in sorted(outputs, key=lambda name: name == OUTPUT):  # The unnamed one is what is left.
            self._give_tensor(name, self._binding_of_output(name), outputs[name], "output")
        self._give_dummies()
        first, local_size = next(iter(outputs)), local_size_with(self.program, self.uniforms)
        invocations = self.setup.invocations or self._invocations(bindings[first], outputs[first], local_size)
        asked = replace(asked, groups=asked.groups or self.setup.groups or None)
        groups = asked.counts(invocations, local_size, not self.setup.invocations, self.info)
        self.invocations = prod(groups) * prod(local_size)
        written = [bindings[name].name for name in outputs]
        watched = [name for name in self.resources if self._is_writable(name) and name not in written]
        return self._job((*written, *watched), groups=groups)

    def dispatch(self, outputs: Mapping[str, Operand], asked: Dispatch) -> dict[str, Array]:
        job = self.compute_job(outputs, asked)
        bindings, results = {name: self.tensors[name] for name in outputs}, self.program.run(job)
        for name in job.results[len(outputs) :]:
            if results[name].tobytes() != self.resources[name].data.tobytes():
                raise Overrun(
                    f"The shader wrote into its input {name}. If that is meant, name it as an output too."
                )
        return {
            name: _from_buffer(results[each.name], outputs[name], self._allocated(each, outputs[name]))
            if each.kind == "buffer"
            else results[each.name]
            for name, each in bindings.items()
        }

    def declared_type(self, output: str, inputs: Iterable[str]) -> DType | None:
        if (target := self.unbound.get(TARGET)) and target.kind == "target":
            declared = {each.name: each.type for each in target.members}.get(output, target.type)
            return numbers_of(declared)[0] if declared else None
        for taken in filter(None, map(self._find, inputs)):
            self.unbound.pop(taken.name, None)
        try:
            binding = self._binding_of_output(output)
        except InputError:  # The run says so, if the host does not know better.
            return None
        if binding.kind == "image":
            if binding.type.startswith("image"):
                return None
            return np.dtype(f"{binding.type[0]}{int(re.sub('[a-z_]', '', binding.format or '32')) // 8}")
        declared = binding.members[0].type if len(binding.members) == 1 else binding.type
        return numbers_of(declared)[0] if declared else None

    def _find(self, name: str) -> Binding | None:
        buffers = (each for each in self.unbound.values() if each.kind == "buffer" and name in each.aliases)
        return self.unbound.get(name) or self.unbound.get(name.removesuffix("[0]")) or next(buffers, None)

    def _binding_of_output(self, name: str) -> Binding:
        writable = [
            each for each in self.unbound.values() if each.kind in ("image", "buffer") and each.is_used
        ]
        listed = ", ".join(each.name for each in writable) or "none"
        if name == OUTPUT and self.setup.output in self.unbound:
            return self.unbound[self.setup.output]
        for candidates in (writable, [each for each in writable if each.is_writable or each.kind == "image"]):
            if name == OUTPUT and len(candidates) == 1:
                return candidates[0]
        if name == OUTPUT:
            raise InputError(
                "A compute shader must use exactly one image or buffer that is not an input, for its output; "
                f"this one uses {listed}.",
                "Name several in a dict, as output=."
                if writable
                else "If it overwrites an input, pass in_place=.",
            )
        if (binding := self._find(name)) is None or binding.kind not in ("image", "buffer"):
            raise InputError(
                f"The shader uses no image or buffer called {name!r}; it has {listed}.", option="output"
            )
        return binding

    def _invocations(self, binding: Binding, output: Operand, local_size: Shape) -> Shape:
        """One for each texel."""
        is_flat, spec = self.facts.uses_only_x, output.spec
        is_flat = local_size[1:] == (1, 1) if is_flat is None else is_flat
        if binding.kind == "buffer" and (output.stream_length or is_flat):
            return len(output.memory), 1, 1
        return spec.width, spec.height, spec.layers

    def _give_dummies(self) -> None:
        """A buffer or a member that has no value may lie behind a flag. The checker then has to show that."""
        if self.setup.binds_dummies:
            self._fill_buffers()
        if not (error := self._lack()):
            return
        members = [
            (name, each)
            for name, block in self.blocks.items()
            for each in block.unset.values()
            if each.is_read
        ]
        spans = [(name, range(each.offset, max(each.places()) + 1), each.name) for name, each in members]
        spans += [(name, range(GUARD_TEXELS), name) for name in self._fill_buffers()]
        self.untried += [f"{each.name}, which has no value and was zero" for _, each in members]
        for block in self.blocks.values():
            block.unset = {}
        if self._lack():
            raise error
        self.idle = Idle(error, spans)

    def _fill_buffers(self) -> list[str]:
        names = [name for name, each in self.unbound.items() if each.kind == "buffer"]
        for name in names:
            self.untried += [f"{name}, which is not in inputs= and held NaN"] * self.unbound.pop(name).is_used
            self.resources[name] = Resource.buffer(np.full((GUARD_TEXELS, 1), 0xFF, np.uint8))
        return names

    def _is_writable(self, name: str) -> bool:
        return name in self.program.bindings and self.program.bindings[name].is_writable

    def _allocated(self, binding: Binding, operand: Operand) -> int:
        """The texels of its buffer that a shader may write: a whole number of its own elements."""
        texel, step = operand.spec.lanes * operand.spec.dtype.itemsize, self.setup.buffer_step
        if binding.type:
            step = max(step, binding.dtype.itemsize * binding.components)
        return ceil_div(ceil_div(operand.memory.nbytes, step) * step, texel)

    def _give_tensor(self, tensor: str, binding: Binding, operand: Operand, option: str) -> None:
        name, spec = self.unbound.pop(binding.name).name, operand.spec
        self.tensors[tensor] = binding
        if binding.kind == "buffer":
            self._require_suitable(
                binding, operand, is_raw=tensor in self.plans and bool(self.plans[tensor].layout.blocks)
            )
            memory, measured = operand.memory, self.facts.measured
            # A shader that asks for a buffer's length would take the guard for data.
            is_guarded = (
                operand.beyond is not None and measured is not None and measured.isdisjoint(binding.aliases)
            )
            room = max(self._allocated(binding, operand), ceil_div(binding.size, memory[0].nbytes))
            tail = room - len(memory) + (self.guard_texels if is_guarded else 0)
            beyond = np.full((tail, spec.lanes), operand.beyond or 0, spec.dtype)
            self.resources[name] = Resource.buffer(np.concatenate([memory, beyond]))
            return
        needed = suited(binding, spec)
        if binding.type != needed.type:
            raise InputError(
                f"{name} must be declared as {needed.type}, since its tensor is in a {spec}.",
                f"It is {binding.type}: check {option}= and storage=.",
                option=option,
            )
        if binding.format not in (None, needed.format):
            problem = f"{name} is {binding.format}, but its tensor is {needed.format}."
            raise InputError(problem, "Check storage=.", option="storage")
        self.resources[name] = Resource(spec, operand.texels)

    def _require_suitable(self, buffer: Binding, operand: Operand, is_raw: bool) -> None:
        """Integers may hold other types, packed or as bits, but only if the user has named the type."""
        declared, dtype = buffer.dtype if buffer.type else operand.spec.dtype, operand.spec.dtype
        if declared != dtype and not is_raw and (declared.kind == "f" or not self.has_storage):
            problem = f"{buffer.name} holds {declared}, but its tensor is {dtype}."
            hint = "" if declared.kind == "f" else " If it holds the bits of floats, name 'float32' there."
            raise InputError(problem, f"Check storage=.{hint}", option="storage")
        if 0 < buffer.size < operand.memory.nbytes:
            problem = f"{buffer.name} is declared with {buffer.size} bytes, and its tensor is larger."
            raise TooLargeError(
                problem, "Declare it without a length, or give shapes= that fit.", option="shapes"
            )

    def _job(self, results: tuple[str, ...], **settings: Any) -> Job:
        if error := self._lack():
            raise error
        if any(each.is_given_by_name for each in self.blocks.values()):
            self.untried.append(
                "your host's struct, as its members are given by name (uniforms= takes its bytes)"
            )
        blocks = {name: block.resource for name, block in self.blocks.items()}
        return Job(self.uniforms, self.resources | blocks, results, **settings)

    def _lack(self) -> InputError | None:
        """The error for what the shader uses and has not been given."""
        left = [each for each in self.unbound.values() if not each.has_default and each.is_used]
        tensors = [each.name for each in left if each.kind not in ("uniform", "constant")]
        values = [each.name for each in left if each.kind == "uniform"]
        for block in self.blocks.values():
            values += [name for name, member in block.unset.items() if member.is_read]
        problems = {}
        if tensors:
            problems["inputs"] = (
                f"{', '.join(tensors)}, which {'is' if len(tensors) == 1 else 'are'} not in inputs="
            )
        if len(values) == 1:
            problems["uniforms"] = f"uniform {values[0]}, which has no value"
        elif values:
            problems["uniforms"] = f"uniforms {', '.join(values)}, which have no value"
        if constants := [each.name for each in left if each.kind == "constant"]:
            problems["constants"] = f"{', '.join(constants)}, with no default"
        if not problems:
            return None
        pronoun = "it" if len(tensors + values + constants) == 1 else "them"
        hint = f"Add {pronoun} to {'= and '.join(problems)}=."
        if any(re.fullmatch(r"member\d+", each) for each in values):
            hint += " This SPIR-V has no names: give uniforms= the host's packed bytes, or compile with -g."
        return InputError(
            f"The shader reads {', and '.join(problems.values())}.", hint, option=next(iter(problems))
        )


def _from_buffer(written: Array, output: Operand, allocated: int) -> Array:
    written, used = written.reshape(-1, output.spec.lanes), len(output.memory)
    is_changed = bits(written[allocated:]) != bits(np.array(output.beyond, written.dtype))
    if count := int(np.count_nonzero(is_changed)):
        raise Overrun(
            f"The shader wrote {plural(count, 'element')} ({plural(count * written.itemsize, 'byte')}) "
            f"past the end of its output, which has {plural(allocated * output.spec.lanes, 'element')}."
        )
    result = output._replace(texels=output.texels.copy())
    result.memory[:] = written[:used]
    return result.texels
