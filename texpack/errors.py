"""Every refusal is a TexpackError, and also the built-in exception that Python users expect."""

import re


def printable(text: str) -> str:
    """With control characters spelled out: text from a user's file or program must not steer the terminal."""
    return re.sub(
        r"[^\n\t -~\xa0]",
        lambda found: found[0] if found[0].isprintable() else ascii(found[0])[1:-1],
        text.replace("\r\n", "\n"),
    )


class TexpackError(Exception):
    """The base of every error that texpack raises."""

    def __str__(self) -> str:
        return printable(super().__str__())


class InputError(TexpackError, ValueError):
    """An argument has a value that cannot be used."""


class InputTypeError(InputError, TypeError):
    """An argument has a type that cannot be used."""


class OutOfRangeError(TexpackError, IndexError):
    """An index does not address the tensor or the texture."""


class InvalidIndexError(TexpackError, IndexError, TypeError):
    """An index is not one of numpy's basic kinds."""


class RankError(InputError):
    """A layout has no rule for this number of axes."""


class TooLargeError(InputError):
    """A tensor does not fit in a texture of the allowed size."""


class DeviceLimitError(TooLargeError):
    """A valid plan is more than this device can hold."""


class CompileError(InputError):
    """The driver rejected a user's shader."""


class Unsupported(TexpackError):
    """The target of a conformance run declines a case, which is then skipped."""


class MissingFileError(InputError, FileNotFoundError):
    """A file to read does not exist."""


class MismatchError(TexpackError, AssertionError):
    """A check failed."""

    def __init__(self, report: object) -> None:
        super().__init__(str(report))
        self.report = report


class DeviceError(TexpackError, RuntimeError):
    """There is no usable device, or the driver failed."""


class ReleasedError(TexpackError, RuntimeError, ValueError):
    """A tensor or a device was used after its release."""
