"""ncnn packs the outermost axis. It leaves unwritten both the lanes that pad that axis, and the gaps.

From rank 3 on, each block of channels is filled up to 16 bytes.
"""

from collections.abc import Callable

from ..._support.validation import as_flag
from ..layout import RAN_ENGINE, READ_SOURCE, Alignment, Layout, declare

_CHANNEL_STEP = Alignment("a", 16, range(3, 5))


def _declare(pattern: str, evidence: str, alignment: Alignment | None = _CHANNEL_STEP) -> Layout:
    return declare(pattern, evidence, ranks=range(1, 5), gaps_are_spare=True, alignment=alignment)


def ncnn_pack1() -> Layout:
    return _declare("q a... -> q a |", RAN_ENGINE)


def ncnn_pack4(aligned: bool = True) -> Layout:
    return _declare(
        "q a... -> q/4 a | q%4", RAN_ENGINE, _CHANNEL_STEP if as_flag(aligned, "aligned") else None
    )


def ncnn_pack8() -> Layout:
    return _declare("q a... -> q/8 a q%8/4 | q%4", READ_SOURCE)


LAYOUTS: list[Callable[..., Layout]] = [ncnn_pack4, ncnn_pack1, ncnn_pack8]
