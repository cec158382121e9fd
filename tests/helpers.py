import os
import subprocess
import sys
import textwrap
from math import prod
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume
from hypothesis import strategies as st

import texpack as tp
from texpack.backends.gl import contexts
from texpack.kernels.awkward_shapes import allowed_plan

TESTS = Path(__file__).parent
ROOT = TESTS.parent
DATA = TESTS / "data"
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals, modes or programs")


def assert_same_bits(got, wanted):
    assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
    np.testing.assert_array_equal(got.view(f"u{got.itemsize}"), wanted.view(f"u{got.itemsize}"))


def create_context():
    """NVIDIA gives only the version that is asked for, and Mesa its newest."""
    egl = {"backend": "egl", "libegl": "libEGL.so.1", "libgl": "libEGL.so.1"}
    return contexts._newest_context(egl if sys.platform == "linux" else {})


def run_python(*arguments, prefix=(), seconds=120, **variables):
    """A new process, for what depends on the environment or could hang."""
    environment = {**os.environ, "PYTHONPATH": str(TESTS), **variables}
    command = [*prefix, sys.executable, *map(textwrap.dedent, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=seconds)


def shapes(ranks=range(9), smallest=1):
    def of_rank(rank):
        return st.tuples(*[st.integers(smallest, 11 if rank <= 3 else 6 if rank == 4 else 3)] * rank)

    return st.sampled_from(ranks).flatmap(of_rank).filter(lambda shape: prod(shape) <= 1500)


@st.composite
def plans(draw):
    layout = tp.layout(draw(st.sampled_from(tp.layout_names())))
    plan = allowed_plan(draw(shapes(layout.ranks)), layout, draw(st.sampled_from([16384, 16, 7])))
    assume(plan)
    return plan


def sizing(plan):
    return {"max_texture_size": plan.max_texture_size}


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def gap(got, wanted):
    assert got.shape == np.shape(wanted)
    return abs(got.astype(np.float64) - wanted).max()


MODELS = {
    path.stem: path
    for folder in (ROOT / "texpack/conformance/recorded/tflite_gl", DATA / "tflite_gl")
    for path in sorted(folder.glob("*.bin"))
}
