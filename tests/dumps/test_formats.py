"""Binary files that other tools write."""

import bz2
import gzip
import io
import lzma
import pickle
import struct
import sys
import zipfile

import numpy as np
import onnx
import OpenEXR
import pytest
import safetensors.numpy
from helpers import DATA, assert_same_bits
from PIL import Image

import texpack as tp

SAVED = DATA / "saved_files"
VALUES = np.load(SAVED / "values.npy")
OPTIONAL = {"onnx_Y.pb": "onnx", "onnx_.pb": "onnx", "st.safetensors": "safetensors", "exr.exr": "OpenEXR"}


@pytest.mark.parametrize("name", OPTIONAL)
def test_saved_files_under_any_name(load, name):
    for alias in (name, "dump.bin", "dump"):
        assert_same_bits(load(alias, (SAVED / name).read_bytes()).ravel(), VALUES.ravel())


@pytest.mark.parametrize("name", OPTIONAL)
def test_a_missing_package_is_named(monkeypatch, name):
    monkeypatch.setitem(sys.modules, OPTIONAL[name], None)
    with pytest.raises(tp.TexpackError, match=f"pip install {OPTIONAL[name]}"):
        tp.load_dump(SAVED / name)


@pytest.mark.parametrize("name", OPTIONAL)
def test_every_truncation_is_refused(load, name):
    data = (SAVED / name).read_bytes()
    for length in range(len(data)):
        with pytest.raises(tp.TexpackError, match=name):
            load(name, data[:length])


@pytest.mark.parametrize("path", sorted((DATA / "renderdoc").iterdir()), ids=lambda path: path.name)
def test_renderdoc(path):
    shape = (2, 3, 5, 4) if "array" in path.name else (3, 5, 4)
    dtype = {"rgba8": "u1", "rgba16f": "f2", "rgba32f": "f4"}[path.stem.rpartition("_")[2]]
    texels = tp.load_dump(path, flip_rows=path.name.startswith("gl_"))
    assert_same_bits(texels, tp.ascending(shape).astype(dtype))


def test_dds_masks_give_the_order_of_the_lanes(load):
    data = bytearray((DATA / "renderdoc/vk_rgba8.dds").read_bytes())
    struct.pack_into("<4I", data, 92, 0xFF0000, 0xFF00, 0xFF, 0xFF000000)
    assert load("a.dds", bytes(data))[0, 0].tolist() == [3, 2, 1, 4]
    struct.pack_into("<4I", data, 92, 0x3FF, 0xFFC00, 0x3FF00000, 0xC0000000)
    with pytest.raises(tp.TexpackError, match="packed"):
        load("a.dds", bytes(data))


def test_flip_rows_needs_rows(load):
    texels = VALUES.reshape(2, 3, 4)
    assert_same_bits(load("a.bin", texels.tobytes(), width=3, flip_rows=True), texels[::-1])
    assert load("a.txt", "1 2\n3 4", flip_rows=True).tolist() == [[3, 4], [1, 2]]
    with pytest.raises(tp.TexpackError, match="no rows to flip"):
        load("a.bin", texels.tobytes(), flip_rows=True)


@pytest.mark.parametrize("dtype", ["f4", "f2", "f8", "i8", "u1"])
def test_types_of_onnx_and_safetensors(load, dtype):
    array = abs(VALUES).astype(dtype)
    code = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
    for tensor in (onnx.numpy_helper.from_array(array), onnx.helper.make_tensor("a", code, (6, 4), array)):
        assert_same_bits(load("a.bin", tensor.SerializeToString()), array)
    both = safetensors.numpy.save({"a": array, "b": VALUES})
    assert_same_bits(load("a.bin", both, key="a"), array)
    with pytest.raises(tp.TexpackError, match=r"\('a', 'b'\)"):
        load("a.bin", both)


def test_bfloat16_is_widened(load):
    tensor = onnx.helper.make_tensor("a", onnx.TensorProto.BFLOAT16, [2], [1.5, -2])
    header = b'{"a":{"dtype":"BF16","shape":[2],"data_offsets":[0,4]}}'
    for data in (tensor.SerializeToString(), struct.pack("<Q", len(header)) + header + b"\xc0\x3f\x00\xc0"):
        assert_same_bits(load("a.bin", data), np.array([1.5, -2], "f4"))


