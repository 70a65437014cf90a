"""Each kernel, at small sizes, against the plain compiler."""

import os

import numpy as np
import pytest

from benchmarks.nests import suite


@pytest.fixture(scope="module")
def workshop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nests")
    return suite.Workshop(folder, os.environ["CC"], shrink=4, threads=2)


@pytest.mark.parametrize("kernel", suite.KERNELS)
def test_optimized_kernel_gives_the_same_results(workshop, kernel):
    def results(code):
        return workshop.results(workshop.link(code))[1]

    def optimized(*flags):
        code = workshop.optimize("fast", source, "-O1", "--all-loops", *flags)
        assert b"__cpu_model" in code.read_bytes()
        return results(code)

    source = suite.KERNELS[kernel]
    expected = results(
        workshop.compile("plain", source, "-O1", "-ffp-contract=off")
    )
    suite.check(optimized("--fp", "relaxed"), expected)
    for actual, exact in zip(optimized(), expected, strict=True):
        np.testing.assert_array_equal(actual, exact)


@pytest.mark.parametrize(
    ("dtype", "wrong"),
    [("f8", 1 + 1e-9), ("f8", np.nan), ("f4", 1.001), ("i4", 2)],
)
def test_one_wrong_element_is_noticed(dtype, wrong):
    actual = np.ones(10000, dtype)
    actual[77] = wrong
    with pytest.raises(suite.Failure, match=r"1 elements .* \[77\]"):
        suite.check([actual], [np.ones(10000, dtype)])
