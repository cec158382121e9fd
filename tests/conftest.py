import gc
from collections import defaultdict
from functools import cache
from importlib.util import find_spec
from random import Random

import pytest
from helpers import create_context, run_python
from hypothesis import HealthCheck, settings

import texpack as tp
from texpack.device import opened
from texpack.languages.spirv import tools
from texpack.shaders import files

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Of a test marked sampled(n), all but n seeded cases count as long runs."""
    cases = defaultdict(list)
    for item in items:
        if marker := item.get_closest_marker("sampled"):
            cases[item.function, marker.args[0]].append(item)
    for (_, count), alike in cases.items():
        for item in Random(0).sample(alike, len(alike))[count:]:
            item.add_marker("corpus")


@pytest.fixture(autouse=True)
def terminal_width(monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")


@pytest.fixture(autouse=True)
def failures_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("TEXPACK_FAILURES", str(tmp_path / "texpack-failures"))


@pytest.fixture
def device():
    """The default device. Without one the test fails, as it does if a texture outlives it."""
    device = tp.Device.default()
    before = device.live_textures
    yield device
    if device.live_textures > before:
        gc.collect()
    assert device.live_textures <= before


@pytest.fixture
def own_device():
    with tp.Device() as device:
        yield device


@pytest.fixture
def users_context():
    """A moderngl context made as users make one, and left current."""
    context = create_context()
    yield context
    context.__exit__(None, None, None)
    context.release()


@pytest.fixture(scope="session")
def softpipe():
    """For tests that choose Mesa's softpipe. Where there is a GPU, they would run on that instead."""
    script = "import texpack as tp; print(tp.Device().renderer)"
    if "softpipe" not in run_python("-c", script, GALLIUM_DRIVER="softpipe").stdout:
        pytest.skip("GALLIUM_DRIVER=softpipe does not choose the default device here")


@pytest.fixture
def plant(monkeypatch):
    """Replace a piece of a shader file, for devices opened afterwards."""

    def plant(file, old, new):
        read = files.read
        assert old in read(file)
        monkeypatch.setattr(
            files, "read", lambda name: read(name).replace(old, new) if name == file else read(name)
        )

    return plant


@cache
def _restarted(api):
    """An earlier test may have started its worker without the layer."""
    opened(None, api).enter_result.release()
    return opened(None, api).enter_result


def _validated(api, monkeypatch):
    """A worker inherits the variable, and raises what the layer reports. Chromium must not get it."""
    if not find_spec(api):
        pytest.skip(f"needs the package {api}")
    monkeypatch.setenv("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation")
    try:
        if api == "vulkan":
            tools.require_tools()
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
def opencl():
    try:
        return opened(None, "opencl").enter_result
    except tp.DeviceError as error:
        pytest.skip(error.problem)


@pytest.fixture
def on_lavapipe(vulkan):
    if "llvmpipe" not in vulkan.renderer:
        pytest.skip("a hardware GPU must not be hung, and has no cap on loops")
