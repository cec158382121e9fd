"""A known array, printed in many styles, is read exactly or refused."""

import random

import numpy as np
import pytest
from helpers import assert_same_bits

import texpack as tp

PREFIXES = [
    "",
    "12-25 20:26:30.{n:03}  811  900 I Engine  : ",
    "D/Engine( 811): ",
    "2026-12-25 20:26:30.{n:03} 811-900 Engine   com.a.b   D  ",
    "I1225 20:26:30.{n:06} 811 main.cc:42] ",
    "[2026-12-25 20:26:30.{n:03}] [gl] [info] ",
    "[{n:5}.345] ",
    "[INFO] ",
    "INFO:root:",
    "app.js:12 ",
]
# Each is the text of a row, from its number and its values.
ROWS = [
    lambda i, row: " ".join(row),
    lambda i, row: ",".join(row),
    lambda i, row: "\t".join(row),
    lambda i, row: "".join(f"{word:>16}" for word in row),
    lambda i, row: ", ".join(row) + ",",
    lambda i, row: f"[{', '.join(row)}]",
    lambda i, row: f"({', '.join(row)})",
    lambda i, row: f"row {i}: {' '.join(row)}",
    lambda i, row: f"out[{i}] = {{{', '.join(row)}}}",
    lambda i, row: f"texel ({i % 2}, {i // 2}) -> {' '.join(row)}",
    lambda i, row: f"x={i % 2} y={i // 2}: {' '.join(row)}",
    lambda i, row: f"{i}: " + " ".join(f"{lane}={word}" for lane, word in zip("rgba", row, strict=True)),
    lambda i, row: " ".join(f"{lane}: {row['rgba'.index(lane)]}" for lane in "bgra"),
    lambda i, row: "\n".join(f"out[{4 * i + k}] = {word}" for k, word in enumerate(row)),
    lambda i, row: "\n".join(f"out[{i}][{k}]: {word}" for k, word in enumerate(row)),
    lambda i, row: "\n".join(f"texel {i} lane {k}: {word}" for k, word in enumerate(row)),
    lambda i, row: "\n".join(row),
]
# Those that have a second reading, or that lose a value's place.
AWKWARD_ROWS = [
    lambda i, row: f"{i} {' '.join(row)}",
    lambda i, row: f"{i + 1},{','.join(row)}",
    lambda i, row: f"texel {i} {' '.join(row)}",
    lambda i, row: f"{i % 2} {i // 2} {' '.join(row)}",
    lambda i, row: "\n".join(f"{4 * i + k} {word}" for k, word in enumerate(row)),
    lambda i, row: "\n".join(f"value at {4 * i + k} is {word}" for k, word in enumerate(row)),
    lambda i, row: f"{12 + i / 8:.3f} {' '.join(row)}",
    lambda i, row: f"t={12 + i / 8:.3f} {' '.join(row)}",
    lambda i, row: f"{' '.join(row)} sum: 3",
    lambda i, row: f"{' '.join(row)} (texel {i})",
    lambda i, row: "[" + ", ".join(row).replace(".", ",") + "]",
    lambda i, row: " ".join(row).replace(".", ","),
    lambda i, row: ";".join(row).replace(".", ","),
    lambda i, row: "\t".join(row).replace(".", ","),
]
ABOVE = [
    "",
    "",
    "Output of layer 3",
    "=== dump ===",
    "shape: (6, 4)",
    "Loading 2 kernels\nReady after 12.5 ms",
]
BELOW = [
    "",
    "",
    "Done.",
    "elapsed: 3 ms",
    "min: -1.5 max: 2",
    "[       OK ] Pack.Rgba (3 ms)\n[  PASSED  ] 1 test.",
]
OTHER_SERIES = [
    "{name}: CL_OUT_OF_RESOURCES",
    "{name}:",
    "{name}: 0",
    "{name}: nan",
    "{name}: []",
    "{name}: 0 0 0 0",
    "{name} = undefined",
    "{name}: no luck",
    "{name} failed",
]


def arrays(random_state):
    noise = np.round(random_state.normal(0, 300, (6, 4)) * 16) / 16
    return [noise, np.maximum(noise, 0), np.where(noise < -200, np.nan, noise), tp.ascending((6, 4))]


def printed(choice, values, rows):
    number, row, prefix = choice(["{:g}", "{:.4f}", "{:.8e}", "{!r}"]), choice(rows), choice(PREFIXES)
    words = [[number.replace("{:g}", "{:.9g}").format(float(value)) for value in each] for each in values]
    text = "\n".join([choice(ABOVE), *(row(i, each) for i, each in enumerate(words)), choice(BELOW)])
    return "\n".join(prefix.format(n=n) + line for n, line in enumerate(text.strip("\n").split("\n")))


def cases(rows, count):
    choice, known = random.Random(22).choice, arrays(np.random.default_rng(22))
    for _ in range(count):
        values = choice(known).astype("f4")
        yield printed(choice, values, rows), values


def test_ordinary_prints_are_read(load):
    for text, values in cases(ROWS, 600):
        try:
            assert_same_bits(load("dump.txt", text).ravel(), values.ravel())
        except (tp.TexpackError, AssertionError) as error:
            pytest.fail(f"{error}\n{text}")


def test_awkward_prints_are_read_exactly_or_refused(load):
    refused = 0
    for text, values in cases(AWKWARD_ROWS, 400):
        try:
            got = load("dump.txt", text).ravel()
        except tp.TexpackError:
            refused += 1
        else:
            assert np.array_equal(got, values.ravel(), equal_nan=True), text
    assert 0 < refused < 400


def test_no_series_stands_in_for_one_that_was_not_printed(load):
    choice = random.Random(22).choice
    for _ in range(300):
        first, second = choice(
            [("host", "device"), ("cpu", "gpu"), ("a", "b"), ("want", "output"), ("ref", "Mali G78")]
        )
        form = choice(["{}: 1 2 3 4", "{} = [1, 2, 3, 4]", "{}:\n1 2\n3 4", "{0}: 1 2\n{0}: 3 4"])
        lines = choice([list, reversed])([form.format(first), choice(OTHER_SERIES).format(name=second)])
        prefix = choice(PREFIXES)
        text = "\n".join(prefix.format(n=n) + line for n, line in enumerate("\n".join(lines).split("\n")))
        with pytest.raises(tp.TexpackError, match="several series"):
            pytest.fail(f"{load('dump.txt', text)} came from\n{text}")
        assert load("dump.txt", text, key=first).ravel().tolist() == [1, 2, 3, 4]
