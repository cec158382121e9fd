from itertools import pairwise

import numpy as np
import pytest
from helpers import assert_same_bits
from hypothesis import given, settings
from hypothesis import strategies as st

import texpack as tp
from texpack.conformance import runner, suite
from texpack.layouts import registry

NC4HW4 = "n c h w -> n c/4 | h | w | c%4"


@pytest.fixture(autouse=True)
def fresh_registry(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})


@pytest.mark.parametrize(
    ("pattern", "shape", "texels"),
    [
        ("h w -> h | w/4 | w%4", (2, 2), [[[1, 2, 0, 0]], [[3, 4, 0, 0]]]),
        ("h w -> | w | h/2 | h%2", (3, 2), [[[1, 3], [5, 0]], [[2, 4], [6, 0]]]),
        ("... c -> c/2 | | ... | c%2", (2, 1, 3), [[[[1, 2], [4, 5]]], [[[3, 0], [6, 0]]]]),
        ("a b -> | (b a)/4 | (b a)%4", (2, 3), [[[1, 4, 2, 5], [3, 6, 0, 0]]]),
        ("i -> i%2 | i/4 | i/2%2", (5,), [[[1, 3], [5, 0]], [[2, 4], [0, 0]]]),
        ("i -> i%4/2 | i/4 | i%2", (5,), [[[1, 2], [5, 0]], [[3, 4], [0, 0]]]),
        ("i -> i/2 | i%2", (5,), [[[1, 2], [3, 4], [5, 0]]]),
        ("h c -> h | | c @BGR", (1, 3), [[[3, 2, 1, 0]]]),
        ("1 w -> | w | @A", (1, 2), [[[0, 0, 0, 1], [0, 0, 0, 2]]]),
        ("-> | |", (), [[[1]]]),
        ("\trow  col->row|col/2|\ncol%2 ", (1, 2), [[[1, 2]]]),
    ],
)
def test_the_grammar(device, pattern, shape, texels):
    tensor = tp.ascending(shape)
    assert tp.reference.pack(tensor, pattern).tolist() == tp.pack(tensor, pattern).texels().tolist() == texels
    assert_same_bits(tp.unpack(np.array(texels, "f4"), shape, pattern), tensor)


@pytest.mark.parametrize(
    ("marked", "problem"),
    [
        ("^n c/4 | h | w | c%4", "write '->'"),
        ("a ^a -> a |", "named twice"),
        ("a^, b -> a | b", "expected an axis name"),
        ("a... ^b... -> a | b", "only one axis"),
        ("a b c d e f g h ^i -> a |", "at most 8 axes"),
        ("a ^b -> a |", "'b' has no place"),
        ("a -> a | ^z", "'z' is not one of the axes"),
        ("a -> ^a/4 |", "'a%4' is missing"),
        ("a -> | ^a%4", "'a/4' is missing"),
        ("a -> ^a/8 | a%4", "'a/4%2' is missing"),
        ("a -> ^a/2 | a%4", "overlaps"),
        ("a -> a | ^a", "overlaps"),
        ("a -> a/^0 | a%4", "whole number from 1"),
        ("a -> a/^x | a%4", "whole number from 1"),
        ("a -> a/4 a%4/^3 |", "must divide"),
        ("a -> a/8 | ^a%8", "at most 4 lanes"),
        ("a -> a | | | ^|", "at most four fields"),
        ("a -> a^", "expected 'layer | y | x | lane'"),
        ("a b -> (a b ^| a", "or ')'"),
        ("a b -> (a b)/4 | ^(b a)%4", "same group"),
        ("a -> a/2 | a%2 @^RR", "different letters"),
        ("a -> a/2 | a%2 @^RGB", "has 2 lanes"),
        ("a -> a/2 | a%2 @RG ^a", "expected the end"),
    ],
)
def test_an_error_points_at_the_place(marked, problem):
    with pytest.raises(tp.TexpackError) as raised:
        tp.layout(marked.replace("^", ""))
    message, text, pointer = str(raised.value).splitlines()
    assert problem in message
    assert (text, pointer.index("^")) == ("  " + marked.replace("^", ""), 2 + marked.index("^"))


