"""The engines' published bundles, from npm."""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

_TFJS, _ORT = "@tensorflow/tfjs", "onnxruntime-web"


class Bundle(NamedTuple):
    version: str
    files: tuple[str, ...]  # as package/file


def _ort(script: str, runtime: str) -> tuple[str, ...]:
    return tuple(
        f"{_ORT}/{each}"
        for each in (
            script,
            f"ort-wasm-simd-threaded.{runtime}.mjs",
            f"ort-wasm-simd-threaded.{runtime}.wasm",
        )
    )


BUNDLES = {
    "tfjs": Bundle("4.22.0", (f"{_TFJS}/tf.min.js",)),
    "ort": Bundle("1.31.1", (f"{_ORT}/ort.webgl.min.js",)),
    "tfjs-webgpu": Bundle(
        "4.22.0", (f"{_TFJS}/tf.min.js", f"{_TFJS}-backend-webgpu/tf-backend-webgpu.min.js")
    ),
    "ort-webgpu": Bundle("1.31.1", _ort("ort.webgpu.min.mjs", "asyncify")),
    "ort-jsep": Bundle("1.31.1", _ort("ort.min.mjs", "jsep")),
}


def copy_bundle(engine: str, folder: Path, version: str = "") -> str:
    """Returns its last script's name. The files are installed once, into the virtual environment."""
    version, sources = (
        version or BUNDLES[engine].version,
        [each.rpartition("/") for each in BUNDLES[engine].files],
    )
    kept = Path(sys.prefix, "npm", f"{engine}-{version}")
    if version == "latest" or not all((kept / file).exists() for *_, file in sources):
        kept.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=kept) as home:  # Tests in other processes may be here too.
            install = ["npm", "install", "--silent", "--ignore-scripts", "--no-audit", "--prefix", home]
            subprocess.run([*install, *{f"{package}@{version}" for package, *_ in sources}], check=True)
            for package, _, file in sources:
                Path(home, "node_modules", package, "dist", file).replace(kept / file)
    for *_, file in sources:
        shutil.copy(kept / file, folder)
    return [file for *_, file in sources if ".min." in file][-1]
