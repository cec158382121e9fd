"""Runs each check, prints each failure, and counts the verdicts."""

import argparse
import time
from collections import Counter
from pathlib import Path

import texpack as tp

from . import vulkan, webgpu


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/ggml-sweep")
    parser.add_argument("checkout", type=Path, help="of ggml, or the folder ggml in llama.cpp")
    parser.add_argument("-k", nargs="+", default=[""], help="only checks whose name holds one of these")
    parser.add_argument("--effort", default="normal", choices=("quick", "normal", "thorough"))
    parser.add_argument("-v", action="store_true", help="print passing reports too")
    options = parser.parse_args()
    verdicts = Counter[str]()
    for host in (vulkan, webgpu):
        for name, check in host.checks():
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
