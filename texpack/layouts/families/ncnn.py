"""ncnn packs the outermost axis. When it pads that axis, it leaves the new lanes unwritten."""

from collections.abc import Callable

from ..layout import RAN_ENGINE, Layout, declare


def ncnn_pack4() -> Layout:
    return declare("q a... -> q/4 a | q%4", RAN_ENGINE, ranks=range(1, 5), gaps_are_spare=True)


LAYOUTS: list[Callable[..., Layout]] = [ncnn_pack4]
