"""No command loses a file, leaves a stale verdict, or leaks a secret."""

import json
import os
import shlex
import signal
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import posix_only

import texpack as tp
from texpack._support.files import replacing
from texpack.cli import COMMANDS

ONE = ["conform", "--layout", "packed", "-k", "packed/3x5/ascending"]
CHECK = ["check", "good.npy", "2x3x5"]
REPORTS = ["--json", "r.json", "--junit", "r.xml", "--html", "r.html"]
SECRET = "hunter2hunter2"


@pytest.fixture(autouse=True)
def dump(texpack):
    np.save("good.npy", tp.reference.pack(tp.ascending((2, 3, 5))))


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def start(*arguments, **streams):
    return subprocess.Popen([sys.executable, "-m", "texpack", *arguments], **streams)


@pytest.mark.parametrize(
    "arguments",
    [
        ["pack", "good.npy", "-o", "link.npy"],
        ["pack", "good.npy", "-o", "hard.npy"],
        ["pack", "link.npy", "-o", "folder/../good.npy"],
        ["trace", "p.html?x=1", "--html", "p.html"],
        [*CHECK, "--json", "Report", "--html", "report"],
        [*CHECK, "--json", "-", "--html", "/dev/stdout"],
        ["vectors", "-o", "a.jsonl", "-o", "./a.jsonl"],
    ],
    ids=" ".join,
)
@posix_only
def test_one_file_under_two_names(texpack, arguments):
    os.mkdir("folder")
    os.symlink("good.npy", "link.npy")
    os.link("good.npy", "hard.npy")
    Path("p.html").write_text("<p>mine")
    before = contents()
    status, output = texpack(*arguments)
    assert (status, "named twice" in output, contents()) == (2, True, before)


@pytest.mark.parametrize(
    ("arguments", "name", "text"),
    [
        (["check", "good.npy", "2x3x5", "--json"], "expected.json", "[1, 2, 3]"),
        (["identify", "good.npy", "2x3x5", "--json"], "other.bin", "abcd"),
        ([*CHECK, "--json"], "failure.json", '{"format": "texpack failure", "format_version": 1}'),
        ([*CHECK, "--html"], "index.html", '<!doctype html><script src="texpack.js"></script>'),
        ([*CHECK, "--png"], "photo.jpg", "JFIF"),
        ([*CHECK, "--png"], "photo.png", "?PNG"),
        ([*ONE, "--junit"], "pom.xml", "<project/>"),
        ([*ONE, "--target", "webgl", "--page"], "include.glsl", "float half(float x);"),
        (["pack", "2x2", "-o"], "CMakeLists.txt", "project(engine)"),
        (["pack", "2x2", "-o"], "package.json", '{"name": "engine"}'),
        (["vectors", "-o"], "training.jsonl", '{"text": "a"}'),
    ],
    ids=lambda value: value if isinstance(value, str) and "." in value[-6:] else "",
)
def test_a_file_of_another_kind_is_left_alone(texpack, arguments, name, text):
    Path(name).write_text(text)
    status, output = texpack(*arguments, name)
    assert (status, f"{name} exists and is not" in output, Path(name).read_text()) == (2, True, text)


@pytest.mark.parametrize(
    "arguments",
    [
        [*ONE, *REPORTS],
        [*ONE, "--target", "webgl", "--page", "page"],
        [*CHECK, "--json", "j", "--html", "h", "--png", "p"],
        ["pack", "200x200", "-o", "a.csv", "--json", "a"],
        ["pack", "2x2", "-o", "a.json"],
        ["vectors", *ONE[1:], "-o", "v.npz", "-o", "v.jsonl"],
    ],
    ids=" ".join,
)
def test_a_command_replaces_its_own_files(texpack, arguments):
    assert [texpack(*arguments)[0] for _ in range(2)] == [0, 0]


def test_an_archive_of_several_arrays_is_left_alone(texpack):
    np.savez("weights.npz", a=[1], b=[2])
    assert [texpack("pack", "2x2", "-o", name)[0] for name in ("weights.npz", "a.npz", "a.npz")] == [2, 0, 0]
    with np.load("weights.npz") as archive:
        assert list(archive) == ["a", "b"]


def test_generated_shaders_are_replaced_until_one_is_edited(texpack):
    assert texpack("glsl", "packed", "2x3", "-o", "out")[0] == 0
    pack = Path("out/pack.frag")
    pack.write_bytes(pack.read_bytes().replace(b"\n", b"\r\n"))
    assert texpack("glsl", "packed", "4x5", "-o", "out")[0] == 0
    for edited in (pack.read_text() + "// mine\n", pack.read_text().replace("void", "void ", 1)):
        pack.write_text(edited)
        before = contents()
        status, output = texpack("glsl", "packed", "6x7", "-o", "out")
        assert (status, "pack.frag" in output, contents()) == (2, True, before)


@pytest.mark.parametrize(
    "fault",
    [["-k", "typo"], ["--device", "99"], ["--seed", "many"], ["--no-such-flag"], ["--save-to", "good.npy/x"]],
    ids=" ".join,
)
def test_a_run_that_stops_early_leaves_no_green_report(texpack, fault):
    assert texpack(*ONE, *REPORTS)[0] == 0
    assert texpack(*ONE, "--json=r.json", "--jun", "r.xml", "--html", "r.html", *fault)[0] in (2, 3)
    assert list(contents()) == [Path("good.npy")]


