"""Runs a kernel, or any other op, on given tensors, with poison all around them."""

from __future__ import annotations

import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from types import MappingProxyType
from typing import Any

import numpy as np

from .._support.processes import NoAnswer
from .._support.vocabulary import DATA, PADDING, SPARE
from ..backends import BACKENDS, DEFAULT, reopening, worker_for
from ..backends.base import POISON_BYTE, Feature, Spec
from ..backends.isolation import IsolatedRunner, TimedOut
from ..debug.causes import Cause
from ..device import Device, runner_of
from ..errors import CompileError, InputError, UnsuitableDeviceError
from ..judging.answers import Tensors
from ..judging.masks import slot_kinds
from ..languages import DIALECTS, loop_probes, prepare
from ..languages.base import OUTPUT, Module, Shader, Source
from ..languages.loop_probes import ANY_TURNS, CUT_SHORT
from ..layouts.folding import from_texture, to_texture
from ..layouts.planning import Plan, plan
from ..passes import spec_for
from ..reference.packing import encode
from ..shaders import files
from ..shaders.files import Dialect
from ..storage import FLOAT32, Array, DType
from .binding import Binder
from .bound_jobs import BoundJob
from .dispatches import OverTheLimit
from .drafts import Overrun
from .engines import ENGINES, HOSTS
from .operands import Operand, fill_value, with_gaps_marked
from .packers import as_dump
from .runs import Run
from .user_functions import taken_by

ROUNDING = "round(), which GLSL lets take 0.5 either way (roundEven() rounds as numpy does)"
_SUFFIXES = {"wgsl": "wgsl", "opencl": "cl"}
OUTSIDE = -1  # a kind of place besides the kinds of slot
Spot = tuple[str, int]  # an input's name and a kind of place; OUTSIDE has no name


class Accident(Exception):
    """The code gave no texels."""

    def __init__(self, kind: str, sentence: str) -> None:
        super().__init__(sentence)
        self.cause = Cause(kind, sentence)


def _as_type(poison: float, dtype: DType) -> Any:
    if dtype.kind == "f" or not poison:
        return poison
    if np.isnan(poison):
        return fill_value(dtype)
    return np.iinfo(dtype).max if poison > 0 else np.iinfo(dtype).min


def _poisoned(
    run: Run, tensors: Mapping[str, Array], clean: Collection[Spot] = ()
) -> Iterator[tuple[Tensors, float]]:
    """Under each poison: the inputs' texels, and what lies outside them."""
    kinds = (SPARE, PADDING) if run.poison_padding else (SPARE,)
    packed = {name: encode(tensors[name], plan) for name, plan in run.inputs.items()}
    is_poisoned = {}
    for name, planned in run.inputs.items():
        by_kind = np.zeros(max(DATA, PADDING, SPARE) + 1, bool)
        by_kind[[kind for kind in kinds if (name, kind) not in clean]] = True
        is_poisoned[name] = by_kind[slot_kinds(planned)]
    is_zero_outside = run.outside == "zero" or ("", OUTSIDE) in clean
    for poison in run.poisons:
        for name, texels in packed.items():
            texels[is_poisoned[name]] = _as_type(poison, texels.dtype)
        yield packed, 0 if is_zero_outside else poison


class Executor(ABC):
    renderer: str | None = None
    runs_shaders = False
    invocations = 0  # of compute shaders, so far

    def __init__(self) -> None:
        self.untried: dict[str, None] = {}  # what it could not do, in order
        self.remarks: dict[str, None] = {}  # the back end's, on the shader

    def runs(self, run: Run, tensors: Mapping[str, Array], clean: Collection[Spot] = ()) -> Iterator[Tensors]:
        """The outputs' texels under each poison. The places in `clean` hold zero instead."""
        return self._run_each(run, _poisoned(run, tensors, clean))

    def runs_to_their_end(self, run: Run, tensors: Tensors) -> Iterator[Tensors]:
        """A loop that the driver cuts short is an Accident here, as even right values prove nothing."""
        if self.cuts_loops_short(run, tensors):
            raise Accident("loop_limit", CUT_SHORT)
        return self.runs(run, tensors)

    @abstractmethod
    def _run_each(self, run: Run, inputs: Iterator[tuple[Tensors, float]]) -> Iterator[Tensors]:
        """Each item has the inputs' texels, and what lies outside them. Raises Accident."""

    @abstractmethod
    def recipe(self) -> dict[str, Any]:
        """What a failure file says of it."""

    def require_room(self, planned: Plan) -> None:
        return

    def cuts_loops_short(self, run: Run, tensors: Tensors, most_turns: int = ANY_TURNS) -> bool:
        """Whether the driver leaves a loop early, or would if it allowed only `most_turns`."""
        return False

    def declared_type(self, run: Run, output: str) -> DType | None:
        """Of the numbers that the code writes there, if it tells."""
        return None

    def has_real_mediump(self) -> bool:
        return False


