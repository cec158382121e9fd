"""Says how the recipes behind two tensors of one frame differ."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from .._support.vocabulary import plural
from ..storage import as_array
from .geometry import Size
from .identification import identify
from .matches import Match
from .options import ConverterOptions, Settings
from .recipes import Choices

_OWNERS = {"opencv": "OpenCV's", "pillow": "Pillow's", "mnn": "MNN's", "unity": "Unity's"}
_OWNERS |= {"mediapipe": "MediaPipe's GL", "mediapipe_cpu": "MediaPipe's CPU"}
_TRANSFERS = {
    "none": "keeps the sRGB curve",
    "srgb_to_linear": "turns sRGB into linear light",
    "linear_to_srgb": "turns linear light into sRGB",
    "linear_light": "resizes in linear light",
}
_ALPHAS = {
    "straight": "leaves alpha alone",
    "premultiply": "premultiplies alpha",
    "unpremultiply": "divides by alpha",
    "weighted": "weighs the filter by alpha",
}
_SAME_LEVELS = 0.5


@dataclass(frozen=True, repr=False)
class Difference:
    """True if both recipes were found, and are the same. It prints as one sentence.

    Attributes:
        training, device: The Match for each tensor.
        aspects: What each of the two does, for each way in which they differ.

    >>> photo = np.random.default_rng(0).integers(0, 256, (24, 32, 3), np.uint8)
    >>> tp.image.compare(photo, photo, photo[..., ::-1]).aspects
    {'format': ('gives RGB', 'gives BGR')}
    """

    training: Match
    device: Match
    aspects: dict[str, tuple[str, str]]

    @property
    def ok(self) -> bool:
        return self.training.ok and self.device.ok and not self.aspects

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        sides = {"training": self.training, "device": self.device}
        if unknown := [f"For the {side} tensor: {match}" for side, match in sides.items() if not match]:
            return "\n".join(["The recipes cannot be compared.", *unknown])
        if not self.aspects:
            return "Both tensors come from the same recipe."
        first, second = (_listed(each) for each in zip(*self.aspects.values(), strict=True))
        return f"Training {first}, while the device {second}."


def compare(
    frame: Any,
    training: Any,
    device: Any,
    source_format: str | None = None,
    source_size: Size | None = None,
    *,
    stride: int = 0,
) -> Difference:
    """Identify two tensors of one frame, and say how their recipes differ.

    Args:
        frame, source_format, source_size, stride: As for `identify`.
        training, device: What each side's preprocessing made of the frame.

    >>> photo = np.random.default_rng(0).integers(0, 256, (24, 32, 3), np.uint8)
    >>> compare(photo, photo / 255, photo[..., ::-1] / 255)
    Training gives RGB, while the device gives BGR.
    """
    first, second = (
        identify(frame, each, source_format, source_size, stride=stride) for each in (training, device)
    )
    if first.options is None or second.options is None:
        return Difference(first, second, {})
    # Where several recipes fit, only a difference that all of them have is certain.
    pairs = product([first.options, *first.alternatives], [second.options, *second.alternatives])
    aspects = min((_differing(*pair) for pair in pairs), key=len)
    if not aspects and (first.outliers or second.outliers):  # A match allows some, but the two must agree.
        levels = first.error + second.error + 2 * _SAME_LEVELS
        one, other = (as_array(each).astype(np.float64) for each in (training, device))
        if (
            one.shape != other.shape
            or (abs(one - other) > levels * np.max(np.abs(first.options["scale"]))).any()
        ):
            aspects = {"pixels": (_departure(first), _departure(second))}
    return Difference(first, second, aspects)


def _departure(match: Match) -> str:
    if not match.outliers:
        return "follows the common recipe throughout"
    return f"departs from the common recipe in {plural(match.outliers, 'pixel')}"


def _listed(phrases: tuple[str, ...]) -> str:
    return " and ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))


def _differing(first: Choices, second: Choices) -> dict[str, tuple[str, str]]:
    one, other = _aspects(first), _aspects(second)
    differing = {name: (one[name], other[name]) for name in one if name in other and one[name] != other[name]}
    if _normalise_alike(first, second):
        differing.pop("normalisation", None)
    return differing


def _normalise_alike(first: Choices, second: Choices) -> bool:
    """Whether two recipes have the same mean and scale, up to rounding.

    Channels are matched by colour, not by position.
    """
    ends = []
    for options in (first, second):
        mean, scale = (np.resize(options[name], 3) for name in ("mean", "scale"))
        ends.append(((np.array([[0], [255]]) - mean) * scale)[:, :: -1 if "BGR" in options["format"] else 1])
    return bool((abs(ends[0] - ends[1]) <= _SAME_LEVELS * abs(ends[0][1] - ends[0][0]) / 255).all())


def _aspects(options: Choices) -> dict[str, str]:
    convention, get = Settings(ConverterOptions(**options)).convention, options.get
    is_wide = convention.antialias and convention.filter != "nearest"
    filter = f"{_OWNERS[options['convention']]} {'antialiased ' if is_wide else ''}{convention.filter} filter"
    details = [
        f"{name}={options[name]!r}" for name in ("grid", "rounding", "first_axis", "bars") if name in options
    ]
    turns = [
        f"{verb} {get(name)}" for name, verb in (("rotate", "turns it by"), ("flip", "flips it")) if get(name)
    ]
    aspects = {
        "source": f"reads the frame as {options['source_format']}",
        "stride": f"steps {get('stride')} bytes from row to row"
        if get("stride")
        else "takes the rows as unpadded",
        "framing": _framing(options),
        "turn": " and ".join(turns).replace("horizontal", "horizontally").replace("vertical", "vertically")
        or "keeps it upright",
        "size": "makes it {}x{}".format(*options["size"]),
        "filter": f"resizes with {filter}" + (f" ({', '.join(details)})" if details else ""),
        "transfer": _TRANSFERS[convention.transfer],
        "alpha": _ALPHAS[convention.alpha],
        "format": f"gives {options['format']}",
        "normalisation": f"normalises with mean {options['mean']} and scale {options['scale']}",
        "order": f"stores it as {'N' if get('batch') else ''}{get('order', 'HWC')}",
        "dtype": f"uses {options['dtype']}",
    }
    if options["source_format"] in ("NV21", "NV12", "I420") and options["format"] != "GRAY":
        aspects["yuv"] = f"decodes YUV as {convention.yuv_matrix} in {convention.yuv_range} range"
    return aspects


def _framing(options: Choices) -> str:
    if "crop" in options:
        return "crops {2}x{3} pixels at ({0}, {1})".format(*options["crop"])
    if "short_side" in options:
        return f"resizes the short side to {options['short_side']} before it crops the centre"
    if options.get("fit") == "fit":
        return f"letterboxes with padding {options['padding']}" if "padding" in options else "letterboxes"
    return "cuts the sides to fill the tensor" if "fit" in options else "stretches the whole frame"
