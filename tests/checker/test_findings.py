"""Undefined behaviour that a software driver forgives. A comment marks each line that must be named."""

import shutil
import subprocess

import numpy as np
import pytest

import texpack as tp

SUM = """#version 450
#extension GL_KHR_shader_subgroup_arithmetic : enable
layout(local_size_x = 16) in;
layout(std430, binding = 0) readonly buffer X { float x[]; };
layout(std430, binding = 1) buffer Y { float y[]; };
layout(std140, binding = 2) uniform Sizes { uint columns; };
shared float partial[16];
void main() {
    uint t = gl_LocalInvocationID.x, row = gl_WorkGroupID.x;
    float sum = 0.0;
    for (uint i = t; i < columns; i += 16u)
        sum += x[row * columns + i];
    partial[t] = sum;
    barrier();
    for (uint s = 8u; s > 0u; s >>= 1) {
        if (t < s) partial[t] += partial[t + s];
        barrier(); // step
    }
    if (t == 0u) y[row] = partial[0];
}"""
ADDS, READS, STORES = "partial[t] += ", "sum += x", "y[row] ="
FAULTS = {
    "no barrier": ("barrier(); // step", "", "race", [ADDS]),
    "no barrier in the last steps": ("barrier(); // step", "if (s > 2u) barrier();", "race", [ADDS]),
    "no first barrier": ("sum;\n    barrier();", "sum;\n", "race", ["partial[t] = sum", ADDS]),
    "only a memory barrier": ("barrier(); // step", "memoryBarrierShared();", "race", [ADDS]),
    "all groups add to one word": (
        "y[row] =",
        "y[row] = partial[0]; if (t == 0u) y[0] += 0.0 *",
        "race",
        [STORES],
    ),
    "barrier in a branch": (
        "barrier(); // step",
        "if (t < s) barrier();",
        "barrier_divergence",
        ["s) barrier"],
    ),
    "early return": (
        "partial[t] = sum;",
        "partial[t] = sum; if (t > 7u) return;",
        "barrier_divergence",
        ["  barrier();"],
    ),
    "local array": (
        "float sum = 0.0;",
        "float a[2]; float sum = a[t % 2u];",
        "uninitialised",
        ["float a[2]"],
    ),
    "shared": ("partial[t] = sum;", "if (t < columns) partial[t] = sum;", "uninitialised", [ADDS]),
    "output": ("y[row] =", "y[row] +=", "uninitialised", ["y[row] +="]),
    "one too far": ("i < columns", "i <= columns", "reads_outside", [READS]),
    "one before": ("+ i]", "+ i] + 0.0 * x[int(i) - 1] * float(x.length())", "reads_outside", [READS]),
    "shared pitch": (
        "partial[t] = sum;",
        "partial[t] = sum; partial[t + 16u] = sum;",
        "writes_outside",
        ["t + 16u"],
    ),
    "local index": (
        "partial[t] = sum;",
        "float a[4]; a[t] = sum; partial[t] = a[t];",
        "writes_outside",
        ["a[t] = sum"],
    ),
}


def row_sums(source, dialect="vulkan", **options):
    usual = {
        "shapes": [(1, 1), (3, 5), (2, 40)],
        "uniforms": lambda x, y: {"columns": x.shape[1]},
        "workgroups": lambda x, y: (x.shape[0],),
    }
    if dialect == "glsl":
        source = source.replace("#extension", "//")
    buffers = {"x": "webgpu_buffer"}, "webgpu_buffer"
    return tp.check_kernel(source, lambda x: x.sum(1), *buffers, dialect=dialect, **usual | options)


def changed(old, new, source=SUM):
    assert old in source
    return source.replace(old, new, 1)


def lines_of(source, *parts):
    return sorted(next(n for n, line in enumerate(source.split("\n"), 1) if part in line) for part in parts)


@pytest.fixture(params=["vulkan", "glsl"])
def dialect(request):
    if request.param == "vulkan":
        request.getfixturevalue("vulkan")
    elif not (shutil.which("glslangValidator") and shutil.which("spirv-dis")):
        pytest.skip("needs glslangValidator and spirv-dis")
    return request.param


def test_a_right_reduction_passes_and_says_what_was_checked(dialect):
    report = row_sums(SUM, dialect)
    assert (report.ok, report.warnings, report.unchecked) == (True, [], "")
    assert "Every line ran" in str(report)


@pytest.mark.sampled(10)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_found_on_its_line_and_replays(dialect, fault):
    old, new, kind, parts = FAULTS[fault]
    report = row_sums(source := changed(old, new), dialect)
    for each in (report, tp.replay(report.replay_file)):
        cause = each.causes[0]
        assert (cause.kind, sorted(set(cause.details["lines"]))) == (kind, lines_of(source, *parts)), each


