"""Write the packing cases with their expected texels, for test suites in other languages."""

from __future__ import annotations

import argparse
from pathlib import Path

from .._support.files import STANDARD_OUTPUT
from ..conformance import suite, vectors
from ..errors import InputError
from . import arguments, file_kinds
from .status import Status

OUTPUTS = {"output": file_kinds.VECTORS}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_selection(parser)
    parser.add_argument(
        "--max-elements",
        type=int,
        default=suite.MAX_SAMPLE_SIZE,
        metavar="N",
        help="leave out larger tensors",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        action="append",
        metavar="FILE",
        help="a .jsonl or .npz file; may be repeated (default: print JSON Lines)",
    )


def run(options: argparse.Namespace) -> Status:
    paths = options.output or [Path("-")]
    if not options.output:
        options.files.claim(paths[0], file_kinds.VECTORS)
    if odd := [
        path
        for path in paths
        if path.suffix.lower() not in (".jsonl", ".npz") and str(path) not in STANDARD_OUTPUT
    ]:
        raise InputError(f"Cannot tell the format of {odd[0]}.", "End its name in .jsonl or .npz.")
    cases = suite.samples(options.layout, options.seed, options.max_elements)
    cases = suite.select(cases, options.k, suite.parse_shard(options.shard), options.layout)
    forms = {".npz": vectors.as_npz}
    options.files.write(
        {path: forms.get(path.suffix.lower(), vectors.as_json_lines)(cases) for path in paths}
    )
    if not any(str(path) in STANDARD_OUTPUT for path in paths):
        print(f"Wrote {len(cases)} cases to {' and '.join(map(str, paths))}")
    return Status.PASSED
