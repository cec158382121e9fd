"""Calls glslc and SPIRV-Tools."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from ...errors import CannotCheck, CompileError, DeviceError, InputError

HEADER = "; SPIR-V"
_PACKAGES = {
    "glslc": "glslc",
    "spirv-val": "spirv-tools",
    "spirv-dis": "spirv-tools",
    "spirv-as": "spirv-tools",
}
_GLSLC = ("glslc", "-fshader-stage=compute")
_LOGGED_LINE = re.compile(r"^(.*?):(\d+): error: (.*)", re.MULTILINE)
_SECONDS = 120


def require_tools(names: Sequence[str] = tuple(_PACKAGES)) -> None:
    if missing := [name for name in names if not shutil.which(name)]:
        packages = " ".join(dict.fromkeys(_PACKAGES[name] for name in missing))
        raise DeviceError(
            f"Vulkan shaders need {', '.join(missing)} on the PATH.",
            f"On Debian or Ubuntu run: sudo apt-get install {packages}. Elsewhere, install the Vulkan SDK.",
        )


def _call(command: Sequence[str], data: bytes, folder: Path | None = None) -> tuple[bytes, str]:
    """Its output, and its complaint if it failed."""
    require_tools(command[:1])
    try:
        done = subprocess.run(command, input=data, capture_output=True, cwd=folder, timeout=_SECONDS)
    except subprocess.TimeoutExpired:
        raise InputError(f"{command[0]} did not finish with this shader in {_SECONDS} s.") from None
    said = (
        done.stderr.decode(errors="replace").strip() or f"{command[0]} ended with status {done.returncode}."
    )
    return done.stdout, said if done.returncode else ""


def preprocess(source: str, folder: Path | None, include_dirs: Sequence[str]) -> str:
    """The result has #line directives that name each file."""
    includes = [f"-I{os.path.abspath(each)}" for each in include_dirs]
    text, log = _call([*_GLSLC, "--target-env=vulkan1.1", "-E", *includes, "-"], source.encode(), folder)
    if log:
        told = [f"{file}:{line}: {message}" for file, line, message in _LOGGED_LINE.findall(log)]
        hint = "include_dirs= names more folders." if "include file" in log else ""
        raise CompileError("\n".join(["The kernel does not compile:", *(told[:5] or [log[:2000]])]), hint)
    return text.decode(errors="replace")


def compile_glsl(source: str) -> bytes:
    """For the oldest Vulkan that takes it. It is not optimised, so that it keeps its names and lines."""
    for vulkan in ("1.1", "1.2"):
        binary, log = _call([*_GLSLC, f"--target-env=vulkan{vulkan}", "-g", "-", "-o", "-"], source.encode())
        if not log and (vulkan == "1.2" or not _invalidity(binary, vulkan)):
            return binary
    complaints = [(int(line), message) for _, line, message in _LOGGED_LINE.findall(log)]
    hint = "A newer glslc may know it." if "extension not supported" in log else ""
    raise CompileError(log[:2000], hint, complaints)


def compile_for_opengl(source: str) -> bytes:
    """For the checker alone, as the driver compiles the text itself."""
    if missing := [name for name in ("glslangValidator", "spirv-dis") if not shutil.which(name)]:
        raise CannotCheck(
            f"OpenGL's GLSL without {' and '.join(missing)} (glslang-tools and spirv-tools on Debian)"
        )
    with TemporaryDirectory() as folder:
        options = [
            "-G",
            "--target-env",
            "spirv1.3",
            "--aml",
            "--amb",
            "-g",
            "-o",
            "out.spv",
            "--stdin",
            "-S",
            "comp",
        ]
        said, has_failed = _call(["glslangValidator", *options], source.encode(), Path(folder))
        if has_failed:
            errors = re.findall(r"ERROR: (?:\S*:\d+: )?(.*)", said.decode(errors="replace"))
            raise CannotCheck(f"what glslang does not compile ({(errors or [has_failed])[0].strip():.200})")
        return (Path(folder) / "out.spv").read_bytes()


def assemble(disassembly: str) -> bytes:
    version = re.search(r"; Version: (1\.\d)", disassembly)
    command = ["spirv-as", "--target-env", f"spv{version[1] if version else '1.0'}", "-", "-o", "-"]
    binary, log = _call(command, disassembly.encode())
    if log:
        raise CompileError(f"The SPIR-V cannot be assembled: {log[:2000]}")
    return binary


def validate(binary: bytes, version: str = "1.3", has_scalar_layout: bool = True) -> None:
    """A driver may crash on what is not valid."""
    if len(binary) % 4:
        raise InputError(f"The SPIR-V is cut short: {len(binary)} bytes are no whole number of words.")
    if log := _invalidity(binary, version, has_scalar_layout):
        raise CompileError(f"The SPIR-V is cut short, or is not valid for Vulkan {version}: {log[:1000]}")


def _invalidity(binary: bytes, version: str, has_scalar_layout: bool = True) -> str:
    layout = ["--scalar-block-layout"] if has_scalar_layout else []
    return _call(["spirv-val", "--target-env", f"vulkan{version}", *layout, "-"], binary)[1]


def disassemble(binary: bytes) -> str:
    text, log = _call(["spirv-dis", "--raw-id", "--no-indent", "--no-color", "-"], binary)
    if log:
        raise InputError(f"The SPIR-V cannot be read: {log[:1000]}")
    return text.decode(errors="replace")
