"""The checker on WGSL, whose lines are the user's own."""

import pytest

import texpack as tp

pytestmark = pytest.mark.usefixtures("wgpu")

SUM = """@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
struct Sizes { unused: vec3u, columns: u32 }
@group(0) @binding(2) var<uniform> sizes: Sizes;
override WIDTH = 4u;
var<workgroup> sums: array<f32, WIDTH>;
@compute @workgroup_size(WIDTH)
fn main(@builtin(local_invocation_index) t: u32, @builtin(workgroup_id) row: vec3u) {
    var i = t;
    loop {
        if i >= sizes.columns { break; }
        sums[t] += x[row.x * sizes.columns + i];
        continuing { i += WIDTH; }
    }
    workgroupBarrier();
    for (var s = WIDTH / 2; s > 0; s >>= 1) {
        if t < s { sums[t] += sums[t + s]; }
        workgroupBarrier(); // step
    }
    if t == 0 { y[row.x] = sums[0]; }
}"""


def row_sums(source, **options):
    return tp.check_kernel(
        source,
        lambda x: x.sum(1),
        {"x": "webgpu_buffer"},
        shapes=[(1, 1), (3, 40)],
        uniforms=lambda x, y: {"columns": x.shape[1]},
        workgroups=lambda x, y: y.shape,
        constants={"WIDTH": 16},
        dialect="wgsl",
        effort="quick",
        **options,
    )


def test_variables_start_at_zero_and_a_right_kernel_passes():
    report = row_sums(SUM)
    assert (report.ok, report.warnings, report.unchecked) == (True, [], "")


@pytest.mark.parametrize(
    ("old", "new", "kind", "lines"),
    [
        ("workgroupBarrier(); // step", "", "race", [17, 17]),
        ("workgroupBarrier();", "storageBarrier();", "race", [12, 17]),
        ("i >= sizes", "i > sizes", "reads_outside", [12]),
        ("sums[t + s]", "sums[t + s] + 0 * sums[t + 2 * s]", "reads_outside", [17]),
        ("if t == 0 { y[row.x]", "if t < 2 { y[row.x + t * 99]", "writes_outside", [20]),
        ("y[row.x] =", "y[row.x] +=", "uninitialised", [20]),
    ],
)
def test_a_fault_is_found_on_its_line(tmp_path, old, new, kind, lines):
    (file := tmp_path / "sum.wgsl").write_text(SUM.replace(old, new, 1))
    report = row_sums(file)
    for cause in (report.causes[0], tp.replay(report.replay_file).causes[0]):
        assert (cause.kind, cause.details["lines"]) == (kind, lines)
        assert f"sum.wgsl:{lines[0]}: invocation" in cause.sentence


@pytest.mark.parametrize(("element", "kinds"), [("[t][t % 4]", []), ("[t / 4][t % 4]", ["race"])])
def test_a_store_to_a_component_may_touch_the_whole_vector(element, kinds):
    source = (
        SUM.replace("var i = t;", f"var i = t; quads{element} = 1;")
        + "var<workgroup> quads: array<vec4f, 16>;"
    )
    assert [cause.kind for cause in row_sums(source).causes] == kinds