def test_a_race_names_the_variable_and_both_invocations(vulkan):
    cause = row_sums(changed("sum;\n    barrier();", "sum;\n")).causes[0]
    assert (cause.details["variables"], len(set(cause.details["invocations"]))) == (["partial"], 2)
    assert "line 13: invocation" in cause.sentence
    assert "partial[t] = sum;" in cause.sentence


def test_lines_are_told_through_includes(vulkan, tmp_path):
    (tmp_path / "read.glsl").write_text(
        "#define NEXT(i) (i + 1u)\nfloat read(uint i) {\n    return x[NEXT(i)];\n}"
    )
    source = changed(
        "x[row * columns + i]",
        "read(row * columns + i)",
        changed("void main", '#include "read.glsl"\nvoid main'),
    )
    cause = row_sums(source, include_dirs=[tmp_path]).causes[0]
    assert (cause.details["lines"], cause.details["files"]) == ([3], [(tmp_path / "read.glsl").as_posix()])
    assert "return x[NEXT(i)];" in cause.sentence


@pytest.mark.parametrize("flags", [["-g"], [], ["-g", "-O"]])
def test_spirv_is_checked_too(vulkan, flags):
    source = changed("barrier(); // step", "")
    command = ["glslc", "-fshader-stage=compute", "--target-env=vulkan1.1", *flags, "-", "-o", "-"]
    cause = row_sums(subprocess.run(command, input=source.encode(), capture_output=True).stdout).causes[0]
    assert cause.kind == "race"
    assert (ADDS if flags else "OpStore") in cause.sentence


@pytest.mark.parametrize(
    ("old", "new", "part"),
    [
        ("float sum = 0.0;", "float sum = 0.0, unused = x[columns * 100u];", "unused"),
        ("if (t == 0u) y", "y", "y[row]"),
    ],
    ids=["a stray value that is dropped", "writers of one value"],
)
def test_what_does_no_harm_is_a_warning(vulkan, old, new, part):
    report = row_sums(source := changed(old, new))
    assert report.ok
    assert [f"line {lines_of(source, part)[0]}:" in each for each in report.warnings] == [True]


def test_a_target_may_promise_zero_outside(vulkan):
    source = changed("+ i]", "+ i] + x[1000000]")
    assert (row_sums(source).causes[0].details["input"], row_sums(source, outside="zero").ok) == ("x", True)


BY_SUBGROUPS = """#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = 128) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) buffer Y { float y[]; };
layout(push_constant) uniform Sizes { uint columns; };
shared float partial[32];
void main() {
    uint t = gl_LocalInvocationID.x, row = gl_WorkGroupID.x;
    float sum = 0.0;
    for (uint i = t; i < columns; i += 128u) sum += x[row * columns + i];
    sum = subgroupAdd(sum);
    if (t % SIZE == 0u) partial[t / SIZE] = sum;
    barrier();
    if (t > 0u) return;
    for (uint i = 1u; i < 128u / SIZE; i++) sum += partial[i];
    y[row] = sum;
}"""


@pytest.mark.sampled(1)
@pytest.mark.parametrize("size", [8, 32])
def test_an_assumed_size_of_subgroup(vulkan, size):
    source = BY_SUBGROUPS.replace("SIZE", f"{size}u")
    cause = row_sums(source, shapes="rows columns").causes[0]
    assert (cause.kind, {*cause.details["sizes"], size}) == ("subgroup_size", {4, 8, 16, 32, 64, 128})
    assert size not in cause.details["sizes"]
    assert row_sums(source, shapes=[(2, 200)], subgroup_sizes=[size])
    assert not row_sums(source.replace("y[row] = sum", "y[row] = -sum"), subgroup_sizes=[size])


def test_the_real_size_of_subgroup_is_right_for_all(vulkan):
    assert "subgroups of 4, 8, 16, 32, 64, 128" in str(
        row_sums(BY_SUBGROUPS.replace("SIZE", "gl_SubgroupSize"))
    )


@pytest.mark.parametrize("sizes", [[], [24], [256]])
def test_sizes_that_no_subgroup_has_are_refused(sizes):
    with pytest.raises(tp.TexpackError, match="subgroup_sizes"):
        row_sums(SUM, subgroup_sizes=sizes)


def test_a_wrong_value_gets_its_story(vulkan):
    report = row_sums(changed("uint i = t; i < columns", "uint i = t; i < min(columns, 4u)"))
    story = next(note for note in report.notes if "first wrong element" in note)
    assert f"line {lines_of(SUM, STORES)[0]}: invocation 0 of work group 0 stored it" in story
    assert (
        "loaded x[0, 0:4], on line 12. The reference depends on x[0, 0:5]. It never loaded x[0, 4]" in story
    )


