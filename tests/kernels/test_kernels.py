"""check_kernel with texpack's accessors."""

import numpy as np
import pytest

import texpack as tp
from texpack.backends.isolation import IsolatedRunner

A, AB = {"a": "packed"}, {"a": "packed", "b": "packed"}
COPY = "vec4 compute(ivec3 texel) { return fetch_a(texel); }"
BY_ELEMENT = """
vec4 compute(ivec3 texel) {
    vec4 result;
    for (int lane = 0; lane < 4; lane++) result[lane] = valid(texel)[lane] ? %s : 0.0;
    return result;
}"""
FEW = [(1, 1), (2, 4), (3, 5), (4, 7)]


def same(a):
    return a


def kinds(report):
    return [cause.kind for cause in report.causes]


def test_the_default_shapes(device):
    seen = []
    report = tp.check_kernel(COPY, lambda a: seen.append(a) or a, A, effort="quick")
    assert (report.ok, report.cases, report.failed, report.renderer) == (
        True,
        len(tp.edge_shapes()),
        0,
        device.renderer,
    )
    assert isinstance(report, tp.Report)
    assert {a.ndim for a in seen} == set(range(7))
    assert {a.shape[-1] for a in seen if a.ndim} >= {41, 47, 55, 61}
    first = {a.shape: a for a in reversed(seen)}.values()
    assert all(a.all() and np.unique(a).size == a.size for a in first)
    assert "rtol=1e-05" in str(report)


@pytest.mark.parametrize(
    "layout", [*tp.layout_names(), "tfjs_import(channels='AG')", "in out -> out%2 | in | out/2"]
)
@pytest.mark.sampled(1)
def test_the_accessors_of_every_layout(device, layout):
    """An input of each layout feeds `unpacked`, and the reverse, so that the two sides share no fault."""
    shapes = [shape for shape in tp.edge_shapes(layout) if len(shape) in (0, 2, 4, 6)][::7]
    source = BY_ELEMENT % "element_a(element_of(texel, lane))"
    for given, output in ((layout, "unpacked"), ("unpacked", layout)):
        tp.check_kernel(
            source, same, {"a": given}, output, shapes=shapes, atol=0, poison_padding=True
        ).raise_for_failure()


@pytest.mark.parametrize("layout", ["packed", "tflite_phwc4", "paddle_metal", "mnn_nc4hw4"])
@pytest.mark.sampled(1)
def test_coordinates(device, layout):
    index = ", ".join(f"index_of(texel, lane, {axis})" for axis in (3, 2, -3, 0))
    source = (
        BY_ELEMENT % f"get_a({index}) + float(shape_a(0) + 10 * shape_a(-1) + 100 * shape_output(0) + RANK)"
    )
    report = tp.check_kernel(
        source, lambda a: a.T + a.shape[0] + 110 * a.shape[-1] + 4, {"a": layout}, layout, shapes="n c h w"
    )
    assert (report.ok, report.cases > 100) == (True, True)


def test_one_compile_serves_every_shape_of_a_rank(device, monkeypatch):
    compiled, compile_ = [], IsolatedRunner.compile
    monkeypatch.setattr(
        IsolatedRunner, "compile", lambda *arguments: compiled.append(1) or compile_(*arguments)
    )
    assert tp.check_kernel(COPY, same, A)
    assert len(compiled) == 1
    assert tp.check_kernel(BY_ELEMENT % "float(RANK_a)", lambda a: np.full_like(a, a.ndim), A)
    assert len(compiled) == 1 + 7


def test_spare_slots_are_poisoned(device):
    source = "vec4 compute(ivec3 texel) { return vec4(dot(fetch_a(texel), vec4(1))); }"
    report = tp.check_kernel(source, same, {"a": "unpacked"}, "unpacked", shapes=FEW)
    assert (kinds(report), report.causes[0].details["input"]) == (["reads_spare"], "a")


def test_padding_is_poisoned_on_request(device):
    source = (
        "vec4 compute(ivec3 texel) { return fetch_a(texel) + mix(vec4(0), fetch_b(texel), valid(texel)); }"
    )
    assert tp.check_kernel(source, np.add, AB, shapes=FEW)
    report = tp.check_kernel(source, np.add, AB, shapes=FEW, poison_padding=True)
    assert [(cause.kind, cause.details["input"]) for cause in report.explanations[0]] == [
        ("reads_padding", "a")
    ]