class OpExecutor(Executor):
    """For a Python function."""

    def __init__(self, op: Callable[..., Any]) -> None:
        super().__init__()
        self.op = op

    def recipe(self) -> dict[str, Any]:
        return {"subject": "op"}

    def _run_each(self, run: Run, inputs: Iterator[tuple[Tensors, float]]) -> Iterator[Tensors]:
        params, last = taken_by(self.op, run.params), None
        for texels, _ in inputs:
            if last == (last := [each.tobytes() for each in texels.values()]):  # No slot holds poison.
                return
            copies = {name: each.copy() for name, each in texels.items()}
            try:
                result = self.op(copies, run.inputs | run.outputs, **params)
            except Exception as error:
                place = traceback.extract_tb(error.__traceback__)[:2][-1]
                told = f"{type(error).__name__} at {place.filename}:{place.lineno}: {error!s:.500}"
                raise Accident("raised", f"The op raised {told}") from None
            try:
                named = (
                    result
                    if isinstance(result, Mapping)
                    else dict(zip(run.outputs, result if len(run.outputs) > 1 else [result], strict=True))
                )
                dumps = {name: as_dump(named[name], plan) for name, plan in run.outputs.items()}
            except (KeyError, TypeError, ValueError):
                wanted = f"the texels of {' and '.join(run.outputs)}"
                raise Accident(
                    "garbled_reply", f"The op returned {result!r:.200}, and not {wanted}."
                ) from None
            yield dumps


