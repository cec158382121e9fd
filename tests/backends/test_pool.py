import numpy as np

import texpack as tp


def test_the_pool_keeps_no_more_than_its_limit():
    with tp.Device(pool_bytes=1000) as device:
        tp.pack(np.ones((64, 64), "f4"), device=device).release()
        assert device.live_textures == 0
        assert device.backend.session.pool.idle_bytes <= 1000
        assert tp.pack([1.0], device=device).numpy() == 1
