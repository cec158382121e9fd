"""conform --command, vectors, glsl and replay."""

import base64
import json
import os
import re
import select
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest
from helpers import DATA, ROOT, TESTS, assert_same_bits, posix_only, run_python

import texpack as tp

FEW = ["--layout", "packed", "-k", "packed/3x5/ascending/", "-k", "packed/2x2/ascending/p"]


def engine(spoil="pass"):
    return shlex.join([sys.executable, str(TESTS / "cli/engine.py"), spoil])


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_the_example_in_javascript(texpack):
    command = shlex.join(["node", str(ROOT / "docs/examples/packer.js")])
    status, output = texpack("conform", "--layout", "packed", "--layout", "ncnn_pack4", "--command", command)
    assert status == 0
    assert re.search(r"packed +9\d\d +0 +0", output)
    assert "more: this example knows only" in output
    assert texpack("conform", "--layout", "ncnn_pack4", "--command", command)[0] == 2


def test_one_process_serves_every_case(texpack, tmp_path):
    layouts = ["--layout", "tflite_buffer", "--layout", "paddle_metal", "--layout", "ort_unpacked"]
    status, output = texpack(
        "conform", *layouts, "--command", engine("open(f'pid{os.getpid()}', 'w').close()")
    )
    assert (status, output.endswith(" passed, 0 failed, 0 skipped\n")) == (0, True)
    assert len(list(tmp_path.glob("pid*"))) == 1


def test_replies_as_other_languages_write_them(texpack):
    data = "[x + 0.0 if abs(x) < np.inf else None for x in result.ravel().tolist()]"
    numbers = f"reply.update(skip=False, error='', width=0, data={data})"
    status, output = texpack("conform", *FEW, "-k", "5x7/special", "--command", engine(numbers))
    assert (status, output.splitlines()[-1]) == (0, "5 passed, 0 failed, 0 skipped")


def test_an_error_at_the_exit_is_mentioned(texpack):
    command = engine("import atexit; atexit.register(lambda: (os.write(2, b'leak'), os._exit(23)))")
    assert (
        "exited with status 23. Its standard error ends:\nleak"
        in texpack("conform", *FEW, "--command", command)[1]
    )


@posix_only
def test_a_program_does_not_outlive_a_killed_texpack(tmp_path):
    fifo = tmp_path / "alive"
    os.mkfifo(fifo)
    command = shlex.join(["sh", "-c", f"sleep 100 > {fifo}; true"])
    with (
        subprocess.Popen(
            [sys.executable, "-m", "texpack", "conform", *FEW, "--command", command], stdout=subprocess.PIPE
        ) as parent,
        fifo.open() as alive,
    ):
        parent.stdout.read(1)
        parent.kill()
        assert select.select([alive], [], [], 20)[0] and alive.read() == ""


@pytest.mark.parametrize("op", ["pack", "unpack"])
def test_wrong_values_are_shrunk_explained_saved_and_replayed(texpack, tmp_path, op):
    wrong = engine(f"result = result[::-1] if op == '{op}' and result.ndim > 1 else result")
    status, output = texpack("conform", *FEW, "--command", wrong, "--json", "report.json")
    (failure,) = json.loads((tmp_path / "report.json").read_text())["not_passed"]
    assert (status, failure["name"]) == (1, f"packed/3x5/ascending/{op}")
    assert failure["smallest_shape"] == ([3, 1] if op == "pack" else [2, 1])
    assert failure["causes"] and f"saved as: {failure['file']}" in output
    again = shlex.split(failure["replay"])
    again[again.index("--command") + 1] = wrong  # The report leaves its arguments out.
    assert texpack(*again[again.index("conform") :])[1].endswith("0 passed, 1 failed, 0 skipped\n")
    assert texpack("replay", failure["file"], "--command", wrong)[0] == 1
    assert texpack("replay", failure["file"], "--command", engine())[0] == 0
    status, output = texpack("replay", failure["file"])
    assert (status, "Nothing was run" in output) == (1, True)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        ("sys.exit(7)", "exited with status 7"),
        pytest.param("os.kill(os.getpid(), 9)", "was killed", marks=posix_only),
        ("time.sleep(99)", "No answer came in 2 s"),
        ("print('hello')", "b'hello' is garbled"),
        ("reply['id'] = 0", 'not an object with "id"'),
        ("reply['data'] = '@@'", "is garbled"),
        ("reply['data'] = ['a']", "is garbled"),
    ],
)
@pytest.mark.sampled(1)
def test_an_accident_fails_one_case_with_its_standard_error(texpack, spoil, message):
    wrong = engine(
        f"if op == 'pack' and shape == (3, 5): print('oh', 'dear', file=sys.stderr, flush=True); {spoil}"
    )
    status, output = texpack("conform", *FEW, "--command", wrong, "--timeout", 2)
    assert (status, output.splitlines()[-1]) == (1, "2 passed, 1 failed, 0 skipped")
    assert message in output and "\n    oh dear" in output


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        ("reply['error'] = 'no luck'", "reports: no luck"),
        ("reply['width'] = 9", "width is 9"),
        ("result = result.ravel()[1:]", "needs 6 texels"),
    ],
)
def test_other_wrong_answers(texpack, spoil, message):
    status, output = texpack("conform", *FEW, "--command", engine(spoil))
    assert (status, message in output) == (1, True)


