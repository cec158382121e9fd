"""Counts the OpenCL kernels that the default device compiles, and why it does not take the others."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import texpack as tp
from texpack.device import opened, runner_of
from texpack.errors import CompileError, UnsuitableDeviceError
from texpack.kernels.engines import prelude_of
from texpack.languages import prepare
from texpack.languages.base import Source
from texpack.languages.opencl.outline import functions_of


def census(files: Iterable[Path]) -> None:
    plans, verdicts = {"x": tp.plan((4,), "webgpu_buffer")}, Counter[str]()
    with opened(None, "opencl") as device:
        for file in sorted(files):
            for name in dict.fromkeys(each.name for each in functions_of(file.read_text()) if each.is_kernel):
                source = Source(file, "opencl", entry_point=name, prelude=prelude_of("opencl", plans, plans))
                try:
                    runner_of(device).compile(prepare(source).text, "compute")
                    verdict = "compile"
                except UnsuitableDeviceError as error:
                    verdict = f"need {re.findall(r'cl_[a-z0-9_]+', error.problem)[0]}"
                except CompileError as error:
                    verdict = "need a macro from their host, or a vendor's compiler"
                    print(f"{file.name} {name}: {error.complaints[:1]}", flush=True)
                verdicts[verdict] += 1
        print(
            f"On {device.renderer}:", ", ".join(f"{count} {each}" for each, count in verdicts.most_common())
        )
