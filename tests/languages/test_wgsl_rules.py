"""WGSL that browsers reject, and its nearest valid twins. Chromium gives the same verdict on each."""

import pytest

from texpack.errors import CompileError
from texpack.languages.wgsl.portability import require_portable

MODULE = """%s
@group(0) @binding(0) var<storage> a: array<u32>;
@group(0) @binding(1) var<storage, read_write> y: array<u32>;
var<workgroup> s: u32;
fn wait_if(n: u32) { if n > 0 { workgroupBarrier(); } }
fn put(p: ptr<function, u32>, n: u32) { *p = n; }
fn sign_of(n: u32) -> u32 { if n > 0 { return 1; } return 0; }
@compute @workgroup_size(4)
fn main(@builtin(local_invocation_index) i: u32, @builtin(workgroup_id) g: vec3<u32>) {
    %s
}"""
SUBGROUPS = "enable subgroups;"
# What is rejected, and what is valid.
TWINS = [
    ("if i > 5 { return; } workgroupBarrier();", "if g.x > 5 { return; } workgroupBarrier();"),
    ("if i < 2 { storageBarrier(); }", "if i < 2 { y[i] = 1; } storageBarrier();"),
    ("wait_if(y[0]);", "wait_if(a[0] + arrayLength(&y));"),
    ("wait_if(s);", "wait_if(workgroupUniformLoad(&s));"),
    ("wait_if(a[i]);", "wait_if(a[g.x]);"),
    ("wait_if(sign_of(i));", "wait_if(sign_of(g.x));"),
    ("for (var k = i; k < 9; k += 4) { wait_if(1); }", "for (var k = i; k < 9; k += 4) {} wait_if(1);"),
    (
        "var n = 0u; while n < 9 { wait_if(1); n += i; }",
        "var n = i; n = 0u; while n < 9 { wait_if(1); n++; }",
    ),
    ("loop { wait_if(1); continuing { break if i > 0; } }", "loop { if i > 0 { break; } } wait_if(1);"),
    ("var n = 0u; if i > 0 { n = 1; } wait_if(n);", "var n = 0u; if i > 0 { var n = 1; } wait_if(n);"),
    ("var n = vec2(i); n.x = 0; wait_if(n.x);", "var n = vec2(i); let p = &n; *p = vec2(0); wait_if(n.x);"),
    ("var n = 0u; put(&n, i); wait_if(n);", "var n = i; put(&n, 1); wait_if(n);"),
    ("switch i { case 0 { return; } default {} } wait_if(1);", "switch i { default { break; } } wait_if(1);"),
    ("_ = i > 0 && workgroupUniformLoad(&s) > 0;", "_ = workgroupUniformLoad(&s) > 0 && i > 0;"),
    ("_ = f32(f64(i));", "let f64 = i; _ = f64;"),
    ("_ = 1li;", "_ = 0x1p-3f + .5e1 + 0xff;"),
    ("_ = i & 1 | 2;", "_ = (i & 1) | 2;"),
    ("_ = i > 0 && i < 2 || i == 3;", "_ = i < 2 || i > (3) || array<u32, (8 >> 1)>()[0] >= 1;"),
    ("_ = i << 1 + 2;", "var n: array<vec2<u32>, 2>= array(vec2(i), vec2(i)); n[0].x >>= 1;"),
    ("_ = bitcast<f32>(0xff800000u);", "let bits = 0xff800000u; _ = bitcast<f32>(bits);"),
    ("const N = 0u; _ = i / N;", "_ = f32(i) / 0;"),
    ("_ = clamp(f32(i), 1.0, -1.0);", "_ = clamp(f32(i), -1.0, 1.0);"),
]
CASES = [
    *(("", body, is_valid) for twins in TWINS for body, is_valid in zip(twins, (False, True), strict=True)),
    ("", "_ = subgroupAdd(i);", False),
    (SUBGROUPS, "if subgroupAdd(1u) > 1 { _ = subgroupAdd(i); }", True),
    (SUBGROUPS, "if i < 2 { _ = subgroupAdd(i); }", False),
    (SUBGROUPS + "diagnostic(off, subgroup_uniformity);", "if i < 2 { _ = subgroupAdd(i); }", True),
    (SUBGROUPS, "wait_if(subgroupAdd(1u));", False),
    (SUBGROUPS, "subgroupBarrier();", False),
    ("@fragment fn f(@location(0) x: f32) { if x > 0 { _ = dpdx(x); } }", "", False),
    ("@fragment fn f(@location(0) x: f32) { let d = dpdx(x); if x > 0 { _ = d; } }", "", True),
    ("var<push_constant> p: u32;", "", False),
    ("var<workgroup> t: atomic<f32>;", "", False),
]


def is_accepted(source):
    try:
        require_portable(source)
    except CompileError:
        return False
    return True


@pytest.mark.parametrize(("top", "body", "is_valid"), CASES)
def test_verdicts(top, body, is_valid):
    assert is_accepted(MODULE % (top, body)) == is_valid


def test_long_chains_are_no_deep_trees():
    branches = " else ".join(f"if i == {n} {{}}" for n in range(1000))
    assert is_accepted(MODULE % ("", f"_ = {' + '.join(['i'] * 2000)}; {branches}"))
