"""OpenClBackend: the Runner. Without its extra or a driver, opening it says what to install."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Iterator
from typing import Any

from ...errors import CompileError, DeviceError, UnsuitableDeviceError
from ...languages.base import Source
from ...languages.opencl import OpenClModule
from ..base import CompiledShader, Feature, Info, Request, Runner, Stage, chosen_by

EXTRA_HINT = 'Run: pip install "texpack[opencl]"'
_DRIVER_HINT = f"Install your GPU's driver, or PoCL. On x86-64 Linux that comes with the extra. {EXTRA_HINT}"
_ERROR = re.compile(
    r"^(?:error: \S.*?:(\d+):\d+[^:]*(?::\d+:\d+>)?:|.*?:(\d+):\d+: (?:fatal )?error:) (.*)", re.MULTILINE
)
# What an error mentions, and the extensions of which the device must then have one.
_NEEDS = {
    r"\bhalf\d*\b|_half|_imageh|fp16": ("cl_khr_fp16",),
    r"sub_group": ("cl_khr_subgroups", "cl_intel_subgroups"),
    r"\bdouble\d*\b": ("cl_khr_fp64",),
}


def devices() -> list[Any]:
    os.environ["PYOPENCL_NO_CACHE"] = "1"  # A cached program has lost its arguments' names.
    os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")  # or it compiles again in the first run
    os.environ.setdefault("POCL_WORK_GROUP_METHOD", "loops")  # PoCL 3 vectorises loops with barriers wrongly.
    try:
        import pyopencl as cl
    except ImportError as error:
        raise DeviceError(f"OpenCL needs the package {error.name}.", EXTRA_HINT) from None
    try:
        return [device for each in cl.get_platforms() for device in each.get_devices()]
    except cl.Error:
        return []


def _name_of(device: Any) -> str:
    import pyopencl as cl

    kind = "software, " if device.type & cl.device_type.CPU else ""
    return f"{device.name.strip()} ({kind}{' '.join(device.platform.version.split()[:4])})"


def built(context: Any, text: str, *options: str) -> Any:
    """Raises CompileError."""
    import pyopencl as cl

    # Subgroups and generic pointers need a later version of the language than the default.
    version = re.search(r"OpenCL ([23]\.\d)", context.devices[0].version)
    later = [f"-cl-std=CL{'3.0' if version[1] >= '3' else '2.0'}"] if version else []
    errors = []
    for language in ([], later)[: 1 + len(later)]:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", cl.CompilerWarning)
                return cl.Program(context, text).build(["-cl-kernel-arg-info", *language, *options])
        except cl.Error as error:
            complaints = [(int(one or other), message) for one, other, message in _ERROR.findall(str(error))]
            errors.append(CompileError(str(error).strip(), complaints=complaints))
    raise errors[-1]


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
        from .oclgrind import MISSING, library

        if lacking := [each[0] for each in _NEEDS.values() if not self._has_one_of(each)]:
            yield f"It lacks {' and '.join(lacking)}"
        if not library():
            yield f"Races are not looked for, as {MISSING}"

    def _has_one_of(self, extensions: tuple[str, ...]) -> bool:
        return not set(extensions).isdisjoint(self._device.extensions.split())

    def compile(self, source: str, stage: Stage) -> CompiledShader:
        from .programs import OpenClProgram

        try:
            program = built(self._queue.context, source)
        except CompileError as error:
            for sign, extensions in _NEEDS.items():
                is_lacking = not self._has_one_of(extensions)
                if is_lacking and any(re.search(sign, message) for _, message in error.complaints[:1]):
                    problem = f"The kernel needs {extensions[0]}, which {self.info.renderer} lacks."
                    raise UnsuitableDeviceError(
                        problem, f"The compiler says: {error.complaints[0][1]}"
                    ) from None
            raise
        if "PoCL" in self.info.renderer:
            assert program.binaries  # That makes its machine code now, and not within a run's time limit.
        return OpenClProgram(self._queue, self.info, program, OpenClModule(source, Source(source)))


def open_backend(request: Request) -> OpenClBackend:
    return OpenClBackend(request)
