"""Whatever a release offered is still there. Additions are free."""

import gzip
import json

import pytest
import surface
from helpers import DATA

import texpack as tp

POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


@pytest.fixture(params=sorted(DATA.glob("surface_*.json.gz")), ids=lambda path: path.name)
def released(request):
    return json.loads(gzip.decompress(request.param.read_bytes()))


def takes_every_call_of(old, new):
    in_order = [each for each in old if each[1] in POSITIONAL]
    added = [each for each in new if each not in old]
    return (
        new[: len(in_order)] == in_order
        and all(each in new for each in old)
        and all(default != "required" or kind.startswith("VAR_") for _, kind, default in added)
    )


@pytest.mark.parametrize(
    ("new", "is_compatible"),
    [
        (lambda a, b=1, c=2, *, d=3, e=4: None, True),
        (lambda a, c=2, b=1, *, d=3: None, False),
        (lambda a, b=2, *, d=3: None, False),
        (lambda a, b=1: None, False),
        (lambda a, b=1, *, d=3, e: None, False),
    ],
)
def test_the_comparison_of_signatures(new, is_compatible):
    old = surface.parameters(lambda a, b=1, *, d=3: None)
    assert takes_every_call_of(old, surface.parameters(new)) == is_compatible


def test_names_and_parameters(released):
    now, before = surface.python_names(), released["python_names"]
    assert sorted(before.keys() - now.keys()) == []
    assert [name for name, old in before.items() if old and not takes_every_call_of(old, now[name])] == []


def test_errors_are_caught_as_before(released):
    now = surface.errors()
    assert [name for name, bases in released["errors"].items() if not set(bases) <= set(now[name])] == []


def test_commands_and_flags(released):
    now = surface.commands()
    for flag, old in released["commands"].items():
        assert now[flag]["form"] == old["form"], flag
        assert set(old["choices"]) <= set(now[flag]["choices"]), flag
    assert [flag for flag in now.keys() - released["commands"] if " -" in flag and now[flag]["form"][2]] == []


def test_layouts(released):
    assert released["layouts"].items() <= surface.layouts().items()


def test_case_names(released):
    """Known-failures files hold these, and the ids of users' tests hold the edge shapes."""
    assert sorted(set(released["cases"]) - set(surface.cases())) == []
    assert set(map(tuple, released["edge_shapes"])) <= set(tp.edge_shapes())
