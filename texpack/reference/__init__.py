"""The CPU reference: numpy views and strided copies, sharing no index arithmetic with the shaders."""

from .packing import pack, unpack

__all__ = ["pack", "unpack"]
