import dataclasses
import gzip
import json
import pickle
import shutil
import struct
import subprocess
import tracemalloc
from random import Random

import flatbuffers
import numpy as np
import pytest
from helpers import DATA, MODELS, run_python

import texpack as tp
from texpack.tflite_gl import Model, Object, Program, ProgramBinary, Uniform, encoding, load
from texpack.tflite_gl.parts import program_as_tree

GOLDEN = json.loads(gzip.decompress((DATA / "tflite_gl/flatc_json.json.gz").read_bytes()))
VALID = [name for name in MODELS if name.startswith(("run_", "parse_"))]
needs_flatc = pytest.mark.skipif(not shutil.which("flatc"), reason="needs flatc (flatbuffers-compiler)")


def through_flatc(model, folder):
    model.save(folder / "model.bin")
    flags = ["--json", "--strict-json", "--defaults-json", "--natural-utf8"]
    subprocess.run(
        ["flatc", *flags, DATA / "tflite_gl/compiled_model.fbs", "--", "model.bin"], cwd=folder, check=True
    )
    return json.loads((folder / "model.json").read_bytes())


@pytest.mark.parametrize("name", VALID)
def test_a_file_loads_as_flatc_reads_it_and_survives_saving(name):
    model = load(MODELS[name])
    assert model.to_dict() == GOLDEN[name]
    assert load(bytearray(model.to_bytes())) == pickle.loads(pickle.dumps(model)) == model
    assert hash(model) == hash(load(MODELS[name].read_bytes()))


@needs_flatc
@pytest.mark.parametrize("name", VALID)
def test_flatc_reads_what_is_written(name, tmp_path):
    assert through_flatc(load(MODELS[name]), tmp_path) == GOLDEN[name]


@needs_flatc
def test_a_model_built_in_python(tmp_path):
    builder = tp.tflite_gl.Builder(dynamic_batch=True)
    assert [builder.add_shader(text) for text in ("same", "unused", "same")] == [0, 1, 2]
    uniforms = [
        Uniform("f", (0.1, 1 / 3, 1e-9, 123456.789)),
        Uniform("i", 3),
        Uniform("u", 7, "uint32"),
        Uniform("p", [[1, 2], [3, 4]]),
    ]
    objects = [
        Object(0, 1, data=[1, 2, 3, 4], data_type="float16"),
        Object(1, [2, 3], global_id=0, type="texture"),
    ]
    builder.add_program(2, workgroup_size=8, objects=objects, parameters=uniforms, binary=ProgramBinary(5))
    model = builder.build()
    (program,) = load(model.to_bytes()).programs
    assert through_flatc(model, tmp_path) == model.to_dict()
    assert (program, program.shader_index, program.workgroup_size) == (model.programs[0], 2, (8, 1, 1))
    assert [uniform.type for uniform in program.parameters] == ["FLOAT32", "INT32", "UINT32", "INT32_2"]
    assert (program.parameters[0].data[2], program.objects[0].data) == (
        np.float32(1e-9),
        np.float16([1, 2, 3, 4]).tobytes(),
    )
    with pytest.raises(dataclasses.FrozenInstanceError):
        program.shader_index = 0


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"shader_index": 1}, "program 0, shader_index: it is 1, but the model has 1"),
        (
            {"parameters": [Uniform("table", np.ones((2, 4)))]},
            "'table', data: FLOAT32 takes 1 or 2 or 4 values, not 8",
        ),
        ({"parameters": [Uniform("v", (1, 2, 3))]}, "not 3"),
        ({"parameters": [Uniform("v", (1, 2), "UINT32")]}, "UINT32 takes 1 or 4"),
        ({"parameters": [Uniform("v", (1, 2, 3), "INT32_2")]}, "an even number"),
        ({"objects": [Object(0, 1, global_id=0)] * 257}, "the limit is 256"),
    ],
)
def test_what_tflite_could_not_read_is_not_written(tmp_path, fields, message):
    with pytest.raises(tp.TexpackError, match=message):
        Model([""], [Program(**{"shader_index": 0, **fields})]).save(tmp_path / "model.bin")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "make",
    [
        lambda: Object(0, 1),
        lambda: Object(0, 1, global_id=1, data=b""),
        lambda: Object(-1, 1, global_id=1),
        lambda: Object(0, (1, 1, 1, 1), global_id=1),
        lambda: Object(0, 1, global_id=2**32),
        lambda: Object(0, 1, global_id=1, data_type="UINT8"),
        lambda: Object(0, 1, data=[0.5], data_type="INT16"),
        lambda: Uniform("u", 2**31),
        lambda: Uniform(None, 1),
        lambda: Program(0, objects=[1]),
        lambda: Model("text"),
        lambda: Model(["\udc80"]),
        lambda: load(7),
        lambda: load("no/such/file"),
    ],
)
def test_bad_parts(make):
    with pytest.raises(tp.TexpackError):
        make()


