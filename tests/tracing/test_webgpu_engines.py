"""ONNX Runtime Web and TensorFlow.js on WebGPU, from npm at pinned versions."""

import json
from pathlib import Path

import numpy as np
import pytest
from engine_sweep.bundles import copy_bundle
from helpers import DATA

import texpack as tp

onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")
networks = pytest.importorskip("engine_sweep.networks")

NATIVE, JSEP = "ort-webgpu", "ort-jsep"
both_builds = pytest.mark.parametrize("engine", [NATIVE, JSEP])


def editing(old, new):
    """A fault of the engine's, as the recorder sees the edited shader."""
    return f"""{{
      const create = GPUDevice.prototype.createShaderModule;
      GPUDevice.prototype.createShaderModule = function (given) {{
        return create.call(this, {{ ...given, code: given.code.replace({old}, {json.dumps(new)}) }});
      }};
    }}"""


@pytest.fixture
def ort(traced, pages):
    """The script has `ort`, and for each network its `feeds` and a way to `create` its session."""

    def ort(engine, *builders, script="", before="", options="{}", version="", models=None, **more):
        bundle = copy_bundle(engine, Path(), version)
        runs = zip(
            models or [each.model() for each in builders], [each.feeds for each in builders], strict=True
        )
        Path("page.html").write_text(f"""<script type="module">
        import {{ tensorsOf }} from "./ort_webgpu_page.js";
        {before}
        const ort = await import("./{bundle}"), runs = {json.dumps(networks.write_runs(Path(), runs))};
        const feeds = runs.map((each) => tensorsOf(ort, each.feeds));
        const create = (n) =>
          ort.InferenceSession.create(runs[n].model, {{ executionProviders: ["webgpu"], ...{options} }});
        try {{
          {script or "for (const n of runs.keys()) await (await create(n)).run(feeds[n]);"}
        }} finally {{
          document.title = "done";
        }}</script>""")
        return traced("page.html", **more)

    return ort


@pytest.mark.parametrize(
    ("engine", "version"),
    [
        (NATIVE, "1.31.1"),
        *(
            pytest.param(*each, marks=pytest.mark.corpus)
            for each in [(JSEP, "1.31.1"), (NATIVE, "1.24.3"), (JSEP, "1.22.0")]
        ),
    ],
)
def test_right_networks_pass_in_sessions_side_by_side(ort, engine, version):
    script = """const sessions = [await create(0), await create(1), await create(2)];
    for (const n of [2, 0, 1, 0]) await sessions[n].run(feeds[n]);
    await sessions[1].release();"""
    builders = networks.convolutional(), networks.attention(), networks.attention(is_quantised=True)
    trace = ort(engine, *builders, script=script, version=version, onnx="page0.onnx")
    assert trace.headline == "PASSED", trace
    ops, names = [step.op for step in trace], {step.name for step in trace}
    assert [ops.count(each) for each in ("MatMulNBits", "MaxPool", "Model")] == [2, 2, 2]
    assert names >= {"conv", "pool", "depthwise", "dense", "scores"}


@both_builds
@pytest.mark.sampled(1)
def test_a_wrong_kernel_is_named_saved_and_fixed(ort, engine, texpack):
    ort(
        engine,
        networks.convolutional(),
        before=editing(r"/value = max\((?=(x_val, value|value, x_val)\))/", "value = 0.5 + max("),
    )
    status, text = texpack("trace", "a.trace", "--onnx", "page0.onnx", "--json", "a.json", "--html", "a.html")
    report = json.loads(Path("a.json").read_text())
    assert (status, report["first_wrong"]["name"], report["wrong"]) == (1, "pool", 1), text
    file = report["first_wrong"]["file"]
    source = "\n".join(json.loads(Path(file).read_text())["source"])
    Path("fix.wgsl").write_text(source.replace("value = 0.5 + max(", "value = max("))
    assert (texpack("replay", file)[0], texpack("replay", file, "--source", "fix.wgsl")[0]) == (1, 0)


@both_builds
@pytest.mark.corpus
def test_a_missing_barrier(ort, engine):
    trace = ort(engine, networks.attention(), before=editing("/workgroupBarrier\\(\\);/g", ""))
    assert trace.first_wrong.causes[0].kind in ("race", "unwritten_shared"), trace


