"""Block formats, against the engines that define them."""

from itertools import product

import gguf
import numpy as np
import pytest
from helpers import DATA

import texpack as tp
from texpack.kernels.block_values import SCALES, draw_blocks
from texpack.layouts import registry

RECORDED = dict(np.load(DATA / "engines_blocks.npz"))
VALUES = RECORDED.pop("values")
GGML = [
    name for name in tp.layout_names("blocks") if name[5:].upper() in gguf.GGMLQuantizationType.__members__
]
OWN = [name for name in tp.layout_names("blocks") if not tp.layout(name).blocks.gguf_type]
NIBBLES = "qs[i / 2] >> 4 * (i % 2) & 15"


def rms(errors):
    return np.sqrt(np.square(errors).mean())


@pytest.mark.parametrize("name", GGML)
def test_any_blocks_unpack_to_ggufs_values(name):
    kind = gguf.GGMLQuantizationType[name[5:].upper()]
    for scales in ("", *SCALES):
        raw = draw_blocks((3, 512), tp.layout(name).blocks, np.random.default_rng(0), scales).blocks
        with np.errstate(all="ignore"):
            theirs = gguf.dequantize(raw.reshape(3, -1), kind)
        assert np.array_equal(tp.reference.unpack(raw, (3, 512), name), theirs, equal_nan=True)


@pytest.mark.parametrize("layout", RECORDED)
def test_what_an_engine_wrote_stands_for_its_tensor_and_ours_is_about_as_near(layout):
    assert tp.check(RECORDED[layout], VALUES, layout)
    ours, theirs = (
        rms(tp.reference.unpack(raw, VALUES.shape, layout) - VALUES)
        for raw in (tp.reference.pack(VALUES, layout), RECORDED[layout])
    )
    assert ours < 1.5 * theirs
    assert not tp.check(RECORDED[layout], np.roll(VALUES, 1), layout)
    assert tp.layout(layout) in [match.layout for match in tp.identify(RECORDED[layout], VALUES)]


# Its CPU kernel has no float zero points at 8 bits.
@pytest.mark.parametrize(("bits", "zero_points"), list(product([2, 4, 8], ["none", "packed", "float"]))[:-1])
def test_onnxruntime_multiplies_by_the_weights_that_we_unpack(bits, zero_points):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    (n, k), blocks = (5, 72), 5
    layout = tp.layout("ort_nbits", bits=bits, block_size=16, zero_points=zero_points)
    raw = tp.reference.pack(weights := np.random.default_rng(0).normal(1, 1, (n, k)).astype("f4"), layout)
    codes, scales, zeros = np.split(raw, np.cumsum([n * blocks * 2 * bits, n * blocks * 4]))
    given = {"B": codes.reshape(n, blocks, -1), "scales": scales.view("f4").reshape(n, -1)}
    if zeros.size:
        given["zero_points"] = zeros.view("f4" if zero_points == "float" else "u1").reshape(n, -1)
    sizes = {"K": k, "N": n, "bits": bits, "block_size": 16}
    node = onnx.helper.make_node("MatMulNBits", ["A", *given], ["Y"], domain="com.microsoft", **sizes)
    graph = onnx.helper.make_graph(
        [node],
        "product",
        [onnx.helper.make_tensor_value_info("A", onnx.TensorProto.FLOAT, [k, k])],
        [onnx.helper.make_tensor_value_info("Y", onnx.TensorProto.FLOAT, [k, n])],
        [onnx.numpy_helper.from_array(each, name) for name, each in given.items()],
    )
    opsets = [onnx.helper.make_opsetid("", 17), onnx.helper.make_opsetid("com.microsoft", 1)]
    model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8)
    (theirs,) = runtime.InferenceSession(model.SerializeToString()).run(None, {"A": np.eye(k, dtype="f4")})
    assert np.allclose(theirs.T, tp.reference.unpack(raw, (n, k), layout), rtol=1e-6, atol=1e-6)
    assert rms(theirs.T - weights) < 3 / 2**bits


