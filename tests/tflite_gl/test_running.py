import gc
import json
import operator
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from helpers import MODELS, assert_same_bits, run_python

import texpack as tp
from texpack.backends import worker_for
from texpack.cli import main
from texpack.conformance.cases import models as model_cases
from texpack.tflite_gl import Model, Object, Program, Uniform, execution, load

ADD = """
layout(std430) buffer;
layout(binding = 0) buffer A { vec4 data[]; } total;
layout(binding = 1) buffer B { vec4 data[]; } term;
uniform float gain;
void main() { total.data[0] += gain * term.data[0]; term.data[0] = vec4(0); }
"""
TOTAL, TERM = (
    Object(0, 1, global_id=7, access="READ_WRITE"),
    Object(1, 1, data=[1, 2, 3, 4], access="READ_WRITE"),
)


def adding(shader=ADD, **fields):
    return Model(
        [shader], [Program(0, **{"objects": [TOTAL, TERM], "parameters": [Uniform("gain", 2.0)], **fields})]
    )


def recorded(name):
    sides = json.loads(MODELS[name].with_suffix(".io.json").read_text())
    return [
        {e["global_id"]: np.float32(e["values"]).reshape(e["shape"]) for e in sides[side]}
        for side in ("inputs", "outputs")
    ]


def test_a_recording_that_differs_fails(device, tmp_path):
    path = shutil.copy(MODELS["run_affine_buffer"], tmp_path / "it.bin")
    sides = json.loads(MODELS["run_affine_buffer"].with_suffix(".io.json").read_text())
    sides["outputs"][0]["raw"][-1] += 1
    path.with_suffix(".io.json").write_text(json.dumps(sides))
    with pytest.raises(model_cases.Failure, match="raw of output 1: 1 wrong"):
        model_cases.check_model(path, device)


def in_worker(device, attribute):
    """An attribute of the back end that runs the models."""
    with worker_for(device.backend, is_required=True) as worker:
        return worker.call(operator.attrgetter(attribute), (), 60)


def test_programs_compile_once_and_go_with_the_model(device):
    model, (feeds, wanted) = load(MODELS["run_dynamic_batch"]), recorded("run_dynamic_batch")
    before = in_worker(device, "session.drawer.compiles")
    for items in (3, 1, 2):
        got = model.run({0: feeds[0][:items]}, outputs={2: 5}, device=device)
        assert_same_bits(got[2], wanted[2][:items])
    assert in_worker(device, "session.drawer.compiles") == before + 3
    number = model._executor._number
    assert number in execution._living
    del model
    gc.collect()
    assert number not in execution._living


def test_runs_do_not_depend_on_each_other(own_device):
    model = adding()
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda n: model.run({7: [n] * 4}, device=own_device)[7].tolist(), range(40))
        assert list(results) == [[n + 2, n + 4, n + 6, n + 8] for n in range(40)]


def test_inputs_and_outputs_are_inferred_and_can_be_overridden(own_device):
    model = load(MODELS["run_dynamic_batch"])
    feeds = recorded("run_dynamic_batch")[0]
    assert (model.inputs, model.outputs, adding().inputs, adding().outputs) == ((0,), (2,), (7,), (7,))
    middle = model.run(feeds, outputs={1: (3, 2, 4, 5)}, device=own_device)
    assert list(middle) == [1] and np.array_equal(middle[1], feeds[0][:, :, ::-1] - 2 * feeds[0])
    assert adding().run({}, inputs=[], device=own_device)[7].tolist() == [2, 4, 6, 8]