@posix_only
@pytest.mark.parametrize("command", ["true", "yes"])
def test_a_program_that_never_answers_is_given_up(texpack, command):
    status, output = texpack("conform", "--layout", "packed", "--command", command)
    assert (status, "0 passed, 50 failed" in output, "gave the program up" in output) == (1, True, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["conform", "--command", "no-such-program x"], "'no-such-program' does not exist"),
        (["conform", "--command", ""], "does not exist"),
        (["conform", "--command", "cat '"], "No closing quotation"),
        (["conform", "--command", "cat", "-k", "recorded"], "No case matches"),
        (["conform", "--command", "cat", "--target", "webgl"], "--target does not go with --command"),
        (["conform", "--timeout", "1"], "--timeout does not go with"),
        (["vectors", "-k", "nothing"], "No case matches"),
        (["vectors", "-o", "cases.txt"], "End its name in"),
        (["glsl", "packed", "0x4"], "is empty"),
        (["glsl", "packed", "4", "--name", "a-b"], "cannot start a name"),
        (["glsl", "tflite_phwc4", "4"], "takes rank 4"),
        (["replay", "missing.json"], "No such file"),
        (["replay", DATA / "report_v1.json"], "not a whole texpack failure file"),
    ],
)
def test_refusals(texpack, arguments, message):
    status, output = texpack(*arguments, *["--layout", "packed"] * (arguments[0] in ("conform", "vectors")))
    assert (status, message in output) == (2, True)


def test_replaying_a_kernel_with_a_fix(texpack, tmp_path):
    path = DATA / "failure_kernel_v1.json"
    assert texpack("replay", path, "--html", "page.html")[0] == 1
    (tmp_path / "fix.glsl").write_text("vec4 compute(ivec3 t) { return gain * fetch_a(t); }", "utf-16")
    assert texpack("replay", path, "--source", "fix.glsl")[0] == 0


def test_a_drivers_failures_are_saved_too(texpack, plant, monkeypatch, tmp_path):
    plant("gather.frag", "store(bits);", "store(bits.rbga);")
    texpack(
        "conform",
        "--layout",
        "packed",
        "-k",
        "packed/3x5/ascending",
        "-k",
        "reshape(-1)",
        "--save-to",
        "kept",
    )
    files = sorted((tmp_path / "kept").iterdir())
    assert [file.name.split("-")[1] for file in files] == ["2", "210"]
    assert [texpack("replay", file, "--device", "0")[0] for file in files] == [1, 1]
    monkeypatch.undo()
    assert [texpack("replay", file, "--device", "0")[0] for file in files] == [0, 0]


