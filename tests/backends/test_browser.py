"""The whole suite runs in the browser from .ci/run. These run a sample, and what can go wrong."""

import shutil

import pytest
from helpers import run_python

from texpack.conformance import suite
from texpack.conformance.targets import open_browser
from texpack.errors import DeviceError
from texpack.webgl.browser import find_browser


@pytest.fixture
def chromium():
    try:
        return find_browser()
    except DeviceError:
        pytest.skip("needs chromium")


def outcomes(target, *keywords):
    cases = suite.select(suite.build(["packed", "tflite_phwc4"]), keywords)
    return {result.case.name: result for result in target.run(cases)}


def test_cases_travel_in_batches_and_limits_are_skips(chromium):
    with open_browser() as target:
        results = outcomes(target, "x3x*/ascending", "packed/16385/", "2x5x3x7/")
        assert target.device.batches <= 4 < 150 < len(results)
        assert "WebGL 2" in target.version
    assert {name: r.outcome for name, r in results.items() if r.outcome != "passed"} == {
        "packed/16385/ascending": "skipped"
    }
    assert "allows 8192" in results["packed/16385/ascending"].message


@pytest.mark.parametrize(
    ("old", "new", "case", "message"),
    [
        ("store(bits);", "store(bits.rbga);", "packed/3x5/ascending", "lane G: got 6.0"),
        ("store(bits);", "if (texel.x == 2u) discard; store(bits);", "packed/3x5/ascending", "got 2.846"),
        ("store(bits);", "store(bits + 1);", "packed/3x5/ascending", "browser rejected"),
        ("if (!is_exact) discard;", "", "packed/int32/to(uint8)", "was not refused"),
    ],
)
def test_a_fault_in_the_shared_shader_is_caught(chromium, plant, old, new, case, message):
    plant("gather.frag", old, new)
    with open_browser() as target:
        result = outcomes(target, case)[case]
    assert (result.outcome, message in result.message) == ("failed", True)


@pytest.mark.parametrize(
    ("arguments", "variables", "message"),
    [
        ([], {"PATH": "/nowhere"}, "No Chromium or Chrome"),
        (["--browser", "/no/such/browser"], {}, "does not exist"),
        (["--browser", "true"], {}, "failed"),
    ],
)
def test_without_a_browser(arguments, variables, message):
    done = run_python(
        "-m", "texpack", "conform", "--layout", "packed", "--target", "webgl", *arguments, **variables
    )
    assert (done.returncode, message in done.stderr, "Traceback" in done.stderr) == (3, True, False)


def test_without_playwright():
    script = """
        import sys; sys.modules["playwright"] = None
        from texpack.cli import main
        sys.exit(main(["conform", "--layout", "packed", "--target", "webgl", "--browser", "true"]))
    """
    done = run_python("-c", script)
    assert (done.returncode, "pip install playwright" in done.stderr) == (3, True)


def test_playwright_that_cannot_start():
    arguments = ("conform", "--layout", "packed", "--target", "webgl", "--browser", "true")
    done = run_python("-m", "texpack", *arguments, PLAYWRIGHT_NODEJS_PATH=shutil.which("false"))
    assert (done.returncode, "libatomic1" in done.stderr, "Traceback" in done.stderr) == (3, True, False)
