import time

import numpy as np
import pytest

import texpack as tp
from texpack.backends.gl import session


@pytest.mark.parametrize("is_named", [False, True])
def test_large_textures_linger_only_briefly_and_only_by_default(monkeypatch, is_named):
    monkeypatch.setattr(session, "LINGER_SECONDS", 0.3)
    monkeypatch.setattr(session, "POOL_BYTES", 1000 + is_named)
    with tp.Device(pool_bytes=1000) as device:
        pool = device.backend.session.pool
        with device.backend.held():
            tp.pack(np.ones((64, 64), "f4"), device=device).release()
            assert (device.live_textures, pool.idle_bytes > 1000) == (0, not is_named)
        deadline = time.monotonic() + 30
        while pool.idle_bytes > 1000:
            assert time.monotonic() < deadline
            time.sleep(0.05)
        assert tp.pack([1.0], device=device).numpy() == 1
