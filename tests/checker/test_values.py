"""The checker computes what a driver does."""

from contextlib import closing
from random import Random

import numpy as np
import pytest

import texpack as tp
from texpack.checker import Checker
from texpack.judging.answers import Answer
from texpack.judging.rules import Rules
from texpack.kernels.executors import ShaderExecutor
from texpack.kernels.runs import Run
from texpack.languages import prepare
from texpack.languages.base import Source

LANES = 32
SHELLS = {
    "vulkan": """#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_vote : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_shuffle_relative : require
layout(local_size_x = 16) in;
layout(binding = 0) readonly buffer X { uint x[]; };
layout(binding = 1) writeonly buffer Y { uint y[]; };
shared uint tile[16];
uint twice(uint v) { if (v %% 3u == 0u) return v; return 2u * v; }
void main() {
    uint t = gl_LocalInvocationID.x, id = gl_GlobalInvocationID.x, a = x[id], b = x[id ^ 5u], c = t;
    uint list[4] = uint[](a, b, 3u, 4u);
    float f = float(a %% 1000u) / 256.0 - 2.0;
    vec3 v = vec3(f, float(b %% 64u) / 8.0, 1.5);
    %s
}""",
    "wgsl": """enable f16;
enable subgroups;
@group(0) @binding(0) var<storage> x: array<u32>;
@group(0) @binding(1) var<storage, read_write> y: array<u32>;
var<workgroup> tile: array<u32, WIDTH * 2>;
var<workgroup> total: atomic<u32>;
var<private> seed = 7u;
const WIDTH = 1 << 3;
const TABLE = array(vec2(1, 2.5), vec2(3, 4));
override GAIN: f32 = 2 * WIDTH;
alias Pair = vec2<f32>;
struct Item { key: u32, @align(16) at: Pair }
fn twice(v: u32) -> u32 { if v %% 3 == 0 { return v; } return 2 * v; }
fn bump(p: ptr<function, u32>) -> u32 { *p += seed; seed++; return *p; }
@compute @workgroup_size(WIDTH * 2)
fn main(@builtin(local_invocation_index) t: u32, @builtin(global_invocation_id) at: vec3u) {
    let id = at.x;
    var a = x[id]; var b = x[id ^ 5]; var c = t;
    var list = array(a, b, 3, 4);
    let f = f32(a %% 1000) / 256 - 2;
    let v = vec3(f, f32(b %% 64) / 8, 1.5);
    %s
}""",
}


def on_both(device, dialect, body, size=LANES):
    """The checker's output and the driver's."""
    plans = [
        {name: tp.plan((n,), "webgpu_buffer", storage="uint32")} for name, n in (("x", LANES), ("y", size))
    ]
    run = Run(prepare(Source(SHELLS[dialect] % body, dialect)), *plans, workgroups=(2,), poisons=(0,))
    inputs = {"x": np.random.default_rng(0).integers(0, 2**32, LANES, np.uint32)}
    with closing(ShaderExecutor(device)) as executor:
        (driven,), bound = executor.runs(run, inputs), executor.bind(run, inputs)
        judged = bound.judged_bytes({"y": Answer(run.outputs["y"], np.zeros(size), Rules())})
        subgroup = executor.subgroup_size(dialect)
    outcome = Checker(run.shader.for_checker({})).run(bound.workload, judged, subgroup, np.inf)
    assert outcome.finding is None
    return bound.texels(outcome.results)["y"].ravel(), driven["y"].ravel()


