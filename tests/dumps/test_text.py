"""Text keeps every number, or is refused with the cause."""

import numpy as np
import pytest
from helpers import DATA, assert_same_bits
from hypothesis import given, settings
from hypothesis import strategies as st

import texpack as tp
from texpack.dumps import loading
from texpack.dumps.options import Options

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
        ("10:30\n1.5\n2", [1.5, 2]),
        ("sum: 10", [10]),
        ("0,1\n4.0,5.0", [[0, 1], [4, 5]]),
        ("x,y,z,w\n0,1.5,2.5,3.5\n0,4.5,5.5,6.5", [[0, 1.5, 2.5, 3.5], [0, 4.5, 5.5, 6.5]]),
        ("x,y,z,w\n0,0,0,1\n1,0,0,1", [[0, 0, 0, 1], [1, 0, 0, 1]]),
        ("x,y,z\n0,1.5,2\n1,2.5,3", [[0, 1.5, 2], [1, 2.5, 3]]),
        ("index,value\n0,1.5\n1,2.5\n3,3.5", [[0, 1.5], [1, 2.5], [3, 3.5]]),
        ("0 1.5\n1 2.5", [[0, 1.5], [1, 2.5]]),
        ("out: 1.5\n2.5\n3.5", [1.5, 2.5, 3.5]),
        ("r: 1 2\ng: 3 4\nb: 5 6", [[1, 2], [3, 4], [5, 6]]),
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
        ("cpu:\n1 2\ngpu:\n", {}, "'cpu' on line 2, 'gpu' on line 3"),
        ("expected: 1 2\nwebgl: failed", {}, "'webgl' on line 2"),
        ("[cpu] 1 2\n[webgl] failed", {}, "'webgl failed' on line 2"),
        ('{"cpu": [1, 2], "gpu": null}', {}, "'cpu', 'gpu'"),
        *((f"1 2\n3 4\n{other}", {}, "several series") for other in ("mali: nan", "value: 5", "out[4] = 5")),
        ("mali: nan\n1 2\n3 4\nwebgl: undefined", {}, "'mali' on line 1, 'webgl' on line 4"),
        ("o[0][0] = 1\no[1][0] = 2\no[0][1] = 3\no[1][1] = 4", {}, "out of order"),
        *((f"1\n{other}\n3", {}, "on line 2") for other in ("********", "#####", "---")),
        ("1,#####\n3.5,4", {}, "'#####' on line 1"),
        (",0,1\n5,1.5,2.5", {}, "empty cell on line 1.*--skip-lines"),
        ("[1, 2]\ngpu: 0", {}, "'line 1', 'gpu' on line 2"),
        ("first: 1\nsecond: 2\n3 4", {}, "'first' on line 1, 'second' on line 2"),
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
        ("value 1\nvalue 2.5", {}, "'value' on line 1.*--skip-columns"),
        ("value 1\nvalue 2", {}, "only among words.*--skip-columns"),
        ("1,2,3\n4,5,\n7,8,9", {}, "empty cell on line 2"),
        ("r,g,b,a\n1,2,3,\n4,5,6,", {}, "empty cell on line 2"),
        (",0,1\n0,,1.5\n1,2.5,3.5", {}, "empty cell on line 2"),
        ('1.5\n""\n2.5', {}, "empty cell on line 2"),
        ("1 046,5;2,5\n3,5;4,5", {}, "between thousands"),
        ("(2, 4)\n[1, 2, 3]", {}, r"shape \(2, 4\), but holds 3"),
        ("Columns 1 through 2\n1 2\n5 6\nColumns 3 through 4\n3 4\n7 8", {}, "several blocks"),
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
        ("a,out\n1,2\n3,4", {"key": "out"}, [2, 4]),
        ("r: 1 2\ng: 3 4", {"key": "g"}, [3, 4]),
        ("{'a': [1, 2], 'b': 3}", {"key": "b"}, [3]),
        ("out: 1 2", {"key": "out"}, [1, 2]),
        ("1 2\nout: 3 4", {"key": "line 1"}, [1, 2]),
        ("{'a': [[1], [2]], 'b': [3]}", {"key": "a"}, [[1], [2]]),
    ],
)
def test_options(load, text, options, wanted):
    assert load("dump.txt", text, **options).tolist() == wanted


def test_planes_of_lanes_are_not_taken_for_texels(tmp_path):
    path, options = tmp_path / "dump.txt", Options(texels_shape=(1, 2, 4))
    path.write_text("r: 1 2\ng: 3 4\nb: 5 6\na: 7 8")
    with pytest.raises(tp.TexpackError, match="r, g, b, a one after another"):
        loading.load(path, options)
    path.write_text("r: 1\ng: 2\nb: 3\na: 4\n" * 2)
    assert loading.load(path, options).values.tolist() == [1, 2, 3, 4] * 2


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("nan\n0 1.5\n1 2.5", "--skip-lines 1 --skip-columns 1"),
        ("gain: 3\n1.5\n2.5", "--skip-lines 1"),
        (",value\n7,1.5\n3,2.5", "--skip-columns 1"),
    ],
)
def test_a_suspect_gives_the_values_without_it(tmp_path, text, advice):
    (tmp_path / "dump.txt").write_text(text)
    dump = loading.load(tmp_path / "dump.txt", Options())
    advised = [each for each in dump.suspects() if advice in dump.describe(each)]
    assert [each.values.ravel().tolist() for each in advised] == [[1.5, 2.5]]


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
