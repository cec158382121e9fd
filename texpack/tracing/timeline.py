"""A trace as one HTML page: its ops with their errors, and the textures and shaders of the chosen one."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from html import escape
from math import log10
from pathlib import Path

from ..debug.checking import view_texels
from ..debug.report import section_of
from ..errors import InputError
from ..views import page
from .recording import Texture
from .trace import Step, Trace

MAX_SHOWN, _MAX_EXPLAINED = 200, 20
_WINDOW = {"columns": 4, "rows": 4}
_QUIETEST = -8  # the power of ten at which an error's bar is empty


def as_html(trace: Trace, title: str) -> str:
    wrong = [step for step in trace if step.verdict == "wrong"][:_MAX_EXPLAINED]
    chosen = trace.first_wrong or next(iter(trace), None)
    shown = {
        *wrong,
        *sorted(trace, key=lambda step: abs(step.number - (chosen.number if chosen else 0)))[:MAX_SHOWN],
    }
    style = Path(__file__).with_name("timeline.css").read_text("utf-8")
    style += "".join(
        f'body:has(#step{step.number}:checked) [for="step{step.number}"] {{ background: #8883; }}\n'
        for step in shown
    )
    headline = str(trace).partition("\n")[0]
    panels = []
    for step in trace:
        choice = (
            f'<input type="radio" name="step" id="step{step.number}"{" checked" if step is chosen else ""}>'
        )
        panel = _panel(step, step in wrong) if step in shown else _heading(step, "Its textures are left out.")
        panels.append(f"{choice}<section>{panel}</section>\n")
    parts = [
        f"<style>{style}</style>",
        f"<header>{page.section(f'{title}: {headline}', '', chr(10).join(trace.summary()), None)}</header>",
        f"<nav>{''.join(map(_row, trace))}</nav><main>{''.join(panels)}</main>",
    ]
    return page.document(title, parts)


def _row(step: Step) -> str:
    error = "" if step.error is None else f"{step.error:.1e}" if step.error else "exact"
    size = min(log10(step.error), 0) if step.error else _QUIETEST
    scale = f'min="{_QUIETEST}" max="0" low="-4" high="-2" optimum="{_QUIETEST}"'
    name = escape(f"{step.number} {step.op} {step.name}")
    return (
        f'<label for="step{step.number}" class="{step.verdict}" title="{step.verdict}"><span>{name}</span>'
        f'<meter {scale} value="{size:.2f}"></meter><span>{error}</span></label>\n'
    )


def _heading(step: Step, *more: str) -> str:
    return page.section(
        f"{step.title}: {step.verdict}", "", "\n".join([*step.describe(), *step.reasons, *more]), None
    )


def _panel(step: Step, is_explained: bool) -> str:
    parts = [_heading(step)]
    if is_explained and (report := step.report) is not None:
        parts.append(section_of(report, "The result"))
    if step.recorded.source:
        parts.append(f"<details><summary>Shader</summary><pre>{escape(step.recorded.source)}</pre></details>")
    for number, draw in enumerate(step.recorded.draws, 1):
        textures = {**{f"Input {name}": each for name, each in draw.inputs.items()}, "Output": draw.output}
        pictures = "".join(_picture(title, texture) for title, texture in textures.items() if texture)
        title = escape(f"Pass {number} {draw.name}".strip())
        is_open = " open" if number == len(step.recorded.draws) and not is_explained else ""
        parts.append(f"<details{is_open}><summary>{title}: textures</summary>{pictures}</details>")
        parts.append(
            f"<details><summary>{title}: shader</summary><pre>{escape(draw.fragment)}</pre></details>"
        )
    return "".join(parts)


def _picture(title: str, texture: Texture) -> str:
    with suppress(InputError):
        view = view_texels(texture.fitted(texture.texels()), texture.plan, _WINDOW)
        return replace(view, title=f"{title}: {view.title}, {texture.format}").__html__()
    return ""