def test_onnx_opens_no_other_file(load):
    tensor = onnx.numpy_helper.from_array(VALUES)
    onnx.external_data_helper.set_external_data(tensor, "a.pb")
    tensor.ClearField("raw_data")
    with pytest.raises(tp.TexpackError, match="in another file"):
        load("a.pb", tensor.SerializeToString())


def exr(folder, channels, compression=OpenEXR.ZIP_COMPRESSION):
    OpenEXR.File({"compression": compression}, channels).write(str(folder / "a.exr"))
    return folder / "a.exr"


def test_exr_channels(tmp_path):
    texels = VALUES.reshape(2, 3, 4).astype("f2")
    path = exr(tmp_path, {"RGBA": texels, "Z": VALUES[:2, :3].copy()})
    assert_same_bits(tp.load_dump(path, key="RGBA"), texels)
    assert_same_bits(tp.load_dump(path, key="Z"), VALUES[:2, :3, None])
    with pytest.raises(tp.TexpackError, match=r"\('RGBA', 'Z'\)"):
        tp.load_dump(path)
    with pytest.raises(tp.TexpackError, match="lossy"):
        tp.load_dump(exr(tmp_path, {"RGBA": texels}, OpenEXR.B44_COMPRESSION))


def test_an_exr_of_several_parts_is_refused(tmp_path):
    parts = [OpenEXR.Part({}, {"Z": VALUES}, name) for name in "ab"]
    OpenEXR.File(parts).write(str(tmp_path / "a.exr"))
    with pytest.raises(tp.TexpackError, match="2 parts"):
        tp.load_dump(tmp_path / "a.exr")


def test_a_damaged_exr_prints_nothing(load, capfd):
    with pytest.raises(tp.TexpackError, match="damaged"):
        load("a.exr", (SAVED / "exr.exr").read_bytes()[:-10])
    assert capfd.readouterr() == ("", "")


def image(format):
    Image.new("RGB", (4, 4)).save(file := io.BytesIO(), format)
    return file.getvalue()


def torch_archive():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("a/data.pkl", b"")
    return file.getvalue()


def onnx_model():
    return onnx.helper.make_model(onnx.helper.make_graph([], "graph", [], [])).SerializeToString()


FOREIGN = {
    "MATLAB": (SAVED / "matlab.mat").read_bytes(),
    "HDF5": b"\x89HDF\r\n\x1a\n" + bytes(88),
    "pickle": pickle.dumps(VALUES, 4),
    "PyTorch": torch_archive(),
    "ONNX model": onnx_model(),
    "gzip": gzip.compress(VALUES.tobytes()),
    "bzip2": bz2.compress(VALUES.tobytes()),
    "xz": lzma.compress(VALUES.tobytes()),
    "Netpbm": image("PPM"),
    **{format: image(format) for format in ("JPEG", "TIFF", "BMP", "GIF")},
}


@pytest.mark.parametrize("name", FOREIGN)
def test_a_known_format_is_never_raw_floats(load, name):
    for alias in ("dump.bin", "dump.dat"):
        with pytest.raises(tp.TexpackError, match=f"{name}.*does not read"):
            load(alias, FOREIGN[name])
    assert load("dump.bin", FOREIGN[name], format="raw", dtype="u1").tobytes() == FOREIGN[name]


@pytest.mark.parametrize(
    "start", [b"\x1f\x8b\x08\0", b"BM\x80?", b"II*\0", b"PK\x03\x04", b"\x08\x06\x10\x01"]
)
def test_raw_floats_may_start_like_a_magic_number(load, start):
    data = start + VALUES.tobytes()
    assert load("dump.bin", data).tobytes() == data


def test_a_file_past_the_limit_names_it(load):
    header = {"descr": "<f4", "fortran_order": False, "shape": (20000, 20000)}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
    png = (DATA / "renderdoc/vk_rgba8.png").read_bytes()
    for name, data in (("a.npy", file.getvalue()), ("a.png", png[:16] + b"\0\0\x80\0" * 2 + png[24:])):
        with pytest.raises(tp.TexpackError, match="the limit is 1 GiB"):
            load(name, data)
