"""TensorFlow.js on awkward values, sound or with a fault put into its shaders or its uploads."""

import pytest

import texpack as tp

PAGE = """<!doctype html><script src="tf.min.js"></script><script>
const gl = WebGL2RenderingContext.prototype;
function before(name, change) {
  const real = gl[name];
  gl[name] = function (...all) { real.apply(this, change(all)); };
}
const edit = (old, now) => before("shaderSource", ([shader, text]) => [shader, text.replaceAll(old, now)]);
const spoilUploads = () =>
  before("texSubImage2D", (all) => [...all.slice(0, -1), all.at(-1).map((v) => v + 1)]);
function spoilDownloads() {
  const real = gl.getBufferSubData;
  gl.getBufferSubData = function (...all) { real.apply(this, all); all.at(-1)[1] += 1; };
}
const half = () => tf.env().set("WEBGL_FORCE_F16_TEXTURES", true);
let state = 1;
const random = () => (state = (state * 48271) %% 2147483647) / 2147483647;
const values = (shape, low, high) =>
  tf.tensor(Array.from({ length: tf.util.sizeFromShape(shape) }, () => low + (high - low) * random()), shape);
tf.env().set("WEBGL_CPU_FORWARD", false);
tf.setBackend("webgl").then(() => { %s });
</script>"""

AWKWARD = """
const x = values([8, 300], 10, 50), centred = x.sub(x.mean(1, true));
centred.sum(1); centred.mean(1); centred.matMul(tf.ones([300, 4])); tf.tensor([0.1, 0.2, -0.3]).sum();
values([40], 0.9999, 1.0001).log(); values([40], -1e-3, 1e-3).tanh(); values([40], -1e-3, 0).elu();
tf.tensor([0, 1, 2, 3, 4]).log(); tf.range(0, 40).mul(0.1).mod(0.1); values([40], -30, 30).softplus();
values([40], -30, 30).sigmoid(); values([4, 40], -30, 30).softmax(); values([40], -1e-3, 1e-3).erf();
tf.image.resizeBilinear(values([1, 2, 3001, 1], -1, 1), [2, 3500]);
tf.grad((image) => tf.maxPool(image, 2, 2, "valid"))(tf.ones([1, 4, 4, 2]));
"""


@pytest.fixture
def trace(texpack, pages, shared_browser):
    def trace(script):
        (pages / "own.html").write_text(PAGE % script)
        text = texpack("trace", pages / "own.html", "-o", "a.trace", "--quiet", 0.6)[1]
        return tp.load_trace("a.trace"), text

    return trace


@pytest.mark.parametrize("flags", ["", "half();"])
@pytest.mark.sampled(1)
def test_awkward_values_raise_no_alarm(trace, flags):
    steps, text = trace(flags + AWKWARD)
    assert steps.first_wrong is None, text
    assert sum(step.verdict == "right" for step in steps) >= 10, text


@pytest.mark.parametrize(
    ("script", "op", "cause"),
    [
        (
            'edit("return a * b;", "return a * b * step(1e-6, a * b);");'
            "tf.concat([values([20], 1, 2), values([20], 1e-8, 2e-8)]).mul(values([40], 1, 2))",
            "Multiply",
            None,
        ),
        ('edit("return floor(x);", "return ceil(x) - 1.0;"); tf.range(-9, 9).floor()', "Floor", None),
        ("spoilUploads(); values([40], 1, 2).neg()", "Neg", "bad_upload"),
        ("half(); spoilUploads(); values([40], 1, 2).neg()", "Neg", "bad_upload"),
        ("spoilDownloads(); values([40], 1, 2).neg().data()", "Download", "bad_download"),
        ("half(); values([4, 400], 200, 400).sum(1)", "Sum", "half_overflow"),
    ],
)
@pytest.mark.sampled(1)
def test_faults_that_a_typical_size_would_hide(trace, script, op, cause):
    steps, text = trace(script)
    assert steps.first_wrong.op == op, text
    assert cause is None or steps.first_wrong.causes[0].kind == cause
    assert ("\nReplay: " in text, "\nNo replay: " in text) == (cause is None, cause is not None)


def test_what_cannot_be_checked_is_no_pass_and_an_excused_error_is_shown(trace):
    steps, text = trace(
        'edit("sin(x)", "sin(-x)"); edit("cos(x)", "cos(x) + 5e-4"); edit("return log(x)", "return x");'
        "values([40], 1e-5, 1e-4).sin(); values([40], 0, 0.1).cos(); values([40], 0, 0).log()"
    )
    assert [step.verdict for step in steps] == ["unjudged", "right", "unjudged"], text
    assert [step.error for step in steps] == [None, pytest.approx(5e-4, abs=3e-4), None]
    assert steps.verdict == "incomplete"


def test_a_result_that_float16_flushed_to_zero_is_no_pass(trace):
    steps, text = trace("half(); values([40], 1, 2).add(1e-9).mul(1e-9)")
    assert [step.verdict for step in steps if step.op in ("Add", "Multiply")] == ["right", "unjudged"]
    assert "too small for float16" in text
