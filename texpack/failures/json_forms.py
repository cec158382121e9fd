"""Plans and arrays in JSON, as failure files, test vectors and the command protocol all hold them."""

from __future__ import annotations

import base64
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..layouts import registry
from ..layouts.blocks.declaring import definition_of
from ..layouts.layout import USER, Layout
from ..layouts.planning import Plan, plan
from ..storage import Array, little_endian_bytes


def to_base64(array: Array) -> str:
    """JSON's numbers have no NaN, let alone its payload."""
    return base64.b64encode(little_endian_bytes(array)).decode()


def from_base64(text: str, dtype: DTypeLike) -> Array:
    data = base64.b64decode("".join(text.split()), validate=True)
    return np.frombuffer(data, np.dtype(dtype).newbyteorder("<")).astype(dtype)


def array_to_json(array: Array) -> dict[str, Any]:
    return {"dtype": array.dtype.name, "shape": array.shape, "base64": to_base64(array)}


def array_from_json(fields: dict[str, Any]) -> Array:
    if np.dtype(str(fields["dtype"])).kind not in "fiub":
        raise ValueError(f"dtype {fields['dtype']!r} is not a type of numbers")
    return from_base64(fields["base64"], fields["dtype"]).reshape(fields["shape"])


def layout_to_json(layout: Layout) -> dict[str, Any]:
    """A layout of the user's comes with its definition, as another process does not know its name."""
    if layout.evidence != USER:
        return {"layout": str(layout)} | ({"is_aligned": True} if layout.alignment else {})
    if layout.blocks:
        return {"layout": str(layout), "blocks": definition_of(layout.blocks)}
    options = {"is_3d": layout.kind == "3d", "gaps_are_spare": layout.gaps_are_spare}
    return {"layout": str(layout), "definition": {"pattern": layout.pattern, **options}}


def plan_to_json(planned: Plan) -> dict[str, Any]:
    return {
        **layout_to_json(planned.layout),
        **planned.to_dict(),
        "max_texture_size": planned.max_texture_size,
    }


def layout_from_json(fields: dict[str, Any]) -> Layout:
    if "blocks" in fields:
        return registry.named_blocks(str(fields["layout"]), fields["blocks"])
    if "definition" in fields:
        return registry.named_pattern(str(fields["layout"]), **fields["definition"])
    layout = registry.layout(fields["layout"])
    # The first release's ncnn_pack4 had no alignment, which matters for the narrow types.
    is_old = layout.name == "ncnn_pack4" and "is_aligned" not in fields
    is_narrow = np.dtype(fields.get("storage", "float32")).itemsize < 4
    return registry.layout(layout, aligned=False) if is_old and is_narrow else layout


def plan_from_json(fields: dict[str, Any]) -> Plan:
    # A buffer layout without "is_buffer" lies in a texture, as in every file of the first two releases.
    extent = {side: None if fields.get("is_buffer") else fields[side] or None for side in ("width", "height")}
    keywords = {"storage": fields["storage"], "max_texture_size": fields["max_texture_size"], **extent}
    return plan(fields["shape"], layout_from_json(fields), **keywords)
