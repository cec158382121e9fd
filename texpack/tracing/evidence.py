"""A recorded op's witnesses: a CPU reference finds the engine's faults, and a replay the GPU's."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod

import numpy as np

from .._support.vocabulary import PADDING
from ..backends.base import is_hardware
from ..debug.causes import Cause
from ..debug.checking import report_on
from ..debug.report import Report
from ..errors import CannotJudge, InputError
from ..judging import recorded
from ..judging.answers import NEARLY_THE_LARGEST_HALF, Answer, Judge, Tensors
from ..judging.comparison import Comparison
from ..judging.masks import slot_kinds
from ..judging.rules import Rules
from ..kernels.executors import Executor
from ..languages.base import OUTPUT
from ..layouts.planning import Plan, plan
from ..layouts.shapes import Shape
from ..reference.packing import decode, encode
from ..storage import FLOAT32, Array
from .allowances import slacks_of
from .recording import Capture, Op, Pass, Value
from .rerunning import RerunAccident, captures_of, rerun, rerun_all, sources_of

_BREAK_TIES = ("MaxPoolGrad", "MaxPool3DGrad", "MaxPoolWithArgmax")


@dataclass
class Finding:
    """One comparison with a witness."""

    witness: str  # "reference", "replay" or "upload"
    comparison: Comparison
    draw: Pass | None = None
    causes: tuple[Cause, ...] = ()  # that are known without the debugger
    answer: Answer | None = None
    got: Array | None = None  # the tensor that was held against the answer

    @cached_property
    def is_wrong(self) -> bool:
        return bool(self.causes or self.comparison.fault)

    @property
    def is_blind(self) -> bool:
        """Whether it passed only because no element is defined, or all are smaller than their tolerance."""
        return self.answer is not None and self.got is not None and self.answer.is_blind_to(self.got)

    @cached_property
    def error(self) -> float:
        return np.inf if self.answer is None or self.got is None else self.answer.error(self.got)

    def report(self) -> Report:
        report = report_on(self.comparison)
        if not self.causes:
            return report
        return replace(report, data=replace(report.data, ok=False), explanations=[self.causes])


@dataclass
class Judgement:
    """All that the witnesses say of one op."""

    findings: list[Finding] = field(default_factory=list)
    no_reference: str = ""  # why, if it has none
    accident: str = ""  # of a replay
    replayed: int = 0
    reasons: list[str] = field(default_factory=list)  # why a witness could not speak

    @property
    def wrong(self) -> Finding | None:
        """A bad draw comes first, since it explains a bad op."""
        return next((each for each in self.findings if each.is_wrong), None)


def _compared(
    witness: str, made_by: Pass | None, texels: Array, answer: Answer, slacks: Iterable[Tensors] = ()
) -> Finding:
    comparison = Judge({OUTPUT: answer}, slacks).compare(OUTPUT, texels)
    return Finding(witness, comparison, made_by, answer=answer, got=decode(texels, answer.plan))


def _copied(witness: str, made_by: Pass | None, texture: Capture, wanted: Array) -> Finding:
    answer = recorded.for_a_copy(wanted, texture.plan, texture.format)
    return _compared(witness, made_by, texture.fitted(texture.texels()), answer)


def _dense(shape: Shape) -> Plan:
    """For values that have no texture of their own."""
    return plan(shape, "tfjs_dense", max_texture_size=1 << 20)


def _without_texels(shape: Shape, kind: str, sentence: str) -> Finding:
    comparison = Comparison(np.zeros(0, FLOAT32), np.zeros(shape, FLOAT32), _dense(shape), Rules(), False)
    return Finding("reference", comparison, None, (Cause(kind, sentence),))


def _spoiled_upload(name: str, value: Value) -> Finding | None:
    if not (value.given and value.texture) or value.texture.plan.size != prod(value.shape):
        return None
    finding = _copied("upload", None, value.texture, value.given.numpy())
    what = f"Input {name}" if name else "A rearranged input"
    cause = Cause("bad_upload", f"{what} changed on its way from the CPU into a texture.")
    return replace(finding, causes=(cause,)) if finding.is_wrong else None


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
    textures = (each for draw in op.passes for each in (draw.output, *draw.inputs.values()))
    return [each for each in textures if each and each.format == "float16"]


def has_dirty_padding(texture: Capture | None) -> bool:
    with suppress(InputError):
        return bool(texture and texture.fitted(texture.texels())[slot_kinds(texture.plan) == PADDING].any())
    return False


class Witnesses:
    """`executor` gives the local device, or raises CannotJudge. `onnx` is ONNX Runtime Web's reference."""

    def __init__(
        self, executor: Callable[[], Executor], renderer: str, onnx: Callable[[Op], list[Array]] | None
    ) -> None:
        self._executor, self._onnx = executor, onnx
        self._was_on_hardware = is_hardware(renderer)
        self._plain_stages: set[Hashable] = set()
        self._accidents: dict[str, RerunAccident] = {}  # by shader, since each may cost a time-out

    def judge(self, op: Op) -> Judgement:
        judgement = Judgement()
        for draw in op.passes:
            try:
                judgement.findings.append(self._replay(op, draw))
                judgement.replayed += 1
            except (CannotJudge, InputError) as error:  # A recorded texture may not hold its tensor.
                judgement.reasons.append(f"a draw was not replayed: {error.problem.splitlines()[0]}")
                if isinstance(error, RerunAccident):
                    self._accidents[draw.text], judgement.accident = error, judgement.reasons[-1]
        with suppress(InputError):
            judgement.findings += filter(None, (_spoiled_upload(*each) for each in op.uploads))
        try:
            judgement.findings += self._against_reference(op)
        except (CannotJudge, InputError) as error:
            judgement.no_reference = error.problem
            judgement.reasons.insert(0, error.problem)
        return judgement

    def _executor_for(self, draws: Sequence[Pass]) -> Executor:
        for draw in draws:
            if draw.text in self._accidents:
                raise self._accidents[draw.text]
        return self._executor()

    def _replay(self, op: Op, draw: Pass) -> Finding:
        """The fragment shader alone, over the whole target. Where that may differ, only a match counts."""
        output = captures_of(draw)[1]

        def again(draws: Sequence[Pass], changed: Mapping[Capture, Array]) -> Array:
            return output.tensor(rerun(draws[0], self._executor_for(draws), changed))

        wanted = again([draw], {})
        slacks = slacks_of(op, [draw], wanted, False, again) if wanted.dtype.kind == "f" else ()
        answer = recorded.for_a_replay(wanted, output.plan, output.format, self._was_on_hardware)
        finding = _compared("replay", draw, output.fitted(output.texels()), answer, slacks)
        caveats = [*draw.caveats, *(["its target has 8 bits"] if output.format == "unorm8" else [])]
        if not (op.engine or output.layout) and draw.other_stages not in self._plain_stages:
            caveats.append("its vertex shader may not be a plain one")
        if finding.is_wrong and caveats:
            raise CannotJudge(f"it differs here, but {caveats[0]}")
        if np.unique(wanted.reshape(-1)[:4096]).size > 2:
            self._plain_stages.add(draw.other_stages)
        return finding

    def _against_reference(self, op: Op) -> list[Finding]:
        if not op.engine:
            return [self._kept_tensor(op)]
        if op.engine == "ort" and self._onnx is None:
            raise CannotJudge("ONNX Runtime Web's ops need --onnx")
        if op.engine == "ort" and self._onnx:
            references = self._onnx(op)
        elif op.op == "FromPixels" and op.passes:
            references = [_pixels_of(op)]
        elif isinstance(op.reference, str):
            raise CannotJudge(op.reference)
        else:
            references = [each.numpy() for each in op.reference if each]
        outputs = [each for each in op.outputs if each]
        if len(outputs) < len(op.outputs) or len(references) < len(outputs):
            raise CannotJudge("an output could not be recorded")
        pairs = zip(outputs, map(np.asarray, references), strict=False)
        findings = [self._finding(op, *pair) for pair in pairs if pair[1].size or prod(pair[0].shape)]
        if op.engine == "download":
            cause = Cause("bad_download", "A tensor changed on its way from its texture to the CPU.")
            return [replace(each, causes=(cause,)) if each.is_wrong else each for each in findings]
        if any(each.is_wrong for each in findings) and _has_ties(op):
            raise CannotJudge("it differs, but its input has ties, which may go either way")
        if any(each.is_blind for each in findings) and not any(each.is_wrong for each in findings):
            raise CannotJudge("its values are undefined, or so small that zeros would pass")
        return findings

    def _kept_tensor(self, op: Op) -> Finding:
        """Outside an op, an engine draws only to change a tensor's layout."""
        sources, target = captures_of(op.passes[0])
        source = next(iter(sources.values())) if len(sources) == len(op.passes) == 1 else None
        is_move = op.op.lower().startswith(("pack", "unpack")) or target.layout == "tfjs_dense"
        if not (
            is_move and source and source.layout and target.layout and source.plan.size == target.plan.size
        ):
            raise CannotJudge("it belongs to no op of a known engine")
        return _copied("reference", op.passes[0], target, source.tensor())

    def _finding(self, op: Op, output: Value, wanted: Array, texels: Array | None = None) -> Finding:
        """`texels` stand in for the output's own."""
        if wanted.shape != output.shape:
            sentence = f"The result has shape {output.shape}, and should have {wanted.shape}."
            return _without_texels(wanted.shape if wanted.size else (1,), "wrong_shape", sentence)
        try:
            got, texture = output.numpy(texels), output.texture
        except InputError as error:
            return _without_texels(
                wanted.shape, "wrong_size", f"The result does not fit its texture. {error.problem}"
            )
        if texture and not output.offset and texture.plan.size == wanted.size:
            planned, dump = texture.plan, texture.fitted(texture.texels() if texels is None else texels)
        else:
            planned = _dense(wanted.shape)
            dump = encode(got.astype(FLOAT32), planned)
        is_half = bool(_half_textures(op)) or output.format == "float16"
        is_whole = not output.dtype.startswith("float")

        def again(draws: Sequence[Pass], changed: Mapping[Capture, Array]) -> Array:
            return output.numpy(self._texels_of(output, draws, changed))

        slacks = () if is_whole else slacks_of(op, op.passes, wanted, is_half, again)
        answer = recorded.for_an_op(wanted, planned, is_whole, is_half)
        return _compared("reference", _maker(op, output), dump, answer, slacks)

    def _texels_of(self, output: Value, draws: Sequence[Pass], changed: Mapping[Capture, Array]) -> Array:
        if output.texture is None:
            raise CannotJudge("its result is on the CPU")
        return rerun_all(draws, self._executor_for(draws), changed, output.texture)

    def _is_right_here(self, op: Op, finding: Finding, changed: Mapping[Capture, Array]) -> bool:
        """On this machine, in float32, and with other texels in some textures."""
        output = next((each for each in op.outputs if each and each.texture), None)
        if output is None or finding.answer is None or finding.answer.expected.size != prod(output.shape):
            return False
        with suppress(CannotJudge):
            texels = self._texels_of(output, op.passes, changed)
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
    """The draw that computed the output. Later ones only changed its layout."""
    maker = None
    with suppress(InputError):
        values = output.numpy().tobytes()
        for draw in reversed(op.passes):
            if draw.output is None or draw.output.tensor().tobytes() != values:
                break
            maker = draw
    return maker or next(reversed(op.passes), None)
