"""OpenClProgram: one kernel, whose arguments are its bindings."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from math import prod
from typing import Any

import numpy as np
import pyopencl as cl

from ...errors import DeviceLimitError, InputError, UnsuitableDeviceError
from ...languages.bindings import Binding, glsl_type_of
from ...languages.opencl import OpenClModule
from ...storage import Array
from ..base import CompiledShader, Info, Job, Resource, local_size_needs, local_size_with, require_limits

LOCAL_SIZE = ("local_size_x", "local_size_y", "local_size_z")
IMAGE_BUFFER, SAMPLER = "image1d_buffer_t", "sampler_t"
_SCALARS = {
    "char": "i1",
    "short": "i2",
    "int": "i4",
    "long": "i8",
    "half": "f2",
    "float": "f4",
    "double": "f8",
}
_NUMBERS = re.compile(rf"(u|unsigned ?)?({'|'.join(_SCALARS)})(\d*)\*?")
_CHANNELS = {"f2": "HALF_FLOAT", "f4": "FLOAT", "i": "SIGNED_INT", "u": "UNSIGNED_INT"}
_COOPERATION = re.compile(r"get_local_id|get_local_size|.*barrier|.*sub_group.*|work_group_.*")
_FRONT_BYTES = 4096  # before each buffer; every device's alignment divides it


def _type_of(declared: str) -> str:
    """GLSL's name for it, or nothing for a struct or a typedef."""
    if not (found := _NUMBERS.fullmatch(declared)):
        return ""
    dtype = np.dtype(_SCALARS[found[2]].replace("i", "u" if found[1] else "i"))
    return glsl_type_of(dtype, rows=int(found[3] or 1))