@pytest.mark.parametrize(
    ("name", "messages"),
    [
        ("refused_vec4_array", ["program 0, uniform 0 'table', data"]),
        (
            "refused_unset_unions",
            [
                "program 0, object 0, size_type",
                "program 1, object 0, object_type",
                "program 2, uniform 0, data_type",
            ],
        ),
        (
            "sparse_absent_fields",
            [
                "shaders: it is absent",
                "program 0, objects: it is absent",
                "program 1, uniform 0, name",
                "program 1, shader_index",
            ],
        ),
    ],
)
def test_refused_files_name_the_program_and_the_field(name, messages):
    with pytest.raises(tp.TexpackError, match="is corrupted") as raised:
        load(MODELS[name])
    assert [message for message in messages if message not in str(raised.value)] == []


def loads_or_is_corrupted(data):
    try:
        model = load(data)
    except tp.TexpackError as error:
        assert "is corrupted" in str(error)
        return False
    assert repr(load(model.to_bytes()).to_dict()) == repr(model.to_dict())
    return True


@pytest.mark.parametrize("name", MODELS)
def test_every_truncation(name):
    data = MODELS[name].read_bytes()
    # Only the padding at the end may go unnoticed.
    assert all(len(data) - size < 4 for size in range(len(data)) if loads_or_is_corrupted(data[:size]))


@pytest.mark.parametrize("name", MODELS)
def test_seeded_mutations(name):
    random, whole, outcomes = Random(name), MODELS[name].read_bytes(), []
    for _ in range(300):
        data = bytearray(whole)
        for _ in range(random.choice((1, 1, 3))):
            word = random.choice((0, 1, 4, 2**31 - 1, 2**31, 2**32 - 4, len(data), random.getrandbits(8)))
            size = random.choice((1, 2, 4))
            place = random.randrange(len(data) // size) * size
            data[place : place + size] = struct.pack("<I", word)[:size]
        outcomes.append(loads_or_is_corrupted(data))
    assert not all(outcomes) and (any(outcomes) or name not in VALID)


def test_what_the_verifier_says():
    data = Model(["text"], [Program(0, objects=[Object(0, 1, global_id=0, data_type="INT16")])]).to_bytes()
    other_type = Model(
        ["text"], [Program(0, objects=[Object(0, 1, global_id=0, data_type="INT32")])]
    ).to_bytes()
    enum = next(place for place, pair in enumerate(zip(data, other_type, strict=True)) if pair[0] != pair[1])
    for damaged, message in [
        (data.replace(b"AFCM", b"TFL3"), "identifier at byte 4.*a .tflite model"),
        (data.replace(b"text\0", b"text!"), "shader 0: the string is not terminated"),
        (data.replace(b"text", b"te\xfft"), "not UTF-8"),
        (data.replace(b"\4\0\0\0text", b"\4\0\0\x7ftext"), "shader 0: it needs bytes"),
        (
            data[:enum] + b"\5" + data[enum + 1 :],
            f"program 0, object 0, data_type: 5, at byte {enum}, is none of",
        ),
        (bytes([data[0] + 1]) + data[1:], "not at a multiple of 4"),
    ]:
        with pytest.raises(tp.TexpackError, match=message):
            load(damaged)


def test_a_small_file_cannot_stand_for_a_vast_model():
    builder = flatbuffers.Builder(10**6)
    program = encoding._table(
        builder, program_as_tree(Program(0, objects=[Object(0, 1, data=bytes(10**5))])), "Program"
    )
    builder.StartVector(4, 9000, 4)
    for _ in range(9000):
        builder.PrependUOffsetTRelative(program)
    programs = builder.EndVector()
    builder.StartObject(3)
    builder.PrependUOffsetTRelativeSlot(2, programs, 0)
    builder.Finish(builder.EndObject(), b"AFCM")
    with pytest.raises(tp.TexpackError, match="shared parts"):
        load(builder.Output())


def test_loading_and_limits_need_no_gl():
    script = f"""
        import sys, texpack as tp
        try:
            tp.tflite_gl.load({str(MODELS["parse_objects"])!r}).run({{}})
        except tp.TexpackError as error:
            print(str(error).split(":")[0], "moderngl" in sys.modules)
    """
    assert run_python("-c", script).stdout == "This model cannot run False\n"


def test_a_small_file_takes_little_memory():
    tracemalloc.start()
    try:
        load(MODELS["run_conv_weights"])
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()
