"""check_kernel, check_op and check_packer."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from .._support.validation import as_choice, as_flag, as_positive, as_timeout, as_whole
from ..device import DeviceLike, opened
from ..errors import InputError, InputTypeError, TexpackError, amended
from ..failures.pipeline import Folder, sweep
from ..failures.report import SweepReport
from ..judging.rules import Rules, checks_padding
from ..layouts import registry
from ..layouts.layout import Layout
from ..layouts.planning import DEFAULT_LIMIT, plan
from ..layouts.registry import LayoutLike
from ..shaders.dialects import DIALECTS
from ..shaders.kernels import OUTPUT
from ..storage import Storage, storage_type
from . import sweeping
from .bench import Bench
from .execution import Executor, KernelExecutor, OpExecutor
from .inputs import InputMaker
from .launch import Launch
from .packer import Packer, PackerSubject
from .reach import Reach
from .shapes import select
from .sources import Preparer, as_folders, hint_for
from .sweeping import EFFORTS

MAX_INPUTS = 15  # GL promises 16 texture units.
_SHAPES_HINT = (
    "By default the inputs share each edge-case shape, of ranks 0 to 6. "
    "To choose others, pass shapes='h w', or shapes={'a': 'm k', 'b': 'k n'}."
)


def check_kernel(
    source: str | bytes | os.PathLike[str] | Callable[..., Any],
    reference: Callable[..., Any],
    inputs: Mapping[str, LayoutLike],
    output: LayoutLike | Mapping[str, LayoutLike] | None = None,
    *,
    shapes: Any = None,
    uniforms: Mapping[str, Any] | Callable[..., Mapping[str, Any]] | None = None,
    poison_padding: bool = False,
    dialect: Literal["glsl", "tfjs", "vulkan", "wgsl", "executorch", "ncnn", "mnn"] = "glsl",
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
) -> SweepReport:
    """Run a shader on many shapes and compare it with a numpy reference.

    `source`, `uniforms`, `workgroups`, `constants` and `defines` may each be a function of the plans: the
    inputs', then the output's.

    Args:
        source: GLSL that defines `vec4 compute(ivec3 texel)`, or a complete shader. For Vulkan and
            WGSL it may be a path too, and for Vulkan the bytes of SPIR-V.
        reference: A function from the input arrays to the right result.
        inputs: Each input's layout, by the name that the shader uses.
        output: The result's layout. It defaults to "packed", or for Vulkan and WGSL to the first input's.
            For several results it is a dict by name, and the reference returns them in that order.
        shapes: A list of shapes; named sizes such as "h w" or {"a": "m k", "b": "k n"}; or "broadcast".
            By default the inputs share each shape.
        uniforms: Values by name. A member of a uniform block goes by its own name too.
        poison_padding: Put poison in the inputs' padding, to show that the kernel does not rely on zeros
            there.
        dialect: "tfjs" for the userCode of a TensorFlow.js op; "vulkan" or "wgsl" for a compute shader;
            "executorch", "ncnn" or "mnn" for a Vulkan shader that gets what its engine would give it.
        ulps, atol, rtol: Replace the default tolerance. atol=0 compares bits.
        storage: The texel type of all textures, or a dict by input name and "output". By default it is
            float32, but whole results take the integer type that the shader declares for them.
        values: A function (numpy generator, shape) that makes an input, or a dict of them by name.
        workgroups: The counts for a compute shader. By default there is an invocation for each texel.
        timeout: Seconds for each run, not counting compiling. By default 30, and one more for each 100,000
            invocations.
        padding: "ignore" lets the output's padding hold anything.
        max_texture_size: A small limit forces textures to refold.
        seed: Seeds the inputs' values.
        shrink: Whether to search for the smallest failing shape. By default it does, unless the code seems
            to be written for one shape.
        save_to: The folder for a failure file. By default it is TEXPACK_FAILURES, or texpack-failures.
        device: A Device, a moderngl context, or "webgl" for a browser. By default it is `Device.default()`.
        in_place: The input that a compute shader overwrites with its result.
        params: A list of values for each name. Every combination is run. Each reaches the reference as a
            keyword, and the shader as a uniform.
        effort: "quick" runs only small shapes and ordinary values, and "thorough" searches for longer.
        outside: "zero" for a target where reading outside a texture or a buffer gives zero. By default it
            gives poison.
        extents: A texture's (width, height) by name, or a function from its shape to that. One may be None.
        constants: Specialisation constants, or WGSL's overrides, by name or by number.
        defines, include_dirs: For the preprocessor of Vulkan GLSL. The file's own folder is searched too.
        entry_point: The WGSL function to run, if there are several.
        max_workgroups: A small limit forces a dispatch to fold onto y and z. One that cannot is a failure.

    >>> source = "vec4 compute(ivec3 texel) { return 2.0 * fetch_a(texel); }"
    >>> check_kernel(source, lambda a: a + a, {"a": "packed"}, shapes="rows columns").ok
    True
    """
    __tracebackhide__ = True
    try:
        effort = as_choice(effort, "effort", EFFORTS)
        api = DIALECTS[as_choice(dialect, "dialect", DIALECTS)]
        _require_dialect_for(
            dialect, constants=constants, defines=defines, include_dirs=include_dirs, entry_point=entry_point
        )
        settings: dict[str, Any] = {
            "dialect": dialect,
            "has_storage": storage is not None,
            "preparer": Preparer(dialect, as_folders(include_dirs), entry_point),
            "max_workgroups": None
            if max_workgroups is None
            else as_positive(max_workgroups, "max_workgroups"),
            "poison_padding": as_flag(poison_padding, "poison_padding"),
            "soils_variables": effort != "quick" and dialect != "tfjs",  # WebGL does start them at zero.
            "outside": as_choice(outside, "outside", ("poison", "zero"))
            if outside
            else "driver"
            if effort == "quick"
            else "poison",
        }
        if api and output is None and in_place is None and isinstance(inputs, Mapping):
            output = next(iter(inputs.values()), None)
        layouts, outputs = _layouts(inputs, output, in_place)
        with opened(device, api) as chosen, closing(KernelExecutor(chosen, as_timeout(timeout))) as executor:
            bench = _bench(
                executor,
                lambda launch: replace(launch, **settings).given(
                    source, uniforms, workgroups, constants, defines
                ),
                reference,
                layouts,
                outputs,
                storage,
                values,
                extents,
                seed,
                effort,
                padding,
                (ulps, atol, rtol),
                shapes,
                max_texture_size,
            )
            report = _sweep(bench, params, shapes is None, shrink, save_to)
    except TexpackError as error:
        if output is None and error.option == "output":
            amended(error, before='output= was not given, so it is "packed". ')
        if dialect in list(DIALECTS) and (hint := hint_for(source, dialect)) not in error.hint:
            amended(error, hint=hint)
        raise _without_our_frames(error) from error.__cause__
    if not report and output is None and outputs[next(iter(outputs))] not in layouts.values():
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
    __tracebackhide__ = True
    try:
        _require_two_parameters(op, "op", "op(texels, plans)")
        effort, poisons = as_choice(effort, "effort", EFFORTS), as_flag(poison_padding, "poison_padding")
        layouts, outputs = _layouts(inputs, output, None)
        bench = _bench(
            OpExecutor(op),
            lambda launch: replace(launch, poison_padding=poisons),
            reference,
            layouts,
            outputs,
            storage,
            values,
            extents,
            seed,
            effort,
            padding,
            (ulps, atol, rtol),
            shapes,
            max_texture_size,
        )
        return _sweep(bench, params, shapes is None, shrink, save_to)
    except TexpackError as error:
        raise _without_our_frames(error) from error.__cause__


def _require_dialect_for(dialect: str, **keywords: Any) -> None:
    takers = {"constants": ("vulkan", "wgpu"), "entry_point": ("wgpu",)}
    for name, value in keywords.items():
        if value and DIALECTS[dialect] not in takers.get(name, ("vulkan",)):
            suitable = ", ".join(
                each for each, api in DIALECTS.items() if api in takers.get(name, ("vulkan",))
            )
            raise InputError(
                f"{name}= does not go with dialect={dialect!r}.", f"It is for {suitable}.", option=name
            )


def _without_our_frames(error: TexpackError) -> TexpackError:
    """The fault is in what the user gave, and the message says where."""
    return error.with_traceback(None)


def _layouts(inputs: Any, output: Any, in_place: Any) -> tuple[dict[str, Layout], dict[str, Layout]]:
    if not isinstance(inputs, Mapping) or not all(isinstance(name, str) for name in inputs):
        raise InputTypeError(
            f"inputs= gives each input's layout by name, as {{'a': 'packed'}}; got {inputs!r:.200}."
        )
    if not 1 <= len(inputs) <= MAX_INPUTS or OUTPUT in inputs:
        raise InputError(
            f"A kernel has 1 to {MAX_INPUTS} inputs, none of them called {OUTPUT!r}; got {list(inputs)}."
        )
    layouts = {name: registry.layout(layout) for name, layout in inputs.items()}
    if in_place is not None and in_place not in list(layouts):
        raise InputError(
            f"in_place= names {in_place!r:.80}, which is not one of {list(layouts)}.", option="in_place"
        )
    if not isinstance(output, Mapping):
        output = {in_place or OUTPUT: layouts.get(in_place, "packed") if output is None else output}
    if not output or not all(isinstance(name, str) for name in output) or in_place not in (None, *output):
        raise InputError(
            f"output= gives each result's layout by name, with any that is in place; got {output!r:.200}."
        )
    outputs = {name: registry.layout(layout) for name, layout in output.items()}
    if changed := [name for name in outputs if layouts.get(name, outputs[name]) != outputs[name]]:
        raise InputError(f"{changed[0]} is written in place, so it has one layout as input and as output.")
    return layouts, outputs


def _bench(
    executor: Executor,
    complete: Callable[[Launch], Launch],
    reference: Callable[..., Any],
    inputs: dict[str, Layout],
    outputs: dict[str, Layout],
    storage: Any,
    values: Any,
    extents: Any,
    seed: int,
    effort: str,
    padding: str,
    tolerances: tuple[Any, Any, Any],
    shapes: Any,
    max_texture_size: int,
) -> Bench:
    _require_callable(reference, "reference")
    if not isinstance(extents, Mapping | None):
        raise InputTypeError(
            f"extents= gives (width, height) by name, as {{'a': (8, None)}}; got {extents!r:.80}."
        )
    every = inputs | outputs
    storages = _by_name(storage, every, "storage")
    dtypes = {name: storage_type(storages.get(name)) for name in every}
    maker = InputMaker(
        {name: dtypes[name] for name in inputs},
        _by_name(values, inputs, "values"),
        as_whole(seed, "seed"),
        None if effort == "quick" else 1500,
    )
    limit = as_positive(max_texture_size, "max_texture_size")
    ulps, atol, rtol = (each or 0 for each in tolerances)
    return Bench(
        executor,
        complete,
        reference,
        inputs,
        outputs,
        dtypes,
        _by_name(extents, every, "extents"),
        maker,
        Rules(ulps, atol, rtol, checks_padding=checks_padding(padding)),
        has_default_tolerance=all(each is None for each in tolerances),
        effort=effort,
        reach=Reach(probes_inputs=effort != "quick"),
        limit=limit,
        selection=select(shapes, inputs, outputs, limit),
        untyped_outputs=outputs.keys() - inputs.keys() - storages.keys(),
    )


def _sweep(
    bench: Bench, params: Any, has_default_shapes: bool, shrink: bool | None, save_to: Folder
) -> SweepReport:
    combinations = sweeping.combinations_of(params)
    try:
        return sweeping.run(bench, combinations, shrink, save_to)
    except InputError as error:
        cause = error.__cause__
        may_help = has_default_shapes and error.option == "shapes" and not isinstance(cause, TypeError)
        if may_help and (isinstance(cause, ValueError) or sweeping.suits_some_rank(bench, combinations[0])):
            amended(error, hint=_SHAPES_HINT)
        raise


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


def _require_callable(function: object, name: str) -> None:
    if not callable(function):
        raise InputTypeError(f"The {name} must be a function; got {function!r:.200}.")


def _require_two_parameters(function: Any, name: str, call: str) -> None:
    _require_callable(function, name)
    try:
        with suppress(ValueError):  # Some built-in functions have no signature.
            inspect.signature(function).bind_partial(None, None)
    except TypeError:
        raise InputTypeError(f"The {name} is called as {call}, and must take both.") from None


def _by_name(value: Any, names: Mapping[str, object], keyword: str) -> dict[str, Any]:
    """One value serves every name."""
    if not isinstance(value, Mapping):
        return {} if value is None else dict.fromkeys(names, value)
    if unknown := value.keys() - names.keys():
        raise InputError(f"{keyword}= names {unknown.pop()!r}, which is not one of {list(names)}.")
    return dict(value)
