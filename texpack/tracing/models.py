"""Writes a compiled TFLite model's run as a recording, so that it gets the usual steps and report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..storage import FLOAT16, Array
from ..tflite_gl import Model, Snapshot
from .recording import START, encode_record


def recording_of(
    model: Model, snapshots: Sequence[Snapshot], expected: Mapping[int, Array], renderer: str
) -> bytes:
    """Each write is a step. `expected` has tensors by global id, and judges the last write of each."""
    records = [encode_record({"type": "device", "renderer": renderer})]
    last = {snapshot.global_id: snapshot for snapshot in snapshots}

    def value(id: str, tensor: Array, snapshot: Snapshot) -> dict[str, Any]:
        format = (
            "float16"
            if snapshot.memory.dtype == FLOAT16
            else "float32"
            if snapshot.memory.dtype.kind == "f"
            else "int32"
        )
        records.append(encode_record({"type": "blob", "id": id}, tensor.astype(f"<{format[0]}4").tobytes()))
        return {"shape": tensor.shape, "dtype": format, "blob": id, "format": format}

    for number, snapshot in enumerate(snapshots):
        wanted = (
            expected.get(snapshot.global_id)
            if snapshot.global_id is not None and last[snapshot.global_id] is snapshot
            else None
        )
        got = (
            snapshot.texels
            if wanted is None or wanted.shape == snapshot.texels.shape
            else snapshot.tensor(wanted.shape)
        )
        op = {
            "type": "op",
            "id": str(number),
            "engine": "tflite_gl",
            "op": f"program {snapshot.program}",
            "name": f"id {snapshot.global_id}",
            "source": model.shaders[model.programs[snapshot.program].shader_index],
            "inputs": {},
            "outputs": [value(f"got {number}", got, snapshot)],
        }
        answer = (
            {"problem": "--expect gives no tensor"}
            if wanted is None
            else {"outputs": [value(f"wanted {number}", wanted, snapshot)]}
        )
        records += [encode_record(op), encode_record({"type": "reference", "op": str(number), **answer})]
    return b"".join([START, *records, encode_record({"type": "end"})])
