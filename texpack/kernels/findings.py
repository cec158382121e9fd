"""Tells the checker's findings as a compiler tells its errors."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from itertools import groupby

from .._support.vocabulary import plural
from ..checker.events import Detection
from ..debug.causes import Cause
from ..languages.places import Place
from .bound_jobs import BoundJob

_MAX_CODE = 160  # characters
_MAX_RANGES = 20


def quoted(place: Place, remark: str) -> str:
    code = place.code if len(place.code) <= _MAX_CODE else f"{place.code[:_MAX_CODE]} ..."
    return f"  {place}: {remark}" + (f"\n      {code}" if code else "")


def as_cause(finding: Detection, bound: BoundJob, offers_options: bool = True) -> Cause:
    tensor = next((name for name, binding in bound.bindings.items() if binding == finding.binding), None)
    fix = finding.fix
    if offers_options and tensor and finding.kind.endswith("outside"):
        is_image = bound.job.resources[finding.binding].spec.kind != "buffer"
        if finding.kind == "reads_outside":
            fix += ' If your target promises zero there, pass outside="zero".'
        elif is_image:
            fix += ' If your target drops such a write, pass outside="zero".'
    details = {
        **_lines([place for place, _ in finding.remarks]),
        "variables": [finding.variable] if finding.variable else [],
        "invocations": list(finding.invocations),
        "input": tensor if tensor in bound.run.inputs else None,
    }
    lines = [finding.summary, *(quoted(*remark) for remark in finding.remarks), f"  Fix: {fix}"]
    return Cause(finding.kind, "\n".join(lines), details)


def as_warning(finding: Detection) -> str:
    places = dict.fromkeys(place for place, _ in finding.remarks)
    where = " and ".join(f"line {each.line}" + (f" of {each.file}" if each.file else "") for each in places)
    return f"On {where}: {finding.summary} ({finding.remarks[0][1]})"


def of_subgroup_sizes(
    failing: Collection[int], tried: Sequence[int], sign: Cause | None, where: str = "this case"
) -> Cause:
    """`sign` is what the checker found at one of the failing sizes."""
    passing = [size for size in tried if size not in failing]
    lines = [f"On {where} the shader is wrong with subgroups of {_listed(sorted(failing))}"]
    lines[0] += f", and right with {_listed(passing)}." if passing else "."
    lines += [f"  {sign}" if sign else "  Fix: Take the size from its built-in variable, and allow for any."]
    lines.append("  If your host guarantees a size, pass subgroup_sizes=.")
    details = {"lines": [], "files": [], **(sign.details if sign else {}), "sizes": sorted(failing)}
    return Cause("subgroup_size", "\n".join(lines), details)


def with_loop(cause: Cause, loop: Place) -> Cause:
    sentence = f"{cause.sentence}\n{quoted(loop, 'the checker gave up in this loop')}"
    return Cause(cause.kind, sentence, {**cause.details, **_lines([loop])})


def as_ranges(places: Iterable[Place]) -> str:
    """Such as "lines 3-5, 9 of sum.comp"."""
    parts = []
    for file, of_file in groupby(sorted(places), lambda place: place.file):
        lines = sorted({place.line for place in of_file})
        runs = [
            [line for _, line in run] for _, run in groupby(enumerate(lines), lambda pair: pair[1] - pair[0])
        ]
        ranges = [f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs]
        more = f" and {plural(len(ranges) - _MAX_RANGES, 'range')} more" if ranges[_MAX_RANGES:] else ""
        parts.append(
            f"line{'s' * (len(lines) > 1)} {', '.join(ranges[:_MAX_RANGES])}{more}"
            + (f" of {file}" if file else "")
        )
    return "; ".join(parts)


def _lines(places: Sequence[Place]) -> dict[str, list[object]]:
    return {"lines": [place.line for place in places], "files": [place.file for place in places]}


def _listed(sizes: Sequence[int]) -> str:
    return " and ".join(filter(None, [", ".join(map(str, sizes[:-1])), str(sizes[-1])]))
