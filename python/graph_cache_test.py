"""torch.compile finds an inference graph before AOTAutograd traces it."""

import shutil

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import polyloom
from polyloom import _backend


@pytest.fixture(autouse=True)
def traced(monkeypatch, tmp_path):
    """The graphs that AOTAutograd has traced."""
    monkeypatch.setenv("POLYLOOM_CACHE", str(tmp_path / "ours"))
    monkeypatch.setenv("POLYLOOM_CACHE_MEGABYTES", "100")
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "torch"))
    graphs, inference = [], _backend._Compiler.inference

    def counted(compiler, module, examples):
        graphs.append(module)
        return inference(compiler, module, examples)

    monkeypatch.setattr(_backend._Compiler, "inference", counted)
    torch.manual_seed(0)
    with torch.no_grad():
        yield graphs


def anew(function, dynamic=None, **options):
    """As in the next process."""
    torch.compiler.reset()
    return torch.compile(
        function, backend="polyloom", dynamic=dynamic, options=options
    )


def test_other_weights_and_sizes_share_a_graph(traced):
    for rows in (3, 5):
        model = nn.Sequential(nn.Linear(4, 6), nn.GELU())
        x = torch.randn(rows, 4)
        assert_close(anew(model, dynamic=True)(x), model(x))
    assert len(traced) == 1


def test_writes_views_and_draws_come_back(traced):
    def step(cache, row):
        cache[1] = row + torch.rand(4)
        return cache[0, 1:], (cache * 2).t()

    for _ in range(2):
        cache, row = torch.randn(3, 4), torch.randn(4)
        twin = cache.clone()
        torch.manual_seed(1)
        results = anew(step)(cache, row)
        torch.manual_seed(1)
        assert_close(results, step(twin, row))
        assert_close(cache, twin)
        assert cache._version > 0
        assert results[0].data_ptr() == cache[0, 1:].data_ptr()
    assert len(traced) == 1


def test_overlaps_are_still_checked(traced):
    def add(a, b):
        a.add_(1)
        return a + b

    anew(add)(torch.zeros(4), torch.zeros(4))
    ours = anew(add)
    ours(torch.zeros(4), torch.zeros(4))
    assert len(traced) == 1
    x = torch.zeros(4)
    with pytest.warns(polyloom.FallbackWarning, match="overlap"):
        assert ours(x[:], x[:]).tolist() == [2] * 4


def triple(x):
    return x * 3


def test_other_options_are_traced_again(traced):
    for options in ({}, {"fp": "strict"}):
        assert anew(triple, **options)(torch.ones(2)).tolist() == [3, 3]
    assert len(traced) == 2


def test_a_lost_library_is_replaced(traced, tmp_path):
    for losses in range(4):
        x = torch.randn(5 + losses)
        for _ in range(2):
            assert_close(anew(triple, dynamic=True)(x), x * 3)
            assert len(traced) == 1 + losses
        shutil.rmtree(tmp_path / "ours")


def test_a_fallback_warns_each_time():
    x = torch.eye(3) * 2
    for _ in range(2):
        with pytest.warns(polyloom.FallbackWarning):
            assert_close(
                anew(lambda x: x.matrix_exp() + 1)(x), x.matrix_exp() + 1
            )


def test_an_operator_of_the_user_may_change():
    x = torch.ones(3)
    for factor in (2, 3):
        with torch.library._scoped_library("changing", "FRAGMENT") as library:
            library.define("scale(Tensor x) -> Tensor")
            library.impl(
                "scale", lambda x, y=factor: x * y, "CompositeImplicitAutograd"
            )
            ours = anew(lambda x: torch.ops.changing.scale(x))
            assert_close(ours(x), x * factor)


def test_gradients_that_a_graph_turns_on():
    def function(x):
        with torch.enable_grad():
            return (x * x).sum()

    for _ in range(2):
        x = torch.randn(4, requires_grad=True)
        anew(function, dynamic=True)(x).backward()
        assert_close(x.grad, 2 * x)
