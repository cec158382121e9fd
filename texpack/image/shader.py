"""The passes that convert a frame: their shaders in glsl/image, their uniforms and their textures."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..layouts.shapes import ceil_div
from ..shaders import files
from ..shaders.files import Dialect
from ..shaders.programs import TYPE_PREFIXES
from ..storage import FLOAT16, FLOAT32, Array, DType
from . import colours
from .colours import GREEN_BITS, HUE_RANGES, PACKED_SOURCES
from .cpu import TRUNCATION_SLACK, hard_edge_slack, integer_range
from .filters import Taps
from .frames import SourceFrame
from .geometry import TIE, Placement, Resize, Size, uses_tables, whole
from .options import Settings

# From here on, a program of its own for each set of options soon pays for its compile.
_CONSTANTS_FROM_PIXELS = 1 << 14
ROWS = "rows"  # the first pass's result, as the second calls it


class ConversionPass(NamedTuple):
    texts: tuple[str, str]  # the vertex shader and the fragment shader
    uniforms: dict[str, Any]
    geometry: dict[str, Any]  # which the vertex shader hands on
    planes: dict[str, Any]
    size: Size
    dtype: DType


class _ShaderKey(NamedTuple):
    """The properties of a frame that select a shader variant."""

    file: str
    format: str
    texel_type: str
    alpha: str
    is_resize: bool
    packed_lanes: int = 0


class Passes:
    """Builds the passes for each frame.

    Without `has_vertex_stage`, the geometry goes straight to the fragment shader.
    """

    def __init__(
        self, settings: Settings, is_for_one_frame: bool, dialect: Dialect, has_vertex_stage: bool
    ) -> None:
        self.settings, self._is_for_one_frame = settings, is_for_one_frame
        self._dialect, self._has_vertex_stage = dialect, has_vertex_stage
        self._programs: dict[_ShaderKey, tuple[tuple[str, str], dict[str, Any]]] = {}

    def of(self, frame: SourceFrame, placement: Placement) -> list[ConversionPass]:
        alpha, resize = self.settings.alpha_for(frame.format, placement), placement.resize
        variant = _ShaderKey("convert", frame.format, frame.texel_type, alpha, resize is not None)
        geometry = {
            "transform": (placement.table or resize or placement).matrix.T,
            "bounds": placement.bounds,
            "window": placement.window or whole(placement.size),
            "edges": (
                placement.window is not None,
                hard_edge_slack(placement),
                resize.is_transposed if resize else bool(placement.table),
            ),
        }
        planes, size = {"pixels": frame.pixels, "chroma": frame.chroma}, placement.size
        if resize is None:
            planes["table"] = _table_plane(placement)
            return [
                ConversionPass(*self._program(variant, size), geometry, planes, size, self.settings.dtype)
            ]
        top = int(resize.rows.first.min())
        height = min(int(resize.rows.first.max()) + resize.rows.weights.shape[1], resize.picture[1]) - top
        geometry["transform"] = (resize.matrix @ [[1, 0, 0], [0, 1, top], [0, 0, 1]]).T
        across, down = resize.columns, resize.rows._replace(first=resize.rows.first - top)
        dtype: DType = FLOAT32
        first = variant._replace(file="rows")
        if self._can_go_by_words(frame, resize, alpha):
            variant = variant._replace(packed_lanes=frame.pixels.shape[2])
            first, planes = variant._replace(file="rows_of_words"), {"words": _words(frame.pixels)}
            across, down = _in_whole_groups(across, int(resize.matrix[0, 2])), _in_whole_groups(down, 0)
            height, dtype = ceil_div(height, 4), np.dtype(np.uint32)
        between = (len(across.first), height)
        planes["weights"], last_planes = _weights_plane(across), {"weights": _weights_plane(down)}
        return [
            ConversionPass(*self._program(first, size), geometry, planes, between, dtype),
            ConversionPass(
                *self._program(variant, size),
                geometry | {"bounds": whole(between)},
                last_planes,
                size,
                self.settings.dtype,
            ),
        ]

    def _can_go_by_words(self, frame: SourceFrame, resize: Resize, alpha: str) -> bool:
        """Whether the fast path applies: Pillow's resize of an RGB array, horizontal pass first."""
        is_rgb_array = not frame.is_on_gpu and frame.pixels.shape[2] >= 3
        needs_alpha = PACKED_SOURCES.get(frame.format) == 4 and (
            alpha != "straight" or "A" in self.settings.format
        )
        is_along_rows = bool(resize.matrix[0, 0] == 1)
        return (
            is_rgb_array
            and not needs_alpha
            and is_along_rows
            and self.settings.rounds_between
            and self._has_vertex_stage
        )

    def _program(self, variant: _ShaderKey, size: Size) -> tuple[tuple[str, str], dict[str, Any]]:
        if variant not in self._programs:
            text, values = self._text(variant), _options(variant.format, self.settings)
            if not self._is_for_one_frame and size[0] * size[1] >= _CONSTANTS_FROM_PIXELS:
                text, values = files.with_constants(text, values), {}
            self._programs[variant] = (files.compose("image/convert.vert", self._dialect), text), values
        return self._programs[variant]

    def _text(self, variant: _ShaderKey) -> str:
        settings, convention, texel_type = self.settings, self.settings.convention, variant.texel_type
        is_yuv = variant.format not in PACKED_SOURCES and not settings.is_gray(variant.format)
        colour = (
            "HSV"
            if settings.format in HUE_RANGES
            else "TWO_BYTES"
            if settings.format in GREEN_BITS
            else "LINEAR"
        )
        only_reorders, is_bilinear = (
            settings.only_reorders(variant.format),
            settings.is_bilinear(variant.format),
        )
        is_copy = not (is_bilinear or variant.is_resize) and (convention.transfer, variant.alpha) == (
            "none",
            "straight",
        )
        is_whole = is_copy and texel_type in ("f1", "u1")
        return files.compose(
            f"image/{variant.file}.frag",
            self._dialect,
            sampler="usampler2D" if texel_type == "u1" else "sampler2D",
            texels={"f1": "NORMALISED", "u1": "INTEGER"}.get(texel_type, "FLOAT"),
            chroma="NONE" if not is_yuv else "REPLICATED" if variant.is_resize else convention.chroma.upper(),
            has_table=int(uses_tables(convention)),
            is_bilinear=int(is_bilinear),
            border=convention.border.upper() if convention.wrap == "constant" else "NONE",
            rounds=int(not is_whole and (convention.rounding == "early" or not only_reorders)),
            colour="NONE" if only_reorders else colour,
            storage="HALF"
            if settings.dtype == FLOAT16
            else "FLOAT"
            if settings.dtype.kind == "f"
            else "INTEGER",
            vector="uvec4" if settings.dtype == FLOAT16 else f"{TYPE_PREFIXES[settings.dtype.kind]}vec4",
            is_resize=int(variant.is_resize),
            packed_lanes=variant.packed_lanes,
            rounds_between=int(settings.rounds_between),
            snaps=int(is_bilinear and convention.grid == "warp"),
            decodes=int(convention.transfer in ("srgb_to_linear", "linear_light")),
            encodes=int(convention.transfer in ("linear_to_srgb", "linear_light")),
            multiplies=int(variant.alpha in ("premultiply", "weighted")),
            divides=int(variant.alpha in ("unpremultiply", "weighted")),
            per_frame="flat in" if self._has_vertex_stage else "uniform",
            tie=TIE,
            truncation_slack=TRUNCATION_SLACK,
        )


