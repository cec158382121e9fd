"""What the default sweep reaches, what it says of that, and the causes that it finds."""

import io
import shutil
import sys
import traceback

import numpy as np
import pytest
from corpus import AWKWARD, TWINS, WRONG
from corpus.ops import by_element, by_texel
from corpus.reductions import LAYER_NORM, ROW, X, layer_norm

import texpack as tp
from texpack._support import progress

A, AB = {"a": "packed"}, {"a": "packed", "b": "packed"}
COPY = "vec4 compute(ivec3 texel) { return fetch_a(texel); }"
ROW_SUM = by_element(f"float s = 0.0; {ROW} s += {X}; return s;")
KERNELS = {kernel.name: kernel for kernel in (*WRONG, *TWINS, *AWKWARD)}


def kinds(report):
    return [cause.kind for cause in report.causes]


@pytest.fixture
def llvmpipe(device):
    if not device.renderer.startswith("llvmpipe"):
        pytest.skip("needs llvmpipe's limit on loops, or its mediump")


@pytest.mark.parametrize(
    ("name", "shape", "causes", "text"),
    [
        ("row sum: 64 terms at most", (1, 65), ["tail_dropped"], "it fails at (1, 65), and (1, 64) passes"),
        ("tiled matmul: an empty last tile", (1, 16), ["tail_dropped"], "the last 16 indices"),
        ("copy: an index in 16 bits", (65537,), ["index_rounded"], "(65536,) passes"),
        ("blocks: as if never refolded", (1, 65), ["reads_outside"], "where textures refold"),
        ("sigmoid: exp over exp", (), ["non_finite", "large_values"], "about 88.7"),
        ("round: halves go up", (), ["special_values"], "for halves"),
        ("argmax: the last of equals", None, ["special_values"], "for ties"),
        ("where: always the first", None, ["special_values"], "for zeros"),
        ("integer product: through float", None, ["large_values"], "large values"),
        ("detections: the score's sign", (1, 5), ["scaled"], "index 4"),
        (
            "buffer clamp: no bound",
            None,
            ["writes_outside"],
            "writes outside `b`"
            if shutil.which("glslangValidator") and shutil.which("spirv-dis")
            else "past the end",
        ),
        ("group sum: the last tile reads past the end", (1,), ["reads_outside"], 'outside="zero"'),
        ("difference: fetches outside", (1, 1), ["reads_outside"], 'outside="zero"'),
        ("row maximum: starts at 0", (1, 1), ["clamped"], "below 0"),
        ("dequantise: unsigned arithmetic", (), ["wrapped"], "wrapped around"),
        ("batched matmul: always the first b", (2, 1, 1), ["input_axis_ignored"], "axis 0 of b"),
        ("convolution: a transposed filter", None, ["input_axes_permuted"], "(0, 2, 1, 3)"),
        ("layer norm: another epsilon", None, [], "The largest relative error"),
        ("pool with indices: the last of equals", None, ["special_values"], "is wrong is place"),
    ],
)
@pytest.mark.sampled(1)
def test_a_fault_is_shrunk_explained_and_replayed(device, name, shape, causes, text):
    report = KERNELS[name].check()
    assert sorted(set(kinds(report))) == sorted(causes), report
    assert text in str(report)
    assert shape in (None, next(iter(report.shapes.values())))
    assert not tp.replay(report.replay_file)
    assert tp.replay(report.replay_file, source=KERNELS[name].op.source)


def test_quick_is_the_first_stage_under_the_same_rules(device):
    report = KERNELS["row sum: 64 terms at most"].check(effort="quick")
    assert 'effort="quick"' in report.notes[-1]
    assert not KERNELS["difference: fetches outside"].check(effort="quick", shrink=False)


def test_thorough_goes_further(device):
    source = by_element("return shape_a(0) / 5 / 3 / 3 / 7 == 26 ? 0.0 : get_a(I(0));")
    assert tp.check_kernel(source, np.copy, A, shapes="n")
    assert not tp.check_kernel(source, np.copy, A, shapes="n", effort="thorough", shrink=False)


def test_lists_and_values_run_as_given(device):
    seen = []
    report = tp.check_kernel(
        COPY,
        lambda a: seen.append(a) or a,
        A,
        shapes=[(2, 3), (70,)],
        values=lambda r, shape: r.uniform(1, 2, shape),
    )
    assert (report.cases, {a.shape for a in seen}) == (2, {(2, 3), (70,)})
    assert all(1 <= a.min() <= a.max() <= 2 for a in seen)


