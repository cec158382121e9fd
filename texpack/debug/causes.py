"""Cause: one reason why a dump is wrong."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Cause:
    """One reason for a mismatch. `kind` is a stable name, and `details` has the recovered parameters."""

    kind: str
    sentence: str
    details: Mapping[str, Any] = field(default_factory=dict, compare=False)

    def __str__(self) -> str:
        return self.sentence
