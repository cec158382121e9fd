"""A hook for MkDocs that adds the pages which are made from the code."""

import os
from importlib import import_module

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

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


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for name, text in (("api", api_page()), ("commands", commands_page())):
        files.append(File.generated(config, f"reference/{name}.md", content=text))
    return files
