"""Finds the fault in ncnn's Permute layer on Vulkan. It needs `pip install ncnn`."""

import ncnn
import numpy as np

import texpack as tp

MODEL = "7767517\n2 2\nInput in 0 1 x\nPermute swap 1 1 x y 0=1\n"


def check(storage):
    with ncnn.Net() as net:
        net.opt.use_vulkan_compute = True
        net.opt.use_fp16_packed, net.opt.use_fp16_arithmetic = False, False
        net.opt.use_fp16_storage = storage == "float16"
        net.load_param_mem(MODEL)
        net.load_model(ncnn.DataReaderFromEmpty())

        def permute(texels, plans):
            x = tp.reference.unpack(texels["x"], plans["x"].shape, "webgpu_buffer").astype(np.float32)
            with net.create_extractor() as extractor:
                extractor.input("x", ncnn.Mat(x).clone())
                return np.array(extractor.extract("y")[1]).astype(storage).ravel()

        layouts = {"x": "webgpu_buffer"}, "webgpu_buffer"
        return tp.check_op(permute, lambda x: x.swapaxes(1, 2), *layouts, shapes="c h w", storage=storage)


for storage in ("float32", "float16"):
    print(f"{storage}: {check(storage)}")
