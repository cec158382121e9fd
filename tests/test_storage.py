import numpy as np
import pytest

import texpack as tp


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
