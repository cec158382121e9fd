"""List the GL devices with their limits and numeric habits, and say what is missing and how to fix it."""

from __future__ import annotations

import argparse
import platform
import textwrap
from importlib import metadata

from .. import __version__, backends
from ..backends import BACKENDS
from ..backends.gl import contexts
from ..conformance import numerics, runner, suite
from ..device import Device, open_device, opengl_of
from ..errors import DeviceError
from .status import Status

_TRIAL = "packed/2x3x5/special"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--require-hardware", action="store_true", help="fail unless there is a hardware GPU")


def run(options: argparse.Namespace) -> Status:
    print(
        f"texpack {__version__}, Python {platform.python_version()}, {platform.system()} {platform.machine()}"
    )
    print(", ".join(f"{package} {_version(package)}" for package in ("numpy", "moderngl", "glcontext")))
    is_sound = {index: _examine(index) for index in contexts.indices()}
    if all(verdict is None for verdict in is_sound.values()):
        raise DeviceError("No usable GL device. Plans and the CPU reference work without one.")
    with open_device(None, options.require_hardware) as default:
        print(f"\nThe default is device {default.index}. --device or TEXPACK_DEVICE chooses another.")
    if not default.is_hardware:
        print(f"It renders in software. For a GPU, install its EGL driver. {contexts.NVIDIA_CONTAINER_HINT}")
    print("\nTargets:")
    for name, entry in BACKENDS.items():
        print(f"  {name} ({entry.title}): {backends.readiness(name)}")
    return Status.PASSED if is_sound[default.index or 0] else Status.MISMATCH


def _examine(index: int) -> bool | None:
    """Whether the device packs correctly; None if it does not open."""
    try:
        device = Device(index)
    except DeviceError as error:
        print(f"\nDevice {index}: unusable\n{textwrap.indent(str(error), '  ')}")
        return None
    with device:
        trial = runner.run_case(suite.select(suite.build(["packed"]), [_TRIAL])[0], device)
        measured = numerics.measure(device)
        if not opengl_of(device, "The doctor").keeps_float_bits():
            measured["float32 copies"] = "change NaNs or denormals, so texpack moves their bits as integers"
    print(
        f"\nDevice {index}: {device.renderer} ({'hardware' if device.is_hardware else 'software'})",
        f"GL version:       {device.version}",
        f"max texture size: {device.max_texture_size}",
        f"max array layers: {device.max_layers}",
        f"max 3D size:      {device.max_3d_size}",
        f"pack and unpack:  {trial.message or 'bit-exact, with NaN payloads and denormals'}",
        *(f"{name + ':':18}{habit}" for name, habit in measured.items()),
        sep="\n  ",
    )
    return trial.outcome == "passed"


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return f"is missing (pip install {package})"
