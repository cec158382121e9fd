"""Cases that run TFLite GL compiled models, against what TFLite's own runtime gave."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from ...device import Device
from ...storage import FLOAT32
from ...tflite_gl import load
from .case import Case, Failure, Group
from .recorded import FOLDER

MODELS = Group("tflite_gl")


def model_cases(seed: int) -> Iterator[Case]:
    for path in sorted((FOLDER / "tflite_gl").glob("*.bin")):
        yield Case(f"tflite_gl/recorded/{path.stem}", MODELS, partial(check_model, path))


def check_model(path: Path, device: Device) -> None:
    """Run a model on raw memory, padding included, and on tensors, and compare with TFLite's results."""
    model, recorded = load(path), json.loads(path.with_suffix(".io.json").read_bytes())
    for form in ("raw", "values"):
        feeds, wanted = (
            {
                e["global_id"]: np.array(e[form], FLOAT32).reshape(-1 if form == "raw" else e["shape"])
                for e in recorded[side]
            }
            for side in ("inputs", "outputs")
        )
        shapes = None if form == "raw" else {global_id: tensor.shape for global_id, tensor in wanted.items()}
        got = model.run(feeds, outputs=shapes, device=device)
        if got.keys() != wanted.keys():
            raise Failure(f"outputs: found {list(got)}, recorded {list(wanted)}")
        for global_id, right in wanted.items():
            if (wrong := np.flatnonzero(got[global_id] != right)).size:
                first = f"got {got[global_id].flat[wrong[0]]}, wanted {right.flat[wrong[0]]}"
                raise Failure(
                    f"{form} of output {global_id}: {wrong.size} wrong, the first at {wrong[0]}: {first}"
                )