def test_a_pass_lists_the_lines_that_never_ran(vulkan):
    report = row_sums(changed("partial[t] = sum;", "if (columns > 999u)\nsum = 1.0;\npartial[t] = sum;"))
    assert report.notes[-1] == "These never ran in the checker: line 14."


def test_a_shader_that_cannot_be_executed_is_not_reported_as_checked(vulkan):
    report = row_sums(changed("float sum = 0.0;", "float sum = inverse(mat2(t + 1u))[0][1];"))
    assert report.ok
    assert "not checked" in str(report).split("\n")[0]
    assert report.unchecked.endswith("MatrixInverse")


def test_an_endless_loop_gets_its_line(on_lavapipe):
    cause = row_sums(changed("s >>= 1", "s = (s + 1u) >> 1"), shapes=[(1, 2)], shrink=False).causes[0]
    assert (cause.kind, cause.details["lines"]) == ("loop_limit", lines_of(SUM, "for (uint s"))


HANDOVER = """#version 450
layout(local_size_x = 4) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) coherent buffer Y { float y[]; };
layout(binding = 2) coherent buffer Done { uint done[]; };
void main() {
    if (gl_LocalInvocationID.x > 0u) return;
    y[gl_WorkGroupID.x] = x[gl_WorkGroupID.x];
    memoryBarrierBuffer();
    if (atomicAdd(done[0], 1u) + 1u < gl_NumWorkGroups.x) return;
    memoryBarrierBuffer();
    for (uint i = 1u; i < gl_NumWorkGroups.x; i++) y[i] += y[i - 1u];
}"""


@pytest.mark.parametrize(
    ("source", "kinds"), [(HANDOVER, []), (HANDOVER.replace("memoryBarrierBuffer();", ""), ["race"])]
)
def test_atomics_order_work_groups_only_with_memory_barriers(vulkan, source, kinds):
    report = tp.check_kernel(
        source,
        lambda x, done: (np.cumsum(x), done + len(x)),
        {"x": "webgpu_buffer", "done": "webgpu_buffer"},
        {"y": "webgpu_buffer", "done": "webgpu_buffer"},
        shapes=[{"x": (5,), "done": (1,)}],
        storage={"done": "uint32"},
        values={"done": lambda _, shape: np.zeros(shape)},
        workgroups=lambda x, *_: x.shape,
        dialect="vulkan",
        effort="quick",
    )
    assert [cause.kind for cause in report.causes] == kinds


@pytest.mark.sampled(1)
@pytest.mark.parametrize("condition", ["columns < 2000u", "gl_NumWorkGroups.x < 100u"])
def test_a_default_sweep_gives_the_checker_large_cases(vulkan, condition):
    source = changed(
        "barrier(); // step", f"if ({condition}) barrier();", SUM.replace("16", "256").replace("8u", "128u")
    )
    assert row_sums(source, shapes="rows columns", shrink=False).causes[0].kind == "race"


def test_the_invocation_named_is_one_whose_value_did_harm(vulkan):
    source = changed("float sum = 0.0;", "float stray = x[t + 100u], sum = t == 5u ? stray : 0.0;")
    assert "invocation 5 of work group 0 reads `x` at index 105" in row_sums(source).causes[0].sentence


PACK = """#version 450
layout(local_size_x = 4) in;
layout(binding = 0) readonly buffer X { uint x[]; };
layout(binding = 1) buffer Y { uint y[]; };
void main() {
    uint i = gl_WorkGroupID.x, mask = 255u << 8u * gl_LocalInvocationID.x;
    %s
}"""


@pytest.mark.parametrize(
    ("body", "kinds"),
    [
        ("atomicAnd(y[i], ~mask); atomicOr(y[i], x[i] & mask);", []),
        ("atomicAnd(y[i], ~mask | 1u); atomicOr(y[i], x[i] & mask);", ["uninitialised"]),
        ("y[i] = y[i] & ~mask | x[i] & mask;", ["race"]),
    ],
)
def test_a_word_may_be_filled_piece_by_piece(vulkan, body, kinds):
    options = {"shapes": [(9,)], "storage": "uint32", "workgroups": lambda x, _: x.shape, "dialect": "vulkan"}
    report = tp.check_kernel(PACK % body, lambda x: x, {"x": "webgpu_buffer"}, **options)
    assert [cause.kind for cause in report.causes] == kinds


@pytest.mark.parametrize(
    ("before", "inside", "kinds"), [("float v;", "", []), ("", "float w = 1.0, v;", ["uninitialised"])]
)
def test_a_variable_of_a_loop_is_new_on_each_turn(dialect, before, inside, kinds):
    loop = f"{before}\nfor (uint i = 0u; i < 2u; i++) {{ {inside}\nif (i == 0u) v = 0.0; sum += v; }}"
    assert [
        cause.kind for cause in row_sums(changed("sum = 0.0;", f"sum = 0.0; {loop}"), dialect).causes
    ] == kinds
