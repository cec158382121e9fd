"""Pack, read back and check tensors stored in GPU textures. Importing it opens no GL context."""

from . import reference
from .debug.checking import assert_packed, check, show
from .debug.identification import identify
from .debug.report import Report
from .dumps.loading import load_dump
from .errors import DeviceError, TexpackError
from .gl.device import Device
from .layouts.model import Layout
from .layouts.planning import Plan, Slot, plan
from .layouts.registry import layout, layout_names, register_layout
from .ort import (
    create_array_from_texture,
    create_ascending_array,
    create_texture_from_array,
    generate_array_for_unpacked_texture,
    generate_expected,
    get_expected_element_count,
)
from .reference.samples import ascending
from .tensor import TextureTensor
from .uploads import from_rgba8, from_texels, pack, unpack, wrap
from .views.view import View

__version__ = "0.1.0"

__all__ = [
    "Device",
    "DeviceError",
    "Layout",
    "Plan",
    "Report",
    "Slot",
    "TexpackError",
    "TextureTensor",
    "View",
    "ascending",
    "assert_packed",
    "check",
    "create_array_from_texture",
    "create_ascending_array",
    "create_texture_from_array",
    "from_rgba8",
    "from_texels",
    "generate_array_for_unpacked_texture",
    "generate_expected",
    "get_expected_element_count",
    "identify",
    "layout",
    "layout_names",
    "load_dump",
    "pack",
    "plan",
    "reference",
    "register_layout",
    "show",
    "unpack",
    "wrap",
]
