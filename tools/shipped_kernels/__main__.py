"""Runs each check, prints each failure, and counts the verdicts."""

import argparse
import time
from collections import Counter
from pathlib import Path

import texpack as tp

from . import ggml_opencl, ggml_vulkan, ggml_webgpu, mnn_opencl
from .census import census

_HOSTS = (ggml_vulkan, ggml_webgpu, ggml_opencl, mnn_opencl)


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/shipped-kernels")
    parser.add_argument("checkout", type=Path, help="of MNN or ggml, or the folder ggml in llama.cpp")
    parser.add_argument(
        "-k", nargs="+", default=[""], help="only checks whose name, such as ggml_opencl add, holds one"
    )
    parser.add_argument("--effort", default="normal", choices=("quick", "normal", "thorough"))
    parser.add_argument("-v", action="store_true", help="print passing reports too")
    parser.add_argument("--census", action="store_true", help="count the OpenCL kernels that compile here")
    options = parser.parse_args()
    if options.census:
        return census(options.checkout.glob("s*/**/*opencl/**/*.cl"))
    verdicts = Counter[str]()
    for host in (each for each in _HOSTS if (options.checkout / each.FOLDER).is_dir()):
        for own_name, check in host.checks():
            name = f"{host.__name__.rpartition('.')[2]} {own_name}"
            if not any(part in name for part in options.k):
                continue
            start, check["source"] = time.monotonic(), options.checkout / host.FOLDER / check["source"]
            try:
                report = tp.check_kernel(**check, effort=options.effort)
                verdict, text = "passed" if report else "failed", str(report)
            except tp.TexpackError as error:
                verdict, text = "refused", str(error)
            verdicts[verdict] += 1
            print(f"{name}: {verdict} in {time.monotonic() - start:.0f} s", flush=True)
            if options.v or verdict != "passed":
                print(f"{text}\n", flush=True)
    print(", ".join(f"{count} {verdict}" for verdict, count in verdicts.items()))


if __name__ == "__main__":
    main()
