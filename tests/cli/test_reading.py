"""A fault of the file is bad input, and never the GPU's."""

import re
import struct
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from helpers import DATA
from PIL import Image

import texpack as tp

SAVED = DATA / "saved_files"
VALUES = np.load(SAVED / "values.npy")
LAYOUT = ("--layout", "h w -> h | w/4 | w%4")


def lines(form, rows=VALUES):
    return "".join(
        form.format(" ".join(map(str, row)), i=i, n=i + 1, x=i % 3, y=i // 3, offset=16 * i) + "\n"
        for i, row in enumerate(rows)
    )


SUSPECTS = {
    "index": ((SAVED / "printf_i_v.txt").read_text(), "--skip-columns 1"),
    "pandas' series": ((SAVED / "pd_series_noindex.csv").read_text(), "--skip-lines 1"),
    "index from 1": (lines("{n} {}"), "--skip-columns 1"),
    "offsets": (lines("{offset} {}"), "--skip-columns 1"),
    "coordinates": (lines("{x} {y} {}"), "--skip-columns 2"),
    "in a log": (lines("I/tag: {i} {}"), "--skip-columns 1"),
    "below a title": ("Layer 3\n" + lines("{i} {}"), "--skip-lines 1 --skip-columns 1"),
    "numbered columns": ("0 1 2 3\n" + lines("{}"), "--skip-lines 1"),
    "header and index": ("0 1 2 3\n" + lines("{i} {}"), "--skip-lines 1 --skip-columns 1"),
    "a count": ("24\n" + lines("{}"), "--skip-lines 1"),
    "rank and sizes": ("2\n6 4\n" + lines("{}"), "--skip-lines 2"),
    "decimal commas": (lines("{}", VALUES.reshape(-1, 1)).replace(".", ","), "--decimal ,"),
    "raw sizes": (struct.pack("<3i", 2, 6, 4) + VALUES.tobytes(), "--offset 12"),
    "raw sizes of 64 bits": (struct.pack("<2q", 6, 4) + VALUES.tobytes(), "--offset 16"),
}


def write(contents):
    Path("dump").write_bytes(contents if isinstance(contents, bytes) else contents.encode())


@pytest.mark.parametrize("name", SUSPECTS)
@pytest.mark.parametrize(
    "command",
    [
        ("check", "dump", SAVED / "values.npy", *LAYOUT),
        ("identify", "dump", SAVED / "values.npy"),
        ("unpack", "dump", "6x4", *LAYOUT),
        ("show", "6x4", "--dump", "dump", *LAYOUT),
        ("pack", "dump", "--shape", "6x4"),
    ],
    ids=lambda command: command[0],
)
def test_the_option_that_skips_a_suspect_is_named_and_works(texpack, name, command):
    contents, advice = SUSPECTS[name]
    write(contents)
    status, output = texpack(*command)
    assert status == 2
    assert f"pass {advice}." in output
    assert texpack(*command, *advice.split())[0] == 0


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (lines("{i} {}", VALUES[:5]), "--skip-columns 1"),
        ("old,new\n" + lines("0,{}", VALUES.reshape(-1, 1)), "'old', 'new'.*--key"),
        ("# old\n" + lines("{}") + "# new\n" + lines("{}"), "'old' on line 1, 'new' on line 8"),
        ("first value 7\n" + " ".join(map(str, VALUES.ravel()[1:])), "words on line 1"),
        ("0,1,2,3\n" + lines("{}", VALUES[:5]).replace(" ", ","), "--skip-lines 0"),
        (lines("{}", VALUES[:5]).replace(" ", ",").replace("\n", "\n,,,\n", 1), "no values on line 2"),
    ],
)
def test_other_suspects(texpack, contents, message):
    write(contents)
    status, output = texpack("check", "dump", SAVED / "values.npy", *LAYOUT)
    assert status == 2
    assert re.search(message, output)


@pytest.mark.parametrize("rows", [VALUES, tp.ascending((6, 4)), tp.ascending((6, 4)) - 1, np.zeros((6, 4))])
@pytest.mark.parametrize("shape", ["5x4", "7x4", "3x4"])
def test_a_plain_wrong_size_is_a_mismatch(texpack, rows, shape):
    for contents in (lines("{}", rows), "Layer 3\n" + lines("{}", rows), rows.astype("f4").tobytes()):
        write(contents)
        assert texpack("check", "dump", shape, *LAYOUT)[0] == 1


