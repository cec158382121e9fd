"""SpirvInterface: what a SPIR-V module binds and needs.

spirv-cross tells neither the capabilities nor which members are read, and texpack needs both.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from ...errors import InputError
from ...shaders.programs import opaque_type
from ...storage import Array, DType
from ..bindings import Binding, Member, glsl_type_of
from .assembly import CHAINS, Assembly, Instruction, unquoted
from .constants import value_of

PUSH = "push constants"
_RESOURCES = ("Uniform", "UniformConstant", "StorageBuffer", "PushConstant")
_KINDS = {("2D", "0"): "2d", ("2D", "1"): "array", ("3D", "0"): "3d"}
_LOCAL_SIZES = ("local_size_x", "local_size_y", "local_size_z")
_MAX_MEMBERS = 4096

_Path = tuple[int, ...]


class Descriptor(NamedTuple):
    """Where a resource is bound. `descriptor` ends the name of its VkDescriptorType."""

    set: int
    number: int
    descriptor: str
    length: int = 1  # of an array


class SpirvInterface:
    def __init__(self, assembly: Assembly) -> None:
        self.entry = unquoted(assembly.entry.operands[2])
        self.capabilities = [each.operands[0] for each in assembly.declared("OpCapability")]
        self.bindings: dict[str, Binding] = {}
        self.slots: dict[str, Descriptor] = {}  # Samplers have one, and no binding.
        self.binding_names: dict[str, str] = {}  # of each variable, and each id that can be specialised
        self._assembly, self._names, self._marks = assembly, assembly.names, assembly.decorations
        self._made = {each.id: [each.op, *each.operands] for each in assembly.globals if each.id}
        self._uses = {id: set(map(self._path, assembly.users[id])) for id in self._made if assembly.users[id]}
        self._local_size = self._declared_local_size()
        for id, (op, *operands) in self._made.items():
            if "SpecId" in self._marks[id,]:
                self._add_constant(id)
            elif op == "OpVariable" and operands[1] in _RESOURCES and id in self._uses:
                self._add_variable(id, self._made[operands[0]][2], operands[1])
        self.local_size = tuple(map(self._side, self._local_size, _LOCAL_SIZES))
        for id, (op, *operands) in self._made.items():
            if op == "OpVariable" and operands[1] in _RESOURCES and id not in self._uses:
                self._add_names(id, self._made[operands[0]][2])

    def shared_bytes(self, constants: Mapping[str, Array]) -> int:
        """The least that any driver needs for the shared variables that are used."""
        given = {id: constants[name].item() for id, name in self.binding_names.items() if name in constants}

        def size(type_id: str) -> int:
            op, *operands = self._made[type_id]
            if op == "OpTypeArray":
                return value_of(operands[1], self._made, given) * size(operands[0])
            if op == "OpTypeStruct":
                return sum(map(size, operands))
            dtype, columns, rows = self._numbers(type_id)
            return dtype.itemsize * columns * rows

        return sum(
            size(self._made[operands[0]][2])
            for id, (op, *operands) in self._made.items()
            if op == "OpVariable" and operands[1] == "Workgroup" and id in self._uses
        )

    def _add_names(self, id: str, type_id: str) -> None:
        """An unused view of a buffer lends its names to the one that is used."""
        place = tuple(int(self._marks[id,].get(key, -1)) for key in ("DescriptorSet", "Binding"))
        names = filter(None, map(self._names.get, [(id,), (type_id,), (type_id, "0")]))
        for name in (
            name
            for name, slot in self.slots.items()
            if slot[:2] == place and slot.descriptor == "STORAGE_BUFFER"
        ):
            self.bindings[name] = replace(self.bindings[name], aliases=(*self.bindings[name].aliases, *names))

    def _declared_local_size(self) -> list[str]:
        for (id, *_), marks in self._marks.items():
            if marks.get("BuiltIn") == "WorkgroupSize":
                return self._made[id][2:]
        modes = (each for each in self._assembly.globals if each.op.startswith("OpExecutionMode"))
        return next(list(each.operands[2:]) for each in modes if each.operands[1].startswith("LocalSize"))

    def _path(self, use: Instruction) -> _Path:
        """The members that a use of a variable takes, as far as they are constant."""
        indices = map(self._assembly.literal, use.operands[2:] if use.op in CHAINS else ())
        return tuple(index or 0 for index in takewhile(lambda index: index is not None, indices))

    def _side(self, side: str, alias: str) -> int | str:
        if side not in self.binding_names:
            return self._whole(side) if side in self._made else int(side)
        known = self.bindings[self.binding_names[side]]
        # Another constant with its number may have another default.
        default = int(self._made[side][2])
        self.bindings[known.name] = replace(known, aliases=(*known.aliases, alias), default=default)
        return known.name

    def _whole(self, id: str) -> int:
        if self._made[id][0] != "OpConstant":
            raise InputError("texpack cannot size a block or a work group that is computed from constants.")
        return int(self._made[id][2])

    def _add_constant(self, id: str) -> None:
        """All that have one number are one constant."""
        number, (op, type_id, *value) = self._marks[id,]["SpecId"], self._made[id]
        twins = [other for other in self._made if self._marks[other,].get("SpecId") == number]
        names = [self._names[other,] for other in twins if (other,) in self._names]
        names += [name for side, name in zip(self._local_size, _LOCAL_SIZES, strict=False) if side in twins]
        name, *aliases = *names, number
        self.binding_names[id], text = name, value[0] if value else str(int(op.endswith("True")))
        self.bindings[name] = Binding(
            name,
            "constant",
            glsl_type_of(*self._numbers(type_id)),
            number=int(number),
            aliases=tuple(aliases),
            has_default=True,
            default=float.fromhex(text) if "x" in text else float(text),
        )

    def _add_variable(self, id: str, type_id: str, storage: str) -> None:
        marks, count = self._marks[id,], 1
        if is_array := self._made[type_id][0] == "OpTypeArray":
            type_id, count = self._made[type_id][1], self._whole(self._made[type_id][2])
        slot = Descriptor(int(marks.get("DescriptorSet", 0)), int(marks.get("Binding", 0)), "", count)
        unnamed = f"set{slot.set}_binding{slot.number}".removeprefix("set0_")
        op, name = self._made[type_id][0], self._names.get((id,), unnamed)
        if op == "OpTypeSampler":
            self.slots[name] = slot._replace(descriptor="SAMPLER")
            return
        if op in ("OpTypeImage", "OpTypeSampledImage"):
            binding, descriptor = self._texture(name, type_id)
            binding = replace(binding, count=count, is_array=is_array)
        elif op == "OpTypeStruct" and not is_array:
            binding, descriptor = self._block(id, type_id, storage, unnamed)
        else:
            raise InputError(
                f"texpack cannot bind {name}: it takes no array of buffers, nor one without a size."
            )
        slot, binding = (
            slot._replace(descriptor=descriptor),
            replace(binding, number=slot.number),
        )
        bound = (other for other, each in self.slots.items() if PUSH not in (descriptor, each.descriptor))
        if twin := next((other for other in bound if self.slots[other][:2] == slot[:2]), None):
            if binding.kind not in ("buffer", "block") or self.slots[twin] != slot:
                raise InputError(f"{twin} and {binding.name} both have binding {slot.number}.")
            self.bindings[twin], self.binding_names[id] = _as_one(self.bindings[twin], binding), twin
        else:
            binding = replace(binding, name=name) if binding.name in self.bindings else binding
            self.bindings[binding.name], self.slots[binding.name] = binding, slot
            self.binding_names[id] = binding.name

    def _texture(self, name: str, type_id: str) -> tuple[Binding, str]:
        is_combined = self._made[type_id][0] == "OpTypeSampledImage"
        image = self._made[self._made[type_id][1] if is_combined else type_id]
        _, scalar, dimensions, _, is_arrayed, _, use, format = image[:8]
        if (dimensions, is_arrayed) not in _KINDS:
            raise InputError(f"texpack cannot bind {name}: it has 2D, 2D array and 3D textures only.")
        number_kind, kind = self._numbers(scalar)[0].kind, _KINDS[dimensions, is_arrayed]
        if use == "2":
            format_name = None if format == "Unknown" else format.lower()
            return Binding(
                name, "image", opaque_type(number_kind, kind, "image"), format=format_name
            ), "STORAGE_IMAGE"
        descriptor = "COMBINED_IMAGE_SAMPLER" if is_combined else "SAMPLED_IMAGE"
        return Binding(name, "sampler", opaque_type(number_kind, kind, "sampler")), descriptor

    def _block(self, id: str, type_id: str, storage: str, unnamed: str) -> tuple[Binding, str]:
        is_storage = storage == "StorageBuffer" or "BufferBlock" in self._marks[type_id,]
        descriptor = (
            PUSH if storage == "PushConstant" else "STORAGE_BUFFER" if is_storage else "UNIFORM_BUFFER"
        )
        name = self._names.get((type_id,), PUSH if descriptor == PUSH else unnamed)
        fields = self._made[type_id][1:]
        instance = self._names.get((id,))
        names = [self._names.get((type_id, str(n)), f"member{n}") for n in range(len(fields))]
        aliases = (instance,) if instance else tuple(names)
        arrays = [each for each in fields if self._made[each][0] in ("OpTypeArray", "OpTypeRuntimeArray")]
        is_written = "NonWritable" not in self._marks[type_id, "0"] | self._marks[id,]
        if is_storage and (arrays or is_written):
            element = self._made[arrays[0]][1] if arrays == fields[:1] == fields else ""
            is_plain = element and self._made[element][0] in ("OpTypeFloat", "OpTypeInt", "OpTypeVector")
            element_type = glsl_type_of(*self._numbers(element)) if is_plain else ""
            is_fixed = is_plain and self._made[self._made[arrays[0]][-1]][0] == "OpConstant"
            size = (
                self._whole(self._made[arrays[0]][2]) * int(self._marks[arrays[0],]["ArrayStride"])
                if is_fixed
                else 0
            )
            return Binding(
                name, "buffer", element_type, size=size, aliases=aliases, is_writable=is_written
            ), descriptor
        members = tuple(self._members(type_id, "", 0, (), self._uses[id], {}))
        size = max(max(each.places()) + Binding("", "uniform", each.type).dtype.itemsize for each in members)
        return Binding(name, "block", size=size + -size % 4, members=members, aliases=aliases), descriptor

    def _members(
        self, type_id: str, name: str, offset: int, path: _Path, uses: set[_Path], marks: dict[str, str]
    ) -> Iterator[Member]:
        """Structs are flattened, with names as in GLSL."""
        (op, *operands), length, stride = self._made[type_id], 1, 0
        if op == "OpTypeStruct":
            for number, field in enumerate(operands):
                key = (type_id, str(number))
                inner = f"{name}.{self._names.get(key, f'member{number}')}".removeprefix(".")
                start = offset + int(self._marks[key]["Offset"])
                yield from self._members(field, inner, start, (*path, number), uses, self._marks[key])
            return
        if op == "OpTypeArray":
            length, stride = self._whole(operands[1]), int(self._marks[type_id,]["ArrayStride"])
            type_id = operands[0]
        if self._made[type_id][0] in ("OpTypeStruct", "OpTypeArray"):
            for n in range(min(length, _MAX_MEMBERS)):
                yield from self._members(
                    type_id, f"{name}[{n}]", offset + n * stride, (*path, n), uses, marks
                )
            return
        is_read = any(use[: len(path)] == path[: len(use)] for use in uses)
        spacing = int(marks.get("MatrixStride", 0)), "RowMajor" in marks
        yield Member(name, glsl_type_of(*self._numbers(type_id)), length, offset, stride, *spacing, is_read)

    def _numbers(self, type_id: str) -> tuple[DType, int, int]:
        if (numbers := self._assembly.numbers(type_id)) is None:
            raise InputError(f"texpack cannot fill a block that holds an {self._made[type_id][0]}.")
        return numbers


def _as_one(first: Binding, second: Binding) -> Binding:
    """One buffer, seen as two types."""
    both = replace(first, aliases=(*first.aliases, second.name, *second.aliases))
    if first.kind == second.kind == "block":
        return replace(both, size=max(first.size, second.size), members=first.members + second.members)
    is_writable = first.is_writable or second.is_writable
    return replace(both, kind="buffer", type="", size=0, members=(), is_writable=is_writable)