def test_a_sweep_is_repeatable(device):
    runs = [[], []]
    for seen in runs:
        tp.check_kernel(ROW_SUM, lambda a, seen=seen: seen.append(a.tobytes()) or a.sum(1), A, shapes="h w")
    assert runs[0] == runs[1]


def test_a_costly_reference_is_never_given_a_huge_case(device):
    sizes = []
    source = KERNELS["outer difference"].source
    report = tp.check_kernel(source, lambda a: sizes.append(a.size) or a[:, None] - a, A, shapes="n")
    assert (report.ok, 256 < max(sizes) < 2300, "over the budget" in str(report)) == (True, True, True)


def test_the_drivers_limit_on_loops_is_no_failure_and_no_pass(llvmpipe):
    report = KERNELS["a maximum in quadratic time"].check()
    assert (report.ok, "65,535 turns" in str(report)) == (True, True)
    assert kinds(KERNELS["a maximum in quadratic time"].check(shapes=[(1, 400)], shrink=False)) == [
        "loop_limit"
    ]


def test_one_large_value_does_not_loosen_a_small_one(device):
    def values(random, shape):
        return random.uniform(1, 2, shape) * [1e4, 1e4, 1e4, 1e-3]

    source = by_element("return get_a(I(0), I(1)) * (I(1) == 3 ? 1.001 : 1.0);")
    assert not tp.check_kernel(source, np.copy, A, shapes=[(9, 4)], values=values)


def test_values_that_stand_on_a_jump_are_judged(device):
    halves = {"values": lambda random, shape: random.integers(-9, 9, shape) + 0.5, "shapes": [(4, 5)]}
    assert tp.check_kernel(by_texel("r = roundEven(a);"), np.round, A, **halves)
    assert not tp.check_kernel(by_texel("r = floor(a + 0.5);"), np.round, A, **halves)


def test_zeros_alone_give_no_cause_but_the_size_of_the_values(device):
    source = LAYER_NORM.replace("variance += d * d", "variance += d * d > 65504.0 ? 1e38 : d * d")
    row = {"values": lambda random, shape: np.resize([800.0, 1, 2, 3, 5], shape), "shapes": [(2, 5)]}
    assert kinds(tp.check_kernel(source, layer_norm, A, storage="float16", **row)) == ["large_values"]


@pytest.mark.parametrize(
    ("index", "kind"),
    [
        ("I(0), I(1) / 2", "input_index_scaled"),
        ("I(0), 2 * I(1)", "input_index_scaled"),
        ("I(1), I(0)", "input_axes_permuted"),
    ],
)
def test_an_input_that_is_misread(device, index, kind):
    source = by_element(f"return get_a(I(0), I(1)) * get_b({index});")
    report = tp.check_kernel(source, np.multiply, AB, shapes=[(6, 6)], shrink=False)
    assert [cause.details["input"] for cause in report.causes if cause.kind == kind] == ["b"]


def test_a_variable_that_is_not_initialised(device):
    source = (
        "vec4 compute(ivec3 t) { vec4 s; for (int n = 0; n < shape_a(9); n++) s += fetch_a(t); return s; }"
    )
    assert kinds(tp.check_kernel(source, np.copy, A, shapes=[(4, 4)])) == ["uninitialised"]


def test_mediump_is_tried_at_half_precision(llvmpipe):
    report = KERNELS["hypot: squares in mediump"].check(shapes="n")
    assert ("as on phones" in str(report), "mediump" in kinds(report)) == (True, True)
    assert "mediump variables at half precision" in str(KERNELS["mediump sigmoid"].check(shapes="n"))


def test_a_pass_states_its_reach(device):
    layout = "1 c h w -> c/4 | h | w | c%4"
    text = str(tp.check_kernel(COPY, np.copy, {"a": layout}, layout, shapes="n c h w"))
    assert ("n up to 1, c up to" in text, "Not tried: n past 1, which" in text, "rtol=1e-05" in text) == (
        True,
    ) * 3


def test_a_pass_warns_when_it_means_little(device):
    (warning,) = tp.check_kernel(COPY, lambda a, b: a, AB, shapes="n").warnings
    assert "Input b never mattered" in warning
    assert "a constant" in str(tp.check_kernel(by_texel("r = vec4(1);"), np.ones_like, A, shapes="n"))
    assert KERNELS["where"].check(shapes="n").warnings == []
    with pytest.raises(tp.TexpackError, match="nowhere finite"):
        tp.check_kernel(COPY, lambda a: a * np.nan, A, shapes="n")


