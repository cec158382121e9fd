"""The table of back ends. The command line, the doctor, replay and the pytest plugin all read it."""

from __future__ import annotations

from contextlib import closing
from importlib import import_module
from typing import NamedTuple

from ..errors import DeviceError
from .base import Backend, Info, Request


class Entry(NamedTuple):
    module: str  # It has `open_backend(request)`. Unless it is isolated, `readiness()` tells the doctor.
    title: str
    flags: tuple[str, ...] = ()  # those of `texpack conform` that are for this back end alone
    is_isolated: bool = False  # It runs only users' kernels, and its driver is loaded only in a worker.


DEFAULT = "gl"
BACKENDS = {
    "gl": Entry("texpack.backends.gl.backend", "OpenGL", ("device",)),
    "webgl": Entry("texpack.backends.browser.backend", "WebGL2 in a browser", ("browser", "timeout", "page")),
    "vulkan": Entry("texpack.backends.vulkan.backend", "Vulkan", is_isolated=True),
    "wgpu": Entry("texpack.backends.wgpu.backend", "WebGPU through wgpu", is_isolated=True),
}


def open_backend(name: str, request: Request) -> Backend:
    if BACKENDS[name].is_isolated:
        from .isolation import IsolatedRunner, Worker

        worker = Worker(BACKENDS[name].module, request)
        return IsolatedRunner(worker, worker.start())
    backend: Backend = import_module(BACKENDS[name].module).open_backend(request)
    return backend


def readiness(name: str) -> str:
    try:
        if BACKENDS[name].is_isolated:
            with closing(open_backend(name, Request())) as backend:
                return f"ready for kernels, on {backend.info.renderer}"
        return str(import_module(BACKENDS[name].module).readiness())
    except DeviceError as error:
        return f"not ready. {error}"


def reopening(info: Info) -> dict[str, object]:
    """What a failure file needs to open such a device again. It names a browser's family, never a program."""
    from .browser.launching import family_of

    if not info.request.browser:
        return {}
    return {"browser": family_of(info.request.browser), "require_hardware": info.request.require_hardware}