def test_a_broadcast_that_divides_by_padding(device):
    """A fault that users report: [[1, 1], [1, 1]] / [2]."""
    source = "vec4 compute(ivec3 texel) { return fetch_a(texel) / fetch_b(ivec3(0))%s; }"
    options = {"shapes": [{"a": (2, 2), "b": (1,)}], "poison_padding": True, "shrink": False}
    assert "reads_padding" in kinds(tp.check_kernel(source % "", np.divide, AB, **options))
    assert tp.check_kernel(source % ".x", np.divide, AB, **options)


@pytest.mark.parametrize(
    ("body", "reference", "smallest", "kind"),
    [
        ("if (texel.x == 2) discard; return fetch_a(texel);", same, (1, 5), "unwritten"),
        ("return fetch_a(texel).rbga;", same, (1, 2), "input_lanes_swapped"),
        ("return fetch_a(texel) + 0.001 * fetch_a(texel + ivec3(99, 0, 0));", same, (1, 1), "reads_outside"),
        ("return fetch_a(ivec3(texel.x, (shape_a(0) - 1) / 2 - texel.y, 0));", same, (3, 1), "rows_flipped"),
        ("return exp(fetch_a(texel));", np.exp, (1, 1), "dirty_padding"),
    ],
)
def test_a_wrong_kernel_is_shrunk_and_explained(device, body, reference, smallest, kind):
    report = tp.check_kernel(f"vec4 compute(ivec3 texel) {{ {body} }}", reference, A, shapes=[(9, 13)])
    assert (bool(report), report.shapes, kind in kinds(report)) == (False, {"a": smallest}, True)
    assert str(report).startswith(f"FAILED at {smallest}, the smallest failing shape")
    assert "(9, 13)" in str(report)
    assert "side texture" in report._repr_html_()
    with pytest.raises(AssertionError, match="Replay: texpack replay"):
        report.raise_for_failure()


def test_unwritten_padding_does_not_pass_for_zero(device):
    source = "vec4 compute(ivec3 texel) { if (!valid(texel).a) discard; return vec4(0); }"
    assert kinds(tp.check_kernel(source, np.zeros_like, A, shapes=FEW)) == ["unwritten"]


def test_float_index_arithmetic_is_caught_at_41(device):
    index = "int(floor(float(element_of(texel, lane)) * inverse_width))"
    report = tp.check_kernel(
        BY_ELEMENT % f"get_a({index}, index_of(texel, lane, 1))",
        same,
        A,
        shapes="2 w",
        uniforms=lambda a, output: {"inverse_width": np.float32(1) / np.float32(a.shape[1])},
    )
    assert report.shapes == {"a": (2, 41)}


def test_tolerances(device):
    source = "vec4 compute(ivec3 texel) { return fetch_a(texel) * 1.0001; }"
    report = tp.check_kernel(source, same, A, shapes=FEW)
    assert (report.ok, "largest relative error is 0.0001" in str(report)) == (False, True)
    assert tp.check_kernel(source, same, A, shapes=FEW, rtol=2e-4)
    assert tp.check_kernel(source, same, A, shapes=FEW, storage="float16")
    assert not tp.check_kernel(source.replace("1.0001", "1.0000002"), same, A, shapes=FEW, atol=0)
    assert tp.check_kernel(source.replace("1.0001", "1.0000002"), same, A, shapes=FEW, ulps=5)


def test_inputs_have_both_signs_unless_the_reference_cannot_take_them(device):
    assert not tp.check_kernel(COPY, np.abs, A, shapes=FEW)
    assert tp.check_kernel(
        COPY, np.abs, A, shapes=FEW, values=lambda random, shape: random.uniform(1, 2, shape)
    )
    source = "vec4 compute(ivec3 texel) { return sqrt(abs(fetch_a(texel))); }"
    assert tp.check_kernel(source, np.sqrt, A, shapes=FEW)


@pytest.mark.parametrize("storage", ["int32", "int8", "uint8", "uint32"])
def test_integers_are_compared_exactly(device, storage):
    vector = f"{storage[0]}vec4"
    source = f"{vector} compute(ivec3 texel) {{ return fetch_a(texel) & {vector}(%d); }}"
    assert tp.check_kernel(source % 7, lambda a: a & 7, A, shapes=FEW, storage=storage)
    assert not tp.check_kernel(source % 6, lambda a: a & 7, A, shapes=FEW, storage=storage)


