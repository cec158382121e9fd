"""Reads the results that the first release's pages saved."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...judging.answers import NEARLY_THE_LARGEST_HALF, Answer
from ...reference.packing import encode
from ...storage import FLOAT16


def upgraded(result: dict[str, Any]) -> dict[str, Any]:
    """Those pages went on with a new context where the probe had failed, and kept only wrong texels."""
    unmeasured = {"kind": "error", "message": "the precision could not be measured"}
    wrong = [{**each, "is_loop_probe": False} for each in result["failures"] if "got" in each]
    return result | {
        "planned": sum(int(result[name]) for name in ("passed", "failed", "skipped")),
        "stopped": unmeasured if None in result["precision"].values() else None,
        **({"outputs": wrong} if "failure" in result else {"fraction": 0}),
    }


def could_miss_a_fault(answer: Answer) -> bool:
    """Their own judge passed anything near float16's limit, and told no zeros or NaNs apart."""
    wanted = encode(answer.expected, answer.plan)
    if wanted.dtype == FLOAT16 and (abs(wanted) >= NEARLY_THE_LARGEST_HALF).any():
        return True
    is_exact = wanted.dtype.kind == "f" and not answer.rules.has_tolerance
    return is_exact and bool(((wanted == 0) | np.isnan(wanted)).any())
