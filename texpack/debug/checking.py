"""Checks texels against the tensor that they should hold."""

from __future__ import annotations

from dataclasses import replace
from math import prod
from typing import Any, Literal

import numpy as np

from .._support.origin import origin_of, refuse_likely_doubt, refuse_misreading
from .._support.vocabulary import DATA, KIND_NAMES, PADDING, SPARE, plural
from ..errors import InputError
from ..judging.blocks import BlockComparison
from ..judging.comparison import Comparison, is_far_too_short
from ..judging.masks import first_true, slot_kinds
from ..judging.rules import Rules, checks_padding
from ..layouts import registry
from ..layouts.folding import unfolded
from ..layouts.inputs import Sizing, block_bytes, dump_to_compare, plan_dump, plan_tensor
from ..layouts.planning import DEFAULT_LIMIT, Plan
from ..layouts.registry import LayoutLike
from ..layouts.shapes import ShapeLike
from ..layouts.slots import classify, count_kinds, describe_slot, slot_at
from ..reference.packing import decode, memory_of
from ..storage import FLOAT16, FLOAT32, Array, Storage, bits, cast
from ..views.view import View
from . import block_faults, regions, view_faults
from .causes import Cause
from .diagnosis import Diagnosis, Explanation, diagnose
from .noise import Gauge
from .pictures import view_texels
from .report import Mismatch, Report, SlotTally

MAX_MISMATCHES = 5
_FLIP_HINT = (
    "If a tool saved this dump, it may have flipped it, as RenderDoc does for OpenGL. "
    "Then read it with flip_rows=True (--flip-rows)."
)


def check(
    texels: Any,
    array: object,
    layout: LayoutLike | None = None,
    *,
    padding: Literal["zero", "ignore"] = "zero",
    ulps: int = 0,
    atol: float = 0,
    rtol: float = 0,
    equal_nan: bool = False,
    equal_zeros: bool = False,
    storage: Storage = None,
    max_texture_size: int | None = None,
    width: int | None = None,
    height: int | None = None,
) -> Report:
    """Compare a dump, or a TextureTensor, with `array` in this layout, and say why they differ.

    Blocks pass if they stand for `array` within their format's own step.

    Args:
        texels: A dump, or a TextureTensor.
        array: The tensor that it should hold.
        layout: A layout, its name or a pattern. By default it is a TextureTensor's own, or "packed".
        padding: "zero" demands zeros in the padding, and "ignore" lets it hold anything.
        ulps, atol, rtol: A tolerance in steps of the type, absolute, or relative. With none, bits are
            compared.
        equal_nan: Take any NaN for any other.
        equal_zeros: Take -0 for +0.
        storage, max_texture_size, width, height: As for `tp.plan`.

    >>> check([1.0, 3.0, 2.0, 4.0], [[1.0, 2.0], [3.0, 4.0]], "packed").causes[0].kind
    'lanes_swapped'
    """
    rules = Rules(ulps, atol, rtol, equal_nan, equal_zeros, checks_padding(padding))
    held: Plan | None = None
    if hasattr(texels, "texels"):  # A tensor on the GPU brings its own defaults.
        held, texels = texels.plan, texels.texels()
        texels = memory_of(texels, held) if held and held.layout.blocks else texels
        layout, storage = layout or held.layout, held.dtype if storage is None else storage
        max_texture_size = max_texture_size or held.max_texture_size
    is_narrow = isinstance(texels, np.ndarray) and texels.dtype.name in ("float16", "int8", "int16")
    if storage is None and is_narrow and layout is not None and registry.layout(layout).alignment:
        storage = getattr(texels, "dtype", None)  # There the texel type moves the elements.
    limit = DEFAULT_LIMIT if max_texture_size is None else max_texture_size
    sizing = Sizing(max_texture_size=limit, width=width, height=height)
    plan, expected = plan_tensor(array, "packed" if layout is None else layout, storage, sizing)
    may_refold = width is None and height is None
    if (stated := origin_of(texels).blocks) and not plan.layout.blocks:
        raise InputError(origin_of(texels).note, f"Give {stated[0]} as the layout.", option="layout")
    if plan.layout.blocks:
        report = report_on(compare(texels, expected, plan, rules))
        return replace(
            report,
            notes=[*report.notes, *filter(None, (origin_of(each).note for each in (texels, expected)))],
        )
    comparison = compare(texels, expected, plan, rules, may_refold)
    if (
        held
        and may_refold
        and comparison.got is None
        and (held.shape, held.layout) == (plan.shape, plan.layout)
    ):
        # The tensor knows its extent, so no guess is needed.
        forced = replace(plan, width=held.width, height=held.height, is_folded=held.is_folded)
        comparison = compare(texels, expected, forced, rules, may_refold=False)
    _refuse_misread_files(comparison, sizing)
    report = report_on(comparison)
    report.notes.extend(filter(None, (origin_of(each).note for each in (comparison.dump, expected))))
    if held is None and any(cause.kind == "rows_flipped" for cause in report.causes):
        return replace(report, hints=[_FLIP_HINT])
    return report


