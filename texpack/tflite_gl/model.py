"""Model: a compiled model, with the ways to get one and to run it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

from .._support.files import read_bytes, write_atomically
from .._support.validation import as_flag
from .._support.vocabulary import plural
from ..device import DeviceLike
from ..errors import InputError, InputTypeError, amended
from ..storage import Array
from . import flow
from .decoding import decode
from .encoding import encode
from .execution import ModelExecutor
from .parts import Program, as_text, as_tuple_of, program_as_tree, program_from_tree, settle
from .rules import broken_rules
from .schema import MAX_FILE_BYTES, Corrupted, Tree
from .tensors import Snapshot


@dataclass(frozen=True, repr=False)
class Model:
    """A compiled model of TFLite's GL delegate: shaders, and the programs that dispatch them.

    Args:
        shaders: GLSL ES 3.10, with no #version and no local size.
        programs: The dispatches, in order.
        dynamic_batch: Whether a feed may hold any number of items.

    >>> text = "layout(std430, binding = 0) buffer B { vec4 x; }; void main() { x *= 2.0; }"
    >>> x = tp.tflite_gl.Object(0, 1, global_id=0, access="READ_WRITE")
    >>> Model([text], [Program(0, objects=[x])]).run({0: [1, 2, 3, 4]})[0].tolist()
    [2.0, 4.0, 6.0, 8.0]
    """

    shaders: tuple[str, ...] = ()
    programs: tuple[Program, ...] = ()
    dynamic_batch: bool = False

    def __post_init__(self) -> None:
        settle(
            self,
            shaders=tuple(as_text(text, "A shader") for text in as_tuple_of(str, self.shaders, "shaders")),
            programs=as_tuple_of(Program, self.programs, "programs"),
            dynamic_batch=as_flag(self.dynamic_batch, "dynamic_batch"),
        )

    def __repr__(self) -> str:
        ends = f"inputs {list(self.inputs)}, outputs {list(self.outputs)}"
        return f"<Model of {plural(len(self.programs), 'program')}: {ends}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.shaders, self.programs, self.dynamic_batch)  # without what is on a device

    @property
    def inputs(self) -> tuple[int, ...]:
        """The global ids that are read before they are written. The file does not record them."""
        return tuple(global_id for global_id, shared in self._shared.items() if shared.is_input)

    @property
    def outputs(self) -> tuple[int, ...]:
        """The global ids that no later program reads."""
        return tuple(global_id for global_id, shared in self._shared.items() if shared.is_output)

    def to_bytes(self) -> bytes:
        """The FlatBuffer that `save` writes."""
        return encode(_readable_tree(self))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write TFLite's own format.

        Args:
            path: Where to write. The file is replaced atomically.
        """
        write_atomically(path, self.to_bytes())

    def to_dict(self) -> dict[str, Any]:
        """What `flatc --json --strict-json --defaults-json` gives, which rounds floats to six decimals."""
        return dict(_as_json(_tree(self)))

    def with_shader(self, index: int, text: str) -> Model:
        """A copy in which one shader is replaced.

        Args:
            index: Its place in `shaders`.
            text: The new GLSL.
        """
        index = as_shader_index(index, self)
        return replace(self, shaders=(*self.shaders[:index], text, *self.shaders[index + 1 :]))

    def run(
        self,
        feeds: Mapping[int, Any],
        *,
        inputs: Iterable[int] | None = None,
        outputs: Iterable[int] | Mapping[int, Any] | None = None,
        device: DeviceLike | None = None,
        timeout: float | None = None,
    ) -> dict[int, Array]:
        """Execute the shaders.

        Args:
            feeds: Flat memory or a [B, H, W, C] tensor, by each input's global id.
            inputs: The ids of the inputs. By default, those that are read before they are written.
            outputs: The ids to return, by default those that no later program reads. Each is flat memory, or
                a tensor if this maps its id to a shape or a number of channels.
            device: A Device or a moderngl context. By default it is `Device.default()`.
            timeout: Seconds, not counting compiling. By default 30, plus 1 for each 100,000 invocations.
        """
        ids = self._executor.known(self.outputs if outputs is None else outputs)
        shapes = outputs if isinstance(outputs, Mapping) else {}
        ends = self._executor.run(
            feeds, self.inputs if inputs is None else inputs, self._executor.endings(ids), device, timeout
        )
        return {
            i: end.memory if shapes.get(i) is None else end.tensor(shapes[i])
            for i, end in zip(ids, ends, strict=True)
        }

    def trace(
        self,
        feeds: Mapping[int, Any],
        *,
        inputs: Iterable[int] | None = None,
        device: DeviceLike | None = None,
        timeout: float | None = None,
    ) -> list[Snapshot]:
        """Run, and keep every shared object as each program that writes it leaves it, in program order.

        Args:
            feeds: Flat memory or a [B, H, W, C] tensor, by each input's global id.
            inputs: The ids of the inputs. By default, those that are read before they are written.
            device: A Device or a moderngl context. By default it is `Device.default()`.
            timeout: Seconds, not counting compiling. By default 30, plus 1 for each 100,000 invocations.
        """
        return self._executor.run(
            feeds, self.inputs if inputs is None else inputs, self._executor.writes(), device, timeout
        )

    @cached_property
    def _shared(self) -> dict[int, flow.Shared]:
        return flow.shared_objects(self.programs)

    @cached_property
    def _executor(self) -> ModelExecutor:
        return executor_for(self)


