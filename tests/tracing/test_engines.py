"""Real engines, from npm at pinned versions."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import DATA, MODELS

import texpack as tp


@pytest.mark.corpus
def test_the_matmul_fault_of_tensorflow_js(texpack, pages):
    status, text = texpack("trace", pages / "tfjs_matmul_padding.html", "--json", "a.json", "-o", "a.trace")
    first = json.loads(Path("a.json").read_text())["first_wrong"]
    assert (status, first["op"], first["judge"]) == (1, "BatchMatMul", "reference")
    assert (
        "right once the inputs' padding is zeroed. It was dirtied by Add (step 0) and Add (step 1)." in text
    )
    step = tp.load_trace("a.trace").first_wrong
    assert (step.inputs["a"][0, 0], step.outputs[0][0, 0], step.report.max_abs_error) == (2, 61, 1)
    source = "\n".join(json.loads(Path(first["file"]).read_text())["source"])
    fixed = source.replace("result += (a.yyww * b.zwzw);", "if (i < 7) result += (a.yyww * b.zwzw);")
    assert (tp.replay(first["file"]).ok, tp.replay(first["file"], source=fixed).ok) == (False, True)


def test_the_convolution_fault_of_onnx_runtime(texpack, pages, shared_browser):
    pytest.importorskip("onnxruntime")
    onnx = ["--onnx", pages / "ort_conv_1x3.onnx"]
    status, text = texpack("trace", pages / "ort_conv_1x3.html", *onnx, "-o", "a.trace", "--quiet", 0.6)
    assert (status, "the first wrong op is Conv 'bad_conv'" in text) == (1, True)
    assert [step.verdict for step in tp.load_trace("a.trace", onnx=onnx[1]) if step.name] == [
        "right",
        "wrong",
        "right",
    ]
    status, text = texpack("trace", "a.trace")
    assert (status, "3 unjudged" in text, "need --onnx" in text, "PASSED" in text) == (2, True, True, False)
    Path("other.onnx").write_bytes(
        onnx[1].read_bytes().replace(b"_conv", b"_node").replace(b"after", b"later")
    )
    status, text = texpack("trace", "a.trace", "--onnx", "other.onnx")
    assert (status, "has no such node" in text) == (2, True), text

    library = pytest.importorskip("onnx")
    Path("model").mkdir()
    outside = {"save_as_external_data": True, "location": "weights.trace", "size_threshold": 0}
    library.save(library.load(onnx[1]), "model/outside.onnx", **outside)
    status, text = texpack("trace", "a.trace", "--onnx", "model/outside.onnx")
    assert (status, "op is Conv 'bad_conv'" in text, "0 unjudged" in text) == (1, True, True)
    page = pages / "ort_conv_1x3.html"
    status, text = texpack("trace", page, "--onnx", "model/outside.onnx", "-o", "model/weights.trace")
    assert (status, "named twice" in text) == (2, True)
    Path("model/weights.trace").unlink()
    status, text = texpack("trace", "a.trace", "--onnx", "model/outside.onnx")
    assert (status, "weights of model/outside.onnx cannot be read" in text) == (2, True)


def test_a_bad_upload_in_onnx_runtime_is_not_the_ops_fault(texpack, pages, shared_browser):
    spoil = """<script>
    const gl = WebGL2RenderingContext.prototype, real = gl.texImage2D;
    gl.texImage2D = function (...all) {
      const data = all.pop();
      real.call(this, ...all, data?.[104] === 105 ? data.map((value) => value + 1) : data);
    };</script>"""
    (pages / "upload.html").write_text(spoil + (pages / "ort_conv_1x3.html").read_text())
    status, text = texpack("trace", pages / "upload.html?control", "--quiet", 0.6, "--json", "a.json")
    first = json.loads(Path("a.json").read_text())["first_wrong"]
    assert (status, first["judge"], first["causes"][0]["kind"]) == (1, "upload", "bad_upload")
    assert text.startswith("FAILED: the first fault is in an upload for Conv 'good_conv'"), text


@pytest.mark.parametrize("page", ["tfjs_matmul_padding.html", "ort_conv_1x3.html"])
@pytest.mark.sampled(1)
def test_their_sound_twins(texpack, pages, shared_browser, page):
    pytest.importorskip("onnxruntime")
    status, text = texpack(
        "trace", f"{pages / page}?control", "--onnx", pages / "ort_conv_1x3.onnx", "--quiet", 1
    )
    assert (status, text.startswith("PASSED"), "0 wrong, 0 unjudged" in text) == (0, True, True)


def test_recordings_of_version_1(device):
    assert [step.verdict for step in tp.load_trace(DATA / "recording_v1.trace")] == ["unjudged", "wrong"]
    assert tp.load_trace(DATA / "recording_of_ops_v1.trace").first_wrong.causes[0].kind == "axis_reversed"


def test_a_compiled_model_has_the_same_steps(texpack, device):
    x, model = tp.ascending((1, 2, 4, 5)), MODELS["run_dynamic_batch"]
    middle = tp.tflite_gl.load(model).trace({0: x})[1].tensor(x.shape)
    np.save("x.npy", x)
    for verdict, expected in (("right", middle), ("wrong", middle[:, :, ::-1])):
        np.save("middle.npy", expected)
        texpack("model", "run", model, "-i", "x.npy", "--expect", "1=middle.npy", "--trace", verdict)
        assert [step.verdict for step in tp.load_trace(verdict)] == ["unjudged", verdict, "unjudged"]
    status, text = texpack("trace", "wrong", "--html", "a.html")
    assert (status, "op is program 1 'id 1'" in text, "reversed along axis 2" in text) == (1, True, True)
