"""Draw where a layout puts each element, or what a dump holds."""

from __future__ import annotations

import argparse
from dataclasses import replace

from ..debug.checking import show
from ..errors import InputError
from ..layouts.shapes import parse_shape
from . import arguments, check, reading
from .output import save_pictures, save_report_pictures
from .status import Status


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shape", help=arguments.SHAPE_HELP)
    parser.add_argument("--dump", metavar="FILE", help="show these texels in place of indices")
    parser.add_argument("--expected", metavar="FILE", help="mark where the dump differs from this tensor")
    arguments.add_tensor(parser, with_shape=False)
    arguments.add_layout(parser)
    arguments.add_reading(parser)
    arguments.add_pictures(parser)


def run(options: argparse.Namespace) -> Status:
    plan = arguments.plan_of(parse_shape(options.shape), options)
    if options.expected and not options.dump:
        raise InputError("--expected needs a --dump to compare with.")
    if options.shade and not options.expected:
        raise InputError("--shade shows the size of errors, so it needs --dump and --expected.")
    if options.expected:
        if (report := check.compare(options)).data.wrong is None:  # There is nothing to lay over the plan.
            save_report_pictures(report, options.dump, options)
            print(report)
            return Status.PASSED
        view = report.show(shade=options.shade, **options.window)
    elif options.dump:
        dump = reading.read_dump(options.dump, options, plan)
        view = show(dump, plan.shape, plan.layout, **arguments.layout_keywords(options), **options.window)
    else:
        view = plan.show(**options.window)
    save_pictures(replace(view, title=f"{options.dump}: {view.title}") if options.dump else view, options)
    text = repr(view).replace("show(x=, y=, layer=)", "--window x=,y=,layer=")
    print(text.replace("show(start=, count=)", "--window start=,count="))
    return Status.PASSED
