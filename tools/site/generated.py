"""Gathers the manual in build/manual, with the pages that are made from the code."""

import os
import shutil
from importlib import import_module
from pathlib import Path

import pictures

import texpack
from texpack.cli import COMMANDS, parser_of

_PACKAGES = ("reference", "image", "tflite_gl")


def api_page() -> str:
    lines = ["# Python API", "", "Each name is in `texpack`, which the examples import as `tp`."]
    for package in (texpack, *(import_module(f"texpack.{name}") for name in _PACKAGES)):
        lines += ["", f"## {package.__name__}"]
        for name in sorted(set(package.__all__) - set(_PACKAGES), key=str.lower):
            options = f"    options: {{heading_level: 3, heading: {name}, toc_label: {name}}}"
            lines += ["", f"::: {package.__name__}.{name}", options]
    return "\n".join(lines)


def commands_page() -> str:
    os.environ["COLUMNS"] = "80"
    parser = parser_of(COMMANDS)
    commands = parser._subparsers._group_actions[0].choices
    sections = [f"## {name}\n\n```text\n{each.format_help()}```" for name, each in commands.items()]
    return "\n\n".join(["# Commands", f"```text\n{parser.format_help()}```", *sections])


def gather(here: Path) -> None:
    target = here.parents[1] / "build/manual"
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(here, target)
    shutil.copytree(here.parents[1] / "docs", target / "docs")
    shutil.copy(here / "prompts.css", target / "docs")
    for name, text in (
        ("api", api_page()),
        ("commands", commands_page()),
        ("layout-pictures", pictures.page()),
    ):
        (target / f"docs/reference/{name}.md").write_text(text, "utf-8")


if __name__ == "__main__":
    gather(Path(__file__).resolve().parent)
