"""WgpuBackend: the Runner. Without its extra or a driver, opening it says what to install."""

from __future__ import annotations

import os
import re
import tempfile
from typing import Any

from ...errors import CompileError, DeviceError, UnsuitableDeviceError
from ...languages.wgsl.reflection import WgslInterface
from ...languages.wgsl.rewrites import with_zeroed_workgroups
from ...languages.wgsl.text import WgslText
from ..base import CompiledShader, Feature, Info, Request, Runner, Stage, chosen_by
from ..vulkan.backend import DRIVER_HINT

# Those that browsers have too. wgpu's own would let it run what they reject.
_FEATURES = ("shader-f16", "subgroup", "subgroups", "texture-adapter-specific-format-features")
_MARKED_LINE = re.compile(r"^ *(\d+) │.*\n +│[ │╭╰─]*\^+(.*)", re.MULTILINE)


class WgpuBackend(Runner):
    def __init__(self, request: Request) -> None:
        os.environ.setdefault("XDG_RUNTIME_DIR", tempfile.gettempdir())  # Mesa complains without it.
        try:
            import wgpu
            from wgpu.backends.wgpu_native.extras import set_instance_extras
        except ImportError as error:
            raise DeviceError(
                f"WGSL needs the package {error.name}.", 'Run: pip install "texpack[wgsl]"'
            ) from None
        set_instance_extras(backends=["Primary"])  # Its OpenGL back end lacks too much of WGSL.
        adapters = wgpu.gpu.enumerate_adapters_sync()
        if not adapters:
            raise DeviceError("wgpu finds no Vulkan, Metal or Direct3D driver.", DRIVER_HINT)
        names = [f"{each.info['device']} on wgpu" for each in adapters]
        number = chosen_by(request, names, "wgpu")
        adapter, self._refusal = adapters[number], wgpu.GPUError
        features, limits = [each for each in _FEATURES if each in adapter.features], adapter.limits
        self._device = adapter.request_device_sync(required_features=features, required_limits=limits)
        self.info = Info(
            "wgpu",
            names[number],
            f"wgpu {wgpu.__version__}, {adapter.info['backend_type']}",
            limits["max-texture-dimension-2d"],
            limits["max-texture-array-layers"],
            limits["max-texture-dimension-3d"],
            request,
            frozenset([Feature.COMPUTE]),
            (limits["max-compute-workgroups-per-dimension"],) * 3,
        )

    def compile(self, source: str, stage: Stage) -> CompiledShader:
        from .programs import WgpuProgram

        text, features = WgslText(source), " ".join(self._device.features)
        uses = {
            "f16": "f16" in text.words,
            "subgroup": any(re.match("subgroup[A-Z]", word) for word in text.words),
        }
        if lacking := [name for name, is_used in uses.items() if is_used and name not in features]:
            raise UnsuitableDeviceError(
                f"The shader needs {lacking[0]} support, which {self.info.renderer} lacks."
            )
        try:
            shader = self._device.create_shader_module(code=source)
            if "workgroup" in text.words:
                shader = self._device.create_shader_module(code=with_zeroed_workgroups(text))
        except self._refusal as error:
            raise self._rejection(error) from None
        return WgpuProgram(self._device, self.info, shader, WgslInterface(source))

    def _rejection(self, error: Any) -> CompileError:
        """wgpu-py gives only a log. If its form changes, the whole log is shown."""
        log = str(error.message)
        headline = re.search(r"(?:parsing|validation) error: (.+)", log)
        notes = re.findall(r"^ *= (?!note)(.+)", log, re.MULTILINE)
        message = "; ".join([headline[1], *notes[-1:]]) if headline else log.strip()
        # The last mark is the innermost.
        lines = [found[1] for found in _MARKED_LINE.finditer(log)] or re.findall(r"┌─ \S*:(\d+):\d+", log)
        return CompileError(log.strip(), complaints=[(int(line), message) for line in lines[-1:]])


def open_backend(request: Request) -> WgpuBackend:
    return WgpuBackend(request)
