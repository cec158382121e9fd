from itertools import product
from math import prod

from hypothesis import given
from hypothesis import strategies as st

from texpack.failures.shrinking import Shrinker, bulk


def shrink(cases, fails, seconds=60):
    return Shrinker(cases, seconds).shrink(cases[-1], fails)


@given(st.sets(st.tuples(st.integers(1, 9), st.integers(1, 8))))
def test_the_result_is_the_smallest_of_any_set_of_small_shapes(failing):
    failing = {(shape,) for shape in failing | {(9, 8)}}
    assert shrink([((9, 8),)], failing.__contains__) == min(failing, key=bulk)


def test_large_shapes_shrink_to_the_threshold_in_few_steps():
    tried = []
    result = shrink([((7, 3000, 900),)], lambda case: tried.append(case) or case[0][1] > 2048)
    assert (result, len(tried) < 5000) == (((1, 2049, 1),), True)


def test_axes_are_dropped_only_to_ranks_that_were_given():
    cases = [((2, 3),), ((3, 500),), ((2, 3, 5, 7),), ((3, 2, 4, 400),)]
    assert shrink(cases, lambda case: case[0][-1] >= 300) == ((1, 300),)


def test_equal_sizes_stay_equal_and_common_factors_stay():
    tried = []
    cases = [((m, k), (k, n)) for m, k, n in product((3, 5), (8, 12), (2, 7))]
    assert shrink(cases, lambda case: tried.append(case) or prod(case[0]) > 9) == ((3, 4), (4, 1))
    assert all(a[1] == b[0] and a[1] % 4 == 0 for a, b in tried)


def test_without_time_nothing_is_tried():
    assert shrink([((9, 8),)], lambda case: True, seconds=-1) == ((9, 8),)
