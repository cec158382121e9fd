"""A program for `conform --command`. Its argument is Python that may spoil `reply`, or stop."""

import base64
import json
import os  # noqa: F401
import sys
import time  # noqa: F401

import numpy as np

import texpack as tp

for line in sys.stdin:
    request = json.loads(line)
    op, shape, layout = request["op"], tuple(request["shape"]), request["layout"]
    data = np.frombuffer(base64.b64decode(request["data"]), request["storage"])
    limit = {"max_texture_size": request["max_texture_size"]}
    if op == "pack":
        result = tp.reference.pack(data.reshape(shape), layout, **limit)
    else:
        result = tp.reference.unpack(data, shape, layout, **limit)
    reply = {}
    exec(sys.argv[1])
    print(
        json.dumps({"id": request["id"], "data": base64.b64encode(result.tobytes()).decode(), **reply}),
        flush=True,
    )
