import shutil

import numpy as np
import pytest
from corpus import WRONG
from helpers import run_python

import texpack as tp

FEW = [(1, 1), (2, 4), (3, 5), (20, 47)]
FRAGMENT = """
    #version %s
    precision highp float;
    uniform highp sampler2D u_input;
    uniform vec2 u_gain;
    in vec2 v_uv;
    out vec4 colour;
    void main() { colour = texture(u_input, v_uv) * u_gain.y; }
"""
IMAGES = """#version %s
    layout(local_size_x = 4, local_size_y = 2) in;
    layout(rgba32f, binding = 3) readonly uniform highp image2DArray source;
    layout(rgba32f, binding = 1) writeonly uniform highp image2DArray target;
    void main() { ivec3 p = ivec3(gl_GlobalInvocationID); imageStore(target, p, -imageLoad(source, p)); }
"""
BUFFERS = """#version 430
    layout(local_size_x = 8) in;
    layout(std430, binding = 0) buffer Result { vec4 data[]; } result;
    layout(std430, binding = 1) readonly buffer First { vec4 data[]; } first;
    layout(std430, binding = 2) readonly buffer Second { vec4 second[]; };
    layout(std140) uniform Sizes { ivec4 sizes; };
    void main() {
        int i = int(gl_GlobalInvocationID.x);
        if (i < sizes.x) result.data[i] = first.data[i] - second[i];
    }
"""


def doubling(source, **options):
    defaults = {"inputs": {"u_input": "packed"}, "shapes": FEW, "uniforms": {"u_gain": (0, 2)}}
    return tp.check_kernel(source, lambda x: 2 * x, **{**defaults, **options})


@pytest.mark.parametrize("version", ["330 core", "300 es", "310 es", "450"])
def test_a_fragment_shader(device, version):
    assert doubling(FRAGMENT % version)
    assert (
        doubling((FRAGMENT % version).replace("v_uv)", "vec2(v_uv.x, 1.0 - v_uv.y))")).causes[0].kind
        == "rows_flipped"
    )


def test_a_forgotten_precision_is_named(device):
    report = doubling((FRAGMENT % "300 es").replace("highp", "mediump"))
    assert report.causes[0].kind == "half_precision"


def test_a_compile_error_names_the_line(device):
    with pytest.raises(tp.TexpackError, match=r"line 8: .*\n    void main"):
        doubling((FRAGMENT % "300 es").replace("u_gain.y", "2"))


@pytest.mark.parametrize(
    ("old", "new", "options", "message"),
    [
        ("", "", {"uniforms": None}, "uniform u_gain, which has no value"),
        ("", "", {"uniforms": {"u_gain": 2}}, "takes 2 values, but was given 1"),
        ("", "", {"inputs": {"input0": "packed"}}, "nothing called 'input0'"),
        ("", "", {"storage": "int32"}, "must be declared as isampler2D"),
        ("", "", {"storage": {"output": "int32"}, "values": lambda _, shape: np.ones(shape)}, "writes vec4"),
        ("uniform vec2 u_gain;", "flat in ivec2 u_gain;", {"uniforms": None}, "texpack supplies each"),
        ("", "", {"uniforms": {"u_gain": (1, 2, 3, 4)}}, "takes 2 values, but was given 4"),
        ("330", "100", {}, "too old"),
    ],
)
def test_refusals(device, old, new, options, message):
    with pytest.raises(tp.TexpackError, match=message):
        doubling((FRAGMENT % "330").replace(old, new), **options)


@pytest.mark.parametrize("version", ["430", "310 es"])
def test_a_compute_shader_on_images(device, version):
    arguments = IMAGES % version, np.negative, {"source": "tflite_phwc4"}, "tflite_phwc4"
    assert tp.check_kernel(*arguments)
    report = tp.check_kernel(*arguments, workgroups=lambda source, output: (1, 99, output.layers))
    assert (report.shapes, report.causes[0].kind) == ({"source": (1, 1, 5, 1)}, "unwritten")
    with pytest.raises(tp.TexpackError, match="is rgba32f, but its tensor is rgba16f"):
        tp.check_kernel(*arguments, storage="float16")


def test_a_compute_shader_on_buffers(device):
    def check(missed):
        return tp.check_kernel(
            BUFFERS,
            np.subtract,
            {"first": "tflite_buffer", "second": "tflite_buffer"},
            "tflite_buffer",
            uniforms=lambda *plans: {"Sizes": [plans[-1].stream_length - missed, 0, 0, 0]},
        )

    assert check(missed=0)
    assert check(missed=1).causes[0].kind == "unwritten"
    assert check(missed=-1).causes[0].kind == "writes_outside"


