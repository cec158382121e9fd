"""A buffer is one-dimensional, and files from when it was folded into a texture still open."""

import base64
import json
import re
import shlex
import sys

import numpy as np
import pytest
from helpers import DATA, TESTS, assert_same_bits, noise
from PIL import Image

import texpack as tp
from texpack.cli import main
from texpack.errors import DumpSizeError, TooLargeError
from texpack.views import png
from texpack.views.window import COLOURS

SHAPE = (1, 2, 5, 7)
BUFFERS = [name for name in tp.layout_names() if tp.layout(name).kind == "buffer"]
COPY = "vec4 compute(ivec3 texel) { return fetch_x(texel); }"
COMPUTE = """#version 430
layout(local_size_x = 8) in;
layout(std430) buffer X { float x[]; };
layout(std430) buffer Y { float y[]; };
uniform int count;
void main() { int i = int(gl_GlobalInvocationID.x); if (CONDITION) y[i] = x[i]; }"""


def assert_speaks_of_a_buffer(text):
    assert re.findall(r"\b(?:texel|lane|row|texture)s?\b", str(text), re.IGNORECASE) == [], text


@pytest.mark.parametrize("layout", BUFFERS)
def test_the_plan_the_reference_and_the_device_give_the_bare_memory(device, layout):
    tensor, plan = noise(*SHAPE).astype("f4"), tp.plan(SHAPE, layout)
    memory = tp.reference.pack(tensor, layout)
    assert (plan.is_buffer, plan.texels_shape) == (True, (1, plan.stream_length, plan.lanes))
    assert (memory.shape, memory.nbytes) == (plan.texels_shape, plan.nbytes)
    with tp.pack(tensor, layout) as packed, tp.from_texels(memory.tobytes(), SHAPE, layout) as uploaded:
        assert (packed.plan, packed.texture.size) == (
            plan,
            (plan.in_texture().width, plan.in_texture().height),
        )
        assert_same_bits(packed.texels(), memory)
        assert_same_bits(uploaded.numpy(), tensor)
    assert_speaks_of_a_buffer(plan)


def test_max_texture_size_limits_a_buffer_only_on_a_device(device):
    assert tp.plan((1 << 30,), "webgpu_buffer").width == 1 << 30
    assert tp.reference.pack(np.ones(17), "webgpu_buffer", max_texture_size=4).size == 17
    with pytest.raises(TooLargeError, match=r"17 elements of float32 \(68 bytes\).* allows 16 elements"):
        tp.pack(np.ones(17), "webgpu_buffer", max_texture_size=4)


def changed(memory, where, value):
    memory = memory.copy()
    memory[where] = value
    return memory


@pytest.mark.parametrize(
    ("kind", "fault", "words"),
    [
        ("shifted", lambda m: np.roll(m, 12), "shifted 12 elements (48 bytes) later"),
        ("lanes_swapped", lambda m: m.reshape(-1, 4)[:, [2, 1, 0, 3]], "elements 0 and 2 are swapped"),
        ("lane_copied", lambda m: m.reshape(-1, 4)[:, [0, 0, 2, 3]], "element 1 holds element 0's value"),
        ("unwritten", lambda m: changed(m, slice(6, 19), 0), "buffer elements 6 to 18 (bytes 24 to 75)"),
        ("dirty_padding", lambda m: changed(m, 43, 9), "buffer element 43 (byte 172)"),
        ("wrong_size", lambda m: m[:-5], "80 elements of float32 (320 bytes), but the dump has 75"),
        (None, lambda m: changed(m, 9, 77), "buffer element 9 (byte 36)"),
    ],
)
def test_reports_speak_of_elements_and_bytes(kind, fault, words):
    tensor = noise(*SHAPE).astype("f4")
    report = tp.check(fault(tp.reference.pack(tensor, "tflite_buffer").ravel()), tensor, "tflite_buffer")
    assert [cause.kind for cause in report.causes[:1]] == ([kind] if kind else [])
    assert words in str(report)
    assert_speaks_of_a_buffer(report)


def test_a_wrong_stride_in_a_buffer():
    tensor = noise(9, 5).astype("f4")
    report = tp.check(np.pad(tensor, ((0, 0), (0, 3))).ravel()[:45], tensor, "webgpu_buffer")
    assert (report.causes[0].kind, report.causes[0].details["stride"]) == ("row_stride", 8)
    assert_speaks_of_a_buffer(report)


def test_a_dump_of_the_wrong_size_is_refused_in_elements_and_bytes():
    with pytest.raises(DumpSizeError, match=r"10 elements of float32 \(40 bytes\).* 11 \(44 bytes\)"):
        tp.reference.unpack(np.ones(11), (2, 5), "webgpu_buffer")


def test_pictures(tmp_path):
    tensor = tp.ascending((30, 100))
    report = tp.check(changed(tensor.ravel(), 2000, -1), tensor, "webgpu_buffer")
    assert report.to_dict()["mismatches"][0]["byte"] == 8000
    assert "!-1" in repr(report.show())
    window = report.show(start=1999, count=3)
    assert re.search(r"1999 +7996 +2000 +!-1 +2002\n", repr(window))
    assert_speaks_of_a_buffer(window)
    assert 'title="index (20, 0): buffer element 2000 (byte 8000)' in window.__html__()
    report.show(shade=True).save_png(tmp_path / "map.png")
    with Image.open(tmp_path / "map.png") as image:
        pixels = np.asarray(image)
    y, x = np.argwhere((pixels == png._MARK).all(axis=2)).mean(axis=0).round().astype(int)
    assert tuple(pixels[y, x]) == COLOURS[-1]
    with pytest.raises(IndexError):
        report.show(start=3000)


