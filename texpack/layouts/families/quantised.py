"""The quantised weights of ggml, ONNX Runtime and MNN."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..._support.validation import as_choice
from ...errors import InputError
from ..blocks.declaring import declare_blocks
from ..blocks.formats import INTERLEAVED, SPLIT, TRANSPOSED
from ..layout import BY_GGUF, RAN_CONVERTER, RAN_ENGINE, Layout, of_blocks

_NIBBLES = "qs[i % 16] >> 4 * (i / 16) & 15"
_FIVE_BITS = f"{_NIBBLES} | (qh >> i & 1) << 4"
_K_TWO_BITS = "qs[i / 128 * 32 + i % 32] >> 2 * (i / 32 % 4) & 3"
_K_NIBBLES = "qs[i / 64 * 32 + i % 32] >> 4 * (i / 32 % 2) & 15"
_K_SCALES = {
    "s": "scales[i / 32] & 63 if i < 128 else scales[i / 32 + 4] & 15 | scales[i / 32 - 4] >> 6 << 4",
    "m": "scales[i / 32 + 4] & 63 if i < 128 else scales[i / 32 + 4] >> 4 | scales[i / 32] >> 6 << 4",
}
_NON_LINEAR = (-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113)
_TWICE_E2M1 = (0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12)


def _ggml(values: int, fields: str, formula: str, /, **parts: Any) -> Callable[..., Layout]:
    def declaration(split: bool | Sequence[str] = False) -> Layout:
        """The OpenCL back end gives each field an array of its own. `split` may name their order."""
        if not isinstance(split, bool | tuple):
            raise InputError(f"split= is True, False, or the fields in their order; got {split!r:.80}.")
        order, arrangement = () if isinstance(split, bool) else split, SPLIT if split else INTERLEAVED
        return of_blocks(
            declare_blocks(values, fields, formula, parts, arrangement=arrangement, order=order),
            RAN_CONVERTER,
        )

    return declaration


def _for_adreno(fields: str, q: str) -> Callable[..., Layout]:
    """Q4_0 with neighbours in one byte, and with each word of a row beside the same word of the next."""
    return lambda: of_blocks(
        declare_blocks(32, fields, "d * (q - 8)", {"q": q}, arrangement=TRANSPOSED), RAN_CONVERTER
    )


def _by_gguf(
    name: str, values: int, fields: str, scale: str = "d", **parts: str
) -> dict[str, Callable[..., Layout]]:
    return {
        f"ggml_{name.lower()}": lambda: of_blocks(
            declare_blocks(values, fields, scale, parts, gguf_type=name), BY_GGUF
        )
    }


def ort_nbits(
    bits: int = 4, block_size: int = 32, zero_points: str = "none", scales: str = "float32"
) -> Layout:
    """MatMulNBits' weights of shape (N, K). Its zero points are "none", "packed" or "float"."""
    _require_among("bits", bits, (2, 4, 8))
    _require_among("block_size", block_size, (16, 32, 64, 128, 256, 512, 1024))
    real = {"float32": "f32", "float16": "f16"}[as_choice(scales, "scales", ("float32", "float16"))]
    zeros = {"none": "", "packed": f", u{bits} zero_points", "float": f", {real} zero_points"}
    fields = (
        f"u8 B[{block_size * bits // 8}], {real} scales{zeros[as_choice(zero_points, 'zero_points', zeros)]}"
    )
    formula = f"scales * (q - {1 << bits - 1 if zero_points == 'none' else 'zero_points'})"
    q = f"B[i / {8 // bits}] >> {bits} * (i % {8 // bits}) & {(1 << bits) - 1}"
    return of_blocks(
        declare_blocks(block_size, fields, formula, {"q": q}, arrangement=SPLIT, pads_rows=True), RAN_ENGINE
    )


def mnn_int4(block_size: int = 32) -> Layout:
    """As its converter writes them. `alpha` has an offset and a scale for each block."""
    _require_among("block_size", block_size, range(2, 1025, 2))
    parts = {"q": "weight[i / 2] >> 4 * (1 - i % 2) & 15", "offset": "alpha[0]", "scale": "alpha[1]"}
    fields = f"u8 weight[{block_size // 2}], f32 alpha[2]"
    return of_blocks(
        declare_blocks(block_size, fields, "scale * q + offset", parts, arrangement=SPLIT), RAN_CONVERTER
    )


def _require_among(option: str, value: object, choices: Sequence[int]) -> None:
    if type(value) is not int or value not in choices:
        listed = f"{choices[0]}, {choices[1]}, {'... ' * (len(choices) > 3)}{choices[-1]}"
        raise InputError(f"{option} is one of {listed}; got {value!r:.80}.", option=option)


