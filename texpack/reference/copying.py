"""A strided copy that stays fast when the innermost axes are only a texel long."""

from __future__ import annotations

import numpy as np

from ..storage import Array

_SMALL = 4096  # elements; below this the set-up costs more than it saves
_CACHE_BYTES = 1 << 18
_TEXEL_BYTES = 16


def copy_strided(target: Array, source: Array) -> None:
    """`target[...] = source`, for arrays of one shape and type."""
    if target.size < _SMALL:
        target[...] = source
        return
    target, source = target.squeeze(), source.squeeze()
    slowest_first = np.argsort(target.strides)[::-1]
    target, source = target.transpose(slowest_first), source.transpose(slowest_first)
    run = target.shape[-1] * target.itemsize
    if run <= _TEXEL_BYTES and target.strides[-1] == source.strides[-1] == target.itemsize:
        # Neighbours that stay together move as one wider item.
        target, source = target.view(f"V{run}")[..., 0], source.view(f"V{run}")[..., 0]
    _copy_in_chunks(target, source)


def _copy_in_chunks(target: Array, source: Array) -> None:
    """numpy loops over the target's last axis. If that is short, make one long pass for each of its items."""
    if target.ndim == 1 or target.shape[-1] > 4:
        target[...] = source
    elif target.nbytes <= _CACHE_BYTES or target.size <= 4 * _SMALL:
        for item in range(target.shape[-1]):
            _copy_in_chunks(target[..., item], source[..., item])
    elif len(target) == 1:
        _copy_in_chunks(target[0], source[0])
    else:  # The passes revisit the same cache lines, so keep them near.
        step = max(1, len(target) * _CACHE_BYTES // target.nbytes)
        for start in range(0, len(target), step):
            _copy_in_chunks(target[start : start + step], source[start : start + step])
