import pickle

import numpy as np
import pytest
from helpers import DATA, plans, sizing
from hypothesis import given

import texpack as tp
from texpack.conformance.cases.recorded import layout_of, read_records

SHAPES_AND_LIMITS = [
    ((), 8192),
    ((9,), 8192),
    ((3, 5), 8192),
    ((2, 3, 4), 8192),
    ((33, 5), 16),
    ((9, 4, 3), 16),
]
EXTENTS = {
    "ort_packed": "1x1 5x1 3x2 2x4 7x8 8x5",
    "tfjs_packed": "1x1 5x1 3x2 2x4 7x8 8x5",
    "ort_unpacked": "1x1 1x9 3x5 6x4 13x13 9x12",
    "ort_unpacked_reversed": "1x1 9x1 5x3 4x6 13x13 12x9",
    "tfjs_unpacked": "1x1 9x1 5x3 4x6 13x13 12x9",
    "tfjs_dense": "1x1 2x2 2x2 2x3 6x7 5x6",
    "packed": "1x1 5x1 3x2 2x4 8x7 6x6",
    "unpacked": "1x1 9x1 5x3 4x6 13x13 11x10",
}


def extent(*arguments, **keywords):
    plan = tp.plan(*arguments, **keywords)
    return f"{plan.width}x{plan.height}"


@pytest.mark.parametrize("layout", EXTENTS)
def test_extents(layout):
    extents = [extent(shape, layout, max_texture_size=limit) for shape, limit in SHAPES_AND_LIMITS]
    assert extents == EXTENTS[layout].split()


def test_a_tfjs_upload_is_sized_from_three_axes():
    assert extent((6, 1), "tfjs_unpacked") == "1x6"
    assert extent((6, 1), tp.layout("tfjs_unpacked", uploaded=True)) == "6x1"
    assert extent((2,) * 5, "tfjs_packed") == "3x3"
    assert extent((2,) * 5, "tfjs_packed(uploaded=True)") == "1x8"


def test_forced_extents():
    assert extent((2, 3, 5), width=5) == "5x3"
    assert extent((2, 3, 5), height=5) == "3x5"
    assert extent((2, 3, 5), width=4, height=7) == "4x7"
    with pytest.raises(tp.TexpackError, match="needs 12 texels, but a texture of 2x5 has 10"):
        tp.plan((2, 3, 5), width=2, height=5)
    with pytest.raises(tp.TexpackError, match=r"12x1 texels, but max_texture_size=8"):
        tp.plan((2, 3, 5), width=12, max_texture_size=8)


@given(plans())
def test_index_and_slot_agree_with_the_reference(plan):
    tensor = tp.ascending(plan.shape)
    texels = tp.reference.pack(tensor, plan.layout, **sizing(plan))
    for (layer, y, x, lane), value in np.ndenumerate(texels.reshape(-1, *texels.shape[-3:])):
        index = plan.index_at(x, y, lane, layer)
        assert value == (0 if index is None else tensor[index])
        assert index is None or plan.locate(index) == (x, y, layer, lane)


def test_indices_are_checked():
    plan = tp.plan((2, 3, 5))
    assert plan.locate((-1, -1, -1)) == plan.locate(np.array([1, 2, 4])) == tp.Slot(2, 3, 0, 0)
    for index in [(2, 0, 0), (0, 0), (0, 0, -6), (0, 0, 0, 0)]:
        with pytest.raises(IndexError, match=r"shape \(2, 3, 5\)"):
            plan.locate(index)
    for slot in [
        {"x": 3, "y": 0},
        {"x": 0, "y": -1},
        {"x": 0, "y": 0, "lane": 4},
        {"x": 0, "y": 0, "layer": 1},
    ]:
        with pytest.raises(tp.TexpackError, match="outside the texture"):
            plan.index_at(**slot)


def test_a_plan_is_a_frozen_value():
    plan = tp.plan([2, 3], "tfjs_packed(narrow_limit=4)")
    assert {plan} == {
        pickle.loads(pickle.dumps(plan)),
        tp.plan((2, 3), tp.layout("tfjs_packed", narrow_limit=4)),
    }
    assert plan != tp.plan((2, 3), "tfjs_packed")
    with pytest.raises(AttributeError):
        plan.width = 1


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        ([(2, -1)], {}, "negative size"),
        ([(2.0, 3)], {}, "whole numbers"),
        (["2x3"], {}, "whole numbers"),
        ([None], {}, "whole numbers"),
        ([(1,) * 9], {}, "rank 9, and the limit is 8"),
        ([(2,), "ort_paked"], {}, "nearest names are ort_packed"),
        ([(2,), 7], {}, "A layout is a name"),
        ([(2,), "packed(uploaded=True)"], {}, "no option 'uploaded'. It takes none"),
        ([(2,), "tfjs_packed(narrow=1)"], {}, "options are uploaded, narrow_limit"),
        ([(2,), "tfjs_packed(uploaded='no')"], {}, "True or False"),
        ([(2,), "tfjs_packed(narrow_limit=0)"], {}, "narrow_limit must be"),
        ([(2,), "tfjs_packed(uploaded=print())"], {}, "Cannot read the options"),
        ([(2,)], {"max_texture_size": 0}, "max_texture_size must be"),
        ([(2,)], {"width": 1.5}, "width must be"),
        ([(2,)], {"storage": "float64"}, "not a texel type"),
        ([(10**7, 10**7), "ort_exact_size"], {}, "allows 268435456"),
        ([(0, 2**62, 2**62)], {}, "past the limit"),
        ([(2,)], {"width": np.array([1, 2])}, "width must be"),
    ],
)
def test_bad_input(arguments, keywords, message):
    with pytest.raises(tp.TexpackError, match=message) as raised:
        tp.plan(*arguments, **keywords)
    assert isinstance(raised.value, ValueError)


def engine_faults(*kinds):
    records = [record for path in sorted(DATA.glob("engine_faults/*")) for record in read_records(path)]
    return [record for record in records if record["kind"] in kinds]


def test_what_an_engine_makes_too_large_is_refused():
    too_large = engine_faults("oversize") + [
        record
        for record in engine_faults("refused")
        if record["layout"] == "ort_exact_size" and len(record["shape"]) < 7
    ]
    assert len(too_large) == 43
    for record in too_large:
        with pytest.raises(tp.TexpackError, match="max_texture_size"):
            tp.plan(record["shape"], layout_of(record), max_texture_size=record["max_texture_size"])


def test_the_engines_corruptions_are_not_imitated():
    corrupted = engine_faults("wrong_data")
    assert len(corrupted) == 17
    for record in corrupted:
        tensor, limit = tp.ascending(record["shape"]), record["max_texture_size"]
        texels = tp.reference.pack(tensor, layout_of(record), max_texture_size=limit).ravel()
        stream = np.trim_zeros(texels, "b").tolist()
        assert sorted(filter(None, stream)) == tensor.ravel().tolist()
        assert stream != record["texels"][: len(stream)]
