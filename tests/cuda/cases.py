"""The PyTorch frontend's operator tests, as cases for another target."""

import importlib
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch

from frontends.torch import testing
from tools import runfiles


@dataclass
class Case:
    """What a test hands to its `check` fixture."""

    model: testing.Model
    inputs: testing.Inputs
    tolerances: dict[str, float]


def _record(test: Callable[..., None]) -> list[Case]:
    cases = []

    def check(
        model: testing.Model, *inputs: torch.Tensor, **tolerances: float
    ) -> None:
        cases.append(Case(model, inputs, tolerances))

    torch.manual_seed(0)
    test(check)
    return cases


def operator_cases() -> dict[str, Callable[[], list[Case]]]:
    """Finds each test in frontends/torch whose only fixture is `check`."""
    found: dict[str, Callable[[], list[Case]]] = {}
    for file in sorted(runfiles.path("frontends/torch").glob("*_test.py")):
        # Its tests expect errors.
        if file.stem == "refusal_test" or "(check)" not in file.read_text():
            continue
        module = importlib.import_module(f"frontends.torch.{file.stem}")
        for name, test in inspect.getmembers(module, inspect.isfunction):
            if list(inspect.signature(test).parameters) == ["check"]:
                key = file.stem.removesuffix("test") + name.removeprefix(
                    "test_"
                )
                found[key] = partial(_record, test)
    return found