def _table_plane(placement: Placement) -> Array:
    """The table as a texture: columns in row 0 and rows in row 1, each as a low and a high byte."""
    table = placement.table
    plane = np.zeros((2, max(placement.size) if table else 1), "<u2")
    if table:
        plane[0, : len(table.columns)], plane[1, : len(table.rows)] = table.columns, table.rows
    return plane.view(np.uint8).reshape(2, -1, 2)


def _weights_plane(taps: Taps) -> Array:
    """The taps as a texture, in the form that weigh.glsl reads."""
    count, length = taps.weights.shape
    plane = np.zeros((count, 4 + 4 * ceil_div(length, 4)), FLOAT32)
    used = length - (taps.weights[:, ::-1] != 0).argmax(axis=1)
    plane[:, 0], plane[:, 1], plane[:, 4 : 4 + length] = taps.first, (used + 3) // 4, taps.weights
    return plane.reshape(count, -1, 4)


def _words(pixels: Array) -> Array:
    """The frame's own memory, with four pixels to a texel."""
    height, width, lanes = pixels.shape
    padded = np.pad(pixels, [(0, 0), (0, -width % 4), (0, 0)]) if width % 4 else np.ascontiguousarray(pixels)
    return padded.reshape(height, -1).view("<u4").reshape(height, -1, lanes)


def _in_whole_groups(taps: Taps, offset: int) -> Taps:
    """Pad the taps, so that each run's first pixel plus `offset` is a multiple of four."""
    first, weights = taps
    early = (first + offset) % 4
    moved = np.zeros((len(first), weights.shape[1] + 3))
    np.put_along_axis(moved, early[:, None] + np.arange(weights.shape[1]), weights, axis=1)
    return Taps(first - early, moved)


def _options(source_format: str, settings: Settings) -> dict[str, Any]:
    convention, format = settings.convention, settings.format
    yuv, linear = colours.from_yuv(convention), colours.from_rgb(format, convention)
    values: dict[str, Any] = {
        "padding": settings.padding_for(source_format),
        "is_gray": settings.is_gray(source_format),
        "has_alpha": PACKED_SOURCES.get(source_format) == 4,
        "source_is_reversed": source_format in ("BGR", "BGRA", "NV21"),
        "target_is_reversed": format in ("BGR", "BGRA"),
        "from_yuv": yuv.rows,
        "yuv_shift": yuv.shift,
        "black_level": colours.black_level(convention),
        "hues": HUE_RANGES.get(format, 0),
        "divides_exactly": convention.arithmetic == "mnn",
        "green_bits": GREEN_BITS.get(format, 0),
        "mean": settings.mean,
        "scale": settings.scale,
        "truncates": convention.rounding == "truncate",
    }
    if linear:
        values |= {"from_rgb": (linear.rows * 3)[:3], "rgb_shift": linear.shift}
    if settings.dtype.kind != "f":
        values["integer_range"] = np.array(integer_range(settings), np.float32)
    return values
