"""Branches, loops and regions of an export."""

import pytest
import torch
from torch.export import Dim

from frontends.torch import testing


def test_cond_takes_either_side(path, decompose):
    def inner(x, w):
        return torch.cond(x[0, 0] > 0, torch.sin, torch.cos, (x @ w,))

    def f(x, w):
        y = torch.cond(x.sum() > 0, inner, lambda x, w: x.softmax(1), (x, w))
        return y.mul_(2), x + 1

    x, w = torch.rand(5, 8), torch.randn(8, 8)
    testing.export(f, [x, w], path, decompose)
    assert testing.text(path).count("if ") == 2
    corner = x.clone()
    corner[0, 0] = -1
    for given in (x, -x, corner):
        testing.assert_matches(path, f, [given, w])


def test_a_size_chooses_between_shapes(path):
    def f(x):
        halves = lambda x: x[:2] * x.shape[0], lambda x: x.exp()
        y = torch.cond(x.shape[0] > 4, *halves, (x,))
        return y, y.sum(0)

    sizes = ({0: Dim("n", min=2, max=40)},)
    testing.export(f, [torch.randn(7, 3)], path, dynamic_shapes=sizes)
    for n in (3, 9):
        testing.assert_matches(path, f, [torch.randn(n, 3)])


def test_while_loop_runs_as_long_as_the_data_says(path, decompose):
    def f(a, b, limit):
        def step(count, a, b):
            return count + 1, b.clone(), (a + b).flip(0)

        start = torch.zeros((), dtype=torch.int64), a, b
        return torch.while_loop(lambda _, a, b: b.sum() < limit, step, start)

    a, b = torch.rand(6), torch.rand(6)
    testing.export(f, [a, b, torch.tensor(9.0)], path, decompose)
    assert "while " in testing.text(path)
    for limit in (-1.0, 500.0):
        testing.assert_matches(path, f, [a, b, torch.tensor(limit)])


def test_regions_are_entered(check):
    def f(x):
        with torch.no_grad():
            y = x * 2
            with torch.autocast("cpu", enabled=False):
                z = y.float() @ y.t()
                y.add_(1)
        return y, z

    check(f, torch.randn(3, 4))


@pytest.mark.parametrize("decompose", [False, True])
def test_autocast_rounds_the_operands_of_products(decompose, path):
    def f(x):
        with torch.autocast("cpu"):
            return (x @ x.T).float() + x

    # Rounding takes these to 256 and -256, so the products cancel.
    x = torch.tensor([[257.0, -256.0], [1.0, 1.0]])
    testing.export(f, [x], path, decompose=decompose)
    testing.assert_matches(path, f, [x])


def test_an_error_in_a_branch_names_its_operator(path):
    def f(x):
        return torch.cond(x[0] > 0, torch.sin, torch.lgamma, (x,))

    x = torch.rand(3)
    testing.export(f, [x], path)
    with pytest.raises(testing.RefusedError, match=r"\.py:\d+ .*lgamma"):
        testing.run(path, [x])
