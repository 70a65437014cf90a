"""Fixtures for the tests of this folder."""

from collections.abc import Callable
from pathlib import Path

import pytest
import torch

from frontends.torch import testing


@pytest.fixture(autouse=True)
def _seed() -> None:
    torch.manual_seed(0)


@pytest.fixture
def path(tmp_path: Path) -> Path:
    return tmp_path / "model.pt2"


@pytest.fixture(params=[False, True], ids=["default", "decomposed"])
def decompose(request: pytest.FixtureRequest) -> bool:
    return bool(request.param)


@pytest.fixture
def check(path: Path, decompose: bool) -> Callable[..., None]:
    """Compares a model with eager, in each form of export."""

    def compare(
        model: testing.Model, *inputs: torch.Tensor, **tolerances: float
    ) -> None:
        testing.export(model, inputs, path, decompose)
        testing.assert_matches(path, model, inputs, **tolerances)

    return compare
