"""Report: the result of a check."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from ..errors import InputError, MismatchError
from ..judging.blocks import BlockComparison
from ..judging.comparison import Comparison
from ..layouts import viewing
from ..layouts.blocks.places import BlockPlace
from ..layouts.planning import Plan
from ..layouts.shapes import Shape
from ..layouts.slots import Slot, slot_number
from ..views import page
from ..views.view import View
from ..views.window import Shading
from .causes import Cause
from .pictures import view_blocks


@dataclass(frozen=True)
class SlotTally:
    """The result for one kind of slot. `wrong` is None if the dump has the wrong size."""

    ok: bool
    wrong: int | None
    total: int

    def __bool__(self) -> bool:
        return self.ok


@dataclass(frozen=True)
class Mismatch:
    """One wrong slot. Printed, it says what it holds and what it should."""

    index: Shape | None  # None for padding
    slot: Slot
    got: Any
    wanted: Any
    really: Shape | None  # an element that has the value that was got
    text: str = field(repr=False, compare=False)

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    """True if the check passed. Printed, it says what is wrong, where, and why.

    Attributes:
        plan: The texture or the buffer that the dump was compared with.
        data, padding, spare: A verdict for each kind of slot.
        mismatches: The first few wrong slots.
        explanations: Tuples of causes. Each tuple reproduces the dump by itself.
        where: Which part of the tensor is wrong, in words.
        notes, hints: What else is worth knowing, and what to try.

    >>> report = tp.check([1.0, 3.0, 2.0, 4.0], [[1.0, 2.0], [3.0, 4.0]])
    >>> report.ok, report.data.wrong
    (False, 2)
    """

    plan: Plan
    data: SlotTally
    padding: SlotTally
    spare: SlotTally
    mismatches: list[Mismatch]
    explanations: list[tuple[Cause, ...]]
    where: str
    notes: list[str]
    _comparison: Comparison
    hints: list[str] = field(default_factory=list, kw_only=True)

    @property
    def ok(self) -> bool:
        return self.data.ok and self.padding.ok

    @property
    def causes(self) -> list[Cause]:
        return list(dict.fromkeys(cause for explanation in self.explanations for cause in explanation))

    @property
    def max_abs_error(self) -> float | None:
        """The largest `abs(got - wanted)` in the data. None if the dump has the wrong size."""
        errors = self._comparison.largest_errors
        return errors and errors[0]

    @property
    def max_rel_error(self) -> float | None:
        """The largest `abs(got - wanted) / abs(wanted)`. Zeros count only if nothing else is wrong."""
        errors = self._comparison.largest_errors
        return errors and errors[1]

    def __bool__(self) -> bool:
        return self.ok

    def raise_for_failure(self) -> None:
        """Raise an AssertionError with this report, unless the check passed."""
        __tracebackhide__ = True
        if not self.ok:
            raise MismatchError(self)

    def __repr__(self) -> str:
        lines = [
            f"{'PASSED' if self.ok else 'FAILED'} {self.plan.title}: {self._verdicts()}",
            *self.diagnosis(),
        ]
        lines += [f"Hint: {hint}" for hint in self.hints]
        if not self.ok and self.max_abs_error is not None:
            lines.append(
                f"Largest error: {self.max_abs_error:.3g} absolute, {self.max_rel_error:.3g} relative"
            )
        if self.mismatches:
            lines += ["First mismatches:", *(f"  {mismatch}" for mismatch in self.mismatches)]
        return "\n".join(lines + [f"Note: {note}" for note in self.notes])

    def diagnosis(self) -> list[str]:
        """The lines that say why."""
        lines = []
        for number, explanation in enumerate(self.explanations):
            labels = ["Or" if number else "Cause", *["And"] * len(explanation)]
            lines += [f"{label}: {cause}" for label, cause in zip(labels, explanation, strict=False)]
        return lines if lines or self.ok else [f"No known cause reproduces this dump. {self.where}".strip()]

    def _verdicts(self) -> str:
        if self.data.wrong is None:
            return "the dump has the wrong size"
        parts = [f"data wrong in {self.data.wrong} of {self.data.total}" if self.data.wrong else "data right"]
        spare = "spare elements" if self.plan.is_buffer else "spare slots"
        for name, verdict in (("padding", self.padding), (spare, self.spare)):
            if self.plan.layout.view:  # Its gaps hold other tensors.
                break
            if verdict.wrong:
                parts.append(
                    f"{name} dirty in {verdict.wrong} of {verdict.total}{' (allowed)' if verdict.ok else ''}"
                )
            elif verdict.total:
                parts.append(f"{name} clean")
        return ", ".join(parts)

    def show(self, *, shade: bool = False, **window: int) -> View:
        """The dump with its mismatches marked, by default around the first one.

        Args:
            shade: Colour each slot by the size of its error.
            **window: `x`, `y` and `layer` place the part that is shown, and `columns`, `rows` and `layers`
                size it. For a buffer, `start` and `count` do, in elements.

        >>> view = tp.check([1.0, 3.0, 2.0, 4.0], [[1.0, 2.0], [3.0, 4.0]]).show(shade=True)
        """
        comparison = self._comparison
        if comparison.got is None or comparison.slots is None:
            problem = "A dump of the wrong size" if comparison.dump.size else "A report without a dump"
            raise InputError(f"{problem} cannot be laid over the plan.", "Print the report instead.")
        arrays = (comparison.got, comparison.wanted, comparison.slots.wrong)
        shading = Shading.of(*arrays) if shade else None
        first = slot_number(comparison.plan, self.mismatches[0].slot) if self.mismatches else None
        contents = viewing.ShownTexels(comparison.slots.kinds, *arrays, shading, first)
        if isinstance(comparison, BlockComparison):
            view = view_blocks(comparison.memory, self.plan, contents, window)
            return replace(view, notes=f"{self}\n{view.notes}")
        return viewing.view(self.plan, contents, window, notes=str(self))

    def _repr_html_(self) -> str:
        return page.for_a_notebook(section_of(self))

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON. Numbers that were compared are text, as JSON has no NaN."""
        return {
            "ok": self.ok,
            **self.plan.to_dict(),
            **{name: asdict(getattr(self, name)) for name in ("data", "padding", "spare")},
            "causes": [
                {"kind": c.kind, "sentence": c.sentence, "details": dict(c.details)} for c in self.causes
            ],
            "explanations": [[cause.kind for cause in explanation] for explanation in self.explanations],
            "where": self.where,
            "max_abs_error": _for_json(self.max_abs_error),
            "max_rel_error": _for_json(self.max_rel_error),
            "mismatches": [
                {
                    "index": m.index,
                    **_place_for_json(self.plan, m),
                    "got": str(m.got),
                    "wanted": str(m.wanted),
                    "really": m.really,
                }
                for m in self.mismatches
            ],
            "notes": list(self.notes),
            "hints": list(self.hints),
        }


def section_of(report: Report, title: str | None = None, notes: str | None = None) -> str:
    """The report as a part of an HTML page. A dump of the wrong size has no picture."""
    title, notes = title or report.plan.title, notes or str(report)
    if report.data.wrong is None:
        return page.section(title, "", notes, None, is_fault=not report.ok)
    return replace(report.show(), title=title, notes=notes).__html__()


def _place_for_json(plan: Plan, mismatch: Mismatch) -> dict[str, int]:
    slot = mismatch.slot
    if plan.layout.blocks and isinstance(place := plan.locate(mismatch.index or ()), BlockPlace):
        return slot._asdict() | {"block": place.block, "byte": place.byte}
    offset = {"byte": slot_number(plan, slot) * plan.dtype.itemsize} if plan.is_buffer else {}
    return slot._asdict() | offset


def _for_json(error: float | None) -> float | str | None:
    return "inf" if error == float("inf") else error
