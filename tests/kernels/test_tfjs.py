import numpy as np
import pytest

import texpack as tp

LAYOUTS = ["tfjs_packed", "tfjs_unpacked"]
BROADCASTS = [
    ((3, 5), (5,)), ((3, 5), ()), ((2, 3, 5), (3, 1)), ((2, 3, 5), (2, 1, 5)), ((5,), (1,)), ((), ()),
    ((3, 1), (1, 4)), ((2, 2, 3, 2, 3), (2, 1, 1, 3)),
]  # fmt: skip


def check(source, reference, names, given, output=None, **options):
    return tp.check_kernel(
        source, reference, dict.fromkeys(names, given), output or given, dialect="tfjs", **options
    )


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.sampled(1)
def test_an_element_wise_op_at_every_rank(device, layout):
    source = "void main() { setOutput(getXAtOutCoords() * getXAtOutCoords() * alpha); }"
    assert check(source, lambda x: x * x / 2, "x", layout, uniforms={"alpha": 0.5})
    assert not check(source, lambda x: x * x, "x", layout, uniforms={"alpha": 0.5}, shapes="n")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_broadcasting(device, layout):
    shapes = [dict(zip("AB", pair, strict=True)) for pair in BROADCASTS]
    source = "void main() { setOutput(getAAtOutCoords() - getBAtOutCoords()); }"
    assert check(source, np.subtract, "AB", layout, shapes=shapes, padding="ignore")


def test_a_packed_transpose(device):
    source = "void main() { ivec2 rc = getOutputCoords(); setOutput(getA(rc.y, rc.x)%s); }"
    assert check(source % ".xzyw", np.transpose, "A", "tfjs_packed", shapes="r c")
    assert "lanes_swapped" in [
        c.kind for c in check(source % "", np.transpose, "A", "tfjs_packed", shapes="r c").causes
    ]


def test_packed_in_and_unpacked_out_at_rank_5(device):
    source = """void main() {
        ivec5 at = getOutputCoords();
        setOutput(getChannel(getA(at.x, at.y, at.z, at.w, at.u), vec2(at.w, at.u)));
    }"""
    assert check(source, lambda a: a, "A", "tfjs_packed", "tfjs_unpacked", shapes="a b c d e")


def test_shape_uniforms_and_helpers(device):
    source = """void main() {
        ivec2 at = getOutputCoords();
        int column = imod(at.y + round(0.5), AShape[1]);
        setOutput(isnan(NAN) ? getA(outShape[0] - 1 - at.x, column) + float(idiv(-3, 2, -1.0)) : 0.0);
    }"""
    assert check(source, lambda a: np.roll(a[::-1], -1, 1) - 2, "A", "tfjs_unpacked", shapes="r c")


def test_sizes_written_into_the_text(device):
    def source(a, output):
        return f"void main() {{ setOutput(getA({a.shape[0]} - 1 - getOutputCoords())); }}"

    assert check(source, np.flip, "A", "tfjs_unpacked", shapes=[(1,), (4,), (7,)])


def test_the_text_is_es_and_errors_name_its_line(device):
    with pytest.raises(tp.TexpackError, match="line 2"):
        check("void main() {\n float x = 1; setOutput(x); }", abs, "A", "tfjs_unpacked")


def test_a_foreign_layout_is_refused(device):
    with pytest.raises(tp.TexpackError, match="no accessors for layout tflite_phwc4"):
        check("void main() {}", abs, "A", "tflite_phwc4")
