"""Every refusal is a TexpackError, and also the built-in exception that Python users expect."""

import re
from collections.abc import Sequence
from typing import TypeVar


def printable(text: str) -> str:
    """With control characters spelled out: text from a user's file or program must not steer the terminal."""
    return re.sub(
        r"[^\n\t -~\xa0]",
        lambda found: found[0] if found[0].isprintable() else ascii(found[0])[1:-1],
        text.replace("\r\n", "\n"),
    )


class TexpackError(Exception):
    """The base of every error that texpack raises.

    Args:
        problem: What is wrong.
        hint: What to do about it, if anything. The message is the problem and then the hint.
        option: The keyword, or the flag without its dashes, that is at fault or that would help.

    >>> try:
    ...     tp.plan((40, 40), max_texture_size=16)
    ... except tp.TexpackError as error:
    ...     print(error.option, "-", error.hint)
    max_texture_size - Raise max_texture_size to at least 20 or split the tensor.
    """

    def __init__(self, problem: object = "", hint: str = "", *, option: str | None = None) -> None:
        super().__init__(_joined(str(problem), hint))
        self.problem, self.hint, self.option = str(problem), hint, option

    def __str__(self) -> str:
        return printable(super().__str__())


_Error = TypeVar("_Error", bound=TexpackError)


def amended(error: _Error, before: str = "", hint: str = "", option: str | None = None) -> _Error:
    """The same error, with words before its problem or a further hint."""
    error.problem, error.hint = before + error.problem, f"{error.hint} {hint}".strip()
    error.args, error.option = (_joined(error.problem, error.hint),), option or error.option
    return error


def _joined(problem: str, hint: str) -> str:
    if not hint:
        return problem
    return f"{problem}\n{hint}" if "\n" in problem else f"{problem} {hint}"


class InputError(TexpackError, ValueError):
    """An argument has a value that cannot be used."""


class InputTypeError(InputError, TypeError):
    """An argument has a type that cannot be used."""


class OutOfRangeError(TexpackError, IndexError):
    """An index does not address the tensor or the texture."""


class InvalidIndexError(TexpackError, IndexError, TypeError):
    """An index is not one of numpy's basic kinds."""


class PatternError(InputError):
    """A layout's pattern cannot be parsed, or is past the limits of a pattern."""


class DumpSizeError(InputError):
    """A dump does not have the size or the shape that its plan needs."""


class InexactError(InputError):
    """A type cannot hold a value exactly."""


class UnsuitableShapeError(InputError):
    """A layout cannot hold a tensor of this shape. Another shape may suit it."""


class RankError(UnsuitableShapeError):
    """A layout has no rule for this number of axes."""


class TooLargeError(UnsuitableShapeError):
    """A tensor does not fit in a texture of the allowed size."""


class DeviceLimitError(TooLargeError):
    """A valid plan is more than this device can hold."""


class CompileError(InputError):
    """The driver rejected a user's shader. `complaints` holds a line and a message for each fault."""

    def __init__(self, problem: str, hint: str = "", complaints: Sequence[tuple[int, str]] = ()) -> None:
        super().__init__(problem, hint)
        self.complaints = complaints


class Unsupported(TexpackError):
    """The target of a conformance run declines a case, which is then skipped."""


class SkippedCase(TexpackError):
    """The reference, a layout or the device does not take one case of a sweep. `reason` is its own error."""

    def __init__(self, reason: TexpackError) -> None:
        super().__init__(reason.problem)
        self.reason = reason


class CannotJudge(TexpackError):
    """There is nothing to compare a result with, so it is neither right nor wrong."""


class CannotCheck(TexpackError):
    """The checker cannot execute a shader. The problem names what it lacks."""


class MissingFileError(InputError, FileNotFoundError):
    """A file to read does not exist."""


class MismatchError(TexpackError, AssertionError):
    """A check failed."""

    def __init__(self, report: object) -> None:
        super().__init__(str(report))
        self.report = report


class DeviceError(TexpackError, RuntimeError):
    """There is no usable device, or the driver failed. It has the fields of a TexpackError.

    >>> try:
    ...     tp.Device(name="no such GPU")
    ... except tp.DeviceError:
    ...     print("not here")
    not here
    """


class UnsuitableDeviceError(DeviceError, Unsupported):
    """The device lacks something that the call needs, such as compute shaders."""


class DeviceLostError(DeviceError):
    """The device is gone, as when a browser closes. No later call can succeed."""


class ReleasedError(TexpackError, RuntimeError, ValueError):
    """A tensor or a device was used after its release."""
