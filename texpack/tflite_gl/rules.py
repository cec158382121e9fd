"""The rules that TFLite's reader imposes beyond a valid FlatBuffer. Loading and saving check them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from .schema import ROOT, TABLES, Tree, place_of, table_of

# For each type of uniform: its arm of the union, and the lengths that are read. Pairs come in any number.
UNIFORM_FORMS = {
    "INT32": ("DataInt32", (1, 2, 4)),
    "UINT32": ("DataUint32", (1, 4)),
    "FLOAT32": ("DataFloat", (1, 2, 4)),
    "INT32_2": ("DataInt32", None),
}
_MAX_TOLD = 20


def broken_rules(tree: Tree) -> str:
    """One line for each rule that the tree breaks. Empty if there are none."""
    found = list(islice(_problems(tree, ROOT, "", len(tree.get("shaders", ()))), _MAX_TOLD + 1))
    return "".join(
        f"\n  {problem}" for problem in found[:_MAX_TOLD] + (["and more"] if len(found) > _MAX_TOLD else [])
    )


def _problems(tree: Tree, name: str, place: str, shaders: int) -> Iterator[str]:
    for slot, field in enumerate(TABLES[name]):
        where, value = place_of(place, field.name), tree.get(field.name)
        if field.name == "binary":  # It is never read.
            continue
        if value == "NONE" and field.kind == "enum":
            yield f"{where}: the union is not set"
        elif value is None:
            if table_of(name, slot, tree) != "NONE":
                yield f"{where}: it is absent"
        elif field.kind in ("table", "union"):
            yield from _problems(value, table_of(name, slot, tree), where, shaders)
        elif isinstance(value, list) and len(value) > field.limit:
            yield f"{where}: it has {len(value)} items, and the limit is {field.limit}"
        elif field.kind == "tables":
            for number, item in enumerate(value):
                yield from _problems(item, field.of, place_of(place, field.name, number), shaders)
        elif field.name == "shader_index" and value >= shaders:
            yield f"{where}: it is {value}, but the model has {shaders} shaders"
    if name == "UniformParameter" and "data" in tree.get("data", ()):
        yield from _uniform_problems(tree, f"{place} {tree.get('name', '')!a:.60}")


def _uniform_problems(uniform: Tree, place: str) -> Iterator[str]:
    kind, count = uniform["type"], len(uniform["data"]["data"])
    arm, lengths = UNIFORM_FORMS[kind]
    if uniform["data_type"] != arm:
        yield f"{place}, data_type: {kind} needs {arm}, not {uniform['data_type']}"
    elif count not in lengths if lengths else count % 2:
        allowed = " or ".join(map(str, lengths)) if lengths else "an even number of"
        yield f"{place}, data: {kind} takes {allowed} values, not {count}"
