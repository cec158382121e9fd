"""Writes the suite, or one kernel's failure, as a single HTML file."""

from __future__ import annotations

import base64
import gzip
import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from ..._support.validation import as_timeout
from ...backends import browser
from ...backends.base import Info, Mover, Resource, Spec, Texture, as_bits
from ...backends.browser.backend import form_of, settings_of
from ...backends.glsl import GatherPass
from ...device import Device, device_of
from ...errors import InputError
from ...failures.json_forms import to_base64
from ...judging.answers import Judge, Tensors
from ...judging.ranges import LAST_RANK, accepted
from ...kernels.runs import Run
from ...languages.bindings import TARGET
from ...languages.glsl.reflection import vertex_shader
from ...languages.wgsl.reflection import WgslInterface
from ...layouts.folding import to_texture
from ...passes import encode as pack_on
from ...passes import plain_route
from ...reference.packing import encode
from ...shaders import files, programs
from ...shaders.routes import Route, uniforms
from ...storage import FLOAT32, Array
from ...views import page
from ..cases.case import Case, Sample
from .kernel_draws import dispatches_of, draws_of

RESULT_FORMAT, RESULT_VERSION = "texpack page result", 2
MAX_ELEMENTS = 4096
_SECONDS = 30  # for a draw, unless a kernel has a timeout of its own
_FRACTION = 1 / 3


class _Programs(dict[tuple[str, str], int]):
    """Each pair of shaders gets a number."""

    def __missing__(self, shaders: tuple[str, str]) -> int:
        return self.setdefault(shaders, len(self))


def _page(numbered: _Programs, planned: int, result: dict[str, Any], **work: Any) -> str:
    """The result's heading is not compressed, so that a browser that can unpack nothing still saves one."""
    mediump = files.read("probes/mediump.glsl")
    probe = {
        name: numbered[vertex_shader(mediump), mediump.replace("mediump ", f"{name} ")]
        for name in ("highp", "mediump")
    }
    payload = json.dumps(
        {"programs": list(numbered), "probe": probe, "result": result, **work}, separators=(",", ":")
    )
    here = Path(__file__).parent
    scripts = (
        Path(browser.__file__).with_name("page.js"),
        here / "jobs.js",
        here / "dispatches.js",
        here / "run.js",
    )
    body = Template((here / "page.html").read_text("utf-8")).substitute(
        heading=json.dumps({"format": RESULT_FORMAT, "format_version": RESULT_VERSION, "planned": planned}),
        payload=base64.b64encode(gzip.compress(payload.encode(), mtime=0)).decode(),
        script="\n".join(script.read_text("utf-8") for script in scripts),
    )
    return page.document("texpack", [body])


@dataclass
class _Planned(Texture):
    """A texture that only the page will make."""

    spec: Spec
    route: Route | None = None

    def read(self, into: Array | None = None) -> Array:
        raise InputError("A page's textures cannot be read here.")


class _Planner(Mover):
    info = Info("webgl", "a page", "", 1 << 20, 1 << 20, 1 << 20)

    def upload(self, spec: Spec, values: Array) -> _Planned:
        return _Planned(spec)

    def gather(self, source: _Planned, route: Route, spec: Spec, first_row: int = 0) -> _Planned:
        return _Planned(spec, route)


def for_a_page(cases: list[Case]) -> list[Case]:
    """Those that pack and unpack a small float32 tensor."""
    plain = (
        each for each in cases if each.sample and not each.with_constants and not each.sample.plan.layout.view
    )
    return [
        each
        for each in plain
        if each.sample and each.sample.plan.dtype == FLOAT32 and 0 < each.sample.plan.size <= MAX_ELEMENTS
    ]


def _counts_up(tensor: Array) -> bool:
    return tensor.tobytes() == np.arange(1, tensor.size + 1, dtype=FLOAT32).tobytes()


def tensor_of(sample: Sample, fraction: float) -> Array:
    """float16 holds 1, 2, 3, ... up to 2,048. With a fraction added, each such case notices it."""
    tensor = sample.tensor()
    return np.asarray(tensor.astype(np.float64) + fraction, FLOAT32) if _counts_up(tensor) else tensor


def suite_page(cases: list[Case], layouts: list[Any], seed: int) -> str:
    """`layouts` and `seed` let a later texpack build the cases again, to explain a result."""
    numbered, planner, listed = _Programs(), device_of(_Planner()), []

    def step(source: Spec, route: Route, target: Spec) -> tuple[int, list[int], list[int]]:
        variant, values = (
            GatherPass.between(source, target, as_bits, draws_layers=False).variant,
            uniforms(route),
        )
        if variant not in texts:
            texts[variant] = (
                programs.vertex_shader("300 es"),
                programs.fragment_shader(variant, None, "300 es"),
            )
        return (
            numbered[texts[variant]],
            values["digits"][: 4 * max(route.digit_count, 1)].tolist(),
            values["frame"].tolist(),
        )

    texts: dict[programs.Variant, tuple[str, str]] = {}
    for case in cases:
        assert case.sample is not None
        plan, tensor = case.sample.plan, tensor_of(case.sample, _FRACTION)
        packed, (back, plain) = pack_on(tensor, plan, planner), plain_route(plan, planner)
        assert isinstance(packed, _Planned) and packed.route is not None
        listed.append(
            {
                "name": case.name,
                "size": plan.size,
                "values": None if _counts_up(case.sample.tensor()) else to_base64(tensor),
                **{
                    name: (each.kind, each.lanes, each.width, each.height, each.layers)
                    for name, each in (("plain", plain), ("packed", packed.spec))
                },
                "pack": step(plain, packed.route, packed.spec),
                "unpack": step(packed.spec, back, plain),
                "crc": zlib.crc32(
                    _with_lanes(encode(tensor, plan), packed.spec.lanes, 0).astype("<f4").tobytes()
                ),
            }
        )
    result = {"layouts": layouts, "seed": seed, "fraction": _FRACTION}
    return _page(numbered, len(listed), result, cases=listed, seconds=_SECONDS)


