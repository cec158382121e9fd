"""A trace as one HTML page: a row for each op, which opens to show its cause, textures and shaders."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from html import escape
from math import log10

from .._support.progress import Progress
from ..debug.pictures import view_texels
from ..errors import InputError
from ..languages.base import OUTPUT
from ..views import page
from .captures import BufferCapture, Capture
from .step import Examination, Step
from .trace import Trace

MAX_SHOWN = 200  # ops with textures and shaders
_WINDOW = {"columns": 4, "rows": 4}
_FIRST_VALUES = 16  # of a buffer
_QUIETEST = -8  # the power of ten at which an error's bar is empty
_STATUS: dict[str, page.Status] = {
    **dict.fromkeys(("right", "passed"), "right"),
    **dict.fromkeys(("wrong", "failed"), "wrong"),
    **dict.fromkeys(("unjudged", "incomplete"), "unsure"),
}


def as_html(trace: Trace, title: str) -> str:
    first = trace.first_wrong
    centre = first.number if first else 0
    shown = set(
        sorted(trace, key=lambda step: (step.verdict != "wrong", abs(step.number - centre)))[:MAX_SHOWN]
    )
    with trace.witnesses(), Progress("Drawing the timeline") as progress:
        rows = [_row(trace, step, step in shown) for step in progress.track(trace)]
    return page.document(
        title, [_header(trace, title), page.filter_field("Filter by op, name or verdict"), *rows]
    )


def _header(trace: Trace, title: str) -> str:
    headline = escape(trace.headline)
    link = f'<p><a href="#step{step.number}">Go to that op</a></p>' if (step := trace.first_wrong) else ""
    return (
        f'<h1>{escape(title)}</h1><p class="status {_STATUS[trace.verdict]}">{headline}</p>{link}'
        f"{_lines(trace.summary())}"
    )


def _row(trace: Trace, step: Step, is_shown: bool) -> str:
    anchor, is_first_wrong = f"step{step.number}", step is trace.first_wrong
    examination = (
        trace.first_failure if is_first_wrong else step.examine() if step.verdict == "wrong" else None
    )
    parts = [_lines([*step.describe(), *step.reasons])]
    if examination:
        parts = [_lines(examination.describe()), *([_replay(trace)] if is_first_wrong else []), *parts]
    if is_shown:
        parts += _textures_and_shaders(step, examination)
    else:
        parts.append(f"<p>Textures and shaders are shown for {MAX_SHOWN} ops, and this is not one.</p>")
    parts.append(f'<p><a href="#{anchor}">Link to this op</a></p>')
    return page.row(
        f"{step.number} {step.op} {step.name}".strip(),
        [f'<span class="status">{step.verdict}</span>', *_error(step)],
        "".join(parts),
        anchor=anchor,
        status=_STATUS[step.verdict],
        is_fault=is_first_wrong,
    )


def _error(step: Step) -> list[str]:
    """As a number and as a bar."""
    if step.error is None:
        return ["", ""]
    size = min(log10(step.error), 0) if step.error else _QUIETEST
    scale = f'min="{_QUIETEST}" max="0" low="-4" high="-2" optimum="{_QUIETEST}"'
    return [
        f"{step.error:.1e}" if step.error else "exact",
        f'<meter {scale} value="{size:.2f}" aria-hidden="true"></meter>',
    ]


def _replay(trace: Trace) -> str:
    if trace.replay_command:
        return page.command(trace.replay_command)
    return f"<p>No replay: {escape(trace.no_replay)}</p>" if trace.no_replay else ""


def _textures_and_shaders(step: Step, examination: Examination | None) -> list[str]:
    parts = []
    if examination and examination.report.data.wrong is not None:
        parts.append(replace(examination.report.show(), title="The result", notes="").__html__())
    if step.recorded.source:
        parts.append(_folded("Shader", _lines([step.recorded.source])))
    for number, draw in enumerate(step.recorded.passes):
        textures = {
            **{f"Input {name}": each for name, each in draw.inputs.items()},
            **{"Output" if name == OUTPUT else f"Output {name}": each for name, each in draw.outputs.items()},
        }
        pictures = "".join(_picture(title, texture) for title, texture in textures.items() if texture)
        title = f"Pass {number + 1} {draw.name}".strip()
        if examination and number == examination.pass_number:
            title += ", which gave the wrong result"
        parts += [
            _folded(f"{title}: {'buffers' if draw.is_dispatch else 'textures'}", pictures),
            _folded(f"{title}: shader", _lines([draw.text])),
        ]
    return parts


def _lines(lines: list[str]) -> str:
    return f"<pre>{escape(chr(10).join(lines))}</pre>" if lines else ""


def _folded(title: str, body: str) -> str:
    return f"<details><summary>{escape(title)}</summary>{body}</details>"


def _picture(title: str, texture: Capture) -> str:
    if isinstance(texture, BufferCapture):
        first = texture.contents.read(texture.format, min(texture.width, _FIRST_VALUES))
        return _lines(
            [
                f"{title}: {texture.width:,} of {texture.format}",
                f"{first}{' ...' * (first.size < texture.width)}",
            ]
        )
    with suppress(InputError):
        view = view_texels(texture.fitted(texture.texels()), texture.plan, _WINDOW)
        return replace(view, title=f"{title}: {view.title}, {texture.format}").__html__()
    return ""
