import json
import re
import shlex
import sys
from xml.etree import ElementTree

import pytest
from helpers import DATA, run_python

import texpack as tp
from texpack._support import progress

FEW = ["conform", "--layout", "packed", "-k", "/3x5/", "-k", "5x7/special"]


@pytest.fixture
def swapped_lanes(plant):
    plant("gather.frag", "store(bits);", "store(bits.rbga);")


def test_a_passing_run_and_its_reports(texpack, tmp_path, device):
    status, output = texpack(*FEW, "--json", "new/report.json", "--junit", "report.xml")
    report = json.loads((tmp_path / "new/report.json").read_text())
    assert status == 0
    assert device.renderer in output
    assert output.endswith(f"\n{report['passed']} passed, 0 failed, 0 skipped\n")
    assert (report["renderer"], report["failed"], report["skipped"]) == (device.renderer, 0, 0)
    assert len(ElementTree.parse(tmp_path / "report.xml").findall(".//testcase")) == report["passed"] >= 2


def test_a_failure_says_where_and_replays(texpack, swapped_lanes, tmp_path):
    status, output = texpack(*FEW, "--seed", 5, "--json", "report.json", "--junit", "report.xml")
    failure = "index (0, 1), texel (0, 0), lane G: got 6.0, wanted 2.0; that is element (1, 0)"
    assert status == 1
    assert f"{failure}\n  Cause: Lanes G and B are swapped" in output
    assert failure in ElementTree.parse(tmp_path / "report.xml").find(".//failure").get("message")

    report, sample = (
        json.loads(path.read_text()) for path in (tmp_path / "report.json", DATA / "report_v1.json")
    )
    assert report.keys() >= sample.keys()
    assert report["not_passed"][0].keys() >= sample["not_passed"][0].keys()

    replay = shlex.split(re.search("replay: (.*)", output)[1])
    status, output = texpack(*replay[replay.index("conform") :])
    assert (status, output.splitlines()[-1]) == (1, "0 passed, 1 failed, 0 skipped")
    assert failure in output


@pytest.mark.corpus
def test_the_html_report_has_a_picture_of_each_failure(texpack, swapped_lanes, tmp_path):
    status, output = texpack("conform", "--layout", "packed", "-k", "x5x*ascending", "--html", "report.html")
    page = (tmp_path / "report.html").read_text()
    assert status == 1
    assert page.count('class="side texture"') == output.count("FAILED") == 20
    assert all(
        text in page for text in ("Lanes G and B are swapped", "Other cases that did not pass", "replay:")
    )


def test_known_failures_are_counted_apart(texpack, swapped_lanes):
    known = ("--known-failures", DATA / "known_failures_v1.txt")
    status, output = texpack(
        "conform", "--layout", "packed", "-k", "packed/3x5/ascending", "-k", "packed/scalar/special", *known
    )
    assert (status, output.splitlines()[-1]) == (0, "1 passed, 0 failed, 0 skipped, 1 known failures")
    assert "now pass:\n  packed/scalar/special" in output
    assert texpack("conform", "--layout", "packed", "-k", "/3x3/", *known)[0] == 1


def test_progress_is_plain_unless_on_a_terminal(texpack, monkeypatch):
    arguments = ("conform", "--layout", "packed", "--shard", "2/4", "-k", "ascending")
    output = texpack(*arguments)[1]
    assert "Checking 100/" in output
    assert "\x1b" not in output
    monkeypatch.setattr(progress, "PATIENCE_SECONDS", 0)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    assert "\x1b[" in texpack(*arguments)[1]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--layout", "paked"], 2, "nearest names are packed"),
        (["-k", "nothing"], 2, "No case matches"),
        (["--shard", "0/2"], 2, "I from 1 to N"),
        (["--shard", "9999/9999"], 2, "is empty"),
        (["--known-failures", "missing.txt"], 2, "missing.txt: No such file"),
        (["--json", "."], 2, "it is a folder"),
        (["--json", "a", "--junit", "a"], 2, "different files"),
        (["--device", "99"], 3, "No GL device has index 99"),
    ],
)
def test_refusals(texpack, arguments, status, message):
    got, output = texpack("conform", "--layout", "packed", *arguments)
    assert (got, message in output) == (status, True)


def test_require_hardware(texpack, device):
    status, output = texpack(*FEW, "--require-hardware")
    assert status == (0 if device.is_hardware else 3)
    assert device.renderer in output


def test_layouts(texpack):
    status, output = texpack("layouts")
    assert status == 0
    assert re.findall(r"^\w+", output, re.MULTILINE) == tp.layout_names("all")
    assert "options: uploaded=False, narrow_limit=None" in output


def test_a_pattern_on_the_command_line(texpack, tmp_path):
    pattern = "h w -> h/2 | w | h%2"
    status, output = texpack("conform", "--layout", pattern, "-k", "/3x5/", "--junit", "report.xml")
    assert status == 0
    assert ElementTree.parse(tmp_path / "report.xml").find("testsuite").get("name") == pattern
    assert "defined by the user" in texpack("layouts", pattern)[1]
    status, output = texpack("conform", "--layout", "h w -> h/2 | w |")
    assert (status, "^" in output) == (2, True)


def test_doctor(texpack, device):
    status, output = texpack("doctor")
    assert status == 0
    assert all(text in output for text in (device.renderer, str(device.max_texture_size), "bit-exact"))


def test_doctor_notices_a_driver_that_packs_wrongly(texpack, swapped_lanes):
    assert texpack("doctor")[0] == 1


@pytest.mark.skipif(sys.platform != "linux", reason="EGL is Linux's")
@pytest.mark.parametrize("command", [["doctor"], FEW], ids=["doctor", "conform"])
@pytest.mark.parametrize(
    ("variable", "step"),
    [
        ("__EGL_VENDOR_LIBRARY_FILENAMES", "eglQueryDevicesEXT"),
        ("GLCONTEXT_LINUX_LIBEGL", "library is missing"),
    ],
)
def test_a_broken_set_up_is_explained(command, variable, step):
    done = run_python("-m", "texpack", *command, **{variable: "/missing"})
    output = done.stdout + done.stderr
    assert done.returncode == 3
    assert all(text in output for text in (step, f"{variable}=/missing", "nstall EGL and Mesa"))
    assert "Traceback" not in output


@pytest.mark.parametrize(
    ("driver", "habits"),
    [
        (
            "llvmpipe",
            [
                "flushed to zero",
                "signalling NaNs turn quiet",
                "truncate; 70000 becomes 65504",
                "11 significant bits",
            ],
        ),
        ("softpipe", ["denormals:        kept", "24 significant bits, of float32's 24; 70000 becomes 70000"]),
    ],
)
@pytest.mark.sampled(1)
def test_doctor_tells_drivers_apart_by_their_habits(driver, habits):
    output = run_python("-m", "texpack", "doctor", GALLIUM_DRIVER=driver).stdout
    if driver not in output:
        pytest.skip(f"needs Mesa's {driver}")
    assert [habit for habit in habits if habit not in output] == []
