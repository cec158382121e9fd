"""Installs an engine from npm, and asks it for textures in a browser."""

from __future__ import annotations

import json
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from texpack.errors import DeviceError, InputError

from .browser import blank_page

Record = dict[str, Any]
_BATCH = 100


class Engine(NamedTuple):
    packages: tuple[str, ...]  # the first names it
    producers: dict[str, tuple[str, ...]]  # by layout


ENGINES = {
    "ort": Engine(
        ("onnxruntime-web",),
        {
            "ort_packed": ("pack",),
            "ort_unpacked": ("upload", "unpack"),
            "ort_unpacked_reversed": ("upload",),
            "ort_packed_last_dim": ("upload",),
        },
    ),
    "tfjs": Engine(
        ("@tensorflow/tfjs-backend-webgl", "@tensorflow/tfjs-core"),
        {
            "tfjs_packed": ("upload", "pack"),
            "tfjs_unpacked": ("upload", "unpack"),
            "tfjs_dense": ("from_packed", "from_unpacked"),
        },
    ),
}


def build(name: str, version: str, script: Path | None = None) -> tuple[str, str]:
    """The engine's exact version, and a script that holds it with its recorder, or with `script`."""
    packages = ENGINES[name].packages
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(script or Path(__file__).with_name(f"{name}.js"), Path(folder, "main.js"))
        shutil.copy(Path(__file__).with_name("reading.js"), folder)
        Path(folder, "package.json").write_text("{}")
        _run(
            folder,
            "npm",
            "install",
            "--ignore-scripts",
            "--no-audit",
            "esbuild",
            *(f"{p}@{version}" for p in packages),
        )
        bundle = _run(folder, "npx", "--no", "--", "esbuild", "--bundle", "--log-level=error", "main.js")
        installed = json.loads(Path(folder, "node_modules", packages[0], "package.json").read_text())
    return f"{packages[0]}@{installed['version']}", bundle


def record(script: str, requests: list[Record], browser: str | None) -> Iterator[Record]:
    with blank_page(browser) as page:
        errors: list[Exception] = []
        page.on("pageerror", lambda error: errors.append(error))
        page.add_script_tag(content=script)
        if not page.evaluate("'record' in window"):
            raise DeviceError(f"The engine did not start: {errors[0] if errors else 'it gave no error'}")
        for start in range(0, len(requests), _BATCH):
            yield from json.loads(
                page.evaluate("batch => record(batch)", json.dumps(requests[start : start + _BATCH]))
            )


def _run(folder: str, *command: str) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
    if done.returncode:
        raise InputError(f"`{' '.join(command)}` failed:\n{done.stderr[-2000:]}")
    return done.stdout
