"""An op's witnesses: a CPU reference finds the engine's faults, a replay the GPU's, and the checker races."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from math import prod

import numpy as np

from .._support.vocabulary import PADDING
from ..debug.causes import Cause
from ..errors import CannotJudge, InputError
from ..judging import recorded
from ..judging.answers import NEARLY_THE_LARGEST_HALF, Tensors
from ..judging.masks import slot_kinds
from ..kernels.executors import ShaderExecutor
from ..languages.base import OUTPUT
from ..layouts.planning import plan
from ..reference.packing import encode
from ..storage import FLOAT32, Array
from .allowances import facts_of, slacks_by_reference, slacks_of
from .captures import BUFFER, BufferCapture, Capture, Op, Pass, Value
from .findings import Finding, Judgement, compared, copied, dense, without_texels
from .onnx_nodes import Weight
from .onnx_reference import OnnxReference
from .ort_runs import ENGINE, FETCH, PREPARATION, WHOLE_MODEL
from .passes import PassWitnesses
from .rerunning import RerunAccident, captures_of, sources_of

_BREAK_TIES = ("MaxPoolGrad", "MaxPool3DGrad", "MaxPoolWithArgmax")
_LARGEST_PARAMETER = 8  # values of an input that a shader may get as a uniform
_OVER_A_MODEL, _OVER_A_MODEL_IN_HALF = 1e-3, 5e-2  # of the largest value
_BETWEEN_OPS = {
    "download": Cause("bad_download", "A tensor changed on its way from the GPU to the CPU."),
    FETCH: Cause(
        "bad_download",
        "The page got another output than the recorded results give. "
        "The download is at fault, or a node that made no dispatch.",
    ),
    WHOLE_MODEL: Cause(
        "wrong_fusion",
        "Every op is right, and yet the result is not your model's: "
        "the engine's optimiser has changed the graph's meaning. Try a lower graphOptimizationLevel.",
    ),
}


def _spoiled_upload(name: str, value: Value) -> Finding | None:
    if not value.given or (value.texture and value.texture.plan.size != prod(value.shape)):
        return None
    if value.texture:
        finding = copied("upload", None, value.texture, value.given.numpy())
    else:
        got = _storable(value.numpy())
        answer = recorded.for_a_copy(value.given.numpy(), plan(got.shape, BUFFER, storage=got.dtype), "")
        finding = compared("upload", None, encode(got, answer.plan), answer)
    what = f"Input {name}" if name else "A rearranged input"
    cause = Cause("bad_upload", f"{what} changed on its way from the CPU to the GPU.")
    return replace(finding, causes=(cause,)) if finding.is_wrong else None


def _is_lost_to_half(op: Op) -> bool:
    """Whether an input became zero in a float16 texture, and so did the result. An epsilon alone may."""
    is_flushed = any(
        each.given
        and each.texture
        and each.texture.format == "float16"
        and each.given.numpy().any()
        and not each.texture.tensor().any()
        for _, each in op.uploads
    )
    return is_flushed and not any(each.numpy().any() for each in op.outputs if each)


def _storable(tensor: Array) -> Array:
    """In a type that a plan can have. Integers that int32 cannot hold are rounded."""
    if tensor.dtype.kind != "b" and tensor.itemsize <= 4:
        return tensor
    is_small = tensor.dtype.kind != "f" and (tensor.astype(np.int32) == tensor).all()
    return tensor.astype(np.int32 if is_small else FLOAT32)


def _strange_inputs(op: Op) -> Iterator[str]:
    """A node's inputs that no buffer held. Engines rearrange weights, so those count if one nearly did."""
    bound = [
        each.contents for one in op.passes for each in one.inputs.values() if isinstance(each, BufferCapture)
    ]
    for name, value in op.inputs.items():
        if (
            value
            and prod(value.shape) > _LARGEST_PARAMETER
            and (wanted := value.numpy().reshape(-1)).dtype.kind != "V"
        ):
            held = (each.read(wanted.dtype.name, wanted.size) for each in bound if each.size >= wanted.nbytes)
            with np.errstate(all="ignore"):
                alike = [np.isclose(each, wanted, 1e-2, 1e-5, equal_nan=True) for each in held]
            is_near = any(each[wanted != 0].sum() > 0.9 * np.count_nonzero(wanted) for each in alike)
            if not any(map(np.all, alike)) and (is_near or not isinstance(value, Weight)):
                yield name


