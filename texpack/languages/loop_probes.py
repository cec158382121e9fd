"""llvmpipe leaves every loop after 65,535 turns. A probed shader tells whether that happened.

A compute shader counts its unfinished invocations in the buffer `tp_loops`. A fragment shader leaves their
texels unwritten. glsl/kernel/loop_probe.glsl says how.
"""

from __future__ import annotations

import numpy as np

from ..storage import Array
from .base import Facts

BUFFER = "tp_loops"
MOST_TURNS, ANY_TURNS = 65535, 2**32 - 2
CUT_SHORT = (
    f"A loop was still running after {MOST_TURNS:,} turns, where llvmpipe leaves it and a GPU would go on."
)


def is_needed(facts: Facts, renderer: str) -> bool:
    return "llvmpipe" in renderer and facts.has_long_loops


def buffer_contents(most_turns: int = ANY_TURNS) -> Array:
    """An invocation with more turns than these counts as unfinished too."""
    return np.array([0, 3, most_turns, 0], np.uint32)


def fragment_uniforms(most_turns: int = ANY_TURNS) -> dict[str, int]:
    return {"tp_turns": 3, "tp_most_turns": most_turns}
