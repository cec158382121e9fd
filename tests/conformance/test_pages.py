"""The suite, and one kernel, as a page for another device."""

import base64
import gzip
import json
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from helpers import DATA, posix_only
from page_checks import PHONE, flaws_on_a_phone, is_in_sight

import texpack as tp
from texpack.backends.browser.launching import SOFTWARE_FLAGS
from texpack.cli import main
from texpack.failures.json_forms import array_to_json
from texpack.replaying import as_page

A = {"a": "packed"}
LINE = "w -> | | w/4 | w%4"
COPY = "vec4 compute(ivec3 t) { return fetch_a(t); }"

# Scripts that make the browser act as a faulty device would.
HOOKS = """
const GL = WebGL2RenderingContext.prototype;
const wrap = (name, call) => {
  const real = GL[name];
  GL[name] = function (...given) { return call(real.bind(this), given, this); };
};
const edit = (old, text) =>
  wrap("shaderSource", (real, [shader, source]) => real(shader, source.replace(old, text)));
const loseAt = (name, count) => wrap(name, (real, given, gl) => {
  if (--count === 0) gl.getExtension("WEBGL_lose_context").loseContext();
  return real(...given);
});
const readBack = (change) => wrap("getBufferSubData", (real, [target, start, bytes]) => {
  real(target, start, bytes);
  bytes.set(new Uint8Array(new Float32Array(bytes.slice().buffer).map(change).buffer));
});
"""
SWAPS_LANES = 'edit("store(bits);", "store(bits.rbga);")'
READS_HALVES = "readBack(Math.f16round)"
STORES_HALVES = """wrap("texStorage2D", (real, [target, levels, format, ...size], gl) =>
  real(target, levels, format === gl.RGBA32F ? gl.RGBA16F : format, ...size))"""
COMPUTES_HALVES = 'edit("store(bits);", "store(bits & 0xffffe000u);")'
TINY_TEXTURES = """wrap("getParameter", (real, [name], gl) =>
  name === gl.MAX_TEXTURE_SIZE ? 1 : real(name))"""


@pytest.fixture(scope="module")
def launch():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield lambda: playwright.chromium.launch(executable_path=chromium, args=SOFTWARE_FLAGS)


@pytest.fixture(scope="module")
def phone(launch):
    return launch().new_context(**PHONE)


