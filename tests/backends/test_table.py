import json

import pytest
from helpers import TESTS, assert_same_bits

import texpack as tp
from texpack.backends import BACKENDS, Entry
from texpack.cli import main
from texpack.conformance import runner, suite
from texpack.device import open_device


@pytest.fixture
def numpy_device(monkeypatch):
    monkeypatch.syspath_prepend(TESTS / "backends")
    monkeypatch.setitem(BACKENDS, "numpy", Entry("numpy_backend", "numpy"))
    return open_device("numpy")


@pytest.mark.corpus
def test_a_new_back_end_passes_the_layout_cases(numpy_device):
    cases = [case for case in suite.build(tp.layout_names()) if "4099x4099" not in case.name]
    results = runner.DeviceTarget(numpy_device).run(cases)
    assert [(each.case.name, each.message) for each in results if each.outcome != "passed"] == []
    assert len(cases) > 14000


def test_one_line_in_the_table_reaches_the_commands(numpy_device, monkeypatch, tmp_path, capsys):
    assert main(["doctor"]) == 0
    assert "numpy (numpy): ready" in capsys.readouterr().out
    few = ["conform", "--target", "numpy", "--layout", "packed", "-k", "packed/3x5/ascending"]
    with monkeypatch.context() as broken:
        broken.setattr("numpy_backend.follow", lambda chain, positions: (0 * positions, positions >= 0))
        assert main([*few, "--json", str(tmp_path / "run.json")]) == 1
        file = json.loads((tmp_path / "run.json").read_text())["not_passed"][0]["file"]
        assert not tp.replay(file).ok
    assert tp.replay(file).ok
    assert main(few) == 3  # It does not claim to draw into float32 textures.


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda device: device.current(), "A moderngl context needs OpenGL, and this device is numpy"),
        (lambda device: tp.pack([1.0], device=device).texture, "needs OpenGL"),
        (
            lambda device: tp.image.convert(tp.ascending((2, 2, 3)).astype("u1"), device=device),
            "cannot run a shader",
        ),
        (lambda device: tp.check_kernel("", abs, {"a": "packed"}, device=device), "cannot run a shader"),
    ],
)
def test_what_a_back_end_lacks_is_refused(numpy_device, use, message):
    with pytest.raises(tp.DeviceError, match=message):
        use(numpy_device)
    assert_same_bits(tp.pack([1.0], device=numpy_device).numpy(), tp.ascending((1,)))
