"""Pack and read, against TensorFlow.js. It runs on Chromium's SwiftShader, and texpack on the device."""

from __future__ import annotations

import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from recorder.engines import build

import texpack as tp
from texpack.layouts.shapes import Shape

from .browser import blank_page
from .measuring import Row, as_fast, seconds
from .packing import pack_and_read, small_shapes

_LARGE = (1, 3, 1024, 1024)


def tfjs() -> Iterator[Row]:
    engine, script = build("tfjs", "latest", Path(__file__).with_name("tfjs_peer.js"))
    name = f"TensorFlow.js {engine.rpartition('@')[2]}"

    def race(shapes: list[Shape], rounds: int, uses_uniforms: bool = False) -> list[tuple[float, float]]:
        """Each side starts on a new context."""
        tensors, times = [tp.ascending(shape) for shape in shapes], []
        with blank_page() as page, tp.Device() as device:
            page.add_script_tag(content=script)
            ours = partial(map, partial(pack_and_read, device=device), tensors)
            for _ in range(rounds):
                theirs, texels = page.evaluate("request => time(request)", [shapes, uses_uniforms])
                times.append((seconds(lambda: list(ours())), theirs))
            assert texels == pack_and_read(tensors[-1], device).ravel()[-64:].tolist()
        return times

    medians = map(statistics.median, zip(*race([_LARGE], 11)[2:], strict=True))
    yield as_fast(f"{_LARGE} upload, pack and read; {name}", *medians, 5)
    for uses_uniforms in (False, True):
        flag = " with its shapes as uniforms" if uses_uniforms else ""
        yield as_fast(
            f"200 new small shapes; {name}{flag}",
            *race(small_shapes(200), 1, uses_uniforms)[0],
            4 if uses_uniforms else 0,
        )
