import doctest
import importlib
import inspect
import pkgutil
import re

import numpy as np
import pytest
from helpers import ROOT
from public_api import CONSTRUCTED, members, public_objects

import texpack as tp
from texpack.layouts import registry

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
EXAMPLES = {
    page.name: re.findall(r"```pycon\n(.*?)```", page.read_text("utf-8"), re.DOTALL) for page in PAGES
}


@pytest.mark.parametrize("page", [page for page in EXAMPLES if EXAMPLES[page]])
def test_the_examples_run(page, monkeypatch, request, tmp_path):
    for dialect, api in (("vulkan", "vulkan"), ("ggml", "vulkan"), ("wgsl", "wgpu"), ("opencl", "opencl")):
        if f'dialect="{dialect}"' in "".join(EXAMPLES[page]):
            request.getfixturevalue(api)
    is_self_contained = page == "tutorial.md"  # It writes files.
    monkeypatch.chdir(tmp_path if is_self_contained else ROOT)
    monkeypatch.setattr(registry, "_registered", dict(registry._registered))
    test = doctest.DocTestParser().get_doctest("\n".join(EXAMPLES[page]), {"tp": tp, "np": np}, page, page, 0)
    result = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test)
    assert (result.failed, result.attempted > 0) == (0, True)


def public_callables():
    for name, value in public_objects().items():
        if name.startswith("texpack."):
            yield name, value
            for member in members(value) if inspect.isclass(value) else ():
                method = getattr(value, member, None)
                if inspect.isroutine(method) and "texpack" in str(getattr(method, "__module__", "")):
                    yield f"{name}.{member}", method


def test_public_docstrings_have_an_example_and_describe_each_parameter():
    lacking = []
    for name, value in public_callables():
        text = inspect.cleandoc(value.__doc__ or "")
        if not text or (not inspect.ismethod(value) and "." not in value.__qualname__ and ">>>" not in text):
            lacking.append(name)
        if not inspect.isclass(value) or value.__name__ in CONSTRUCTED:
            described = re.findall(r"\w+", " ".join(re.findall(r"^    ([\w*, ]+):", text, re.MULTILINE)))
            wanted = inspect.signature(value).parameters.keys() - {"self"}
            lacking += [f"{name}({parameter})" for parameter in wanted - set(described)]
    assert lacking == []


def test_the_docstrings_run(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(registry, "_registered", dict(registry._registered))
    names = [module.name for module in pkgutil.walk_packages(tp.__path__, "texpack.")]
    modules = [
        importlib.import_module(name)
        for name in names
        if not re.search(r"__main__|\.(opencl|vulkan|wgpu)\.", name)
    ]
    results = [doctest.testmod(module, extraglobs={"tp": tp, "np": np}) for module in modules]
    assert sum(result.failed for result in results) == 0
    assert sum(result.attempted for result in results) >= 80


def test_every_public_name_and_layout_is_documented():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    assert [name for name in tp.__all__ if not re.search(rf"\btp\.{name}\b", manual)] == []
    assert [name for name in tp.layout_names("all") if f"`{name}`" not in manual] == []


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text("utf-8")):
            assert (page.parent / target).exists(), (page.name, target)


def anchors(page):
    headings = re.findall(
        r"^#+ (.*)", re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL), re.MULTILINE
    )
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_anchors_exist():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([\w./-]*)#([\w-]+)\)", page.read_text("utf-8")):
            assert anchor in anchors(page.parent / target if target else page), (page.name, anchor)
