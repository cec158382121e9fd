"""Text keeps every number, or is refused with the cause."""

import numpy as np
import pytest
from helpers import DATA, assert_same_bits
from hypothesis import given, settings
from hypothesis import strategies as st

import texpack as tp
from texpack.cli import main

SAVED = DATA / "saved_files"
VALUES = np.load(SAVED / "values.npy")
COUNTING = np.arange(24, dtype="f4").reshape(6, 4)  # Data that looks like indices.
WITH_NAN = np.where(COUNTING % 5, VALUES, np.nan).astype("f4")


def fill(form, values):
    """{row} or {list} repeat a line for each texel, {value} for each value; {all} and {array} are the whole."""
    words = [[f"{value:g}" for value in row] for row in values]
    flat = [word for row in words for word in row]
    whole = {"all": ", ".join(flat), "array": values, "repr": repr(values), "zeros": ", ".join("0" * 24)}
    texels = [{"i": i, "x": i % 3, "y": i // 3, "t": row, "row": " ".join(row), "list": ", ".join(row), "tabs": "\t".join(row)} for i, row in enumerate(words)]  # fmt: skip
    singles = [{"i": i, "n": i + 1, "x": i % 4, "y": i // 4, "lane": "rgba"[i % 4], "axis": "xyzw"[i % 4], "value": word} for i, word in enumerate(flat)]  # fmt: skip
    lines = []
    for part in [form] if isinstance(form, str) else form:
        is_texel = any(field in part for field in ("{row}", "{list}", "{tabs}", "{t["))
        each = singles if "{value}" in part else texels if is_texel else [{}]
        lines += [part.format(**whole, **fields) for fields in each]
    return "\n".join(lines) + "\n"


READ = {
    "logcat among other tags": ["--------- beginning of main", "12-25 20:26:30.100  811  900 I Eng: start of dump", "12-25 20:26:30.10{i}  811  900 I Eng: row {i}: {row}\n12-25 20:26:30.10{i}  1  2 W Choreographer: Skipped 3{i} frames!", "12-25 20:26:30.200  811  900 I Eng: done in 12.5 ms"],
    "logcat, brief": "I/Eng     ( 1234): {row}",
    "logcat with # in its tag": "12-25 20:26:30.10{i}  811  900 I Eng#run: {row}",
    "old Android Studio": "2020-12-25 20:26:30.10{i} 123-456/com.a.b D/Eng: {row}",
    "Android Studio, wrapped": ["2026-12-25 20:26:30.100 123-456 tflite   com.a.b   D  output:", "                 {row}"],
    "glog": "I20261225 20:26:30.123400 0x7f12 a/main.cc:42] out[{i}] = {value}",
    "TensorFlow's log": "2026-12-25 20:26:30.12340{i}: I tensorflow/core/a.cc:42] {row}",
    "NSLog": "2026-12-25 20:26:30.12{i}+0100 App[123:456] {row}",
    "values logged as warnings": ["W/Eng: output", "W/Eng: {row}"],
    "logging": "INFO:root:{row}",
    "logging with times": "2026-12-25 20:26:30,12{i} - app - INFO - {row}",
    "spdlog": "[2026-12-25 20:26:30.12{i}] [gl] [info] {row}",
    "a tag": "[MNN] {row}",
    "uptimes": "[  12.34{i}] gpu: {row}",
    "Chrome's rows, expanded": ["{i}: (4) [{list}]", "length: 6", "[[Prototype]]: Array(0)"],
    "Chrome's values, expanded": ["{i} \n: \n{value}", "buffer\n: \nArrayBuffer(96)\nbyteLength\n: \n96"],
    "Chrome's table": ["(index)\t0\t1\t2\t3", "{i}\t{tabs}", "Array(6)"],
    "Node's table": ["┌───┬───┐", "│ (index) │ Values │", "├───┼───┤", "│ {i} │ {value} │", "└───┴───┘"],
    "Node's objects": ["[", "  {{ r: {t[0]}, g: {t[1]}, b: {t[2]}, a: {t[3]} }},", "]"],
    "a tensor object": "{{\n  cpuData: Float32Array(24) [ {all} ],\n  dataLocation: 'cpu',\n  dims: [ 6, 4 ],\n  size: 24\n}}",
    "a label without a colon": "gpu Float32Array(24) [{all}]",
    "a shape above": "(6, 4) \n{array}",
    "a shape beside": "out (6, 4) {array}",
    "a shape as a list": "[ 6, 4 ]\n{array}",
    "torch.Size": "torch.Size([6, 4])\n{repr}",
    "TensorFlow": "<tf.Tensor: shape=(6, 4), dtype=float32, numpy=\n{repr}>",
    "libtorch": [" {row}", "[ CPUFloatType{{6,4}} ]"],
    "a prompt": ">>> print(a[0])\n{array}\n>>> ",
    "an assignment at a prompt": ">>> a = [{all}]",
    "gdb's memory": "0x40{i}0 <buffer+{i}6>:\t{tabs}",
    "gdb's structs": ["$1 = {{", "{{x = {t[0]}, y = {t[1]}, z = {t[2]}, w = {t[3]}}},", "}}"],
    "gdb's vector": "$1 = std::vector of length 24, capacity 32 = {{{all}}}",
    "gdb's vectors": ["$1 = std::vector of length 6, capacity 8 = {{", "std::vector of length 4, capacity 4 = {{{list}}},", "}}"],
    "gdb's std::array": "$1 = {{_M_elems = {{{all}}}}}",
    "Rust's result": "readback = Ok([{all}])",
    "a Windows console": ["{row}", "Press any key to continue . . ."],
    "Swift's optional": "result: Optional([{all}])",
    "lldb": ["(float[24]) $0 = {{", "  [{i}] = {value}", "}}"],
    "lanes": "{lane}: {value}",
    "lanes x y z w": "{axis} = {value}",
    "lanes of texels": "out[{y}].{lane} = {value}",
    "(x, y)": "({x}, {y}) = ({list})",
    "x,y": "{x},{y}: {row}",
    "two subscripts": "out[{y}][{x}] = vec4({list})",
    "indices from 1": "{n}: {value}",
    "hexadecimal offsets": "0x{i}0: {row}",
    "numbered names": "v{i}: {value}",
    "a label on the first value": ["out:", "{value}"],
    "an index column": ["index,value", "{i},{value}"],
    "an index column, with trailing commas": ["index,value,", "{i},{value},"],
    "R": ['"","V1"', '"{n}",{value}'],
    "Markdown": ["|    | 0 | 1 | 2 | 3 |", "|---:|--:|--:|--:|--:|", "| {i} | {t[0]} | {t[1]} | {t[2]} | {t[3]} |"],
    "pandas' print": ["         0       1       2       3", "{i} {t[0]:>8}{t[1]:>8}{t[2]:>8}{t[3]:>8}"],
    "RenderDoc's CSV": ["Element, data.x, data.y, data.z, data.w", "{i}, {list}"],
    "x y z w": ["x,y,z,w", "{list}"],
    "indented tabs": "\t{tabs}",
    "titles": ["2026-12-25", "Inference took 12.5 ms", "Output tensor of shape [6, 4]", "scale 0.5", "{row}"],
    "statistics": "out: [{all}]\nmin: -3 max: 7.5\nexit code: 0",
    "Android Studio, with fewer fields": "20:26:30.10{i} tflite   D  {row}",
    "logcat, in seconds": "1735158390.12{i}  811  900 I Eng: {row}",
    "a page's own script": "(index):12 {row}",
    "a shape in a log": ["I/Eng: shape 6 4", "I/Eng: {row}"],
    "Chrome's table, as copied": ["(index)\n0\n1\n2\n3", "{i}\t{tabs}"],
    "a shape above a flat list": "[ 6, 4 ]\nFloat32Array(24) [{all}]",
    "a shape above a label": "(6, 4)\nout: {array}",
    "TensorShape": "TensorShape([6, 4])\n{array}",
    "slices": "[0,{i},:] = {row}",
    "settings above rows": ["gain: 2", "{row}"],
    "a setting above each row": "layer: {i}\n{row}",
    "values under a remark's name": "size: {value}",
    "counts of NaN": ["{row}", "nan count: 0\nInf: 0\ninference: 12.5 ms"],
    "MATLAB": ["ans =", "", "   {row}"],
    "llama.cpp": ["ggml_debug:   norm-0 = (f32)   NORM(CUDA0#inp_embd#0{{4, 6, 1, 1}}, }}) = {{4, 6, 1, 1}}", "    [", "     [", "      [ {list} ],", "     ],", "    ]", "    sum = 12.500000"],
    "ExecuTorch": ["I 00:00:00.000294 executorch:cpuinfo_utils.cpp:78] Failed to open midr file", "I 00:00:00.000310 executorch:executor_runner.cpp:62] Resetting threadpool with num threads = 4", "I 00:00:00.001200 executorch:executor_runner.cpp:184] 1 outputs: ", "Output 0: tensor(sizes=[6, 4], [", "  {list},", "])"],
    "a shape and a type": "(6, 4) float32\n{array}",
    "torch's shape, type and device": "torch.Size([6, 4]) torch.float32 cuda:0\n{repr}",
    "no difference": ["out:", "{row}", "max abs diff: 0.000"],
    "a shell's prompts": ["$ ./dump", "{row}", "$ "],
    "syslog": "Jun 02 09:01:1{i} jetson infer[812]: {row}",
    "Unreal": "LogTemp: Display: (R={t[0]},G={t[1]},B={t[2]},A={t[3]})",
    "a last word": ["out:", "{row}", "Done."],
    "gtest": ["[ RUN      ] A.B", "out:", "{row}", "[  FAILED  ] A.B (0 ms)", "[==========] 1 test from 1 test suite ran. (0 ms total)", " 1 FAILED TEST"],
    "kernel times": "[   12.34{i}] {row}",
    "kernel times and lists": "[12.34{i}] [{list}]",
    "a row of units": ["texel, r, g, b, a", "-, V, V, V, V", "{i}, {list}"],
    "B,G,R,A": ["B,G,R,A", "{t[2]},{t[1]},{t[0]},{t[3]}"],
    "Blue,Green,Red,Alpha": ["Blue,Green,Red,Alpha", "{t[2]},{t[1]},{t[0]},{t[3]}"],
    "savetxt's header": ["# b,g,r,a", "{t[2]},{t[1]},{t[0]},{t[3]}"],
    "lanes of a variable": ["out.a out.r out.g out.b", "{t[3]} {t[0]} {t[1]} {t[2]}"],
    "words before each value": "value {value}",
    "spdlog with its source": "[2026-12-25 20:26:30.12{i}] [info] [main.cpp:42] {row}",
    "env_logger": "[2026-12-25T10:22:0{i}Z INFO  demo] out: [{list}]",
    "Rust's ndarray": "[src/main.rs:41:5] out = [{all}], shape=[24], strides=[1], layout=CFcf (0xf), const ndim=1",
    "Go": "[]float32{{{all}}}",
    "Safari": "[Log] Float32Array [{all}] (24) (main.js, line 12)",
    "ncnn's channels": "{row}\n------------------------",
    "thread ids": "[tid={i}] {value}",
    "named thread ids": "gid={i} val={value}",
    "a comment on each row": "{list}, // texel {i}",
    "a list of outputs": "[{repr}]",
    "an empty margin": [",r,g,b,a,", ",{list},"],
}  # fmt: skip


@pytest.mark.parametrize("name", READ)
def test_what_tools_print(load, name):
    for values in (VALUES, COUNTING, WITH_NAN):
        text = fill(READ[name], values)
        for saved in (text, text.replace("\n", "\r\n").encode("utf-16")):
            assert_same_bits(load("dump.txt", saved).ravel(), values.ravel())


@pytest.mark.parametrize(
    "name",
    ["chrome_expanded.txt", "chrome_table.txt", "glog.log", "logcat_studio.log", "np_shape_then_print.txt", "od_f.txt", "pd_noindex.tsv", "printf_lanes.txt"],
)  # fmt: skip
def test_saved_files(name):
    assert_same_bits(tp.load_dump(SAVED / name).ravel(), VALUES.ravel())


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("0,1,2,3\n4.5,5.5,6.5,7.5", [[0, 1, 2, 3], [4.5, 5.5, 6.5, 7.5]]),
        ("0,1\n4.5,5.5\n6.5,7.5", [[0, 1], [4.5, 5.5], [6.5, 7.5]]),
        ("0,1\n2.0,3.0\n4.0,5.0", [[0, 1], [2, 3], [4, 5]]),
        ("[2, 2]\n[1, 2]\n[3, 4]", [[2, 2], [1, 2], [3, 4]]),
        ("[1, 2]\n[3, 4]", [[1, 2], [3, 4]]),
        ("0:1.5\n1:-2\n2:3", [1.5, -2, 3]),
        ("sum: 10", [10]),
        ("0,1\n4.0,5.0", [[0, 1], [4, 5]]),
        ("x,y,z,w\n0,1.5,2.5,3.5\n0,4.5,5.5,6.5", [[0, 1.5, 2.5, 3.5], [0, 4.5, 5.5, 6.5]]),
        ("x,y,z,w\n0,0,0,1\n1,0,0,1", [[0, 0, 0, 1], [1, 0, 0, 1]]),
        ("x,y,z\n0,1.5,2\n1,2.5,3", [[0, 1.5, 2], [1, 2.5, 3]]),
        ("0 1.5\n1 2.5", [[0, 1.5], [1, 2.5]]),
        ("out: 1.5\n2.5\n3.5", [1.5, 2.5, 3.5]),
        ("r: 1 2\ng: 3 4\nb: 5 6", [[1, 3, 5], [2, 4, 6]]),
        ("A:\n7 8\nB:\n5 6\nG:\n3 4\nR:\n1 2", [[1, 3, 5, 7], [2, 4, 6, 8]]),
        ("lane 0: 1 2\nlane 1: 3 4\nlane 2: 5 6\nlane 3: 7 8", [[1, 3, 5, 7], [2, 4, 6, 8]]),
        ("Red channel\n1 2\nGreen channel\n3 4", [[1, 3], [2, 4]]),
        ("Columns 1 through 2\n\n1 2\n5 6\n\nColumns 3 through 4\n\n3 4\n7 8", [[1, 2, 3, 4], [5, 6, 7, 8]]),
        ("Columns 1 and 2:\n1 2\n4 5\nColumn 3:\n3\n6", [[1, 2, 3], [4, 5, 6]]),
        ("ans =\n  1.0e+03 *\n\n 1.5 0.002", [[1500, 2]]),
        ("out[0..1] = 1 2\nout[2..3] = 3 4", [[1, 2], [3, 4]]),
        ("0-1: 1 2\n2-3: 3 4", [[1, 2], [3, 4]]),
        ("E1\n1 2", [1, 2]),
        ("layer output\n1 2", [1, 2]),
        ("row major\n1 2\n3 4", [[1, 2], [3, 4]]),
        ("layer 7\n0 2\n1 4", [[0, 2], [1, 4]]),
        ("(1, 2)\n(3, 4)", [[1, 2], [3, 4]]),
        ("Title\nlayer 0\n1 2\nlayer 1\n3 4", [[1, 2], [3, 4]]),
    ],
)
def test_every_number_is_kept(load, text, wanted):
    assert load("dump.txt", text).tolist() == wanted


TWO_SERIES = {
    "lists": "cpu: [{zeros}]\ngpu: [{all}]",
    "one line": "cpu: [{zeros}] gpu: [{all}]",
    "subscripts": "cpu[{i}] = 0\ngpu[{i}] = {value}",
    "side by side": "{i}: cpu=0 gpu={value}",
    "with a named index": "i={i} cpu=0 gpu={value}",
    "headings": "Run 7\n--- cpu ---\n{zeros}\n--- gpu ---\n{all}",
    "headings with shapes": "cpu (24,)\n[{zeros}]\ngpu (6, 4)\n{array}",
    "headings over subscripts": ["cpu output:", "out[{i}] = 0 # not {value}", "gpu output:", "out[{i}] = {value}"],
    "first words": "cpu 0\ngpu {value}",
    "columns": ["index\tcpu\tgpu", "{i}\t0\t{value}"],
    "comments": "# cpu\n{zeros}\n# gpu\n{all}",
    "a dict": "{{'cpu': [{zeros}], 'gpu': {repr}}}",
    "C": "float cpu[24] = {{{zeros}}};\nfloat gpu[24] = {{{all}}};",
    "tags": "I/cpu: 0 0 0 0\nI/gpu: {row}",
    "tags in brackets": "[cpu] 0 0 0 0\n[gpu] {row}",
    "lanes": "cpu: r=0 g=0 b=0 a=0\ngpu: r={t[0]} g={t[1]} b={t[2]} a={t[3]}",
}  # fmt: skip


@pytest.mark.parametrize("name", TWO_SERIES)
def test_two_series_are_refused_by_name_and_key_picks_one(load, name):
    for values in (VALUES, COUNTING, WITH_NAN):
        text = fill(TWO_SERIES[name], values)
        with pytest.raises(tp.TexpackError, match=r"several series.*cpu.*gpu.*--key"):
            load("dump.txt", text)
        assert_same_bits(load("dump.txt", text, key="gpu").ravel(), values.ravel())
        assert load("dump.txt", text, key="cpu").ravel().tolist() == [0] * 24


def test_another_tag_with_numbers_is_a_series():
    path = SAVED / "logcat_one_each_other_tag.log"
    with pytest.raises(tp.TexpackError, match=r"'MNNJNI' on line 1, 'Surface' on line 4"):
        tp.load_dump(path)
    assert_same_bits(tp.load_dump(path, key="MNNJNI"), VALUES.ravel())


@settings(max_examples=500)
@given(
    names=st.sampled_from([("in", "out"), ("a", "b"), ("x", "y"), ("conv1", "conv2"), ("out", "error"), ("my result", "theirs")]),
    prefix=st.sampled_from(["", "I/tag: ", "[INFO] ", "a.js:3 ", "MyApp: ", "I1225 20:26:30.123400 12345 main.cc:42] "]),
    form=st.sampled_from(["{n}: {v}", "{n} = [{v}]", "{n}:\n{v}", "{n}\n{v}", "{n} [{v}]", "{n} {v}", "{n} -> {v}", "{n}\t{v}", "{n}[0]={v}"]),
    other=st.sampled_from(["0", "nan", "-inf", "0.0", "null"]),
)  # fmt: skip
def test_no_series_hides_behind_another(load, names, prefix, form, other):
    lines = "\n".join(form.format(n=n, v=v) for n, v in zip(names, ["1 2 3 4", f"{other} " * 4], strict=True))
    with pytest.raises(tp.TexpackError, match=r"several series|where a number should be"):
        load("dump.txt", "\n".join(prefix + line for line in lines.split("\n")))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        *((f"cpu: [1, 2]\ngpu: {other}", {}, "'cpu' on line 1, 'gpu' on line 2") for other in ("0", "nan", "[]", "undefined", "failed")),
        ("cpu:\n1 2\ngpu:\n", {}, "'cpu' on line 1, 'gpu' on line 3"),
        ("expected: 1 2\nwebgl: failed", {}, "'webgl' on line 2"),
        ("[cpu] 1 2\n[webgl] failed", {}, "'webgl failed' on line 2"),
        ('{"cpu": [1, 2], "gpu": null}', {}, "'gpu' beside the array 'cpu'"),
        *((f"1 2\n3 4\n{other}", {}, "several series") for other in ("mali: nan", "value: 5", "out[4] = 5")),
        ("mali: nan\n1 2\n3 4\nwebgl: undefined", {}, "'mali' on line 1, 'webgl' on line 4"),
        ("o[0][0] = 1\no[1][0] = 2\no[0][1] = 3\no[1][1] = 4", {}, "out of order"),
        *((f"1\n{other}\n3", {}, "on line 2") for other in ("********", "#####", "---")),
        ("1,#####\n3.5,4", {}, "'#####' on line 1"),
        (",0,1\n5,1.5,2.5", {}, "empty cell on line 1.*--skip-lines"),
        ("[1, 2]\ngpu: 0", {}, "'line 1', 'gpu' on line 2"),
        ("host: 1 2\ndevice: CL_OUT_OF_RESOURCES", {}, "'host' on line 1, 'device' on line 2"),
        ("host=1.5, device=2.5", {}, "'host' on line 1, 'device' on line 1"),
        ("host: 1 2\nstatus: -5", {}, "'status' on line 2"),
        ("--- host ---\n1 2\n--- device ---", {}, "'device' on line 3"),
        ("Running on CPU\n1 2\nRunning on GPU", {}, "'Running on GPU' on line 3"),
        ("ref: 1 2\nSegmentation fault (core dumped)", {}, "'Segmentation fault core dumped' on line 2"),
        ("I/host: 1 2\nE/device: CL_OUT_OF_RESOURCES", {}, "'device CL_OUT_OF_RESOURCES' on line 2"),
        ("want: 1.5 2.5\nvalue at 0 is 0\nvalue at 1 is 0", {}, "'value at is' on line 2"),
        ("gpu: failed\ncpu: 1 2", {"key": "gpu"}, "no values under 'gpu'"),
        ("cpu,gpu\n1.5,\n2.5,", {}, "empty cell on line 2, in the column 'gpu'"),
        ("left,right\n1.5\n2.5", {}, "in the column 'right'"),
        ("I/Old: 1 2\nI/New: ", {}, "'New' on line 2"),
        ('{"old": [1, 2], "new": "0,0,0,0"}', {}, "'new' beside the array 'old'"),
        ('{"expected": [1, 2], "gpu": "AAAA"}', {}, "'gpu' beside the array 'expected'"),
        *((f'{{{member}, "out": [1, 2]}}', {}, "beside the array 'out'") for member in ('"backend": "cpu"', '"provider": "CPUExecutionProvider"', '"fallback": true', '"error": true', '"gpu_failed": 1', '"exception": "oom"', '"gpu": "skipped"')),
        ("$1 = std::vector of length 3, capacity 4 = {1, 2}", {}, r"\b3\b.*\b2\b|\b2\b.*\b3\b"),
        ("[1, 2]\n[]", {}, "empty list on line 2"),
        ("[1, 2]\nPromise { <pending> }", {}, "on line 2"),
        ("old [1, 2]\nnew System.Single[]", {}, "on line 2"),
        *((f"ref: 1 2\n{other}", {}, "on line 2") for other in ("vkQueueSubmit returned -4", "GPU output is all zeros", "max diff: 4.75", "Process finished with exit code 139")),
        *((f"Uploading\n1 2\n{other}", {}, "may hold several series.*on line 3") for other in ("glReadPixels returned 0x502", "n. def.", ">>> run()", "max abs diff: 97.25", "[ RUN      ] A.Gpu\n[  SKIPPED ] A.Gpu (0 ms)")),
        ("I/System.out: [1, 2]\nI/System.out: [F@6d06d69c", {}, "on line 2"),
        ("1 2\nGPU timed out, done", {}, "on line 2"),
        ("=== run 1 ===\n1 2\n=== run 2 ===", {}, "no values under its last label, on line 3"),
        ("out: 1 2\nout:", {}, "no values under its last label, on line 2"),
        ("# gpu crashed, these are numpy's\n1 2", {}, "reports a failure.*--key"),
        ("o[0] = 1\no[1] = 2 // GPU gave 9.5\no[2] = 3", {}, "several series"),
        ("@@ -1,6 +1,6 @@\n1.5 2.5", {}, "'@@' on line 1"),
        *((f"golden: 1 2\n{other}", {}, "on line 2") for other in ("upload done", "waited for 30 s")),
        *((f"sim: 1 2\n{other}", {}, "on line 2") for other in ("kernel did not complete", "no response after 30 s")),
        ("WARNING: no OpenCL device, using the CPU\nout: 1 2", {}, "on line 1"),
        ("I/Xnn: 1 2\nE/Gpu: could not map the buffer", {}, "on line 2"),
        *((f"{above}[1, 2]", {}, "reports a failure") for above in ("assert None == ", "match: False\n")),
        ('{"ok": false, "cached": [1, 2]}', {}, "'ok' beside the array 'cached'"),
        *((f"{level}Running on the slow path\nout: 1 2", {}, "'Running on the slow path' on line 1") for level in ("WARNING: ", "[warn] ", "W1225 20:26:30.123400 12345 main.cc:42] ")),
        ("W/Eng: Running on the slow path\nI/Eng: 1 2", {}, "reports a failure.*--key"),
        ("Falling back to XNNPACK\nout: 1 2", {}, "on line 1"),
        *((text, {}, "empty list on line 1") for text in ("[] [1, 2]", "out: {1, 2} {}", "(array([]), array([1, 2]))")),
        ("None\n[1, 2]", {}, "'None' beside its list, on line 1"),
        ("[1, 2] null", {}, "'null' beside its list, on line 1"),
        ("java.lang.AssertionError: expected:<[1.5, 2.5]> but was:<null>", {}, "only inside a sentence, as on line 1"),
        ("[1, 2] # got [0, 0]", {}, "several series"),
        ("/* gpu: 0 0 */\nfloat a[2] = {1, 2};", {}, "several series"),
        ("1.5 // 1\n2.5 // 0", {}, "several series"),
        ("[tid=1] 1.5\n[tid=0] 2.5", {}, "out of order"),
        ("2 1.5\n3 2.5\n0 3.5\n1 4.5", {}, "out of order"),
        ("[(0, 1.5), (1, 2.5), (2, 3.5)]", {}, "--skip-columns 1"),
        ("1.5\n2.5\nnanq", {}, "'nanq' on line 3"),
        ("1 2\nlast message repeated 2 times", {}, "left out, at line 2"),
        ('{"host": [1, 2], "device": "CL_OUT_OF_RESOURCES"}', {}, "'device' beside the array 'host'"),
        ("host,device\n1,0\n2,0", {}, "several series, in the columns 'host', 'device'"),
        ("index,value\n0,1.5\n1,2.5\n3,3.5", {}, "index column that does not count up"),
        ("x=0 y=0: 1\nx=0 y=1: 2\nx=1 y=0: 3\nx=1 y=1: 4", {}, "out of order"),
        ("0 1.5\n1 2.5\n2 3.5", {}, "pass --skip-columns 1"),
        ("gain: 3\n1.5\n2.5", {}, "setting on line 1.*--skip-lines 1"),
        ("[1,0000, 2,0000]", {}, "decimal marks or separators"),
        ("[1,0000,2,0000]", {}, "decimal marks or separators"),
        ("1,234\t2,345", {}, "decimal marks or separators"),
        ("1,5\t1.040,5", {}, "between thousands"),
        ('1.5,2.5\n3.5,"1,040.5"', {}, "between thousands"),
        ("1,05\n2,50", {}, "decimal commas"),
        ("r: 1 2\ng: 3", {}, "lanes of different lengths"),
        ("[1, 2]\n[3, 4, 5]", {}, "not a rectangular array"),
        ("{0 <repeats 16777216 times>}", {}, "the limit"),
        ("out: [1, 2]\nextra: 5", {}, "'extra' on line 2"),
        ("out: [1, 2]\ncount: [3, 4]", {}, "'count' on line 2"),
        ("1 2 3 4 sum: 10\n5 6 7 8 sum: 26", {}, "'sum' on line 1"),
        ("$1 = {1, 2}\n$2 = {3, 4}", {}, r"'\$1' on line 1, '\$2' on line 2"),
        ("a.js:1 [1, 2]\na.js:2 [3, 4]", {}, "'a.js:1' on line 1, 'a.js:2' on line 2"),
        ("cpu: 1 2\ngpu: 3 4", {"key": "npu"}, "no series 'npu', only 'cpu'"),
        ("r,g\n1,2\n3,4", {"key": "b"}, "no array 'b', only 'r', 'g'"),
        ('{"a": [1], "a": [2]}', {}, "'a' more than once"),
        ("o[0] = 1\no[1] = 2\no[3] = 4", {}, "do not count up evenly, near line 3"),
        ("o[0] = 1\no[1] = 2\no[0] = 1\no[1] = 2", {}, "do not count up evenly, near line 3"),
        ("o: 1\no: ERR", {}, "'ERR' on line 2"),
        ("1\nERR\n3", {}, "'ERR' on line 2"),
        ("n/a,2\n3.5,4", {}, "'n/a' on line 1"),
        ("The output values are 1.5 2.5\n3.5 4.5", {}, "'The' on line 1.*--skip-lines"),
        ("value at 0 is 1\nvalue at 1 is 2\nmax: 2", {}, "only among words.*--skip-columns"),
        ("1,2,3\n4,5,\n7,8,9", {}, "empty cell on line 2"),
        ("r,g,b,a\n1,2,3,\n4,5,6,", {}, "empty cell on line 2"),
        (",0,1\n0,,1.5\n1,2.5,3.5", {}, "empty cell on line 2"),
        ('1.5\n""\n2.5', {}, "empty cell on line 2"),
        ("1 046,5;2,5\n3,5;4,5", {}, "between thousands"),
        ("(2, 4)\n[1, 2, 3]", {}, r"shape \(2, 4\), but holds 3"),
        ("ans(:,:,1) =\n1 2\nans(:,:,2) =\n3 4", {}, "page by page"),
        ("I/T: 0 0\nI/chatty: uid=1(a) identical 2 lines\nI/T: 0 0", {}, "logcat left out, at line 2"),
        ("0000000    0    0\n*\n0000040", {}, "od -v"),
        ("00000000: 0000 4000 0000 4040", {}, "xxd -r"),
        ((SAVED / "xxd_p.txt").read_text(), {}, "xxd -r -p"),
        ((SAVED / "pd.json").read_text(), {}, 'orient="values"'),
        ("[" * 200_000 + "1" + "]" * 200_000, {}, "32 deep, the limit"),
        ("[" * 40 + "1" + "]" * 40, {}, "32 deep, the limit"),
        ("{" * 40 + "1" + "}" * 40, {}, "32 deep, the limit"),
        ("1 2\n3 4", {"skip_lines": 2}, "nothing after line 2"),
        ("1 2\n3 4", {"skip_columns": 2}, "nothing after column 2"),
        ("Layer 3\n0 1 2\n1 3 4", {"skip_columns": 1}, "2 columns on line 1, but 3 on line 2"),
        ("1 2", {"skip_lines": -1}, "skip_lines must be"),
    ],
    ids=lambda value: repr(value)[:40],
)  # fmt: skip
def test_refusals(load, text, options, message):
    with pytest.raises(tp.TexpackError, match=message):
        load("dump.txt", text, **options)


