"""The engines' published bundles, from npm."""

import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

PINNED = {"tfjs": "4.22.0", "ort": "1.31.1"}
_PACKAGES = {"tfjs": ("@tensorflow/tfjs", "tf.min.js"), "ort": ("onnxruntime-web", "ort.webgl.min.js")}


def copy_bundle(engine: str, folder: Path, version: str = "", files: Sequence[str] = ()) -> None:
    """Copies the WebGL bundle, or these `files`. They are installed once, into the virtual environment."""
    (package, bundle), version = _PACKAGES[engine], version or PINNED[engine]
    kept, files = Path(sys.prefix, "npm", f"{engine}-{version}"), files or [bundle]
    if version == "latest" or not all((kept / file).exists() for file in files):
        kept.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=kept) as home:  # Tests in other processes may be here too.
            install = ["npm", "install", "--silent", "--ignore-scripts", "--no-audit", "--prefix", home]
            subprocess.run([*install, f"{package}@{version}"], check=True)
            for file in files:
                Path(home, "node_modules", package, "dist", file).replace(kept / file)
    for file in files:
        shutil.copy(kept / file, folder)
