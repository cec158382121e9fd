from math import ceil, prod

import numpy as np
import pytest
from helpers import assert_same_bits, shapes
from hypothesis import given

import texpack as tp
from texpack.kernels.values import distinct
from texpack.layouts.planning import Plan
from texpack.layouts.steps import follow


def test_the_block_stream():
    assert tp.reference.pack(tp.ascending((3, 5))).tolist() == [
        [[1, 2, 6, 7], [3, 4, 8, 9], [5, 0, 10, 0]],
        [[11, 12, 0, 0], [13, 14, 0, 0], [15, 0, 0, 0]],
    ]


@given(shapes())
def test_blocks_follow_the_formula(shape):
    rows, columns = (1, 1, *shape)[-2:]
    tensor = tp.ascending(shape)
    wanted = np.zeros((prod(shape[:-2]) * ceil(rows / 2), ceil(columns / 2), 4), "f4")
    for (b, r, c), value in np.ndenumerate(tensor.reshape(-1, rows, columns)):
        wanted[b * ceil(rows / 2) + r // 2, c // 2, 2 * (r % 2) + c % 2] = value
    assert_same_bits(tp.reference.pack(tensor), wanted)


def test_the_reference_uses_no_steps(monkeypatch):
    for chain in ("position_to_element", "element_to_position"):
        monkeypatch.setattr(Plan, chain, property(lambda plan: pytest.fail("the reference read the steps")))
    tensor = tp.ascending((1, 3, 5, 3))
    for layout in tp.layout_names():
        assert_same_bits(tp.reference.unpack(tp.reference.pack(tensor, layout), tensor.shape, layout), tensor)


@pytest.mark.parametrize("layout", tp.layout_names())
@pytest.mark.parametrize("dtype", ["f4", "u1"])
def test_the_fast_copies_of_large_tensors(layout, dtype):
    shape = (1, 131, 257, 3) if layout.endswith(("single_texture_2d", "copy")) else (1, 37, 45, 103)
    tensor = distinct((103, 37, 9, 5) if layout == "tvm_texture_weight" else shape, np.dtype(dtype))
    plan, texels = tp.plan(tensor.shape, layout, storage=tensor.dtype), tp.reference.pack(tensor, layout)
    texel, channel = np.divmod(
        follow(plan.element_to_position, np.arange(tensor.size))[0], len(plan.channels)
    )
    wanted = np.zeros_like(texels)
    wanted.reshape(-1, plan.lanes)[texel, np.take(plan.channels, channel)] = tensor.ravel()
    assert_same_bits(texels, wanted)
    assert_same_bits(tp.reference.unpack(texels, tensor.shape, layout), tensor)


def test_results_share_no_memory_with_the_input():
    tensor = tp.ascending((4,))
    texels = tp.reference.pack(tensor, "tfjs_dense")
    assert not np.shares_memory(texels, tensor)
    assert not np.shares_memory(texels, tp.reference.unpack(texels, (4,), "tfjs_dense"))
