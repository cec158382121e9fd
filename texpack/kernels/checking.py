"""check_kernel, check_op and check_packer."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from .._support.validation import as_positive, as_whole
from ..device import DeviceLike, opened
from ..errors import InputTypeError, TexpackError, amended
from ..failures.pipeline import sweep
from ..failures.report import SweepReport
from ..judging.rules import Rules, checks_padding
from ..languages import DIALECTS, dialect_hint
from ..languages.base import OUTPUT
from ..layouts import registry
from ..layouts.planning import DEFAULT_LIMIT, plan
from ..layouts.registry import LayoutLike
from ..storage import Storage
from .arguments import Check, require_callable
from .executors import OpExecutor, ShaderExecutor
from .packers import Packer, PackerSubject
from .shapes import select
from .stages import run_stages
from .sweep import Sweep


def check_kernel(
    source: str | bytes | os.PathLike[str] | Callable[..., Any],
    reference: Callable[..., Any],
    inputs: Mapping[str, LayoutLike],
    output: LayoutLike | Mapping[str, LayoutLike] | None = None,
    *,
    shapes: Any = None,
    uniforms: Mapping[str, Any] | bytes | Callable[..., Any] | None = None,
    poison_padding: bool = False,
    dialect: Literal[
        "glsl", "tfjs", "vulkan", "wgsl", "opencl", "executorch", "ggml", "ncnn", "mnn"
    ] = "glsl",
    padding: Literal["zero", "ignore"] = "zero",
    ulps: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    storage: Storage | Mapping[str, Storage] = None,
    max_texture_size: int = DEFAULT_LIMIT,
    values: Callable[..., Any] | Mapping[str, Callable[..., Any]] | None = None,
    workgroups: Any = None,
    timeout: float | None = None,
    seed: int = 0,
    shrink: bool | None = None,
    save_to: str | os.PathLike[str] | None = None,
    device: DeviceLike | str | None = None,
    in_place: str | None = None,
    params: Mapping[str, Sequence[Any]] | None = None,
    effort: str = "normal",
    outside: Literal["poison", "zero"] | None = None,
    extents: Mapping[str, Any] | None = None,
    constants: Mapping[str | int, Any] | Callable[..., Mapping[str | int, Any]] | None = None,
    defines: Mapping[str, Any] | Callable[..., Mapping[str, Any]] | None = None,
    include_dirs: Sequence[str | os.PathLike[str]] | None = None,
    entry_point: str | None = None,
    max_workgroups: int | None = None,
    subgroup_sizes: Sequence[int] | None = None,
) -> SweepReport:
    """Run a shader on many shapes and compare it with a numpy reference.

    Most checks need only the first five arguments. `source`, `uniforms`, `workgroups`, `constants` and
    `defines` may each be a function of the plans: the inputs', then the output's.

    Args:
        source: GLSL that defines `vec4 compute(ivec3 texel)`, or a complete shader. For Vulkan, WGSL and
            OpenCL it may be a path too, and for Vulkan the bytes of SPIR-V.
        reference: A function from the input arrays to the right result.
        inputs: Each input's layout, by the name that the shader uses.
        output: The result's layout. It defaults to "packed", or outside OpenGL to the first input's.
            For several results it is a dict by name, and the reference returns them in that order.
        shapes: A list of shapes; named sizes such as "h w" or {"a": "m k", "b": "k n"}; or "broadcast".
            By default the inputs share each shape.

    Other Parameters: How the shader is run
        dialect: "tfjs" for the userCode of a TensorFlow.js op; "vulkan", "wgsl" or "opencl" for compute;
            "executorch", "ggml", "ncnn" or "mnn" for a Vulkan shader that gets what its engine gives it.
        uniforms: Values by name. A member of a uniform block goes by its own name too. Bytes, or a ctypes
            structure, fill the shader's one block as its host would.
        constants: Specialisation constants, or WGSL's overrides, by name or by number. OpenCL's work group
            is local_size_x, local_size_y and local_size_z.
        defines, include_dirs: For the preprocessor of Vulkan GLSL, WGSL and OpenCL C.
            The file's own folder is searched too.
        entry_point: The WGSL function or OpenCL kernel to run, if there are several.
        workgroups: The counts for a compute shader. By default there is an invocation for each texel.
        device: A Device, a moderngl context, or "webgl" for a browser. By default it is `Device.default()`.
        timeout: Seconds for each run, not counting compiling. By default 30, and one more for each 100,000
            invocations.

    Other Parameters: How tensors are stored
        storage: The texel type of all textures, or a dict by input name and "output". By default it is
            float32, but whole results take the integer type that the shader declares for them.
        in_place: The input that a compute shader overwrites with its result.
        extents: A texture's (width, height) by name, or a function from its shape to that. One may be None.
        outside: "zero" for a target where reading outside a texture or a buffer gives zero. By default it
            gives poison.

    Other Parameters: What is tried
        effort: "quick" runs only small shapes and ordinary values, and "thorough" searches for longer.
        params: A list of values for each name. Every combination is run. Each reaches the reference as a
            keyword, and the shader as a uniform.
        values: A function (numpy generator, shape) that makes an input, or a dict of them by name.
        seed: Seeds the inputs' values.
        poison_padding: Put poison in the inputs' padding, to show that the kernel does not rely on zeros
            there.
        max_texture_size: A small limit forces textures to refold.
        max_workgroups: A small limit forces a dispatch to fold onto y and z. One that cannot is a failure.
        subgroup_sizes: For a shader whose host guarantees a size. By default 4 to 128 are tried.

    Other Parameters: What passes, and what happens to a failure
        ulps, atol, rtol: Replace the default tolerance. atol=0 compares bits.
        padding: "ignore" lets the output's padding hold anything.
        shrink: Whether to search for the smallest failing shape. By default it does, unless the code seems
            to be written for one shape.
        save_to: The folder for a failure file. By default it is TEXPACK_FAILURES, or texpack-failures.

    >>> source = "vec4 compute(ivec3 texel) { return 2.0 * fetch_a(texel); }"
    >>> check_kernel(source, lambda a: a + a, {"a": "packed"}, shapes="rows columns").ok
    True
    """
    given = dict(locals())
    __tracebackhide__ = True
    try:
        check = Check.of(given)
        with (
            opened(device, DIALECTS[check.dialect].api) as chosen,
            closing(ShaderExecutor(chosen, check.timeout)) as executor,
        ):
            report = run_stages(Sweep(check, executor))
    except TexpackError as error:
        if output is None and error.option == "output":
            amended(error, before='output= was not given, so it is "packed". ')
        if dialect in list(DIALECTS):
            amended(error, hint=dialect_hint(source, dialect))
        raise _without_our_frames(error) from error.__cause__
    if not report and output is None and next(iter(check.outputs.values())) not in check.inputs.values():
        return replace(
            report, notes=[*report.notes, "output= was not given, so it is packed, unlike the inputs."]
        )
    return report


def assert_kernel(*arguments: Any, **keywords: Any) -> SweepReport:
    """`check_kernel`, raising an AssertionError with the report if it fails.

    Args:
        *arguments, **keywords: Those of `check_kernel`.

    >>> report = assert_kernel("vec4 compute(ivec3 t) { return abs(fetch_a(t)); }", abs, {"a": "packed"})
    """
    __tracebackhide__ = True
    report = check_kernel(*arguments, **keywords)
    report.raise_for_failure()
    return report


def check_op(
    op: Callable[..., Any],
    reference: Callable[..., Any],
    inputs: Mapping[str, LayoutLike],
    output: LayoutLike | Mapping[str, LayoutLike] | None = None,
    *,
    shapes: Any = None,
    params: Mapping[str, Sequence[Any]] | None = None,
    effort: str = "normal",
    poison_padding: bool = False,
    padding: Literal["zero", "ignore"] = "zero",
    ulps: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    storage: Storage | Mapping[str, Storage] = None,
    max_texture_size: int = DEFAULT_LIMIT,
    extents: Mapping[str, Any] | None = None,
    values: Callable[..., Any] | Mapping[str, Callable[..., Any]] | None = None,
    seed: int = 0,
    shrink: bool | None = None,
    save_to: str | os.PathLike[str] | None = None,
) -> SweepReport:
    """Give any function from texels to texels the sweep, the shrinking and the diagnosis of `check_kernel`.

    Args:
        op: Called as op(texels, plans). Both are dicts by input name, and `plans` also has "output", or
            each output's name. It returns the output's texels, or a dict or a tuple of several.
        reference, inputs, output, shapes, effort, poison_padding, padding: As for `check_kernel`.
        ulps, atol, rtol, storage, max_texture_size, extents, values, seed, shrink, save_to: Likewise.
        params: A list of values for each name. The op and the reference get those that they name.

    >>> check_op(lambda texels, plans: abs(texels["a"]), abs, {"a": "packed"}, shapes="h w").ok
    True
    """
    given = dict(locals())
    __tracebackhide__ = True
    try:
        _require_two_parameters(op, "op", "op(texels, plans)")
        return run_stages(Sweep(Check.of(given), OpExecutor(op)))
    except TexpackError as error:
        raise _without_our_frames(error) from error.__cause__


def _without_our_frames(error: TexpackError) -> TexpackError:
    """The fault is in what the user gave, and the message says where."""
    return error.with_traceback(None)


def check_packer(
    packer: Packer,
    layout: LayoutLike = "packed",
    *,
    shapes: Any = None,
    padding: Literal["zero", "ignore"] = "zero",
    storage: Storage = None,
    max_texture_size: int = DEFAULT_LIMIT,
    seed: int = 0,
    shrink: bool | None = None,
    save_to: str | os.PathLike[str] | None = None,
) -> SweepReport:
    """Call `packer(array, plan)` on many shapes, and compare the texels that it returns, bit for bit.

    Args:
        packer: A function from an array and its Plan to texels.
        layout: A layout, its name or a pattern.
        shapes: A list of shapes, or named sizes such as "h w". By default, the edge cases.
        storage: The texel type.
        padding: "ignore" lets the output's padding hold anything.
        max_texture_size: A small limit forces textures to refold.
        seed: Seeds the inputs' values.
        shrink: Whether to search for the smallest failing shape. By default it does, unless the code seems
            to be written for one shape.
        save_to: The folder for a failure file. By default it is TEXPACK_FAILURES, or texpack-failures.

    >>> check_packer(lambda array, plan: array, "tfjs_dense", shapes=[(4,), (2, 4)]).ok
    True
    """
    _require_two_parameters(packer, "packer", "packer(array, plan)")
    layout, limit = registry.layout(layout), as_positive(max_texture_size, "max_texture_size")
    plan_for = partial(plan, layout=layout, storage=storage, max_texture_size=limit)
    subject = PackerSubject(
        packer, plan_for, Rules(checks_padding=checks_padding(padding)), as_whole(seed, "seed")
    )
    cases = select(shapes, {"array": layout}, {OUTPUT: layout}, limit).cases
    return sweep([[(subject, each) for each in cases]], shrink, save_to)


def _require_two_parameters(function: Any, name: str, call: str) -> None:
    require_callable(function, name)
    try:
        with suppress(ValueError):  # Some built-in functions have no signature.
            inspect.signature(function).bind_partial(None, None)
    except TypeError:
        raise InputTypeError(f"The {name} is called as {call}, and must take both.") from None
