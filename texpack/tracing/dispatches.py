"""Makes a Pass of a recorded WebGPU dispatch. Its buffers get their names and types from the shader."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from ..errors import InputError
from ..languages import load
from ..languages.base import Module, Source
from ..languages.bindings import Binding
from ..languages.wgsl.reflection import WgslInterface
from ..languages.wgsl.rewrites import with_one_entry
from ..languages.wgsl.text import WgslText
from ..layouts.shapes import Shape, as_shape
from .captures import BufferCapture, Capture, Contents, Pass

_Slot = tuple[int, int]  # a group and a binding


def dispatch_of(fields: dict[str, Any], text: str, contents_of: Callable[[Any], Contents]) -> Pass:
    entry, refusal = fields.get("entry") and str(fields["entry"]), str(fields.get("refusal") or "")
    recorded = {(int(each["group"]), int(each["binding"])): each for each in fields["bindings"]}
    declared = None if refusal else _bindings(text, entry)
    inputs: dict[str, Capture | None] = {}
    outputs: dict[str, Capture | None] = {}
    for slot in sorted(recorded if declared is None else declared):
        binding = declared[slot] if declared else Binding("group{}_binding{}".format(*slot), "buffer")
        format = "uint8" if binding.kind == "block" else binding.dtype.name if binding.type else "uint32"
        for moment, captures in (("before", inputs), ("after", outputs)):
            if captures is inputs or moment in recorded.get(slot, ()):
                seen = recorded.get(slot, {}).get(moment)
                captures[binding.name] = seen and BufferCapture.of(
                    contents_of(seen), format, binding.kind == "block"
                )
    groups = _groups(fields["groups"], contents_of)
    return Pass(
        str(fields.get("name", "")),
        text,
        partial(_module, entry),
        {},
        inputs,
        outputs,
        tuple(map(str, fields.get("caveats", ()))),
        groups=groups or (0,),
        constants={str(name): np.array(float(value)) for name, value in fields["constants"].items()},
        subgroup_size=fields.get("subgroup_size") and int(fields["subgroup_size"]),
        refusal=refusal,
        loss=str(fields.get("lost") or ("" if groups else "its dispatch's size could not be read")),
    )


def _groups(given: Any, contents_of: Callable[[Any], Contents]) -> Shape:
    """An indirect dispatch has them in a buffer."""
    return as_shape(contents_of(given).read("uint32", 3).tolist() if isinstance(given, dict) else given or ())


@lru_cache(maxsize=256)
def _module(entry: str | None, text: str) -> Module:
    """A browser has taken it, so it need not be held to their rules."""
    return load(with_one_entry(WgslText(text), entry), Source("", "wgsl", entry_point=entry))


@lru_cache(maxsize=256)
def _bindings(text: str, entry: str | None) -> dict[_Slot, Binding] | None:
    """Those that the entry point uses. None if texpack cannot read the shader, as its replay then says."""
    try:
        interface = WgslInterface(_module(entry, text).text)
    except (InputError, LookupError):
        return None
    slots = interface.slots.items()
    return {
        (each.group, each.number): interface.bindings[name]
        for name, each in slots
        if name in interface.bindings
    }