@settings(max_examples=500)
@given(
    st.lists(st.sampled_from([*"ab|()/%@1248 R\N{SUPERSCRIPT TWO}", "...", "->", " a", " b"]), max_size=16)
)
def test_any_text_is_a_layout_or_a_clear_error(pieces):
    try:
        layout = tp.layout("a b -> " + "".join(pieces))
    except tp.TexpackError as error:
        assert "^" in str(error)
    else:
        assert layout.axes == ("a", "b")


@st.composite
def patterns(draw):
    """Three axes, grouped and cut at random, with the pieces dealt to the fields."""
    a, b, c = draw(st.permutations("abc"))
    terms = []
    for group in draw(st.sampled_from([[a, b, c], [f"({a} {b})", c], [f"({a} {b} {c})"]])):
        cuts = [1, *draw(st.sampled_from([[], [2], [3], [4], [2, 6], [2, 4]]))]
        terms += [f"{group}/{low}%{high // low}" for low, high in pairwise(cuts)] + [f"{group}/{cuts[-1]}"]
    terms = draw(st.permutations(terms))
    lane = next((term for term in terms if "%" in term), "")
    terms = [term for term in terms if term != lane]
    first, second = sorted(draw(st.tuples(*[st.integers(0, len(terms))] * 2)))
    fields = (terms[:first], terms[first:second], terms[second:], [lane])
    return "a b c -> " + " | ".join(map(" ".join, fields))


@given(pattern=patterns(), shape=st.tuples(*[st.integers(1, 6)] * 3))
def test_any_pattern_gets_shaders_and_a_reference(device, pattern, shape):
    tensor = tp.ascending(shape)
    texels = tp.reference.pack(tensor, pattern)
    assert sorted(texels[texels != 0]) == tensor.ravel().tolist()
    assert_same_bits(tp.pack(tensor, pattern).texels(), texels)
    assert_same_bits(tp.unpack(texels, shape, pattern), tensor)
    assert_same_bits(tp.reference.unpack(texels, shape, pattern), tensor)


def test_a_registered_layout_gets_conformance(own_device):
    mine = tp.register_layout("mine", NC4HW4, is_3d=True)
    assert (tp.layout("mine"), tp.layout_names()[-1], mine.axes) == (mine, "mine", ("n", "c", "h", "w"))
    results = [runner.run_case(case, own_device) for case in suite.build(["mine"])]
    not_passed = [result for result in results if result.outcome != "passed"]
    assert len(not_passed) < 10
    assert all(result.outcome == "skipped" and "allows" in result.message for result in not_passed)
    assert {"mine/2x5x3x7/to(packed)", "packed/2x5x3x7/to(mine)"} < {result.case.name for result in results}


@pytest.mark.parametrize(
    "pattern", ["h w c -> h | w | c @RGBA", "1 h w -> h | w/4 | w%4", "... 1 c -> ... | c |"]
)
def test_a_pattern_with_fixed_sizes_gets_every_kind_of_case(pattern):
    names = [case.name for case in suite.build([pattern])]
    assert len(names) > 100
    assert all(any(part in name for name in names) for part in ("/to(packed)", "/index(", "/int8"))


def test_registering():
    assert tp.register_layout("mine", NC4HW4) == tp.register_layout("mine", NC4HW4)
    assert tp.plan((1, 5, 2, 3), "mine").layers == 2
    for call, message in [
        (lambda: tp.register_layout("mine", "i -> i |"), "replace=True"),
        (lambda: tp.register_layout("packed", NC4HW4), "built-in"),
        (lambda: tp.register_layout("my layout", NC4HW4), "letters, digits"),
        (lambda: tp.register_layout("flat", "i -> i |", is_3d=True), "has none"),
        (lambda: tp.layout("mine", block=4), "takes none"),
        (lambda: tp.plan((2, 3), "mine"), "takes rank 4"),
        (lambda: tp.layout("a -> " + "a " * 10**6), "may have 400 characters"),
    ]:
        with pytest.raises(tp.TexpackError, match=message):
            call()
    tp.register_layout("mine", "n c h w -> n c | h | w |", replace=True)
    assert tp.plan((1, 5, 2, 3), "mine").layers == 5