def test_vectors(texpack, tmp_path):
    layouts = ["--layout", "packed", "--layout", "ncnn_pack4", "--max-elements", 250]
    assert texpack("vectors", *layouts, "-o", "cases.jsonl", "-o", "cases.npz")[0] == 0
    text = (tmp_path / "cases.jsonl").read_text()
    assert texpack("vectors", *layouts)[1] == text
    records = [json.loads(line, parse_constant=pytest.fail) for line in text.splitlines()]
    with np.load(tmp_path / "cases.npz") as arrays:
        assert [entry["name"] for entry in json.loads(arrays["index"].tobytes())] == [
            r["name"] for r in records
        ]
        for number, record in enumerate(records):
            tensor, texels = arrays[f"tensor_{number}"], arrays[f"texels_{number}"]
            assert tp.check(texels, tensor, record["layout"], max_texture_size=record["max_texture_size"])
            assert base64.b64decode(record["texels_base64"]) == texels.tobytes()
            is_number = np.isfinite(tensor).ravel()
            assert_same_bits(
                np.array([n for n in record["tensor"] if n is not None], tensor.dtype),
                tensor.ravel()[is_number],
            )
            assert record["slots"].count("d") == tensor.size
    for line in (DATA / "vectors_v1.jsonl").read_text().splitlines():
        assert any(json.loads(line).items() <= record.items() for record in records)
    with np.load(DATA / "vectors_v1.npz") as sample, np.load(tmp_path / "cases.npz") as arrays:
        assert set(sample) <= set(arrays)
    one = next(record for record in records if record["name"] == "packed/1x3/ascending")
    assert (one["texels"], one["slots"]) == ([1, 2, 0, 0, 3, 0, 0, 0], "ddppdppp")


@pytest.mark.parametrize(
    "layout", [*tp.layout_names(), "tfjs_import(channels='BGR')", "in out -> out%2 | in | out/2"]
)
@pytest.mark.sampled(2)
def test_exported_shaders_pack_and_unpack(texpack, device, layout):
    shapes = [shape for shape in tp.edge_shapes(layout) if len(set(shape) - {1}) == len(shape)]
    cases = (
        [(shapes[0], "330", "float32"), (shapes[-1], "300 es", "int32")]
        if shapes
        else [((1, 5, 3, 7), "300es", "uint8")]
    )
    for shape, dialect, storage in cases:
        for part, inputs, output in (
            ("pack", {"plain": "unpacked"}, layout),
            ("unpack", {"texels": layout}, "unpacked"),
        ):
            source = texpack(
                "glsl", layout, list(shape), "--part", part, "--dialect", dialect, "--storage", storage
            )[1]
            options = {
                "shapes": [shape],
                "storage": storage,
                "atol": 0,
                "poison_padding": True,
                "shrink": False,
            }
            tp.check_kernel(source, lambda x: x, inputs, output, **options).raise_for_failure()


@pytest.mark.skipif(not shutil.which("glslangValidator"), reason="needs glslangValidator (glslang-tools)")
@pytest.mark.parametrize("dialect", ["330", "300es"])
@pytest.mark.parametrize(
    ("layout", "shape"), [("packed", "[]"), ("paddle_metal", "2x3x5x7"), ("unpacked", "2x3x4x5x6")]
)
def test_the_reference_compiler_accepts_them(texpack, tmp_path, dialect, layout, shape):
    assert texpack("glsl", layout, shape, "--dialect", dialect, "-o", "out")[0] == 0
    for fragment in ("pack.frag", "unpack.frag"):
        done = subprocess.run(
            ["glslangValidator", "-l", "cover.vert", fragment], cwd=tmp_path / "out", capture_output=True
        )
        assert done.returncode == 0, done.stdout


def test_a_page_for_a_reply_of_the_wrong_size(texpack, tmp_path):
    assert texpack("conform", *FEW, "--command", engine("reply['data'] = [1]"), "--html", "a.html")[0] == 1
    assert "packed/3x5/ascending/pack" in (tmp_path / "a.html").read_text()


def test_the_same_stack_trace_is_printed_once(texpack):
    status, text = texpack("conform", *FEW, "--command", engine("1 / 0"), "-k", "packed/3x3/ascending/p")
    assert (status, text.count("\nFAILED"), text.count("ZeroDivisionError")) == (1, 4, 2)  # pack and unpack


def test_a_report_on_standard_output_stands_alone():
    done = run_python("-m", "texpack", "conform", *FEW, "--command", engine(), "--json")
    assert (json.loads(done.stdout)["passed"], "3 passed" in done.stderr) == (3, True)