def test_other_commands_discard_their_reports_and_keep_their_data(texpack):
    texpack(*CHECK, "--json", "r.json", "--html", "r.html", "--png", "r.png")
    texpack("pack", "2x2", "--json", "texels.json")
    texpack("pack", "2x2", "-o", "texels.npy")
    assert texpack("check", "r.json", "2x3x5", "--json", "r.json")[0] == 2
    assert texpack("check", "--help", "--json", "r.json")[0] == 0
    assert Path("r.json").exists()
    assert texpack("replay", "missing", "--json", "r.json", "--html", "r.html", "--png", "r.png")[0] == 2
    assert texpack("pack", "missing", "--json", "texels.json", "-o", "texels.npy")[0] == 2
    assert sorted(map(str, contents())) == ["good.npy", "texels.json", "texels.npy"]


@posix_only
def test_a_killed_run_leaves_no_green_report(texpack):
    texpack(*ONE, *REPORTS)
    with start(*ONE, *REPORTS, "--command", "sleep 100", "--timeout", "100", stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        run.kill()
    assert (run.returncode, list(contents())) == (-signal.SIGKILL, [Path("good.npy")])


def program(code, *arguments):
    Path("program.py").write_text(f"import json, sys\nfor line in sys.stdin:\n    {code}\n")
    return shlex.join([sys.executable, "-I", "-S", "program.py", *arguments])


def answering(**reply):
    fields = ", ".join(f"{name}={code}" for name, code in reply.items())
    return f"print(json.dumps(dict(id=json.loads(line)['id'], {fields})), flush=True)"


def test_a_run_that_checked_nothing_is_not_green(texpack):
    assert texpack(*ONE, *REPORTS, "--command", program(answering(skip="'no'")))[0] == 2
    assert json.loads(Path("r.json").read_text())["ok"] is False
    assert "nothing was checked" in ElementTree.parse("r.xml").find(".//error").get("message")
    assert "nothing was checked" in Path("r.html").read_text()


@posix_only
@pytest.mark.parametrize(
    "arguments", [[*CHECK, "--html", "r.html"], [*ONE, "--html", "r.html"]], ids=" ".join
)
def test_files_are_written_though_the_reader_has_left(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    with start(*arguments, "--json", "r.json", stdout=writer, stderr=subprocess.PIPE) as run:
        os.close(writer)
        assert run.stderr.read() == b""
    assert (run.returncode, json.loads(Path("r.json").read_text())["ok"]) == (141, True)
    assert "</html>" in Path("r.html").read_text()


@pytest.mark.parametrize("name", COMMANDS)
def test_no_command_writes_behind_the_dispatchers_back(name):
    names = vars(import_module(f"texpack.cli.{name}"))
    assert names.keys().isdisjoint(["write_atomically", "write_together", "replacing"])


def test_a_draft_replaces_a_file_only_on_success():
    path = Path("old.trace")
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    with replacing(path):
        pass
    assert path.read_text() == "old"
    with replacing(path) as draft:
        draft.write_text("new")
    assert (path.read_text(), len(contents())) == ("new", 2)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ([*ONE, "-k", "acsending"], "-k 'acsending'"),
        (["vectors", "--layout", "packed", "--layout", "image"], "--layout image"),
        ([*CHECK, "--layout", "unpacked", "--layout", "packed"], "--layout: is given twice"),
        ([*ONE, "--shard", "1/2", "--shard", "1/1"], "--shard: is given twice"),
        (["model", "run", "m", "--atol", "0", "--atol", "1"], "--atol: is given twice"),
        ([*ONE, "--list", "--junit", "r.xml"], "--junit does not go"),
        (["replay", "f.json", "--page", "p.html", "--json", "r.json"], "--json does not go"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_no_argument_is_ignored(texpack, arguments, named):
    status, output = texpack(*arguments)
    assert (status, named in output) == (2, True)


@pytest.mark.parametrize(
    ("code", "arguments"),
    [
        (answering(data="[1]"), [f"--key={SECRET}"]),
        (answering(error="'bad key ' + sys.argv[-1]"), ["--key", SECRET]),
        (answering(skip="sys.argv[-1].split('=')[-1]"), [f"https://example.test/?key={SECRET}"]),
        ("sys.exit('usage: ' + sys.argv[-1].split()[-1])", [f"Authorization: Bearer {SECRET}"]),
        ("print('x' * 70, sys.argv[-1], flush=True)", [SECRET]),
    ],
    ids=["wrong", "error", "skip", "crash", "garbled"],
)
def test_a_commands_arguments_reach_no_log_and_no_file(texpack, code, arguments):
    output = texpack(*ONE, *REPORTS, "--save-to", "saved", "--command", program(code, *arguments))[1]
    assert Path("r.xml").exists()
    assert "hunter" not in output
    assert [path for path, data in contents().items() if b"hunter" in data] == []


@pytest.mark.parametrize(
    "command", [[f"KEY={SECRET} run"], [f"run --key='{SECRET}"], ["run", f"--key={SECRET}"]], ids=str
)
def test_a_mistyped_command_is_not_repeated(texpack, command):
    status, output = texpack(*ONE, "--command", *command)
    assert (status, "hunter" in output) == (2, False)
