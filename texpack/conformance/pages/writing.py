"""Writes the suite, or one kernel's failure, as a single HTML file."""

from __future__ import annotations

import base64
import gzip
import json
import zlib
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from ..._support.vocabulary import DATA, PADDING
from ...backends import browser
from ...backends.base import TARGET, Feature, Info, Job, Mover, Program, Runner, Spec, Stage, Texture, as_bits
from ...backends.browser.backend import form_of, settings_of
from ...backends.glsl import Pass
from ...debug.masks import slot_kinds
from ...device import Device, device_of, runner_of
from ...errors import InputError
from ...failures.json_forms import to_base64
from ...kernels.execution import KernelExecutor
from ...kernels.judging import NEARLY_THE_LARGEST_HALF, Answer, Judge
from ...kernels.launch import Launch
from ...passes import encode as pack_on
from ...passes import plain_route
from ...reference.packing import encode
from ...shaders import files, kernels, programs
from ...shaders.routes import Route, uniforms
from ...storage import FLOAT16, FLOAT32, Array
from ..cases.case import Case

RESULT_FORMAT, RESULT_VERSION = "texpack page result", 1
MAX_ELEMENTS = 4096
_WEBGL = frozenset({Feature.GLSL_ES_300, Feature.FLOAT_TARGETS})


class _Programs(dict[tuple[str, str], int]):
    """Each pair of shaders gets a number."""

    def __missing__(self, shaders: tuple[str, str]) -> int:
        return self.setdefault(shaders, len(self))


def _page(numbered: _Programs, result: dict[str, Any], **work: Any) -> str:
    mediump = files.read("probes/mediump.glsl")
    probe = {
        name: numbered[kernels.vertex_shader(mediump), mediump.replace("mediump ", f"{name} ")]
        for name in ("highp", "mediump")
    }
    result = {"format": RESULT_FORMAT, "format_version": RESULT_VERSION, **result}
    payload = json.dumps(
        {"programs": list(numbered), "probe": probe, "result": result, **work}, separators=(",", ":")
    )
    scripts = Path(browser.__file__).with_name("page.js"), Path(__file__).with_name("run.js")
    return Template(Path(__file__).with_name("page.html").read_text("utf-8")).substitute(
        payload=base64.b64encode(gzip.compress(payload.encode(), mtime=0)).decode(),
        script="\n".join(script.read_text("utf-8") for script in scripts),
    )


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
    plain = (each for each in cases if each.sample and not each.with_constants)
    return [
        each
        for each in plain
        if each.sample and each.sample.plan.dtype == FLOAT32 and 0 < each.sample.plan.size <= MAX_ELEMENTS
    ]


def suite_page(cases: list[Case], layouts: list[Any], seed: int) -> str:
    """`layouts` and `seed` let a later texpack build the cases again, to explain a result."""
    numbered, planner, listed = _Programs(), device_of(_Planner()), []

    def step(source: Spec, route: Route, target: Spec) -> tuple[int, list[int], list[int]]:
        variant, values = Pass.between(source, target, as_bits, draws_layers=False).variant, uniforms(route)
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
        plan, tensor = case.sample.plan, case.sample.tensor()
        packed, (back, plain) = pack_on(tensor, plan, planner), plain_route(plan, planner)
        assert isinstance(packed, _Planned) and packed.route is not None
        is_ascending = tensor.tobytes() == np.arange(1, plan.size + 1, dtype=FLOAT32).tobytes()
        listed.append(
            {
                "name": case.name,
                "size": plan.size,
                "values": None if is_ascending else to_base64(tensor),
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
    return _page(numbered, {"layouts": layouts, "seed": seed}, cases=listed)


def _with_lanes(texels: Array, lanes: int, fill: float) -> Array:
    """Three lanes lie in a texture of four."""
    return np.pad(
        texels, [(0, 0)] * (texels.ndim - 1) + [(0, lanes - texels.shape[-1])], constant_values=fill
    )


class _Witness(Runner):
    """A local device that compiles as WebGL would, and notes each job in place of running it."""

    def __init__(self, runner: Runner) -> None:
        self.runner, self.info = runner, replace(runner.info, features=_WEBGL)
        self.jobs: list[tuple[_NotedProgram, Job]] = []

    def compile(self, source: str, stage: Stage) -> Program:
        if stage == "compute" or not source.startswith("#version 300 es"):
            raise InputError("A page runs fragment shaders in GLSL ES 3.00, and this kernel is not one.")
        program = self.runner.compile(source, stage)
        program.release()
        return _NotedProgram(self, source, program.bindings)


@dataclass
class _NotedProgram(Program):
    witness: _Witness
    source: str
    bindings: Mapping[str, Any]
    local_size: tuple[int | str, ...] = ()

    def run(self, job: Job) -> dict[str, Array]:
        resources = {name: each._replace(data=each.data.copy()) for name, each in job.resources.items()}
        self.witness.jobs.append((self, job._replace(resources=resources)))
        return {TARGET: job.resources[TARGET].data}


def kernel_page(launch: Launch, judge: Judge, failure: Mapping[str, Any], device: Device) -> str:
    """The page has each draw that a check would make, with the range that each slot may lie in."""
    witness, numbered, runs = _Witness(runner_of(device)), _Programs(), []
    with closing(KernelExecutor(device_of(witness), None)) as executor:
        names = [name for results in executor.runs(launch, judge.inputs) for name in results]
    for name, (program, job) in zip(names, witness.jobs, strict=True):
        samplers = [
            each for each, (spec, _) in job.resources.items() if spec.kind != "buffer" and each != TARGET
        ]
        number, lanes = (
            numbered[kernels.vertex_shader(program.source), program.source],
            job.resources[TARGET].spec.lanes,
        )
        wanted, slack = _ranges(judge.answers[name])
        runs.append(
            {
                "output": name,
                "textures": [
                    (form_of(job.resources[each].spec), to_base64(job.resources[each].data))
                    for each in (*samplers, TARGET)
                ],
                "drawing": {"program": number, "samplers": samplers, **settings_of(job, program.bindings)},
                "wanted": to_base64(_with_lanes(wanted, lanes, 0)),
                "slack": to_base64(_with_lanes(slack, lanes, np.inf)),
            }
        )
    return _page(numbered, {"failure": failure}, runs=runs)


@np.errstate(all="ignore")
def _ranges(answer: Answer) -> tuple[Array, Array]:
    plan, rules, wanted = answer.plan, answer.rules, answer.expected.astype(np.float64)
    steps = rules.ulps * (np.spacing(abs(answer.expected)) if plan.dtype.kind == "f" else 1)
    slack = np.nan_to_num(
        np.maximum(np.maximum(answer.slack, rules.atol) + rules.rtol * abs(wanted), steps), posinf=0
    )
    is_free = np.isinf(answer.slack) | ((plan.dtype == FLOAT16) & (abs(wanted) >= NEARLY_THE_LARGEST_HALF))
    kinds, slack = slot_kinds(plan), encode(np.asarray(np.where(is_free, np.inf, slack)), plan)
    is_judged = (kinds == DATA) | ((kinds == PADDING) & rules.checks_padding)
    return encode(np.asarray(wanted), plan), np.where(is_judged, slack, np.inf)
