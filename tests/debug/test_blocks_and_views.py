"""Wrong dumps of blocks and of views, and the commands that take them."""

import json
from pathlib import Path

import gguf
import numpy as np
import pytest

import texpack as tp
from texpack.cli import main

X = np.random.default_rng(0).normal(size=(8, 256)).astype(np.float32)
Q4_0 = gguf.GGMLQuantizationType.Q4_0
BLOCKS = gguf.quantize(X, Q4_0).reshape(-1, 18)
SCALES, CODES = BLOCKS[:, :2], np.hstack([BLOCKS[:, 2:] & 15, BLOCKS[:, 2:] >> 4])
VIEW = "strided(offset=3, strides=(300, 1))"


def blocks(low=CODES[:, :16], high=CODES[:, 16:], scales=SCALES):
    return np.hstack([scales, low | high << 4])


FAULTS = {
    "nibble_order": [blocks(CODES[:, ::2], CODES[:, 1::2]), blocks(CODES[:, 16:], CODES[:, :16])],
    "zero_point": [blocks(*np.hsplit(np.maximum(CODES, 1) - 1, 2)), blocks(*np.hsplit(CODES ^ 8, 2))],
    "block_stride": [
        np.pad(BLOCKS, [(0, 0), (0, 2)]),
        blocks(scales=SCALES.copy().view("f2").astype("f4").view("u1")),
    ],
    "wrong_scale": [blocks(scales=np.roll(SCALES, 1, 0)), blocks(scales=SCALES[[0] * len(SCALES)])],
    "other_layout": [np.concatenate([SCALES.ravel(), BLOCKS[:, 2:].ravel()])],
    "field_order": [np.roll(BLOCKS, -2, 1)],
    "unwritten": [0 * BLOCKS, np.vstack([BLOCKS[:-1], 0 * BLOCKS[:1]])],
    "truncated": [
        blocks(*np.hsplit((X.reshape(-1, 32) / SCALES.copy().view("f2") + 8.01).clip(0, 15).astype("u1"), 2))
    ],
    "wrong_size": [BLOCKS.ravel()[:-5]],
}


@pytest.mark.parametrize(("kind", "dump"), [(kind, each) for kind in FAULTS for each in FAULTS[kind]])
def test_the_cause_is_named(kind, dump):
    assert [cause.kind for cause in tp.check(dump, X, "ggml_q4_0").causes] == [kind]


def test_noise_a_clamp_and_one_wrong_code_fail_with_no_cause():
    one = BLOCKS.copy()
    one[5, 7] ^= 0x40
    for dump in (
        np.random.default_rng(0).permutation(BLOCKS),
        blocks(*np.hsplit(np.minimum(CODES, 14), 2)),
        one,
    ):
        report = tp.check(dump, X, "ggml_q4_0")
        assert not report and not report.causes
    assert "index (0, 181)" in str(report) and "byte 97 bits 4-7" in str(report)
    assert "buffer element" not in str(report)


def test_a_scale_that_is_too_coarse_fails_though_each_code_is_the_nearest():
    coarse = 4 * SCALES.copy().view("f2")
    codes = (np.rint(X.reshape(-1, 32) / coarse) + 8).astype(np.uint8)
    assert not tp.check(blocks(*np.hsplit(codes, 2), coarse.view("u1")), X, "ggml_q4_0")


@pytest.mark.parametrize("tensor", [np.sign(X), np.tanh(3 * X), np.rint(X), X.clip(-1, 1)])
@pytest.mark.parametrize("name", ["Q4_0", "Q5_0", "MXFP4"])
def test_ggmls_clipping_of_the_opposite_extreme_passes(tensor, name):
    assert tp.check(gguf.quantize(tensor, gguf.GGMLQuantizationType[name]), tensor, f"ggml_{name.lower()}")


@pytest.mark.parametrize(("error", "is_right"), [(-1, False), (0, True), (2, False)])
def test_mxfp4_with_a_wrong_exponent_and_the_nearest_codes(error, is_right):
    values, table = X.reshape(-1, 32), np.outer([1, -1], [0, 0.5, 1, 1.5, 2, 3, 4, 6]).ravel()
    exponents = np.floor(np.log2(abs(values).max(1, keepdims=True))) - 2 + error
    codes = abs((values / 2**exponents)[..., None] - table).argmin(-1).astype(np.uint8)
    assert tp.check(blocks(*np.hsplit(codes, 2), np.uint8(exponents + 127)), X, "ggml_mxfp4").ok == is_right


