"""The parts of a model. Each checks its own values; rules.py checks what TFLite needs of them together."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, field
from math import prod
from typing import Any

import numpy as np

from .._support.validation import as_choice, as_integers
from ..errors import InputError, InputTypeError
from ..storage import DType, as_array, convert, little_endian_bytes
from .rules import UNIFORM_FORMS
from .schema import ACCESS_TYPES, DATA_TYPES, OBJECT_TYPES, PARAMETER_TYPES, SIZE_ARMS, Tree


def settle(frozen: object, **values: Any) -> None:
    """Lists become tuples and arrays bytes, so that a part cannot change once it is made."""
    for name, value in values.items():
        object.__setattr__(frozen, name, value)


def as_text(text: Any, name: str) -> str:
    if not isinstance(text, str) or text != text.encode(errors="replace").decode():
        raise InputTypeError(f"{name} must be text that UTF-8 can hold; got {text!a:.80}.")
    return text


def as_tuple_of(kind: type, items: Any, name: str) -> tuple[Any, ...]:
    if hasattr(items, "__iter__") and not isinstance(items, str):
        items = tuple(items)
    if not isinstance(items, tuple) or not all(isinstance(item, kind) for item in items):
        raise InputTypeError(f"{name} takes a list of {kind.__name__}; got {items!r:.80}.")
    return items


def _unsigned(values: Any, name: str, most: int = 1) -> tuple[int, ...]:
    numbers = as_integers(values, name)
    if not 1 <= len(numbers) <= most or not all(0 <= number < 2**32 for number in numbers):
        raise InputError(
            f"{name} takes {'one' if most == 1 else f'one to {most}'} of 0 to 2^32 - 1; got {values!r:.80}."
        )
    return numbers


def _as_bytes(data: Any, dtype: DType | None) -> bytes:
    if isinstance(data, bytes | bytearray | memoryview):
        return bytes(data)
    array = as_array(data)
    return little_endian_bytes(array if dtype is None else convert(array, dtype))


def _xyz(numbers: tuple[int, ...]) -> Tree:
    return dict(zip("xyz", numbers, strict=False))


@dataclass(frozen=True)
class Uniform:
    """A value for one uniform of a program.

    Args:
        name: As in the shader.
        data: One number or several.
        type: INT32, UINT32, FLOAT32, or INT32_2 for an array of ivec2. By default it follows the data.

    >>> Uniform("gain", 0.5).type
    'FLOAT32'
    """

    name: str
    data: Any  # a flat tuple, once made
    type: str = ""

    def __post_init__(self) -> None:
        array = as_array(self.data)
        own = "INT32_2" if array.ndim == 2 and array.shape[1] == 2 and array.dtype.kind != "f" else ""
        own = own or {"f": "FLOAT32", "u": "UINT32"}.get(array.dtype.kind, "INT32")
        kind = as_choice(self.type or own, "A uniform's type", PARAMETER_TYPES)
        data = convert(array, np.dtype(kind.lower().removesuffix("_2"))).ravel().tolist()
        settle(self, name=as_text(self.name, "A uniform's name"), data=tuple(data), type=kind)


@dataclass(frozen=True)
class Object:
    """A buffer or a texture: either a reference, by `global_id`, or a constant with its `data`.

    Args:
        binding: The shader's number for it.
        size: One to three counts of elements, x first. An element is four values.
        access: READ, WRITE or READ_WRITE.
        type: BUFFER or TEXTURE.
        data_type: FLOAT32, FLOAT16, INT32 or INT16.
        global_id: The name by which programs share it.
        data: A constant's bytes, or an array in memory order.

    >>> len(Object(binding=1, size=2, data=np.ones(8)).data)
    32
    """

    binding: int
    size: tuple[int, ...]
    _: KW_ONLY
    access: str = "READ"
    type: str = "BUFFER"
    data_type: str = "FLOAT32"
    global_id: int | None = None
    data: Any = field(default=None, repr=False)  # bytes, once made

    def __post_init__(self) -> None:
        if (self.global_id is None) == (self.data is None):
            raise InputError("An object has either a global_id or data.")
        settle(
            self,
            binding=_unsigned(self.binding, "binding")[0],
            size=_unsigned(self.size, "size", 3),
            access=as_choice(self.access, "access", ACCESS_TYPES),
            type=as_choice(self.type, "An object's type", OBJECT_TYPES),
            data_type=as_choice(self.data_type, "data_type", DATA_TYPES),
            global_id=None if self.global_id is None else _unsigned(self.global_id, "global_id")[0],
        )
        settle(self, data=None if self.data is None else _as_bytes(self.data, self.dtype))

    @property
    def dtype(self) -> DType | None:
        return None if self.data_type == "UNKNOWN" else np.dtype(self.data_type.lower())

    @property
    def nbytes(self) -> int:
        """The object's size in bytes."""
        return 4 * prod(self.size) * (0 if self.dtype is None else self.dtype.itemsize)


