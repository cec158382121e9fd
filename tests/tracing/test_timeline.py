"""The timeline of a long trace, in a real browser at a phone's width."""

from contextlib import closing

import pytest
from helpers import DATA

import texpack as tp
from texpack.tracing import timeline
from texpack.tracing.recording import START, encode_record, records

NAME = "model/<img src=x>/" + "a_long_scope_name/" * 6
FIRST_WRONG, UNJUDGED, OPS = 120, 3, 143


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    """The sample's two draws, many times over, as ops. Its second draw is wrong."""
    folder, sample = tmp_path_factory.mktemp("timeline"), DATA / "recording_v1.trace"
    with open(sample, "rb") as source:
        source.readline()
        found = [(fields, blob.read("unorm8").tobytes()) for fields, blob in records(source, sample)]
    right, wrong = (fields for fields, _ in found if fields["type"] == "draw")
    written = [encode_record(*each) for each in found if each[0]["type"] in ("blob", "shader", "device")]
    for number in range(OPS):
        draw = wrong if number >= FIRST_WRONG else right
        outputs = [{"shape": [3, 5, 4], "dtype": "float32", "texture": draw["output"]}]
        op = {"type": "op", "id": number, "engine": "tfjs", "op": "Add", "name": f"{NAME}n{number}."}
        if number == UNJUDGED or draw is wrong:
            written.append(encode_record({**draw, "op": number}))
        written.append(encode_record({**op, "inputs": {}, "outputs": outputs}))
        if number != UNJUDGED:
            written.append(encode_record({"type": "reference", "op": number, "outputs": outputs}))
    (folder / "a.trace").write_bytes(b"".join([START, *written, encode_record({"type": "end"})]))
    trace = tp.load_trace(folder / "a.trace")
    trace.save_failure(folder)
    (folder / "a.html").write_text(timeline.as_html(trace, "page.html"), encoding="utf-8")
    return (folder / "a.html").as_uri()


def is_in_view(page, selector):
    return 0 <= page.locator(selector).first.bounding_box()["y"] < page.viewport_size["height"]


@pytest.mark.parametrize(("scheme", "is_dark"), [("light", False), ("dark", True)])
@pytest.mark.sampled(1)
def test_it_opens_at_the_wrong_op_with_all_that_is_needed_to_act(browser, file, scheme, is_dark):
    with closing(browser.new_page(viewport={"width": 390, "height": 800}, color_scheme=scheme)) as page:
        page.goto(file)
        row = f"#step{FIRST_WRONG}"
        assert is_in_view(page, f"{row} > summary")
        for words in (f"{NAME}n{FIRST_WRONG}.", "Cause: ", "The pass that gave the result", "texpack replay"):
            assert words in page.inner_text(row)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        red = page.evaluate("parseInt(getComputedStyle(document.body).backgroundColor.slice(4))")
        assert (red < 128, page.locator("img").count()) == (is_dark, 0)


def test_keyboard_links_and_filter(tab, file):
    tab.goto(f"{file}#step{UNJUDGED}")
    assert tab.inner_text(f"#step{UNJUDGED} > summary").split()[-1] == "unjudged"
    assert is_in_view(tab, f"#step{UNJUDGED} > pre")
    for key in ("Shift+Tab", "Enter"):
        tab.keyboard.press(key)
    assert tab.is_visible(f"#step{UNJUDGED - 1} > pre")
    tab.fill(".filter input", "wrong")
    rows = tab.locator(".row:visible").all_text_contents()
    assert ["Cause: " in row for row in rows] == [True] * (OPS - FIRST_WRONG)
