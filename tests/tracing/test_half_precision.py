"""The browser here has no float16, so these recordings are made through wgpu, as ONNX Runtime's would be."""

import json

import numpy as np
import pytest

import texpack as tp
from texpack.tracing.recording import START, encode_record

onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")
networks = pytest.importorskip("engine_sweep.networks")

PRODUCT = """enable f16;
@group(0) @binding(0) var<storage, read> x: array<f16>;
@group(0) @binding(1) var<storage, read> w: array<f16>;
@group(0) @binding(2) var<storage, read_write> y: array<f16>;
@compute @workgroup_size(8) fn main(@builtin(global_invocation_id) id: vec3u) {
  var sum = f16(0);
  for (var k = 0u; k < 256; k++) { sum += x[256 * id.y + k] * w[8 * k + id.x]; }
  y[8 * id.y + id.x] = sum;
}"""


def on_the_device(source, *arrays):
    wgpu = pytest.importorskip("wgpu")
    device = wgpu.gpu.request_adapter_sync().request_device_sync(required_features=["shader-f16"])
    usage = wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.COPY_SRC
    buffers = [device.create_buffer_with_data(data=each.tobytes(), usage=usage) for each in arrays]
    stage = {"module": device.create_shader_module(code=source)}
    pipeline = device.create_compute_pipeline(layout="auto", compute=stage)
    entries = [{"binding": n, "resource": {"buffer": each}} for n, each in enumerate(buffers)]
    one = (encoder := device.create_command_encoder()).begin_compute_pass()
    one.set_pipeline(pipeline)
    one.set_bind_group(0, device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries))
    one.dispatch_workgroups(1, 4)
    one.end()
    device.queue.submit([encoder.finish()])
    return bytes(device.queue.read_buffer(buffers[-1]))


def trace_of(source, path):
    add = networks.Builder(x=np.random.default_rng(2).normal(size=(4, 256)).astype(np.float16))
    add("MatMul", "x", weights := add.normal(256, 8).astype(np.float16), name="product")
    model, records = add.model(), []

    def contents(data):
        records.append(encode_record({"type": "blob", "id": len(records)}, data := bytes(data)))
        return {"blob": len(records) - 1, "size": len(data), "buffer": str(len(records))}

    arrays = [add.feeds["x"], weights, np.zeros(32, np.float16)]
    bindings = [{"group": 0, "binding": n, "before": contents(each.data)} for n, each in enumerate(arrays)]
    bindings[2]["after"] = contents(on_the_device(source, *arrays))
    session = {
        "model": contents(model.SerializeToString()),
        "graph": contents(model.graph.SerializeToString()),
        "weights": [{"head": contents(model.graph.initializer[0].SerializeToString()), "data": None}],
    }
    details = {"op_name": "MatMul", "output_type_shape": [{"float16": [4, 8]}]}
    profile = [
        {"cat": "Node", "name": "product_kernel_time", "args": details},
        {"cat": "Session", "name": "model_run", "args": {}},
    ]
    dispatch = {"shader": 1, "groups": [1, 4], "constants": {}, "bindings": bindings}
    for fields in (
        {"type": "session", "id": 1, "crc": 0, **session},
        {"type": "run", "id": 1, "session": 1},
        {"type": "feed", "run": 1, "name": "x", "onnx_type": 10, "shape": [4, 256], **bindings[0]["before"]},
        {"type": "shader", "id": 1, "compute": source},
        {"type": "dispatch", "run": 1, "number": 1, "node": "product", **dispatch},
    ):
        records.append(encode_record(fields))
    records.append(encode_record({"type": "profile", "session": 1}, json.dumps(profile).encode()))
    path.write_bytes(b"".join([START, *records, encode_record({"type": "end"})]))
    return tp.load_trace(path)


def test_a_sum_in_float16_is_right(wgpu, tmp_path):
    trace = trace_of(PRODUCT, tmp_path / "a.trace")
    assert (trace.headline, trace[0].outputs[0].dtype) == ("PASSED", np.float16)
    assert trace[0].error > 1e-3


@pytest.mark.parametrize(("old", "new"), [("k < 256", "k < 255"), ("= sum;", "= 1.05 * sum;")])
def test_a_fault_stands_out_from_its_rounding(wgpu, tmp_path, old, new):
    file = trace_of(PRODUCT.replace(old, new), tmp_path / "a.trace").save_failure(tmp_path)
    assert (tp.replay(file).ok, tp.replay(file, source=PRODUCT).ok) == (False, True)