@pytest.mark.parametrize(
    ("text", "options", "wanted"),
    [
        ("2\n1.5\n2.5", {"skip_lines": 1}, [1.5, 2.5]),
        ("0 1.5\n1 2.5", {"skip_columns": 1}, [1.5, 2.5]),
        ("value 1\nvalue 2.5", {"skip_columns": 1}, [1, 2.5]),
        ("0;1,5\n1;2,5", {"skip_columns": 1}, [1.5, 2.5]),
        ("I/tag: 0 1.5\nI/tag: 1 2.5", {"skip_columns": 1}, [1.5, 2.5]),
        ("i,value\n0,1.5\n1,2.5", {"skip_columns": 0}, [[0, 1.5], [1, 2.5]]),
        ("0,1\n3.0,2.0\n4.0,5.0", {"skip_lines": 0}, [[0, 1], [3, 2], [4, 5]]),
        ("value at 0 is 1\nvalue at 1 is 2", {"skip_columns": 4}, [1, 2]),
        ("0 1.5\n1 2.5\n2 3.5", {"skip_columns": 0}, [[0, 1.5], [1, 2.5], [2, 3.5]]),
        ("Output 0: [1, 2]\nOutput 1: [3, 4]", {"key": "Output 1"}, [3, 4]),
        ("[(0, 1.5), (1, 2.5), (2, 3.5)]", {"skip_columns": 1}, [1.5, 2.5, 3.5]),
        ("a,out\n1,2\n3,4", {"key": "out"}, [2, 4]),
        ("r: 1 2\ng: 3 4", {"key": "g"}, [3, 4]),
        ("{'a': [1, 2], 'b': 3}", {"key": "b"}, [3]),
        ("out: 1 2", {"key": "out"}, [1, 2]),
        ('{"backend": "webgl", "packed": true, "failed": 0, "out": [1, 2]}', {}, [1, 2]),
        ('{"backend": "cpu", "out": [1, 2]}', {"key": "out"}, [1, 2]),
        ("The test failed\n1 2", {"key": "The test failed"}, [1, 2]),
        ("1 2\nout: 3 4", {"key": "line 1"}, [1, 2]),
        ("{'a': [[1], [2]], 'b': [3]}", {"key": "a"}, [[1], [2]]),
    ],
)
def test_options(load, text, options, wanted):
    assert load("dump.txt", text, **options).tolist() == wanted