def test_types_by_name_and_a_boolean_result(device):
    source = "vec4 compute(ivec3 texel) { return vec4(greaterThan(fetch_a(texel), uvec4(50))); }"
    assert tp.check_kernel(source, lambda a: a > 50, A, shapes=FEW, storage={"a": "uint8"})


def test_uniforms_are_declared_unless_the_kernel_does(device):
    source = """
        uniform float declared, preset = 1.0;
        vec4 compute(ivec3 t) { return fetch_a(t) * (declared + pair.y + taps[4] + float(n) * preset); }"""
    uniforms = {"declared": 1, "pair": (0.5, 2.0), "taps": np.arange(6.0), "n": 8}
    assert tp.check_kernel(source, lambda a: 15 * a, A, shapes=FEW, uniforms=uniforms)


def test_the_reference_takes_inputs_by_name_if_it_has_their_names(device):
    source = "vec4 compute(ivec3 texel) { return fetch_a(texel) - fetch_b(texel); }"
    assert tp.check_kernel(source, lambda b, a: a - b, AB, shapes=FEW)
    assert kinds(tp.check_kernel(source, lambda x, y: y - x, AB, shapes=FEW))[0] == "inputs_swapped"


def test_a_reference_may_change_its_inputs(device):
    source = "vec4 compute(ivec3 texel) { return -fetch_a(texel); }"
    assert tp.check_kernel(source, lambda a: np.negative(a, out=a), A, shapes=FEW)


def test_refolded_textures(device):
    source = "vec4 compute(ivec3 texel) { return fetch_a(ivec3(index_of(texel, 0, 0) / 2, 0, 0)); }"
    assert tp.check_kernel(source, same, A, shapes="n", effort="quick")
    assert tp.check_kernel(source, same, A, shapes="n", max_texture_size=8).shapes == {"a": (17,)}


@pytest.mark.parametrize(
    "header", ["", "#version 300 es", "\ufeff#version 400\r", "#extension GL_ARB_gpu_shader5 : enable"]
)
def test_a_compile_error_names_the_users_line(device, header):
    source = (
        f"{header}\n/* two\n lines */\nvec4 compute(ivec3 texel) {{\n    return fech_a(texel); // \u00e9\n}}"
    )
    with pytest.raises(tp.TexpackError, match=r"line 5: .*fech_a.*\n    return fech_a\(texel\); // \u00e9"):
        tp.check_kernel(source, same, A)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": lambda a: a[0, 0]}, r"reference raised IndexError for a=\(\)(.|\n)*pass shapes="),
        ({"reference": lambda a: None}, "must return one array of numbers, but returned None"),
        (
            {"reference": lambda a: a[None] * 0, "shapes": {"a": "m n", "output": "m n"}},
            r"shape \(1, 1, 1\), not",
        ),
        ({"reference": np.ravel, "output": "tflite_phwc4"}, r"returned shape \(1,\).*takes rank 4"),
        ({"reference": lambda a: a[:0], "shapes": FEW}, "It is empty"),
        ({"source": COPY + "\udc80"}, "wrong encoding"),
        ({"save_to": 3}, "path of a folder"),
        ({"workgroups": 1}, "for a compute shader"),
        ({"reference": "a"}, "must be a function"),
        ({"shapes": []}, "nothing would be checked"),
        ({"shapes": (3, 5)}, r"Write shapes=\[\(3, 5\)\]"),
        ({"shapes": [{"b": (3,)}]}, "the inputs are"),
        ({"shapes": "h w-1"}, "Cannot read 'w-1'"),
        ({"shapes": iter(lambda: (1,), None)}, "more than 100000"),
        ({"source": "float x;"}, "needs `vec4 compute"),
        ({"source": None}, "A kernel is text"),
        ({"source": " " * 2**21}, "the limit is"),
        ({"inputs": {"a b": "packed"}}, "cannot be part of a name"),
        ({"inputs": {}}, "1 to 15 inputs"),
        ({"uniforms": {"scael": 2.0}}, "no uniform 'scael'"),
        ({"storage": {"b": "int8"}}, "storage= names 'b'"),
        ({"dialect": "hlsl"}, "dialect must be"),
        ({"timeout": 0}, "seconds above 0"),
        ({"rtol": -1}, "rtol must be"),
        ({"values": lambda random, shape: [1.0, 2.0]}, r"returned shape \(2,\)"),
    ],
)
def test_refusals(device, options, message):
    with pytest.raises(tp.TexpackError, match=message):
        tp.check_kernel(**{"source": COPY, "reference": same, "inputs": A, **options})


