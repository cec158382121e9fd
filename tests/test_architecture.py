import ast
from graphlib import TopologicalSorter

from helpers import ROOT, run_python

import texpack as tp

PACKAGE = ROOT / "texpack"
ROOMS = """
    __main__ cli pytest_plugin __init__ replaying conformance tracing kernels failures image tflite_gl ort
    tensor passes device backends checker languages shaders debug dumps judging reference layouts views
    _support storage errors
""".split()  # noqa: SIM905


def imports():
    """For each module, those of ours that it imports anywhere: in a function, or for its types alone."""
    paths = {path.relative_to(PACKAGE).with_suffix("").parts: path for path in PACKAGE.rglob("*.py")}
    graph = {module: set() for module in paths}
    for module, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                home = (*module[: -node.level], *(node.module.split(".") if node.module else ()))
                for alias in node.names:
                    places = ((*home, alias.name), (*home, alias.name, "__init__"), home, (*home, "__init__"))
                    graph[module].add(next(place for place in places if place in paths))
    return graph


def test_imports_point_down_the_list_of_rooms():
    pairs = [(module, other) for module, others in imports().items() for other in others]
    assert [pair for pair in pairs if ROOMS.index(pair[1][0]) < ROOMS.index(pair[0][0])] == []


def test_no_imports_form_a_circle():
    graph = imports()
    assert len(list(TopologicalSorter(graph).static_order())) == len(graph)


def test_importing_loads_no_gl_and_no_terminal_library():
    done = run_python(
        "-c", "import sys, texpack; print({'moderngl', 'glcontext', 'rich'} & set(sys.modules))"
    )
    assert done.stdout == "set()\n"


def test_the_command_line_starts_without_asyncio():
    assert run_python("-c", "import sys, texpack.cli; print('asyncio' in sys.modules)").stdout == "False\n"


def test_every_public_name_loads():
    assert [name for name in tp.__all__ if not hasattr(tp, name)] == []
    assert not hasattr(tp, "no_such_name")
