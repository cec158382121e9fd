"""Turns the bare messages of a failed GL set-up into a cause and a command that fixes it."""

from __future__ import annotations

import os
import shutil
import sys

_INSTALL_COMMANDS = {
    "apt-get": "apt-get install -y --no-install-recommends libegl1 libgl1-mesa-dri",
    "dnf": "dnf install -y libglvnd-egl mesa-libEGL mesa-dri-drivers",
    "pacman": "pacman -S --needed --noconfirm libglvnd mesa",
    "zypper": "zypper install -y libglvnd Mesa-libEGL1 Mesa-dri",
    "apk": "apk add mesa-egl mesa-dri-gallium",
}

# Part of glcontext's message, what it means, and the variables that can bring it about.
_FAILURES = [
    ("not loaded", "the EGL library is missing", ("GLCONTEXT_LINUX_LIBEGL", "GLCONTEXT_LINUX_LIBGL")),
    (
        "found 0 devices",
        "EGL found no vendor driver, so eglQueryDevicesEXT lists no device",
        ("__EGL_VENDOR_LIBRARY_FILENAMES", "__EGL_VENDOR_LIBRARY_DIRS"),
    ),
    (
        "eglInitialize",
        "the vendor's driver did not start",
        ("GALLIUM_DRIVER", "MESA_LOADER_DRIVER_OVERRIDE", "LIBGL_DRIVERS_PATH", "VK_ICD_FILENAMES"),
    ),
    (
        "eglCreateContext",
        "the driver does not offer OpenGL 3.3",
        ("MESA_GL_VERSION_OVERRIDE", "GLCONTEXT_GLVERSION"),
    ),
]

NVIDIA_CONTAINER_HINT = "In an NVIDIA container, start it with NVIDIA_DRIVER_CAPABILITIES=all."


def install_command() -> str | None:
    """The command that installs EGL and Mesa here, if the package manager is a known one."""
    command = next((command for tool, command in _INSTALL_COMMANDS.items() if shutil.which(tool)), None)
    if command is None or sys.platform != "linux":
        return None
    sudo = "sudo " if os.geteuid() else ""
    return (f"{sudo}apt-get update && " if command.startswith("apt-get") else "") + sudo + command


def explain(message: str) -> str:
    if sys.platform != "linux":
        return f"{message}. Install a graphics driver with OpenGL 3.3."
    cause, variables = next(
        ((cause, variables) for part, cause, variables in _FAILURES if part in message),
        ("the driver refused", ()),
    )
    lines = [f"{cause} ({message})."]
    lines += [
        f"{name}={os.environ[name]} is set: correct it or unset it."
        for name in variables
        if name in os.environ
    ]
    command = install_command()
    lines.append(
        f"To install EGL and Mesa, run: {command}" if command else "Install EGL and Mesa's DRI drivers."
    )
    if os.path.exists("/dev/nvidiactl"):
        lines.append(NVIDIA_CONTAINER_HINT)
    return "\n".join(lines)
