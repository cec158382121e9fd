"""Right kernels for real ops, and the edits that make them wrong. Written and labelled by a model."""

from . import awkward, complete, elementwise, reductions, spatial
from .ops import Kernel

OPS = [*elementwise.OPS, *reductions.OPS, *spatial.OPS, *complete.OPS]
WRONG: list[Kernel] = [kernel for op in OPS for kernel in op.wrong()]
TWINS: list[Kernel] = [op.right() for op in OPS]
AWKWARD: list[Kernel] = [op.right() for op in awkward.OPS]
