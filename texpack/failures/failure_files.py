"""One failure as one JSON file: what was run and wanted, what came out, and why.

See docs/reference/failures.md.
"""

from __future__ import annotations

import hashlib
import json
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from .._support.files import read_text, write_atomically
from ..debug.causes import Cause
from ..debug.diagnosis import Explanation
from ..errors import InputError
from ..judging.comparison import Comparison
from ..judging.rules import Rules
from ..layouts.shapes import label
from .json_forms import array_from_json, array_to_json, plan_from_json, plan_to_json

FORMAT, FORMAT_VERSION = "texpack failure", 1
MAX_BYTES = 256 << 20
DEFAULT_FOLDER = "texpack-failures"


class SavedFailure(NamedTuple):
    recipe: dict[str, Any]  # "subject" says what was run, and the rest how
    comparison: Comparison
    explanations: list[Explanation]
    renderer: str | None


def save(failure: SavedFailure, folder: str | os.PathLike[str] | None) -> Path:
    """The name comes from the contents, so a failure that recurs keeps one file, and no two share one."""
    comparison = failure.comparison
    if comparison.dump.nbytes + comparison.tensor.nbytes > MAX_BYTES:
        raise InputError(f"It is over {MAX_BYTES >> 20} MiB, the limit.")
    document = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "renderer": failure.renderer,
        "explanations": [[{"kind": c.kind, "sentence": c.sentence} for c in e] for e in failure.explanations],
        **failure.recipe,
        "output": plan_to_json(comparison.own_plan),
        "rules": asdict(comparison.rules),
        "expected": array_to_json(comparison.tensor),
        "got": array_to_json(comparison.dump),
    }
    text = json.dumps(document, indent=1, default=lambda number: number.item()) + "\n"
    if len(text) > MAX_BYTES:
        raise InputError(f"It is over {MAX_BYTES >> 20} MiB, the limit.")
    digest = hashlib.sha256(text.encode()).hexdigest()[:8]
    name = f"{document['subject']}-{label(comparison.plan.shape)}-{digest}"
    path = Path(folder or os.environ.get("TEXPACK_FAILURES") or DEFAULT_FOLDER) / f"{name}.json"
    write_atomically(path, text)
    return path


def read_document(path: str | os.PathLike[str], newest: Mapping[str, int]) -> dict[str, Any]:
    """`newest` has the version of each format that the file may have."""
    text = read_text(path, MAX_BYTES, "a failure file")
    with reading(path):
        document = json.loads(text)
        if not isinstance(document, dict) or document.get("format") not in newest:
            raise ValueError(f'it lacks "format": "{FORMAT}"')
        is_newer = document["format_version"] > newest[document["format"]]
    if is_newer:
        raise InputError(
            f"{path} has format version {document['format_version']}, which needs a newer texpack."
        )
    return document


def from_document(document: dict[str, Any], path: object) -> SavedFailure:
    with reading(path):
        plan, expected = plan_from_json(document["output"]), array_from_json(document["expected"])
        got, rules = array_from_json(document["got"]), Rules(**document["rules"])
        comparison = Comparison(got, expected.reshape(plan.shape), plan, rules, may_refold=False)
        explanations = [
            tuple(Cause(str(c["kind"]), str(c["sentence"])) for c in e) for e in document["explanations"]
        ]
        return SavedFailure(document, comparison, explanations, document["renderer"])


@contextmanager
def reading(path: object, noun: str = "failure file") -> Iterator[None]:
    """Inside, a field that is missing or of the wrong form is the file's fault."""
    try:
        yield
    except RecursionError:
        raise InputError(
            f"{path} is nested deeper than {sys.getrecursionlimit()} levels, the limit."
        ) from None
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
        problem = f"it has no field {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is not a whole texpack {noun}: {problem}") from None
