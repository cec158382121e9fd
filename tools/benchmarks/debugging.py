"""Checking and diagnosing a dump, against packing its tensor with the reference."""

from __future__ import annotations

import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import texpack as tp
from texpack.storage import Array

from .measuring import Row, of_its_time, race

SHAPE = (16, 1024, 1024)


def blanked(texels: Array) -> Array:
    texels[len(texels) // 2 :] = 0
    return texels


def spoilt_last_column(texels: Array) -> Array:
    texels[:, -1] += np.random.default_rng(0).random(texels[:, -1].shape)
    return texels


# Each spoils the texels, and names the causes that must be found.
FAULTS: dict[str, tuple[Callable[[Array], Array], set[str]]] = {
    "flipped": (lambda t: t[::-1], {"rows_flipped"}),
    "flipped and swapped": (lambda t: t[::-1, :, [2, 1, 0, 3]], {"rows_flipped", "lanes_swapped"}),
    "shifted": (lambda t: np.roll(t, 1234), {"shifted"}),
    "another layout": (
        lambda t: tp.reference.pack(tp.reference.unpack(t, (len(t) // 512, 1024, 1024)), "tfjs_dense"),
        {"other_layout"},
    ),
    "float16": (lambda t: t.astype("f2").astype("f4"), {"half_precision"}),
    "byte order": (lambda t: t.byteswap(), {"byte_order"}),
    "unwritten": (blanked, {"unwritten"}),
    "unexplained": (spoilt_last_column, set()),
}
NOISY_FAULTS = {
    **{name: fault for name, fault in FAULTS.items() if name != "float16"},
    "noise alone": (lambda t: t, {"rounding_noise"}),
    "shifted far": (lambda t: np.roll(t, t.size // 3), {"shifted"}),
    "scaled": (lambda t: t * np.float32(0.5), {"scaled"}),
    "lane copied": (lambda t: t[..., [0, 1, 2, 2]], {"lane_copied"}),
}
# Each turns normal values into what a network holds.
DATA: dict[str, Callable[[Array], Array]] = {
    "ReLU": lambda values: np.maximum(values, 0),
    "a mask": lambda values: (values > 0).astype(np.float32),
}


def noise(shape: tuple[int, ...]) -> Array:
    return np.random.default_rng(0).random(shape, np.float32) + 1


def spoiled_check(tensor: Array, fault: str) -> Callable[[], tp.Report]:
    spoil, kinds = FAULTS[fault]
    check = partial(tp.check, np.ascontiguousarray(spoil(tp.reference.pack(tensor))), tensor, "packed")
    assert {cause.kind for cause in check().causes} == kinds, check()
    return check


def checks() -> Iterator[Row]:
    tensor = noise(SHAPE)
    pack = partial(tp.reference.pack, tensor)
    check = partial(tp.check, pack(), tensor)
    assert check()
    yield of_its_time(f"{SHAPE} passing check; the reference pack", *race(check, pack), 3)
    times = {fault: race(spoiled_check(tensor, fault), pack, 3) for fault in FAULTS}
    worst = max(times, key=lambda fault: times[fault][0] / times[fault][1])
    yield of_its_time(f"slowest of {len(times)} diagnoses, {worst}; the reference pack", *times[worst], 30)


def noisy() -> Iterator[Row]:
    rng, times, peaks = np.random.default_rng(0), {}, {}
    for data, make in DATA.items():
        tensor = make(rng.standard_normal(SHAPE, np.float32))
        computed = tensor * (1 + np.float32(1e-3) * rng.standard_normal(SHAPE, np.float32))
        for fault, (spoil, kinds) in NOISY_FAULTS.items():
            check = partial(
                tp.check, np.ascontiguousarray(spoil(tp.reference.pack(computed))), tensor, "packed"
            )
            assert {cause.kind for cause in check().causes} == kinds, check()
            times[f"{fault}, in {data}"] = race(check, partial(tp.reference.pack, tensor), 3)
            peaks[f"{fault}, in {data}"] = peak_bytes(check)
    for name, chosen in (("explained", False), ("unexplained", True)):
        group = [case for case in times if case.startswith("unexplained") == chosen]
        worst = max(group, key=lambda case: times[case][0] / times[case][1])
        yield of_its_time(
            f"slowest of {len(group)} noisy dumps {name}: {worst}; the reference pack", *times[worst], 40
        )
    worst = max(peaks, key=peaks.__getitem__)
    ratio, figures = (
        peaks[worst] / tensor.nbytes,
        f"{peaks[worst] >> 20} MiB against {tensor.nbytes >> 20} MiB",
    )
    yield Row(
        f"their highest peak of memory: {worst}; the tensor",
        figures,
        f"{ratio:.1f}x",
        "at most 6x",
        ratio <= 6,
    )


def inference() -> Iterator[Row]:
    shape, pattern = (4, 61, 65, 67), "n c h w -> (n c)/8 h | w (n c)/4%2 | (n c)%4"
    tensor = tp.ascending(shape)
    pack = partial(tp.reference.pack, tensor, pattern)
    infer = partial(tp.infer_layout, pack(), tensor)
    assert np.array_equal(tp.reference.pack(tensor, infer().pattern), pack())
    yield of_its_time(f"inferring a layout from {shape}; the reference pack", *race(infer, pack), 100)


def peak_bytes(work: Callable[[], object]) -> int:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def scaling() -> Iterator[Row]:
    large, small = (spoiled_check(noise((batch, 1024, 1024)), "flipped and swapped") for batch in (50, 5))
    yield of_its_time("diagnosis of 50M elements; of 5M", *race(large, small, 3), 12)
    ours, peer = peak_bytes(large), peak_bytes(small)
    figures = f"{ours >> 20} MiB against {peer >> 20} MiB"
    yield Row(
        "its peak memory; the same for 5M", figures, f"{ours / peer:.1f}x", "at most 12x", ours <= 12 * peer
    )


def logs() -> Iterator[Row]:
    forms = {
        "CSV": "{value:f}",
        "`out[i] = 1.5`": "out[{index}] = {value:f}",
        "logcat": "12-25 20:26:30.{millisecond:03} 12345 12367 D Engine  : {value:f}",
    }
    with TemporaryDirectory() as folder:

        def reader(name: str, count: int) -> Callable[[], object]:
            path, values = Path(folder, f"{list(forms).index(name)}-{count}.txt"), noise((count,)).tolist()
            lines = (forms[name].format(index=i, millisecond=i % 1000, value=v) for i, v in enumerate(values))
            path.write_text("\n".join(lines))
            assert tp.load_dump(path).shape == (count,)
            return partial(tp.load_dump, path)

        csv = reader("CSV", 200_000)
        for name in list(forms)[1:]:
            usual = reader(name, 200_000)
            yield of_its_time(f"reading 200,000 lines of {name}; of CSV", *race(usual, csv, 5), 3)
            yield of_its_time("ten times as many; 200,000", *race(reader(name, 2_000_000), usual, 1), 12)
