"""Pack, read back and check tensors stored in GPU textures. Importing it opens no GL context.

Names load on first use, so that the pytest plugin costs nothing in projects that do not use texpack.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ._support import fork as _fork  # noqa: F401  It must notice a fork that precedes any use of texpack.

if TYPE_CHECKING:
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
    from .layouts.registry import layout, layout_names, register_layout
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
    "register_layout",
    "replay",
    "show",
    "tflite_gl",
    "unpack",
    "wrap",
]

_PACKAGES = ("image", "reference", "tflite_gl")
_HOMES = {
    "kernels.checking": "assert_kernel check_kernel check_op check_packer",
    "kernels.shapes": "edge_shapes",
    "replaying": "replay",
    "tracing.trace": "load_trace",
    "debug.checking": "assert_packed check show",
    "debug.identification": "identify",
    "debug.inference.inferring": "infer_layout",
    "debug.report": "Report",
    "dumps.loading": "load_dump",
    "errors": "DeviceError TexpackError",
    "device": "Device",
    "layouts.layout": "Layout",
    "layouts.planning": "Plan plan",
    "layouts.slots": "Slot",
    "layouts.registry": "layout layout_names register_layout",
    "ort": "create_array_from_texture create_ascending_array create_texture_from_array "
    "generate_array_for_unpacked_texture generate_expected get_expected_element_count",
    "reference.samples": "ascending",
    "tensor": "TextureTensor from_rgba8 from_texels pack unpack wrap",
    "views.view": "View",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name in _PACKAGES:
            return import_module(f".{name}", __name__)
        for home, names in _HOMES.items():
            if name in names.split():
                return globals().setdefault(name, getattr(import_module(f".{home}", __name__), name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return [*__all__, "__version__"]
