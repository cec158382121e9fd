"""JSON: an array, flat or nested, or the object that stringifying a typed array gives."""

from __future__ import annotations

import json
import re
from collections import Counter
from math import prod
from typing import Any

from ...storage import Array
from ..options import MAX_AXES, Options, Unreadable, choose_key, from_a_cpu, refuse_key, too_deep
from .numerals import NotANumber, as_values
from .vocabulary import CPU, FAILURE, OUTCOME, REFERENCE, REMARK

_SHAPE_KEYS = ("shape", "dims")
_OBJECT = re.compile(r'\{\s*"\w+"\s*:')
_STATES_SHAPE = re.compile(r'\s*\{.{0,200}"(?:shape|dims)": *\[')
_GPU = re.compile("gpu|webgl|webgpu|vulkan|metal|opencl|cuda", re.IGNORECASE)
_FENCE = re.compile("^```.*", re.MULTILINE)  # as copied from Markdown


def parse(text: str) -> Any:
    """The document with its numbers as text, which keeps -0 and large integers. None if not JSON."""
    try:
        document = _loads(text)
    except RecursionError:
        raise too_deep() from None
    except ValueError as error:
        if _STATES_SHAPE.match(text):  # Read as text, it would lose that shape.
            raise Unreadable(f"looks like JSON, but is not valid: {error}") from None
        return None
    return document if isinstance(document, list | dict) else None


def syntax_error(text: str) -> str:
    """A sentence, if the text looks like a JSON object and is not one."""
    try:
        if _OBJECT.search(text[:4096]):
            _loads(text)
    except ValueError as error:
        return f". It looks like JSON, but is not valid: {error}"
    return ""


def _loads(text: str) -> Any:
    unfenced = _FENCE.sub("", text) if "```" in text[:100] else text
    return json.loads(unfenced, parse_int=str, parse_float=str, parse_constant=str, object_pairs_hook=_object)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Python would keep only the last of two equal keys."""
    if len(members := dict(pairs)) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise Unreadable(f"has the key {key[:40]!r} more than once in one object")
    return members


def read_document(document: Any, options: Options) -> Array:
    stated: Any = None
    path = options.key.split("/") if options.key else []
    while isinstance(document, dict) and not _is_typed_array(document):
        stated = next((document[key] for key in _SHAPE_KEYS if isinstance(document.get(key), list)), stated)
        keys = [key for key, value in document.items() if isinstance(value, list | dict)]
        key = choose_key(keys, path.pop(0)) if path else _only_array(document, keys, options.is_compared)
        document = document[key]
    refuse_key("/".join(path))
    shape, words = _flatten(document)
    try:
        values = as_values(words, options.dtype).reshape(shape)
    except NotANumber as error:
        raise Unreadable(f"has {error.word[:40]!r} where a number should be") from None
    sizes = [
        int(size) for size in stated or () if isinstance(size, str) and size.isdecimal() and len(size) < 12
    ]
    # A dump's record may state the tensor's shape, which is then not the shape of its texels.
    return (
        values.reshape(sizes)
        if 0 < len(sizes) <= MAX_AXES and len(shape) == 1 and 0 < prod(sizes) == values.size
        else values
    )


def _only_array(document: dict[str, Any], keys: list[str], is_compared: bool) -> str:
    keys = [key for key in keys if key not in (*_SHAPE_KEYS, "strides")]
    if len(keys) > 1 and all(key.isdecimal() and type(document[key]) is dict for key in keys):
        raise Unreadable(
            "holds numbered objects, which pandas writes for columns as well as for rows",
            'Save it with to_json(orient="values"), or choose one with key= ({prefix}key)',
        )
    array = choose_key(keys, None)
    if lost := [key for key, value in document.items() if _is_lost(key, value, array)]:
        raise Unreadable(
            f"has {lost[0][:40]!r} beside the array {array[:40]!r}, which may be a failure or another series",
            "To read the array anyway, pass its name as key= ({prefix}key)",
            option="key",
        )
    if is_compared and CPU.search(array):
        raise from_a_cpu(repr(array[:40]))
    return array


def _is_lost(key: str, value: Any, array: str) -> bool:
    """Whether the only array may be the CPU's, as beside `"gpu": null` or `"fallback": true`."""
    if isinstance(value, list | dict) or REMARK.search(key):
        return False
    if value is True and FAILURE.search(key):
        return True
    if OUTCOME.search(key):
        return isinstance(value, str) and not re.fullmatch(r"|0|200|ok|none|\w*success", value, re.IGNORECASE)
    if REFERENCE.search(array) or re.search(r"[0-9], ?[-0-9.]+, ?[-0-9]|^\[", str(value)):
        return True
    if value is None or value in ("", "NaN") or CPU.search(str(value)) or _GPU.fullmatch(key):
        return True
    return bool(FAILURE.search(str(value)) or (FAILURE.search(key) and value != "0"))


def _is_typed_array(document: dict[str, Any]) -> bool:
    return bool(document) and all(
        key.isdecimal() and type(item) is not dict for key, item in document.items()
    )


def _items(node: Any) -> list[Any]:
    if isinstance(node, list):
        return node
    if not _is_typed_array(node):
        raise Unreadable("has an object where an array of numbers should be")
    try:
        return [node[str(index)] for index in range(len(node))]
    except KeyError as error:
        raise Unreadable(f"lacks element {error} of its typed array") from None


def _flatten(document: Any) -> tuple[list[int], list[str]]:
    shape: list[int] = []
    level = [document]
    while level and isinstance(level[0], list | dict):
        rows = [_items(node) if isinstance(node, list | dict) else None for node in level]
        if len(shape) == MAX_AXES:
            raise too_deep()
        if any(row is None or len(row) != len(rows[0] or ()) for row in rows):
            raise Unreadable(f"is not a rectangular array: its rows at depth {len(shape) + 1} differ")
        shape.append(len(rows[0] or ()))
        level = [item for row in rows for item in row or ()]
    if not set(map(type, level)) <= {str, type(None)}:
        raise Unreadable("is not a rectangular array of numbers")
    return shape, ["nan" if word is None else word for word in level]
