"""One tensor of a GGUF model. The file is mapped, so it may be far larger than any other dump."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from ..storage import BYTES, FLOAT16, FLOAT32
from .options import Contents, Options, Unreadable, choose_key, optional_package, require_memory

_MAGIC = b"GGUF"


def is_gguf(path: str | os.PathLike[str], options: Options) -> bool:
    if options.format or not os.path.isfile(path) or not os.access(path, os.R_OK):
        return options.format == "gguf"
    with open(path, "rb") as file:
        start = file.read(8)
    has_version = start[:4] == _MAGIC and sorted(start[4:])[:3] == [0, 0, 0]
    return has_version or (bool(start) and os.fspath(path).lower().endswith(".gguf"))


def read_gguf(path: str | os.PathLike[str], options: Options) -> Contents:
    """Quantised blocks stay bytes, in a row for each of the tensor's, unless values are asked for."""
    gguf = optional_package("gguf", "gguf", "a GGUF model")
    if options.are_for_raw_bytes or options.skips:
        raise Unreadable(
            "is GGUF, and byte_order, offset, row_pitch, width and skips are for raw bytes or text"
        )

    class WholeReader(gguf.GGUFReader):  # type: ignore[misc, name-defined]
        def _get(self, offset: int, dtype: Any, count: int = 1, *more: Any, **named: Any) -> Any:
            """The package reads on past the end of a file, for as long as a damaged count says."""
            if (end := int(offset) + int(count) * np.dtype(dtype).itemsize) > self.data.size:
                raise Unreadable(
                    f"is truncated: it has {self.data.size} bytes, and its header needs at least {end}"
                )
            return super()._get(offset, dtype, count, *more, **named)

    try:
        reader = WholeReader(path)
    except Unreadable:
        raise
    except Exception as error:  # It raises whatever numpy does.
        raise Unreadable(f"is not a GGUF model that the package gguf can read ({error!s:.200})") from error
    tensors = {each.name: each for each in reader.tensors}
    tensor = tensors[choose_key(list(tensors), options.key)]
    kind, shape = tensor.tensor_type.name, tuple(map(int, tensor.shape[::-1]))
    if tensor.data.dtype != BYTES:
        require_memory(tensor.data.nbytes, f"a tensor of shape {shape}", options)
        return Contents(
            tensor.data.astype(FLOAT32) if (kind, options.dtype) == ("F16", FLOAT32) else tensor.data
        )
    if reader.byte_order == "S":
        raise Unreadable(f"holds {kind} in big-endian order", "Convert it with gguf-convert-endian")
    if options.dtype == FLOAT16:
        raise Unreadable(
            f"holds {kind}, not float16", "Leave out dtype= for its bytes, or give float32 for its values"
        )
    as_values = kind == "BF16" or options.wants_values or options.dtype == FLOAT32
    require_memory(
        int(tensor.n_elements) * 4 if as_values else tensor.data.nbytes, f"a tensor of shape {shape}", options
    )
    if not as_values:
        return Contents(tensor.data, blocks=(f"ggml_{kind.lower()}", shape))
    try:
        with np.errstate(all="ignore"):
            return Contents(gguf.dequantize(np.asarray(tensor.data), tensor.tensor_type))
    except NotImplementedError:
        raise Unreadable(f"holds {kind}, which the package gguf cannot dequantise") from None
