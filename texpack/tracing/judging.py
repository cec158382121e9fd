"""The two judges of a recorded op. A CPU reference finds the engine's faults, and a replay the GPU's."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod

import numpy as np

from .._support.vocabulary import PADDING
from ..backends.base import is_hardware
from ..debug.causes import Cause
from ..debug.checking import report_on
from ..debug.comparison import Comparison
from ..debug.masks import slot_kinds
from ..debug.report import Report
from ..debug.rules import Rules
from ..errors import InputError
from ..kernels.execution import Executor
from ..kernels.judging import NEARLY_THE_LARGEST_HALF
from ..kernels.tolerance import SMALLEST_NORMAL_HALF
from ..layouts.planning import Plan, plan
from ..layouts.shapes import Shape
from ..reference.packing import decode, encode
from ..shaders.user_text import UserText
from ..storage import FLOAT32, Array
from .recording import Draw, Op, Texture, Value
from .redrawing import redraw, textures_of

# Relative tolerances: of an op against its reference, and of a draw against its replay.
_OP, _OP_IN_HALF = 1e-4, 1e-2
_REPLAY, _REPLAY_OF_HARDWARE, _REPLAY_IN_HALF = 1e-5, 1e-4, 2e-3
_SMALLEST_NORMAL, _SHARE_OF_TERMS = 2.0**-126, 0.02
_TRIGONOMETRY = 1e-3  # SwiftShader's cos is 2e-4 off.
_TRIGONOMETRIC = frozenset(("sin", "cos", "tan", "asin", "acos", "atan"))


@dataclass
class Finding:
    """One comparison that a judge made."""

    judge: str  # "reference" or "replay"
    comparison: Comparison
    draw: Draw | None = None
    causes: tuple[Cause, ...] = ()  # that are known without the debugger

    @cached_property
    def is_wrong(self) -> bool:
        slots = self.comparison.slots
        return bool(self.causes) or slots is None or bool(slots.wrong.any())

    @cached_property
    def error(self) -> float:
        """The largest, as a share of the largest right value."""
        errors, wanted = self.comparison.largest_errors, self.comparison.tensor
        largest = float(abs(wanted[np.isfinite(wanted)].astype(np.float64)).max(initial=0))
        return np.inf if errors is None else errors[0] / (largest or 1)

    def report(self) -> Report:
        report = report_on(self.comparison)
        if not self.causes:
            return report
        return replace(report, data=replace(report.data, ok=False), explanations=[self.causes])


@dataclass
class Verdict:
    findings: list[Finding] = field(default_factory=list)
    has_reference: bool = False
    replayed: int = 0
    reasons: list[str] = field(default_factory=list)  # why a judge could not speak

    @property
    def wrong(self) -> Finding | None:
        """A bad draw comes first, since it explains a bad op."""
        return next((each for each in self.findings if each.is_wrong), None)


def _sizes(values: Array) -> Array:
    """Of those that are finite and not zero. With none, a single zero."""
    sizes = abs(values[np.isfinite(values) & (values != 0)].astype(np.float64))
    return sizes if sizes.size else np.zeros(1)


def _compared(texels: Array, wanted: Array, planned: Plan, rtol: float, atol: float) -> Comparison:
    """GLSL leaves undefined what gives NaN elsewhere, so that is taken as it came."""
    wanted = wanted.astype(planned.dtype).reshape(planned.shape)
    if wanted.dtype.kind != "f":
        rtol = atol = 0
    elif np.isnan(wanted).any():
        wanted = np.where(np.isnan(wanted), decode(texels, planned), wanted)
    return Comparison(texels, wanted, planned, Rules(0, atol, rtol, checks_padding=False), may_refold=False)


def _against_texture(texture: Texture, wanted: Array, level: float, atol: float) -> Comparison:
    """The texture's own format may need more tolerance."""
    texels = texture.fitted(texture.texels())
    if texture.format == "float16":
        wanted = np.where(
            abs(wanted) >= NEARLY_THE_LARGEST_HALF, decode(texels, texture.plan).reshape(wanted.shape), wanted
        )
        level, atol = _REPLAY_IN_HALF, max(atol, SMALLEST_NORMAL_HALF)
    return _compared(texels, wanted, texture.plan, level, 1 / 250 if texture.format == "unorm8" else atol)


def _dense(shape: Shape) -> Plan:
    """For values that have no texture of their own."""
    return plan(shape, "tfjs_dense", max_texture_size=1 << 20)


def _without_texels(shape: Shape, kind: str, sentence: str) -> Finding:
    comparison = Comparison(np.zeros(0, FLOAT32), np.zeros(shape, FLOAT32), _dense(shape), Rules(), False)
    return Finding("reference", comparison, None, (Cause(kind, sentence),))


