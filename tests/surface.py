"""What programs can rely on. Under a release, `python surface.py FILE.json.gz` writes its pin."""

import argparse
import contextlib
import dataclasses
import gzip
import inspect
import io
import json
import sys
from unittest import mock

import texpack as tp
import texpack.errors
from texpack.cli import main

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


def parameters(function):
    return [
        [each.name, each.kind.name, "required" if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(function).parameters.values()
    ]


def python_names():
    """The parameters of each callable, and None for any other name."""
    names = {}
    for name, value in public_objects().items():
        is_called = not inspect.isclass(value) or value.__name__ in CONSTRUCTED
        names[name] = parameters(value) if is_called else None
        for member in members(value) if inspect.isclass(value) else ():
            found = getattr(value, member, None)
            is_ours = inspect.isroutine(found) and (getattr(found, "__module__", "") or "").startswith(
                "texpack"
            )
            names[f"{name}.{member}"] = parameters(found) if is_ours else None
    return names


def errors():
    kinds = [
        value
        for value in vars(texpack.errors).values()
        if inspect.isclass(value) and issubclass(value, Exception)
    ]
    return {kind.__name__: [base.__name__ for base in kind.__mro__] for kind in kinds}


def arguments(parser, command):
    found = {}
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, own in action.choices.items():
                found |= arguments(own, f"{command} {name}")
        else:
            for flag in action.option_strings or [action.dest]:
                form = [type(action).__name__, action.nargs, action.required]
                found[f"{command} {flag}"] = {"form": form, "choices": sorted(action.choices or ())}
    return found


def commands():
    with (
        mock.patch.object(
            argparse.ArgumentParser, "parse_args", autospec=True, side_effect=SystemExit
        ) as parse,
        contextlib.suppress(SystemExit),
    ):
        main([])
    return arguments(parse.call_args.args[0], "texpack")


def cases():
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        main(["conform", "--list"])
    return printed.getvalue().splitlines()


def layouts():
    return {name: tp.layout(name).pattern for name in tp.layout_names()}


if __name__ == "__main__":
    pin = {part.__name__: part() for part in (python_names, errors, commands, layouts, cases)}
    pin["edge_shapes"] = tp.edge_shapes()
    with open(sys.argv[1], "wb") as file:
        file.write(gzip.compress(json.dumps(pin, indent=0).encode(), mtime=0))
