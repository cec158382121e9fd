# The public names. Type checkers and the manual read this file, and so does lazy-loader at run time.

from . import image, reference, tflite_gl
from .debug.checking import assert_packed, check, show
from .debug.identification import identify
from .debug.inference.inferring import infer_layout
from .debug.report import Report
from .device import Device
from .dumps.loading import load_dump
from .errors import DeviceError, TexpackError
from .kernels.checking import assert_kernel, check_kernel, check_op, check_packer
from .kernels.shapes import edge_shapes
from .layouts.layout import Layout
from .layouts.planning import Plan, plan
from .layouts.registry import layout, layout_names, register_blocks, register_layout
from .layouts.slots import Slot
from .ort import (
    create_array_from_texture,
    create_ascending_array,
    create_texture_from_array,
    generate_array_for_unpacked_texture,
    generate_expected,
    get_expected_element_count,
)
from .reference.samples import ascending
from .replaying import replay
from .tensor import TextureTensor, from_rgba8, from_texels, pack, unpack, wrap
from .tracing.trace import load_trace
from .views.view import View

__version__: str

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
    "assert_kernel",
    "assert_packed",
    "check",
    "check_kernel",
    "check_op",
    "check_packer",
    "create_array_from_texture",
    "create_ascending_array",
    "create_texture_from_array",
    "edge_shapes",
    "from_rgba8",
    "from_texels",
    "generate_array_for_unpacked_texture",
    "generate_expected",
    "get_expected_element_count",
    "identify",
    "image",
    "infer_layout",
    "layout",
    "layout_names",
    "load_dump",
    "load_trace",
    "pack",
    "plan",
    "reference",
    "register_blocks",
    "register_layout",
    "replay",
    "show",
    "tflite_gl",
    "unpack",
    "wrap",
]