def test_a_suspect_in_the_tensors_file(texpack):
    for command in (("check", *LAYOUT), ("check", *LAYOUT, "--shape", "6x4"), ("identify",)):
        write(lines("{i} {}"))
        arguments = (command[0], SAVED / "values.npy", "dump", *command[1:])
        status, output = texpack(*arguments)
        assert (status, "pass --tensor-skip-columns 1" in output) == (2, True)
        assert texpack(*arguments, "--tensor-skip-columns", 1)[0] == 0


def test_a_gpu_series_cannot_pass_on_the_cpus_values(texpack):
    write("cpu: [1, 2, 3, 4]\ngpu: [nan, nan, nan, nan]")
    statuses = [
        texpack("check", "dump", "1x4", *LAYOUT, *key)[0] for key in ((), ("--key=gpu",), ("--key=cpu",))
    ]
    assert statuses == [2, 1, 0]


def test_data_that_looks_like_indices_passes_but_is_never_blamed(texpack):
    tensor = np.column_stack([np.arange(6), VALUES[:, 1:]]).astype("f4")
    np.save("tensor.npy", tensor)
    write("\n".join(" ".join(f"{value:g}" for value in row) for row in tensor))
    status, output = texpack("check", "dump", "tensor.npy", *LAYOUT)
    assert (status, "Read 24 values from lines 1 to 6 of dump" in output) == (0, True)
    status, output = texpack("check", "dump", SAVED / "values.npy", *LAYOUT)
    assert (status, "--skip-columns 0" in output) == (2, True)
    assert texpack("check", "dump", SAVED / "values.npy", *LAYOUT, "--skip-columns", 0)[0] == 1


def test_sizes_are_compared_before_repeats_are_expanded(texpack):
    write("{0 <repeats 16777216 times>}")
    status, output = texpack("check", "dump", "2x2")
    assert (status, "far more than the 4" in output) == (2, True)


def test_flip_rows_follows_the_plan(texpack):
    check = ("3x5x4", "--layout", "h w c -> h | w | c")
    upside_down = DATA / "renderdoc/gl_rgba32f.dds"
    assert texpack("check", upside_down, *check)[0] == 1
    assert texpack("check", upside_down, *check, "--flip-rows")[0] == 0
    texels = tp.load_dump(upside_down)
    for contents in (lines("{}", texels.reshape(-1, 4)), texels.tobytes()):
        write(contents)
        assert texpack("check", "dump", *check, "--flip-rows")[0] == 0
    assert texpack("identify", "dump", "3x5x4", "--ascending", "--flip-rows", "--width", 5)[0] == 0


@pytest.mark.parametrize("name", ["huge.png", "huge.npz"])
def test_sizes_are_compared_before_decompressing(texpack, name):
    if name.endswith("png"):
        Image.new("1", (16000, 16000)).save(name)
    else:
        np.savez_compressed(name, np.zeros(10**7))
    tracemalloc.start()
    results = [texpack(command, name, "4x4") for command in ("unpack", "check", "identify")]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [(status, "far more than" in output) for status, output in results] == [(2, True)] * 3
    assert peak < 20 << 20


def test_a_failure_file_past_the_limit_of_nesting_names_it(texpack):
    write("[" * 200_000)
    status, output = texpack("replay", "dump")
    assert (status, "the limit" in output) == (2, True)


def test_control_characters_do_not_reach_the_terminal(texpack):
    name = "a\x1b]0;title\x07.npy"
    np.savez("keys.npz", **{name: VALUES, "b": VALUES})
    for command in (
        ("pack", "2x2", "-o", name),
        ("pack", "keys.npz"),
        ("pack", f"no{name}"),
        ("layouts", name),
    ):
        output = texpack(*command)[1]
        assert "\\x1b]0;title\\x07" in output
        assert "\x1b" not in output
    with pytest.raises(tp.TexpackError, match=r"noa\\x1b"):
        tp.load_dump(f"no{name}")
