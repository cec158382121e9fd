import re

import pytest
from helpers import ROOT, run_python

USING = """
import pytest
import texpack as tp

@pytest.mark.texpack_shapes("packed", ranks=[0, 1])
def test_round_trip(texpack_device, texpack_shape):
    assert texpack_device is tp.Device.default()
    assert tp.pack(tp.ascending(texpack_shape)).shape == texpack_shape
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(source, *arguments):
        (tmp_path / "test_it.py").write_text(source)
        done = run_python("-m", "pytest", *arguments)
        return done.returncode, done.stdout + done.stderr

    return run


def test_a_project_that_does_not_use_it_loads_nothing(run):
    source = """
import sys
def test_it():
    assert "texpack.pytest_plugin" in sys.modules
    assert not {"numpy", "moderngl", "texpack.layouts"} & set(sys.modules)
"""
    status, output = run(source, "-p", "no:hypothesispytest")
    assert (status, "texpack:" in output) == (0, False)


@pytest.mark.parametrize(
    "arguments", [[], ["--texpack-device", "0"], ["-n", "2"], ["-n", "2", "--texpack-device=0"]]
)
@pytest.mark.sampled(1)
def test_the_renderer_is_named_once(run, device, arguments):
    status, output = run(USING, "-v", "--strict-markers", *arguments)
    assert (status, output.count(f"texpack: {device.renderer}")) == (0, 1)
    assert all(f"test_round_trip[{name}]" in output for name in ("scalar", "1", "41"))


def test_shards_part_the_tests(run):
    def names(*arguments):
        return re.findall(r"test_round_trip\[\w+]", run(USING, "--collect-only", "-q", *arguments)[1])

    first, second = names("--texpack-shard=1/2"), names("--texpack-shard=2/2")
    assert first and second and sorted(first + second) == sorted(names())


@pytest.mark.parametrize(
    ("option", "message"), [("--texpack-device=99", "index 99"), ("--texpack-shard=3/2", "I/N")]
)
def test_refusals(run, option, message):
    status, output = run(USING, option)
    assert (status, message in output) == (4, True)


def test_requiring_hardware(run, device):
    status, output = run(USING, "--texpack-require-hardware")
    assert (status, device.renderer in output) == (0 if device.is_hardware else 4, True)


@pytest.mark.corpus
def test_the_example_in_the_manual(run):
    source = re.search(r"```python\n(.*?)```", (ROOT / "docs/guides/ci.md").read_text(), re.DOTALL)[1]
    status, output = run(source, "-v")
    assert (status, "test_upload[1x4x3x6] PASSED" in output) == (0, True)