@pytest.mark.parametrize(
    ("name", "shape", "step"),
    [("pages", (2, 3, 2, 3), 0.125), ("columns", (2, 2, 23), 0.125), ("factor", (2, 14), 1e-4)],
)
def test_libtorch_prints_blocks_in_an_order_of_its_own(name, shape, step):
    wanted = ((np.arange(np.prod(shape)) * 37 % 101 - 50) * step).reshape(shape)
    np.testing.assert_array_equal(
        tp.load_dump(SAVED / f"libtorch_{name}.txt"), wanted.astype("f4"), strict=True
    )


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("0 1\n1 2", "--skip-columns 1"),
        ("2\n1\n5", "--skip-lines 1"),
        ("1,5\n2,5", "--decimal ,"),
        ("n. def.\n1", "words on line 1"),
        ("[1, 2] [0, 0]", "several series"),
        ("1 2\n\n3 4", "several series, with the second on line 3"),
    ],
)
def test_python_callers_are_told_of_another_reading_that_fits(load, text, advice):
    dump, tensor = load("dump.txt", text), np.array([1, 2], "f4")
    for call in (
        lambda: tp.check(dump, tensor, "webgpu_buffer"),
        lambda: tp.check(dump.ravel(), tensor, "webgpu_buffer"),
        lambda: tp.reference.unpack(dump, (2,), "webgpu_buffer"),
        lambda: tp.check(tensor, dump, "webgpu_buffer"),
    ):
        with pytest.raises(tp.TexpackError, match=f"dump.txt has . values, which do not fit.*{advice}"):
            call()
    assert not tp.check(
        dump + 0, tensor, "webgpu_buffer"
    )  # What is computed from a file is the caller's own.


