"""A finished run, and its JSON, JUnit and HTML forms."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from xml.etree import ElementTree

from .._support.vocabulary import command_line
from ..debug.report import section_of
from ..errors import TexpackError
from ..views import page
from .runner import Result, by_layout, count

FORMAT_VERSION = 1

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class SuiteRun:
    results: list[Result]
    target: str
    renderer: str
    gl_version: str
    seed: int
    shard: tuple[int, int]
    command: tuple[str, ...]  # what starts `conform` again on the same device
    error: TexpackError | None = None  # why it cannot pass, even if no case failed

    @property
    def ok(self) -> bool:
        return self.error is None and not count(self.results)["failed"]

    def replay(self, result: Result) -> str:
        case = result.case
        return command_line(
            *self.command, "--layout", str(case.layout), "--seed", str(self.seed), "-k", case.name
        )


def as_json(run: SuiteRun) -> str:
    not_passed = [
        {
            "name": result.case.name,
            "outcome": result.outcome,
            "message": result.message,
            "causes": [] if result.report is None else result.report.to_dict()["causes"],
            "replay": run.replay(result),
            "smallest_shape": result.smallest,
            "file": result.file and str(result.file),
        }
        for result in run.results
        if result.outcome != "passed"
    ]
    report = {
        "format_version": FORMAT_VERSION,
        "ok": run.ok,
        "error": run.error and str(run.error),
        "target": run.target,
        "renderer": run.renderer,
        "gl_version": run.gl_version,
        "seed": run.seed,
        "shard": run.shard,
        **{str(outcome): number for outcome, number in count(run.results).items()},
        "layouts": {name: count(results) for name, results in by_layout(run.results).items()},
        "not_passed": not_passed,
    }
    return json.dumps(report, indent=2) + "\n"


def as_junit(run: SuiteRun) -> str:
    totals = _totals(run.results)
    del totals["skipped"]  # JUnit's schema has it on each suite only.
    root = _element(None, "testsuites", name="texpack conform", **totals)
    for layout, results in by_layout(run.results).items():
        suite = _element(root, "testsuite", name=layout, **_totals(results))
        _element(_element(suite, "properties"), "property", name="renderer", value=run.renderer)
        for result in results:
            case = _element(
                suite, "testcase", classname=layout, name=result.case.name, time=f"{result.seconds:.4f}"
            )
            if result.outcome == "failed":
                _element(case, "failure", message=result.message).text = _as_xml(
                    "\n".join([*result.diagnosis, f"replay: {run.replay(result)}"])
                )
            elif result.outcome != "passed":
                prefix = "known failure: " if result.outcome == "known_failures" else ""
                _element(case, "skipped", message=prefix + result.message)
    if run.error:
        suite = _element(root, "testsuite", name="run", tests="1", failures="0", errors="1", skipped="0")
        _element(
            _element(suite, "testcase", classname="run", name="complete"), "error", message=str(run.error)
        )
        root.attrib |= {"tests": str(len(run.results) + 1), "errors": "1"}
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, encoding="unicode") + "\n"


def as_html(run: SuiteRun) -> str:
    """The counts, a picture of each failure that was diagnosed, and a list of the rest."""
    rows = [f"{name}: {summarise(results)}" for name, results in by_layout(run.results).items()]
    sections = [
        page.section(
            f"texpack conform: {run.error or summarise(run.results)}",
            describe(run.renderer, run.gl_version),
            "\n".join(rows),
            None,
        )
    ]
    others = []
    for result in run.results:
        if result.report is not None:
            notes = "\n".join([result.message, *result.diagnosis, f"replay: {run.replay(result)}"])
            sections.append(section_of(result.report, result.case.name, notes))
        elif result.outcome != "passed":
            others.append(f"{result.outcome} {result.case.name}: {result.message}")
    if others:
        sections.append(
            page.section("Other cases that did not pass", "", "\n".join(others), None, is_fault=not run.ok)
        )
    return page.document("texpack conform", sections)


def describe(renderer: str, version: str) -> str:
    return f"{renderer}, {'GL ' if version[:1].isdigit() else ''}{version}"


def summarise(results: list[Result]) -> str:
    counts = count(results)
    known = f", {counts['known_failures']} known failures" if counts["known_failures"] else ""
    return f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped{known}"


def _totals(results: list[Result]) -> dict[str, str]:
    counts = count(results)
    return {
        "tests": str(len(results)),
        "failures": str(counts["failed"]),
        "errors": "0",
        "skipped": str(counts["skipped"] + counts["known_failures"]),
        "time": f"{sum(result.seconds for result in results):.3f}",
    }


def _element(parent: ElementTree.Element | None, tag: str, /, **attributes: str) -> ElementTree.Element:
    element = ElementTree.Element(tag, {name: _as_xml(value) for name, value in attributes.items()})
    if parent is not None:
        parent.append(element)
    return element


def _as_xml(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", text)
