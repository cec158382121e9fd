"""Reference: the user's numpy function, with what can be learnt by calling it again."""

from __future__ import annotations

import inspect
import io
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TextIO

import numpy as np

from ..errors import InputError
from ..storage import FLOAT16, FLOAT32, as_array
from .launch import Tensors, call_users, taken_by


class Reference:
    def __init__(
        self, function: Callable[..., Any], inputs: list[str], outputs: list[str], params: Mapping[str, Any]
    ) -> None:
        self.function, self.outputs, self._params = function, outputs, taken_by(function, params)
        self._order = inputs
        with suppress(
            TypeError, ValueError
        ):  # Where it names its parameters after the inputs, its order counts.
            own = list(inspect.signature(function).parameters)[: len(inputs)]
            self._order = own if sorted(own) == sorted(inputs) else inputs

    def __call__(self, inputs: Tensors, log: TextIO | None = None) -> Tensors:
        """A shader computes in float32, whatever its textures hold, and so does the reference."""
        copies = {
            name: inputs[name].astype(FLOAT32 if inputs[name].dtype == FLOAT16 else inputs[name].dtype)
            for name in self._order
        }
        try:
            with np.errstate(all="ignore", invalid="log" if log else "ignore", call=log or io.StringIO()):
                result = call_users("The reference", self.function, copies, **self._params)
        except InputError as error:
            error.option = "shapes"  # Most often it was not written for these.
            raise
        try:
            return dict(zip(self.outputs, map(as_array, self._parts(result)), strict=True))
        except (KeyError, TypeError, ValueError):
            wanted = (
                "one array of numbers"
                if len(self.outputs) == 1
                else f"a tuple of arrays for {' and '.join(self.outputs)}"
            )
            raise InputError(f"The reference must return {wanted}, but returned {result!r:.200}.") from None

    def tried(self, inputs: Tensors, like: Tensors | None = None) -> Tensors | None:
        """None if it refuses these inputs, or gives other shapes than `like` has."""
        with suppress(InputError):
            result = self(inputs)
            if like is None or all(result[name].shape == like[name].shape for name in like):
                return result
        return None

    def casts_out_of_range(self, inputs: Tensors) -> bool:
        """numpy then gives any integer, and says so only as a floating-point error."""
        self(inputs, log := io.StringIO())
        return "in cast" in log.getvalue()

    def _parts(self, result: Any) -> Any:
        if isinstance(result, Mapping):
            return [result[name] for name in self.outputs]
        if len(self.outputs) > 1 and not isinstance(result, tuple | list):
            raise TypeError
        return result if len(self.outputs) > 1 else [result]