@dataclass(frozen=True)
class ProgramBinary:
    """A driver's own form of a program. It is kept, and never used.

    Args:
        format: The driver's code for its format.
        binary: The bytes.

    >>> Program(0, binary=ProgramBinary(1, b"abc")).binary.format
    1
    """

    format: int = 0
    binary: bytes | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        binary = None if self.binary is None else _as_bytes(self.binary, np.dtype(np.uint8))
        settle(self, format=_unsigned(self.format, "format")[0], binary=binary)


@dataclass(frozen=True)
class Program:
    """One dispatch of one of the model's shaders.

    Args:
        shader_index: Its place in the model's `shaders`.
        workgroup_size, number_workgroups: One to three counts each.
        objects: Its buffers and textures.
        parameters: Its uniforms.
        binary: A driver's own form of it, if the file has one.

    >>> Program(0, number_workgroups=(4, 2)).number_workgroups
    (4, 2, 1)
    """

    shader_index: int
    _: KW_ONLY
    workgroup_size: tuple[int, ...] = (1, 1, 1)
    number_workgroups: tuple[int, ...] = (1, 1, 1)
    objects: tuple[Object, ...] = ()
    parameters: tuple[Uniform, ...] = ()
    binary: ProgramBinary | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.binary, ProgramBinary | None):
            raise InputTypeError(f"binary takes a ProgramBinary; got {self.binary!r:.80}.")
        settle(
            self,
            shader_index=_unsigned(self.shader_index, "shader_index")[0],
            workgroup_size=(*_unsigned(self.workgroup_size, "workgroup_size", 3), 1, 1)[:3],
            number_workgroups=(*_unsigned(self.number_workgroups, "number_workgroups", 3), 1, 1)[:3],
            objects=as_tuple_of(Object, self.objects, "objects"),
            parameters=as_tuple_of(Uniform, self.parameters, "parameters"),
        )


def program_as_tree(program: Program) -> Tree:
    tree = {
        "objects": [*map(_object_as_tree, program.objects)],
        "parameters": [*map(_uniform_as_tree, program.parameters)],
        "number_workgroups": _xyz(program.number_workgroups),
        "workgroup_size": _xyz(program.workgroup_size),
        "shader_index": program.shader_index,
    }
    if program.binary:
        tree["binary"] = {name: value for name, value in vars(program.binary).items() if value is not None}
    return tree


def _object_as_tree(part: Object) -> Tree:
    is_constant = part.global_id is None
    return {
        **{name: getattr(part, name) for name in ("access", "binding", "data_type", "type")},
        "size_type": SIZE_ARMS[len(part.size)],
        "size": _xyz(part.size),
        "object_type": "ObjectData" if is_constant else "ObjectRef",
        "object": {"data": part.data} if is_constant else {"global_id": part.global_id},
    }


def _uniform_as_tree(part: Uniform) -> Tree:
    arm = UNIFORM_FORMS[part.type][0]
    return {"name": part.name, "type": part.type, "data_type": arm, "data": {"data": list(part.data)}}


def program_from_tree(tree: Tree) -> Program:
    return Program(
        tree["shader_index"],
        workgroup_size=tuple(tree["workgroup_size"].values()),
        number_workgroups=tuple(tree["number_workgroups"].values()),
        objects=tuple(map(_object_from_tree, tree["objects"])),
        parameters=tuple(
            Uniform(each["name"], each["data"]["data"], each["type"]) for each in tree["parameters"]
        ),
        binary=ProgramBinary(**tree["binary"]) if "binary" in tree else None,
    )


def _object_from_tree(tree: Tree) -> Object:
    enums = {name: tree[name] for name in ("access", "type", "data_type")}
    return Object(tree["binding"], tuple(tree["size"].values()), **enums, **tree["object"])