def test_a_dump_of_the_folded_texture_is_still_read(device):
    tensor = noise(1, 2, 5, 3).astype("f4")
    texture = tp.reference.pack(tensor, "tflite_buffer", width=4)
    assert texture.shape == (3, 4, 4)
    for dump in (texture, texture.ravel(), texture.tobytes()):
        assert tp.check(dump, tensor, "tflite_buffer")
        assert_same_bits(tp.unpack(dump, tensor.shape, "tflite_buffer"), tensor)
    assert tp.check(texture[::-1], tensor, "tflite_buffer").causes[0].kind == "rows_flipped"


def check_copy(source, layout="tflite_buffer", **options):
    return tp.check_kernel(
        source, lambda x: x, {"x": layout}, layout, shapes=[(1, 2, 5, 4)], shrink=False, **options
    )


def test_a_fragment_kernel_is_folded_in_private(device):
    assert check_copy(COPY)
    report = check_copy(COPY.replace("(texel);", "(texel).grba;"))
    assert (report.plan.is_buffer, report.causes[0].kind) == (True, "lanes_swapped")
    assert_speaks_of_a_buffer(report)
    again = tp.replay(report.replay_file)
    assert (again.plan, again.causes) == (report.plan, report.causes)


def test_the_tail_of_the_texture_is_poisoned(device):
    report = check_copy(COPY.replace("(texel);", "(texel) + 0.001 * fetch_x(ivec3(3, 2, 0));"))
    assert "reads_outside" in [cause.kind for cause in report.causes]


def test_the_uniforms_of_a_fragment_shader_get_the_extent_of_the_texture(device):
    source = """#version 330
    uniform sampler2D x; uniform vec2 size; out vec4 y;
    void main() { y = texture(x, gl_FragCoord.xy / size); }"""
    assert check_copy(source, uniforms=lambda x, output: {"size": (x.width, x.height)})


@pytest.mark.parametrize(("condition", "kind"), [("i < count - 3", "unwritten"), ("i < count", None)])
def test_a_compute_shader_gets_the_buffer(device, condition, kind):
    source = COMPUTE.replace("CONDITION", condition)
    report = check_copy(source, "webgpu_buffer", uniforms=lambda x, output: {"count": x.width})
    assert [cause.kind for cause in report.causes[:1]] == ([kind] if kind else [])
    assert_speaks_of_a_buffer(report)


def test_a_packer_may_return_the_buffer_or_its_texture():
    for extent in (
        lambda plan: {},
        lambda plan: {"width": plan.width},
        lambda plan: {"width": plan.in_texture().width},
    ):
        assert tp.check_packer(
            lambda x, plan, of=extent: tp.reference.pack(x, plan.layout, **of(plan)), "tflite_buffer"
        )


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("failure_folded_kernel", "lanes_swapped"),
        ("failure_folded_packer", "rows_flipped"),
        ("failure_folded_command", "unwritten"),
        ("page_result_folded_kernel", "lanes_swapped"),
    ],
)
def test_released_files_of_folded_buffers_open_whole(device, name, kind):
    report = tp.replay(DATA / f"{name}_v1.json")
    assert (report.ok, report.causes[0].kind, bool(report.mismatches)) == (False, kind, True)
    assert "!" in repr(report.show())


def test_released_failures_of_folded_buffers_pass_once_fixed(device):
    def packer(array, plan):
        return tp.reference.pack(array, plan.layout)

    engine = shlex.join([sys.executable, str(TESTS / "cli/engine.py"), "pass"])
    assert tp.replay(DATA / "failure_folded_kernel_v1.json", source=COPY)
    assert tp.replay(DATA / "failure_folded_packer_v1.json", packer=packer)
    assert tp.replay(DATA / "failure_folded_command_v1.json", command=engine)


def test_vectors_of_buffers_are_as_released(tmp_path):
    for released in map(json.loads, (DATA / "vectors_folded_v1.jsonl").read_text().splitlines()):
        file = tmp_path / f"{released['layout']}.jsonl"
        assert main(["vectors", "--layout", released["layout"], "-k", released["name"], "-o", str(file)]) == 0
        assert any(released.items() <= json.loads(line).items() for line in file.read_text().splitlines())
        extent = {side: released[side] for side in ("width", "height")}
        memory = base64.b64decode(released["texels_base64"])
        tensor = tp.reference.unpack(memory, released["shape"], released["layout"], **extent)
        assert tensor.ravel().tolist() == released["tensor"]


def test_a_request_of_protocol_1_has_the_extent_of_the_folded_buffer(capsys):
    engine = shlex.join([sys.executable, str(TESTS / "cli/engine.py"), "reply.update(width=3, height=2)"])
    case = "tflite_buffer/1x5x1x3/ascending/"
    assert main(["conform", "--layout", "tflite_buffer", "-k", case, "--command", engine]) == 0
