"""Every operator test's kernels give the interpreter's results, and compile."""

import pytest

from tests.cuda import cases, testing, toolkit

CASES = cases.operator_cases()


def test_finds_the_operator_tests():
    assert "operators_convolutions" in CASES


@pytest.mark.parametrize("name", CASES)
def test_operators(name, tmp_path):
    for case in CASES[name]():
        tolerance = case.tolerances.get("atol", 1e-5)
        testing.assert_matches_interpreter(
            tmp_path, case.model, case.inputs, tolerance
        )
    assert not toolkit.spills(tmp_path)
