import os
import shutil
from importlib.util import find_spec

import pytest

import texpack as tp
from texpack.device import opened

# Workers inherit it, and raise what the layer reports.
os.environ.setdefault("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation")


def _opened(api, package):
    if not find_spec(package) or (api == "vulkan" and not shutil.which("glslc")):
        pytest.skip(f"needs the package {package}, and for Vulkan glslc")
    try:
        with opened(None, api) as device:
            return device
    except tp.DeviceError as error:
        pytest.skip(error.problem)


@pytest.fixture(scope="session")
def vulkan():
    return _opened("vulkan", "vulkan")


@pytest.fixture(scope="session")
def wgpu():
    return _opened("wgpu", "wgpu")


@pytest.fixture
def on_lavapipe(vulkan):
    if "llvmpipe" not in vulkan.renderer:
        pytest.skip("a hardware GPU must not be hung, and has no cap on loops")