def test_a_users_bindings_survive(users_context):
    texture = users_context.texture((1, 1), 4, dtype="f4")
    texture.use(0)
    assert tp.check_kernel(COPY, same, A, shapes=FEW, device=users_context)
    gl = tp.Device.from_context(users_context).backend.session.gl
    gl.glActiveTexture(0x84C0)
    assert gl.integers(0x8069)[0] == texture.glo


def test_a_time_out_changes_no_verdict(device):
    assert tp.check_kernel(COPY, same, A, shapes=FEW, timeout=60)
    assert not tp.check_kernel(COPY, np.negative, A, shapes=FEW, timeout=60)
    with pytest.raises(tp.TexpackError, match="line 1"):
        tp.check_kernel(COPY.replace("fetch", "fech"), same, A, timeout=60)


def per_element(statements):
    """A kernel whose `statements` return the element at I(0), I(1), ..."""
    helper = f"float element(ivec3 texel, int lane) {{ {statements} }}"
    return "#define I(axis) index_of(texel, lane, axis)\n" + helper + BY_ELEMENT % "element(texel, lane)"


@pytest.mark.parametrize(("function", "reference"), [("max", np.max), ("min", np.min)])
def test_max_and_min_do_not_swallow_the_poison(device, function, reference):
    def check(count, **options):
        loop = f"for (int k = 1; k < {count}; k++) m = {function}(m, get_a(I(0), k));"
        source = per_element(f"float m = get_a(I(0), 0); {loop} return m;")
        return tp.check_kernel(source, lambda a: reference(a, 1), A, **options)

    assert check("shape_a(1)", shapes="r c", poison_padding=True)
    assert kinds(check("shape_a(1) + 1", shapes=[(3, 40)], shrink=False)) == ["reads_outside"]
    assert kinds(check("shape_a(1) + 1", shapes=[(3, 41)], shrink=False, poison_padding=True)) == [
        "reads_padding"
    ]


def test_a_long_sum_may_cancel(device):
    source = per_element(
        "float s = 0.0; for (int k = %d; k < shape_a(1); k++) s += get_a(I(0), k); return s;"
    )
    options = {"shapes": [(1, k) for k in range(4000, 4100)], "shrink": False}
    assert tp.check_kernel(source % 0, lambda a: a.sum(1), A, **options)
    report = tp.check_kernel(source % 1, lambda a: a.sum(1), A, **options)
    assert (report.failed, "tail_dropped" in kinds(report)) == (report.cases, False)


def test_small_results_get_a_small_tolerance(device):
    source = "vec4 compute(ivec3 texel) { return fetch_a(texel) * %s; }"
    options = {"shapes": [(1, 1000)], "storage": "float16", "shrink": False}
    assert tp.check_kernel(source % "0.001", lambda a: a / 1000, A, **options)
    assert not tp.check_kernel(source % "0.00099", lambda a: a / 1000, A, **options)


def test_a_missing_clamp_at_six_shows(device):
    assert not tp.check_kernel(
        "vec4 compute(ivec3 t) { return max(fetch_a(t), 0.0); }", lambda a: a.clip(0, 6), A
    )


def test_only_the_input_that_must_loses_its_signs(device):
    source = "vec4 compute(ivec3 t) { return %s * inversesqrt(fetch_b(t)); }"
    arguments = lambda a, b: a / np.sqrt(b), AB
    assert tp.check_kernel(source % "fetch_a(t)", *arguments, shapes=[(8, 8)])
    assert not tp.check_kernel(source % "abs(fetch_a(t))", *arguments, shapes=[(8, 8)])