@pytest.mark.parametrize("size", [(3,), (3, 2), (3, 2, 2), (3, 2, 1)], ids=str)
@pytest.mark.parametrize("data_type", ["FLOAT32", "FLOAT16", "INT32", "INT16"])
def test_textures_and_buffers_in_every_type(own_device, data_type, size):
    """A constant texture and a fed one are added into a texture, and a buffer is copied word by word."""
    is_integer, is_array = "INT" in data_type, len(size) == 3
    form = f"rgba{data_type[-2:]}{'i' if is_integer else 'f'}"
    image = f"uniform highp {'i' * is_integer}image2D{'Array' * is_array}"
    shader = f"""
        layout({form}, binding = 0) readonly {image} constant;
        layout({form}, binding = 1) readonly {image} fed;
        layout({form}, binding = 2) writeonly {image} sum;
        layout(std430, binding = 0) readonly buffer A {{ uint words[]; }} source;
        layout(std430, binding = 1) writeonly buffer B {{ uint words[]; }} copy;
        void main() {{
            ivec{2 + is_array} at = ivec{2 + is_array}(gl_GlobalInvocationID);
            imageStore(sum, at, imageLoad(constant, at) + imageLoad(fed, at));
            for (int i = 0; i < source.words.length(); i++) copy.words[i] = source.words[i];
        }}"""
    values = (np.arange(4 * np.prod(size)) - 9).astype(data_type.lower())
    objects = [
        Object(0, size, type="TEXTURE", data=values, data_type=data_type),
        Object(1, size, type="TEXTURE", global_id=0, data_type=data_type),
        Object(2, size, type="TEXTURE", global_id=1, data_type=data_type, access="WRITE"),
        Object(0, size, global_id=2, data_type=data_type),
        Object(1, size, global_id=3, data_type=data_type, access="WRITE"),
    ]
    model = Model([shader], [Program(0, objects=objects, number_workgroups=size)])
    got = model.run({0: (2 * values).tobytes(), 2: values.tolist()}, device=own_device)
    assert_same_bits(got[1], 3 * values)
    assert_same_bits(got[3], values)


def test_intermediates_are_viewable_and_checkable(own_device):
    model, (feeds, wanted) = load(MODELS["run_dynamic_batch"]), recorded("run_dynamic_batch")
    first, second, last = steps = model.trace(feeds, device=own_device)
    assert [(step.program, step.global_id) for step in steps] == [(0, 1), (1, 1), (2, 2)]
    assert first.check(feeds[0][:, :, ::-1]) and last.check(wanted[2]) and not second.check(wanted[2])
    assert "reversed" in str(first.check(feeds[0]))
    assert_same_bits(last.tensor(5), wanted[2])
    assert "(3, 2, 4, 5) as tflite_phwc4" in repr(last.show(5))
    assert tp.check(last.texels, wanted[2], "tflite_phwc4")


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (
            adding(ADD.replace("gain *", "gian *")),
            "Program 0, with shader 0: it does not compile(.|\n)*line 6: .*gian",
        ),
        (adding(objects=[TOTAL]), "buffer B at binding 1, which has no object"),
        (adding(objects=[TOTAL, replace(TERM, binding=0)]), "binding: 0 is taken"),
        (adding(objects=[TOTAL, TERM, replace(TERM, binding=255)]), "has binding 255, but"),
        (adding(objects=[TOTAL, replace(TERM, binding=2**32 - 1)]), "the limit is 255"),
        (adding(objects=[TOTAL, replace(TERM, size=2)]), "object 1, data: it has 16 bytes, but size"),
        (
            adding(objects=[TOTAL, replace(TOTAL, binding=1, type="TEXTURE")]),
            "7 is elsewhere a FLOAT32 BUFFER",
        ),
        (adding(objects=[replace(TOTAL, size=(2**32 - 1,) * 3)]), "the limit"),
        (
            adding(objects=[replace(TOTAL, binding=n, global_id=n, size=2**24) for n in range(9)]),
            "its objects take",
        ),
        (adding(objects=[replace(TOTAL, data_type="UNKNOWN")]), "data_type: it is UNKNOWN"),
        (adding(parameters=[Uniform("gain", 2)]), "uniform gain is 1 x int32, unlike"),
        (adding(number_workgroups=(1, 0, 1)), "number_workgroups: each of"),
        (adding(number_workgroups=(65535, 65535, 1)), "invocations, the limit"),
        (adding(workgroup_size=(64, 64)), "workgroup_size"),
        (
            adding(
                ADD.replace("uniform float gain;", "uniform sampler2D s;\n#define gain texture(s, vec2(0))")
            ),
            "sampler s",
        ),
    ],
)
def test_models_that_cannot_run(own_device, model, message):
    with pytest.raises(tp.TexpackError, match=message):
        model.run({7: [0.0] * 4}, device=own_device)


