"""OpenClBackend: the Runner. Without its extra or a driver, opening it says what to install."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ...errors import CompileError, DeviceError, UnsuitableDeviceError
from ...languages.base import Source
from ...languages.opencl import OpenClModule
from ..base import CompiledShader, Feature, Info, Request, Runner, Stage, chosen_by
from .drivers import EXTRA_HINT, NO_OCLGRIND, built, devices, oclgrind_library

_DRIVER_HINT = f"Install your GPU's driver, or PoCL. On x86-64 Linux that comes with the extra. {EXTRA_HINT}"
# What an error mentions, and the extensions of which the device must then have one.
_NEEDS = {
    r"\bhalf\d*\b|_half|_imageh|fp16": ("cl_khr_fp16",),
    r"sub_group": ("cl_khr_subgroups", "cl_intel_subgroups"),
    r"\bdouble\d*\b": ("cl_khr_fp64",),
}


def _name_of(device: Any) -> str:
    import pyopencl as cl

    kind = "software, " if device.type & cl.device_type.CPU else ""
    return f"{device.name.strip()} ({kind}{' '.join(device.platform.version.split()[:4])})"


class OpenClBackend(Runner):
    def __init__(self, request: Request) -> None:
        found = [each for each in devices() if "Oclgrind" not in each.name]
        if not found:
            raise DeviceError("pyopencl finds no OpenCL driver.", _DRIVER_HINT)
        import pyopencl as cl

        found.sort(key=lambda each: -len(each.extensions.split()))  # Of two PoCLs, the later runs more.
        names = list(map(_name_of, found))
        device = found[number := chosen_by(request, names, "OpenCL")]
        self._device, self._queue = device, cl.CommandQueue(cl.Context([device]))
        self.info = Info(
            "opencl",
            names[number],
            device.version,
            min(device.image2d_max_width, device.image2d_max_height) or 1 << 14,
            device.image_max_array_size,
            device.image3d_max_width,
            request,
            frozenset([Feature.COMPUTE]),
            (2**31 - 1,) * 3,
            tuple(self._lacks()),
        )

    def _lacks(self) -> Iterator[str]:
        if lacking := [each[0] for each in _NEEDS.values() if not self._has_one_of(each)]:
            yield f"It lacks {' and '.join(lacking)}"
        if not oclgrind_library():
            yield f"Races are not looked for, as {NO_OCLGRIND}"

    def _has_one_of(self, extensions: tuple[str, ...]) -> bool:
        return not set(extensions).isdisjoint(self._device.extensions.split())

    def compile(self, source: str, stage: Stage) -> CompiledShader:
        from .programs import OpenClProgram

        module = OpenClModule(source, Source(source))
        try:
            program = built(self._queue.context, source)
        except CompileError as error:
            message = next((each for _, each in error.complaints), "")
            clues = " ".join(module.tokens) if "ambiguous" in message else message  # as exp(half) is
            for sign, extensions in _NEEDS.items():
                if re.search(sign, clues) and not self._has_one_of(extensions):
                    problem = f"The kernel needs {extensions[0]}, which {self.info.renderer} lacks."
                    raise UnsuitableDeviceError(problem, f"The compiler says: {message}") from None
            raise
        if "PoCL" in self.info.renderer:
            assert program.binaries  # That makes its machine code now, and not within a run's time limit.
        return OpenClProgram(self._queue, self.info, program, module)


def open_backend(request: Request) -> OpenClBackend:
    return OpenClBackend(request)
