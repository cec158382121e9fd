"""Show, verify or run a compiled model of TFLite's GL delegate."""

from __future__ import annotations

import argparse
import json
import re
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from .._support.files import STANDARD_OUTPUT, read_text
from ..device import as_device
from ..dumps.loading import load as load_file
from ..dumps.options import Options
from ..dumps.saving import serialise
from ..errors import InputError
from ..languages.base import MAX_CHARACTERS
from ..layouts.shapes import parse_shape
from ..storage import FLOAT32, Array
from ..tflite_gl import Model, Snapshot, flow, load
from ..tflite_gl.description import describe
from ..tflite_gl.execution import ModelExecutor
from ..tflite_gl.model import as_shader_index, executor_for
from ..tracing.models import recording_of
from . import arguments, file_kinds
from .output import JSON_VERSION, emit, summary
from .status import Status

OUTPUTS = {"output": file_kinds.ARRAY, "trace": file_kinds.RECORDING, "intermediates": file_kinds.FOLDER}
_MAX_JSON_BYTES = 32 << 20
Numbered = list[tuple[int | None, str]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    for name, action in (("show", _show), ("verify", _verify), ("run", _run)):
        own = actions.add_parser(name, help=action.__doc__, description=action.__doc__)
        own.add_argument("model", type=Path, help="the model's file")
        own.set_defaults(act=action)
        arguments.add_json(own)
    actions.choices["show"].add_argument(
        "--shader", type=int, metavar="N", help="print this shader's text instead"
    )

    def add(*flags: str, metavar: str, help: str) -> None:
        actions.choices["run"].add_argument(
            *flags, type=_numbered, action="append", default=[], metavar=metavar, help=help
        )

    add("-i", "--input", metavar="ID=FILE", help="flat memory or [B, H, W, C] (default ID: the input)")
    add("-o", "--output", metavar="ID=FILE", help="save an object after the run (default ID: the output)")
    add("--shape", metavar="ID=SHAPE", help="make an output a tensor: BxHxWxC, or just its channels")
    add("--expect", metavar="ID=FILE", help="check any object against this tensor, and say why it differs")
    add("--shader", metavar="N=FILE", help="run this text in place of shader N")
    option = actions.choices["run"].add_argument
    option(
        "--zero",
        type=int,
        action="append",
        default=[],
        metavar="ID",
        help="start this object as zeros, and do not ask for it as an input",
    )
    option("--intermediates", type=Path, metavar="FOLDER", help="save what each program writes")
    option(
        "--timeout",
        type=arguments.seconds,
        metavar="SECONDS",
        help="for each shader (default: 30 or more)",
    )
    option("--trace", type=Path, metavar="FILE", help="save the run as a recording, for `texpack trace`")
    option("--atol", type=float, default=0, help="the absolute tolerance of --expect")
    option("--rtol", type=float, default=0, help="the relative tolerance of --expect")
    arguments.add_device(actions.choices["run"])


def _numbered(text: str) -> tuple[int | None, str]:
    found = re.fullmatch(r"([0-9]{1,10})=(.+)", text, re.DOTALL)
    return (int(found[1]), found[2]) if found else (None, text)


def run(options: argparse.Namespace) -> Status:
    status: Status = options.act(load(options.model), options)
    return status


def _show(model: Model, options: argparse.Namespace) -> Status:
    """Print the programs, objects, constants and data flow. --json gives the whole model."""
    if options.shader is not None and options.json:
        raise InputError("--shader prints one shader, and --json the whole model.", "Leave one of them out.")
    if options.shader is not None:
        print(model.shaders[as_shader_index(options.shader, model)], end="")
    else:
        if options.json:
            options.files.write({options.json: _as_json(model)})
        if str(options.json) not in STANDARD_OUTPUT:
            print(describe(model))
    return Status.PASSED


def _as_json(model: Model) -> str:
    """The model as one line of JSON. NaN and infinity are written as strings."""
    size = sum(len(each.data or b"") for program in model.programs for each in program.objects)
    if size > _MAX_JSON_BYTES:
        raise InputError(
            f"The constants take {size} bytes, and the limit for --json is {_MAX_JSON_BYTES >> 20} MiB."
        )
    tree = model.to_dict()
    for uniform in (uniform["data"] for program in tree["programs"] for uniform in program["parameters"]):
        uniform["data"] = [value if np.isfinite(value) else str(value) for value in uniform["data"]]
    return json.dumps({"format_version": JSON_VERSION, "model": tree}, separators=(",", ":")) + "\n"


def _verify(model: Model, options: argparse.Namespace) -> Status:
    """Check that TFLite could read the file. Nothing is compiled or run."""
    obstacles = list(islice(flow.obstacles(model.programs), 20))
    lines = [f"{options.model} is a valid model.", *(["It cannot run, though:"] if obstacles else [])]
    emit(
        "\n".join(lines + [f"  {each}" for each in obstacles]),
        {"obstacles": obstacles},
        options.json,
    )
    return Status.PASSED


def _run(model: Model, options: argparse.Namespace) -> Status:
    """Run the model. This executes its shaders on the GPU."""
    zeros = executor_for(model).known(options.zero)
    inputs = [global_id for global_id in model.inputs if global_id not in zeros]
    sources = _by_id(options.input, inputs, "--input")
    shaders = _by_id(options.shader, range(len(model.shaders)), "--shader")
    targets = _by_id(options.output, model.outputs, "--output")
    shapes = _by_id(options.shape, model.outputs, "--shape")
    expected = _by_id(options.expect, model.outputs, "--expect")

    for index, path in shaders.items():
        model = model.with_shader(index, read_text(path, MAX_CHARACTERS, "a shader"))
    executor = executor_for(model)
    feeds = {global_id: _read(path, executor, global_id) for global_id, path in sources.items()}
    wanted = {global_id: _read(path, executor, global_id) for global_id, path in expected.items()}
    ids = [*dict.fromkeys([*model.outputs, *targets, *shapes, *wanted])]
    uses = executor.endings(ids)
    if options.intermediates or options.trace:
        uses += executor.writes()
    device = arguments.chosen_device(options)
    snapshots = executor.run(feeds, inputs, uses, device, options.timeout)

    ends = dict(zip(ids, snapshots, strict=False))
    results = {global_id: end.memory for global_id, end in ends.items()}
    results |= {global_id: ends[global_id].tensor(parse_shape(shape)) for global_id, shape in shapes.items()}
    files = {Path(path): results[global_id] for global_id, path in targets.items()}
    if options.intermediates:  # The names are made of numbers alone, never of the file's text.
        steps = {
            options.intermediates / f"program{s.program}_id{s.global_id}.npy": s.texels
            for s in snapshots[len(ids) :]
        }
        for file in steps:
            options.files.claim(file, file_kinds.ARRAY)
        files |= steps
    reports = {
        i: ends[i].check(_as_tensor(tensor, ends[i]), atol=options.atol, rtol=options.rtol)
        for i, tensor in wanted.items()
    }
    contents = {file: serialise(array, file) for file, array in files.items()}
    if options.trace:
        tensors = {i: _as_tensor(tensor, ends[i]) for i, tensor in wanted.items()}
        contents[options.trace] = recording_of(
            model, snapshots[len(ids) :], tensors, as_device(device).renderer
        )
    options.files.write(contents)
    lines = [f"id {global_id}: {summary(array)}" for global_id, array in results.items()]
    lines += [f"Wrote {path}" for path in files] + [
        f"id {global_id}: {report}" for global_id, report in reports.items()
    ]
    data = {
        "written": [*map(str, files)],
        "checks": {global_id: report.to_dict() for global_id, report in reports.items()},
    }
    emit("\n".join(lines), data, options.json)
    return Status.PASSED if all(reports.values()) else Status.MISMATCH


def _by_id(given: Numbered, candidates: Any, flag: str) -> dict[int, str]:
    if len(candidates) != 1 and any(number is None for number, _ in given):
        raise InputError(
            f"Say which one {flag} is for, with NUMBER= before it: there are {list(candidates)}."
        )
    found = {candidates[0] if number is None else number: text for number, text in given}
    if len(found) < len(given):
        raise InputError(f"{flag} is given twice for one number.")
    return found


def _read(path: str, executor: ModelExecutor, global_id: int) -> Array:
    """Load an array for an object. A raw file is read in the object's type."""
    executor.known(global_id)
    dtype = executor.shared[global_id].first.object.dtype
    return load_file(path, Options(raw_default=dtype or FLOAT32))


def _as_tensor(expected: Array, snapshot: Snapshot) -> Array:
    """Flat memory is compared as a tensor of four channels, and so with its padding."""
    return expected.reshape(snapshot.texels.shape) if expected.shape == snapshot.memory.shape else expected
