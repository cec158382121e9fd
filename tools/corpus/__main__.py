"""Checks the corpus, names each kernel that got the wrong verdict, and prints the rates."""

import argparse
import sys
import tempfile

from . import AWKWARD, TWINS, WRONG


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/kernel-rates")
    parser.add_argument("--effort", default="normal", choices=("quick", "normal", "thorough"))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("-k", default="", help="only kernels whose name holds this")
    parser.add_argument("-v", action="store_true", help="shrink each failure, and print every report")
    options = parser.parse_args()
    rows, misses = [], 0
    with tempfile.TemporaryDirectory() as folder:
        for title, kernels in (("wrong", WRONG), ("right twins", TWINS), ("right but awkward", AWKWARD)):
            chosen, is_right, good = (
                [each for each in kernels if options.k in each.name],
                kernels is not WRONG,
                0,
            )
            for kernel in chosen:
                report = kernel.check(
                    effort=options.effort, seed=options.seed, shrink=options.v, save_to=folder
                )
                good += report.ok == is_right
                if options.v or report.ok != is_right:
                    print(f"{kernel.name}\n{report}\n", flush=True)
            rows.append(f"| {title} | {len(chosen)} | {good} {'pass' if is_right else 'fail'} |")
            misses += len(chosen) - good
    print("| kernels | count | verdict |", "|---|---|---|", *rows, sep="\n")
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
