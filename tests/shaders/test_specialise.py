"""The generated GLSL is plain integer arithmetic, so numpy can run it on many more routes than GL could."""

import re

import numpy as np
from helpers import plans
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices

import texpack as tp
from texpack.kernels.awkward_shapes import allowed_plan
from texpack.layouts.reindexing import by_index, by_transpose
from texpack.layouts.steps import follow
from texpack.shaders.routes import Grid, Route
from texpack.shaders.specialise import specialise


def run_glsl(route):
    """The source slot of each target lane, as a flat number, or -1."""
    values = specialise(route)
    y, x = np.indices((route.target.height, route.target.width))
    names = {"x": x, "y": y, "true": True, "false": False}

    def evaluate(text):
        parts = re.sub(r"(\d)u", r"\1", text).replace("/", "//").split("&&")
        results = [eval(part, names) for part in parts]
        return np.broadcast_to(results[0] if len(parts) == 1 else np.all(results, axis=0), x.shape)

    for name, text in re.findall(r"uint (\w+) = (.*);", values.pop("definitions")):
        names[name] = evaluate(text) % 2**32
    lanes = {name: np.stack([*map(evaluate, text.split(","))], axis=-1) for name, text in values.items()}
    source = route.source
    texel = (lanes["source_layer"] * source.height + lanes["source_y"]) * source.width + lanes["source_x"]
    assert np.all(
        (lanes["source_x"] < source.width) & (lanes["source_y"] < source.height) | ~lanes["is_data"]
    )
    return np.where(lanes["is_data"], texel * 4 + lanes["source_lane"], -1)


def run_steps(route):
    target, source = route.target, route.source
    start = np.arange(target.height * target.width * len(target.channels)).reshape(
        target.height, target.width, -1
    )
    position, is_data = follow(route.chain, start)
    texel, channel = np.divmod(position, len(source.channels))
    slots = np.full((target.height, target.width, 4), -1)
    slots[..., target.channels] = np.where(
        is_data & (start < route.positions), texel * 4 + np.take(source.channels, channel), -1
    )
    return slots


def grids(plan):
    """The plan's texture as a target, with its layers stacked, and as a source."""
    return (
        Grid(plan.width, plan.height * plan.layers, 1, plan.channels),
        Grid(plan.width, plan.height, plan.layers, plan.channels),
    )


@settings(max_examples=300)
@given(plans())
def test_packing_and_unpacking(plan):
    plain = Grid(16, plan.size // 64 + 1, 1, (0, 1, 2, 3))
    as_target, as_source = grids(plan)
    for route in (
        Route(as_target, plan.stream_length * len(plan.channels), plan.position_to_element, plain),
        Route(plain, plan.size, plan.element_to_position, as_source),
    ):
        np.testing.assert_array_equal(run_glsl(route), run_steps(route))


@settings(max_examples=500)
@given(source=plans(), data=st.data())
def test_operations(source, data):
    axes = data.draw(st.permutations(range(len(source.shape))))
    key = data.draw(basic_indices(source.shape, max_dims=len(source.shape)))
    chosen = data.draw(st.sampled_from([by_index(source.shape, key), by_transpose(source.shape, (axes,))]))
    target = allowed_plan(chosen.shape, tp.layout(data.draw(st.sampled_from(tp.layout_names()))))
    assume(target and target.size)
    chain = target.position_to_element + chosen.chain + source.element_to_position
    route = Route(grids(target)[0], target.stream_length * len(target.channels), chain, grids(source)[1])
    np.testing.assert_array_equal(run_glsl(route), run_steps(route))


def test_an_aligned_route_needs_no_division_and_no_test():
    plan = tp.plan((6, 8))
    values = specialise(Route(grids(plan)[0], 48, plan.position_to_element, Grid(8, 6, 1, (0,))))
    assert values["definitions"] == ""
    assert values["source_x"] == "x * 2u, x * 2u + 1u, x * 2u, x * 2u + 1u"
    assert values["is_data"] == "true, true, true, true"
