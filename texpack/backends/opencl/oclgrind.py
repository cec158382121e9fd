"""Runs a kernel in Oclgrind, in a worker of its own, and gives what that logs."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from functools import cache, lru_cache
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import numpy as np

from ...errors import DeviceError
from ...languages.base import Source
from ...languages.opencl import OpenClModule
from ...shaders import files
from ...storage import Array
from ..base import Backend, Info, Job, Request, Resource
from .drivers import NO_OCLGRIND, built, devices, oclgrind_library

HEADER_BYTES = 16  # of an image, and of each of its texels
_CLAMP = np.array([0x14], np.int32)  # CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST
_MAX_LOG, _KEPT_BUFFERS = 8 << 20, 2000
_PROGRAM_SAMPLER = re.compile(r"^(?:(?:static|const|_?_?constant)\s+)*sampler_t(?=\s+\w+\s*=)", re.MULTILINE)
PRELUDE = files.read("kernel/oclgrind.cl")


class Log(NamedTuple):
    text: str
    buffers: dict[int, tuple[str, int, bool]]  # by address: the name, the bytes, and whether it is an image
    undefined: int | None  # the address of the first result that is
    warnings: str  # the compiler's


class Oclgrind(Backend):
    def __init__(self) -> None:
        os.environ.update(
            {f"OCLGRIND_{name}": "1" for name in ("DATA_RACES", "UNINITIALIZED", "NUM_THREADS")},
            OCL_ICD_VENDORS=str(oclgrind_library()),
            OCLGRIND_MAX_ERRORS=str(2**31 - 1),  # in all runs together
            OCLGRIND_MAX_WGSIZE="4096",
            OCLGRIND_LOCAL_MEM_SIZE=str(1 << 22),
            OCLGRIND_CONSTANT_MEM_SIZE=str(1 << 27),
        )
        if not (found := [each for each in devices() if "Oclgrind" in each.name]):
            raise DeviceError(f"{NO_OCLGRIND}.")
        self.device, self.info = found[0], Info("opencl", "Oclgrind", found[0].version, 0, 0, 0)
        self.log = TemporaryFile()  # noqa: SIM115
        os.dup2(self.log.fileno(), 2)

    def take_log(self) -> str:
        self.log.seek(0)
        text = self.log.read(_MAX_LOG).decode(errors="replace")
        self.log.seek(0)
        self.log.truncate()
        return text


def open_backend(request: Request) -> Oclgrind:
    return Oclgrind()


class _Session:
    """Oclgrind gives a new buffer the definedness of one that was freed, so all of them are kept."""

    def __init__(self, oclgrind: Oclgrind, text: str, is_strict: bool) -> None:
        import pyopencl as cl

        from .programs import OpenClProgram

        os.environ["OCLGRIND_UNIFORM_WRITES"] = str(int(is_strict))
        self.queue, self.buffers = cl.CommandQueue(cl.Context([oclgrind.device])), list[Any]()
        code = _PROGRAM_SAMPLER.sub("constant int", text)
        program = built(self.queue.context, PRELUDE + code, "-cl-opt-disable")
        self.warnings = program.get_build_info(oclgrind.device, cl.program_build_info.LOG)
        self.own = OpenClProgram(self.queue, oclgrind.info, program, OpenClModule(text, Source(text)))
        self.address, self.use = program.tp_address, program.tp_use

    def buffer(self, data: Array, is_set: bool = True) -> Any:
        import pyopencl as cl

        self.buffers.append(cl.Buffer(self.queue.context, 0, data.nbytes))
        if is_set:
            cl.enqueue_copy(self.queue, self.buffers[-1], np.ascontiguousarray(data))
        return self.buffers[-1]

    def address_of(self, buffer: Any) -> int:
        import pyopencl as cl

        self.address(self.queue, (1,), None, buffer, result := self.buffer(address := np.zeros(1, np.uint64)))
        cl.enqueue_copy(self.queue, address, result)
        return int(address[0])


_session = lru_cache(maxsize=4)(_Session)


@cache
def _is_image(text: str, name: str) -> bool:
    return bool(
        re.search(rf"image\w+_t (?:const )?{name}\b", " ".join(OpenClModule(text, Source(text)).tokens))
    )


def _as_buffer(texels: Array) -> Array:
    """As glsl/kernel/oclgrind.cl wants an image."""
    from .programs import texel_type

    if (dtype := texel_type(texels)) != texels.dtype and texels.ndim == 2:
        texels = np.resize(texels, texels.size + -texels.size % 4).view(dtype)[:, None]
    wide = np.zeros((1 + texels[..., 0].size, 4), f"{texels.dtype.kind}4")
    wide[1:, : texels.shape[-1]] = texels.reshape(-1, texels.shape[-1])
    wide.view(np.uint32)[0] = (*texels.shape[-2::-1], 1, 1, 1)[:4]
    return wide


def run(
    oclgrind: Oclgrind, text: str, job: Job, unset: set[str], judged: Mapping[str, Array], is_strict: bool
) -> Log:
    """`judged` marks the bytes that are results. If it `is_strict`, stores of one value race too."""
    if len(_session(oclgrind, text, is_strict).buffers) > _KEPT_BUFFERS:
        _session.cache_clear()
    session, memories, buffers = _session(oclgrind, text, is_strict), {}, {}
    for name, (_, data) in job.resources.items():
        is_image = _is_image(text, name)
        data = _as_buffer(data) if is_image else data
        memories[name] = session.buffer(data, is_set=is_image or name not in unset)
        buffers[session.address_of(memories[name])] = name, data.nbytes, is_image
    samplers = (
        each.name
        for each in session.own.arguments
        if f"sampler_t {each.name} " in " ".join(session.own.tokens)
    )
    oclgrind.take_log()
    session.own.launch(job._replace(uniforms={**job.uniforms, **dict.fromkeys(samplers, _CLAMP)}), memories)
    log = Log(oclgrind.take_log(), buffers, None, session.warnings)
    if "written to global" not in log.text:
        return log
    for address, (name, _, is_image) in buffers.items():
        if name in judged and (places := _places(judged[name], job.resources[name], is_image)).size:
            session.use(
                session.queue,
                places.shape,
                None,
                memories[name],
                session.buffer(places),
                session.buffer(places),
            ).wait()
            if found := re.search(r"Global\((\d+)", oclgrind.take_log()):
                return log._replace(undefined=address + int(places[int(found[1])]))
    return log


def _places(is_judged: Array, resource: Resource, is_image: bool) -> Array:
    """The first byte of each result, in the buffer that Oclgrind has."""
    slots, lanes = np.flatnonzero(is_judged[:: resource.data.itemsize]), resource.data.shape[-1]
    places = (
        HEADER_BYTES * (1 + slots // lanes) + 4 * (slots % lanes)
        if is_image
        else slots * resource.data.itemsize
    )
    return np.asarray(places, np.uint32)
