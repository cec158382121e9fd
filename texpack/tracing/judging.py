"""The two judges of a recorded op. A CPU reference finds the engine's faults, and a replay the GPU's."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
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
from ..errors import InputError
from ..judging.comparison import Comparison
from ..judging.masks import slot_kinds
from ..judging.rules import Rules
from ..kernels.execution import Executor
from ..kernels.judging import NEARLY_THE_LARGEST_HALF, Answer
from ..kernels.tolerance import SMALLEST_NORMAL_HALF
from ..layouts.planning import Plan, plan
from ..layouts.shapes import Shape
from ..reference.packing import decode, encode
from ..shaders.user_text import UserText
from ..storage import FLOAT32, Array
from .recording import Draw, Op, Texture, Value
from .redrawing import ReplayAccident, redraw, redraw_all, sources_of, textures_of
from .tolerance import Allowance

# Relative tolerances: of an op against its reference, and of a draw against its replay.
_OP, _OP_IN_HALF = 1e-4, 1e-2
_REPLAY, _REPLAY_OF_HARDWARE, _REPLAY_IN_HALF = 1e-5, 1e-4, 2e-3
_SMALLEST_NORMAL = 2.0**-126
_BREAK_TIES = ("MaxPoolGrad", "MaxPool3DGrad", "MaxPoolWithArgmax")


@dataclass
class Finding:
    """One comparison that a judge made."""

    judge: str  # "reference", "replay" or "upload"
    comparison: Comparison
    draw: Draw | None = None
    causes: tuple[Cause, ...] = ()  # that are known without the debugger
    answer: Answer | None = None
    got: Array | None = None  # the tensor that was held against the answer

    @cached_property
    def is_wrong(self) -> bool:
        slots = self.comparison.slots
        return bool(self.causes) or slots is None or bool(slots.wrong.any())

    @property
    def is_blind(self) -> bool:
        """Whether it passed only because no element is defined, or all are smaller than their tolerance."""
        if self.answer is None or not self.answer.slack.any():
            return False
        if np.isinf(self.answer.slack).all():
            return not np.array_equal(np.asarray(self.got), self.answer.expected, equal_nan=True)
        judged = np.where(np.isinf(self.answer.slack), 0, self.answer.expected)
        return bool(judged.any()) and not self.answer.differs(np.zeros_like(judged)).any()

    @cached_property
    def error(self) -> float:
        """The largest, excused or not, as a share of the largest right value. Undefined values have none."""
        if self.answer is None or self.got is None:
            return np.inf
        got, wanted = self.got.astype(np.float64), self.answer.expected.astype(np.float64)
        is_same = (got == wanted) | (np.isnan(got) & np.isnan(wanted)) | np.isinf(self.answer.slack)
        with np.errstate(invalid="ignore"):
            errors = np.nan_to_num(abs(got - wanted)[~is_same], nan=np.inf, posinf=np.inf)
        return float(errors.max(initial=0) / (abs(wanted[np.isfinite(wanted)]).max(initial=0) or 1))

    def report(self) -> Report:
        report = report_on(self.comparison)
        if not self.causes:
            return report
        return replace(report, data=replace(report.data, ok=False), explanations=[self.causes])


@dataclass
class Judgement:
    """All that the judges say of one op."""

    findings: list[Finding] = field(default_factory=list)
    no_reference: str = ""  # why, if it has none
    accident: str = ""  # of a replay
    replayed: int = 0
    reasons: list[str] = field(default_factory=list)  # why a judge could not speak

    @property
    def wrong(self) -> Finding | None:
        """A bad draw comes first, since it explains a bad op."""
        return next((each for each in self.findings if each.is_wrong), None)


def _compared(
    judge: str, draw: Draw | None, texels: Array, answer: Answer, slacks: Iterable[Array] = ()
) -> Finding:
    """An element that is excused is expected as it came out, so the debugger sees only the wrong ones."""
    got, slacks = decode(texels, answer.plan), iter(slacks)
    while answer.differs(got).any() and (slack := next(slacks, None)) is not None:
        slack = slack.reshape(got.shape) if slack.ndim else slack
        answer.slack = np.asarray(np.maximum(answer.slack, slack))
    expected = np.where(answer.excuses(got), got, answer.expected)
    comparison = Comparison(texels, expected, answer.plan, answer.rules, False)
    return Finding(judge, comparison, draw, answer=answer, got=got)


def _answer(wanted: Array, planned: Plan, rtol: float, atol: float = _SMALLEST_NORMAL) -> Answer:
    rules = Rules(0, atol, rtol) if planned.dtype.kind == "f" else Rules()
    wanted = wanted.astype(planned.dtype).reshape(planned.shape)
    return Answer(planned, wanted, replace(rules, checks_padding=False))


def _held_by(texture: Texture, wanted: Array, level: float) -> tuple[Array, Answer]:
    """Its texels, and what they should hold, as far as its format can."""
    texels = texture.fitted(texture.texels())
    if texture.format == "unorm8":
        return texels, _answer(wanted, texture.plan, level, 1 / 250)
    if texture.format != "float16":
        return texels, _answer(wanted, texture.plan, level)
    answer = _answer(wanted, texture.plan, _REPLAY_IN_HALF, SMALLEST_NORMAL_HALF)
    answer.slack = np.where(abs(answer.expected) >= NEARLY_THE_LARGEST_HALF, np.inf, 0)
    return texels, answer


def _dense(shape: Shape) -> Plan:
    """For values that have no texture of their own."""
    return plan(shape, "tfjs_dense", max_texture_size=1 << 20)


def _without_texels(shape: Shape, kind: str, sentence: str) -> Finding:
    comparison = Comparison(np.zeros(0, FLOAT32), np.zeros(shape, FLOAT32), _dense(shape), Rules(), False)
    return Finding("reference", comparison, None, (Cause(kind, sentence),))


def _spoiled_upload(name: str, value: Value) -> Finding | None:
    if not (value.given and value.texture) or value.texture.plan.size != prod(value.shape):
        return None
    finding = _compared("upload", None, *_held_by(value.texture, value.given.numpy(), 0))
    what = f"Input {name}" if name else "A rearranged input"
    cause = Cause("bad_upload", f"{what} changed on its way from the CPU into a texture.")
    return replace(finding, causes=(cause,)) if finding.is_wrong else None


def _pixels_of(op: Op) -> Array:
    """The CPU back end has no FromPixels. It should give the first channels of the uploaded picture."""
    picture, output = next(iter(textures_of(op.draws[0])[0].values()), None), next(iter(op.outputs), None)
    if picture is None or output is None or not output.shape:
        raise InputError("its picture could not be recorded")
    return np.round(255 * picture.texels()[..., : output.shape[-1]])


def _has_ties(op: Op) -> bool:
    tensors = (each.numpy() for name, each in op.inputs.items() if each and name in ("x", "input"))
    return op.op in _BREAK_TIES and any(np.unique(each).size < each.size for each in tensors)


def _half_textures(op: Op) -> list[Texture]:
    textures = (each for draw in op.draws for each in (draw.output, *draw.inputs.values()))
    return [each for each in textures if each and each.format == "float16"]


def has_dirty_padding(texture: Texture | None) -> bool:
    with suppress(InputError):
        return bool(texture and texture.fitted(texture.texels())[slot_kinds(texture.plan) == PADDING].any())
    return False


class Judges:
    """`executor` gives the local device, or raises InputError. `onnx` is ONNX Runtime Web's reference."""

    def __init__(
        self, executor: Callable[[], Executor], renderer: str, onnx: Callable[[Op], list[Array]] | None
    ) -> None:
        self._executor, self._onnx = executor, onnx
        self._replay_level = _REPLAY_OF_HARDWARE if is_hardware(renderer) else _REPLAY
        self._plain_vertex_stages: set[tuple[str, bytes]] = set()
        self._accidents: dict[str, ReplayAccident] = {}  # by shader, since each may cost a time-out

    def judge(self, op: Op) -> Judgement:
        judgement = Judgement()
        for draw in op.draws:
            try:
                judgement.findings.append(self._replay(op, draw))
                judgement.replayed += 1
            except InputError as error:
                judgement.reasons.append(f"a draw was not replayed: {error.problem.splitlines()[0]}")
                if isinstance(error, ReplayAccident):
                    self._accidents[draw.fragment], judgement.accident = error, judgement.reasons[-1]
        with suppress(InputError):
            judgement.findings += filter(None, (_spoiled_upload(*each) for each in op.uploads))
        try:
            judgement.findings += self._against_reference(op)
        except InputError as error:
            judgement.no_reference = error.problem
            judgement.reasons.insert(0, error.problem)
        return judgement

    def _executor_for(self, draws: Sequence[Draw]) -> Executor:
        for draw in draws:
            if draw.fragment in self._accidents:
                raise self._accidents[draw.fragment]
        return self._executor()

    def _replay(self, op: Op, draw: Draw) -> Finding:
        """The fragment shader alone, over the whole target. Where that may differ, only a match counts."""
        output = textures_of(draw)[1]

        def rerun(draws: Sequence[Draw], changed: Mapping[Texture, Array]) -> Array:
            return output.tensor(redraw(draws[0], self._executor_for(draws), changed))

        wanted = rerun([draw], {})
        slacks = Allowance(op, [draw], wanted, _OP, False, rerun).slacks() if wanted.dtype.kind == "f" else ()
        finding = _compared("replay", draw, *_held_by(output, wanted, self._replay_level), slacks)
        vertex = UserText.of(draw.vertex)
        stage = (
            draw.vertex,
            b"".join(value.tobytes() for name, value in draw.uniforms.items() if vertex.mentions(name)),
        )
        caveats = [*draw.caveats, *(["its target has 8 bits"] if output.format == "unorm8" else [])]
        if not (op.engine or output.layout) and stage not in self._plain_vertex_stages:
            caveats.append("its vertex shader may not be a plain one")
        if finding.is_wrong and caveats:
            raise InputError(f"it differs here, but {caveats[0]}")
        if np.unique(wanted.reshape(-1)[:4096]).size > 2:
            self._plain_vertex_stages.add(stage)
        return finding

    def _against_reference(self, op: Op) -> list[Finding]:
        if not op.engine:
            return [self._kept_tensor(op)]
        if op.engine == "ort" and self._onnx is None:
            raise InputError("ONNX Runtime Web's ops need --onnx")
        if op.engine == "ort" and self._onnx:
            references = self._onnx(op)
        elif op.op == "FromPixels" and op.draws:
            references = [_pixels_of(op)]
        elif isinstance(op.reference, str):
            raise InputError(op.reference)
        else:
            references = [each.numpy() for each in op.reference if each]
        outputs = [each for each in op.outputs if each]
        if len(outputs) < len(op.outputs) or len(references) < len(outputs):
            raise InputError("an output could not be recorded")
        pairs = zip(outputs, map(np.asarray, references), strict=False)
        findings = [self._finding(op, *pair) for pair in pairs if pair[1].size or prod(pair[0].shape)]
        if op.engine == "download":
            cause = Cause("bad_download", "A tensor changed on its way from its texture to the CPU.")
            return [replace(each, causes=(cause,)) if each.is_wrong else each for each in findings]
        if any(each.is_wrong for each in findings) and _has_ties(op):
            raise InputError("it differs, but its input has ties, which may go either way")
        if any(each.is_blind for each in findings) and not any(each.is_wrong for each in findings):
            raise InputError("its values are undefined, or so small that zeros would pass")
        return findings

    def _kept_tensor(self, op: Op) -> Finding:
        """Outside an op, an engine draws only to change a tensor's layout."""
        sources, target = textures_of(op.draws[0])
        source = next(iter(sources.values())) if len(sources) == len(op.draws) == 1 else None
        is_move = op.op.lower().startswith(("pack", "unpack")) or target.layout == "tfjs_dense"
        if not (
            is_move and source and source.layout and target.layout and source.plan.size == target.plan.size
        ):
            raise InputError("it belongs to no op of a known engine")
        return _compared("reference", op.draws[0], *_held_by(target, source.tensor(), 0))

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
        if not output.dtype.startswith("float"):
            is_rounded = is_half and abs(wanted.astype(float)).max() > 2048
            answer = _answer(wanted, planned, _REPLAY_IN_HALF if is_rounded else 1e-7, 0.25)
            return _compared("reference", _maker(op, output), dump, answer)

        def rerun(draws: Sequence[Draw], changed: Mapping[Texture, Array]) -> Array:
            return output.numpy(self._texels_of(output, draws, changed))

        level = _OP_IN_HALF if is_half else _OP
        slacks = Allowance(op, op.draws, wanted, level, is_half, rerun).slacks()
        return _compared("reference", _maker(op, output), dump, _answer(wanted, planned, level), slacks)

    def _texels_of(self, output: Value, draws: Sequence[Draw], changed: Mapping[Texture, Array]) -> Array:
        if output.texture is None:
            raise InputError("its result is on the CPU")
        return redraw_all(draws, self._executor_for(draws), changed, output.texture)

    def _is_right_here(self, op: Op, finding: Finding, changed: Mapping[Texture, Array]) -> bool:
        """On this machine, in float32, and with other texels in some textures."""
        output = next((each for each in op.outputs if each and each.texture), None)
        if output is None or finding.answer is None or finding.answer.expected.size != prod(output.shape):
            return False
        with suppress(InputError):
            texels = self._texels_of(output, op.draws, changed)
            return not self._finding(
                op, output, finding.answer.expected.reshape(output.shape), texels
            ).is_wrong
        return False

    def overflows_half(self, op: Op, finding: Finding) -> bool:
        """Whether a float16 texture was filled to its limit, and the op is right in float32."""
        made = (each for each in _half_textures(op) if each not in sources_of(op.draws))
        # SwiftShader overflows to NaN.
        is_full = not all((abs(each.texels()) < NEARLY_THE_LARGEST_HALF).all() for each in made)
        return is_full and self._is_right_here(op, finding, {})

    def with_clean_padding(self, op: Op, finding: Finding) -> list[Texture]:
        """The dirty inputs, if the op is right once their padding is zero, and not before."""
        dirty = [texture for texture in sources_of(op.draws) if has_dirty_padding(texture)]
        changed = {each: np.where(slot_kinds(each.plan) == PADDING, 0, each.texels()) for each in dirty}
        is_cured = dirty and self._is_right_here(op, finding, changed)
        return dirty if is_cured and not self._is_right_here(op, finding, {}) else []


def _maker(op: Op, output: Value) -> Draw | None:
    """The draw that computed the output. Later ones only changed its layout."""
    maker = None
    with suppress(InputError):
        values = output.numpy().tobytes()
        for draw in reversed(op.draws):
            if draw.output is None or draw.output.tensor().tobytes() != values:
                break
            maker = draw
    return maker or next(reversed(op.draws), None)
