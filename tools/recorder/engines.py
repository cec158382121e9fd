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
from texpack.tracing import serving
from texpack.tracing.recording import Recording

Record = dict[str, Any]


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
        shutil.copy(Path(__file__).with_name("requests.js"), folder)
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
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "engine.js").write_text(script, encoding="utf-8")
        (folder / "requests.json").write_text(json.dumps(requests))
        (folder / "page.html").write_text('<meta charset="utf-8"><script src="engine.js"></script>')
        serving.record(str(folder / "page.html"), folder / "run.trace", browser=browser, seconds=1200)
        recording = Recording(folder / "run.trace")
        if len(recording.notes) < len(requests):
            raise DeviceError(f"The engine did not finish. {' '.join(recording.problems)}")
        for request, texture in recording.notes:
            if texture:
                extent = {"width": texture.width, "height": texture.height, "channels": texture.lanes}
                yield {**request, **extent, "texels": texture.texels().ravel().tolist()}
            else:
                yield {"error": "Its texture cannot be read.", **request}


def _run(folder: str, *command: str) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
    if done.returncode:
        raise InputError(f"`{' '.join(command)}` failed:\n{done.stderr[-2000:]}")
    return done.stdout