class RandomProgram:
    """Its text is both GLSL and WGSL, but for how it declares a counter and casts."""

    def __init__(self, seed, dialect):
        self.random, self.is_wgsl = Random(seed), dialect == "wgsl"

    def number(self, depth=3):
        if depth == 0:
            return self.random.choice(["a", "b", "c", "t", f"(t + {self.random.randrange(99)}u)"])
        signed, unsigned = ("i32", "u32") if self.is_wgsl else ("int", "uint")
        forms = [f"({{}} {sign} {{}})" for sign in "+-*&|^"]
        forms += ["({} / ({} | 1u))", "({} % ({} | 1u))", "({} << ({} & 31u))", "({} >> ({} & 31u))", "(~{})"]
        forms += ["min({}, {})", "twice({})", "list[{} % 4u]", "x[{} % 32u]", f"{unsigned}({{}} < {{}})"]
        forms += [f"{unsigned}({signed}({{}}) >> ({{}} & 31u))", f"{unsigned}({signed}({{}}) / 7)"]
        return self.random.choice(forms).format(self.number(depth - 1), self.number(depth - 1))

    def condition(self):
        first, second = (f"({self.number(2)} & 3u) {self.random.choice(['<', '!=', '>='])} 2u" for _ in "12")
        return self.random.choice([first, f"{first} && {second}", f"{first} || !({second})"])

    def block(self, depth, is_in_loop=False):
        return " ".join(self.statement(depth, is_in_loop) for _ in range(self.random.randint(1, 3)))

    def statement(self, depth, is_in_loop):
        kind = self.random.randrange(7 if depth else 3)
        if kind == 0 and is_in_loop:
            return f"if ({self.condition()}) {{ {self.random.choice(['break', 'continue'])}; }}"
        if kind < 3:
            target = self.random.choice(["a", "b", "c", f"list[{self.number(1)} % 4u]"])
            return f"{target} {self.random.choice(['+=', '^=', '-='])} {self.number()};"
        if kind < 5:
            counter, body = f"i{depth}", self.block(depth - 1, True)
            declared = f"{'var' if self.is_wgsl else 'uint'} {counter} = {self.number(1)} % 5u"
            return f"for ({declared}; {counter} < 5u; {counter}++) {{ c += {counter}; {body} }}"
        first, second = (self.block(depth - 1, is_in_loop) for _ in "12")
        if kind == 5:
            return f"if ({self.condition()}) {{ {first} }} else if ({self.condition()}) {{ {second} }}"
        return f"switch ({self.number(1)} % 3u) {{ case 1u: {{ {first} break; }} default: {{ {second} }} }}"

    def __str__(self):
        wait = "workgroupBarrier();" if self.is_wgsl else "barrier();"
        exchange = f"tile[t] = a; {wait} b += tile[{self.number(1)} % 16u]; {wait}"
        return f"{self.block(3)}\n{exchange}\n{self.block(3)}\ny[id] = a ^ b ^ c ^ list[t % 4u];"


@pytest.fixture(params=[("vulkan", "vulkan"), ("wgsl", "wgpu")], ids=lambda pair: pair[0])
def language(request):
    return request.getfixturevalue(request.param[1]), request.param[0]


@pytest.mark.sampled(6)
@pytest.mark.parametrize("seed", range(12))
def test_random_programs(language, seed):
    checked, driven = on_both(*language, str(RandomProgram(seed, language[1])))
    assert checked.tolist() == driven.tolist()


