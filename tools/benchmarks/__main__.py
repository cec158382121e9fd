"""Runs the named groups, or all, and prints a Markdown table."""

import argparse
import os
import platform

import moderngl
import numpy as np

import texpack as tp

from . import (
    browser_peer,
    checker,
    debugging,
    footprint,
    images,
    kernels,
    models,
    operations,
    packing,
    releases,
    tracing,
)
from .measuring import rows_of

GROUPS = {
    group.__name__: group
    for group in (
        packing.small,
        packing.large,
        releases.packs,
        releases.cold,
        browser_peer.tfjs,
        packing.reference,
        packing.blocks,
        operations.decoding,
        operations.conversions,
        operations.slices,
        operations.layers,
        debugging.checks,
        debugging.noisy,
        debugging.inference,
        debugging.scaling,
        debugging.logs,
        kernels.kernels,
        kernels.sweeps,
        kernels.other_apis,
        checker.checker,
        kernels.browser,
        tracing.tracing,
        tracing.webgpu,
        images.images,
        images.identifying,
        images.frames,
        models.models,
        footprint.memory,
        footprint.imports,
        footprint.starts,
        footprint.suite,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/benchmark")
    parser.add_argument("groups", nargs="*", help=f"any of: {', '.join(GROUPS)}")
    names = parser.parse_args().groups or list(GROUPS)
    if unknown := set(names) - set(GROUPS):
        parser.error(f"no group is called {', '.join(unknown)}")
    with tp.Device() as device:
        print(f"{device.renderer}, GL {device.version}, {os.cpu_count()} cores")
    print(f"Python {platform.python_version()}, numpy {np.__version__}, moderngl {moderngl.__version__}\n")
    print("| work; peer | measured | result | target |\n|---|---|---|---|")
    for name in names:
        for row in rows_of(GROUPS[name]):
            verdict = row.target and f"{row.target}: {'met' if row.is_met else 'MISSED'}"
            print(f"| {row.work} | {row.figures} | {row.result} | {verdict} |", flush=True)


if __name__ == "__main__":
    main()
