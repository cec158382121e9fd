import json
import os
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from helpers import DATA, assert_same_bits, posix_only

import texpack as tp
from texpack.dumps.saving import SUFFIXES

TENSOR = tp.ascending((2, 3, 5))
TEXELS = tp.reference.pack(TENSOR)


@pytest.fixture(autouse=True)
def files(texpack):
    np.save("tensor.npy", TENSOR)
    np.save("good.npy", TEXELS)
    np.save("flipped.npy", TEXELS[::-1])


@pytest.mark.parametrize("shape", ["2x3x5", "2,3,5", "[2, 3, 5]", "(2, 3, 5)", "2 X 3 x 5", "(2,3,5,)"])
def test_shapes_as_people_type_them(texpack, shape):
    assert texpack("show", shape, "--layout", "packed") == (0, f"{tp.plan((2, 3, 5))}\n")
    assert texpack("check", "good.npy", shape)[0] == 0


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("layout", ["packed", "mnn_nc4hw4", "a b c -> a | c | b/2 | b%2"])
@pytest.mark.parametrize("storage", ["float32", "float16", "int8"])
def test_pack_check_and_unpack(texpack, suffix, layout, storage):
    options = ("--layout", layout, "--storage", storage)
    assert texpack("pack", "tensor.npy", "-o", f"dump{suffix}", *options)[0] == 0
    assert texpack("check", f"dump{suffix}", "tensor.npy", *options)[0] == 0
    assert texpack("unpack", f"dump{suffix}", "2x3x5", "-o", "back.npy", *options)[0] == 0
    assert_same_bits(np.load("back.npy"), TENSOR.astype(storage))


def test_a_buffers_file_holds_just_its_memory(texpack):
    texpack("pack", "1x3x5", "--layout", "mnn_nc4hw4", "-o", "memory.bin")
    assert os.path.getsize("memory.bin") == 5 * 16


def test_a_failed_check(texpack):
    status, output = texpack(
        "check", "flipped.npy", "tensor.npy", "--json", "report.json", "--png", "map.png"
    )
    report, sample = (json.loads(path.read_text()) for path in (Path("report.json"), DATA / "check_v1.json"))
    assert (status, "rows are reversed" in output, os.path.exists("map.png")) == (1, True, True)
    assert report.items() >= sample.items()


def test_a_dump_of_the_wrong_size_is_a_mismatch_for_check_and_bad_input_for_unpack(texpack):
    assert texpack("check", "good.npy", "9x9", "--html", "page.html")[0] == 1
    assert "wrong size" in Path("page.html").read_text()
    assert texpack("unpack", "good.npy", "9x9")[0] == 2


def test_json_on_standard_output(texpack):
    def printed(*arguments):
        return json.loads(texpack(*arguments, "--json")[1], parse_constant=pytest.fail)

    np.save("odd.npy", np.array([np.nan, 1.5], "f4"))
    assert printed("pack", "odd.npy")["texels"] == [[["nan", 1.5, 0, 0]]]
    assert printed("unpack", "good.npy", "2x3x5")["tensor"] == TENSOR.tolist()
    assert printed("check", "good.npy", "tensor.npy")["ok"] is True
    for tensor in ("tensor.npy", "2x3x5"):
        assert printed("identify", "good.npy", tensor)["matches"][0]["layout"] == "packed"


def test_identify_reads_raw_bytes_as_the_tensors_type(texpack):
    np.save("integers.npy", TENSOR.astype("i4"))
    TEXELS.astype("i4").tofile("integers.bin")
    assert texpack("identify", "integers.bin", "integers.npy")[0] == 0


def test_identify_fails_where_nothing_fits(texpack):
    assert texpack("identify", "flipped.npy", "2x3x5", "--ascending")[0] == 1


def test_a_raw_dump_with_a_pitch_and_a_flat_tensor(texpack):
    Path("dump.raw").write_bytes(b"head" + np.pad(TEXELS, ((0, 0), (0, 1), (0, 0))).astype(">f4").tobytes())
    Path("tensor.csv").write_text(",".join(map(str, range(1, 31))))
    options = ("--offset", 4, "--row-pitch", 64, "--byte-order", "big", "--shape", "2x3x5")
    assert texpack("check", "dump.raw", "tensor.csv", *options)[0] == 0
    assert "other byte order" in texpack("check", "dump.raw", "tensor.csv", *options[:4], *options[6:])[1]