@pytest.fixture
def texpack(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (main(list(map(str, arguments))), "".join(capsys.readouterr()))


@pytest.fixture(scope="module")
def small_suite(tmp_path_factory):
    file = tmp_path_factory.mktemp("suite") / "suite.html"
    assert (
        main(["conform", "--target", "webgl", "--layout", "packed", "--shard", "1/4", "--page", str(file)])
        == 0
    )
    return file


def run(phone, file, fault=""):
    """The page's title and the path of its result."""
    with phone.new_page() as page:
        page.add_init_script(f"{{ {HOOKS} {fault} }}")
        page.goto(Path(file).absolute().as_uri())
        page.wait_for_selector("#download", timeout=200_000)
        assert flaws_on_a_phone(page) == []
        assert is_in_sight(page.locator("#verdict"))
        with page.expect_download() as download:
            page.keyboard.press("Tab")
            page.keyboard.press("Enter")
        return page.title(), download.value.path()


def page_of(failure, folder, source=None):
    (folder / "kernel.html").write_text(as_page(failure.replay_file, source, None), "utf-8")
    return folder / "kernel.html"


@pytest.mark.corpus
def test_a_page_folds_a_buffer_in_private(device, phone, tmp_path):
    layout, wrong = "tflite_buffer", COPY.replace("(t);", "(t).grba;")
    failure = tp.check_kernel(wrong, lambda a: a, {"a": layout}, layout, shapes=[(1, 2, 5, 4)], shrink=False)
    report = tp.replay(run(phone, page_of(failure, tmp_path))[1])
    assert (report.plan.is_buffer, report.causes) == (True, failure.causes)
    title, result = run(phone, page_of(failure, tmp_path, COPY))
    assert (title.endswith("1 passed, 0 failed"), tp.replay(result).ok) == (True, True)


@pytest.mark.corpus
def test_the_whole_suite_in_one_small_file(texpack, phone):
    assert texpack("conform", "--target", "webgl", "--page", "suite.html")[0] == 0
    title, result = run(phone, "suite.html")
    passed = tp.replay(result).cases
    assert (title.endswith(f"{passed} passed, 0 failed"), passed >= 10_000) == (True, True)
    assert Path("suite.html").stat().st_size <= 3e6
    assert texpack("replay", result, "--html", "result.html")[0] == 0
    assert "<table>" not in Path("result.html").read_text("utf-8")


def test_a_faulty_device_is_diagnosed_from_its_result(texpack, phone):
    texpack("conform", "--target", "webgl", "--layout", "packed", "-k", "x5/", "--page", "suite.html")
    title, result = run(phone, "suite.html", SWAPS_LANES)
    status, text = texpack("replay", result)
    assert (title.endswith(" 0 failed"), status, "Lanes G and B are swapped" in text) == (False, 1, True)
    assert "float16" not in title + text


@pytest.mark.parametrize(
    ("selection", "fault"),
    [
        (["--layout", "tflite_phwc4", "--shard", "2/4"], READS_HALVES),
        (["--layout", "packed", "-k", "packed/3x5/ascending"], STORES_HALVES),
        (["--layout", "packed", "-k", "packed/1/ascending"], COMPUTES_HALVES),
    ],
    ids=["reads", "stores", "computes"],
)
@pytest.mark.sampled(1)
def test_every_selection_names_float16(texpack, phone, selection, fault):
    assert texpack("conform", "--target", "webgl", *selection, "--page", "suite.html")[0] == 0
    title, result = run(phone, "suite.html", fault)
    assert title.startswith("texpack: failed: this device computes or reads back in float16 (0 right")
    report = tp.replay(result)
    assert (report.causes[0].kind, "storage=" in str(report)) == ("half_precision", False)


@pytest.mark.parametrize(
    ("fault", "said", "has_finished_some"),
    [
        ('loseAt("disable", 1)', "could not run: the WebGL context was lost", False),
        ('loseAt("drawArrays", 2)', "could not run: the WebGL context was lost", False),
        ('loseAt("drawArrays", 130)', "could not finish: the WebGL context was lost", True),
        ('loseAt("getBufferSubData", 4)', "could not finish: the WebGL context was lost", True),
        (
            "delete window.DecompressionStream",
            "could not run: this browser has no DecompressionStream",
            False,
        ),
        ("HTMLCanvasElement.prototype.getContext = () => null", "gives no WebGL2 context", False),
        ('edit("* one", "* none")', "could not run: the precision could not be measured", False),
    ],
    ids=["start", "probe", "drawing", "reading", "no gzip", "no WebGL2", "no probe"],
)
@pytest.mark.sampled(1)
def test_a_page_that_stops_says_why(texpack, phone, small_suite, fault, said, has_finished_some):
    title, result = run(phone, small_suite, fault)
    status, text = texpack("replay", result)
    assert (said in title, "passed" in (title + text).lower()) == (True, False)
    assert (status, title.removeprefix("texpack: ") in " ".join(text.split())) == (3, True)
    assert json.loads(result.read_text())["passed"] == (50 if has_finished_some else 0)


def test_moved_lanes_are_no_loss_of_precision(phone, small_suite):
    assert "24 in highp" in str(tp.replay(run(phone, small_suite, SWAPS_LANES)[1]))


def test_failures_before_a_lost_context_are_still_diagnosed(phone, small_suite):
    report = tp.replay(run(phone, small_suite, f'{SWAPS_LANES}; loseAt("getBufferSubData", 4)')[1])
    assert (report.causes[0].kind, "context was lost" in str(report)) == ("lanes_swapped", True)


def test_skipping_every_case_is_no_pass(texpack, phone, tmp_path):
    texpack("conform", "--target", "webgl", "--layout", "packed", "-k", "packed/3x5/", "--page", "suite.html")
    failure = tp.check_kernel(COPY, np.negative, A, shapes=[(4, 6)], shrink=False)
    for file in ("suite.html", page_of(failure, tmp_path)):
        title, result = run(phone, file, TINY_TEXTURES)
        status, text = texpack("replay", result)
        assert (status, "every case was skipped" in title, "every case was skipped" in text) == (
            3,
            True,
            True,
        )


def test_one_kernel(texpack, phone):
    source = "vec4 compute(ivec3 t) { return gain * fetch_a(t)%s; }"
    options = {"shapes": [(4, 6)], "uniforms": {"gain": 2.0}, "shrink": False, "storage": "float16"}
    file = tp.check_kernel(source % ".bgra", lambda a: 2 * a, A, **options).replay_file
    Path("fix.glsl").write_text(source % "")
    texpack("replay", file, "--page", "wrong.html")
    texpack("replay", file, "--page", "fixed.html", "--source", "fix.glsl")
    (wrong, wrong_result), (fixed, fixed_result) = run(phone, "wrong.html"), run(phone, "fixed.html")
    assert (wrong, fixed) == ("texpack: 0 passed, 1 failed", "texpack: 1 passed, 0 failed")
    assert (tp.replay(wrong_result).causes, tp.replay(fixed_result).ok) == (tp.replay(file).causes, True)


def failure_to_give(wanted, storage, **rules):
    """A kernel should give `wanted` and six more values. The last slot of its texture is padding."""
    kind = np.dtype(storage).kind.replace("f", "")
    source = f"{kind}vec4 compute(ivec3 t) {{ return {kind}vec4(1); }}"
    options = {"shapes": [(7,)], "shrink": False, "storage": storage, **rules}
    failure = tp.check_kernel(
        source, lambda a: np.array([wanted, *[5] * 6], storage), {"a": LINE}, LINE, **options
    )
    document = json.loads(failure.replay_file.read_text())
    answer = document["answers"]["output"]  # A sweep judges less where its reference is not finite.
    answer["slack"], answer["rules"]["checks_padding"] = array_to_json(np.zeros(())), True
    failure.replay_file.write_text(json.dumps(document))
    return failure


GIVES_WORDS = """wrap("getBufferSubData", (real, [target, start, bytes]) =>
  window.words ? bytes.set(new Uint8Array(new Uint32Array(words).buffer)) : real(target, start, bytes))"""
# Loading the page for each try would compile its shaders each time.
RUN_AGAIN = """async ([payload, words]) => {
  window.words = words;
  Object.assign(result, { passed: 0, failed: 0, failures: [] });
  await runKernel(JSON.parse(payload)).then(finish);
  return JSON.stringify(result);
}"""
EXACT = {"rtol": 0, "atol": 0}
NAN, OTHER_NAN, INF, MINUS = 0x7FC00000, 0xFFC00001, 0x7F800000, 1 << 31


def word(number):
    return int(np.float32(number).view("u4"))


@pytest.mark.parametrize(
    ("wanted", "storage", "rules", "right", "wrong"),
    [
        (65504, "float16", {}, [INF, word(65408)], [0, INF | MINUS, NAN, word(60000)]),
        (np.inf, "float16", {}, [INF, word(65504)], [word(1), NAN]),
        (-0.0, "float32", EXACT, [MINUS], [0, 1 | MINUS]),
        (-0.0, "float32", {}, [0, MINUS], [word(0.1)]),
        (np.nan, "float32", EXACT, [NAN], [OTHER_NAN, INF]),
        (np.nan, "float32", {}, [NAN, OTHER_NAN], [INF, 0]),
        (2, "float32", {"ulps": 2}, [word(2) - 2, word(2) + 2], [word(2) - 3, word(2) + 3]),
        (-100, "int8", {}, [2**32 - 100], [156, 2**32 - 101]),
        (2**32 - 1, "uint32", {}, [2**32 - 1], [2**32 - 2, 0]),
    ],
)
@pytest.mark.sampled(1)
def test_a_kernels_page_and_its_replay_agree(phone, tmp_path, wanted, storage, rules, right, wrong):
    """The device gives each of these words in the first slot, and right ones in the others."""
    failure = failure_to_give(wanted, storage, **rules)
    texels = np.array([wanted, *[5] * 6, 0], storage).astype(f"{np.dtype(storage).kind}4").view("u4")
    tries = [(0, each, True) for each in right] + [(0, each, False) for each in wrong]
    tries += [
        (-1, word(1), False),
        (-1, MINUS, storage.startswith("float") and rules != EXACT),
    ]  # in the padding
    with phone.new_page() as page:
        page.add_init_script(f"{{ {HOOKS} {GIVES_WORDS} }}")
        page.goto(page_of(failure, tmp_path).as_uri())
        page.wait_for_selector("#download")
        payload, verdicts = gzip.decompress(base64.b64decode(page.text_content("#payload"))).decode(), []
        for slot, value, _ in tries:
            given = texels.copy()
            given[slot] = value
            (tmp_path / "result.json").write_text(page.evaluate(RUN_AGAIN, [payload, given.tolist()]))
            verdicts.append(("1 passed" in page.title(), tp.replay(tmp_path / "result.json").ok))
    assert verdicts == [(is_right, is_right) for _, _, is_right in tries]


def test_replay_keeps_the_files_cause_and_draws_the_devices_texels(phone, tmp_path):
    source = "vec4 compute(ivec3 t) { return fetch_a(t) + 1e-9 * fetch_a(t + ivec3(1, 0, 0)) * gain; }"
    options = {"shapes": [(4, 6)], "uniforms": {"gain": 1.0}, "shrink": False}
    failure = tp.check_kernel(source, np.copy, A, **options)
    again = tp.replay(run(phone, page_of(failure, tmp_path))[1])
    assert (again.causes, again.causes[0].kind) == (failure.causes, "reads_outside")

    nearly = page_of(failure, tmp_path, COPY.replace("fetch_a(t)", "fetch_a(t) * (gain + 1e-6)"))
    passed = tp.replay(run(phone, nearly)[1])
    assert (passed.ok, 0 < passed.max_rel_error < 2e-6) == (True, True)

    otherwise = tp.replay(
        run(phone, page_of(failure, tmp_path, COPY.replace("(t);", "(t) * gain * 2.0;")))[1]
    )
    assert (otherwise.causes[0].kind, str(failure.causes[0]) in otherwise.notes[-1]) == ("scaled", True)


def test_each_of_several_outputs_is_judged(phone, tmp_path):
    source = COPY.replace("compute", "compute_p") + COPY.replace("compute", "compute_q")
    outputs = {"p": "packed", "q": "packed"}
    failure = tp.check_kernel(source, lambda a: (a, 2 * a), A, outputs, shapes=[(4, 6)], shrink=False)
    title, result = run(phone, page_of(failure, tmp_path))
    assert (title, tp.replay(result).causes) == ("texpack: 0 passed, 1 failed", failure.causes)


def test_a_driver_that_leaves_a_loop_early_does_not_pass(phone, tmp_path):
    failure = tp.check_kernel(COPY.replace("(t);", "(t) * 2.0;"), np.copy, A, shapes=[(4, 6)], shrink=False)
    page = page_of(failure, tmp_path, COPY.replace("return", "for (int k = 0; k != 8; k += 2) {} return"))
    title, result = run(phone, page, 'edit("turn < tp_turns", "turn < 1")')
    assert (title, tp.replay(result).causes[0].kind) == ("texpack: 0 passed, 1 failed", "loop_limit")
    assert run(phone, page)[0] == "texpack: 1 passed, 0 failed"


@posix_only
def test_a_shader_that_never_ends_is_given_up(launch, tmp_path):
    """The compiler would remove this loop, and the values are right."""
    endless = COPY.replace("return ", "for (int k = 0; k != 7; k += 2) {} return -")
    file = tp.check_kernel(COPY, np.negative, A, shapes=[(2,)], shrink=False).replay_file
    file.write_text(json.dumps(json.loads(file.read_text()) | {"timeout": 1}))
    (tmp_path / "kernel.html").write_text(as_page(file, endless, None), "utf-8")
    with launch() as browser:
        page = browser.new_page()
        page.goto((tmp_path / "kernel.html").as_uri())
        page.wait_for_function("/could not|failed/.test(document.title)", polling=100)
        (tmp_path / "result.json").write_text(page.evaluate("JSON.stringify(result)"))
        assert "did not end within 1 s" in page.title()
        # This browser's GPU process is still in the loop, and would hold up its closing.
        for process in browser.new_browser_cdp_session().send("SystemInfo.getProcessInfo")["processInfo"]:
            if process["type"] == "GPU":
                os.kill(process["id"], signal.SIGKILL)
    assert tp.replay(tmp_path / "result.json").causes[0].kind == "timeout"


@pytest.mark.parametrize("name", ["v1", "v2", "wrong_kernel_v1", "wrong_kernel_v2"])
def test_stored_results(name):
    assert tp.replay(DATA / f"page_result_{name}.json").causes[0].kind.endswith("lanes_swapped")


def test_a_pass_of_version_1_stands_only_where_its_page_judged_soundly(texpack):
    assert texpack("replay", DATA / "page_result_right_kernel_v1.json", "--html", "result.html")[0] == 0
    assert "<table>" not in Path("result.html").read_text("utf-8")
    assert texpack("replay", DATA / "page_result_zero_kernel_v1.json")[0] == 3


@pytest.mark.parametrize(
    ("changes", "status", "said"),
    [
        ({}, 0, "PASSED 41"),
        ({"precision": {"highp": 11, "mediump": 11}}, 1, "reads back in float16"),
        ({"precision": {"highp": 17, "mediump": 11}}, 1, "keeps 17 of"),
        ({"precision": {"highp": None, "mediump": None}}, 3, "could not be measured"),
        ({"passed": 0, "skipped": 41}, 3, "every case was skipped"),
        ({"passed": 0}, 2, "counts do not agree"),
        ({"failed": 1}, 2, "counts do not agree"),
    ],
)
def test_a_suite_of_version_1_in_which_no_case_failed(texpack, changes, status, said):
    result = json.loads((DATA / "page_result_v1.json").read_text())
    Path("result.json").write_text(json.dumps(result | {"passed": 41, "failed": 0, "failures": []} | changes))
    got, text = texpack("replay", "result.json")
    assert (got, said in text) == (status, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["conform", "--page", "a.html"], "--page does not go with --target gl"),
        (["conform", "--target", "webgl", "--page", "a.html", "--json"], "runs nothing"),
        (["replay", DATA / "failure_case_v1.json", "--page", "a.html"], "not a kernel's failure"),
    ],
)
def test_refusals(texpack, arguments, message):
    status, text = texpack(*arguments)
    assert (status, message in text) == (2, True)
