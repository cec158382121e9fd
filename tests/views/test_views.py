import numpy as np
import pytest
from PIL import Image

import texpack as tp
from texpack.views import png
from texpack.views.window import COLOURS, Window

TENSOR = tp.ascending((2, 3, 5))


def test_a_plan_prints_its_lanes():
    assert str(tp.plan((1, 3), "tfjs_dense")).splitlines() == [
        "(1, 3) as tfjs_dense: 1x1 texels of 4 x float32, 0% padding, 25% spare",
        "y=0 [0 1 2 -]",
        "(numbers are flat indices; - spare)",
    ]


def test_a_tensor_prints_its_values_and_range(device):
    assert repr(tp.pack([[[[1.5, np.nan, -2, 4, 5]]]], "tflite_phwc4")).splitlines() == [
        "(1, 1, 1, 5) as tflite_phwc4: 1x1 texels in 2 layers of 4 x float32, 38% padding, "
        "values -2 to 5, 1 NaN",
        "layer 0",
        "y=0 [1.5 nan  -2   4]",
        "layer 1",
        "y=0 [  5   .   .   .]",
        "(. padding)",
    ]


def test_dirt_and_mismatches_are_marked():
    assert "[ 1  2 ~9  .]" in str(tp.show([1.0, 2, 9, 0], (2,)))
    assert "[ 1 !7 !9  .]" in str(tp.check([1.0, 7, 9, 0], [1.0, 2]).show())


def test_a_huge_tensor_is_cut_and_only_its_window_is_formatted(monkeypatch):
    labels, label = [], Window.label
    monkeypatch.setattr(Window, "label", lambda *arguments: labels.append(1) or label(*arguments))
    plan = tp.plan((30001, 30001))
    text = str(plan)
    assert len(text.splitlines()) < 20
    assert "of 15001" in text
    assert len(plan._repr_html_()) < 1_000_000
    assert len(labels) < 10_000


def test_a_window():
    plan = tp.plan((1, 40, 50, 40), "tflite_phwc4")
    lines = str(plan.show(x=-1, y=7, layer=9, rows=1)).splitlines()
    assert lines[1:4] == ["    x=49", "layer 9", "y=7 [15996 15997 15998 15999]"]
    for window, message in [({"x": 50}, "outside"), ({"z": 1}, "no z"), ({"rows": 0}, "at least 1")]:
        with pytest.raises(tp.TexpackError, match=message):
            plan.show(**window)
    with pytest.raises(tp.TexpackError, match="at most 65536"):
        tp.plan((9000, 9000)).show(rows=4000, columns=4000)


def test_a_report_shows_its_first_mismatch():
    tensor = tp.ascending((400, 400))
    texels = tp.reference.pack(tensor)
    texels[150, 120, 1] = -7
    assert "!-7" in str(tp.check(texels, tensor).show())


@pytest.mark.parametrize("layout", tp.layout_names())
def test_every_layout_has_every_view(tmp_path, layout):
    for shape in [(5, 1, 3, 3) if layout == "tvm_texture_weight" else (1, 5, 3, 3), (1, 0, 3, 3)]:
        plan = tp.plan(shape, layout)
        assert plan._repr_html_().count('data-element="') == 2 * plan.size + 1  # The script has one.
        assert layout in str(plan)
    tp.plan((1, 5, 3, 3), layout).show().save_png(tmp_path / "lanes.png")
    with Image.open(tmp_path / "lanes.png") as image:
        assert len(image.getcolors(10**6)) > 20


def test_a_mismatch_map_keeps_a_lone_mismatch(tmp_path):
    def red_pixels(texels):
        tp.check(texels, tensor).show().save_png(tmp_path / "map.png")
        with Image.open(tmp_path / "map.png") as image:
            return (np.asarray(image) == png._WRONG).all(axis=2).sum()

    tensor = tp.ascending((2200, 2200))
    texels = tp.reference.pack(tensor)
    in_the_legend = red_pixels(texels)
    texels[701, 302, 2] *= 2
    assert red_pixels(texels) == in_the_legend + 1


@pytest.mark.parametrize(
    ("shape", "layout", "slot"),
    [
        ((200, 300), "packed", (70, 100, 2)),
        ((2200, 2200), "packed", (1099, 0, 0)),
        ((1, 40, 50, 40), "tflite_phwc4", (7, 33, 44, 3)),
    ],
)
def test_a_mismatch_map_rings_the_first_mismatch(tmp_path, shape, layout, slot):
    tensor = tp.ascending(shape)
    texels = tp.reference.pack(tensor, layout)
    texels[slot] = -7
    tp.check(texels, tensor, layout).show().save_png(tmp_path / "map.png")
    with Image.open(tmp_path / "map.png") as image:
        pixels = np.asarray(image)
    y, x = np.argwhere((pixels == png._MARK).all(axis=2)).mean(axis=0).round().astype(int)
    assert tuple(pixels[y, x]) == png._WRONG


def test_mismatches_can_be_shaded_by_their_size(tmp_path):
    texels = tp.reference.pack(TENSOR)
    texels[0, 0] += [100, 5, 0.001, 0]
    texels[1, 0, 0] = np.nan
    report = tp.check(texels, TENSOR)
    page = report.show(shade=True)._repr_html_()
    counts = [page.count(f'wrong shade{level}" data-element') for level in range(1, 6)]
    assert (counts, "error up to 1e+02" in page) == (
        [2, 0, 0, 2, 4],
        True,
    )  # in the tensor and in the texture
    assert "wrong shade" not in report.show()._repr_html_()
    report.show(shade=True).save_png(tmp_path / "map.png")
    with Image.open(tmp_path / "map.png") as image:
        areas = {colour: count for count, colour in image.getcolors(1 << 16)}
    assert [areas[colour] // 48**2 for colour in COLOURS] == [1, 0, 0, 1, 2]
