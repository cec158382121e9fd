import ast

from helpers import ROOT, run_python

import texpack as tp

ROOMS = [
    "__main__",
    "cli",
    "pytest_plugin",
    "__init__",
    "conformance",
    "webgl",
    "image",
    "tflite_gl",
    "ort",
    "uploads",
    "tensor",
    "gl",
    "shaders",
    "debug",
    "dumps",
    "reference",
]
ROOMS += ["layouts", "views", "processes", "files", "storage", "validation", "vocabulary", "errors"]


def test_imports_point_down_the_list_of_rooms():
    upward = []
    for path in (ROOT / "texpack").rglob("*.py"):
        parts = path.relative_to(ROOT / "texpack").with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level == len(parts):
                room = (node.module or node.names[0].name).split(".")[0].replace("__version__", "__init__")
                upward += [(parts, room)] * (ROOMS.index(room) < ROOMS.index(parts[0]))
    assert upward == []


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