@pytest.mark.parametrize(
    ("feeds", "outputs", "message"),
    [
        ({}, None, r"Input 0, of size \(5, 3, 2\), was not given"),
        (np.ones(120), None, "by global id"),
        ({0: np.ones(120), 9: []}, None, "no object 9"),
        ({0: np.ones(240)}, None, "has 240 values, but its size .* takes 120"),
        ({0: np.ones((1, 5, 3, 6))}, None, r"cannot be shape \(1, 5, 3, 6\)"),
        ({0: np.ones((3, 5, 6))}, None, "or the flat memory"),
        ({0: np.ones((5, 6, 4))}, None, "or the flat memory"),
        ({0: np.ones(480, np.uint8)}, None, "flat uint8"),
        ({0: b"abc"}, None, "Input 0: .*3 bytes"),
        ({0: np.ones(120)}, [3], "no object 3"),
        ({0: np.ones(120)}, {1: 9}, "cannot be shape"),
    ],
)
def test_bad_feeds(feeds, outputs, message):
    with pytest.raises(tp.TexpackError, match=message):
        load(MODELS["run_affine_buffer"]).run(feeds, outputs=outputs)


def test_a_buffer_that_is_reused_in_another_form(own_device):
    shader = """
        layout(std430, binding = 0) buffer A { vec4 data[]; } wide;
        layout(std430, binding = 1) buffer B { uvec2 data[]; } halves;
        #define PACK(v) packHalf2x16(v /* one comment
            on two lines */ * 2.0)
        void main() { vec4 x = wide.data[1]; halves.data[0] = uvec2(PACK(x.xy), PACK(x.zw)); }"""
    objects = [
        Object(0, (2, 1, 1), global_id=0),
        Object(1, (1, 1, 1), global_id=0, data_type="FLOAT16", access="WRITE"),
    ]
    model = Model([shader], [Program(0, objects=objects)], dynamic_batch=True)
    got = model.run({0: np.arange(16.0)}, outputs={0: 3}, device=own_device)[0]
    assert_same_bits(got, np.float16([[[[8, 10, 12]]], [[[24, 26, 28]]]]))
    with pytest.raises(tp.TexpackError, match="cannot be shape"):
        model.run({0: np.ones((1, 1, 2, 8))})


def test_uniforms_in_parts_and_doubtful_programs(own_device):
    def run(model):
        return model.run({7: [0] * 4}, device=own_device)[7].tolist()

    shader = ADD.replace("float gain;", "float gains[2];\n#define gain (gains[0] + gains[1])")
    assert run(adding(shader, parameters=[Uniform("gains[1]", 3.0), Uniform("gains", 7.0)])) == [
        10,
        20,
        30,
        40,
    ]
    with pytest.warns(UserWarning, match="Program 0.*uniform gain, which has no value"):
        assert run(adding(parameters=[])) == [0] * 4
    with pytest.warns(UserWarning, match="buffer B holds vec4, but its object int32"):
        run(adding(objects=[TOTAL, replace(TERM, data_type="INT32")]))


def test_a_constants_odd_end_is_followed_by_zeros(own_device):
    shader = ADD.replace("term.data[0];", "term.data[1];")
    for data, wanted in ((np.full(8, 777.0), [1554] * 4), (np.ones(5), [2, 0, 0, 0])):
        model = adding(shader, objects=[TOTAL, replace(TERM, data=data)])
        assert model.run({7: [0] * 4}, device=own_device)[7].tolist() == wanted
        del model


def test_the_users_bindings_survive(users_context):
    buffer, image = users_context.buffer(reserve=1024), users_context.texture((1, 1), 4, dtype="f4")
    buffer.bind_to_storage_buffer(1, offset=256, size=16)
    image.bind_to_image(0)
    load(MODELS["run_half_objects"]).run(recorded("run_half_objects")[0], device=users_context)
    users_context.compute_shader("""#version 430
        layout(local_size_x = 1) in;
        layout(binding = 1) buffer B { float first; };
        layout(rgba32f, binding = 0) uniform image2D image;
        void main() { first = 5.0; imageStore(image, ivec2(0), vec4(6)); }""").run()
    assert np.frombuffer(buffer.read(4, offset=256) + image.read(), "f4").tolist() == [5, 6, 6, 6, 6]


