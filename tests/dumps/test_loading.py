import io
import json
import struct
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_same_bits
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image

import texpack as tp
from texpack.dumps import loading, saving
from texpack.storage import STORAGE_NAMES

VALUES = np.array([[1, 2.5, -3, 0], [0.1, 1e-7, 1e20, -0.0]], "f4")
TEXELS = tp.reference.pack(tp.ascending((3, 5)) / 4)


def saved(save, *arrays, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


def png(array):
    return saved(Image.fromarray(array).save, "PNG")


def dds(data, width, height, code, dx10=None, mips=1, depth=0):
    header = struct.pack(
        "<4s7I44x2I4s20x2I12x",
        b"DDS ",
        124,
        0x1007,
        height,
        width,
        0,
        depth,
        mips,
        32,
        4,
        code,
        0x1000,
        0x200000 * bool(depth),
    )
    return header + (struct.pack("<5I", dx10[0], 4 if depth else 3, 0, dx10[1], 0) if dx10 else b"") + data


ROWS = "1 2.5 -3 0\n0.1 1e-7 1e20 -0\n"
FLAT = "1, 2.5, -3, 0, 0.1, 1e-7, 1e+20, -0"
TABLES = {
    "spaces": ROWS,
    "commas": ROWS.replace(" ", ","),
    "semicolons": ROWS.replace(" ", "; "),
    "tabs": ROWS.replace(" ", "\t"),
    "bars": "| r | g | b | a |\n|---|---|---|---|\n| 1 | 2.5 | -3 | 0 |\n| 0.1 | 1e-7 | 1e20 | -0 |",
    "trailing commas": ROWS.replace(" ", ",").replace("\n", ",\n"),
    "quoted": '"1","2.5","-3","0"\n"0.1","1e-7","1e20","-0"',
    "titles": "Dump of layer 3 (2 x 1)\n\n2 texels follow\nr,g,b,a\n" + ROWS.replace(" ", ","),
    "decimal commas": ROWS.replace(" ", ";").replace(".", ","),
    "columns in another order": "a,b,g,r\n0,-3,2.5,1\n-0,1e20,1e-7,0.1",
    "a stated shape": "shape: (2, 4)\nsize = 8\n" + ROWS,
    "wide digits": ROWS.replace("2", "\N{FULLWIDTH DIGIT TWO}"),
    "remarks": "scale: 0.5\nshape = (2, 4)\n" + ROWS + "elapsed: 0.25\n",
    "log levels": "[INFO] 1 2.5 -3 0\n[INFO] 0.1 1e-7 1e20 -0",
    "named lanes": "r=1 g=2.5 b=-3 a=0\nr=0.1 g=1e-7 b=1e20 a=-0",
    "pandas without an index": "0,1,2,3\n1.0,2.5,-3.0,0.0\n0.1,1e-07,1e+20,-0.0\n",
    "pandas": ",0,1,2,3\n0,1,2.5,-3,0\n1,0.1,1e-7,1e20,-0\n",
    "coordinates": "x,y,R,G,B,A\n0,0,1,2.5,-3,0\n1,0,0.1,1e-7,1e20,-0\n",
    "lanes named x y z w": "x y z w\n" + ROWS,
    "savetxt": saved(np.savetxt, VALUES, header="made at 12:00").decode(),
    "numpy's print": str(VALUES),
    "numpy's repr": repr(VALUES),
    "torch": "tensor([[ 1.0, 2.5, -3.0, 0.0],\n   [0.1, 1e-7, 1e20, -0.0]], device='cuda:0', grad_fn=<AddBackward0>)",
    "tfjs": "Tensor\n    [[1  , 2.5 , -3  , 0 ],\n     [0.1, 1e-7, 1e20, -0]]",
    "tuples": "(1,2.5,-3,0) (0.1,1e-7,1e20,-0)",
    "GLSL": "vec4(1.0, 2.5, -3.0, 0.0),\nvec4(.1, 1e-7, 1e20, -0.0)",
    "C": "#include <math.h>\n/* 2 rows */ const float d[2][4] = {\n  {1.f, 0x1.4p+1f, -3, 0}, // row 0\n  {.1F, 1e-7f, 1e20f, -0.0f},\n};",
    "logcat": "12-25 11:00:00.123  811  900 I Engine: 1 2.5 -3 0\n12-25 11:00:00.124  811  900 I Engine: 0.1 1e-7 1e20 -0\n",
    "labelled rows": "row 0: 1 2.5 -3 0\nrow 1: 0.1 1e-7 1e20 -0",
    "Chrome's rows": "(2) [[1, 2.5, -3, 0], [0.1, 1e-7, 1e20, -0]]",
    "a typeset minus": ROWS.replace(" -", " \N{MINUS SIGN}"),
    "JSON": json.dumps(VALUES.tolist()),
    "JSON typed rows": json.dumps([dict(enumerate(row)) for row in VALUES.tolist()]),
    "JSON with dims": json.dumps(
        {"dims": [2, 4], "type": "float32", "data": dict(enumerate(VALUES.ravel().tolist()))}
    ),
}
LISTS = {
    "one line": FLAT,
    "one a line": FLAT.replace(", ", "\n"),
    "uneven lines": FLAT.replace("-3, ", "-3,\n"),
    "label": f"output = [{FLAT}]",
    "C": f"static const float texels[8] =\n{{\n{FLAT}\n}};",
    "Chrome": f"Float32Array(8) [{FLAT}, buffer: ArrayBuffer(32), byteLength: 32, byteOffset: 0, length: 8, Symbol(Symbol.toStringTag): 'Float32Array']",
    "Node": "Float32Array(8) [\n  " + ", ".join(f"\x1b[33m{word}\x1b[39m" for word in FLAT.split(", ")) + "\n]",
    "JavaScript": f"const a = new Float32Array([{FLAT}]);",
    "expanded in a console": "\n".join(f"{index}: {word}" for index, word in enumerate(FLAT.split(", "))),
    "unquoted keys": "{" + ", ".join(f"{index}: {word}" for index, word in enumerate(FLAT.split(", "))) + "}",
    "subscripts": "\n".join(f"out[{index}] = {word}" for index, word in enumerate(FLAT.split(", "))),
    "a debugger's list": "\n".join(f"[{index}] {word}" for index, word in enumerate(FLAT.split(", "))),
    "a log of single values": "\n".join(f"I/tag: {word}" for word in FLAT.split(", ")),
    "C with a size": f"const int N = 8;\nfloat a[N] = {{{FLAT}}};\nunsigned a_len = 8;",
    "Chrome with its source": f"VM123:1 Float32Array(8) [{FLAT}]",
    "Firefox": "Float32Array(8) { " + ", ".join(f"{index}: {word}" for index, word in enumerate(FLAT.split(", "))) + " }",
    "numpy scalars": str(list(VALUES.ravel())),
    "JSON typed array": json.dumps(dict(reversed(list(enumerate(VALUES.ravel().tolist()))))),
}  # fmt: skip
SAVINGS = [
    str.encode,
    lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    lambda text: f"\n{text}\n\n".encode("utf-16"),
]


@pytest.mark.parametrize("name", [*TABLES, *(f"flat {name}" for name in LISTS)])
def test_text_as_people_paste_it(load, name):
    text, wanted = (TABLES[name], VALUES) if name in TABLES else (LISTS[name[5:]], VALUES.ravel())
    for save in SAVINGS:
        assert_same_bits(load("dump.txt", save(text)), wanted)
    assert_same_bits(load("dump", text), wanted)


@pytest.mark.parametrize(
    ("text", "options", "wanted"),
    [
        ('[null, NaN, "NaN", Infinity, -Infinity]', {}, np.array([np.nan] * 3 + [np.inf, -np.inf], "f4")),
        ("nan -nan(ind) 1.#INF00 -INFINITY", {}, np.array([np.nan, -np.nan, np.inf, -np.inf], "f4")),
        ("[16777217, 2]", {}, np.array([16777217, 2], "i4")),
        ("[1.2345679e8, 2]", {}, np.array([123456792, 2], "f4")),
        ("{4294967295u, 1u}", {}, np.array([2**32 - 1, 1], "u4")),
        ("1 2", {"dtype": "uint8"}, np.array([1, 2], "u1")),
        ("0x3f800000, 0", {"dtype": "float32"}, np.array([1, 0], "f4")),
        ("$1 = {7, 0 <repeats 3 times>}", {}, np.array([7, 0, 0, 0], "f4")),
        ("{{7, 0} <repeats 2 times>, {1, 2}}", {}, np.array([[7, 0], [7, 0], [1, 2]], "f4")),
        ("row 0: 1 2\nrow 1: 3", {}, np.array([1, 2, 3], "f4")),
        ("0,1,2,3\n4,5,6,7", {}, np.arange(8, dtype="f4").reshape(2, 4)),
        ('{"a": {"x": [1], "y": [2]}, "b": [3]}', {"key": "a/y"}, np.array([2], "f4")),
        ("1,5 2,5", {"decimal": ","}, np.array([1.5, 2.5], "f4")),
        ("1,5 2,5", {"decimal": "."}, np.array([1, 5, 2, 5], "f4")),
        ("1,5,2,5", {}, np.array([1, 5, 2, 5], "f4")),
        ('{"got": [1], "wanted": [2]}', {"key": "wanted"}, np.array([2], "f4")),
        ('{"type": "Buffer", "data": [0, 0, 0, 64]}', {"dtype": "u1"}, np.array([0, 0, 0, 64], "u1")),
    ],
)
def test_values_in_text(load, text, options, wanted):
    assert_same_bits(load("dump.txt", text, **options), wanted)


def test_numpy_files(load):
    for array in (TEXELS, np.asfortranarray(TEXELS), TEXELS.astype(">f4")):
        assert_same_bits(load("a.npy", saved(np.save, array)), TEXELS)
    assert_same_bits(load("a.npz", saved(np.savez_compressed, TEXELS)), TEXELS)
    assert_same_bits(load("A.NPZ", saved(np.savez, a=VALUES, b=TEXELS), key="b"), TEXELS)
    assert_same_bits(load("a.bin", saved(np.save, TEXELS)), TEXELS)


def test_raw_bytes(load):
    assert_same_bits(load("a.bin", TEXELS.tobytes()), TEXELS.ravel())
    assert_same_bits(load("a.f32", TEXELS.astype(">f4").tobytes(), dtype=">f4"), TEXELS.ravel())
    padded = b"header" + np.pad(TEXELS, ((0, 0), (0, 1), (0, 0))).astype(">f2").tobytes()
    for data in (padded, padded[:-8]):
        options = {"dtype": "float16", "byte_order": "big", "offset": 6, "row_pitch": 32, "width": 3}
        assert_same_bits(load("a.raw", data, **options), TEXELS.astype("f2"))


def test_png(load):
    rgba8 = tp.reference.to_rgba8(VALUES)
    assert_same_bits(load("a.png", png(rgba8)), rgba8)
    assert_same_bits(load("a.png", png(rgba8), dtype="float32"), VALUES[..., None])
    assert load("a.png", png(rgba8[..., :3]))[..., 3].min() == 255


def test_dds(load):
    data, layers = TEXELS.tobytes(), np.stack([TEXELS, -TEXELS])
    assert_same_bits(load("a.dds", dds(data, 3, 2, b"DX10", (2, 1))), TEXELS)
    assert_same_bits(load("a.dds", dds(data, 3, 2, struct.pack("<I", 116))), TEXELS)
    assert_same_bits(
        load("a.dds", dds(TEXELS.astype("f2").tobytes(), 3, 2, b"DX10", (10, 1))), TEXELS.astype("f2")
    )
    assert_same_bits(load("a.dds", dds(data, 12, 2, b"DX10", (41, 1))), TEXELS.reshape(2, 12, 1))
    with_mips = b"".join(layer.tobytes() + bytes(16) for layer in layers)
    assert_same_bits(load("a.dds", dds(with_mips, 3, 2, b"DX10", (2, 2), mips=2)), layers)
    assert_same_bits(
        load("a.dds", dds(layers.tobytes() + bytes(16), 3, 2, b"DX10", (2, 1), mips=2, depth=2)), layers
    )


NPY = saved(np.save, TEXELS)
HUGE_NPY = NPY.replace(b"(2, 3, 4), }" + b" " * 12, b"(200000000000, 3, 4), } ")
PNG = png(np.zeros((2, 2, 4), "u1"))


def with_header(width, height, depth=8):
    chunk = b"IHDR" + struct.pack(">IIB", width, height, depth) + PNG[25:29]
    return PNG[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + PNG[33:]


def zipped(data):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("a.npy", data)
    return file.getvalue()


REFUSALS = [
    ("a.npy", b"", {}, "is empty"),
    ("a.txt", " \n", {}, "is empty"),
    ("a.txt", "no dump today", {}, "holds no numbers"),
    ("a.npy", NPY[:-1], {}, "claims 96 bytes of data, but it holds 95"),
    ("a.npy", NPY[:20], {}, "damaged or truncated .npy header"),
    ("a.npy", HUGE_NPY, {}, "claims 9600000000000 bytes"),
    ("a.npy", NPY * 2, {}, "a second array"),
    ("a.npy", saved(np.save, np.array([{}])), {}, "pickled"),
    ("a.npy", saved(np.save, np.ones(2, complex)), {}, "complex128"),
    ("a.npy", NPY, {"dtype": "float16"}, "Leave out dtype="),
    ("a.npy", NPY, {"offset": 4}, "are for raw bytes"),
    ("a.npy", PNG, {}, "is named .npy, but holds png"),
    ("a.npy", TEXELS.tobytes(), {}, "mislabelled"),
    ("a.npz", zipped(HUGE_NPY), {}, "claims 9600000000000 bytes"),
    ("a.npz", zipped(NPY)[:-9], {}, "truncated .npz"),
    ("a.npz", saved(np.savez, a=VALUES, b=VALUES), {}, r"\('a', 'b'\). Choose one with key="),
    ("a.png", PNG[:-14], {}, "truncated PNG"),
    ("a.png", with_header(60000, 60000), {}, "claims 60000x60000"),
    ("a.png", with_header(2, 2, 16), {}, "16 bits"),
    ("a.dds", dds(bytes(95), 3, 2, b"DX10", (2, 1)), {}, "claims 96 bytes"),
    ("a.dds", dds(bytes(96), 2**31, 2**31, b"DX10", (2, 2**31)), {}, "is truncated"),
    ("a.dds", dds(bytes(96), 3, 2, b"DXT5"), {}, "compressed"),
    ("a.bin", bytes(7), {}, "not a whole number of float32"),
    ("a.bin", bytes(8), {"offset": 8}, "nothing follows"),
    ("a.bin", bytes(64), {"row_pitch": 32}, "with width="),
    ("a.bin", bytes(64), {"row_pitch": 4, "width": 1}, "counts bytes"),
    ("a.bin", bytes(72), {"row_pitch": 32, "width": 1}, "whole number of rows"),
    ("a.bin", "1, 2, 3, 40\n", {}, "looks like text"),
    ("a.csv", TEXELS.tobytes(), {}, "is not text"),
    ("a.npy.gz", b"\x1f\x8b\x08\0", {}, "is gzip"),
    ("a.json", "[1, 2, 3", {}, "never closed"),
    ("a.json", '{"0": 1, "1": 2', {}, "never closed"),
    ("a.json", "[[1, 2], [3]]", {}, "not a rectangular"),
    ("a.json", "[1, true]", {}, "not a rectangular array of numbers"),
    ("a.json", '{"0": 1, "2": 3}', {}, "lacks element '1'"),
    ("a.json", '{"a": [1], "b": [2]}', {}, "key="),
    ("a.json", "[" * 100_000, {}, "more than 32 deep, the limit"),
    ("a.txt", "1 2\n3 4O 5", {}, "'4O' on line 2"),
    ("a.txt", "1 2\n3 1_0", {}, "'1_0' on line 2"),
    ("a.txt", "1 2 3\np=4 q=5 s=6", {}, "line 2"),
    ("a.txt", "Float32Array(200) [1, 2, ... 198 more items]", {}, "abbreviated"),
    ("a.txt", str(np.arange(2000.0)), {}, "abbreviated"),
    ("a.txt", "Float32Array(3) [1, 2]", {}, "has 3 values, but holds 2"),
    ("a.csv", "1,2,3\n4,,6", {}, "empty cell on line 2"),
    ("a.csv", ",2,3\n4,5,6", {}, "empty cell on line 1"),
    ("a.csv", "r,g,b\nn/a,2,3\n4,5,6", {}, "'n/a' on line 2"),
    ("a.csv", "#DIV/0!,2,3\n4,5,6", {}, "on line 1"),
    ("a.csv", "1,(2),3", {}, "inside and outside brackets"),
    ("a.csv", 'r,g\n1,2\n"1,234.5",3\n4,5', {}, "between thousands"),
    ("a.csv", "r,g\n1,2\n1,234.5,3\n4,5", {}, "but not on line 3"),
    ("a.csv", "1,5;2\n1.234,5;3", {}, "between thousands"),
    ("a.csv", "1,2,3\n#NUM!,5,6", {}, "on line 2"),
    ("a.txt", "data 1 2 3 4\n5 6 7 8", {}, "'data' on line 1"),
    ("a.txt", "1,234.5\t2,345.5", {}, "between thousands"),
    ("a.json", '{"expected": [1]}', {"key": "actual"}, "no array 'actual'"),
    ("a.json", '{"dims": [2], "strides": [1], "data": "AAAA"}', {}, "holds no array"),
    ("a.txt", "1,5 2,5", {}, "decimal="),
    ("a.txt", "0x3f800000 0x0", {}, "dtype="),
    ("a.txt", "1 300", {"dtype": "uint8"}, "300"),
    ("a.txt", "1", {"dtype": "text"}, "not a type of real numbers"),
    ("a.txt", "1", {"format": "csv"}, "format must be one of"),
]


@pytest.mark.parametrize(
    ("name", "contents", "options", "message"), REFUSALS, ids=[row[3] for row in REFUSALS]
)
def test_refusals(load, name, contents, options, message):
    with pytest.raises(tp.TexpackError, match=message):
        load(name, contents, **options)


def test_files_that_cannot_be_read(tmp_path):
    with pytest.raises(FileNotFoundError, match="does not exist"):
        tp.load_dump(tmp_path / "missing.npy")
    with pytest.raises(tp.TexpackError, match="cannot be read"):
        tp.load_dump(tmp_path)
    with open(tmp_path / "huge.bin", "wb") as file:
        file.truncate(loading.MAX_BYTES + 1)
    with pytest.raises(tp.TexpackError, match="over 1 GiB"):
        tp.load_dump(tmp_path / "huge.bin")


@settings(max_examples=200)
@given(data=st.data())
def test_what_is_written_reads_back(load, data):
    array = data.draw(arrays(st.sampled_from(STORAGE_NAMES), array_shapes(max_dims=3)))
    suffix = data.draw(st.sampled_from(saving.SUFFIXES))
    options = {"format": "raw"} if suffix in (".bin", ".raw") else {}
    got = load(f"a{suffix}", saving.serialise(array, Path(f"a{suffix}")), dtype=array.dtype, **options)
    np.testing.assert_array_equal(got.ravel(), array.ravel(), strict=True)
    assert got.shape == array.shape or suffix not in (".npy", ".npz", ".json")


SOUND = {
    "a.npy": NPY,
    "a.npz": saved(np.savez_compressed, TEXELS),
    "a.png": png(tp.reference.to_rgba8(VALUES)),
    "a.dds": dds(TEXELS.tobytes(), 3, 2, b"DX10", (2, 1)),
    "a.json": TABLES["JSON with dims"].encode(),
    "a.c": TABLES["C"].encode(),
    "a.txt": LISTS["Chrome"].encode(),
}


@pytest.mark.parametrize("name", SOUND)
def test_every_truncation_is_refused_or_loses_nothing(load, name):
    whole = load(name, SOUND[name])
    for length in range(len(SOUND[name])):
        try:
            assert_same_bits(load(name, SOUND[name][:length]), whole)
        except tp.TexpackError as error:
            assert name in str(error)


@settings(max_examples=1500)
@given(data=st.data())
def test_damage_gives_an_array_or_a_clear_error(load, data):
    name, contents = data.draw(
        st.sampled_from([*SOUND.items(), *(("a.txt", text.encode()) for text in TABLES.values())])
    )
    start = data.draw(st.integers(0, len(contents)))
    junk = data.draw(st.binary(max_size=4) | st.text('[]{}(),;:=."-0e9x\n#/', max_size=4).map(str.encode))
    try:
        array = load(name, contents[:start] + junk + contents[start + data.draw(st.integers(0, 4)) :])
    except tp.TexpackError as error:
        assert name in str(error)
    else:
        assert array.dtype.kind in "fiub"


def test_a_first_row_that_counts_up_is_data_above_negative_integers(load):
    assert load("a.csv", "0,1,2,3\n-1,-2,-3,-4\n").tolist() == [[0, 1, 2, 3], [-1, -2, -3, -4]]


@pytest.mark.parametrize(
    ("name", "contents", "options", "message"),
    [
        ("a.json", "[1, 2]", {"key": "b"}, "has no array 'b'"),
        ("a.json", '{"a": [1, 2]}', {"key": "a/b/c"}, "has no array 'b/c'"),
        ("a.txt", "1 2", {"key": "b"}, "has no series 'b'"),
        ("a.bin", bytes(16), {"key": "b"}, "has no array 'b'"),
        ("a.json", "[1, 2]", {"key": 3}, "key is the name"),
        ("a.json", "[1, 2]", {"width": 2}, "for raw bytes"),
        ("a.bin", bytes(16), {"offset": True}, "offset must be"),
    ],
)
def test_an_option_that_does_not_apply_is_refused(load, name, contents, options, message):
    with pytest.raises(tp.TexpackError, match=message):
        load(name, contents, **options)


def test_a_json_object_as_people_paste_it(load):
    assert load("a.json", '```json\n{"dims": [1, 2], "data": [1.5, 2]}\n```\n').tolist() == [[1.5, 2]]
    with pytest.raises(tp.TexpackError, match=r"looks like JSON, but is not valid: .* line 1"):
        load("a.json", '{"dims": [1, 2], "data": [1.5, 2],}')
