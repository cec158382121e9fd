import numpy as np
import pytest
from helpers import assert_same_bits

import texpack as tp
from texpack.kernels.values import for_conversion, special
from texpack.storage import FLOAT32, STORAGE_NAMES


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        ([1.5], "float32"),
        ([1], "int32"),
        (np.ones(1, "u8"), "uint32"),
        ([True], "uint8"),
        (np.ones(1, ">i2"), "int16"),
    ],
)
def test_storage_defaults_to_the_arrays_own_type(device, data, dtype):
    assert tp.pack(data).dtype == tp.reference.pack(data).dtype == dtype


@pytest.mark.parametrize("pack", [tp.pack, tp.reference.pack])
@pytest.mark.parametrize(
    ("data", "storage", "message"),
    [
        ([0, 2**31], None, "int32 cannot hold the value 2147483648 at index 1"),
        ([[0, -1]], "uint32", r"-1 at index \(0, 1\)"),
        (np.array([-1], "i1"), "uint8", "-1 at index 0"),
        (np.array([2**32 - 1], "u4"), "int32", "4294967295"),
        (np.array([2**31 - 1], "i4"), "float32", "2147483647"),
        ([2**53 + 1], "float32", "9007199254740993"),
        ([2049], "float16", "2049"),
        ([1.5], "int32", "1.5"),
        ([np.nan], "uint8", "nan"),
        (np.array([2**31], "f4"), "int32", "int32 cannot hold"),
    ],
)
def test_a_lossy_integer_conversion_is_refused(pack, data, storage, message):
    with pytest.raises(tp.TexpackError, match=message):
        pack(data, storage=storage)


@pytest.mark.parametrize("source", STORAGE_NAMES)
@pytest.mark.sampled(1)
def test_every_conversion_on_the_gpu(device, source):
    for target in STORAGE_NAMES:
        fitting, unfit = for_conversion(np.dtype(source), np.dtype(target))
        with np.errstate(all="ignore"):
            wanted = fitting.astype(target)
        got = tp.pack(fitting, width=4, height=32).to(storage=target, width=4, height=32).texels()
        assert_same_bits(got, tp.reference.pack(fitting, storage=target, width=4, height=32))
        np.testing.assert_array_equal(tp.reference.unpack(got, fitting.shape, width=4, height=32), wanted)
        for value in unfit:
            with (
                tp.pack(value, width=4, height=32) as tensor,
                pytest.raises(tp.TexpackError, match="cannot hold"),
            ):
                tensor.to(storage=target, width=4, height=32)


EVERY_HALF = np.arange(2**16, dtype="u2").view("f2").reshape(1, 64, 256, 4)


@pytest.mark.parametrize("layout", ["packed", "tflite_phwc4"])
def test_every_float16_keeps_its_bits(device, layout):
    tensor = tp.pack(EVERY_HALF, layout)
    assert_same_bits(tensor.numpy(), EVERY_HALF)
    assert_same_bits(tensor.to(storage="float32").to(storage="float16").numpy(), EVERY_HALF)
    assert_same_bits(tp.wrap(tensor.texture, EVERY_HALF.shape, layout)[::-1].numpy(), EVERY_HALF)


def test_rounding_to_float16_is_numpys_at_every_tie(device):
    halves = np.arange(0x7C00, dtype="u2").view("f2").astype("f8")
    ties = ((halves + np.append(halves[1:], 65536)) / 2).astype("f4")
    around = np.concatenate([(ties.view("i4") + step).view("f4") for step in (-1, 0, 1)])
    noise = np.random.default_rng(0).integers(0, 2**32, 100_000, "u4").view("f4")
    values = np.concatenate([around, -around, noise[~np.isnan(noise)]])
    with np.errstate(all="ignore"):
        wanted = values.astype("f2")
    assert_same_bits(tp.pack(values).to(storage="float16").numpy(), wanted)
    assert_same_bits(tp.pack(values, storage="float16").numpy(), wanted)


def test_rgba8_is_exact(device):
    powers = np.ldexp(1.0, np.arange(-149, 128)).astype("f4").view("i4")
    values = np.concatenate([*[(powers + step).view("f4") for step in (-1, 0, 1)], special((5000,), FLOAT32)])
    encoded = tp.pack(values).to_rgba8()
    assert encoded.tobytes() == values.astype("<f4").tobytes() == tp.reference.to_rgba8(values).tobytes()
    assert_same_bits(tp.from_rgba8(encoded, values.shape, "ncnn_pack4").numpy(), values)
    assert_same_bits(tp.reference.from_rgba8(encoded.tobytes(), values.shape), values)
    assert tp.pack(2.0, storage="float16").to_rgba8().tolist() == [0, 0, 0, 0x40]


def test_rgba8_sizes(device):
    texture = tp.reference.to_rgba8(tp.ascending((3, 2)))
    assert tp.from_rgba8(texture, (5,), storage="float16").numpy().tolist() == [1, 2, 3, 4, 5]
    assert tp.from_rgba8(b"", (0, 2)).to_rgba8().shape == (0, 2, 4)
    for shape in [(7,), (2,)]:
        with pytest.raises(tp.TexpackError, match="bytes of RGBA8, but there are 24"):
            tp.from_rgba8(texture, shape)
    with pytest.raises(tp.TexpackError, match="stand for floats"):
        tp.pack([1]).to_rgba8()