def test_branches_of_the_preprocessor(device):
    branches = """
        #line 100
        #define P highp
        #ifdef INTEGERS
        flat in int id;
        out ivec4 colour;
        #else
        in P vec2 v_uv;
        out vec4 colour;
        #endif
    """
    source = (FRAGMENT % "300 es").replace("in vec2 v_uv;", "").replace("out vec4 colour;", branches)
    assert doubling(source)


def test_compute_needs_gl_4_3(softpipe):
    script = f"""
        import texpack as tp
        tp.check_kernel({IMAGES % "430"!r}, abs, {{"source": "tflite_phwc4"}}, "tflite_phwc4")
    """
    assert "need OpenGL 4.3" in run_python("-c", script, GALLIUM_DRIVER="softpipe").stderr


BLOCKS = """#version 300 es
    precision highp float;
    uniform highp sampler2D taps[2];
    layout(std140) uniform Unused { vec4 nothing; };
    layout(std140) uniform Limits { int count; float hi; float weights[2];
                                    layout(row_major) mat2 turn; } limits;
    layout(location = 0) out vec4 low;
    layout(location = 1) out ivec4 counts;
    void main() {
        ivec2 at = ivec2(gl_FragCoord.xy);
        vec4 sum = texelFetch(taps[0], at, 0) * limits.weights[1];
        sum += texelFetch(taps[1], at, 0) * limits.turn[0][1];
        low = min(sum, limits.hi);
        counts = ivec4(limits.count);
    }
"""
MEMBERS = {"count": 7, "hi": 6, "weights": [0, 2], "turn": [0, 3, 0, 0]}


def check_blocks(uniforms, **options):
    return tp.check_kernel(
        BLOCKS,
        lambda a, b: (np.minimum(2 * a + 3 * b, 6), np.full(a.shape, 7)),
        {"taps[0]": "packed", "taps[1]": "packed"},
        {"low": "packed", "counts": "packed"},
        uniforms=uniforms,
        shapes=[(4, 6)],
        storage={"counts": "int32"},
        **options,
    )


@pytest.mark.parametrize(
    "uniforms",
    [
        MEMBERS,
        {"limits": MEMBERS},
        {f"Limits.{name}": value for name, value in MEMBERS.items()},
        {"Limits": [7, 6, 0, 0, *[0] * 4, 2, 0, 0, 0, *[0] * 4, 3, 0, 0, 0]},
    ],
)
def test_members_sampler_arrays_and_several_outputs(device, uniforms):
    check_blocks(uniforms).raise_for_failure()


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
@pytest.mark.corpus
def test_the_same_in_a_browser():
    report = check_blocks(MEMBERS, device="webgl")
    assert (report.ok, "ANGLE" in report.renderer) == (True, True)
    report = check_blocks({**MEMBERS, "count": 8}, device="webgl", shrink=False)
    assert (report.ok, "ANGLE" in tp.replay(report.replay_file).renderer) == (False, True)


def test_all_that_is_missing_is_listed_at_once(device):
    with pytest.raises(tp.TexpackError, match=r"uniforms count, weights, turn, which have no value"):
        check_blocks({"hi": 6})


def test_an_array_of_32_bits_still_goes_into_a_block_as_it_is(device):
    words = np.zeros(20, np.float32)
    words[[1, 8, 16]] = 6, 2, 3
    words.view(np.int32)[0] = 7
    assert check_blocks({"Limits": words.view(np.int32)})


def test_a_target_that_reads_zero_outside(device):
    kernel = next(each for each in WRONG if each.name == "group sum: the last tile reads past the end")
    assert kernel.check(outside="zero")


def test_a_buffer_whose_length_is_asked_for_has_no_guard(device):
    source = BUFFERS.replace("sizes.x", "result.data.length()")
    inputs = {"first": "tflite_buffer", "second": "tflite_buffer"}
    report = tp.check_kernel(source, np.subtract, inputs, "tflite_buffer", shapes=[(1, 3, 3, 5)])
    assert report.ok


def test_a_dispatch_along_the_wrong_axes(device):
    def check(workgroups):
        inputs = {"first": "tflite_buffer", "second": "tflite_buffer"}
        options = {"shapes": [(1, 10, 10, 4)], "uniforms": {"sizes": [100, 0, 0, 0]}, "shrink": False}
        return tp.check_kernel(
            BUFFERS, np.subtract, inputs, "tflite_buffer", workgroups=workgroups, **options
        )

    assert "the same 16 work groups pass along x" in str(check((4, 4)))
    assert "is too small" in str(check(12))
    with pytest.raises(tp.TexpackError, match=r"65536 work groups along y, and the limit here is 65535"):
        check((1, 65536))


def test_a_forgotten_output_layout_is_blamed_and_not_the_shader(device):
    with pytest.raises(tp.TexpackError, match="output= was not given"):
        tp.check_kernel(IMAGES % "430", np.negative, {"source": "tflite_phwc4"})