def test_causes_that_fit_only_a_tiny_case_are_dropped(device):
    assert kinds(tp.check_kernel(COPY, np.add, AB, shapes="h w")) == ["input_ignored"]
    leaky = tp.check_kernel(
        "vec4 compute(ivec3 t) { return max(fetch_a(t), 0.0); }",
        lambda a: np.maximum(a, a / 10),
        A,
        shapes="h w",
    )
    assert kinds(leaky) == ["clamped"]


def test_a_kernel_that_holds_its_size_is_not_shrunk(device):
    arguments = per_element("return get_a(min(I(0) + 1, 7));"), np.flip, A
    assert tp.check_kernel(*arguments, shapes=[(7,)]).shapes == {"a": (7,)}
    assert tp.check_kernel(*arguments, shapes=[(7,)], shrink=True).shapes == {"a": (1,)}


def test_sizes_with_a_margin_and_a_factor(device):
    seen = []
    source = per_element("return get_a(I(0), I(1)) - get_a(I(0) + 2, I(1));")
    assert tp.check_kernel(source, lambda a: seen.append(a.shape) or a[:-2] - a[2:], A, shapes="h+2 4*c")
    assert (seen[0], {columns % 4 for _, columns in seen}) == ((3, 4), {0})


def test_a_failure_mentions_an_output_that_was_left_to_default():
    report = tp.check_kernel(COPY, np.copy, {"a": "tflite_phwc4"}, shapes=[(1, 2, 3, 5)])
    assert "output= was not given" in str(report)
    assert "output= was not given" not in str(tp.check_kernel(COPY, np.negative, A, shapes=FEW))


def test_an_endless_timeout_is_saved_as_json():
    report = tp.check_kernel(COPY, np.negative, A, shapes=[(1, 1)], timeout=np.inf)
    assert '"timeout": null' in report.replay_file.read_text()


DENSE = {"inputs": {"a": "tfjs_dense"}, "output": "tfjs_dense", "padding": "ignore", "shapes": [(9,)]}


def test_infinite_values_raise_no_warning_from_numpy(device):
    def values(random, shape):
        return np.where(random.random(shape) < 0.4, np.inf, random.normal(size=shape))

    assert tp.check_kernel(COPY, same, values=values, **DENSE)
    assert not tp.check_kernel(COPY, lambda a: a + 1, values=values, shrink=False, **DENSE)


@pytest.mark.parametrize(
    "source",
    [
        "ivec4 compute(ivec3 texel) { return floatBitsToInt(fetch_a(texel)); }",
        """uniform sampler2D a; out ivec4 r;
        void main() { r = floatBitsToInt(texelFetch(a, ivec2(gl_FragCoord.xy), 0)); }""",
        """#version 430
        layout(local_size_x = 1) in; buffer A { vec4 a[]; }; buffer B { ivec4 b[]; };
        void main() { b[gl_WorkGroupID.x] = floatBitsToInt(a[gl_WorkGroupID.x]); }""",
        """#version 430
        layout(local_size_x = 1) in; uniform sampler2D a; layout(rgba32i) writeonly uniform iimage2D b;
        void main() { ivec2 at = ivec2(gl_WorkGroupID);
            imageStore(b, at, floatBitsToInt(texelFetch(a, at, 0))); }""",
    ],
    ids=["accessors", "fragment", "buffer", "image"],
)
def test_an_integer_result_takes_the_type_that_the_shader_declares(device, source):
    assert tp.check_kernel(source, lambda a: a.view(np.int32), **DENSE)
    assert not tp.check_kernel(source, lambda a: a.view(np.int32) + 1, shrink=False, **DENSE)


def test_round_may_take_a_half_either_way(device):
    source = COPY.replace("fetch_a(texel)", "round(fetch_a(texel))")
    reports = [tp.check_kernel(source, each, shrink=False, **DENSE) for each in (np.round, np.floor)]
    assert ["roundEven" in str(each) for each in reports] == [True, True]
    assert "roundEven" not in str(tp.check_kernel(source.replace("round", "roundEven"), np.round, **DENSE))


def test_a_result_of_zeros_is_not_blamed_on_lanes(device):
    report = tp.check_kernel(
        "vec4 compute(ivec3 texel) { return vec4(0); }",
        np.matmul,
        AB,
        shapes=[{"a": (1, 1), "b": (1, 7)}],
        shrink=False,
    )
    assert not report and "input_lanes_swapped" not in kinds(report)
