"""Runs a kernel in Oclgrind, in a worker of its own, and gives what that logs."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from functools import lru_cache
from itertools import pairwise
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import numpy as np

from ...errors import CompileError, DeviceError
from ...languages.base import Source
from ...languages.opencl import OpenClModule
from ...languages.opencl.outline import without_comments
from ...shaders import files
from ...storage import Array
from ..base import Backend, Info, Job, Request, Resource
from .drivers import NO_OCLGRIND, built, devices, oclgrind_library

HEADER_BYTES = 16  # of an image, and of each of its texels
_CLAMP = np.array([0x14], np.int32)  # CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST
_MAX_LOG, _KEPT_BUFFERS = 8 << 20, 2000
_SAMPLER = re.compile(r"(?:\b(?:static|const|_?_?constant)\s+)*\bsampler_t(?:\s+const\b)?(?=\s+\w+\s*=)")
# The built-in functions of plain numbers.
FOLLOWED = re.compile(
    r"convert_\w+|(?:native_|half_|fast_)?(?:a?(?:sin|cos|tan)h?|atan2|(?:exp|log)(?:2|10|m1|1p)?|pow[nr]?|r?sqrt"
    r"|recip|divide|f?abs|f?min|f?max|clamp|mix|step|sign|copysign|floor|ceil|round|rint|trunc|fmod|erfc?"
    r"|mul_hi|dot|length|distance|normalize|hypot|is(?:nan|inf|finite|less|greater|equal))"
)


class Log(NamedTuple):
    text: str
    buffers: dict[int, tuple[str, int, bool]]  # by address: the name, the bytes, and whether it is an image
    undefined: int | None  # the address of the first result that is
    first_line: int  # of the kernel's own text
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


def _with_plain_samplers(text: str) -> str:
    """As integers, those outside a function must be in constant memory."""
    code = without_comments(text)

    def declared(found: re.Match[str]) -> str:
        is_outside = code.count("{", 0, found.start()) == code.count("}", 0, found.start())
        return "constant int" + "\n" * found[0].count("\n") if is_outside else found[0]

    return _SAMPLER.sub(declared, code)


class _Session:
    """Oclgrind gives a new buffer the definedness of one that was freed, so all of them are kept."""

    def __init__(self, oclgrind: Oclgrind, text: str, is_strict: bool) -> None:
        import pyopencl as cl

        from .programs import OpenClProgram

        os.environ["OCLGRIND_UNIFORM_WRITES"] = str(int(is_strict))
        self.queue, self.buffers = cl.CommandQueue(cl.Context([oclgrind.device])), list[Any]()
        module = OpenClModule(text, Source(text))
        followed = sorted(
            set(filter(FOLLOWED.fullmatch, module.tokens)) - {each.name for each in module.reached}
        )
        prelude = files.read("kernel/oclgrind.cl")
        prelude += "".join(f"#define {name}(...) TP_CALL({name}, __VA_ARGS__)\n" for name in followed)
        self.first_line = prelude.count("\n") + 1
        try:
            program = built(self.queue.context, prelude + _with_plain_samplers(text), "-cl-opt-disable")
        except CompileError as error:
            raise module.explain(error, "it:", self.first_line) from None
        self.warnings = program.get_build_info(oclgrind.device, cl.program_build_info.LOG)
        self.own = OpenClProgram(self.queue, oclgrind.info, program, module)
        head = (
            each for each in (module.reached[0].head if module.reached else module.tokens) if each != "const"
        )
        self.declared = {
            name: module.plain_type(before) for before, name in pairwise(head)
        }  # as the user wrote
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


def _as_buffer(texels: Array) -> Array:
    """As glsl/kernel/oclgrind.cl wants an image."""
    from .programs import texel_type

    kind = 1 + "fiu".index(texels.dtype.kind)
    if (dtype := texel_type(texels)) != texels.dtype and texels.ndim == 2:
        kind = 0  # Their host may give plain bytes any format.
        texels = np.resize(texels, texels.size + -texels.size % 4).view(dtype)[:, None]
    wide = np.zeros((1 + texels[..., 0].size, 4), f"{texels.dtype.kind}4")
    wide[1:, : texels.shape[-1]] = texels.reshape(-1, texels.shape[-1])
    wide.view(np.uint32)[0] = (*(*texels.shape[-2::-1], 1, 1)[:3], kind)
    return wide


def run(
    oclgrind: Oclgrind, text: str, job: Job, unset: set[str], judged: Mapping[str, Array], is_strict: bool
) -> Log:
    """`judged` marks the bytes that are results. If it `is_strict`, stores of one value race too."""
    if len(_session(oclgrind, text, is_strict).buffers) > _KEPT_BUFFERS:
        _session.cache_clear()
    session, memories, buffers = _session(oclgrind, text, is_strict), {}, {}
    for name, (_, data) in job.resources.items():
        is_image = session.declared[name].startswith("image")
        data = _as_buffer(data) if is_image else data
        memories[name] = session.buffer(data, is_set=is_image or name not in unset)
        buffers[session.address_of(memories[name])] = name, data.nbytes, is_image
    samplers = (name for name, declared in session.declared.items() if declared == "sampler_t")
    oclgrind.take_log()
    session.own.launch(job._replace(uniforms={**job.uniforms, **dict.fromkeys(samplers, _CLAMP)}), memories)
    log = Log(oclgrind.take_log(), buffers, None, session.first_line, session.warnings)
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
