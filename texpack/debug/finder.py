"""Finds where values occur in a tensor."""

from __future__ import annotations

import numpy as np

from ..storage import FLOAT32, Array, bits

MAX_HITS = 4
_CHUNK = 1 << 17  # small enough to stay in the cache while every value is looked for


class Finder:
    def __init__(self, tensor: Array) -> None:
        self._tensor = tensor
        self._flat = bits(tensor.reshape(-1))
        self._hits: dict[int, list[int]] = {}

    def find(self, values: Array) -> list[list[int]]:
        """For each value, the first few flat indices that have its bits."""
        keys = bits(values).tolist()
        missing: dict[int, list[int]] = {key: [] for key in keys if key not in self._hits}
        self._hits |= missing
        for start in range(0, self._flat.size if missing else 0, _CHUNK):
            chunk = self._flat[start : start + _CHUNK]
            low, high = int(chunk.min()), int(chunk.max())
            for key, hits in missing.items():
                if len(hits) < MAX_HITS and low <= key <= high:
                    hits += (start + np.flatnonzero(chunk == key)[: MAX_HITS - len(hits)]).tolist()
        return [self._hits[key] for key in keys]

    def find_nearest(self, values: Array) -> list[list[int]]:
        """The same for values with noise, in a tensor so small that the right one is among the nearest."""
        flat = self._tensor.reshape(-1)
        if flat.dtype.kind != "f" or flat.size > 8 * _CHUNK:
            return [[] for _ in values]
        flat, count = flat.astype(FLOAT32, copy=False), min(MAX_HITS, flat.size)
        return [np.argpartition(abs(flat - value), count - 1)[:count].tolist() for value in values]
