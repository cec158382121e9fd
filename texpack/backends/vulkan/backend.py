"""VulkanBackend: the Runner. Without its extra or its loader, opening it says what to install."""

from __future__ import annotations

import os
import re
import tempfile

from ...errors import DeviceError, UnsuitableDeviceError
from ...languages.spirv import tools
from ...languages.spirv.assembly import Assembly
from ...languages.spirv.reflection import SpirvInterface
from ..base import CompiledShader, Request, Runner, Stage
from .capabilities import without_lacking_float_controls

DRIVER_HINT = "On Debian or Ubuntu run: sudo apt-get install libvulkan1 mesa-vulkan-drivers"


class VulkanBackend(Runner):
    def __init__(self, request: Request) -> None:
        tools.require_tools()
        os.environ.setdefault("XDG_RUNTIME_DIR", tempfile.gettempdir())  # Mesa complains without it.
        try:
            from .session import NoDriver, Session
        except ImportError as error:
            hint = 'Run: pip install "texpack[vulkan]"'
            raise DeviceError(f"Vulkan shaders need the package {error.name}.", hint) from None
        except OSError:
            raise DeviceError("There is no Vulkan loader.", DRIVER_HINT) from None
        try:
            self._session = Session(request)
        except NoDriver:
            raise DeviceError("There is no driver for Vulkan 1.1 or later.", DRIVER_HINT) from None
        self.info = self._session.info

    def compile(self, source: str, stage: Stage) -> CompiledShader:
        from .programs import VulkanProgram

        session = self._session
        disassembly, dropped = without_lacking_float_controls(source, session.features)
        if (
            not self.info.is_hardware
        ):  # lavapipe obeys this hint, and then compiles some shaders for many minutes.
            disassembly = re.sub(
                r"^(OpLoopMerge \S+ \S+) Unroll$", r"\1 None", disassembly, flags=re.MULTILINE
            )
        binary = tools.assemble(disassembly)
        tools.validate(binary, session.version, "scalarBlockLayout" in session.features)
        module = SpirvInterface(Assembly.of(disassembly))
        if lacking := [
            each for each in module.capabilities if each.removesuffix("KHR") not in session.capabilities
        ]:
            raise UnsuitableDeviceError(
                f"The shader needs the capability {' and '.join(lacking)}, "
                f"which texpack cannot switch on for {self.info.renderer}."
            )
        remarks = [f"The shader ran without {mode}, which this device lacks." for mode in dropped]
        return VulkanProgram(session, binary, module, remarks)


def open_backend(request: Request) -> VulkanBackend:
    return VulkanBackend(request)