class ShaderExecutor(Executor):
    """For a shader, which runs in a worker. Without a `timeout` the limit grows with the invocations.

    A shader that `is_ours` ends, and is there to test this very device, so it runs in this process.
    """

    runs_shaders = True

    def __init__(self, device: Device, timeout: float | None = None, *, is_ours: bool = False) -> None:
        super().__init__()
        runner = runner_of(device)
        self.device, self.timeout, self.renderer, self._info = device, timeout, device.renderer, runner.info
        self._undo = ExitStack()
        if not is_ours:
            if worker := self._undo.enter_context(worker_for(runner, is_required=timeout is not None)):
                runner = IsolatedRunner(worker, runner.info, timeout)
            else:
                self.untried["a time limit, as no second process can open this context's device"] = None
        self._binder = self._undo.enter_context(closing(Binder(runner)))
        self._unguardable: set[str] = set()
        self._subgroup_sizes: dict[str, int | None] = {}

    def recipe(self) -> dict[str, Any]:
        timeout = None if self.timeout == np.inf else self.timeout  # JSON has no infinity.
        return {"subject": "kernel", "timeout": timeout, "target": self._info.api, **reopening(self._info)}

    def require_room(self, planned: Plan) -> None:
        spec_for(planned, self.device)

    def cuts_loops_short(self, run: Run, tensors: Tensors, most_turns: int = ANY_TURNS) -> bool:
        if not loop_probes.is_needed(run.facts, self.device.renderer):
            return False
        texels = {name: encode(tensors[name], plan) for name, plan in run.inputs.items()}
        try:
            module, shaders = self._shaders(run)
            return any(self._probe(run, module, each, texels, most_turns) for each in shaders)
        except (CompileError, UnsuitableDeviceError):  # If the shader is at fault, the run itself raises it.
            self.untried["whether its loops end, as it does not compile with a counter in them"] = None
        except Accident as accident:
            if accident.cause.kind in ("timeout", "crash"):
                raise
        return False

    def runs_to_their_end(self, run: Run, tensors: Tensors) -> Iterator[Tensors]:
        """A probed compute shader gives the results too. That spares a run for each case, and a compile."""
        if (
            run.facts.is_compute
            and self._info.api != DEFAULT
            and loop_probes.is_needed(run.facts, self.device.renderer)
        ):
            module, (shader,) = self._shaders(run)
            self.untried |= dict.fromkeys(_untried(run))
            with suppress(CompileError, UnsuitableDeviceError):  # Then they are told apart below.
                probe = module.probed(shader)
                for texels, outside in _poisoned(run, tensors):
                    results = self._run(run, probe, texels, outside, _loop_counts(ANY_TURNS))
                    if results.pop(loop_probes.BUFFER).flat[0]:
                        raise Accident("loop_limit", CUT_SHORT)
                    yield results
                return
        yield from super().runs_to_their_end(run, tensors)

    def declared_type(self, run: Run, output: str) -> DType | None:
        if run.facts.has_accessors:
            return run.shader.result_type(output, run.outputs)
        with suppress(NoAnswer):  # The run meets that too.
            return self._binder.declared_type(self._shaders(run)[1][0], run, output)
        return None

    def _probe(self, run: Run, module: Module, shader: Shader, texels: Tensors, most_turns: int) -> bool:
        probe = module.probed(shader)
        if run.facts.is_compute:
            return bool(
                self._run(run, probe, texels, 0, _loop_counts(most_turns))[loop_probes.BUFFER].flat[0]
            )
        probe = probe._replace(uniforms={**probe.uniforms, **loop_probes.fragment_uniforms(most_turns)})
        unwritten = _count_unwritten(self._run(run, probe, texels, 0))
        return unwritten > 0 and unwritten > _count_unwritten(self._run(run, shader, texels, 0))

    def has_real_mediump(self) -> bool:
        fine, planned = np.array([1 + 2.0**-12], FLOAT32), plan((1,), "tfjs_dense")
        module = prepare(Source(files.read("probes/mediump.glsl")))
        run = Run(module, {"a": planned}, {OUTPUT: planned}, uniforms={"one": np.ones(())})
        with suppress(UnsuitableDeviceError):
            return bool(next(self.runs(run, {"a": fine}))[OUTPUT].flat[0] != fine[0])
        return False

    def bind(self, run: Run, tensors: Tensors) -> BoundJob:
        """The job of a compute shader, under the first poison."""
        shader, (texels, outside) = self._shaders(run)[1][0], next(_poisoned(run, tensors))
        with _as_accidents():
            return self._binder.bind(shader, run, *self._operands(run, shader, texels, outside))

    def subgroup_size(self, dialect: str) -> int | None:
        """Not every API tells it, so a shader does."""
        if dialect not in self._subgroup_sizes:
            probe = files.read(f"probes/subgroup_size.{_SUFFIXES.get(dialect, 'comp')}")
            module = prepare(Source(probe, "vulkan" if dialect in ENGINES else dialect))
            run = Run(module, {}, {OUTPUT: plan((1,), "webgpu_buffer")})
            self._subgroup_sizes[dialect] = None
            with suppress(CompileError, UnsuitableDeviceError):
                self._subgroup_sizes[dialect] = int(next(self.runs(run, {}))[OUTPUT].flat[0])
        return self._subgroup_sizes[dialect]

    def close(self) -> None:
        self._undo.close()

    def _run_each(self, run: Run, inputs: Iterator[tuple[Tensors, float]]) -> Iterator[Tensors]:
        module, shaders = self._shaders(run)
        self.untried |= dict.fromkeys(_untried(run))
        guarded = module.guarded(shaders[0]) if run.outside != "driver" else None
        for number, (texels, outside) in enumerate(inputs):
            # Guards may raise a calculation's precision, so the shader also runs as it stands.
            is_guarded = guarded is not None and guarded.text not in self._unguardable
            has_run = not is_guarded or not number
            if has_run:
                yield self._run_plainly(run, shaders, texels, outside)
            if guarded and is_guarded:
                try:
                    yield self._run(run, guarded, texels, outside)
                except (CompileError, UnsuitableDeviceError):  # Guards take a uniform more.
                    self._unguardable.add(guarded.text)
                    lost = (
                        "poison outside textures and before buffers, with which this shader does not compile"
                    )
                    self.untried[lost] = None
                    if not has_run:
                        yield self._run_plainly(run, shaders, texels, outside)

    def _run_plainly(self, run: Run, shaders: list[Shader], texels: Tensors, outside: float) -> Tensors:
        results = (self._run(run, each, texels, outside) for each in shaders)
        return {name: result[name] for result in results for name in result}

    def _shaders(self, run: Run) -> tuple[Module, list[Shader]]:
        """The module as it is run, and its shaders."""
        features, module = self._info.features, run.shader
        if DIALECTS[run.dialect].api != (self._info.api if BACKENDS[self._info.api].is_isolated else ""):
            problem = f"dialect={run.dialect!r} does not run on {self.device.renderer}."
            raise InputError(problem, "Name the shader's dialect, and leave device= out.", option="device")
        if names := module.facts.unset_accumulators:  # Some drivers start them at zero.
            module = module.with_first_values(names, POISON_BYTE)
        if run.at_half_precision:
            module = module.at_half_precision()
        prefers_es = run.dialect == "tfjs" or Feature.DESKTOP_GLSL not in features
        version: Dialect = "300 es" if prefers_es and Feature.GLSL_ES_300 in features else "330"
        folded = run.in_textures()
        return module, module.shaders(folded.inputs, folded.outputs, run.uniforms, version)

    def _run(
        self,
        run: Run,
        shader: Shader,
        texels: Tensors,
        outside: float,
        extra: Mapping[str, Operand] = MappingProxyType({}),
    ) -> Tensors:
        outputs = {name: run.outputs[name] for name in shader.outputs}
        shader = shader._replace(
            uniforms={**shader.uniforms, "tp_outside": np.float32(outside).view(np.int32)}
        )
        inputs, before = self._operands(run, shader, texels, outside)
        with _as_accidents():
            results = self._binder.run(shader, run, inputs, {**before, **extra})
        self.untried |= self._binder.untried
        self.remarks |= self._binder.remarks
        self.invocations = self._binder.invocations
        texels = {name: _result(results[name], each) for name, each in outputs.items()}
        return results | {
            name: with_gaps_marked(texels[name], before[name].texels, outputs[name]) for name in outputs
        }

    def _operands(
        self, run: Run, shader: Shader, texels: Tensors, outside: float
    ) -> tuple[dict[str, Operand], dict[str, Operand]]:
        """The inputs, and the outputs as they are beforehand."""
        inputs = {name: self._operand(plan, texels[name], outside) for name, plan in run.inputs.items()}
        if run.outside != "driver":
            inputs = {
                name: each._replace(beyond=_as_type(outside, each.spec.dtype))
                for name, each in inputs.items()
            }
        before = {}
        for name in shader.outputs:
            fill = fill_value((planned := run.outputs[name]).dtype)
            operand = inputs.get(name) or self._operand(planned, np.full(planned.texels_shape, fill), np.nan)
            before[name] = operand if operand.beyond else operand._replace(beyond=fill)
        return inputs, before

    def _operand(self, plan: Plan, texels: Array, outside: float) -> Operand:
        if not plan.size:
            raise InputError(
                f"Shape {plan.shape} is empty, and a kernel needs a texture.",
                "Leave it out of shapes=.",
                option="shapes",
            )
        spec, texels = spec_for(plan, self.device), to_texture(texels, plan, _as_type(outside, plan.dtype))
        if spec.lanes > plan.lanes:
            texels = np.concatenate([texels, np.ones_like(texels[..., :1])], axis=-1)  # as GL reads RGB
        if plan.layout.texel_is_words and plan.dtype.itemsize == 1:
            spec = spec._replace(width=spec.width // 4, dtype=np.dtype("int32"))
            texels = np.ascontiguousarray(texels).reshape(*spec.shape[:-1], -1).view(spec.dtype)
        return Operand(spec, texels, plan.stream_length if plan.layout.kind == "buffer" else None)


@contextmanager
def _as_accidents() -> Iterator[None]:
    try:
        yield
    except TimedOut as error:
        raise Accident(error.kind, f"The shader {error}.") from None
    except NoAnswer as error:
        raise Accident(error.kind, f"The driver crashed. {error}") from None
    except Overrun as error:
        raise Accident("writes_outside", str(error)) from None
    except OverTheLimit as error:
        raise Accident("dispatch_too_large", str(error)) from None


def _loop_counts(most_turns: int) -> dict[str, Operand]:
    counts = loop_probes.buffer_contents(most_turns).reshape(1, 1, 4)
    return {loop_probes.BUFFER: Operand(Spec(1, 1, 4, counts.dtype), counts, 1, 0)}


def _result(written: Array, plan: Plan) -> Array:
    texels = written.view(plan.dtype).reshape(*plan.in_texture().texels_shape[:-1], -1)
    return from_texture(texels, plan)[..., : plan.lanes]


def _count_unwritten(results: Tensors) -> int:
    return sum(int(np.count_nonzero(each == fill_value(each.dtype))) for each in results.values())


def _untried(run: Run) -> Iterator[str]:
    """What a run of this shader cannot show."""
    facts = run.facts
    if facts.rounds_ties_either_way:
        yield f"other drivers' {ROUNDING}"
    if run.dialect in HOSTS:
        yield "the order of bindings, as tensors are given by name"
