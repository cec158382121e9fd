import shutil

import numpy as np
import pytest
from page_checks import PHONE, flaws_on_a_phone, is_in_sight

import texpack as tp
from texpack.cli import main
from texpack.debug.report import section_of
from texpack.views import page as parts

TENSOR = tp.ascending((2, 3, 5))


def spoiled():
    texels = tp.reference.pack(TENSOR)
    texels[3, 2, 0] = 77
    return texels


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


def test_the_page_in_a_browser(browser, tmp_path, capsys):
    name = tmp_path / "<img src=x onerror=alert(1)> & 'more'.npy"
    np.save(name, spoiled())
    assert main(["check", str(name), "2x3x5", "--html", str(tmp_path / "page.html")]) == 1
    page, requests, errors = browser.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto((tmp_path / "page.html").as_uri())

    def lit():
        return [page.locator(f".{side} .lit").all_inner_texts() for side in ("tensor", "texture")]

    page.hover(".tensor .slot:text-is('8')")
    assert lit() == [["8"], ["8"]]
    assert page.inner_text(".pointer") == "index (0, 1, 2): texel (1, 0), lane B, value 8.0"
    page.hover(".texture .wrong")
    assert lit() == [["77"], ["77"]]
    assert page.inner_text(".pointer").endswith("value 77.0, wanted 30.0")
    page.hover(".texture .padding >> nth=0")
    assert lit() == [[], ["."]]

    tensor, texture = (page.locator(f".{side}").bounding_box() for side in ("tensor", "texture"))
    assert (tensor["y"], tensor["x"] + tensor["width"] < texture["x"]) == (texture["y"], True)
    assert name.name in page.inner_text("h1")
    assert name.name in page.title()
    assert (page.locator("img").count(), len(requests), errors) == (0, 1, [])


def test_two_pictures_in_a_notebook_stay_apart(browser):
    page = browser.new_page()
    page.set_content(tp.plan((2, 2))._repr_html_() + tp.plan((3, 3))._repr_html_())
    page.hover(".slot[data-element='1'] >> nth=0")
    assert [picture.locator(".lit").count() for picture in page.locator(".texpack").all()] == [2, 0]


@pytest.fixture(scope="module")
def phone(browser):
    return browser.new_context(**PHONE, permissions=["clipboard-read"]).new_page()


@pytest.fixture
def visit(phone, tmp_path):
    def visit(*sections, anchor=""):
        (tmp_path / "page.html").write_text(parts.document("a page", sections), "utf-8")
        phone.goto((tmp_path / "page.html").as_uri() + anchor)
        return phone

    return visit


def wrong_at(shape, layout, slot):
    tensor = tp.ascending(shape)
    texels = tp.reference.pack(tensor, layout)
    texels[slot] = -7
    return tp.check(texels, tensor, layout)


def test_layouts_and_shaded_maps_are_readable_on_a_phone(visit):
    texels = tp.reference.pack(TENSOR)
    texels[0, 0] += [100, 5, 0.5, 0.05]
    texels[1, 0, 0] += 0.001
    views = [tp.plan((3, 67), "tfjs_dense").show(), tp.check(texels, TENSOR).show(shade=True)]
    page = visit(*(view.__html__() for view in views), parts.section("x" * 300, "y" * 300, "z" * 300, None))
    assert flaws_on_a_phone(page) == []


@pytest.mark.parametrize(
    ("shape", "layout", "slot", "said"),
    [
        ((200, 300), "packed", (70, 100, 2), "texel (100, 70), lane B"),
        ((1, 40, 50, 40), "tflite_phwc4", (7, 33, 44, 3), "texel (44, 33)"),
        ((199, 301), "packed", (99, 150, 3), "padding: texel (150, 99)"),
    ],
)
@pytest.mark.sampled(1)
def test_a_page_opens_at_the_wrong_texel(phone, visit, shape, layout, slot, said):
    section = section_of(wrong_at(shape, layout, slot))
    for size in ({"width": 1280, "height": 600}, PHONE["viewport"]):
        phone.set_viewport_size(size)
        page = visit(section)
        assert is_in_sight(page.locator(".texture .slot.wrong"))
        assert said in page.inner_text(".pointer")
        assert is_in_sight(page.locator(".pointer"))