@pytest.mark.parametrize("name", OWN)
def test_packing_passes_its_own_check_on_awkward_values(name):
    random = np.random.default_rng(1)
    rows = [0 * VALUES[0], 1 + 0 * VALUES[0], abs(VALUES[0]) + 3, -abs(VALUES[0]), 1e-6 * VALUES[0]]
    tensor = np.float32([*rows, 1e4 * VALUES[0], VALUES[0] * (random.random(512) < 0.05)])
    assert tp.check(tp.reference.pack(tensor, name), tensor, name)


@pytest.mark.parametrize("name", OWN)
def test_an_elements_bits_are_where_locate_says(name):
    plan, raw = tp.plan(VALUES.shape, name), tp.reference.pack(VALUES, name)
    before = tp.reference.unpack(raw, VALUES.shape, name)
    for index in [(0, 0), (0, 17), (1, 200), (1, 511)]:
        place, changed = plan.locate(index), raw.copy()
        changed[place.byte] ^= 1 << place.bits[0]
        after = tp.reference.unpack(changed, VALUES.shape, name)
        assert np.argwhere(after != before).tolist() == [list(index)]


def test_a_users_format_works_like_a_shipped_one(device, monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})
    tp.register_blocks("pairs", 16, "f32 d, u8 qs[8]", "d * (q - 8)", q=NIBBLES)
    raw = np.frombuffer(np.float32(0.5).tobytes() + bytes([0xF0, 0x89] * 4), np.uint8)
    values = np.float32([-4, 3.5, 0.5, 0] * 4)
    assert np.array_equal(tp.reference.unpack(raw, (16,), "pairs"), values)
    assert np.array_equal(tp.unpack(raw, (16,), "pairs"), values)
    assert tp.check(raw, values, "pairs") and not tp.check(raw, values[::-1], "pairs")


@pytest.mark.parametrize(
    ("fields", "formula", "q", "message"),
    [
        ("half d, u8 qs[8]", "d * q", NIBBLES, "Cannot read the field 'half d'"),
        ("f16 d, u8 qs[7]", "d * q", NIBBLES, "outside the 7 items of qs"),
        ("f16 d, u8 qs[8]", "d * q", "qs[i / 2] & 15", "is not a code for each value"),
        ("f16 d, u8 qs[8]", "d * q", "qs[i % 8] & 15", "read for two purposes"),
        ("f16 d, u8 qs[8]", "d * q", f"({NIBBLES}) - 8", "must only gather bits"),
        ("f16 d, u8 qs[8]", "d * r", NIBBLES, "r is not a field"),
        ("f16 d, u8 qs[8]", "d * q", "__import__('os')", "cannot use"),
        ("f16 d, u8 qs[9999]", "d * q", NIBBLES, "at most"),
    ],
)
def test_a_wrong_declaration_is_refused(fields, formula, q, message):
    with pytest.raises(tp.TexpackError, match=message):
        tp.register_blocks("wrong", 16, fields, formula, q=q)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tp.reference.pack(VALUES[:, :48], "ggml_q4_0"), "48 values, which is no multiple of the 32"),
        (lambda: tp.reference.pack(VALUES * np.inf, "ggml_q4_0"), "cannot hold NaN or infinity"),
        (lambda: tp.reference.pack(VALUES * 1e9, "ggml_q4_0"), "too large"),
        (lambda: tp.reference.unpack(RECORDED["ggml_q4_0"][:-1], (2, 512), "ggml_q4_0"), "576 bytes.*575"),
        (lambda: tp.check(VALUES, VALUES, "ggml_q4_0"), "holds bytes or words"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(tp.TexpackError, match=message):
        call()


def test_an_operation_does_not_round_the_values_again(device):
    held = tp.from_texels(RECORDED["ggml_q4_k"], VALUES.shape, "ggml_q4_k")
    assert np.array_equal(held.transpose().numpy(), held.numpy().T)
    assert np.array_equal(held[1].numpy(), held.numpy()[1])


def test_a_format_is_compiled_once_for_a_device():
    with tp.Device() as device:
        counts = []
        for rows in (1, 2, 5):
            tp.unpack(
                tp.reference.pack(np.ones((rows, 32)), "ggml_q4_0"), (rows, 32), "ggml_q4_0", device=device
            )
            counts.append(device.backend.session.drawer.compiles)
    assert counts[0] == counts[-1] > 0
