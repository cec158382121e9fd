import itertools
import json
from math import prod

import numpy as np
import pytest
from helpers import DATA, assert_same_bits, plans, run_python
from hypothesis import given, settings
from hypothesis import strategies as st

import texpack as tp
from texpack.conformance.cases import recorded as recorded_cases
from texpack.conformance.cases.recorded import layout_of, read_records
from texpack.kernels.values import special
from texpack.storage import STORAGE_NAMES

TENSOR = tp.ascending((3, 5))
TEXELS = tp.reference.pack(TENSOR)


def changed(texels, place, value):
    texels = texels.copy()
    texels[place] = value
    return texels


def kinds(report):
    return [cause.kind for cause in report.causes]


def test_a_pass():
    report = tp.check(TEXELS, TENSOR, "packed")
    assert (report.ok, bool(report), report.causes, report.mismatches) == (True, True, [], [])
    assert str(report) == "PASSED (3, 5) as packed: data right, padding clean"
    report.raise_for_failure()
    tp.assert_packed(TEXELS.tobytes(), TENSOR)


def test_the_three_verdicts():
    texels = tp.reference.pack(TENSOR, width=4)
    places = {"data": (0, 0, 0), "padding": (0, 2, 1), "spare": (1, 3, 0)}
    for name, place in places.items():
        report = tp.check(changed(texels, place, np.nan), TENSOR)
        assert {kind: getattr(report, kind).wrong for kind in places} == {
            kind: kind == name for kind in places
        }
        assert report.ok == getattr(report, name).ok == (name == "spare")
        assert "extent is 4x2, where the layout's own is 3x2" in str(report)
    assert (report.data.total, report.padding.total, report.spare.total) == (15, 9, 8)
    assert tp.check(changed(texels, places["padding"], 1), TENSOR, padding="ignore")


def test_a_mismatch_says_which_element_the_value_is():
    with pytest.raises(
        AssertionError,
        match=r"index \(1, 2\), texel \(1, 0\), lane B: got 14.0, wanted 8.0; that is element \(2, 3\)",
    ) as raised:
        tp.assert_packed(changed(TEXELS, (0, 1, 2), 14), TENSOR, "packed")
    (mismatch,) = raised.value.report.mismatches
    assert (mismatch.index, mismatch.slot, mismatch.got, mismatch.wanted, mismatch.really) == (
        (1, 2),
        (1, 0, 0, 2),
        14,
        8,
        (2, 3),
    )
    assert json.loads(json.dumps(raised.value.report.to_dict()))["mismatches"][0]["really"] == [2, 3]


def bits(number):
    return np.array(number, "u4").view("f4")


@pytest.mark.parametrize(
    ("got", "wanted", "options", "passes"),
    [
        (bits(0x7FC00001), bits(0x7FC00001), {}, True),
        (bits(0x7FC00001), np.nan, {}, False),
        (bits(0xFFC00001), np.nan, {"equal_nan": True}, True),
        (bits(0x7FC00001), np.nan, {"ulps": 1}, True),
        (np.nan, 1, {"atol": 1e30}, False),
        (-0.0, 0.0, {}, False),
        (-0.0, 0.0, {"equal_zeros": True}, True),
        (-0.0, 0.0, {"rtol": 1e-9}, True),
        (bits(0x3F800002), 1, {"ulps": 2}, True),
        (bits(0x3F800003), 1, {"ulps": 2}, False),
        (bits(0x80000001), bits(1), {"ulps": 2}, True),
        (bits(0x80000001), bits(1), {"ulps": 1}, False),
        (np.inf, bits(0x7F7FFFFF), {"ulps": 5}, False),
        (1, np.inf, {"rtol": 1}, False),
        (-np.inf, np.inf, {"rtol": 1}, False),
        (1.5, 1, {"atol": 0.5}, True),
        (1.5, 1, {"atol": 0.49}, False),
        (110, 100, {"rtol": 0.05, "atol": 5}, True),
        (110, 100, {"rtol": 0.095}, False),
    ],
)
def test_the_rules(got, wanted, options, passes):
    assert tp.check(np.array([got], "f4"), np.array(wanted, "f4"), "ort_unpacked", **options).ok == passes


def test_no_tolerance_covers_padding():
    assert kinds(tp.check(changed(TEXELS, (0, 2, 1), 1e-9), TENSOR, atol=1)) == ["dirty_padding"]


def test_a_dump_of_another_type_is_compared_by_value():
    integers = np.array([16777217, 2], "i4")
    assert tp.check([16777217.0, 2.0, 0.0, 0.0], integers)
    assert not tp.check(np.array([16777217, 2, 0, 0], "f4"), integers)
    assert "got 2.5" in str(tp.check([16777217.0, 2.5, 0.0, 0.0], integers))
    assert not tp.check([16777217, 2, 0, 0], np.array([16777216, 2], "f4"))
    assert "holds 0.5" in str(tp.check([1.0, 2, 0.5, 0], np.array([1, 2], "u1")).causes[0])
    assert not tp.check([257, 2, 0, 0], np.array([1, 2], "u1"))
    assert tp.check([1.0, 2, np.nan, 0.5], np.array([1, 2], "u1"), "tfjs_dense")


@pytest.mark.parametrize(
    "dump", [TEXELS.ravel()[:-5], TEXELS.tobytes()[:-1], b"", [], np.ones(1000, "f4"), TEXELS[:1]], ids=str
)
def test_a_dump_of_the_wrong_size_is_a_failed_report(dump):
    report = tp.check(dump, TENSOR, padding="ignore")
    assert (report.ok, kinds(report), report.data.wrong) == (False, ["wrong_size"], None)
    assert "wrong size" in report._repr_html_()


