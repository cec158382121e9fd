import shutil
import subprocess

import pytest

from texpack.backends.gl import drawing
from texpack.conformance import runner, suite
from texpack.shaders import programs


@pytest.fixture
def es_shaders(monkeypatch, own_device):
    """Runs a sample of the suite on GLSL ES 3.00, and gives the results and every shader that it used."""
    texts = []

    def fragment_shader(variant, route):
        texts.append(programs.fragment_shader(variant, route, "300 es"))
        return texts[-1]

    monkeypatch.setattr(drawing, "fragment_shader", fragment_shader)
    monkeypatch.setattr(drawing, "vertex_shader", lambda: programs.vertex_shader("300 es"))
    sample = ["2x5x3x7/special", "float32/to(float16)", "int32/to(uint8)", "executorch*/to(paddle_metal)"]
    cases = suite.select(suite.build(["packed", "tflite_phwc4", "executorch_channels_packed"]), sample)
    return [runner.run_case(case, own_device) for case in cases], texts


def test_the_shaders_run_as_es(es_shaders):
    results, texts = es_shaders
    assert {result.message for result in results} == {""}
    assert len(texts) >= 12


@pytest.mark.skipif(not shutil.which("glslangValidator"), reason="needs glslangValidator (glslang-tools)")
def test_the_reference_compiler_accepts_both_dialects(es_shaders):
    shaders = [("vert", programs.vertex_shader("300 es"))] + [("frag", text) for text in es_shaders[1]]
    for stage, es in shaders:
        for text in (es, es.replace("#version 300 es", "#version 330 core")):
            done = subprocess.run(
                ["glslangValidator", "--stdin", "-S", stage], input=text, text=True, capture_output=True
            )
            assert done.returncode == 0, done.stdout