@both_builds
@pytest.mark.corpus
def test_captured_runs_and_buffers_that_stay_on_the_gpu(ort, engine):
    script = """const session = await create(0), device = await ort.env.webgpu.device;
    const { data, dims } = feeds[0].x;
    const buffer = device.createBuffer({ size: data.byteLength, usage: 128 + 8 + 4 });
    const x = ort.Tensor.fromGpuBuffer(buffer, { dataType: "float32", dims });
    for (const gain of [1, 2, 3]) {
      device.queue.writeBuffer(buffer, 0, data.map((value) => gain * value));
      await session.run({ x });
    }"""
    add = networks.Builder(x=np.linspace(-1, 1, 24, dtype=np.float32).reshape(4, 6))
    add("Tanh", add("MatMul", "x", add.normal(6, 5)))
    options = '{ enableGraphCapture: true, preferredOutputLocation: "gpu-buffer" }'
    trace = ort(engine, add, script=script, options=options, onnx="page0.onnx")
    assert trace.ok, trace
    products = [step.outputs[0] for step in trace if step.op == "MatMul"]
    np.testing.assert_allclose(products[-3:], np.multiply.outer([1, 2, 3], products[0]), atol=1e-5)


@both_builds
@pytest.mark.corpus
def test_a_branch_and_weights_in_another_file(ort, engine):
    add = networks.Builder(x=np.linspace(-1, 1, 24, dtype=np.float32).reshape(4, 6), flag=np.array(False))
    product = add("MatMul", "x", add.normal(6, 50))
    branches = {
        f"{side}_branch": onnx.helper.make_graph(
            [onnx.helper.make_node(op, [product], [op])],
            op,
            [],
            [onnx.helper.make_empty_tensor_value_info(op)],
        )
        for side, op in (("then", "Sin"), ("else", "Tanh"))
    }
    add("Neg", add("If", "flag", **branches))
    onnx.save(add.model(), "outside.onnx", save_as_external_data=True, location="weights")
    model = onnx.load("outside.onnx", load_external_data=False)
    trace = ort(engine, add, models=[model], options='{ externalData: ["weights"] }', onnx="page0.onnx")
    assert (trace.ok, [step.op for step in trace]) == (True, ["MatMul", "Tanh", "Neg", "Model"]), trace


@pytest.mark.corpus
def test_a_wrong_fusion(ort):
    """The optimiser merges a Pad of zeros into a MaxPool, whose own padding never wins."""
    add = networks.Builder(x=-np.arange(1, 17, dtype=np.float32).reshape(1, 1, 4, 4))
    add("MaxPool", add("Pad", "x", [0, 0, 1, 1] * 2), kernel_shape=[2, 2])
    trace = ort(NATIVE, add, onnx="page0.onnx")
    assert (trace.first_wrong.op, trace.first_wrong.causes[0].kind) == ("Model", "wrong_fusion"), trace


@pytest.mark.corpus
def test_hooks_that_do_not_fit_are_no_pass(ort, tab):
    tab.add_init_script("Function.prototype.toString = () => ''")
    trace = ort(NATIVE, networks.convolutional())
    assert (trace.verdict, "hooks do not fit" in str(trace)) == ("incomplete", True), trace
    assert all(step.replayed for step in trace)


@pytest.fixture
def tfjs(traced, pages):
    def tfjs(script, before="", version=""):
        bundle = copy_bundle("tfjs-webgpu", Path(), version)
        Path("page.html").write_text(f"""<script>{before}</script>
        <script src="tf.min.js"></script><script src="{bundle}"></script><script type="module">
        await tf.setBackend("webgpu");
        tf.env().set("WEBGPU_CPU_FORWARD", false);
        let seed = 0;
        const normal = (...shape) => tf.randomNormal(shape, 0, 0.3, "float32", ++seed);
        {script}
        document.title = "done";</script>""")
        return traced("page.html")

    return tfjs


