import numpy as np
import pytest
from helpers import assert_same_bits

import texpack as tp

TENSOR = tp.ascending((2, 3, 5))
TEXELS = tp.reference.pack(TENSOR)


class WithArray:
    def __array__(self, dtype=None, copy=None):
        return TENSOR


class WithDLPack:
    def __dlpack__(self, **keywords):
        return TENSOR.__dlpack__(**keywords)

    def __dlpack_device__(self):
        return TENSOR.__dlpack_device__()


TENSOR_FORMS = {
    "fortran order": np.asfortranarray(TENSOR),
    "strided": np.repeat(TENSOR, 2, axis=2)[..., ::2],
    "reversed": TENSOR[::-1].copy()[::-1],
    "big-endian": TENSOR.astype(">f4"),
    "float64": TENSOR.astype("f8"),
    "read-only": np.frombuffer(TENSOR.tobytes(), "f4").reshape(TENSOR.shape),
    "unaligned": np.frombuffer(b"\0" + TENSOR.tobytes(), "f4", offset=1).reshape(TENSOR.shape),
    "list": TENSOR.tolist(),
    "__array__": WithArray(),
    "DLPack": WithDLPack(),
}
DUMP_FORMS = {
    "flat": TEXELS.ravel(),
    "list": TEXELS.ravel().tolist(),
    "bytes": TEXELS.tobytes(),
    "bytearray": bytearray(TEXELS.tobytes()),
    "memoryview": memoryview(TEXELS.tobytes()),
    "one texel a row": TEXELS.reshape(-1, 4),
    "big-endian": TEXELS.astype(">f4"),
    "fortran order": np.asfortranarray(TEXELS),
    "another extent": np.pad(TEXELS.ravel(), (0, 12), constant_values=9).reshape(3, 5, 4),
    "a dirty row below": np.pad(TEXELS.ravel(), (0, 16), constant_values=9).reshape(4, 4, 4),
    "blank rows below": np.pad(TEXELS, ((0, 2), (0, 0), (0, 0))),
}


@pytest.mark.parametrize("form", TENSOR_FORMS)
def test_tensor_forms(device, form):
    assert_same_bits(tp.reference.pack(TENSOR_FORMS[form]), TEXELS)
    assert_same_bits(tp.pack(TENSOR_FORMS[form]).texels(), TEXELS)


@pytest.mark.parametrize("form", DUMP_FORMS)
def test_dump_forms(device, form):
    assert_same_bits(tp.reference.unpack(DUMP_FORMS[form], TENSOR.shape), TENSOR)
    assert_same_bits(tp.unpack(DUMP_FORMS[form], TENSOR.shape), TENSOR)


@pytest.mark.parametrize("unpack", [tp.unpack, tp.reference.unpack])
def test_one_lane_read_back_as_rgba(device, unpack):
    texels = tp.reference.pack(TENSOR, "ort_unpacked")
    rgba = np.concatenate([texels, 0 * texels, 0 * texels, 0 * texels + 1], axis=2)
    for dump in (rgba, rgba.ravel(), rgba.tobytes(), rgba.reshape(2, 15, 4), texels[..., 0]):
        assert_same_bits(unpack(dump, TENSOR.shape, "ort_unpacked"), TENSOR)
    with pytest.raises(tp.TexpackError, match="needs 30 texels"):
        unpack(np.frombuffer(texels.tobytes(), "u1"), TENSOR.shape, "ort_unpacked", storage="float32")
    with pytest.raises(tp.TexpackError, match="a tensor, not a dump"):
        unpack(tp.pack(TENSOR), TENSOR.shape)


@pytest.mark.parametrize("unpack", [tp.unpack, tp.reference.unpack])
@pytest.mark.parametrize(
    ("dump", "message"),
    [
        (TEXELS.ravel()[:-4], "needs 12 texels .* has 11 texels"),
        (np.zeros(49, "f4"), r"48 values.*49 values"),
        (TEXELS[:3], "needs 12 texels .* has 9 texels"),
        (b"", "has 0 texels"),
        (TEXELS.tobytes()[:-1], "191 bytes"),
        (TEXELS.transpose(2, 0, 1), "Put the lanes last"),
        (np.ones((9, 5, 4), "f4"), "needs 12 texels .* has 45 texels"),
        ("dump.bin", "not a file's name"),
    ],
    ids=["short", "long", "a row short", "empty", "cut bytes", "planes", "a larger tensor", "a name"],
)
def test_a_dump_of_the_wrong_size(unpack, dump, message):
    with pytest.raises(tp.TexpackError, match=message):
        unpack(dump, TENSOR.shape)


@pytest.mark.parametrize("pack", [tp.pack, tp.reference.pack])
@pytest.mark.parametrize(
    "data", [np.ones(2, complex), ["a"], None, [[1], [2, 3]], np.ones(2, "M8[s]"), [2**70]]
)
def test_unsupported_data(pack, data):
    with pytest.raises(tp.TexpackError, match=r"cannot hold dtype|rectangular"):
        pack(data)


@pytest.mark.parametrize("pack", [tp.pack, tp.reference.pack])
def test_a_huge_tensor_is_refused_before_it_is_copied(pack):
    with pytest.raises(tp.TexpackError, match="needs 250000000000 texels"):
        pack(np.broadcast_to(1.0, (10**6, 10**6)))
