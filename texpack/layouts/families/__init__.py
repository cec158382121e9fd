"""The built-in layouts. Each is a function whose name and keywords are the layout's name and options."""

from collections.abc import Callable

from ..layout import Layout
from . import executorch, mnn, ncnn, others, own, paddle, tflite, webgl
from .quantised import BLOCK_FORMATS
from .views import VIEWS

__all__ = ["BLOCK_FORMATS", "BUILT_IN", "DECLARED", "VIEWS"]

BUILT_IN: dict[str, Callable[..., Layout]] = {
    declaration.__name__: declaration
    for family in (own, webgl, paddle, tflite, mnn, ncnn, executorch, others)
    for declaration in family.LAYOUTS
}
DECLARED = BUILT_IN | VIEWS | BLOCK_FORMATS
