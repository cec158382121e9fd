"""The cases with their expected texels, for test suites in other languages. See docs/guides/engines.md."""

from __future__ import annotations

import io
import json
from typing import Any

import numpy as np

from ..failures.json_forms import plan_to_json, to_base64
from ..judging.masks import slot_kinds
from ..reference.packing import encode, memory_of
from ..storage import Array
from .cases.case import Case

FORMAT_VERSION = 1


def as_json_lines(cases: list[Case]) -> str:
    lines = []
    for case in cases:
        fields, arrays = _fields(case), _arrays(case)
        for name in ("tensor", "texels"):
            fields |= {name: _numbers(arrays[name]), f"{name}_base64": to_base64(arrays[name])}
        fields["slots"] = np.frombuffer(b"spd", np.uint8)[arrays["slots"]].tobytes().decode()
        lines.append(json.dumps(fields, separators=(",", ":"), allow_nan=False) + "\n")
    return "".join(lines)


def as_npz(cases: list[Case]) -> bytes:
    """The cases as an .npz file. `index` is JSON as bytes, since few .npy readers support strings."""
    index = json.dumps([_fields(case) for case in cases]).encode()
    arrays: dict[str, Any] = {
        "format_version": np.array(FORMAT_VERSION),
        "index": np.frombuffer(index, np.uint8),
    }
    for number, case in enumerate(cases):
        arrays |= {f"{name}_{number}": array for name, array in _arrays(case).items()}
    file = io.BytesIO()
    np.savez_compressed(file, **arrays)
    return file.getvalue()


def _fields(case: Case) -> dict[str, Any]:
    assert case.sample is not None
    only = {"direction": case.sample.direction} if case.sample.direction else {}
    return {"format_version": FORMAT_VERSION, "name": case.name, **plan_to_json(case.sample.plan), **only}


def _arrays(case: Case) -> dict[str, Array]:
    assert case.sample is not None
    plan, tensor = case.sample.plan, case.sample.tensor()
    texels, slots = (memory_of(array, plan) for array in (encode(tensor, plan), slot_kinds(plan)))
    return {"tensor": tensor, "texels": texels, "slots": slots}


def _numbers(array: Array) -> list[float | None]:
    """The values for JSON, with null for NaN and infinity. Whole numbers have no point, except -0."""
    with np.errstate(all="ignore"):
        values = array.reshape(-1).astype(np.float64)
        is_whole = (
            (values == np.trunc(values)) & (abs(values) < 2**53) & ~(np.signbit(values) & (values == 0))
        )
        if is_whole.all():
            return list(values.astype(np.int64).tolist())
    return [value if np.isfinite(value) else None for value in values.tolist()]