WHOLE = {
    "vulkan": """
        bitCount(a); findMSB(a); findMSB(int(a)); findLSB(a); bitfieldReverse(a); bitfieldExtract(a, 3, 7)
        bitfieldExtract(int(a), 9, 11); bitfieldInsert(a, b, 4, 9); packHalf2x16(v.yz)
        packUnorm4x8(v.xyzx / 7.0); uint8_t(a) + uint8_t(b); int8_t(a) >> 2; int16_t(a) * int16_t(b)
        uint64_t(a) * uint64_t(b) >> 29; unpack8(a).z; pack32(u16vec2(a, b)); int(f * 3.0); abs(int(a))
        sign(int(a)); clamp(int(a), -9, 1 << 30); uaddCarry(a, b, c) + c
        (umulExtended(a, b, c, list[2]), c); (frexp(f, n), n); x.length(); isnan(f); subgroupAdd(a)
        subgroupExclusiveAdd(a); subgroupInclusiveMax(int(a)); subgroupXor(a); subgroupElect()
        subgroupBallot(f > 0.0).x; subgroupBallotBitCount(subgroupBallot(f > 0.0)); subgroupAny(f > 1.8)
        subgroupBroadcastFirst(a); f > 0.0 ? subgroupMin(a) : subgroupOr(b); gl_SubgroupLtMask.x
        gl_SubgroupID; subgroupAllEqual(t / 8u)
    """,
    "wgsl": """
        countOneBits(a); countLeadingZeros(a >> t); countTrailingZeros(a << t); firstLeadingBit(i32(a))
        reverseBits(a); extractBits(i32(a), 9, 11); insertBits(a, b, 4, 9); pack2x16float(v.yz)
        pack4xI8(vec4(i32(a)) / 7); pack4xU8Clamp(vec4(a, t, 300, 4)); unpack4xI8(a).y
        unpack4xU8(a)[t % 4]; dot4U8Packed(a, b); dot4I8Packed(a, b); i32(f * 3); select(a, b, f > 0)
        select(vec2(a), vec2(b), v.xy > vec2(1)).y; all(v > vec3f()); frexp(f).exp; bump(&c) + bump(&c)
        arrayLength(&x); Item(a, v.xy).key; dot(vec2(a, b), vec2(3, 5)); -7 % 3 + 0x1f; 7 / 2
        bitcast<u32>(v.y); a / (t & 1); i32(a >> 1) % (i32(t) + 2); bool(t) & (f < 0); array(a, b)[t % 2]
        subgroupAdd(a); subgroupExclusiveAdd(a); subgroupMax(i32(a)); subgroupBallot(f > 0).x
        subgroupBroadcast(a, 1u); atomicLoad(&total); workgroupUniformLoad(&tile[3])
        array<u32, 2>()[t % 2]
    """,
}
REAL = {
    "vulkan": """
        sin(f); exp(f); tanh(f); atan(f, v.y + 1.0); pow(v.z, f); inversesqrt(v.y + 1.0); mod(f, 0.75)
        fract(f); roundEven(f * 2.0); mix(f, v.y, 0.25); smoothstep(-1.0, 1.0, f); step(0.5, f)
        fma(f, v.y, v.z); ldexp(f, 3); length(v); normalize(v).y; cross(v, v.zxy).x; dot(v, v.yzx)
        (mat3(v, v.yzx, v.zzx) * v).y; v[t % 3u]; (v * transpose(outerProduct(v, v.zyx))).z
        determinant(mat2(v.xy, v.zx)); float16_t(v.y) * 0.5hf; unpackSnorm2x16(a).y; double(f) / 3.0lf
        modf(f, v.z) + v.z; subgroupAdd(f)
    """,
    "wgsl": """
        sin(f); exp2(f); atan2(f, v.y + 1); pow(1.5, f); inverseSqrt(v.y + 1); f % 0.75; round(f * 2)
        saturate(f); mix(v, v.yzx, 0.25).x; smoothstep(-1, 1, f); step(0.5, f); ldexp(f, 3); length(v)
        cross(v, v.zxy).x; -v.y; (mat3x3(v, v.yzx, v.zzx) * v).y; (v.xy * mat3x2f(1, 2, 3, 4, 5, f)).z
        (2 * mat2x2(v.xy, v.zx))[1][t % 2]
        (transpose(mat2x3(v, v.zyx)) * (mat2x3(v, v) + mat2x3(v, v)))[1].x
        determinant(mat2x2(v.xy, v.zx)); f16(v.y) * 0.5; TABLE[t % 2].y; GAIN; modf(f).whole
        unpack4x8unorm(a).z; Item(a, v.xy).at.y; sqrt(2.0) * 1e1; 0x1.8p1f; f > 0
    """,
}


def differing(language, table, cast, dtype, tolerance):
    expressions = table[language[1]].strip().replace("\n", ";").split(";")
    body = "\n".join(f"y[{n * LANES}u + id] = {cast.format(each)};" for n, each in enumerate(expressions))
    results = on_both(
        *language, ("int n;" if language[1] == "vulkan" else "") + body, len(expressions) * LANES
    )
    checked, driven = (each.view(dtype).reshape(-1, LANES).astype(float) for each in results)
    is_same = np.isclose(checked, driven, rtol=tolerance, atol=tolerance).all(1)
    return [each.strip() for each, is_so in zip(expressions, is_same, strict=True) if not is_so]


def test_functions_of_whole_numbers(language):
    cast = {"vulkan": "uint({})", "wgsl": "u32({})"}[language[1]]
    assert differing(language, WHOLE, cast, np.uint32, 0) == []


def test_functions_of_real_numbers(language):
    cast = {"vulkan": "floatBitsToUint(float({}))", "wgsl": "bitcast<u32>(f32({}))"}[language[1]]
    assert differing(language, REAL, cast, np.float32, 1e-4) == []