def _with_lanes(texels: Array, lanes: int, fill: float) -> Array:
    """Three lanes lie in a texture of four."""
    return np.pad(
        texels, [(0, 0)] * (texels.ndim - 1) + [(0, lanes - texels.shape[-1])], constant_values=fill
    )


def _ranges(judge: Judge, output: str, lanes: int) -> dict[str, str]:
    plan, found = judge.answers[output].plan, accepted(judge, output)
    fills = zip(found._fields, found, (0, LAST_RANK, 0), strict=True)
    return {
        name: to_base64(_with_lanes(to_texture(each, plan, fill), lanes, fill)) for name, each, fill in fills
    }


def dispatch_page(run: Run, inputs: Tensors, judge: Judge, failure: Mapping[str, Any], device: Device) -> str:
    """As kernel_page, for WGSL."""
    facts, interface = run.facts, WgslInterface(run.shader.text)
    slots, bindings = interface.slots, interface.bindings
    # Browsers need what was taken out for wgpu.
    code = "enable subgroups; diagnostic(off, subgroup_uniformity); " * facts.uses_subgroups + run.shader.text
    contents, dispatches = dict[str, int](), []
    for job in dispatches_of(run, inputs, device):
        if any(each.spec.kind != "buffer" for each in job.resources.values()):
            raise InputError("A page gives a WGSL kernel only buffers, and this one has a texture.")
        if narrow := [
            each for each in run.outputs.values() if each.dtype.kind != "f" and each.dtype.itemsize < 4
        ]:
            raise InputError(f"A page cannot read {narrow[0].title}, whose values are packed into words.")
        buffers = [
            {
                "group": slots[name].group,
                "binding": slots[name].number,
                "content": contents.setdefault(to_base64(each.data), len(contents)),
            }
            for name, each in job.resources.items()
        ]
        outputs = [
            {
                "name": name,
                "buffer": list(job.resources).index(binding),
                "type": plan.dtype.str[1:],
                "used": prod(plan.texels_shape),
                "slots": prod(plan.in_texture().texels_shape),
            }
            for (name, plan), binding in zip(run.outputs.items(), job.results, strict=False)
        ]
        constants = {(*bindings[name].aliases, name)[0]: each.item() for name, each in job.uniforms.items()}
        dispatches.append(
            {
                "code": code,
                "constants": constants,
                "groups": job.groups,
                "buffers": buffers,
                "outputs": outputs,
            }
        )
    work = {
        "dispatches": dispatches,
        "features": ["subgroups"] * facts.uses_subgroups + ["shader-f16"] * run.shader.declares("f16"),
        "contents": list(contents),
        "ranges": {name: _ranges(judge, name, plan.lanes) for name, plan in run.outputs.items()},
        "seconds": as_timeout(failure["timeout"]) or _SECONDS,
    }
    return _page(_Programs(), 1, {"failure": failure}, **work)


def kernel_page(run: Run, inputs: Tensors, judge: Judge, failure: Mapping[str, Any], device: Device) -> str:
    """The page has each draw that a check would make, and the range that each slot may lie in."""
    numbered, draws, ranges = _Programs(), [], {}
    contents: dict[str, int] = {}  # Most draws have the same inputs.

    def texture(resource: Resource) -> tuple[dict[str, Any], int]:
        return form_of(resource.spec), contents.setdefault(to_base64(resource.data), len(contents))

    for output, is_loop_probe, program, job in draws_of(run, inputs, device):
        target = job.resources[TARGET].spec
        if target.dtype != run.outputs[output].dtype:
            raise InputError(f"A page cannot read {run.outputs[output].title}, whose texels are words.")
        if output not in ranges:
            ranges[output] = _ranges(judge, output, target.lanes)
        samplers = [
            each for each, (spec, _) in job.resources.items() if spec.kind != "buffer" and each != TARGET
        ]
        number = numbered[vertex_shader(program.source), program.source]
        draws.append(
            {
                "output": output,
                "is_loop_probe": is_loop_probe,
                "textures": [texture(job.resources[each]) for each in (*samplers, TARGET)],
                "drawing": {"program": number, "samplers": samplers, **settings_of(job, program.bindings)},
            }
        )
    seconds = as_timeout(failure["timeout"]) or _SECONDS
    return _page(
        numbered,
        1,
        {"failure": failure},
        draws=draws,
        contents=list(contents),
        ranges=ranges,
        seconds=seconds,
    )
