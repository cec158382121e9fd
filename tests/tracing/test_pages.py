"""The suite, and one kernel, as a page for another device."""

from pathlib import Path

import pytest
from helpers import DATA

import texpack as tp


def run(browser, file, edit=""):
    """`edit` is JavaScript that changes a shader's text, as a faulty driver would."""
    page = browser.new_page(viewport={"width": 360, "height": 640})
    page.add_init_script(f"""{{
        const owner = WebGL2RenderingContext.prototype, real = owner.shaderSource;
        owner.shaderSource = function (shader, text) {{ real.call(this, shader, text{edit}); }};
    }}""")
    page.goto(Path(file).absolute().as_uri())
    page.wait_for_function("/failed|could not/.test(document.title)", timeout=200_000)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    with page.expect_download() as download:
        page.click("#download")
    return page.title(), download.value.path()


def test_the_whole_suite_in_one_small_file(texpack, browser):
    assert texpack("conform", "--target", "webgl", "--page", "suite.html")[0] == 0
    title, result = run(browser, "suite.html")
    passed = tp.replay(result).cases
    assert (title.endswith(f"{passed} passed, 0 failed"), passed >= 10_000) == (True, True)
    assert Path("suite.html").stat().st_size <= 3e6


def test_a_faulty_device_is_diagnosed_from_its_result(texpack, browser):
    texpack("conform", "--target", "webgl", "--layout", "packed", "-k", "x5/", "--page", "suite.html")
    title, result = run(browser, "suite.html", '.replace("store(bits);", "store(bits.rbga);")')
    status, text = texpack("replay", result)
    assert (title.endswith(" 0 failed"), status, "Lanes G and B are swapped" in text) == (False, 1, True)


def test_one_kernel(texpack, browser):
    source = "vec4 compute(ivec3 t) { return gain * fetch_a(t)%s; }"
    options = {"shapes": [(4, 6)], "uniforms": {"gain": 2.0}, "shrink": False, "storage": "float16"}
    file = tp.check_kernel(source % ".bgra", lambda a: 2 * a, {"a": "packed"}, **options).replay_file
    Path("fix.glsl").write_text(source % "")
    texpack("replay", file, "--page", "wrong.html")
    texpack("replay", file, "--page", "fixed.html", "--source", "fix.glsl")
    (wrong, wrong_result), (fixed, fixed_result) = run(browser, "wrong.html"), run(browser, "fixed.html")
    assert (wrong, fixed) == ("texpack: 0 passed, 1 failed", "texpack: 1 passed, 0 failed")
    assert (tp.replay(wrong_result).causes[0].kind, tp.replay(fixed_result).ok) == ("lanes_swapped", True)


def test_a_result_of_version_1():
    assert tp.replay(DATA / "page_result_v1.json").causes[0].kind == "lanes_swapped"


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
