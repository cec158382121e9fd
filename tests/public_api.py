"""The public objects and their members, for tests of their docstrings."""

import dataclasses
import inspect

import texpack as tp

# The other classes are made by texpack alone.
CONSTRUCTED = {"Device", "Slot", "Converter", "Plane"}
CONSTRUCTED |= {"Builder", "Model", "Object", "Program", "ProgramBinary", "Uniform"}


def public_objects():
    """By dotted name, with the classes that only come back from calls."""
    found = {
        f"{module.__name__}.{name}": getattr(module, name)
        for module in (tp, tp.image, tp.reference, tp.tflite_gl)
        for name in module.__all__
    }
    tensor = tp.ascending((3, 5))
    report = tp.check(tp.reference.pack(tensor)[::-1], tensor)
    matches = tp.identify(tp.reference.pack(tensor), tensor)
    returned = {
        "report.data": report.data,
        "report.causes[0]": report.causes[0],
        "report.mismatches[0]": report.mismatches[0],
        "identify()": matches,
        "identify()[0]": matches[0],
        "check_packer()": tp.check_packer(lambda array, plan: tp.reference.pack(array), shapes=[(2,)]),
    }
    found |= {name: type(value) for name, value in returned.items()}
    return {name: value for name, value in found.items() if not inspect.ismodule(value)}


def members(kind):
    names = (
        {*dir(kind), *(field.name for field in dataclasses.fields(kind))}
        if dataclasses.is_dataclass(kind)
        else dir(kind)
    )
    return sorted(name for name in names if not name.startswith("_"))