def test_show_a_dump(texpack):
    assert "values 1 to 30" in texpack("show", "2x3x5", "--dump", "good.npy", "--window", "y=2")[1]
    assert "!26" in texpack("show", "2x3x5", "--dump", "flipped.npy", "--expected", "tensor.npy")[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["show", "2x"], "Cannot read '2x' as a shape"),
        (["show", "2.5x3"], "as a shape"),
        (["show", "2x3", "--window", "x=9"], "outside the texture"),
        (["show", "2x3", "--expected", "tensor.npy"], "needs a --dump"),
        (["check", "missing.npy", "tensor.npy"], "missing.npy does not exist"),
        (["check", "good.npy", "tensor.npy", "--shape", "7"], "30 float32 values"),
        (["check", "good.npy", "tensor.npy", "--html", "good.npy"], "named twice"),
        (["check", "good.npy", "tensor.npy", "--atol", "-1"], "atol must be"),
        (["pack", "tensor.npy", "-o", "tensor.npy"], "named twice"),
        (["pack", "tensor.npy", "-o", "texels.exe"], "End its name with"),
        (["identify", "good.npy", "2x-3"], "as a shape"),
    ],
)
def test_refusals_change_no_file(texpack, arguments, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, output = texpack(*arguments)
    assert (status, message in output) == (2, True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_failed_write_leaves_the_old_file(texpack, monkeypatch):
    def disk_fills_up(path, data):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", disk_fills_up)
    status, output = texpack("pack", "9x9", "-o", "good.npy")
    assert (status, "No space left" in output) == (2, True)
    assert_same_bits(np.load("good.npy"), TEXELS)
    assert len(os.listdir()) == 3


def test_a_raw_float32_tensor_against_a_float16_dump(texpack):
    TENSOR.tofile("tensor.bin")
    TEXELS.astype("f2").tofile("dump.bin")
    check = ("check", "dump.bin", "tensor.bin", "--shape", "2x3x5", "--storage", "float16")
    status, text = texpack(*check)
    assert (status, "60 float16 values" in text, "--tensor-dtype" in text) == (2, True, True)
    assert texpack(*check, "--tensor-dtype", "float32")[0] == 0
    status, text = texpack("identify", "dump.bin", "tensor.npy")
    assert (status, "  packed: 3x4 texels of 4 x float16" in text) == (0, True)


def test_a_shape_that_looks_like_a_transpose_gets_a_warning(texpack):
    with pytest.warns(UserWarning, match="does not transpose"):
        texpack("pack", "tensor.npy", "--shape", "3x5x2")


def test_show_prints_the_report_on_a_dump_of_the_wrong_size(texpack):
    np.save("short.npy", TEXELS.ravel()[:-8])
    text = texpack("show", "2x3x5", "--dump", "short.npy", "--expected", "tensor.npy", "--html", "a.html")[1]
    assert "wrong size" in text and "wrong size" in Path("a.html").read_text()


@posix_only
def test_an_overwritten_file_keeps_its_mode(texpack):
    Path("private.bin").touch(0o600)
    assert texpack("pack", "2x3", "-o", "private.bin")[0] == 0
    assert (os.stat("private.bin").st_mode & 0o777, os.path.getsize("private.bin")) == (0o600, 32)


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (("check", "--json", "good.npy", "tensor.npy"), "put it last"),
        (("model", "show", "--json", "a.flow"), "put it last"),
        (("image", "a.png", "--mean", "-1,0,1"), "--mean=-1"),
        (("image", "frame.yuv", "--source-format", "NV21"), "needs source_size (--source-size)."),
    ],
)
def test_slips_of_usage_are_explained(texpack, arguments, hint):
    Path("frame.yuv").write_bytes(bytes(6))
    status, text = texpack(*arguments)
    assert (status, hint in text) == (2, True)


def test_identify_falls_back_on_noise_and_then_on_inference(texpack):
    np.save("noisy.npy", TEXELS * np.random.default_rng(0).normal(1, 1e-6, TEXELS.shape).astype("f4"))
    status, text = texpack("identify", "noisy.npy", "tensor.npy")
    assert (status, "within rounding noise" in text) == (0, True)
    assert texpack("identify", "noisy.npy", "tensor.npy", "--rtol", "1e-9")[0] == 1
    pattern = "a b c -> c/3 a | b | c%3"
    np.save("odd.npy", tp.reference.pack(tp.ascending((7, 11, 19)), pattern))
    status, text = texpack("identify", "odd.npy", "7x11x19", "--ascending", "--json")
    assert (status, json.loads(text)["inferred"]["pattern"]) == (0, pattern)
    assert texpack("check", "odd.npy", "7x11x19", "--layout", pattern)[0] == 0


def test_shading_a_page(texpack):
    assert texpack("check", "flipped.npy", "tensor.npy", "--html", "page.html", "--shade")[0] == 1
    assert "wrong shade5" in Path("page.html").read_text()
    assert texpack("show", "2x3x5", "--shade")[0] == 2


@pytest.mark.parametrize("words", [("check",), ("identify", "--ascending")])
def test_a_huge_shape_is_not_built_for_a_small_dump(texpack, words):
    tracemalloc.start()
    status, _ = texpack(*words, "good.npy", "10000x10000")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (status, peak < 1 << 25) == (1, True)
