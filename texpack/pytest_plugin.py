"""The pytest plugin. Every pytest run loads it, so it imports the rest of texpack only when used."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import pytest

from .errors import TexpackError

if TYPE_CHECKING:
    from .device import Device

_DEVICE_OPTIONS = ("texpack_device", "texpack_require_hardware")
# Not in pytest's stash: pytest 6 has none, and would fail in every project.
_announced: WeakKeyDictionary[pytest.Config, set[str]] = WeakKeyDictionary()
_from_workers: WeakKeyDictionary[pytest.Config, set[str]] = WeakKeyDictionary()


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("texpack").addoption
    add("--texpack-device", metavar="DEVICE", help="a GL device's index, part of its name, or webgl")
    add("--texpack-require-hardware", action="store_true", help="stop if the device is a software renderer")
    add("--texpack-shard", metavar="I/N", help="run the I-th of N parts of the tests, counting from 1")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "texpack_shapes(layout, ranks): the edge cases that texpack_shape takes"
    )
    _announced[config], _from_workers[config] = set(), set()
    try:
        _shard(config)
        if _is_asked_for(config):
            from .device import open_device, set_default

            # So that calls without device= use it too.
            set_default(open_device(*map(config.getoption, _DEVICE_OPTIONS)))
    except TexpackError as error:
        raise pytest.UsageError(f"texpack: {error}") from None


def pytest_report_header(config: pytest.Config) -> list[str]:
    return _announce(config) if _is_asked_for(config) else []


def pytest_report_collectionfinish(config: pytest.Config, items: list[pytest.Item]) -> list[str]:
    """Only now is it known whether the project uses the fixtures."""
    uses_fixtures = any(
        {"texpack_device", "texpack_shape"} & {*getattr(item, "fixturenames", ())} for item in items
    )
    return _announce(config) if uses_fixtures and not config.getoption("collectonly") else []


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "texpack_shape" in metafunc.fixturenames:
        from .kernels.shapes import edge_shapes
        from .layouts.shapes import label

        marker = metafunc.definition.get_closest_marker("texpack_shapes")
        shapes = edge_shapes(*marker.args, **marker.kwargs) if marker else edge_shapes()
        metafunc.parametrize("texpack_shape", shapes, ids=map(label, shapes))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if shard := _shard(config):  # By name, since another plugin may shuffle them differently on each machine.
        chosen = set(sorted(items, key=lambda item: item.nodeid)[shard[0] - 1 :: shard[1]])
        config.hook.pytest_deselected(items=[item for item in items if item not in chosen])
        items[:] = [item for item in items if item in chosen]


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node: Any) -> None:
    """Under pytest-xdist only the workers collect, and only the controller prints."""
    _from_workers[node.config].update(getattr(node, "workeroutput", {}).get("texpack", ()))


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    for line in sorted(_from_workers[config] - _announced[config]):
        terminalreporter.write_line(line)


@pytest.fixture(scope="session")
def texpack_device(pytestconfig: pytest.Config) -> Device:
    """The tp.Device that the options choose, which is also the default one. Without one, tests fail."""
    _announce(pytestconfig)
    return _device()


def _is_asked_for(config: pytest.Config) -> bool:
    return any(map(config.getoption, _DEVICE_OPTIONS))


def _device() -> Device:
    from .device import Device

    return Device.default()


def _announce(config: pytest.Config) -> list[str]:
    """The renderer's line, the first time only."""
    try:
        device = _device()
        line = f"texpack: {device.renderer}, GL {device.version}"
    except TexpackError:
        line = "texpack: no usable GL device; `texpack doctor` says why"
    getattr(config, "workeroutput", {})["texpack"] = [line]
    is_new = line not in _announced[config]
    _announced[config].add(line)
    return [line] if is_new else []


def _shard(config: pytest.Config) -> tuple[int, int] | None:
    if (text := config.getoption("texpack_shard")) is None:
        return None
    from .conformance.suite import parse_shard

    return parse_shard(text)