def _pixels_of(op: Op) -> Array:
    """The CPU back end has no FromPixels. It should give the first channels of the uploaded picture."""
    picture, output = next(iter(captures_of(op.passes[0])[0].values()), None), next(iter(op.outputs), None)
    if picture is None or output is None or not output.shape:
        raise CannotJudge("its picture could not be recorded")
    return np.round(255 * picture.texels()[..., : output.shape[-1]])


def _has_ties(op: Op) -> bool:
    tensors = (each.numpy() for name, each in op.inputs.items() if each and name in ("x", "input"))
    return op.op in _BREAK_TIES and any(np.unique(each).size < each.size for each in tensors)


def _half_textures(op: Op) -> list[Capture]:
    captures = (each for one in op.passes for each in (*one.outputs.values(), *one.inputs.values()))
    return [each for each in captures if each and each.format == "float16"]


def has_dirty_padding(texture: Capture | None) -> bool:
    with suppress(InputError):
        return bool(texture and texture.fitted(texture.texels())[slot_kinds(texture.plan) == PADDING].any())
    return False


class Witnesses:
    """`executor` gives the local device for a pass, or raises CannotJudge. `onnx` is the user's own model."""

    def __init__(
        self, executor: Callable[[Pass], ShaderExecutor], renderer: str, onnx: OnnxReference | None
    ) -> None:
        self.passes, self._onnx = PassWitnesses(executor, renderer), onnx

    def judge(self, op: Op) -> Judgement:
        if refused := next((each for each in op.passes if each.refusal), None):
            cause = Cause(
                "refused_shader", f"The browser refused its shader or its dispatch: {refused.refusal}"
            )
            return Judgement([without_texels("browser", cause, refused)])
        if loss := next((each.loss for each in op.passes if each.loss), ""):
            return Judgement(no_reference=loss, reasons=[loss])
        judgement, uploads, by_reference = Judgement(), [], []
        with suppress(InputError):
            uploads = [each for each in (_spoiled_upload(*one) for one in op.uploads) if each]
        try:
            by_reference = self._against_reference(op)
        except (CannotJudge, InputError) as error:
            judgement.no_reference = error.problem
            judgement.reasons.append(error.problem)
        wrong = next((each for each in by_reference if each.is_wrong), None)
        self._check(op, judgement, is_suspect=wrong is not None)
        # A dispatch's replay can only tell whether the device is to blame, so a right op needs none.
        needs_replay = not by_reference or (wrong and self._is_right_here(op, wrong, {}))
        self._replay(op, judgement, [each for each in op.passes if needs_replay or not each.is_dispatch])
        judgement.findings += [*uploads, *by_reference]
        return judgement

    def _check(self, op: Op, judgement: Judgement, is_suspect: bool) -> None:
        for one in (each for each in op.passes if each.is_dispatch):
            try:
                if cause := self.passes.undefined_in(one, is_suspect):
                    judgement.findings.append(without_texels("checker", cause, one))
            except CannotJudge as error:
                judgement.unchecked = error.problem
                judgement.reasons.append(f"a shader was not checked for races: {error.problem}")

    def _replay(self, op: Op, judgement: Judgement, passes: list[Pass]) -> None:
        for one in passes:
            try:
                judgement.findings += self.passes.replay(op, one)
                judgement.replayed += 1
            except (CannotJudge, InputError) as error:  # A recorded texture may not hold its tensor.
                judgement.reasons.append(f"a {one.noun} was not replayed: {error.problem.splitlines()[0]}")
                judgement.accident = (
                    judgement.reasons[-1] if isinstance(error, RerunAccident) else judgement.accident
                )

    def _references(self, op: Op) -> list[Array]:
        if op.engine in ("ort", WHOLE_MODEL):
            if self._onnx is None:
                raise CannotJudge("ONNX Runtime Web's ops need --onnx")
            return self._onnx(op) if op.engine == "ort" else self._onnx.whole(op)
        if op.compute:
            return op.compute({})
        if op.op == "FromPixels" and op.passes and not op.passes[0].is_dispatch:
            return [_pixels_of(op)]
        if isinstance(op.reference, str):
            raise CannotJudge(op.reference)
        return [each.numpy() for each in op.reference if each]

    def _against_reference(self, op: Op) -> list[Finding]:
        if op.engine == PREPARATION:  # The node that uses these weights is judged on the original ones.
            return []
        if not op.engine:
            return [self._kept_tensor(op)]
        references, outputs = self._references(op), [each for each in op.outputs if each]
        if len(outputs) < len(op.outputs) or len(references) < len(outputs):
            raise CannotJudge("an output could not be recorded")
        pairs = zip(outputs, map(np.asarray, references), strict=False)
        findings = [self._finding(op, *pair) for pair in pairs if pair[1].size or prod(pair[0].shape)]
        if not any(each.is_wrong for each in findings):
            if op.engine not in _BETWEEN_OPS and any(each.is_blind for each in findings):
                raise CannotJudge("its values are undefined, or so small that zeros would pass")
            if _is_lost_to_half(op):
                raise CannotJudge("an input is too small for float16, so it and the result became zero")
            return findings
        if _has_ties(op):
            raise CannotJudge("it differs, but its input has ties, which may go either way")
        if op.engine == WHOLE_MODEL and all(
            each.comparison.plan.dtype.kind != "f" for each in findings if each.is_wrong
        ):
            raise CannotJudge("its whole numbers differ from those of --onnx, as rounding can make them")
        cause = _BETWEEN_OPS.get(op.engine)
        if op.compute and (name := next(_strange_inputs(op), None)):
            sentence = (
                f"Input {name} did not reach the shader as the graph computes it. "
                "An upload or a copy is at fault, or a node that made no dispatch."
            )
            cause = Cause("bad_upload", sentence)
        findings.sort(
            key=lambda each: [*op.passes, None].index(each.made_by)
        )  # An earlier pass misleads later ones.
        return [replace(each, causes=(cause,)) if cause and each.is_wrong else each for each in findings]

    def _kept_tensor(self, op: Op) -> Finding:
        """Outside an op, an engine draws only to change a tensor's layout."""
        if not op.passes:
            raise CannotJudge("the recording ended before it did")
        if not op.passes[0].is_dispatch:
            sources, target = captures_of(op.passes[0])[0], captures_of(op.passes[0])[1][OUTPUT]
            source = next(iter(sources.values())) if len(sources) == len(op.passes) == 1 else None
            is_move = op.op.lower().startswith(("pack", "unpack")) or target.layout == "tfjs_dense"
            if (
                is_move
                and source
                and source.layout
                and target.layout
                and source.plan.size == target.plan.size
            ):
                return copied("reference", op.passes[0], target, source.tensor())
        raise CannotJudge("it belongs to no op of a known engine")

    def _finding(self, op: Op, output: Value, wanted: Array, texels: Array | None = None) -> Finding:
        """`texels` stand in for the output's own."""
        if wanted.shape != output.shape:
            cause = Cause(
                "wrong_shape", f"The result has shape {output.shape}, and should have {wanted.shape}."
            )
            return without_texels("reference", cause, shape=wanted.shape if wanted.size else (1,))
        try:
            got, texture = output.numpy(texels), output.texture
        except InputError as error:
            cause = Cause(
                "wrong_size",
                f"The result does not fit its {'texture' if output.texture else 'buffer'}. {error.problem}",
            )
            return without_texels("reference", cause, shape=wanted.shape)
        if texture and not output.offset and texture.plan.size == wanted.size:
            planned, dump = texture.plan, texture.fitted(texture.texels() if texels is None else texels)
        elif output.layout == BUFFER or op.engine in (ENGINE, FETCH, WHOLE_MODEL):
            got, wanted = _storable(np.stack([got, wanted.astype(got.dtype)]))
            dump = encode(got, planned := plan(wanted.shape, BUFFER, storage=got.dtype))
        else:
            dump = encode(got.astype(FLOAT32), planned := dense(wanted.shape))
        is_half = bool(_half_textures(op)) or "float16" in (output.format, output.dtype) or op.is_coarse
        is_half = is_half or any(facts_of(each).computes_in_half for each in op.passes if each.is_dispatch)
        is_whole = not output.dtype.startswith("float")
        answer = recorded.for_an_op(wanted, planned, is_whole, is_half)
        slacks = () if is_whole else self._slacks(op, output, wanted, is_half)
        return replace(compared("reference", _maker(op, output), dump, answer, slacks), output=output)

    def _slacks(self, op: Op, output: Value, wanted: Array, is_half: bool) -> Iterator[Tensors]:
        def again(passes: Sequence[Pass], changed: Mapping[Capture, Array]) -> Array:
            return output.numpy(self.passes.again(passes, changed, output.gpu_blob))

        if op.engine == WHOLE_MODEL:
            share = _OVER_A_MODEL_IN_HALF if is_half else _OVER_A_MODEL
            yield {
                OUTPUT: np.where(
                    np.isnan(wanted), np.inf, share * abs(wanted[np.isfinite(wanted)]).max(initial=0)
                )
            }
        elif op.compute:
            yield from slacks_by_reference(op, op.outputs.index(output), wanted, is_half)
        else:
            yield from slacks_of(op, op.passes, wanted, is_half, again)

    def _is_right_here(self, op: Op, finding: Finding, changed: Mapping[Capture, Array]) -> bool:
        """On this machine, in float32, and with other texels in some textures."""
        output = (
            finding.output
            if isinstance(finding.output, Value)
            else next((each for each in op.outputs if each and each.gpu_blob), None)
        )
        if output is None or finding.answer is None or finding.answer.expected.size != prod(output.shape):
            return False
        with suppress(CannotJudge):
            texels = self.passes.again(op.passes, changed, output.gpu_blob)
            return not self._finding(
                op, output, finding.answer.expected.reshape(output.shape), texels
            ).is_wrong
        return False

    def overflows_half(self, op: Op, finding: Finding) -> bool:
        """Whether a float16 texture was filled to its limit, and the op is right in float32."""
        made = (each for each in _half_textures(op) if each not in sources_of(op.passes))
        # SwiftShader overflows to NaN.
        is_full = not all((abs(each.texels()) < NEARLY_THE_LARGEST_HALF).all() for each in made)
        return is_full and self._is_right_here(op, finding, {})

    def with_clean_padding(self, op: Op, finding: Finding) -> list[Capture]:
        """The dirty inputs, if the op is right once their padding is zero, and not before."""
        dirty = [texture for texture in sources_of(op.passes) if has_dirty_padding(texture)]
        changed = {each: np.where(slot_kinds(each.plan) == PADDING, 0, each.texels()) for each in dirty}
        is_cured = dirty and self._is_right_here(op, finding, changed)
        return dirty if is_cured and not self._is_right_here(op, finding, {}) else []


def _maker(op: Op, output: Value) -> Pass | None:
    """The pass that computed the output. Later draws only changed its layout."""
    if output.layout == BUFFER:
        writers = (
            one
            for one in op.passes[::-1]
            for each in one.outputs.values()
            if each and each.blob == output.gpu_blob
        )
        return next(writers, None)
    maker = None
    with suppress(InputError):
        values = output.numpy().tobytes()
        for draw in reversed(op.passes):
            if draw.output is None or draw.output.tensor().tobytes() != values:
                break
            maker = draw
    return maker or next(reversed(op.passes), None)