def test_below_gl_4_3(softpipe):
    path = str(MODELS["run_affine_buffer"])
    script = f"import texpack as tp; tp.tflite_gl.load({path!r}).run({{0: [0.0] * 120}})"
    assert (
        "DeviceError: Compute shaders need OpenGL 4.3"
        in run_python("-c", script, GALLIUM_DRIVER="softpipe").stderr
    )
    done = run_python("-m", "texpack", "conform", "--group", "tflite_gl", GALLIUM_DRIVER="softpipe")
    assert (done.returncode, "0 passed, 0 failed, 7 skipped" in done.stdout) == (3, True)


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (main(["model", *map(str, arguments)]), "".join(capsys.readouterr()))


def test_showing_and_verifying(command, tmp_path):
    status, output = command("show", MODELS["run_half_objects"])
    assert status == 0
    for text in (
        "program 1: shader 1, 2x3x2 work groups of 1x1x1",
        "binding 2: read constant, float16 buffer 2, 16 bytes",
        "id 1, intermediate",
    ):
        assert text in output
    assert (
        json.loads(command("show", MODELS["parse_objects"], "--json")[1])["model"]
        == load(MODELS["parse_objects"]).to_dict()
    )
    adding("\x1b[2J", parameters=[Uniform("../\x1b]0;\n", 1)]).save(tmp_path / "odd.bin")
    assert "\x1b" not in command("show", "odd.bin")[1] + command("show", "odd.bin", "--shader", 0)[1]
    for name, path in MODELS.items():
        assert (
            command("show", path)[0] == command("verify", path)[0] == (0 if name[:3] in ("run", "par") else 2)
        )
    assert "It cannot run, though" in command("verify", MODELS["parse_objects"])[1]


def test_running_and_trying_a_fix(command, tmp_path):
    (feeds, wanted), model = recorded("run_dynamic_batch"), load(MODELS["run_dynamic_batch"])
    np.save("in.npy", feeds[0])
    np.save("right.npy", wanted[2])
    model.with_shader(2, model.shaders[2].replace("]);\n}", "]).bgra;\n}")).save("broken.bin")
    run = ["run", "broken.bin", "-i", "in.npy", "--expect", "right.npy"]
    status, output = command(*run, "--intermediates", "steps")
    assert (status, "Lanes R and B are swapped" in output) == (1, True)
    assert sorted(path.name for path in (tmp_path / "steps").iterdir()) == [
        "program0_id1.npy",
        "program1_id1.npy",
        "program2_id2.npy",
    ]
    assert tp.check(np.load("steps/program0_id1.npy"), feeds[0][:, :, ::-1], "tflite_phwc4")
    (tmp_path / "fix.glsl").write_text(
        command("show", MODELS["run_dynamic_batch"], "--shader", 2)[1], "utf-8-sig", newline="\r\n"
    )
    assert command(*run, "--shader", "2=fix.glsl", "-o", "2=out.npy", "--shape", "5")[0] == 0
    assert_same_bits(np.load("out.npy"), wanted[2])
    for arguments in (
        ["-o", "in.npy"],
        ["--shader", "9=fix.glsl"],
        ["--shader", "fix.glsl"],
        ["-i", "0=right.npy"],
        ["-o", "5=x.npy"],
    ):
        assert command(*run, *arguments)[0] == 2


def test_a_time_out(own_device):
    model, x = load(MODELS["run_dynamic_batch"]), tp.ascending((1, 2, 4, 5))
    plain, timed = (model.run({0: x}, device=own_device, timeout=each) for each in (None, 60))
    assert {i: each.tobytes() for i, each in timed.items()} == {
        i: each.tobytes() for i, each in plain.items()
    }
    if own_device.is_hardware:
        return  # It must not be hung.
    slow = """layout(std430, binding = 0) buffer A { float x[]; };
    void main() { for (int i = 0; i < 60000; i++) x[0] = sin(x[0]); }"""
    endless = Model(
        [slow],
        [
            Program(
                0, objects=[Object(0, (1,), global_id=0, access="READ_WRITE")], number_workgroups=(60000, 100)
            )
        ],
    )
    with pytest.raises(tp.DeviceError, match="did not end within 1 s"):
        endless.run({0: np.zeros(4, "f4")}, outputs=[0], device=own_device, timeout=1)