def test_a_page_opens_at_the_real_fault_among_rounding_noise(visit):
    tensor = np.random.default_rng(0).uniform(1, 2, (200, 300)).astype("f4")
    texels = np.nextafter(tp.reference.pack(tensor), np.float32(9))
    texels[70, 100, 1] = -7
    page = visit(section_of(tp.check(texels, tensor)))
    assert is_in_sight(page.locator(".texture .slot:text-is('-7')"))


def test_a_failure_without_a_picture_is_opened_at_too(visit):
    page = visit(parts.section("Counts", "", "line\n" * 99, None), section_of(tp.check([1.0], TENSOR)))
    assert is_in_sight(page.locator("h1").last)


def test_every_slot_can_be_read_by_keyboard_and_by_touch(visit):
    page = visit(tp.plan((3, 40)).show().__html__())
    said = []
    for key in ("Tab", "ArrowDown", "ArrowDown", "ArrowRight", "Tab", "ArrowDown", *["ArrowRight"] * 30):
        page.keyboard.press(key)
        said.append(page.inner_text(".pointer").partition(":")[0])
    assert said[1:6] == ["index (0, 0)", "index (1, 0)", "index (1, 1)", "index (1, 1)", "padding"]
    assert is_in_sight(page.locator(".texture .lit"))
    assert page.evaluate("getComputedStyle(document.activeElement).outlineWidth") == "3px"
    page.tap(".tensor .slot:text-is('42')")
    assert page.inner_text(".pointer") == "index (1, 2): texel (1, 0), lane B"


def test_a_notebook_is_neither_scrolled_nor_restyled(browser):
    page = browser.new_page()
    page.set_content('<h1>Mine</h1><div id="cell" style="margin-top: 2000px"></div>')
    look = "[scrollY, getComputedStyle(document.body).font, document.querySelector('h1').offsetHeight]"
    before = page.evaluate(look)
    html = wrong_at((200, 300), "packed", (70, 100, 2))._repr_html_()
    page.evaluate("(html) => cell.append(document.createRange().createContextualFragment(html))", html)
    assert page.evaluate(look) == before
    page.evaluate("scrollTo(0, 9999)")
    page.wait_for_selector(".lit")
    assert is_in_sight(page.locator(".texture .slot.wrong"))


def rows():
    picture = section_of(wrong_at((200, 300), "packed", (70, 100, 2)))
    for number in range(143):
        status = {90: "wrong", 3: "unsure"}.get(number, "right")
        body = parts.command(f"texpack replay '<{number}>.json'") + (picture if number == 90 else "")
        cells = [f'<span class="status">{status}</span>', "1e-07"]
        name = f"{number} {'model/long_name/' * 6}<op{number}>"
        yield parts.row(name, cells, body, anchor=f"op{number}", status=status, is_fault=number == 90)


def test_rows_open_at_the_fault_and_can_be_filtered_and_copied_from(visit):
    page = visit(parts.filter_field("Filter"), *rows())
    assert is_in_sight(page.locator("#op90 > summary"))
    assert flaws_on_a_phone(page) == []
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.evaluate("navigator.clipboard.readText()") == "texpack replay '<90>.json'"
    page.fill(".filter input", "UNSURE name")
    assert (page.locator(".row:visible").count(), page.inner_text("output")) == (1, "1 of 143")
    page.evaluate("location.hash = 'op120'")
    page.wait_for_selector("#op120[open]")
    assert is_in_sight(page.locator("#op120 code"))


def test_a_link_goes_before_the_fault(visit):
    assert is_in_sight(visit(*rows(), anchor="#op20").locator("#op20 code"))


def test_the_conformance_report_on_a_phone(phone, plant, tmp_path):
    plant("gather.frag", "store(bits);", "store(bits.rbga);")
    selection = ["--layout", "packed", "-k", "packed/3x5/ascending"]
    assert main(["conform", *selection, "--html", str(tmp_path / "report.html")]) == 1
    phone.goto((tmp_path / "report.html").as_uri())
    assert is_in_sight(phone.locator(".texture [data-fault]").first)
    assert flaws_on_a_phone(phone) == []
