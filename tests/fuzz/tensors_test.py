"""Random tensor programs give eager's results."""

import pytest
import torch

from tests.fuzz import tensors
from tests.fuzz.shrink import shrink
from tests.fuzz.tensor_program import Program, Value


@pytest.mark.parametrize(
    ("ways", "seeds", "is_large"),
    [
        (["interpreter", "openmp"], range(210, 240), False),
        (["openmp"], range(7, 13), True),
        (["cuda"], range(10), False),
    ],
)
def test_random_programs_keep_their_results(ways, seeds, is_large):
    failures = tensors.Fuzzer(ways).failures(seeds, is_large)
    assert not "\n".join(tensors.report(*failure) for failure in failures)


# Polyloom and PyTorch round GELU differently, and this allows no error.
STEPS = ["v0 + v1", "v2.flip(0)", "F.gelu(v3)", "v3.sum(0)"]
TOO_STRICT = Program(
    seed=0,
    values=[
        Value("v0", torch.float32, ("n", 64)),
        Value("v1", torch.float32, (64,), is_weight=True),
        *(
            Value(f"v{i}", torch.float32, ("n", 64), code)
            for i, code in enumerate(STEPS, 2)
        ),
    ],
    outputs={"v4": 0, "v5": 0},
    sizes=[3, 5],
)


def test_a_difference_is_caught_and_shrinks_to_its_step():
    fuzzer = tensors.Fuzzer(["openmp"])
    assert fuzzer.fault(TOO_STRICT).startswith("wrong: openmp on 1 threads")
    small = shrink(TOO_STRICT, Program.smaller, fuzzer.fault)
    assert [x.code for x in small.values] == [None, "F.gelu(v3)"]
    assert small.sizes == [3]
