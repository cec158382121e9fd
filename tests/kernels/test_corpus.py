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
