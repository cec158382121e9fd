import itertools

import numpy as np
import pytest

import texpack as tp

A = {"a": "packed"}


def through_numpy(function):
    def op(texels, plans):
        tensor = tp.reference.unpack(
            texels["a"], plans["a"].shape, width=plans["a"].width, height=plans["a"].height
        )
        return tp.reference.pack(function(tensor), max_texture_size=plans["output"].max_texture_size)

    return op


def test_an_op_gets_the_sweep_the_shrinking_and_the_causes():
    assert tp.check_op(through_numpy(lambda a: a.sum(1)), lambda a: a.sum(1), A, shapes="h w")
    short = through_numpy(lambda a: a[:, :64].sum(1))
    report = tp.check_op(short, lambda a: a.sum(1), A, shapes="h w")
    assert (report.shapes, report.causes[0].kind) == ({"a": (1, 65)}, "tail_dropped")
    assert "Nothing was run" in str(tp.replay(report.replay_file))
    assert not tp.replay(report.replay_file, op=short)
    assert tp.replay(report.replay_file, op=through_numpy(lambda a: a.sum(1)))


def test_spare_slots_are_poisoned():
    report = tp.check_op(
        lambda t, _: t["a"].sum(-1, keepdims=True).repeat(4, -1), np.copy, {"a": "unpacked"}, "unpacked"
    )
    assert report.causes[0].kind == "reads_spare"


def test_parameters_and_several_outputs():
    def op(texels, plans, gain):
        return {"p": texels["a"], "q": gain * texels["a"]}

    options = {"output": {"p": "packed", "q": "packed"}, "shapes": "n", "params": {"gain": [1, 3]}}
    assert tp.check_op(op, lambda a, gain: (a, gain * a), A, **options)
    assert not tp.check_op(op, lambda a: (a, a), A, **options)


COUNTER = itertools.count(1)


@pytest.mark.parametrize(
    ("op", "kind"),
    [
        (lambda texels, plans: 1 / 0, "raised"),
        (lambda texels, plans: None, "garbled_reply"),
        (lambda texels, plans: np.zeros(3, "f4"), "wrong_size"),
        (lambda texels, plans: texels["a"] * (1 + next(COUNTER)), "not_repeatable"),
    ],
)
def test_accidents(op, kind):
    assert tp.check_op(op, np.copy, A, shapes=[(4, 4)], shrink=False).causes[0].kind == kind


def test_an_op_must_take_both_arguments():
    with pytest.raises(tp.TexpackError, match=r"called as op\(texels, plans\)"):
        tp.check_op(lambda texels: texels, np.copy, A)