BLOCK_FORMATS: dict[str, Callable[..., Layout]] = {
    "ggml_q4_0": _ggml(32, "f16 d, u8 qs[16]", "d * (q - 8)", q=_NIBBLES),
    "ggml_q4_1": _ggml(32, "f16 d, f16 m, u8 qs[16]", "d * q + m", q=_NIBBLES),
    "ggml_q5_0": _ggml(32, "f16 d, u32 qh, u8 qs[16]", "d * (q - 16)", q=_FIVE_BITS),
    "ggml_q5_1": _ggml(32, "f16 d, f16 m, u32 qh, u8 qs[16]", "d * q + m", q=_FIVE_BITS),
    "ggml_q8_0": _ggml(32, "f16 d, i8 qs[32]", "d * q", q="qs[i]"),
    "ggml_q2_k": _ggml(
        256,
        "u8 scales[16], u8 qs[64], f16 d, f16 dmin",
        "d * s * q - dmin * m",
        q=_K_TWO_BITS,
        s="scales[i / 16] & 15",
        m="scales[i / 16] >> 4",
    ),
    "ggml_q3_k": _ggml(
        256,
        "u8 hmask[32], u8 qs[64], u8 scales[12], f16 d",
        "d * (s - 32) * (q - 4)",
        q=f"{_K_TWO_BITS} | (hmask[i % 32] >> i / 32 & 1) << 2",
        s="scales[i / 16 % 8] >> 4 * (i / 128) & 15 | (scales[8 + i / 16 % 4] >> 2 * (i / 64) & 3) << 4",
    ),
    "ggml_q4_k": _ggml(
        256, "f16 d, f16 dmin, u8 scales[12], u8 qs[128]", "d * s * q - dmin * m", q=_K_NIBBLES, **_K_SCALES
    ),
    "ggml_q5_k": _ggml(
        256,
        "f16 d, f16 dmin, u8 scales[12], u8 qh[32], u8 qs[128]",
        "d * s * q - dmin * m",
        q=f"{_K_NIBBLES} | (qh[i % 32] >> i / 32 & 1) << 4",
        **_K_SCALES,
    ),
    "ggml_q6_k": _ggml(
        256,
        "u8 ql[128], u8 qh[64], i8 scales[16], f16 d",
        "d * s * (q - 32)",
        q="ql[i / 128 * 64 + i % 64] >> 4 * (i / 64 % 2) & 15"
        " | (qh[i / 128 * 32 + i % 32] >> 2 * (i / 32 % 4) & 3) << 4",
        s="scales[i / 16]",
    ),
    "ggml_iq4_nl": _ggml(32, "f16 d, u8 qs[16]", "d * table[q]", q=_NIBBLES, table=_NON_LINEAR),
    "ggml_iq4_xs": _ggml(
        256,
        "f16 d, u16 scales_h, u8 scales_l[4], u8 qs[128]",
        "d * (s - 32) * table[q]",
        q="qs[i / 32 * 16 + i % 16] >> 4 * (i / 16 % 2) & 15",
        s="scales_l[i / 64] >> 4 * (i / 32 % 2) & 15 | (scales_h >> 2 * (i / 32) & 3) << 4",
        table=_NON_LINEAR,
    ),
    "ggml_mxfp4": _ggml(32, "u8 e, u8 qs[16]", "2 ** (e - 128) * table[q]", q=_NIBBLES, table=_TWICE_E2M1),
    "ggml_q4_0_noshuffle": _for_adreno("f16 d, u16 qs[8]", "qs[i / 4] >> 4 * (i % 4) & 15"),
    "ggml_q4_0_trans4_ns": _for_adreno("f16 d, u32 qs[4]", "qs[i / 8] >> 4 * (i % 8) & 15"),
    **_by_gguf("IQ1_S", 256, "f16 d, u8 codes[48]"),
    **_by_gguf(
        "IQ1_M",
        256,
        "u8 codes[48], u16 scales[4]",
        d="half(scales[0] >> 12 | scales[1] >> 12 << 4 | scales[2] >> 12 << 8 | scales[3] >> 12 << 12)",
    ),
    **_by_gguf("IQ2_XXS", 256, "f16 d, u8 codes[64]"),
    **_by_gguf("IQ2_XS", 256, "f16 d, u8 codes[72]"),
    **_by_gguf("IQ2_S", 256, "f16 d, u8 codes[80]"),
    **_by_gguf("IQ3_XXS", 256, "f16 d, u8 codes[96]"),
    **_by_gguf("IQ3_S", 256, "f16 d, u8 codes[108]"),
    **_by_gguf("TQ1_0", 256, "u8 codes[52], f16 d"),
    **_by_gguf("TQ2_0", 256, "u8 codes[64], f16 d"),
    **_by_gguf("NVFP4", 64, "u8 scales[4], u8 qs[32]", ""),
    "ort_nbits": ort_nbits,
    "mnn_int4": mnn_int4,
}