@settings(max_examples=60)
@given(plan=plans(), data=st.data())
@pytest.mark.corpus
def test_any_bits_give_a_report_and_no_warning(tmp_path, plan, data):
    stored, dumped = (np.dtype(data.draw(st.sampled_from(STORAGE_NAMES))) for _ in range(2))
    tensor = special(plan.shape, stored)
    size = data.draw(st.sampled_from([prod(plan.texels_shape), plan.size + 3]))
    for dump in (special((size,), dumped)[::-1], np.roll(tp.reference.pack(tensor, plan.layout), 1)):
        report = tp.check(dump, tensor, plan.layout, ulps=data.draw(st.sampled_from([0, 2])))
        assert str(report).startswith("PASSED" if report else "FAILED")
        assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["ok"] == report.ok
        assert "texpack" in report._repr_html_()
        assert "fit" in str(tp.identify(dump, tensor))
    report.show().save_png(tmp_path / "map.png")


def test_an_empty_tensor():
    assert tp.check(b"", np.zeros((0, 3)))
    assert kinds(tp.check([1.0], np.zeros((0, 3)))) == ["wrong_size"]


def test_a_tensor_on_the_gpu_brings_its_layout(device):
    tensor = tp.pack(TENSOR / 7, "paddle_metal", storage="float16")
    assert tp.check(tensor, TENSOR / 7)
    assert not tp.check(tensor, TENSOR)
    assert kinds(tp.check(tp.pack(TENSOR, "tfjs_dense"), TENSOR, "packed")) == ["other_layout"]


def test_what_float16_cannot_hold_is_noted():
    tensor = np.array([1e5, 1e-9, 1], "f4")
    report = tp.check(tp.reference.pack(tensor, storage="float16"), tensor, storage="float16")
    assert report.ok
    assert "1 of the expected values overflow and 1 round to zero" in str(report)


@pytest.mark.parametrize(
    "options", [{"padding": "clean"}, {"ulps": -1}, {"ulps": 0.5}, {"atol": np.nan}, {"rtol": "1"}]
)
def test_bad_options(options):
    with pytest.raises(tp.TexpackError, match=f"{next(iter(options))} must be"):
        tp.check(TEXELS, TENSOR, **options)


def check_record(record):
    dump = np.array(record["texels"], "f4").reshape(record["height"], record["width"], record["channels"])
    return tp.check(
        dump, tp.ascending(record["shape"]), layout_of(record), max_texture_size=record["max_texture_size"]
    )


def test_every_sound_recording_passes_despite_its_tail():
    records = [r for path in recorded_cases.FOLDER.glob("*.gz") for r in read_records(path) if "tail" in r]
    reports = list(map(check_record, records))
    assert (len(reports), all(reports)) == (1670, True)
    assert [report.spare.wrong > 0 for report in reports] == [record["tail"] == "dirty" for record in records]


@pytest.mark.corpus
def test_every_texture_that_the_engine_corrupts_fails_with_a_cause():
    records = [
        r for path in DATA.glob("engine_faults/*") for r in read_records(path) if r["kind"] == "wrong_data"
    ]
    reports = {(record["layout"], *record["shape"]): check_record(record) for record in records}
    assert (len(reports), any(reports.values())) == (17, False)
    rank_6 = reports["ort_packed", 3, 2, 2, 3, 2, 4].causes[0]
    assert (rank_6.kind, str(rank_6)) == (
        "axes_swapped",
        "The indices of axes 4 and 5 were exchanged, but their strides were not.",
    )
    assert "stops 12 elements short" in str(reports["ort_packed", 9, 4, 3])
    for (_, *shape), report in reports.items():
        if len(shape) >= 5 and shape != [3, 2, 1, 1, 1, 1]:  # There the engine clamps what it reads, too.
            assert "axes_swapped" in kinds(report), report


def test_it_all_works_without_gl():
    script = """
        import sys
        sys.modules["moderngl"] = None
        import texpack as tp
        x = tp.ascending((4, 4))
        dump = tp.reference.pack(x)
        print(tp.check(dump[::-1], x).causes[0].kind, tp.identify(dump, x)[0].layout)
        print("<table>" in tp.show(dump, x.shape)._repr_html_())
    """
    assert run_python("-c", script).stdout == "rows_flipped packed\nTrue\n"


def test_a_tensor_brings_its_forced_extent():
    dump = np.concatenate([TEXELS, np.full_like(TEXELS, 7)])
    assert tp.check(tp.from_texels(dump, TENSOR.shape, width=3, height=4), TENSOR).ok


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
def test_bytes_of_no_whole_values_are_the_wrong_size(kind):
    assert tp.check(kind(b"abc"), TENSOR).data.wrong is None


def test_a_reports_dict_is_a_copy():
    report = tp.check(TEXELS[::-1], TENSOR)
    report.to_dict()["data"]["ok"] = report.to_dict()["padding"]["ok"] = True
    assert not report.ok


def test_a_buffers_memory_may_have_any_shape():
    sizes = (1, 2, 3, 4, 8)
    for shape in (shape for rank in range(1, 5) for shape in itertools.product(sizes, repeat=rank)):
        tensor = tp.ascending(shape)
        for layout in ("webgpu_buffer", "tfjs_dense"):
            assert tp.check(tensor, tensor, layout), (shape, layout)
        assert_same_bits(tp.reference.unpack(tensor, shape, "webgpu_buffer"), tensor)


@pytest.mark.corpus
def test_a_dump_of_any_shape_gets_a_report():
    for shape in itertools.product((1, 2, 3), repeat=3):
        for dtype in ("f4", "f2", "u1"):
            assert not tp.check(np.full(shape, 9, dtype), tp.ascending(shape), "unpacked")
