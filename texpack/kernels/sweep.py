"""Sweep: what the cases of one check share while it runs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from math import prod
from typing import Any

from ..errors import InputError, TooLargeError
from ..failures.shrinking import Shapes
from ..languages import prepare
from ..languages.base import Source
from ..layouts.planning import Plan, plan
from ..layouts.shapes import Shape
from ..storage import FLOAT32
from .arguments import Check, as_defines
from .coverage import Coverage
from .engines import prelude_of
from .executors import Executor
from .inputs import InputMaker
from .inspection import Inspector
from .runs import Run
from .user_functions import call_users, taken_by
from .views import in_style

MAX_ELEMENTS = 1 << 27


class Sweep:
    def __init__(self, check: Check, executor: Executor) -> None:
        self.check, self.executor, self.coverage = check, executor, Coverage(check)
        self.inspector = Inspector(executor)
        self.layouts = check.inputs | check.outputs
        blocks = {name: layout.blocks for name, layout in self.layouts.items() if layout.blocks}
        self.dtypes = {
            name: FLOAT32 if name in blocks else check.storage.get(name, FLOAT32) for name in self.layouts
        }
        self.untyped_outputs = (
            check.outputs.keys() - check.inputs.keys() - check.storage.keys() - blocks.keys()
        )
        self.maker = InputMaker(
            {name: self.dtypes[name] for name in check.inputs},
            check.values,
            check.seed,
            {name: form for name, form in blocks.items() if name in check.inputs},
        )
        self.rounds_at_jumps: dict[str, bool] = {}  # by parameters
        self._prepare = cache(prepare)  # for this check alone, as files may change before the next

    def named(self, shapes: Shapes) -> dict[str, Shape]:
        return dict(zip(self.check.inputs, shapes, strict=True))

    def extent(self, name: str, shape: Shape) -> tuple[Any, Any]:
        given = self.check.extents.get(name, (None, None))
        extent = call_users(f"extents= of {name}", given, {}, shape) if callable(given) else given
        if not isinstance(extent, tuple | list) or len(extent) != 2:
            raise InputError(
                f"extents= of {name} is (width, height), of which one may be None; got {extent!r:.80}."
            )
        return extent[0], extent[1]

    def plan(self, name: str, shape: Shape, extent: tuple[Any, Any], limit: int, style: str) -> Plan:
        if prod(shape) > MAX_ELEMENTS:
            raise TooLargeError(
                f"Shape {shape} of {name} has {prod(shape):,} elements, and the limit is {MAX_ELEMENTS:,}.",
                "Use smaller shapes=.",
            )
        layout = in_style(self.layouts[name], shape, style, list(self.layouts).index(name))
        planned = plan(
            shape,
            layout,
            storage=self.dtypes[name],
            max_texture_size=limit,
            width=extent[0],
            height=extent[1],
        )
        self.executor.require_room(planned)
        return planned

    def run_for(self, inputs: dict[str, Plan], outputs: dict[str, Plan], params: Mapping[str, Any]) -> Run:
        check = self.check
        run = Run(
            None,
            inputs,
            outputs,
            params,
            max_workgroups=check.max_workgroups,
            poison_padding=check.poison_padding,
            outside=check.outside,
            subgroup_sizes=check.subgroup_sizes,
            has_storage=bool(check.storage),
        )
        if not self.executor.runs_shaders:
            return run
        given = self._with_shader(run)
        if given.facts.is_compute or not any(each.is_buffer for each in (inputs | outputs).values()):
            return given
        # A fragment shader samples a buffer as a texture, so its uniforms need that texture's extent.
        return replace(self._with_shader(run.in_textures()), inputs=inputs, outputs=outputs)

    def _with_shader(self, run: Run) -> Run:
        check, inputs, outputs, params = self.check, run.inputs, run.outputs, run.params

        def value_of(name: str, given: Any) -> Any:
            if not callable(given):
                return given
            return call_users(name, given, inputs, *outputs.values(), **taken_by(given, params))

        source = Source(
            value_of("source", check.source),
            check.dialect,
            as_defines(value_of("defines=", check.defines)),
            check.include_dirs,
            check.entry_point,
            prelude_of(check.dialect, inputs, outputs),
        )
        return replace(run, module=self._prepare(source)).with_values(
            value_of("uniforms=", check.uniforms),
            value_of("workgroups=", check.workgroups),
            value_of("constants=", check.constants),
        )
