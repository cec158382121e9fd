"""One sweep in a new process, as a user's test makes it. It prints its seconds, and runs on any release.

Arguments: a name in CHECKS, and "right" or "wrong".
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

_SHADERS = Path(__file__).parents[2] / "glsl/benchmark"
_PLAIN = "webgpu_buffer"


def _softmax(a):
    powers = np.exp(a - a.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)


_RELU = {"reference": lambda a: np.maximum(a, 0), "inputs": {"a": "packed"}}
_SOFTMAX = {
    "reference": _softmax,
    "inputs": {"a": _PLAIN},
    "shapes": "r c",
    "uniforms": lambda a, _: {"columns": a.shape[1]},
    "workgroups": lambda a, _: a.shape[:1],
}
_PRODUCT = {
    "reference": np.matmul,
    "inputs": {"a": _PLAIN, "b": _PLAIN},
    "shapes": {"a": "m k", "b": "k n"},
    "uniforms": lambda a, b, _: dict(zip("mkn", (*a.shape, b.shape[1]), strict=True)),
    "workgroups": lambda a, b, result: tuple(-(-size // 16) for size in result.shape[::-1]),
}
# Each has its file, its dialect, its options, and an edit that makes it wrong.
CHECKS = {
    "ReLU in GLSL": ("relu.glsl", "glsl", _RELU, ("fetch_a(texel)", "fetch_a(texel).rbga")),
    "softmax in Vulkan": ("softmax.comp", "vulkan", _SOFTMAX, ("width = 32u", "width = 16u")),
    "softmax in WGSL": ("softmax.wgsl", "wgsl", _SOFTMAX, ("top = -3e38f", "top = 0.0")),
    "a tiled product in Vulkan": ("tiled_product.comp", "vulkan", _PRODUCT, ("i < 16u", "i < 15u")),
    "a tiled product in WGSL": ("tiled_product.wgsl", "wgsl", _PRODUCT, ("b[(start + own.y)", "b[(own.y)")),
}


def main(name, variant):
    file, dialect, options, edit = CHECKS[name]
    source, start = (_SHADERS / file).read_text(), time.perf_counter()
    import texpack as tp

    with tempfile.TemporaryDirectory() as folder:
        source = source.replace(*edit) if variant == "wrong" else source
        report = tp.check_kernel(source, dialect=dialect, save_to=folder, **options)
    assert report.ok == (variant == "right") and str(report), report
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
