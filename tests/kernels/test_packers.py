import numpy as np
import pytest

import texpack as tp


def right(array, plan):
    return tp.reference.pack(array, plan.layout, max_texture_size=plan.max_texture_size)


@pytest.mark.parametrize("layout", tp.layout_names())
def test_the_reference_passes(layout):
    report = tp.check_packer(right, layout, max_texture_size=64)
    assert (report.ok, report.cases > 50) == (True, True)


def test_any_form_of_dump_will_do(device):
    for packer in (
        lambda a, p: right(a, p).tobytes(),
        lambda a, p: right(a, p).ravel().tolist(),
        lambda a, p: tp.pack(a),
    ):
        assert tp.check_packer(packer, shapes=[(), (3, 5), (0, 2)])


@pytest.mark.parametrize(
    ("packer", "smallest", "kind"),
    [
        (lambda a, p: right(a, p)[::-1], (2, 1, 1), "rows_flipped"),
        (lambda a, p: right(a, p)[..., [0, 2, 1, 3]], (2,), "lanes_swapped"),
        (lambda a, p: right(a.astype(np.float16), p), (), "half_precision"),
        (lambda a, p: right(a, p) + (right(a, p) == 0), (), "dirty_padding"),
        (lambda a, p: right(a, p)[:, :20], (41,), "wrong_size"),
        (lambda a, p: right(a, p) if a.ndim < 3 else a[9, 9, 9], (1, 1, 1), "raised"),
        (lambda a, p: None, (), "garbled_reply"),
    ],
)
def test_a_wrong_packer_is_shrunk_and_explained(packer, smallest, kind):
    report = tp.check_packer(packer, "packed")
    assert (report.ok, report.shapes["array"], report.causes[0].kind) == (False, smallest, kind)
    assert report.to_dict()["failed"] == report.failed > 0


def test_a_cause_that_shows_only_in_a_larger_case_is_still_given():
    def transposing(array, plan):
        return right(array.T.reshape(array.shape), plan)

    assert "axes_swapped" in [cause.kind for cause in tp.check_packer(transposing, shapes="n n").causes]


def test_edge_shapes():
    assert {len(shape) for shape in tp.edge_shapes("tflite_phwc4")} == {4}
    assert tp.edge_shapes(ranks=[0]) == [()]
    with pytest.raises(tp.TexpackError, match="no edge-case shape of rank 2"):
        tp.edge_shapes("tflite_phwc4", ranks=2)


def test_the_shape_of_the_result():
    assert tp.check_packer(lambda a, p: right(a, p).reshape(p.height, p.width, 2, 2)).notes == []
    report = tp.check_packer(lambda a, p: right(a, p).reshape(p.width, p.height, 4))
    assert "the packer's texture is 1x2, and the layout's 2x1" in str(
        report
    ) or "is 2x1, and the layout's 1x2" in str(report)


def test_integers_that_pass_through_float32():
    assert not tp.check_packer(lambda a, p: right(a.astype(np.float32), p), storage="int32")


def test_a_packer_that_takes_no_plan():
    with pytest.raises(tp.TexpackError, match="must take both"):
        tp.check_packer(lambda array: array)
