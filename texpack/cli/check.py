"""Compare a dump with the tensor that it should hold, and say why it is wrong."""

from __future__ import annotations

import argparse
from typing import Any

from ..debug.checking import check
from ..debug.report import Report
from ..layouts.planning import plan
from ..storage import storage_type
from . import arguments, reading
from .output import emit, save_report_pictures
from .status import Status


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dump", help="the file of texels")
    parser.add_argument("expected", help="the tensor's file, or a shape, which stands for 1, 2, 3, ...")
    arguments.add_tensor(parser)
    arguments.add_json(parser)
    add = parser.add_argument_group("comparing").add_argument
    add(
        "--padding", choices=("zero", "ignore"), default="zero", help="what padding must hold (default: zero)"
    )
    add("--ulps", type=int, default=0, help="allow this many steps of the texel type")
    add("--atol", type=float, default=0, help="absolute tolerance")
    add("--rtol", type=float, default=0, help="relative tolerance")
    add("--equal-nan", action="store_true", help="any NaN matches any other")
    add("--equal-zeros", action="store_true", help="-0 matches 0")
    arguments.add_layout(parser)
    arguments.add_reading(parser)
    arguments.add_pictures(parser)


def run(options: argparse.Namespace) -> Status:
    rules = {
        name: getattr(options, name)
        for name in ("padding", "ulps", "atol", "rtol", "equal_nan", "equal_zeros")
    }
    report = compare(options, **rules)
    save_report_pictures(report, options.dump, options)
    emit(report, report.to_dict(), options.json)
    return Status.PASSED if report else Status.MISMATCH


def compare(options: argparse.Namespace, **rules: Any) -> Report:
    tensor = reading.read_expected(options.expected, options)
    keywords: dict[str, Any] = arguments.layout_keywords(options) | {
        "storage": storage_type(options.storage, tensor.dtype)
    }
    planned = plan(tensor.shape, options.layout, **keywords)
    dump = reading.read_dump(options.dump, options, planned, is_compared=True)
    return check(dump, reading.filled(options.expected, tensor, dump), options.layout, **keywords, **rules)
