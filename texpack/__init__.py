"""Pack, read back and check tensors stored in GPU textures. Importing it opens no GL context."""

from . import reference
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

__version__ = "0.1.0"

__all__ = [
    "Device",
    "DeviceError",
    "Layout",
    "Plan",
    "Slot",
    "TexpackError",
    "TextureTensor",
    "ascending",
    "create_array_from_texture",
    "create_ascending_array",
    "create_texture_from_array",
    "from_rgba8",
    "from_texels",
    "generate_array_for_unpacked_texture",
    "generate_expected",
    "get_expected_element_count",
    "layout",
    "layout_names",
    "pack",
    "plan",
    "reference",
    "register_layout",
    "unpack",
    "wrap",
]