class OpenClProgram(CompiledShader):
    def __init__(self, queue: Any, info: Info, program: Any, module: OpenClModule) -> None:
        kernels = {each.function_name: each for each in program.all_kernels()} if program.num_kernels else {}
        if (kernel := kernels.get(module.entry or next(iter(kernels), ""))) is None:
            raise InputError(f"On {info.renderer} the source has no kernel {module.entry}".rstrip() + ".")
        self._queue, self._info, self.kernel, self.tokens = queue, info, kernel, module.tokens
        self._plain_type = module.plain_type
        self.arguments = list(map(self._argument, range(kernel.num_args)))
        every = (*self.arguments, *self._sides())
        self.bindings = {each.name: each for each in every if each.type != SAMPLER}
        self.local_size = LOCAL_SIZE

    def _argument(self, number: int) -> Binding:
        name, declared, space, access, qualifiers = (
            self.kernel.get_arg_info(number, getattr(cl.kernel_arg_info, each))
            for each in ("NAME", "TYPE_NAME", "ADDRESS_QUALIFIER", "ACCESS_QUALIFIER", "TYPE_QUALIFIER")
        )
        name = name.removeprefix("_cl_")  # PoCL so renames one that is called like a built-in function.
        written, declared = declared, self._plain_type(declared)
        if "PoCL" in self._info.renderer and written != declared and declared.startswith(("image", SAMPLER)):
            raise UnsuitableDeviceError(f"PoCL misreads {name}, as {written} is a typedef. Make it a macro.")
        own: dict[str, Any] = {"number": number, "is_used": self.tokens.count(name) != 1}
        is_written, numbers = access != cl.kernel_arg_access_qualifier.READ_ONLY, _type_of(declared)
        if declared == IMAGE_BUFFER:
            return Binding(name, "buffer", format=declared, is_writable=is_written, **own)
        if declared.startswith("image") or declared == SAMPLER:
            return Binding(name, "image" if is_written else "sampler", declared, **own)
        if space == cl.kernel_arg_address_qualifier.LOCAL:  # Its value is its bytes.
            element = Binding(name, "buffer", numbers or "float")
            size = element.dtype.itemsize * (element.components + (element.components == 3))
            return Binding(name, "constant", "uint", size=size, has_default=bool(numbers), **own)
        if declared.endswith("*"):  # A pointer to bytes may hold anything.
            is_constant = qualifiers & cl.kernel_arg_type_qualifier.CONST
            holds = "" if declared.endswith("char*") else numbers
            return Binding(name, "buffer", holds, is_writable=not is_constant, **own)
        return Binding(name, "uniform", numbers or "uint8_t", int(bool(numbers)), not numbers, **own)

    def _sides(self) -> Iterator[Binding]:
        """Invocations that work together would not be tested in groups of one, so they have no default."""
        required = self._about_groups("COMPILE_WORK_GROUP_SIZE")
        is_free = not any(map(_COOPERATION.fullmatch, self.tokens))
        for name, side in zip(LOCAL_SIZE, required, strict=True):
            has_default = bool(side) or is_free or name != LOCAL_SIZE[0]
            yield Binding(name, "constant", "int", has_default=has_default, default=side or 1)

    def _about_groups(self, name: str) -> Any:
        return self.kernel.get_work_group_info(getattr(cl.kernel_work_group_info, name), self._queue.device)

    def warm_up(self, job: Job) -> None:
        return

    def run(self, job: Job) -> dict[str, Array]:
        try:
            made = {name: self._made(self.bindings[name], each) for name, each in job.resources.items()}
            self.launch(job, {name: argument for name, (argument, _) in made.items()})
            return {name: self._read(made[name][1], job.resources[name]) for name in job.results}
        except cl.MemoryError:
            raise DeviceLimitError(
                f"{self._info.renderer} has too little memory for these tensors."
            ) from None
        except cl.Error as error:
            raise InputError(f"OpenCL refuses the kernel: {error!s:.500}") from None

    def launch(self, job: Job, memories: Mapping[str, Any]) -> None:
        size, device = local_size_with(self, job.uniforms), self._queue.device
        if any(required := tuple(self._about_groups("COMPILE_WORK_GROUP_SIZE"))) and required != tuple(size):
            problem = f"The kernel's reqd_work_group_size is {required}, and constants= gives {tuple(size)}."
            raise InputError(problem, "Leave the local size out.", option="constants")
        sides = [f"CL_DEVICE_MAX_WORK_ITEM_SIZES[{axis}]" for axis in range(3)]
        limits = dict(zip(sides, device.max_work_item_sizes, strict=False))
        limits["CL_KERNEL_WORK_GROUP_SIZE"] = self._about_groups("WORK_GROUP_SIZE")
        require_limits(
            local_size_needs(size, sides, "CL_KERNEL_WORK_GROUP_SIZE"), limits, self._info.renderer
        )
        values = [memories.get(each.name) or self._value(each, job, size) for each in self.arguments]
        for number, value in enumerate(values):
            self.kernel.set_arg(number, value)
        if self._about_groups("LOCAL_MEM_SIZE") > device.local_mem_size:
            raise DeviceLimitError(
                f"The kernel needs more than the {device.local_mem_size:,} bytes of local memory here."
            )
        if prod(job.groups):
            total = [count * side for count, side in zip((*job.groups, 1, 1), size, strict=False)]
            cl.enqueue_nd_range_kernel(self._queue, self.kernel, total, size).wait()

    def _value(self, argument: Binding, job: Job, size: tuple[int, ...]) -> Any:
        """What the kernel does not use gets a dummy. Local memory has an element for each invocation."""
        context, given = self._queue.context, job.uniforms.get(argument.name)
        if argument.type == SAMPLER:
            return cl.Sampler(context, False, cl.addressing_mode.CLAMP, cl.filter_mode.NEAREST)
        if argument.kind == "constant":
            return cl.LocalMemory(argument.size * prod(size) if given is None else max(int(given[0]), 1))
        if argument.kind == "uniform":
            given = np.zeros(argument.components, argument.dtype) if given is None else given
            return np.resize(given, 4).tobytes() if argument.components == 3 else given.tobytes()
        texels = np.zeros((2, 2, 2, 4), np.float32)
        return self._made(argument, Resource.buffer(texels.reshape(-1, 4)), (2, 2, 2))[0]

    def _made(self, argument: Binding, resource: Resource, size: tuple[int, ...] = ()) -> tuple[Any, Any]:
        """The argument's value, and what to read back."""
        (spec, data), context, flags = resource, self._queue.context, cl.mem_flags
        if argument.kind != "buffer":
            shape = (size or spec.size)[: 2 if argument.type == "image2d_t" else 3]
            image = _image(context, argument.type, shape, spec.lanes, spec.dtype)
            cl.enqueue_copy(
                self._queue, image, np.ascontiguousarray(data), origin=(0, 0, 0), region=(*shape, 1)[:3]
            )
            return image, image
        if argument.format == IMAGE_BUFFER:
            words = data.tobytes().ljust(data.nbytes + -data.nbytes % 4, b"\0")
            buffer = cl.Buffer(context, flags.COPY_HOST_PTR, hostbuf=words)
            dtype = texel_type(data)
            width = len(words) // (spec.lanes * dtype.itemsize)
            return _image(context, IMAGE_BUFFER, (width,), spec.lanes, dtype, buffer), buffer
        # What lies at its end, which is poison, lies before it too.
        front = np.resize(data[-1], _FRONT_BYTES // data.itemsize)
        whole = cl.Buffer(context, flags.COPY_HOST_PTR, hostbuf=front.tobytes() + data.tobytes())
        part = whole.get_sub_region(_FRONT_BYTES, data.nbytes)
        return part, part

    def _read(self, memory: Any, resource: Resource) -> Array:
        result = np.empty(resource.spec.shape, resource.spec.dtype)
        if isinstance(memory, cl.Image):
            cl.enqueue_copy(
                self._queue, result, memory, origin=(0, 0, 0), region=(*resource.spec.size, 1)[:3]
            )
        else:
            cl.enqueue_copy(self._queue, result, memory)
        return result


def texel_type(data: Array) -> np.dtype[Any]:
    """Of an image over a buffer. Plain bytes, such as blocks, are read as words."""
    return np.dtype("uint32") if data.dtype == np.uint8 and data.shape[-1] == 1 else data.dtype


def _image(
    context: Any, kind: str, shape: tuple[int, ...], lanes: int, dtype: Any, buffer: Any = None
) -> Any:
    channel = _CHANNELS.get(dtype.str[1:]) or f"{_CHANNELS[dtype.kind]}{8 * dtype.itemsize}"
    format = cl.ImageFormat(getattr(cl.channel_order, "RGBA"[:lanes]), getattr(cl.channel_type, channel))
    description = cl.ImageDescriptor()
    description.image_type = getattr(cl.mem_object_type, kind.removesuffix("_t").upper())
    description.shape, description.pitches, description.buffer = shape, (0, 0), buffer
    description.array_size = shape[-1] if "array" in kind else 0
    return cl.Image(context, cl.mem_flags.READ_WRITE, format, desc=description, _through_create_image=True)
