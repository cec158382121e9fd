"""The two judges of a recorded op. A CPU reference finds the engine's faults, and a replay the GPU's."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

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
from ..layouts.planning import Plan, plan
from ..reference.packing import decode, encode
from ..shaders.user_text import UserText
from ..storage import FLOAT32, Array
from .recording import Draw, Op, Texture, Value
from .redrawing import redraw, textures_of

# Relative tolerances: of an op against its reference, and of a draw against its replay.
_OP, _OP_IN_HALF = 1e-4, 1e-2
_REPLAY, _REPLAY_OF_HARDWARE, _REPLAY_IN_HALF = 1e-5, 1e-4, 2e-3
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


def _scale(values: Array, statistic: Callable[[Array], object] = np.mean) -> float:
    sizes = abs(values[np.isfinite(values) & (values != 0)].astype(np.float64))
    return float(statistic(sizes)) if sizes.size else 0.0  # type: ignore[arg-type]


def _compared(texels: Array, wanted: Array, planned: Plan, rtol: float, atol: float) -> Comparison:
    """GLSL leaves undefined what gives NaN elsewhere, so that is taken as it came."""
    wanted = wanted.astype(planned.dtype).reshape(planned.shape)
    if wanted.dtype.kind == "f" and np.isnan(wanted).any():
        wanted = np.where(np.isnan(wanted), decode(texels, planned), wanted)
    rules = (
        Rules(rtol=rtol, atol=atol, checks_padding=False)
        if wanted.dtype.kind == "f"
        else Rules(checks_padding=False)
    )
    return Comparison(texels, wanted, planned, rules, may_refold=False)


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
        level = max(self._replay_level, _TRIGONOMETRY if _uses_trigonometry(draw) else 0)
        rtol = _REPLAY_IN_HALF if output.format == "float16" else level
        atol = max(
            level * _scale(wanted, np.max if level < _TRIGONOMETRY else lambda sizes: max(sizes.max(), 1)),
            2.0**-14 if output.format == "float16" else 0,
        )
        texels = output.fitted(output.texels())
        if output.format == "float16":
            wanted = np.where(abs(wanted) >= 65504, decode(texels, output.plan), wanted)
        finding = Finding(
            "replay",
            _compared(texels, wanted, output.plan, rtol, 1 / 250 if output.format == "unorm8" else atol),
            draw,
        )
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
        return [
            self._finding(op, output, wanted) for output, wanted in zip(outputs, references, strict=False)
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
        rtol = _REPLAY_IN_HALF if target.format == "float16" else 1e-7
        return Finding(
            "reference",
            _compared(
                target.fitted(target.texels()),
                source.tensor(),
                target.plan,
                rtol,
                2.0**-14 if target.format == "float16" else 1e-37,
            ),
            op.draws[0],
        )

    def _finding(self, op: Op, output: Value, wanted: Array, texels: Array | None = None) -> Finding:
        wanted, texture = np.asarray(wanted), output.texture
        dense = plan(wanted.shape if wanted.size else (1,), "tfjs_dense", max_texture_size=1 << 20)
        if wanted.shape != output.shape or not wanted.size:
            sentence = f"The result has shape {output.shape}, and should have {wanted.shape}."
            blank = Comparison(
                np.zeros(0 if wanted.shape != output.shape else dense.texels_shape, FLOAT32),
                np.zeros(dense.shape, FLOAT32),
                dense,
                Rules(),
                False,
            )
            return Finding(
                "reference",
                blank,
                None,
                (Cause("wrong_shape", sentence),) if wanted.shape != output.shape else (),
            )
        try:
            got = output.numpy(texels)
        except InputError as error:
            blank = Comparison(np.zeros(0, FLOAT32), wanted.astype(FLOAT32), dense, Rules(), False)
            return Finding(
                "reference",
                blank,
                None,
                (Cause("wrong_size", f"The result does not fit its texture. {error.problem}"),),
            )
        if texture and not output.offset and texture.plan.size == wanted.size:
            planned, dump = texture.plan, texture.fitted(texture.texels() if texels is None else texels)
        else:
            planned = dense
            dump = encode(got.astype(FLOAT32), dense)
        return Finding(
            "reference",
            _compared(dump, wanted, planned, *self._tolerance(op, output, wanted)),
            _maker(op, output),
        )

    def _tolerance(self, op: Op, output: Value, wanted: Array) -> tuple[float, float]:
        """The absolute part follows the result's typical size, and the inputs' for a sum that cancels."""
        textures = [each for draw in op.draws for each in (draw.output, *draw.inputs.values()) if each]
        is_half = any(each.format == "float16" for each in textures) or output.format == "float16"
        if not output.dtype.startswith("float"):
            return _REPLAY_IN_HALF if is_half and abs(wanted.astype(float)).max() > 2048 else 1e-7, 0.25
        level = _OP_IN_HALF if is_half else _OP
        floats = (each for each in op.inputs.values() if each and each.dtype.startswith("float"))
        terms = max((_scale(each.numpy(), np.median) for each in floats), default=0)
        atol = level * (
            _scale(wanted, np.median) + 0.02 * min(terms, 1 if _scale(wanted, np.max) <= 1 else np.inf)
        )
        if any(map(_uses_trigonometry, op.draws)):
            return max(level, _TRIGONOMETRY), max(atol, _TRIGONOMETRY)
        return level, max(atol, 2.0**-14 if is_half else 1e-37)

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
