"""A seeded part of the corpus. tools/kernel-rates runs all of it."""

from random import Random

import pytest
from corpus import AWKWARD, TWINS, WRONG

# Whether these are wrong on a device depends on how much precision its mediump has.
FOR_ANY_DEVICE = [kernel for kernel in WRONG if "mediump" not in kernel.name]


def some(kernels, count):
    return pytest.mark.parametrize("kernel", Random(0).sample(kernels, count), ids=lambda kernel: kernel.name)


@some(FOR_ANY_DEVICE, 16)
@pytest.mark.sampled(1)
def test_a_wrong_kernel_fails(device, kernel):
    assert not kernel.check(shrink=False)


@some(TWINS, 6)
@pytest.mark.sampled(1)
def test_its_twin_passes(device, kernel):
    kernel.check().raise_for_failure()


@some(AWKWARD, 10)
@pytest.mark.sampled(1)
def test_an_awkward_kernel_passes(device, kernel):
    kernel.check().raise_for_failure()


@pytest.mark.parametrize("name", ["pow", "mod"])
def test_no_infinity_goes_where_a_built_in_function_is_undefined(device, name):
    (kernel,) = (each for each in AWKWARD if each.name == name)
    kernel.check(shapes=[(3, 5)]).raise_for_failure()


@pytest.mark.corpus
def test_rounded_positions_pass_at_the_widths_of_models(device):
    (kernel,) = (each for each in AWKWARD if each.name == "resize to the corners, {}")
    kernel.check().raise_for_failure()
