"""Reads, writes, inspects and runs the compiled models of TFLite's GL delegate."""

from .model import Builder, Model, load
from .parts import Object, Program, ProgramBinary, Uniform
from .tensors import Snapshot

__all__ = ["Builder", "Model", "Object", "Program", "ProgramBinary", "Snapshot", "Uniform", "load"]
