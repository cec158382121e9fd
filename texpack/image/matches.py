"""Match: what `identify` found, in words and as a picture."""

from __future__ import annotations

import base64
import html
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from .._support.files import write_atomically
from ..errors import InputError
from ..storage import Array
from ..views.png import signed_png
from .normalisation import LevelFit
from .recipes import Choices, Recipe

_PANEL_PIXELS, _CAPTION_PIXELS, _GAP = 256, 18, 6


@dataclass(frozen=True, repr=False)
class Match:
    """True if settings were found. `options` are a Converter's, and reproduce the tensor.

    Attributes:
        options: A Converter's keywords, or None.
        error: How near they come, in levels.
        outliers: The pixels that they do not give.
        alternatives: Other settings that fit as well.
        nearest: The keywords that come nearest, whether they fit or not. None if the data cannot tell.

    >>> tp.image.identify(np.zeros((8, 8, 3), np.uint8), np.ones((4, 4, 3))).ok
    False
    """

    options: Choices | None
    error: float  # the largest, in levels, leaving out `outliers`
    outliers: int = 0  # pixels, as where a tie between two nearest pixels fell the other way
    alternatives: list[Choices] = field(default_factory=list)  # that fit as well
    remark: str = ""
    nearest: Choices | None = None
    draw: Callable[[], bytes] | None = field(default=None, compare=False)

    @property
    def ok(self) -> bool:
        return self.options is not None

    def __bool__(self) -> bool:
        return self.ok

    def save_png(self, path: str | os.PathLike[str]) -> None:
        """Write the tensor, the nearest recipe's result and their difference, side by side.

        Args:
            path: The file.
        """
        if self.draw is None:
            raise InputError(f"There is nothing to draw. {self.remark}")
        write_atomically(Path(path), self.draw())

    def __repr__(self) -> str:
        if self.options is None:
            hint = "\nsave_png(path), or --png, shows where they differ." if self.draw else ""
            return f"Nothing fits. {self.remark}{hint}"
        outliers = f", but for {self.outliers} pixels" if self.outliers else ""
        lines = [
            f"These settings give the tensor to within {self.error:.2f} levels{outliers}:",
            f"  {spell(self.options)}",
        ]
        for other in self.alternatives:
            differing = {
                name: other.get(name)
                for name in {**self.options, **other}
                if other.get(name) != self.options.get(name)
            }
            lines.append(f"Or with {spell(differing)}")
        return "\n".join([*lines, *filter(None, [self.remark])])

    def _repr_html_(self) -> str:
        page = f"<pre>{html.escape(repr(self))}</pre>"
        if self.ok or self.draw is None:
            return page
        picture = base64.b64encode(self.draw()).decode()
        return f'{page}<img alt="The difference" src="data:image/png;base64,{picture}">'


def spell(options: Choices) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in options.items())


def picture_of(recipe: Recipe, fit: LevelFit) -> bytes:
    from PIL import Image, ImageDraw

    height, width, _ = recipe.pixels.shape
    y, x = np.divmod(np.arange(height * width), width)
    ours = recipe.levels(x, y, fit.options.get("padding", 0)).reshape(height, width, -1)
    theirs = recipe.pixels / fit.options["scale"] + np.asarray(fit.options["mean"])
    errors = abs(theirs - ours).max(axis=2)
    shade = 255 * (1 - np.sqrt(errors / max(errors.max(), 1)))
    order = slice(2, None, -1) if recipe.options["format"].startswith("BGR") else slice(3)
    panels: dict[str, Array] = {
        "the tensor": theirs[..., order],
        "the nearest recipe": ours[..., order],
        f"difference, up to {errors.max():.3g} levels": np.dstack([np.full_like(shade, 255), shade, shade]),
    }
    zoom = max(_PANEL_PIXELS // width, 1)
    step = max(zoom * width, _PANEL_PIXELS) + _GAP
    sheet = Image.new("RGB", (len(panels) * step + _GAP, zoom * height + _CAPTION_PIXELS + _GAP), "#eee")
    for number, (caption, levels) in enumerate(panels.items()):
        rgb = np.broadcast_to(levels, (height, width, 3)).round().clip(0, 255).astype(np.uint8)
        sheet.paste(
            Image.fromarray(rgb.repeat(zoom, 0).repeat(zoom, 1)), (_GAP + number * step, _CAPTION_PIXELS)
        )
        ImageDraw.Draw(sheet).text((_GAP + number * step, 3), caption, "black")
    return signed_png(sheet)
