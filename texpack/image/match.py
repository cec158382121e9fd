"""Match: what identify found."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

Choices = dict[str, Any]  # some of a Converter's options


@dataclass(frozen=True, repr=False)
class Match:
    """True if settings were found. `options` are a Converter's, and reproduce the tensor."""

    options: Choices | None
    error: float  # the largest, in levels, leaving out `outliers`
    outliers: int = 0  # pixels, as where a tie between two nearest pixels fell the other way
    alternatives: list[Choices] = field(default_factory=list)  # that fit as well
    _remark: str = ""

    @property
    def ok(self) -> bool:
        return self.options is not None

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        if self.options is None:
            return f"Nothing fits. {self._remark}"
        outliers = f", but for {self.outliers} pixels" if self.outliers else ""
        lines = [
            f"These settings give the tensor to within {self.error:.2f} levels{outliers}:",
            f"  {spell(self.options)}",
        ]
        for other in self.alternatives:
            differing = {
                name: other.get(name)
                for name in {**self.options, **other}
                if other.get(name) != self.options.get(name)
            }
            lines.append(f"Or with {spell(differing)}")
        return "\n".join(lines)


def spell(options: Choices) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in options.items())
