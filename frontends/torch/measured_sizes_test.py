"""Sizes and numbers that depend on values."""

import pytest
import torch
from torch.export import Dim

from frontends.torch import testing


def test_masks_select_all_some_or_nothing(path, decompose):
    def f(x, y, limit):
        rows, cells = y > limit, x > limit
        doubled = x.clone()
        doubled[cells] = x[cells] * 2
        return (
            x[rows] * y[rows, None],
            x[rows].mean(0),
            x[rows] @ x.t(),
            x.t()[:, rows].sum(1),
            x.masked_select(rows[:, None]).cumsum(0),
            torch.cat([x[cells], y[rows]]),
            cells.nonzero(),
            torch.where(cells)[1],
            doubled,
            y[rows].shape[0] + 1,
        )

    x, y = torch.randn(11, 5), torch.randn(11)
    testing.export(f, [x, y, torch.tensor(0.0)], path, decompose)
    for limit in (-9.0, 0.3, 9.0):
        testing.assert_matches(path, f, [x, y, torch.tensor(limit)])


def test_a_mask_of_a_dynamic_size(path):
    def f(x):
        kept = x[x.isfinite()]
        return kept[kept > 0].log(), x.sum().nonzero()

    testing.export(f, [torch.randn(6)], path, dynamic_shapes=({0: Dim("n")},))
    for x in (torch.randn(70), torch.tensor([torch.nan, 2]), torch.empty(0)):
        testing.assert_matches(path, f, [x])


def test_unique_and_repeats(path):
    def f(x, repeats):
        return (
            torch.unique(x, return_inverse=True, return_counts=True),
            torch.unique_consecutive(x, return_counts=True),
            x.repeat_interleave(repeats, 0, output_size=6),
        )

    x, repeats = torch.randint(4, (3, 7)), torch.tensor([4, 0, 2])
    testing.export(f, [x, repeats], path)
    for given in (x, x * 0):
        testing.assert_matches(path, f, [given, repeats])
    with pytest.raises(testing.RefusedError, match="add up to output_size"):
        testing.run(path, [x, repeats + 1])


def test_items_are_numbers(path, decompose):
    def f(x, n, flag):
        count, scale = n.item(), x.max().item()
        return (
            x[:count] * scale**2,
            x[count:].int() + count // 2,
            x.half().float() / (scale + count),
            x * torch.sym_ite(flag.item(), count, -count),
            count % 3,
        )

    x, flag = torch.randn(6, 2), torch.tensor(True)
    testing.export(f, [x, torch.tensor(2), flag], path, decompose)
    for n in (4, -1, 50):
        testing.assert_matches(path, f, [x, torch.tensor(n), flag ^ (n < 0)])


def test_assertions_bound_an_item_and_are_checked(path):
    def f(x, n):
        count = n.item()
        torch._check(count >= 1)
        torch._check(count <= x.shape[0])
        torch._assert_async(x.isfinite().all(), "x is not finite")
        return x.narrow(0, 0, count) + torch.arange(count)

    x = torch.randn(6)
    sizes = ({0: Dim("n")}, None)
    testing.export(f, [x, torch.tensor(2)], path, dynamic_shapes=sizes)
    testing.assert_matches(path, f, [x, torch.tensor(6)])
    for given, n, message in [
        (x, 0, r"must be in \[1, inf\]"),
        (x, 1 << 40, "assertion failed"),
        (x / 0, 3, "x is not finite"),
    ]:
        with pytest.raises(testing.RefusedError, match=message):
            testing.run(path, [given, torch.tensor(n)])


def test_a_size_without_a_bound_is_refused(path):
    def f(n):
        return torch.ones(n.item())

    testing.export(f, [torch.tensor(2)], path)
    with pytest.raises(testing.RefusedError, match=r"ones.*torch\._check"):
        testing.run(path, [torch.tensor(2)])
