"""The table of back ends. The command line, the doctor, replay and the pytest plugin all read it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from importlib import import_module
from typing import NamedTuple

from ..errors import DeviceError, ReleasedError
from .base import Backend, Info, Request
from .isolation import IsolatedRunner, Worker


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
    "opencl": Entry("texpack.backends.opencl.backend", "OpenCL", is_isolated=True),
}


_IDLE_BYTES = 64 << 20  # of textures that a shared worker keeps between checks
_shared_workers: dict[Request, Worker] = {}


def open_isolated(name: str, request: Request) -> IsolatedRunner:
    worker = Worker(BACKENDS[name].module, request)
    return IsolatedRunner(worker, worker.start())


@contextmanager
def worker_for(backend: Backend, is_required: bool) -> Iterator[Worker | None]:
    """A process that has this device open, and in which a user's shader can be stopped.

    OpenGL's stays for the next caller. None for a user's own context that no other process can open.
    """
    module, request = BACKENDS[backend.info.api].module, backend.info.request
    if backend.is_closed:
        raise ReleasedError("This device has been released.", "Open a new tp.Device().")
    if isinstance(backend, IsolatedRunner):
        yield backend.worker
    elif backend.info.api != DEFAULT:
        with closing(Worker(module, request)) as own:
            yield own
    else:
        shared: Worker | None = None
        try:
            worker = _shared_workers.setdefault(
                request, Worker(module, replace(request, pool_bytes=_IDLE_BYTES))
            )
            worker.start()
            shared = worker
        except DeviceError:
            if is_required or request.index is not None:
                raise
        yield shared


def open_backend(name: str, request: Request) -> Backend:
    if BACKENDS[name].is_isolated:
        return open_isolated(name, request)
    backend: Backend = import_module(BACKENDS[name].module).open_backend(request)
    return backend


def readiness(name: str) -> str:
    try:
        if BACKENDS[name].is_isolated:
            with closing(open_backend(name, Request())) as backend:
                return ". ".join([f"ready for kernels, on {backend.info.renderer}", *backend.info.lacks])
        return str(import_module(BACKENDS[name].module).readiness())
    except DeviceError as error:
        return f"not ready. {error}"


def reopening(info: Info) -> dict[str, object]:
    """What a failure file needs to open such a device again. It names a browser's family, never a program."""
    from .browser.launching import family_of

    if not info.request.browser:
        return {}
    return {"browser": family_of(info.request.browser), "require_hardware": info.request.require_hardware}
