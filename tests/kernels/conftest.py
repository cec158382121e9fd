import shutil
from functools import cache
from importlib.util import find_spec

import pytest

import texpack as tp
from texpack.device import opened


@cache
def _restarted(api):
    """An earlier test may have started its worker without the layer."""
    opened(None, api).enter_result.release()
    return opened(None, api).enter_result


def _validated(api, monkeypatch):
    """A worker inherits the variable, and raises what the layer reports. Chromium must not get it."""
    if not find_spec(api) or (api == "vulkan" and not shutil.which("glslc")):
        pytest.skip(f"needs the package {api}, and for Vulkan glslc")
    monkeypatch.setenv("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation")
    try:
        return _restarted(api)
    except tp.DeviceError as error:
        pytest.skip(error.problem)


@pytest.fixture
def vulkan(monkeypatch):
    return _validated("vulkan", monkeypatch)


@pytest.fixture
def wgpu(monkeypatch):
    return _validated("wgpu", monkeypatch)


@pytest.fixture
def on_lavapipe(vulkan):
    if "llvmpipe" not in vulkan.renderer:
        pytest.skip("a hardware GPU must not be hung, and has no cap on loops")
