"""Cases from what the real engines made. recorded/README.md describes the files."""

from __future__ import annotations

import gzip
import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ... import reference
from ..._support.vocabulary import DATA, SPARE
from ...device import Device
from ...errors import TooLargeError
from ...judging.masks import slot_kinds
from ...layouts import registry
from ...layouts.layout import Layout
from ...layouts.planning import DEFAULT_LIMIT, Plan, plan
from ...layouts.shapes import label
from ...reference.packing import decode, encode
from ...reference.samples import ascending
from ...storage import FLOAT16, FLOAT32, Array
from ...tensor import from_rgba8, pack, unpack
from .case import Case, Failure, check_packing, expect_tensor, expect_texels, sizing_of

Record = dict[str, Any]

FOLDER = Path(__file__).parent.parent / "recorded"
_LAYOUT_OF_OPERATION = {"paddle_metal_slice": "paddle_metal(transpose=(0,2,3,1))", "rgba8": "tfjs_unpacked"}
_ENGINE_RGBA8_ULPS = 16  # The engines find the mantissa through log2 and exp2. This is their worst error.


def read_records(path: Path) -> list[Record]:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def recorded_cases() -> Iterator[Case]:
    checks = {"paddle_metal_slice": check_slice, "rgba8": check_rgba8, "tfjs_import": check_import}
    for path in sorted(FOLDER.glob("*.jsonl.gz")):
        for number, record in enumerate(read_records(path), 1):
            layout, shape = layout_of(record), label(record.get("shape", ()))
            name = f"{layout}/{shape}/recorded/{path.name.split('.')[0]}.{number}"
            yield Case(name, layout, partial(checks.get(record["layout"], check_record), record))


def layout_of(record: Record) -> Layout:
    if record["layout"] in _LAYOUT_OF_OPERATION:
        return registry.layout(_LAYOUT_OF_OPERATION[record["layout"]])
    options = record | {
        "uploaded": record.get("producer") == "upload",
        "channels": record.get("channel_order"),
    }
    known = registry.option_defaults(record["layout"])
    return registry.layout(record["layout"], **{name: options[name] for name in known if name in options})


def check_record(record: Record, device: Device) -> None:
    """The plan has the engine's extent, and the reference and the shaders agree with its texels."""
    width, height = record.get("custom_size", (None, None))
    limit = record.get("max_texture_size", DEFAULT_LIMIT)
    planned = plan(record["shape"], layout_of(record), max_texture_size=limit, width=width, height=height)
    _expect_extent(record, planned)
    tensor = ascending(planned.shape)
    check_packing(tensor, planned, device)
    if "texels" in record or "data" in record:
        dump = _dump(record, planned)
        cleaned = np.where(slot_kinds(planned) == SPARE, FLOAT32.type(0), dump)
        expect_texels("reference pack", encode(tensor, planned), cleaned, planned)
        _check_unpacking(dump, tensor, planned, device)


def check_import(record: Record, device: Device) -> None:
    """Check reading an engine's texture.

    If it is too small, the engine invents zeros and texpack must refuse.
    """
    layout, width, height = layout_of(record), record["width"], record["height"]
    tensor = np.array(record["values"], FLOAT32).reshape(record["shape"])
    is_too_small = tensor.size > width * height * len(record["channel_order"])
    try:
        planned = plan(tensor.shape, layout, width=width, height=height)
    except TooLargeError:
        if is_too_small:
            return
        raise
    if is_too_small:
        raise Failure("extent: a texture that is too small for the tensor was accepted")
    _check_unpacking(_dump(record, planned), tensor, planned, device)


def check_slice(record: Record, device: Device) -> None:
    """Check a slice against Paddle-Lite's. Its padding is not zero, but texpack's must be."""
    batch, _, height, width = shape = record["shape"]
    starts, ends = (0, record["start"], 0, 0), (batch, record["end"], height, width)
    planned = plan((batch, record["end"] - record["start"], height, width), layout_of(record))
    _expect_extent(record, planned)
    wanted = np.where(slot_kinds(planned) == DATA, _dump(record, planned), 0)
    for layout, dtype in ((planned.layout, FLOAT32), (planned.layout, FLOAT16), ("paddle_metal", FLOAT32)):
        with (
            pack(ascending(shape), layout, storage=dtype, device=device) as whole,
            whole.slice(starts, ends) as part,
        ):
            expect_texels(f"slice of {dtype} {layout}", part.texels(), wanted.astype(dtype), planned)


def check_rgba8(record: Record, device: Device) -> None:
    """Both decoders read an engine's bytes as the value that it was given, within its own error."""
    given = np.array(record["bits"], np.uint32).view(FLOAT32)
    decoded = reference.from_rgba8(record["bytes"], ())
    with from_rgba8(record["bytes"], (), layout_of(record), device=device) as tensor:
        expect_tensor("decode", tensor.numpy(), decoded, tensor.plan)
    if np.isnan(given):
        is_right = np.isnan(decoded)
    elif abs(given) < 2.0**-126:
        is_right = decoded == 0
    elif abs(given) > 2.0**127:
        is_right = decoded == np.copysign(np.inf, given)
    else:
        is_right = abs(int(decoded.view(np.uint32)) - record["bits"]) <= _ENGINE_RGBA8_ULPS
    if not is_right:
        raise Failure(f"reference decode: bytes {record['bytes']} gave {decoded}, wanted {given}")


def _expect_extent(record: Record, planned: Plan) -> None:
    sides = [planned.width, planned.height, planned.layers][: 2 + planned.is_layered]
    if "width" in record:
        ours, theirs = [*sides, planned.lanes], [record["width"], record["height"], record["channels"]]
    elif planned.layout.kind == "buffer":
        ours, theirs = [planned.stream_length * planned.lanes], [len(record["data"])]
    else:
        ours, theirs = sides, record["size"]
    if ours != theirs:
        raise Failure(f"extent: planned {label(ours)}, recorded {label(theirs)}")


def _dump(record: Record, planned: Plan) -> Array:
    return np.array(record.get("texels") or record["data"], FLOAT32).reshape(planned.texels_shape)


def _check_unpacking(dump: Array, tensor: Array, planned: Plan, device: Device) -> None:
    expect_tensor("reference unpack", decode(dump, planned), tensor, planned)
    unpacked = unpack(dump, planned.shape, planned.layout, device=device, **sizing_of(planned))
    expect_tensor("unpack", unpacked, tensor, planned)
