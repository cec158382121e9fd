"""Images and textures. They have one level, and samplers are nearest and clamped, as in the back ends."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ...storage import Array, DType
from ..machine import Machine
from ..memory import Memory
from ..program import LoadedStep
from ..types import Numbers
from ..values import LaneValue, Pointer, Tree, constant, signed, stacked
from ..variables import Address, MemoryView

_MISSING_LANES = (0, 0, 0, 1)


class ImageView(MemoryView):
    """Its one index is a texel's position. `extent` has the layers last, if there are any."""

    drops_strays = False  # that are written outside it

    def __init__(
        self,
        name: str,
        memory: Memory,
        texel: Numbers,
        extent: tuple[int, ...],
        is_array: bool,
        is_robust: bool,
    ) -> None:
        super().__init__(name, memory, texel, np.zeros(1, np.int64), is_robust)
        self.texel, self.extent, self.is_array = texel, np.array(extent)[:, None], is_array

    def address(self, machine: Machine, indices: list[LaneValue]) -> Address:
        machine.use(indices[0], "an address")
        position = signed(indices[0].data)[: len(self.extent)].astype(np.int64)
        strides = np.cumprod([self.texel.size, *self.extent[:-1, 0]])
        strays = machine.mask & ((position < 0) | (position >= self.extent)).any(0)
        if not strays.any():
            return Address(self.texel, strides @ position, machine.mask)

        def where(lane: int) -> str:
            own = tuple(position[:, lane % position.shape[1]].tolist())
            return f"at {own}, but its size is {'x'.join(map(str, self.extent[:, 0]))}"

        return Address(self.texel, strides @ position, machine.mask & ~strays, strays, where)

    def store(self, machine: Machine, indices: list[LaneValue], new: Tree) -> None:
        if not self.drops_strays:
            return super().store(machine, indices, new)
        address = self.address(machine, indices)
        return self.write(machine, self.texel, address.offset, address.mask, new)

    def fetch(self, machine: Machine, position: LaneValue, dtype: DType) -> LaneValue:
        found: LaneValue = self.load(machine, [position])
        found = LaneValue(found.data.astype(dtype, copy=False), found.origin)
        missing = _MISSING_LANES[self.texel.length :]
        return stacked([found, constant(missing, dtype)]) if missing else found


def _offset(machine: Machine, step: LoadedStep, position: Array) -> Array:
    """The operands after a mask, such as Lod|ConstOffset, come in its order."""
    mask, *ids = step.operands[2:] or [""]
    names = [each for name in mask.split("|") for each in [name] * (1 + (name == "Grad"))]
    for name, id in zip(names, ids, strict=False):
        if name in ("ConstOffset", "Offset"):
            by = signed(machine.values[id].data)
            return np.asarray(position + np.pad(by, [(0, len(position) - len(by)), (0, 0)]))
    return position


def _read(machine: Machine, step: LoadedStep) -> LaneValue:
    image, position = (machine.values[id] for id in step.operands[:2])
    moved = LaneValue(_offset(machine, step, signed(position.data)), position.origin)
    found: LaneValue = image.fetch(machine, moved, step.type.dtype)
    return found.part(slice(step.type.length))


def _sample(machine: Machine, step: LoadedStep) -> LaneValue:
    image, position = (machine.values[id] for id in step.operands[:2])
    scaled = np.nan_to_num(position.data[: len(image.extent)] * image.extent.astype(np.float32))
    if image.is_array:
        scaled[2] = np.rint(position.data[2])
    texel = _offset(machine, step, np.floor(scaled)).clip(0, image.extent - 1).astype(np.int32)
    found: LaneValue = image.fetch(machine, LaneValue(texel, position.origin), step.type.dtype)
    return found


def _write(machine: Machine, step: LoadedStep) -> None:
    image, position, texel = (machine.values[id] for id in step.operands[:3])
    image.store(machine, [position], texel.part(slice(image.texel.length)))


def _size(machine: Machine, step: LoadedStep) -> LaneValue:
    return constant(machine.values[step.operands[0]].extent, step.type.dtype)


def _texel_pointer(machine: Machine, step: LoadedStep) -> Pointer:
    variable, indices = machine.values[step.operands[0]]
    return Pointer(variable.load(machine, indices), [machine.values[step.operands[1]]])


OPERATIONS: dict[str, Callable[[Machine, LoadedStep], Tree]] = {
    "OpImageFetch": _read,
    "OpImageRead": _read,
    "OpImageSampleExplicitLod": _sample,
    "OpImageWrite": _write,
    "OpImageQuerySize": _size,
    "OpImageQuerySizeLod": _size,
    "OpImageQueryLevels": lambda _, step: constant(1, step.type.dtype),
    "OpImageTexelPointer": _texel_pointer,
}