CONVOLUTIONAL = """
const weights = { filter: normal(3, 3, 3, 8), bias: normal(8) };
let x = tf.fused.conv2d({ x: normal(1, 12, 12, 3), ...weights, strides: 1, pad: "same", activation: "relu" });
x = tf.maxPool(x, 2, 2, "valid");
x = x.add(tf.depthwiseConv2d(x, normal(3, 3, 8, 1), 1, "same")).mean([1, 2]);
await x.matMul(normal(8, 5)).add(normal(5)).softmax().data();
"""
ATTENTION = """
const tokens = normal(6, 32), { mean, variance } = tf.moments(tokens, -1, true);
const parts = tokens.sub(mean).mul(variance.add(1e-5).rsqrt()).matMul(normal(32, 96)).split(3, -1);
const [q, k, v] = parts.map((each) => each.reshape([6, 4, 8]).transpose([1, 0, 2]));
await q.matMul(k, false, true).softmax().matMul(v).transpose([1, 0, 2]).reshape([6, 32]).add(tokens).data();
"""


@pytest.mark.parametrize("version", ["4.22.0", "4.17.0"])
@pytest.mark.corpus
def test_right_networks_pass_in_tensorflow_js(tfjs, version):
    for_old_ones = "GPUAdapter.prototype.requestAdapterInfo ??= async function () { return this.info; }"
    trace = tfjs(CONVOLUTIONAL + ATTENTION, for_old_ones, version)
    assert (trace.headline, {step.op for step in trace} >= {"FusedConv2D", "Softmax"}) == ("PASSED", True), (
        trace
    )


def test_a_wrong_kernel_of_tensorflow_js(tfjs):
    trace = tfjs(CONVOLUTIONAL, editing("/resultValue = max\\(/", "resultValue = min("))
    assert [step.op for step in trace if step.verdict != "right"] == ["MaxPool"], trace
    fixed = trace.first_wrong.recorded.passes[0].text.replace("resultValue = min(", "resultValue = max(")
    file = trace.save_failure()
    assert (tp.replay(file).ok, tp.replay(file, source=fixed).ok) == (False, True)


@pytest.mark.corpus
def test_the_root_of_zero_is_no_false_alarm(ort):
    add = networks.Builder(x=np.float32([0, 0.5, 3]))
    add("Pow", "x", np.float32(0.5))
    assert ort(JSEP, add).ok


def test_a_recording_of_version_2(wgpu):
    trace = tp.load_trace(DATA / "recording_webgpu_v2.trace")
    assert [(step.op, step.verdict) for step in trace] == [("LayerNormalization", "wrong")]
    assert np.isnan(trace[0].outputs[0]).all()


@pytest.mark.parametrize("place", ["cpu", "gpu-buffer"])
@pytest.mark.corpus
def test_a_wrong_cache_of_keys(ort, place):
    add = networks.Builder(x=np.linspace(-1, 1, 16, dtype=np.float32).reshape(1, 2, 8))
    inputs = [
        add.normal(1, 2, 8),
        add.normal(1, 2, 8),
        "",
        "",
        "",
        add.normal(1, 2, 3, 4),
        add.normal(1, 2, 3, 4),
    ]
    add("MultiHeadAttention", "x", *inputs, outputs=3, num_heads=2, domain="com.microsoft")
    options = f'{{ preferredOutputLocation: "{place}" }}'
    trace = ort(JSEP, add, before=editing(r"/\] = tileK\[idx/", "] = -tileK[idx"), options=options)
    assert trace.first_wrong.op == "MultiHeadAttention", trace


@pytest.mark.corpus
def test_a_spoiled_weight(ort):
    add = networks.Builder(x=np.ones((2, 16), np.float32))
    add("MatMul", "x", add.normal(16, 16))
    spoil = """const { getMappedRange, unmap } = GPUBuffer.prototype;
    GPUBuffer.prototype.getMappedRange = function (...all) {
      return (this.range = getMappedRange.apply(this, all));
    };
    GPUBuffer.prototype.unmap = function () {
      if (!(this.usage & GPUBufferUsage.MAP_READ) && this.size >= 1024) new Float32Array(this.range)[7] += 1;
      unmap.call(this);
    };"""
    assert ort(NATIVE, add, before=spoil).first_wrong.causes[0].kind == "bad_upload"


@pytest.mark.corpus
def test_a_picture_is_no_false_alarm(tfjs):
    picture = """const canvas = new OffscreenCanvas(5, 4).getContext("2d");
    canvas.fillStyle = "#c84";
    canvas.fillRect(0, 0, 5, 4);
    await tf.browser.fromPixels(canvas.canvas.transferToImageBitmap()).toFloat().div(255).data();"""
    assert tfjs(picture).ok
