"""Prints the rates as Markdown tables. Exits with 1 if under 95% are named, or any cause is invented."""

from __future__ import annotations

import argparse
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from numpy.random import Generator

import texpack as tp
from texpack.storage import Array

from .data import DATA, NOISE
from .faults import FAULTS, LAYOUTS, Planted, pack

TARGET = 0.95
OUTCOMES = ("named", "another cause", "no cause")
OF_NOISE = {"rounding_noise", "half_precision", "flush_to_zero"}


def tensors(rng: Generator, data: str, noise: str) -> tuple[Array, Array, str]:
    """The expected tensor, what an engine made of it, and a layout."""
    shape = (int(rng.integers(1, 3)), *rng.integers(5, 14, 3).tolist())
    expected = DATA[data](rng, shape).astype(np.float32)
    return expected, NOISE[noise](rng, expected).astype(np.float32), str(rng.choice(LAYOUTS))


def agree(found: Any, planted: Any) -> bool:
    return found == planted or (isinstance(found, float) and bool(np.isclose(found, planted, rtol=5e-3)))


def outcome(report: tp.Report, planted: Planted) -> str:
    for cause in report.causes:
        if cause.kind == planted.kind and all(
            agree(cause.details.get(k), v) for k, v in planted.details.items()
        ):
            return "named"
    return "no cause" if all(cause.kind == "wrong_size" for cause in report.causes) else "another cause"


def planted_trials(seed: int, repeats: int) -> Iterator[tuple[tuple[str, str, str], Planted, tp.Report]]:
    for number, (name, data, noise, _) in enumerate(product(FAULTS, DATA, NOISE, range(repeats))):
        rng = np.random.default_rng([seed, number])
        for _ in range(20):  # Some faults change nothing in some layouts, and a mask has nothing to clamp.
            expected, computed, layout = tensors(rng, data, noise)
            planted = FAULTS[name](rng, computed, layout)
            if not tp.check(planted.dump, computed, layout, rtol=0.02):
                yield (name, data, noise), planted, tp.check(planted.dump, expected, layout)
                break


def blameless_trials(seed: int, repeats: int) -> Iterator[tuple[str, set[str], tp.Report]]:
    """Each with the kinds that would be true of it."""
    for number, (data, noise, _) in enumerate(product(DATA, NOISE, range(4 * repeats))):
        rng = np.random.default_rng([seed, number, 1])
        expected, computed, layout = tensors(rng, data, noise)
        yield "sound", OF_NOISE, tp.check(pack(computed, layout), expected, layout)
        shuffled = rng.permutation(computed.ravel()).reshape(expected.shape)
        yield "shuffled", set(), tp.check(pack(shuffled, layout), expected, layout)
        constant = np.full_like(expected, rng.choice([1, 0.3, -7]))
        texels = pack(NOISE[noise](rng, constant).astype(np.float32), layout)
        texels.flat[rng.choice(texels.size, 9)] = rng.normal(size=9)
        yield "constant, with stray values", set(), tp.check(texels, constant, layout)


def print_table(title: str, counts: dict[str, Counter[str]], columns: tuple[str, ...]) -> None:
    print(f"| {title} | trials | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 2)}")
    for name, found in counts.items():
        print(
            f"| {name} | {found.total()} | {' | '.join(f'{found[c] / found.total():.1%}' for c in columns)} |"
        )
    print()


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/fault-rates", description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--repeats", type=int, default=4, help="of each fault in each data and noise")
    parser.add_argument("--misses", action="store_true", help="print the report of each miss")
    options = parser.parse_args()

    tables: list[dict[str, Counter[str]]] = [defaultdict(Counter) for _ in range(4)]
    for labels, planted, report in planted_trials(options.seed, options.repeats):
        result = outcome(report, planted)
        for table, label in zip(tables, (*labels, "all"), strict=True):
            table[label][result] += 1
        if options.misses and result != "named":
            print(labels, planted.details, report.plan.title, *report.diagnosis(), sep="\n  ")
    inventions: dict[str, Counter[str]] = defaultdict(Counter)
    for label, true_kinds, report in blameless_trials(options.seed, options.repeats):
        kinds = {cause.kind for cause in report.causes}
        result = (
            "invented"
            if kinds - true_kinds
            else "no cause"
            if not report and not kinds
            else "passed or noise"
        )
        inventions[label][result] += 1
        if options.misses and (result == "invented" or (true_kinds and result == "no cause")):
            print(label, report, sep="\n  ")

    for title, table in zip(("fault", "data", "noise", "in all"), tables, strict=True):
        print_table(title, table, OUTCOMES)
    print_table("no fault planted", inventions, ("passed or noise", "no cause", "invented"))
    overall = tables[-1]["all"]
    return int(
        overall["named"] < TARGET * overall.total() or any(found["invented"] for found in inventions.values())
    )


if __name__ == "__main__":
    sys.exit(main())
