"""The engines' published bundles, from npm."""

import shutil
import subprocess
import sys
from pathlib import Path

PINNED = {"tfjs": "4.22.0", "ort": "1.31.1"}
_PACKAGES = {"tfjs": ("@tensorflow/tfjs", "tf.min.js"), "ort": ("onnxruntime-web", "ort.webgl.min.js")}


def copy_bundle(engine: str, folder: Path, version: str = "") -> None:
    """It is installed once, into the virtual environment."""
    (package, file), version = _PACKAGES[engine], version or PINNED[engine]
    home = Path(sys.prefix, "npm", f"{engine}-{version}")
    bundle = home / "node_modules" / package / "dist" / file
    if not bundle.exists() or version == "latest":
        home.mkdir(parents=True, exist_ok=True)
        install = ["npm", "install", "--silent", "--ignore-scripts", "--no-audit", "--prefix", str(home)]
        subprocess.run([*install, f"{package}@{version}"], check=True)
    shutil.copy(bundle, folder)
