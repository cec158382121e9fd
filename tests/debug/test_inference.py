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
    np.testing.assert_array_equal(got, wanted, f"{layout}\n{inferred!r}")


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


@pytest.mark.parametrize("seed", range(60))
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