def executor_for(model: Model) -> ModelExecutor:
    _readable_tree(model)
    return ModelExecutor(model.shaders, model.programs, model.dynamic_batch)


def as_shader_index(index: int, model: Model) -> int:
    if not isinstance(index, Integral) or not 0 <= index < len(model.shaders):
        raise InputError(f"There is no shader {index!r}: the model has {len(model.shaders)}, counted from 0.")
    return index


def _tree(model: Model) -> Tree:
    return {
        "parameters": {"dynamic_batch": model.dynamic_batch},
        "shaders": list(model.shaders),
        "programs": [*map(program_as_tree, model.programs)],
    }


def _readable_tree(model: Model) -> Tree:
    if problems := broken_rules(tree := _tree(model)):
        raise InputError(f"TFLite could not read this model:{problems}")
    return tree


def _as_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _as_json(item) for name, item in value.items()}
    if isinstance(value, list):
        return [*map(_as_json, value)]
    return list(value) if isinstance(value, bytes) else round(value, 6) if isinstance(value, float) else value


def load(source: str | os.PathLike[str] | bytes) -> Model:
    """Read and verify a file, or its bytes. No shader is compiled or run.

    Args:
        source: A path, or the bytes.

    >>> load(Model(["void main() {}"]).to_bytes()).shaders
    ('void main() {}',)
    """
    if isinstance(source, str | os.PathLike):
        data, name = read_bytes(source, MAX_FILE_BYTES, "a model"), f"The model {source}"
    elif isinstance(source, bytes | bytearray | memoryview):
        data, name = bytes(source), "The model"
    else:
        raise InputTypeError(f"load takes a path or bytes; got {source!r:.80}.")
    try:
        tree = decode(data)
    except Corrupted as error:
        raise amended(error, before=f"{name} is corrupted: ") from None
    if problems := broken_rules(tree):
        raise Corrupted(f"{name} is corrupted, and TFLite could not read it:{problems}")
    return Model(
        tuple(tree["shaders"]),
        tuple(map(program_from_tree, tree["programs"])),
        tree["parameters"]["dynamic_batch"],
    )


class Builder:
    """Makes a model shader by shader and program by program.

    Args:
        dynamic_batch: Whether a feed may hold any number of items.

    >>> builder = Builder()
    >>> shader = builder.add_shader("void main() {}")
    >>> builder.add_program(shader, number_workgroups=2)
    0
    >>> builder.build().shaders
    ('void main() {}',)
    """

    def __init__(self, *, dynamic_batch: bool = False) -> None:
        self._dynamic_batch = dynamic_batch
        self._shaders: list[str] = []
        self._programs: list[Program] = []

    def add_shader(self, text: str) -> int:
        """Add a shader, and return its index.

        Args:
            text: GLSL ES 3.10, with no #version and no local size.
        """
        self._shaders.append(as_text(text, "A shader"))
        return len(self._shaders) - 1

    def add_program(self, shader_index: int, **fields: Any) -> int:
        """Add a dispatch, and return its number.

        Args:
            shader_index: What `add_shader` returned.
            **fields: The keywords of Program.
        """
        self._programs.append(Program(shader_index, **fields))
        return len(self._programs) - 1

    def build(self) -> Model:
        """The model so far."""
        model = Model(tuple(self._shaders), tuple(self._programs), self._dynamic_batch)
        _readable_tree(model)
        return model