def _refuse_misread_files(comparison: Comparison, sizing: Sizing) -> None:
    """Raise an error if reading a file in another way would remove the mismatch: the GPU may be right."""
    dump, expected, plan = comparison.dump, comparison.expected, comparison.own_plan
    if not (origin_of(dump).name or origin_of(expected).name) or not comparison.fault:
        return

    def is_better(texels: Array, tensor: Array) -> bool:
        other_plan = plan_tensor(tensor, plan.layout, plan.dtype, sizing)[0]
        other = Comparison(texels, tensor, other_plan, comparison.rules, comparison.may_refold)
        return other.got is not None and (comparison.got is None or not other.fault)

    refuse_misreading(dump, plan.title, lambda texels: is_better(texels, expected))
    refuse_likely_doubt(dump)
    refuse_misreading(expected, "the dump", lambda tensor: is_better(dump, tensor))


def compare(texels: object, expected: Array, plan: Plan, rules: Rules, may_refold: bool = True) -> Comparison:
    if plan.layout.blocks:
        return BlockComparison(block_bytes(texels, plan), expected, unfolded(plan), rules)
    return Comparison(dump_to_compare(texels, plan.dtype), expected, plan, rules, may_refold)


def assert_packed(texels: Any, array: object, layout: LayoutLike | None = None, **options: Any) -> None:
    """`check`, raising an AssertionError with the report if it fails.

    Args:
        texels: A dump, or a TextureTensor.
        array: The tensor that it should hold.
        layout: A layout, its name or a pattern. By default it is a TextureTensor's own, or "packed".
        **options: Those of `check`.

    >>> assert_packed([1.0, 0.0, 2.0, 0.0], [[1.0], [2.0]])
    """
    __tracebackhide__ = True
    check(texels, array, layout, **options).raise_for_failure()


def show(
    texels: object,
    shape: ShapeLike,
    layout: LayoutLike = "packed",
    *,
    storage: Storage = None,
    max_texture_size: int = DEFAULT_LIMIT,
    width: int | None = None,
    height: int | None = None,
    **window: int,
) -> View:
    """A picture of a dump.

    Args:
        texels: A dump: an array of (height, width, lanes), with layers first if there are any, a flat one,
            or bytes.
        shape: The tensor's sizes.
        layout: A layout, its name or a pattern.
        storage, max_texture_size, width, height: As for `tp.plan`.
        **window: `x`, `y` and `layer` place the part that is shown, and `columns`, `rows` and `layers` size
            it. For a buffer, `start` and `count` do, in elements, and for blocks `block` draws one.

    >>> view = show([1.0, 2.0, 3.0, 4.0], (2, 2))
    """
    sizing = Sizing(max_texture_size=max_texture_size, width=width, height=height)
    plan, dump = plan_dump(texels, shape, layout, storage, sizing)
    return view_texels(dump, plan, window)


@np.errstate(all="ignore")  # A wrong dump holds any bits, signalling NaNs included.
def report_on(comparison: Comparison) -> Report:
    if isinstance(comparison, BlockComparison):
        return _report_on_blocks(comparison)
    plan, totals = comparison.plan, count_kinds(comparison.plan)
    slots = None if comparison.is_identical else comparison.slots
    counts = (0, 0, 0) if comparison.is_identical else slots.counts if slots else (None, None, None)
    data = SlotTally(counts[DATA] == 0, counts[DATA], totals[DATA])
    padding = SlotTally(
        counts[PADDING] == 0 or not comparison.rules.checks_padding, counts[PADDING], totals[PADDING]
    )
    spare = SlotTally(True, counts[SPARE], totals[SPARE])
    explanations: list[Explanation] = []
    mismatches, where, notes = [], "", _notes(comparison)
    if not (data and padding):
        explanations, remarks = _diagnosis(comparison)
        notes += remarks + _constant_offset(explanations)
        if slots is None:
            size = _wrong_size(comparison)
            if size.details["holds_all"]:  # Then no row has moved, whatever the surplus holds.
                explanations = [causes for causes in explanations if causes[0].kind != "row_stride"]
            explanations = explanations or [(size,)]
        elif not _is_noise(explanations) and (outliers := _outliers(comparison)) is not None:
            mismatches = first_mismatches(comparison, outliers, MAX_MISMATCHES)
            count = plural(int(np.count_nonzero(outliers)), "value")
            where = f"Rounding noise accounts for all but {count}. {regions.describe(outliers, plan)}"
        else:
            mismatches = first_mismatches(comparison, slots.wrong, MAX_MISMATCHES)
            where = regions.describe(slots.wrong & (slots.kinds == DATA), plan) if not data else ""
    return Report(plan, data, padding, spare, mismatches, explanations, where, notes, comparison)


