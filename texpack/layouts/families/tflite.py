"""TensorFlow Lite's GPU delegate: PHWC4, its weights, and the five storage types."""

from collections.abc import Callable
from functools import partial

from ..layout import RAN_CONVERTER, Layout, declare

_declare = partial(declare, evidence=RAN_CONVERTER, ranks=[4])
_SLICE_A_LAYER = "b h w c -> c/4 | h | w b | c%4"


def tflite_phwc4() -> Layout:
    return _declare("b h w c -> b c/4 | h | w | c%4")


def tflite_phwo4i4() -> Layout:
    return _declare("o h w i -> o/4 | h w | i/4 o%4 | i%4")


def tflite_buffer() -> Layout:
    return _declare("b h w c -> c/4 h w b | c%4")


def tflite_texture_2d() -> Layout:
    return _declare("b h w c -> | h c/4 | w b | c%4")


def tflite_texture_array() -> Layout:
    return _declare(_SLICE_A_LAYER)


def tflite_texture_3d() -> Layout:
    return _declare(_SLICE_A_LAYER, is_3d=True)


def tflite_single_texture_2d() -> Layout:
    return _declare("b h w c -> | h | w b | c")


LAYOUTS: list[Callable[..., Layout]] = [
    tflite_phwc4,
    tflite_phwo4i4,
    tflite_buffer,
    tflite_texture_2d,
    tflite_texture_array,
    tflite_texture_3d,
    tflite_single_texture_2d,
]