def test_one_bad_scale_is_not_said_to_be_another():
    dump = BLOCKS.copy()
    dump[5, :2] = 0
    assert str(tp.check(dump, X, "ggml_q4_0").causes[0]).endswith("the scales are not, in block 5.")


def test_split_fields_may_be_given_apart():
    assert tp.check({"d": SCALES.copy().view("f2"), "qs": BLOCKS[:, 2:]}, X, "ggml_q4_0(split=True)")
    with pytest.raises(tp.TexpackError, match="scales as float32, and these are float16"):
        tp.check({"scales": SCALES.copy().view("f2"), "B": BLOCKS[:, 2:]}, X, "ort_nbits")


def test_a_block_is_drawn_with_its_bytes():
    text = str(tp.show(BLOCKS, X.shape, "ggml_q4_0", block=3))
    assert "Block 3 holds [0, 96:128]" in text and f"[{BLOCKS[3, 2]:02x}: q16 q0 ]" in text


def test_views_match_numpys_strides(device):
    random = np.random.default_rng(0)
    for rank in (1, 2, 3, 4) * 3:
        parent = tp.ascending(tuple(random.integers(4, 7, rank)))
        part = parent[tuple(slice(random.integers(3), None, random.integers(1, 3)) for _ in range(rank))]
        part = part.transpose(random.permutation(rank))
        offset, strides = int(part.flat[0] - parent.flat[0]), tuple(each // 4 for each in part.strides)
        layout = tp.layout("strided", offset=offset, strides=strides)
        for unpack in (tp.reference.unpack, tp.unpack):
            assert np.array_equal(unpack(parent.ravel(), part.shape, layout), part)
        assert tp.check(parent.ravel(), part, layout)


def test_a_dump_of_a_view_gets_its_cause():
    right = tp.reference.pack(X, VIEW).ravel()
    dumps = np.roll(right, -3), np.pad(X.ravel(), (3, right.size - X.size - 3))
    assert [tp.check(each, X, VIEW).causes[0].kind for each in dumps] == ["offset_ignored", "strides_ignored"]
    assert tp.identify(right, X)[0].layout == tp.layout(VIEW)


@pytest.mark.parametrize("layout", [VIEW, "ggml_q4_0"])
def test_accessors_are_refused_and_not_written_wrongly(device, layout, capsys):
    assert main(["glsl", layout, "8x256"]) == 2 and "no accessors" in capsys.readouterr().err
    with pytest.raises(tp.TexpackError, match="no accessors"):
        tp.check_kernel("vec4 compute(ivec3 t) { return fetch_a(t); }", abs, {"a": layout}, shapes=[X.shape])


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    writer = gguf.GGUFWriter("model.gguf", "llama")
    writer.add_tensor("norm", X)
    writer.add_tensor("weight", BLOCKS.reshape(8, -1), raw_dtype=Q4_0)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    np.save("x.npy", X)
    return Path("model.gguf")


def test_a_gguf_tensor_is_its_bytes_or_its_values(model):
    assert tp.load_dump(model, key="weight").tobytes() == BLOCKS.tobytes()
    assert np.array_equal(tp.load_dump(model, key="norm"), X)
    values = tp.load_dump(model, key="weight", dtype="float32")
    assert np.array_equal(values, gguf.dequantize(BLOCKS.reshape(8, -1), Q4_0))


def test_a_gguf_file_that_is_cut_anywhere_is_refused(model):
    whole = model.read_bytes()
    for length in [*range(8, 200, 7), len(whole) - 1]:
        model.write_bytes(whole[:length])
        with pytest.raises(tp.TexpackError, match="truncated"):
            tp.load_dump(model, key="weight")


def test_the_commands_take_blocks(model, capsys):
    layout = ["--layout", "ggml_q4_0"]
    assert main(["check", "model.gguf", "x.npy", "--key", "weight", *layout]) == 0
    assert main(["check", "model.gguf", "x.npy", "--key", "weight"]) == 2
    assert main(["pack", "x.npy", "-o", "own.bin", *layout]) == 0
    assert main(["unpack", "own.bin", "8x256", "-o", "back.npy", *layout]) == 0
    assert 0 < abs(np.load("back.npy") - X).max() < 0.4
    assert main(["identify", "own.bin", "x.npy"]) == 0 and "ggml_q4_0: 64 blocks" in capsys.readouterr().out
    FAULTS["nibble_order"][0].tofile("pairs.bin")
    assert main(["check", "pairs.bin", "x.npy", "--json", *layout]) == 1
    assert json.loads(capsys.readouterr().out)["explanations"] == [["nibble_order"]]
