import random

import numpy as np
import pytest

import texpack as tp

pack = tp.reference.pack


def dump_of(shape, layout):
    return pack(tp.ascending(shape), layout, max_texture_size=1 << 30)


def infer(shape, layout):
    return tp.infer_layout(dump_of(shape, layout), tp.ascending(shape))


def assert_predicts(inferred, layout, shape):
    got, wanted = dump_of(shape, inferred.pattern), dump_of(shape, layout)
    if tp.layout(layout).kind == "buffer":  # No dump tells the padding at its very end from its spare tail.
        got, wanted = np.trim_zeros(got.ravel(), "b"), np.trim_zeros(wanted.ravel(), "b")
    np.testing.assert_array_equal(got.squeeze(), wanted.squeeze(), f"{layout}\n{inferred!r}")


def random_pattern(rng):
    """Any order, merged axes, blocks of any size, and middle digits. The lanes hold the lowest digits."""
    axes = list("nchw"[: rng.randint(1, 4)])
    left = " ".join(axes)
    rng.shuffle(axes)
    if len(axes) > 1 and rng.random() < 0.3:
        axes[:2] = [f"({axes[0]} {axes[1]})"]
    lanes = rng.choice([[4], [4], [4], [2, 2], [2], [3], []])[: len(axes)]
    terms, lane_terms = [], []
    for number, name in enumerate(axes):
        blocks = lanes[number : number + 1] or ([rng.choice([2, 3, 4, 8])] if name[0] == "(" else [])
        blocks += [rng.choice([2, 3, 4, 5])] if rng.random() < 0.35 else []
        divisor = 1
        for place, block in enumerate(blocks):
            (lane_terms if place == 0 and number < len(lanes) else terms).append(f"{name}/{divisor}%{block}")
            divisor *= block
        terms.append(f"{name}/{divisor}")
    rng.shuffle(terms)
    cuts = sorted(rng.randint(0, len(terms)) for _ in range(rng.choice([0, 1, 1, 2])))
    fields = [" ".join(terms[start:stop]) for start, stop in zip([0, *cuts], [*cuts, None], strict=True)]
    return f"{left} -> {' | '.join([*fields, ' '.join(lane_terms)])}", len(left.split())


@pytest.mark.parametrize("seed", range(40))
def test_a_random_pattern_is_found_and_predicts_a_second_shape(seed):
    rng = random.Random(seed)
    pattern, rank = random_pattern(rng)
    shape = tuple(rng.randint(1, 9) for _ in range(rank))
    for _ in range(5):
        inferred = infer(shape, pattern)
        assert inferred is not None, (pattern, shape)
        assert_predicts(inferred, pattern, shape)
        if not inferred.unsettled:
            break
        shape = inferred.settling_shape
    assert not inferred.unsettled, (pattern, shape)
    assert_predicts(inferred, pattern, tuple(rng.randint(1, 14) for _ in range(rank)))


@pytest.mark.parametrize(
    "layout",
    [
        name
        for name in tp.layout_names()
        if name.startswith(("tflite", "mnn", "paddle", "executorch", "ncnn"))
    ],
)
def test_engines_layouts_are_found(layout):
    first, second = (7, 11, 7, 13), (3, 5, 6, 9)
    if layout in (
        "mnn_opengl_3d",
        "tflite_single_texture_2d",
    ):  # They hold one item, or one texel of channels.
        first, second = (1, 11, 7, 3), (1, 5, 6, 3)
    if layout == "ncnn_pack8":  # Seven channels are one block.
        first = (19, 11, 7, 13)
    assert_predicts(infer(first, layout), layout, second)


@pytest.mark.parametrize(
    "pattern", ["a b c -> a | b | c @BGR", "a b c -> a b | c | @R", "a b c -> c | a b | @A"]
)
def test_named_lanes(pattern):
    assert infer((5, 7, 3), pattern).pattern == pattern


@pytest.mark.parametrize("noise", [0, 1e-6, 3e-4])
def test_real_values_with_noise(noise):
    pattern, rng = "a b c -> c/8 a | b c/4%2 | c%4", np.random.default_rng(0)
    tensor = rng.normal(size=(7, 5, 19)).astype("f4")
    inferred = tp.infer_layout(
        pack((tensor * (1 + noise * rng.normal(size=tensor.shape))).astype("f4"), pattern), tensor
    )
    assert (inferred.pattern, "rounding noise" in inferred.evidence) == (pattern, bool(noise))


def test_a_flat_dump_says_that_it_has_no_rows():
    inferred = tp.infer_layout(
        dump_of((7, 11, 13), "c h w -> c/4 | h | w | c%4").ravel(), tp.ascending((7, 11, 13))
    )
    assert inferred.pattern == "a b c -> a/4 b c | a%4"
    assert "flat" in repr(inferred)


def test_a_stream_that_was_folded_again():
    tensor = tp.ascending((7, 9, 11))
    inferred = tp.infer_layout(pack(tensor, "packed", width=17), tensor)
    assert (inferred.pattern, "folded at width 17" in repr(inferred)) == (
        "a b c -> a b/2 c/2 | b%2 c%2",
        True,
    )


def test_what_a_shape_leaves_open():
    inferred = infer((1, 7, 11, 3), "tflite_phwc4")
    assert inferred.unsettled == ("where a or d/4 goes, as it is always 0 in this shape",)
    assert infer(inferred.settling_shape, "tflite_phwc4").unsettled == ()


def test_one_wrong_value_anywhere_leaves_no_pattern():
    tensor = tp.ascending((40, 50, 30))
    dump = pack(tensor, "a b c -> c/4 | a | b | c%4")
    dump[3, 17, 29, 1] += 1
    assert tp.infer_layout(dump, tensor) is None


@pytest.mark.parametrize("tensor", [np.ones((6, 8), "f4"), tp.ascending((6, 8)) % 2, np.zeros((0, 3), "f4")])
def test_values_that_are_not_distinct_give_none(tensor):
    assert tp.infer_layout(pack(tensor), tensor) is None


def test_shuffled_or_short_dumps_give_none():
    tensor = tp.ascending((6, 7, 8))
    assert tp.infer_layout(np.random.default_rng(0).permutation(tensor.ravel()), tensor) is None
    assert tp.infer_layout(tensor.ravel()[:-1], tensor) is None