@pytest.mark.corpus
def test_parameters(device):
    source, reference = by_texel("r = a * float(gain) + shift;"), lambda a, gain, shift: a * gain + shift
    params = {"gain": [1, 2], "shift": [0.0, 0.5]}
    assert tp.check_kernel(source, reference, A, shapes="n", params=params)
    report = tp.check_kernel(source.replace("+ shift", "+ shift * float(gain)"), reference, A, params=params)
    assert "with gain=2, shift=0.5" in str(report).splitlines()[0]
    written = tp.check_kernel(
        lambda a, output, op: by_texel(f"r = {op}(a);"),
        lambda a, op: getattr(np, op)(a),
        A,
        shapes="n",
        params={"op": ["abs", "sign"]},
    )
    assert written.ok


def test_several_outputs_from_accessors(device):
    source = COPY.replace("compute", "compute_p") + COPY.replace("compute", "compute_q").replace(
        "fetch", "-fetch"
    )
    outputs = {"p": "packed", "q": "packed"}
    assert tp.check_kernel(source, lambda a: (a, -a), A, outputs, shapes="n")
    assert "The output that is wrong is q" in str(
        tp.check_kernel(source, lambda a: (a, a), A, outputs, shapes="n")
    )


def test_an_extent_for_each_input(device):
    source = by_element("return get_a(I(0), I(1));")
    assert tp.check_kernel(source, np.copy, A, shapes="h w", extents={"a": (3, None)})
    assert not tp.check_kernel(COPY, np.copy, A, shapes="h w", extents={"a": lambda shape: (3, None)})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"source": by_element("return max(get_a());")}, r"does not compile.*\n.*max"),
        ({"reference": lambda a: undefined}, "NameError"),  # noqa: F821
        ({"source": b"\x03\x02\x23\x07" * 100_000}, "is SPIR-V"),
        ({"shapes": [(30000, 30000)]}, "900,000,000 elements, and the limit"),
        ({"params": {"gain": 2}}, "a list of values"),
        ({"effort": "great"}, "effort must be"),
        ({"in_place": "b"}, "in_place= names 'b'"),
        ({"in_place": "a"}, "Only a compute shader"),
        ({"extents": {"a": 3}}, r"is \(width, height\)"),
    ],
)
def test_an_error_is_short_and_names_the_real_cause(device, options, message):
    with pytest.raises(tp.TexpackError, match=message) as raised:
        tp.check_kernel(**{"source": COPY, "reference": np.copy, "inputs": A, **options})
    assert len(str(raised.value)) < 500
    assert "pass shapes=" not in str(raised.value)
    assert [frame.name for frame in traceback.extract_tb(raised.tb)][1:] == ["check_kernel"]


def test_assert_kernel(device):
    assert tp.assert_kernel(COPY, np.copy, A, shapes=[(2,)]).ok
    with pytest.raises(AssertionError, match="FAILED at"):
        tp.assert_kernel(COPY, np.negative, A, shapes=[(2,)])


def test_a_pass_is_one_line_in_jupyter(device):
    html = tp.check_kernel(COPY, np.copy, A, shapes=[(2,)])._repr_html_()
    assert (html.startswith("<details><summary>PASSED 1 shape on"), len(html) < 1000) == (True, True)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_long_sweep_shows_a_bar_to_a_person(device, monkeypatch, is_terminal):
    stream = type("Stream", (io.StringIO,), {"isatty": lambda _: is_terminal})()
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "PATIENCE_SECONDS", 0)
    assert tp.check_kernel(COPY, np.copy, A, shapes="n")
    assert ("Checking" in stream.getvalue()) == is_terminal


def test_a_refusal_skips_an_added_case_and_a_mistake_does_not(device):
    def short(array):
        assert array.size < 100
        return array

    skipped = tp.check_kernel(COPY, short, A, shapes="n")
    assert (skipped.ok, "The reference raised AssertionError" in skipped.notes[-1]) == (True, True)
    with pytest.raises(tp.TexpackError, match="uniforms= raised AssertionError"):
        tp.check_kernel(COPY, np.copy, A, shapes="n", uniforms=lambda a, _: short(a) and {})
    with pytest.raises(tp.TexpackError, match="does not compile"):
        tp.check_kernel(lambda a, _: COPY + "?" * (a.size > 100), np.copy, A, shapes="n")
