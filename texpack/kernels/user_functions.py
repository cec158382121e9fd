"""Calls the user's Python functions, above all the reference."""

from __future__ import annotations

import inspect
import io
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TextIO

import numpy as np

from ..errors import InputError
from ..judging.answers import Tensors
from ..storage import FLOAT16, FLOAT32, as_array


def call_users(
    what: str, function: Callable[..., Any], named: Mapping[str, Any], *more: Any, **params: Any
) -> Any:
    """Its failure is the user's mistake, and no verdict on the kernel."""
    try:
        return function(*named.values(), *more, **params)
    except Exception as error:
        shapes = ", ".join(
            f"{name}={value.shape}" for name, value in named.items() if hasattr(value, "shape")
        )
        where = f" for {shapes}" if shapes else ""
        cause = error.with_traceback(error.__traceback__ and error.__traceback__.tb_next)
        has_integers = any(
            isinstance(each, np.ndarray) and each.dtype.kind in "iu" for each in named.values()
        )
        hint = "Make indices with values=." * (isinstance(error, IndexError) and has_integers)
        raise InputError(
            f"{what} raised {type(error).__name__}{where}: {str(error)[:500].rstrip('.')}.", hint
        ) from cause


def taken_by(function: Callable[..., Any], params: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the parameters that the function names."""
    try:
        own = inspect.signature(function).parameters if params else {}
    except (TypeError, ValueError):  # Some built-in functions have no signature.
        return {}
    takes_all = any(each.kind is each.VAR_KEYWORD for each in own.values())
    return {name: value for name, value in params.items() if takes_all or name in own}


class Reference:
    def __init__(
        self, function: Callable[..., Any], inputs: list[str], outputs: list[str], params: Mapping[str, Any]
    ) -> None:
        self.function, self.outputs, self._params = function, outputs, taken_by(function, params)
        self._order = inputs
        # Where it names its parameters after the inputs, its order counts.
        with suppress(TypeError, ValueError):
            own = list(inspect.signature(function).parameters)[: len(inputs)]
            self._order = own if sorted(own) == sorted(inputs) else inputs

    def __call__(self, inputs: Tensors, log: TextIO | None = None) -> Tensors:
        """A shader computes in float32, whatever its textures hold, and so does the reference."""
        copies = {
            name: np.array(inputs[name], FLOAT32 if inputs[name].dtype == FLOAT16 else None)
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
