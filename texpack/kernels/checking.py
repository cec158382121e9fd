"""check_kernel and check_packer."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, Literal

from .._support.validation import as_positive, as_whole
from ..debug.rules import Rules, checks_padding
from ..device import DeviceLike, as_device
from ..errors import InputError, InputTypeError, amended
from ..failures.pipeline import sweep
from ..failures.report import SweepReport
from ..layouts import registry
from ..layouts.planning import DEFAULT_LIMIT, plan
from ..layouts.registry import LayoutLike
from ..shaders.kernels import OUTPUT
from ..storage import Storage, storage_type
from . import tolerance
from .execution import KernelExecutor
from .kernel import KernelSubject
from .launch import Launch
from .packer import Packer, PackerSubject
from .shapes import cases_of

MAX_INPUTS = 15  # GL promises 16 texture units.
_SHAPES_HINT = (
    "By default the inputs share each edge-case shape, of ranks 0 to 6. "
    "To choose others, pass shapes='h w', or shapes={'a': 'm k', 'b': 'k n'}."
)


def check_kernel(
    source: str | Callable[..., str],
    reference: Callable[..., Any],
    inputs: Mapping[str, LayoutLike],
    output: LayoutLike | None = None,
    *,
    shapes: Any = None,
    uniforms: Mapping[str, Any] | Callable[..., Mapping[str, Any]] | None = None,
    poison_padding: bool = False,
    dialect: Literal["glsl", "tfjs"] = "glsl",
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
    device: DeviceLike | None = None,
) -> SweepReport:
    """Run a shader on many shapes and compare it with a numpy reference.

    `source`, `uniforms` and `workgroups` may each be a function of the plans: the inputs', then the output's.

    Args:
        source: GLSL that defines `vec4 compute(ivec3 texel)`, or a complete shader.
        reference: A function from the input arrays to the right result.
        inputs: Each input's layout, by the name that the shader uses.
        output: The result's layout. It defaults to "packed", and does not follow the inputs.
        shapes: A list of shapes, or named sizes such as "h w" or {"a": "m k", "b": "k n"}. By default, the
            edge cases.
        uniforms: Values by name.
        poison_padding: Put poison in the inputs' padding, to show that the kernel does not rely on zeros
            there.
        dialect: "tfjs" for the userCode of a TensorFlow.js op.
        ulps, atol, rtol: Replace the default tolerance. atol=0 compares bits.
        storage: The texel type of all textures, or a dict by input name and "output".
        values: A function (numpy generator, shape) that makes an input, or a dict of them by name.
        workgroups: The counts for a compute shader. By default there is an invocation for each texel.
        timeout: Seconds for each shape. With it the kernel runs in a second process.
        padding: "ignore" lets the output's padding hold anything.
        max_texture_size: A small limit forces textures to refold.
        seed: Seeds the inputs' values.
        shrink: Whether to search for the smallest failing shape. By default it does, unless the code seems
            to be written for one shape.
        save_to: The folder for a failure file. By default it is TEXPACK_FAILURES, or texpack-failures.
        device: A Device or a moderngl context. By default it is `Device.default()`.

    >>> source = "vec4 compute(ivec3 texel) { return 2.0 * fetch_a(texel); }"
    >>> check_kernel(source, lambda a: a + a, {"a": "packed"}, shapes="rows columns").ok
    True
    """
    _require_callable(reference, "reference")
    if not isinstance(inputs, Mapping) or not all(isinstance(name, str) for name in inputs):
        raise InputTypeError(
            f"inputs= gives each input's layout by name, as {{'a': 'packed'}}; got {inputs!r}."
        )
    if not 1 <= len(inputs) <= MAX_INPUTS or OUTPUT in inputs:
        raise InputError(
            f"A kernel has 1 to {MAX_INPUTS} inputs, none of them called {OUTPUT!r}; got {list(inputs)}."
        )
    layouts = {name: registry.layout(layout) for name, layout in inputs.items()}
    every_layout = {**layouts, OUTPUT: registry.layout("packed" if output is None else output)}
    storages = _by_name(storage, every_layout, "storage")
    dtypes = {name: storage_type(storages.get(name)) for name in every_layout}
    makers = _by_name(values, layouts, "values")
    limit = as_positive(max_texture_size, "max_texture_size")
    cases = cases_of(shapes, layouts, every_layout[OUTPUT], limit)
    is_default = ulps is None and atol is None and rtol is None
    default = tolerance.DEFAULTS.get(dtypes[OUTPUT], 0) if is_default else 0
    rules = Rules(ulps or 0, atol or default, rtol or default, checks_padding=checks_padding(padding))
    launch_for = partial(
        Launch.resolve,
        source,
        dialect,
        uniforms=uniforms,
        workgroups=workgroups,
        poison_padding=poison_padding,
    )
    with closing(KernelExecutor(as_device(device), as_timeout(timeout))) as executor:
        subject = KernelSubject(
            executor,
            launch_for,
            reference,
            every_layout,
            dtypes,
            limit,
            cases,
            rules,
            is_default,
            makers,
            as_whole(seed, "seed"),
        )
        try:
            report = sweep(subject, list(cases), shrink, save_to)
        except InputError as error:
            if shapes is None and error.option == "shapes":
                amended(error, hint=_SHAPES_HINT)
            raise
    if report and subject.has_non_zero and not subject.could_fail:
        raise InputError(
            f"Every expected value is within atol={default:g} of zero, so zeros would pass.",
            "Give rtol=.",
            option="rtol",
        )
    if not report and output is None and every_layout[OUTPUT] not in layouts.values():
        return replace(
            report, notes=[*report.notes, "output= was not given, so it is packed, unlike the inputs."]
        )
    return report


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
    _require_callable(packer, "packer")
    try:
        with suppress(ValueError):  # Some built-in functions have no signature.
            inspect.signature(packer).bind(None, None)
    except TypeError:
        raise InputTypeError("The packer is called as packer(array, plan), and must take both.") from None
    layout, limit = registry.layout(layout), as_positive(max_texture_size, "max_texture_size")
    plan_for = partial(plan, layout=layout, storage=storage, max_texture_size=limit)
    subject = PackerSubject(
        packer, plan_for, Rules(checks_padding=checks_padding(padding)), as_whole(seed, "seed")
    )
    return sweep(subject, list(cases_of(shapes, {"array": layout}, layout, limit)), shrink, save_to)


def as_timeout(timeout: float | None) -> float | None:
    if timeout is not None and not (isinstance(timeout, Real) and float(timeout) > 0):
        raise InputError(f"timeout must be a number of seconds above 0; got {timeout!r}.")
    return None if timeout is None else float(timeout)


def _require_callable(function: object, name: str) -> None:
    if not callable(function):
        raise InputTypeError(f"The {name} must be a function; got {function!r:.200}.")


def _by_name(value: Any, names: Mapping[str, object], keyword: str) -> dict[str, Any]:
    """One value serves every name."""
    if not isinstance(value, Mapping):
        return {} if value is None else dict.fromkeys(names, value)
    if unknown := value.keys() - names.keys():
        raise InputError(f"{keyword}= names {unknown.pop()!r}, which is not one of {list(names)}.")
    return dict(value)
