"""Cases from textures that the real engines made. recorded/README.md describes the files."""

from __future__ import annotations

import gzip
import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..debug.comparison import spare_slots
from ..gl.device import Device
from ..layouts import registry
from ..layouts.model import Layout
from ..layouts.planning import plan
from ..reference.packing import decode, encode
from ..reference.samples import ascending
from ..storage import FLOAT32
from ..uploads import unpack
from . import shapes
from .checks import Case, Failure, check_packing, expect_tensor, expect_texels, sizing_of

Record = dict[str, Any]

_FOLDER = Path(__file__).parent / "recorded"


def read_records(path: Path) -> list[Record]:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def recorded_cases() -> Iterator[Case]:
    for path in sorted(_FOLDER.glob("*.jsonl.gz")):
        for number, record in enumerate(read_records(path), 1):
            layout = layout_of(record)
            name = f"{layout}/{shapes.label(record['shape'])}/recorded/{path.name.split('.')[0]}.{number}"
            yield Case(name, layout, partial(check_record, record))


def layout_of(record: Record) -> Layout:
    options = {"uploaded": record.get("producer") == "upload", "narrow_limit": record.get("narrow_limit")}
    known = registry.option_defaults(record["layout"])
    return registry.layout(record["layout"], **{name: options[name] for name in known})


def check_record(record: Record, device: Device) -> None:
    """The plan has the engine's extent, and the reference and the shaders agree with its texels."""
    width, height = record.get("custom_size", (None, None))
    limit = record["max_texture_size"]
    planned = plan(record["shape"], layout_of(record), max_texture_size=limit, width=width, height=height)
    recorded_shape = (record["height"], record["width"], record["channels"])
    if planned.texels_shape != recorded_shape:
        raise Failure(f"extent: planned texels of shape {planned.texels_shape}, recorded {recorded_shape}")
    tensor = ascending(planned.shape)
    dump = np.array(record["texels"], FLOAT32).reshape(recorded_shape)
    cleaned = np.where(spare_slots(planned), FLOAT32.type(0), dump)
    expect_texels("reference pack", encode(tensor, planned), cleaned, planned)
    expect_tensor("reference unpack", decode(dump, planned), tensor, planned)
    check_packing(tensor, planned, device)
    unpacked = unpack(dump, planned.shape, planned.layout, device=device, **sizing_of(planned))
    expect_tensor("unpack", unpacked, tensor, planned)