def _uses_trigonometry(draw: Draw) -> bool:
    return not _TRIGONOMETRIC.isdisjoint(UserText.of(draw.fragment).words)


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

    def judge(self, op: Op) -> Verdict:
        verdict = Verdict()
        for draw in op.draws:
            try:
                verdict.findings.append(
                    self._replay(draw, is_known=bool(op.engine or (draw.output and draw.output.layout)))
                )
                verdict.replayed += 1
            except InputError as error:
                verdict.reasons.append(f"a draw was not replayed: {error.problem.splitlines()[0]}")
        try:
            verdict.findings += self._against_reference(op)
            verdict.has_reference = True
        except InputError as error:
            verdict.reasons.insert(0, error.problem)
        return verdict

    def _replay(self, draw: Draw, is_known: bool) -> Finding:
        """The fragment shader alone, over the whole target. Where that may differ, only a match counts."""
        output = textures_of(draw)[1]
        wanted = output.tensor(redraw(draw, self._executor()))
        level, largest = self._replay_level, _sizes(wanted).max()
        if _uses_trigonometry(draw):
            level, largest = _TRIGONOMETRY, max(largest, 1)
        finding = Finding("replay", _against_texture(output, wanted, level, level * largest), draw)
        vertex = UserText.of(draw.vertex)
        stage = (
            draw.vertex,
            b"".join(value.tobytes() for name, value in draw.uniforms.items() if vertex.mentions(name)),
        )
        caveats = [*draw.caveats, *(["its target has 8 bits"] if output.format == "unorm8" else [])]
        if not is_known and stage not in self._plain_vertex_stages:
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
        elif isinstance(op.reference, str):
            raise InputError(op.reference)
        else:
            references = [each.numpy() for each in op.reference if each]
        outputs = [each for each in op.outputs if each]
        if len(outputs) < len(op.outputs) or len(references) < len(outputs):
            raise InputError("an output could not be recorded")
        pairs = zip(outputs, map(np.asarray, references), strict=False)
        return [
            self._finding(op, output, wanted) for output, wanted in pairs if wanted.size or prod(output.shape)
        ]

    def _kept_tensor(self, op: Op) -> Finding:
        """Outside an op, an engine draws only to change a tensor's layout."""
        sources, target = textures_of(op.draws[0])
        source = next(iter(sources.values())) if len(sources) == len(op.draws) == 1 else None
        is_move = op.op.lower().startswith(("pack", "unpack")) or target.layout == "tfjs_dense"
        if not (
            is_move and source and source.layout and target.layout and source.plan.size == target.plan.size
        ):
            raise InputError("it belongs to no op of a known engine")
        return Finding(
            "reference", _against_texture(target, source.tensor(), 0, _SMALLEST_NORMAL), op.draws[0]
        )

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
        comparison = _compared(dump, wanted, planned, *self._tolerance(op, output, wanted))
        return Finding("reference", comparison, _maker(op, output))

    def _tolerance(self, op: Op, output: Value, wanted: Array) -> tuple[float, float]:
        """The absolute part follows the result's typical size, and the inputs' for a sum that cancels."""
        textures = [each for draw in op.draws for each in (draw.output, *draw.inputs.values()) if each]
        is_half = any(each.format == "float16" for each in textures) or output.format == "float16"
        if not output.dtype.startswith("float"):
            return _REPLAY_IN_HALF if is_half and abs(wanted.astype(float)).max() > 2048 else 1e-7, 0.25
        level = _OP_IN_HALF if is_half else _OP
        floats = (each for each in op.inputs.values() if each and each.dtype.startswith("float"))
        terms, sizes = (
            max((float(np.median(_sizes(each.numpy()))) for each in floats), default=0),
            _sizes(wanted),
        )
        atol = level * (
            float(np.median(sizes)) + _SHARE_OF_TERMS * (terms if sizes.max() > 1 else min(terms, 1))
        )
        if any(map(_uses_trigonometry, op.draws)):
            return max(level, _TRIGONOMETRY), max(atol, _TRIGONOMETRY)
        return level, max(atol, SMALLEST_NORMAL_HALF if is_half else _SMALLEST_NORMAL)

    def with_clean_padding(self, op: Op, finding: Finding) -> list[Texture]:
        """The dirty inputs, if the op is right once their padding is zero."""
        made = {draw.output for draw in op.draws}
        given = dict.fromkeys(
            each for draw in op.draws for each in draw.inputs.values() if each and each not in made
        )
        dirty = [texture for texture in given if has_dirty_padding(texture)]
        output = next((each for each in op.outputs if each and each.texture), None)
        if not dirty or not output or not output.texture or finding.causes:
            return []
        changed = {each: np.where(slot_kinds(each.plan) == PADDING, 0, each.texels()) for each in dirty}
        with suppress(InputError, StopIteration):
            for draw in op.draws:
                changed[textures_of(draw)[1]] = redraw(draw, self._executor(), changed)
            texels = next(
                value for each, value in reversed(changed.items()) if each.blob == output.texture.blob
            )
            if not self._finding(
                op, output, finding.comparison.tensor.reshape(output.shape), texels
            ).is_wrong:
                return dirty
        return []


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
