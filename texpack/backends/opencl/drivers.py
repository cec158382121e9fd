"""Finds OpenCL's drivers, and has them compile."""

from __future__ import annotations

import os
import re
import shutil
import warnings
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ...errors import CompileError, DeviceError

EXTRA_HINT = 'Run: pip install "texpack[opencl]"'
NO_OCLGRIND = f"Oclgrind is not installed. {EXTRA_HINT}, or install the program oclgrind"
_ERROR = re.compile(
    r"^(?:error: \S.*?:(\d+):\d+[^:]*(?::\d+:\d+>)?:|.*?:(\d+):\d+: (?:fatal )?error:) (.*)", re.MULTILINE
)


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


@cache
def oclgrind_library() -> Path | None:
    """PyPI's lies in pyopencl's folder, and any other beside its program."""
    package, program = find_spec("pyopencl"), shutil.which("oclgrind")
    folders = [Path(package.origin).with_name(".libs")] if package and package.origin else []
    folders += Path(program).parents[1].glob("lib*/oclgrind") if program else []
    folders += Path(program).parents[1].glob("lib*") if program else []
    return next((file for each in folders for file in each.glob("liboclgrind-rt-icd*")), None)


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
