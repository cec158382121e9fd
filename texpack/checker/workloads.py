"""Gives each global variable of a program its contents for one dispatch."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..errors import CannotCheck
from ..languages.spirv.assembly import Instruction
from ..storage import Array
from .events import LaneGrid
from .machine import Machine
from .memory import BUFFER, IMAGE, SHARED, Memory
from .operations.images import ImageView
from .operations.subgroups import as_ballot, in_subgroup
from .types import Numbers, Sequence, Struct, Type, scalar_count, scalar_sizes
from .values import UNSET, LaneValue, Pointer, Tree, constant, filled
from .variables import Local, MemoryView


class Bound(NamedTuple):
    """A buffer's bytes, or an image's texels with the layers first."""

    contents: Array
    is_output: bool = False
    is_set: bool = True  # False for an output whose contents the shader may not use


@dataclass(frozen=True)
class Workload:
    """Resources and uniforms go by the names of their bindings."""

    groups: tuple[int, ...]
    resources: Mapping[str, Bound]
    uniforms: Mapping[str, Array]  # that are in no block
    is_robust: bool = False  # The target gives zero outside a buffer or an image.
    drops_stray_texels: bool = False  # that are written outside an image
    only_groups: tuple[int, ...] = ()  # the flat numbers of those that run, if not all do


def _mask(compare: Any) -> Callable[[LaneGrid], Array]:
    return lambda grid: as_ballot(compare(np.arange(grid.subgroup_size), in_subgroup(grid)[:, None]))


_MASKS = {"Eq": np.equal, "Ge": np.greater_equal, "Gt": np.greater, "Le": np.less_equal, "Lt": np.less}
_BUILT_INS: dict[str, Callable[[LaneGrid], Any]] = {
    "GlobalInvocationId": lambda grid: (
        grid.group_ids() * np.array(grid.local_size)[:, None] + grid.local_ids()
    ),
    "LocalInvocationId": LaneGrid.local_ids,
    "LocalInvocationIndex": lambda grid: grid.local[None],
    "WorkgroupId": LaneGrid.group_ids,
    "NumWorkgroups": lambda grid: np.array(grid.groups)[:, None],
    "SubgroupSize": lambda grid: [[grid.subgroup_size]],
    "NumSubgroups": lambda grid: [[grid.subgroups_in_a_group]],
    "SubgroupId": lambda grid: grid.local[None] // grid.subgroup_size,
    "SubgroupLocalInvocationId": lambda grid: in_subgroup(grid)[None],
    **{f"Subgroup{name}Mask": _mask(compare) for name, compare in _MASKS.items()},
}


class Globals:
    def __init__(self, machine: Machine, workload: Workload, bindings: Mapping[str, str]) -> None:
        """`bindings` has the name of each variable's binding."""
        self._machine, self._workload, self._bindings = machine, workload, bindings
        self._program, self._assembly = machine.program, machine.program.assembly
        self.memories: dict[str, Memory] = {}  # by binding
        self.bindings: dict[str, str] = {}  # by the variable's name
        for variable in self._program.variables:
            machine.values[variable.id] = Pointer(self._variable(variable), [])
            if variable.id in bindings:
                self.bindings[self._name(variable.id)] = bindings[variable.id]

    def _variable(self, variable: Instruction) -> Local | MemoryView:
        id, _, (_, storage, *initial) = variable
        of, name, machine = self._type(id), self._name(id), self._machine
        if storage == "Workgroup":
            return self._shared(name, of, is_set=bool(initial))
        if storage in ("Uniform", "StorageBuffer", "PushConstant"):
            return self._buffer(id, name, of)
        contents = self._program.constants[initial[0]] if initial else filled(of, UNSET)
        if storage == "Input":
            built_in = self._assembly.decorations[id,].get("BuiltIn", name).removesuffix("KHR")
            if built_in not in _BUILT_INS or not isinstance(of, Numbers):
                raise CannotCheck(f"the built-in variable {built_in}")
            contents = LaneValue(np.asarray(_BUILT_INS[built_in](machine.grid)).astype(of.dtype))
        elif storage == "UniformConstant":
            contents = self._uniform(self._assembly.pointee(id).id, self._bindings.get(id, name), contents)
        elif storage != "Private":
            raise CannotCheck(f"the storage class {storage}")
        return Local(machine, name, contents)

    def _type(self, variable: str) -> Type:
        return self._program.types[self._assembly.pointee(variable).id]

    def _name(self, id: str) -> str:
        """As the source has it: a block without an instance's name goes by that of its one member."""
        names, block = self._assembly.names, self._assembly.pointee(id)
        member = (
            names.get((block.id, "0")) if block.op == "OpTypeStruct" and len(block.operands) == 1 else None
        )
        return names.get((id,)) or member or self._bindings.get(id) or "a variable"

    def _shared(self, name: str, of: Type, is_set: bool) -> MemoryView:
        grid = self._machine.grid
        self._machine.charge(of.size * grid.group_count / 2000)
        contents = np.zeros(of.size * grid.group_count, np.uint8)
        memory = Memory(name, SHARED, contents, min(scalar_sizes(of)), is_set, is_output=True)
        return MemoryView(
            name, memory, of, grid.group * of.size if grid.group_count > 1 else np.zeros(1, np.int64)
        )

    def _buffer(self, id: str, name: str, of: Type) -> MemoryView:
        binding = self._bindings.get(id, name)
        views = (each.id for each in self._program.variables if self._bindings.get(each.id) == binding)
        cell = min(size for view in (id, *views) for size in scalar_sizes(self._type(view)))
        memory = self._memory(binding, name, BUFFER, cell, unused=np.zeros(of.size + 8, np.uint8))
        return MemoryView(name, memory, of, np.zeros(1, np.int64), self._workload.is_robust)

    def _memory(self, binding: str, name: str, space: str, cell: int, unused: Array) -> Memory:
        """A driver does not list what has no effect, so that may be missing."""
        if binding not in self.memories:
            contents, is_output, is_set = self._workload.resources.get(binding, Bound(unused))
            self.memories[binding] = Memory(name, space, contents, cell, is_set, is_output)
        return self.memories[binding]

    def _uniform(self, type_id: str, binding: str, default: Tree) -> Tree:
        _, op, operands = self._assembly[type_id]
        of = self._program.types[type_id]
        if binding in self._workload.uniforms:
            return _unflattened(of, self._workload.uniforms[binding])
        if op == "OpTypeSampledImage":
            return self._uniform(operands[0], binding, default)
        if op == "OpTypeImage":
            return self._image(binding, is_array=operands[3] == "1")
        if isinstance(of, Sequence):
            names = (f"{binding}[{n}]" for n in range(len(default)))
            return [self._uniform(operands[0], *pair) for pair in zip(names, default, strict=True)]
        if isinstance(of, Struct):
            members = (
                f"{binding}.{self._assembly.names.get((type_id, str(n)))}" for n in range(len(operands))
            )
            return [self._uniform(*each) for each in zip(operands, members, default, strict=True)]
        return default and LaneValue(default.data)

    def _image(self, binding: str, is_array: bool) -> ImageView:
        unused = np.zeros((1, 1, 4), np.float32)
        binding = binding if binding in self._workload.resources else binding.removesuffix("[0]")
        texels = self._workload.resources.get(binding, Bound(unused)).contents
        memory = self._memory(binding, binding, IMAGE, texels.itemsize, unused)
        texel = Numbers(texels.dtype, texels.shape[-1])
        image = ImageView(binding, memory, texel, texels.shape[-2::-1], is_array, self._workload.is_robust)
        image.drops_strays = self._workload.drops_stray_texels
        return image


def _unflattened(of: Type, numbers: Array) -> Tree:
    """A driver drops the end of an array that is not used."""
    if isinstance(of, Numbers):
        return constant(np.pad(numbers[: of.length], (0, max(of.length - len(numbers), 0))), of.dtype)
    assert isinstance(of, Sequence)
    count = scalar_count(of.element)
    return [_unflattened(of.element, numbers[n * count :]) for n in range(of.length or 0)]