def _report_on_blocks(comparison: BlockComparison) -> Report:
    plan, slots = comparison.block_plan, comparison.slots
    data = SlotTally(not comparison.fault, slots.counts[DATA] if slots else None, plan.size)
    explanations: list[Explanation] = [] if data else [(each,) for each in block_faults.causes_of(comparison)]
    mismatches, where = [], ""
    if slots is None and not explanations:
        details = {"got": comparison.memory.size, "expected": plan.nbytes, "holds_all": False}
        explanations = [(Cause("wrong_size", f"{comparison.size_problem}.", details),)]
    elif slots and not data:
        where = regions.describe(slots.wrong, comparison.plan, is_stored=False)
        for each in first_mismatches(comparison, slots.wrong, MAX_MISMATCHES):
            place = plan.locate(each.index or ())
            text = f"index {each.index}: got {each.got!s}, wanted {each.wanted!s}; {place}"
            mismatches.append(replace(each, text=text, really=None))
    none = SlotTally(True, 0, 0)
    return Report(plan, data, none, none, mismatches, explanations, where, [], comparison)


@np.errstate(all="ignore")
def _outliers(comparison: Comparison) -> Array | None:
    """The data slots that are wrong by more than the rounding noise in the others, if they have any."""
    got, slots = comparison.got, comparison.slots
    if got is None or slots is None:
        return None
    is_data, gauge = slots.kinds == DATA, Gauge.of(comparison.tensor, comparison.rules)
    return gauge.outliers(got, comparison.wanted, slots.wrong & is_data, is_data)


def _is_noise(explanations: list[Explanation]) -> bool:
    return bool(explanations) and explanations[0][0].kind in ("rounding_noise", "half_precision")


def first_mismatches(comparison: Comparison, is_wrong: Array, count: int) -> list[Mismatch]:
    plan, positions = comparison.plan, first_true(is_wrong, count)
    assert comparison.got is not None
    values, wanted = comparison.got.flat[positions], comparison.wanted.flat[positions]
    shown = values if comparison.original is None else comparison.original.flat[positions]
    mismatches = []
    for position, got, right, hits in zip(
        positions, shown, wanted, comparison.finder.find(values), strict=True
    ):
        slot = slot_at(plan, position)
        index = plan.index_at(**slot._asdict())
        elements = [tuple(map(int, np.unravel_index(hit, plan.shape))) for hit in hits]
        really = next((element for element in elements if element != index), None) if got != 0 else None
        gap = KIND_NAMES[classify(plan, np.array([position]))[0][0]]
        looks_equal = not abs(float(got) - float(right)) > 1e-3 * abs(float(right))
        text = (
            f"{gap if index is None else f'index {index}'}, "
            f"{describe_slot(plan, position)}: "
            f"got {_show(got, looks_equal)}, wanted {_show(right, looks_equal)}"
        )
        text += (
            ""
            if really is None
            else f"; that is element {really}{' among others' if len(elements) > 1 else ''}"
        )
        mismatches.append(Mismatch(index, slot, got, right, really, text))
    return mismatches


def _show(value: Any, with_bits: bool) -> str:
    if not with_bits or value.dtype.kind != "f":
        return str(value)
    return f"{value!s} (0x{int(bits(np.array(value))):0{2 * value.itemsize}x})"


