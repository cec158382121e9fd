"""Captures fresh textures from ONNX Runtime Web and TensorFlow.js, and checks them with texpack."""

import argparse
import gzip
import json
import sys
from pathlib import Path

from texpack._support.files import write_atomically
from texpack.backends.browser.launching import find_browser
from texpack.errors import DeviceError, InputError, TexpackError
from texpack.layouts.shapes import parse_shape

from . import engines, judging
from .engines import ENGINES, Record


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/record", description=__doc__)
    add = parser.add_argument
    add(
        "engines",
        nargs="*",
        default=[*ENGINES],
        metavar="ENGINE",
        help="ort or tfjs, or ort@VERSION (default: both, the latest)",
    )
    add("--shape", action="append", default=[], help="only this shape; may be repeated")
    add("--browser", metavar="PATH", help="the Chromium or Chrome to use")
    add(
        "-o",
        "--output",
        type=Path,
        metavar="FOLDER",
        help="write the textures here, in the form of conformance/recorded",
    )
    options = parser.parse_args()
    if unknown := [name for name in options.engines if name.partition("@")[0] not in ENGINES]:
        parser.error(f"no engine is called {unknown[0]}; choose from {', '.join(ENGINES)}")
    try:
        find_browser(options.browser)
        faults = sum(try_engine(name, options) for name in options.engines)
    except TexpackError as error:
        print(f"tools/record: {error}", file=sys.stderr)
        return 3 if isinstance(error, DeviceError) else 2
    return int(faults > 0)


def try_engine(choice: str, options: argparse.Namespace) -> int:
    name, _, version = choice.partition("@")
    cases = [
        (parse_shape(shape), judging.HARDWARE_LIMIT) for shape in options.shape
    ] or judging.default_shapes()
    if not (requests := judging.requests_for(ENGINES[name], cases)):
        raise InputError(f"No layout of {name} holds these shapes.")
    engine, script = engines.build(name, version or "latest")
    print(f"{engine}: recording {len(requests)} textures", flush=True)
    files: dict[str, list[Record]] = {}
    faults, inherited, badly_packed = 0, 0, set()
    for record in engines.record(script, requests, options.browser):
        case = (*record["shape"], record["max_texture_size"])
        if record["producer"] == "unpack" and case in badly_packed:
            inherited += 1
            continue
        if lines := judging.fault_of(record):
            faults += 1
            badly_packed |= {case} if record["producer"] == "pack" else set()
            limit = (
                f", limit {record['max_texture_size']}"
                if record["max_texture_size"] != judging.HARDWARE_LIMIT
                else ""
            )
            print(
                f"FAULT {record['layout']} {record['shape']} by {record['producer']}{limit}",
                *lines,
                sep="\n  ",
                flush=True,
            )
        files.setdefault(record["layout"] + ("_engine_faults" if lines else ""), []).append(
            {**record, "engine": engine}
        )
    for stem, records in files.items() if options.output else ():
        text = "".join(json.dumps(record) + "\n" for record in records)
        write_atomically(options.output / f"{stem}.jsonl.gz", gzip.compress(text.encode(), mtime=0))
    right = len(requests) - faults - inherited
    print(f"{engine}: {right} right, {faults} faulty, {inherited} skipped as unpacked from a faulty pack\n")
    return faults


if __name__ == "__main__":
    sys.exit(main())
