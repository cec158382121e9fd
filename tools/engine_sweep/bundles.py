"""The engines' published bundles, from npm."""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

PINNED = {"tfjs": "4.22.0", "ort": "1.31.1"}
_PACKAGES = {"tfjs": ("@tensorflow/tfjs", "tf.min.js"), "ort": ("onnxruntime-web", "ort.webgl.min.js")}


def copy_bundle(engine: str, folder: Path, version: str = "") -> None:
    """It is installed once, into the virtual environment."""
    (package, file), version = _PACKAGES[engine], version or PINNED[engine]
    kept = Path(sys.prefix, "npm", f"{engine}-{version}.js")
    if not kept.exists() or version == "latest":
        kept.parent.mkdir(exist_ok=True)
        with TemporaryDirectory(dir=kept.parent) as home:  # Tests in other processes may be here too.
            install = ["npm", "install", "--silent", "--ignore-scripts", "--no-audit", "--prefix", home]
            subprocess.run([*install, f"{package}@{version}"], check=True)
            Path(home, "node_modules", package, "dist", file).replace(kept)
    shutil.copy(kept, folder / file)