def _wrong_size(comparison: Comparison) -> Cause:
    got, plan = comparison.values.reshape(-1), comparison.plan
    expected = prod(plan.texels_shape)
    common = min(got.size, expected)
    if is_far_too_short(comparison.dump, plan.size):  # Then nothing as large as the tensor is made.
        kinds, elements = classify(plan, np.arange(common))
        wanted = cast(comparison.expected.flat[elements], plan.dtype)
    else:
        kinds, wanted = slot_kinds(plan).reshape(-1), comparison.wanted.reshape(-1)
    is_data = kinds[:common] == DATA
    remark, lost = "", None
    if is_data.any() and not (comparison.rules.differ(got[:common], wanted[:common]) & is_data).any():
        lost = comparison.plan.size - int(np.count_nonzero(is_data))
        remark = (
            f" What it holds is right, but it stops {plural(lost, 'element')} short."
            if lost
            else " It holds all the data, in the right places."
        )
    return Cause(
        "wrong_size",
        f"{comparison.size_problem}.{remark or ' No known layout explains it.'}",
        {"got": got.size, "expected": expected, "holds_all": lost == 0},
    )


def _diagnosis(comparison: Comparison) -> Diagnosis:
    """If integers get no diagnosis, try them as floats: engines without integer textures store them so."""
    if is_far_too_short(comparison.dump, comparison.plan.size):
        return Diagnosis([], [])
    if comparison.plan.layout.view:
        return _diagnosis_of_a_view(comparison)
    found = diagnose(comparison)
    if found.explanations or comparison.is_exact or comparison.dump.dtype.kind != "f":
        return found
    plan, tensor = replace(comparison.own_plan, dtype=FLOAT32), cast(comparison.tensor, FLOAT32)
    exactly = Rules(checks_padding=comparison.rules.checks_padding)
    as_floats = Comparison(comparison.dump, tensor, plan, exactly, comparison.may_refold)
    if (
        not as_floats.slots
        or not as_floats.slots.counts[DATA]
        or not (found := diagnose(as_floats)).explanations
    ):
        return Diagnosis([], found.notes)
    note = 'The dump holds fractions, so it was diagnosed as floats. To check it so, pass storage="float32".'
    return Diagnosis([tuple(map(_as_floats, causes)) for causes in found.explanations], [*found.notes, note])


def _diagnosis_of_a_view(comparison: Comparison) -> Diagnosis:
    """Its gaps hold other data, so what lies in the right places is diagnosed as a buffer of its own."""
    if (explanations := view_faults.explanations_of(comparison)) or comparison.got is None:
        return Diagnosis(explanations, [])
    values, plain = decode(comparison.got, comparison.plan).reshape(-1), comparison.plan.plain
    return _diagnosis(Comparison(values, comparison.expected, plain, comparison.rules, may_refold=False))


def _as_floats(cause: Cause) -> Cause:
    if cause.kind != "rounding_noise":
        return cause
    sentence = f'{cause.sentence.removesuffix(".")}, storage="float32".'
    return Cause(cause.kind, sentence, {**cause.details, "storage": "float32"})


def _constant_offset(explanations: list[Explanation]) -> list[str]:
    """A note for an added constant. In ascending data it looks like a shift, which is listed too."""
    if (
        len(explanations) < 2
        or (cause := explanations[0][0]).kind != "scaled"
        or cause.details["factor"] != 1
    ):
        return []
    offset = cause.details["offset"]
    return [f"Every value is {abs(offset):g} too {'large' if offset > 0 else 'small'}."]


def _notes(comparison: Comparison) -> list[str]:
    plan, own, expected = comparison.plan, comparison.own_plan, comparison.expected
    notes = []
    if own.is_buffer and plan.is_folded:
        notes.append(f"The dump was read as a texture of {plan.width}x{plan.height} that holds the buffer.")
    elif own.is_buffer and plan != own:
        noun = "view" if own.layout.view else "buffer"
        notes.append(f"The {noun} ends after {own.describe()}. The rest of the dump was not compared.")
    elif plan != own:
        notes.append(
            f"The dump's extent is {plan.width}x{plan.height}, where the "
            f"layout's own is {own.width}x{own.height}."
        )
    if (
        comparison.got is not None
        and plan.dtype == FLOAT16
        and expected.dtype.kind == "f"
        and expected.itemsize > 2
    ):
        overflowed = np.count_nonzero(np.isinf(comparison.tensor)) - np.count_nonzero(np.isinf(expected))
        flushed = np.count_nonzero(expected) - np.count_nonzero(comparison.tensor)
        if overflowed or flushed:
            notes.append(
                f"As float16, {overflowed} of the expected values overflow and {flushed} round to zero."
            )
    return notes
