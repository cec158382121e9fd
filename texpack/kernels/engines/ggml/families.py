"""The push constants, specialisation constants and dispatch of each family of ggml-vulkan's shaders."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ....errors import TooLargeError
from ....layouts.shapes import ceil_div
from ..hosting import Setup
from .tensors import Operands, fast_division, folded

_SUBGROUP = 32  # ggml takes the device's own. The checker tries the others.
_LARGEST_GROUP = 1024
_MOST_COLUMNS, _MOST_GROUPS = 8, 65535
_DEQUANTISED_BY_A_GROUP = {"q1_0": 2048, "q2_0": 1024} | dict.fromkeys(
    ("q2_k", "q3_k", "q5_k", "q6_k", "tq2_0"), 16384
)


def _unary(of: Operands) -> Setup:
    a, d = of.a, of.d
    members = {
        "ne": d.size,
        **a.members(0),
        **d.members(1),
        **a.divisions(0),
        **d.divisions(1),
        **of.offsets(16, 16),
    }
    if d.block > 1:
        groups = folded(d.size // d.block, 32)
    elif of.goes_by_group:
        groups = folded(d.size, a.block) if a.block > 1 else folded(a.rows)
    else:
        groups = folded(d.size, 512)
    return Setup(members, groups=groups)


def _binary(of: Operands) -> Setup:
    a, b, d = of.a, of.b, of.d
    members = {"ne": d.size, **a.members(0), **b.members(1), **d.members(2), **of.offsets(16, 8, 8)}
    if of.b_is_indices:  # get_rows
        return Setup(
            members, groups=(ceil_div(a.ne[0], 1024 if a.block > 1 else 512), b.ne[0], b.ne[1] * b.ne[2])
        )
    if of.goes_by_group:  # rms_norm
        return Setup(members, {"0": False, "1": of.has_b}, groups=a.ne[1:])
    return Setup(members, {"0": a.ne == b.ne}, groups=folded(d.size, 512))


def _generic(of: Operands) -> Setup:
    if of.goes_by_group:
        return Setup({"KX": of.a.ne[0], "KY": of.a.rows}, {"0": _SUBGROUP}, groups=folded(of.a.rows))
    return Setup({"KX": of.d.size}, groups=folded(of.d.size, 512))


def _soft_max(of: Operands) -> Setup:
    a, bias, heads = of.a, of.given("max_bias", 0), 1 << of.a.ne[2].bit_length() - 1
    members = {"KX": a.ne[0], "KY": a.ne[1] * of.has_b, **a.members(0), **of.b.members(1), "scale": 1}
    members |= {"m0": 2 ** (-bias / heads), "m1": 2 ** (-bias / 2 / heads), "n_head_log2": heads}
    members |= {"nrows_x": a.rows, "has_sinks": of.has_c}
    return Setup(members, {"0": 512 if a.ne[0] > 1024 else _SUBGROUP}, groups=folded(a.rows))


def _sum_rows(of: Operands) -> Setup:
    """A result without the summed axis has it all the same."""
    a, d, is_dropped = of.a, of.d, len(of.task.output.shape) < len(of.task.input.shape)
    d = d._replace(nb=(1, *d.nb[:3])) if is_dropped else d
    members = {"n_cols": a.ne[0], **a.members(0), **d.members(1), "weight": 1, **of.offsets(16, 16)}
    members |= fast_division("ne0_12", a.ne[1] * a.ne[2]) | fast_division("ne0_1", a.ne[1])
    # Only cumsum has constants besides the size of its groups, and those are larger.
    is_a_scan = sum(each.kind == "constant" for each in of.task.bindings.values()) > 1
    return Setup(members, {"0": 4 * _SUBGROUP if is_a_scan else _SUBGROUP}, groups=folded(a.rows))


def _glu(of: Operands) -> Setup:
    members = {"N": of.d.size, "mode": 2 * of.has_b, **of.a.members(0), **of.b.members(1), **of.d.members(2)}
    return Setup(members | of.d.divisions(2) | of.offsets(16, 8, 8), groups=folded(of.d.size, 512))


def _rope(of: Operands) -> Setup:
    a, base = of.a, of.given("freq_base", 10000)
    members: dict[str, Any] = {
        "nrows": a.rows,
        "n_dims": a.ne[0],
        "freq_scale": 1,
        "freq_base": base,
        "attn_factor": 1,
    }
    members |= {"theta_scale": base ** (-2 / of.given("n_dims", a.ne[0])), "has_ff": of.has_c}
    members |= {**a.members(0), **of.d.members(1), "a_offset": a.offset, "d_offset": of.d.offset}
    rows, sheets = (32768, ceil_div(a.rows, 32768)) if a.rows > _MOST_GROUPS else (a.rows, 1)
    return Setup(members, groups=(rows, ceil_div(a.ne[0], 512), sheets))


def _argsort(of: Operands) -> Setup:
    columns, power = of.a.ne[0], (of.a.ne[0] - 1).bit_length()
    if columns > _LARGEST_GROUP:
        raise TooLargeError(
            f"ggml sorts a row of more than {_LARGEST_GROUP:,} with another shader.", option="shapes"
        )
    members = {"ncols": columns, "ncols_padded": 1 << power, "ncols_padded_log2": power, "nrows": of.a.rows}
    return Setup(members, {"0": 1 << power, "1": power}, groups=(1, min(of.a.rows, _MOST_GROUPS), 1))


def _dequantise(of: Operands) -> Setup:
    a, length = of.a, of.a.ne[0]
    per_group = _DEQUANTISED_BY_A_GROUP.get(of.format, 8192 if a.block == 256 else 4096)
    members = {"M": a.ne[1], "K": length, "stride_a": length, "stride_b": length, "nel": a.size}
    return Setup(members, groups=(ceil_div(a.size, per_group), 1, 1))


def _matrix_times_vector(of: Operands) -> Setup:
    """A few vectors are one dispatch's columns. More of them, or batches, go one to a work group."""
    (length, rows, *batches), (_, vectors, *of_vectors) = of.a.ne, of.b.ne
    columns = vectors if vectors <= _MOST_COLUMNS and of_vectors == [1, 1] else 1
    inner, outer = vectors // columns * of_vectors[0], of_vectors[1]
    members = {
        "ncols": length,
        "stride_a": length,
        "stride_b": length,
        "stride_d": rows,
        "ne02": batches[0],
        "ne12": inner,
    }
    members |= {"batch_stride_a": length * rows, "batch_stride_b": length, "batch_stride_d": rows}
    members |= {"broadcast2": inner // batches[0], "broadcast3": outer // batches[1]}
    usual = 1 if of.format in ("", "q8_0") else 4 if of.format.startswith(("iq", "mx", "nv")) else 2
    sheets = 64 if rows > _MOST_GROUPS else 1
    groups = ceil_div(ceil_div(rows, sheets), of.task.constant(1, usual)), inner * outer, sheets
    return Setup(members, {"0": _SUBGROUP, "1": usual, "2": columns}, groups=groups)


def _axes(kinds: str, *tensors: int) -> str:
    return " ".join(
        f"{kind}{tensor}{axis}" for tensor in tensors for kind in kinds.split() for axis in range(4)
    )


# Each has its members in their order.
FAMILIES: list[tuple[list[str], Callable[[Operands], Setup]]] = [
    (members.split(), describe)
    for describe, members in {
        _unary: f"ne {_axes('ne nb', 0, 1)} misalign_offsets param1 param2 param3 param4 "
        "ne0_012mp ne0_01mp ne0_0mp ne0_Ls ne1_012mp ne1_01mp ne1_0mp ne1_Ls",
        _binary: f"ne {_axes('ne nb', 0, 1, 2)} misalign_offsets param1 param2 param3",
        _generic: "KX KY param1 param2 param3 param4",
        _soft_max: "KX KY ne00 ne01 ne02 ne12 ne13 nb11 nb12 nb13 scale max_bias m0 m1 "
        "n_head_log2 nrows_x has_sinks",
        _sum_rows: "n_cols ne01 ne02 nb01 nb02 nb03 nb11 nb12 nb13 weight misalign_offsets "
        "ne0_12mp ne0_12L ne0_1mp ne0_1L",
        _glu: f"N ne00 ne20 mode alpha limit {_axes('nb', 0, 1, 2)} ne21 ne22 misalign_offsets "
        "ne2_012mp ne2_012L ne2_01mp ne2_01L ne2_0mp ne2_0L",
        _rope: "rope_mode nrows n_dims n_offs freq_scale freq_base ext_factor attn_factor corr_dims "
        "theta_scale has_ff sections is_imrope is_back set_rows_stride ne00 ne01 ne02 nb01 nb02 nb03 "
        "nb11 nb12 nb13 a_offset d_offset",
        _argsort: "ncols ncols_padded ncols_padded_log2 nrows order outer_start outer_end "
        "inner_start inner_end",
        _dequantise: "M K stride_a stride_b nel",
        _matrix_times_vector: "ncols stride_a stride_b stride_d batch_stride_a batch_stride_b batch_stride_d "
        "fusion_flags base_work_group_y ne02 ne12 broadcast2 broadcast3",
    }.items()
]
