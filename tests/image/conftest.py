from functools import partial

import pytest

import texpack as tp


@pytest.fixture(params=["gl", "cpu"])
def convert(request, device):
    """The one-call form, once on each engine."""
    return partial(tp.image.convert, engine=request.param)