def test_planes_that_are_the_order_in_memory_are_not_blamed_on_the_gpu(load):
    dump = load("dump.txt", "r: 1 2\ng: 3 4\nb: 5 6")
    with pytest.raises(tp.TexpackError, match="texel by texel"):
        tp.check(dump, tp.ascending((3, 2)), "webgpu_buffer")


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("Using device: cpu\ntensor([1, 2])", "cpu"),
        ("Running on the CPU\nout: 1 2", "out"),
        ('{"wasm": [1, 2]}', "wasm"),
    ],
)
def test_a_cpus_values_are_checked_as_a_dump_only_by_name(tmp_path, capsys, text, key):
    (path := tmp_path / "dump.txt").write_text(text)
    command = ["check", str(path), str(path), "--layout", "tfjs_dense"]
    assert main(command) == 2
    assert "names a CPU back end" in capsys.readouterr().err
    assert main([*command, "--key", key]) == 0


def test_a_report_says_which_lines_were_read(load):
    dump = load("dump.txt", "Title\n1 2\n3 4\n\n5 6\nDone.")
    assert type(dump) is np.ndarray
    report = tp.check(dump, tp.ascending((6,)), "webgpu_buffer")
    assert report.ok
    assert "Read 6 values from lines 2 to 3, 5 of" in str(report)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_encodings(load, encoding):
    text = "Größe\n1\N{NO-BREAK SPACE}\N{EN DASH}2"
    assert load("dump.txt", text.encode(encoding)).tolist() == [1, -2]


@settings(max_examples=1500)
@given(data=st.data())
def test_damage_gives_an_array_or_a_clear_error(load, data):
    text = fill(data.draw(st.sampled_from([*READ.values(), *TWO_SERIES.values()])), VALUES)
    start, end = sorted(data.draw(st.tuples(*[st.integers(0, len(text))] * 2)))
    junk = data.draw(st.text('[]{}(),;:=."-0e9x \t\n#/|', max_size=4))
    options = data.draw(st.sampled_from([{}, {"key": "gpu"}, {"skip_columns": 1}, {"skip_lines": 1}]))
    try:
        array = load("dump.txt", text[:start] + junk + text[end:], **options)
    except tp.TexpackError as error:
        assert "dump.txt" in str(error)
    else:
        assert array.dtype.kind in "fiu"
