"""Operators whose subscripts are data, and those that run along rows."""

import math

import pytest
import torch
from torch.nn import functional as F
from torch.utils import _pytree as pytree

from frontends.torch import testing

NAN, INF = math.nan, math.inf


def test_reads(check):
    def f(x, i, j):
        k = i.abs()
        return (
            (x[i], x[:, i], x[i, j], x[:, i, j], x[i, :, j], x[..., j.int()]),
            (x[i[0]], x[i[:0]], x[1:, None, i], x.take(j), F.one_hot(k, 5)),
            (x.index_select(1, k), x[0, 0, 0].index_select(0, k[0] * 0)),
            (x.gather(2, k.expand(2, 3, 4)), x[0, 0].gather(0, k[1])),
            x.take_along_dim(j[None], 1),
        )

    check(
        f,
        torch.randn(3, 4, 5),
        torch.tensor([2, -1, 0, 2]),
        torch.tensor([[-4], [3]]),
    )


def test_writes(check):
    def f(x, v, repeated, distinct):
        along = repeated.expand(2, 4)
        changed = x.clone()
        changed[:, distinct - 5] = v[:, :3]
        changed[distinct % 3, 1] += 1
        cube = x[:, None].repeat(1, 2, 1)
        cube[distinct % 3, :, distinct] = v[:, :2]
        return (
            (changed, cube, x.index_put((repeated % 3,), x[0], True)),
            (x.index_copy(1, distinct, v[:, 1:]), x.put(-distinct, v[0, :3])),
            (
                x.index_add(1, repeated, v, alpha=2),
                x.index_fill(1, -repeated, 7),
            ),
            (x.scatter(1, distinct[None], v), x.scatter(1, along, 2.5)),
            (x.scatter_add(1, along, v), x.scatter(1, along, 3, reduce="add")),
            [
                y.scatter_reduce(1, along, w, reduce, include_self=keep)
                for y, w in [(x, v), ((x * 9).long(), (v * 9).long())]
                for reduce in ("prod", "amax", "mean")
                for keep in (False, True)
            ],
        )

    check(
        f,
        torch.randn(3, 5),
        torch.randn(3, 4),
        torch.tensor([4, 1, 4, 0]),
        torch.tensor([3, 1, 2]),
    )


def test_writes_under_a_mask(check):
    def f(x, columns, v):
        a, b, c = x.clone(), x.clone(), x.clone()
        a[x > 0] = -1
        b[:, columns] = v[:3, None]
        c[:, columns] = v[:6].view(3, 2)
        return a, b, c, x.masked_scatter(x < 0, v), x.masked_scatter(columns, v)

    columns = torch.tensor([False, True, False, True])
    check(f, torch.randn(3, 4), columns, torch.randn(12))


@pytest.mark.parametrize(
    ("model", "good", "bad", "message"),
    [
        (lambda x, i: x[i], -3, [-4, 3, -(2**63)], "out of range for size 3"),
        (lambda x, i: x.gather(0, i), 2, [-1, 3], "out of range"),
        (lambda x, i: x.index_add(0, i, x[:1]), 0, [-1, 2**40], "out of range"),
        (lambda x, i: x.masked_scatter(x > i, x[:1]), 1, [0], "suit the mask"),
        (lambda x, i: x // i, -1, [0], "divided by zero"),
        (lambda x, i: x % i, 2, [0], "divided by zero"),
    ],
)
def test_errors_of_a_call(path, model, good, bad, message):
    x = torch.arange(3)
    inputs = [x, torch.tensor([good])]
    library = path.with_suffix(".so")
    testing.polyloom(
        "compile", testing.export(model, inputs, path), "-o", library
    )
    testing.assert_matches(library, model, inputs)
    for value in bad:
        with pytest.raises((IndexError, RuntimeError)):
            model(x, torch.tensor([value]))
        with pytest.raises(testing.RefusedError, match=message):
            testing.run(library, [x, torch.tensor([value])])


def flat(model):
    """PyTorch cannot save a program that returns its named tuples."""
    return lambda *inputs: pytree.tree_leaves(model(*inputs))


def with_ties():
    x = torch.randint(-2, 3, (4, 9)).float()
    x[1, 2::3] = NAN
    x[2, 3:5] = torch.tensor([INF, -INF])
    x[3, ::2] = -0.0
    return x


def test_scans(check):
    @flat
    def f(x):
        return (
            (x.cumsum(0), x.cumprod(-1), (x > 0).cumsum(1), x[0, 0].cumsum(0)),
            (x.cummax(1), x.cummin(0), x.logcumsumexp(1), x[:0].cumsum(0)),
            (x.diff(), x.diff(2, 0, x[:1], x), (x > 0).diff()),
        )

    check(f, with_ties())


def test_order(check):
    @flat
    def f(x, distinct):
        return (
            (
                x.argmax(),
                x.argmin(1),
                x.argmax(0, True),
                x.argmin(keepdim=True),
            ),
            (x.max(1), x.min(0, True), (x > 0).max(1), x[0, 0].max(0)),
            (x.sort(stable=True), x.sort(dim=0, descending=True, stable=True)),
            ((x > 0).byte().argsort(stable=True), x.msort(), x[:, :1].sort()),
            (distinct.topk(3), distinct.topk(2, 0, False), distinct.topk(0)),
            (distinct.kthvalue(2), distinct.median(1), x.median(1).values),
            (x.nanmedian(), torch.bucketize(x, torch.tensor([-1.0, 0, 0, 2]))),
            torch.searchsorted(distinct.sort().values, x, right=True),
        )

    check(f, with_ties(), torch.randn(4, 6))


def test_rows_of_any_length(path):
    @flat
    def f(x, i):
        return x.sort(), x.topk(2), x.cumsum(1), x.argmax(1), x[:, i], x[:, 3]

    rows, length = torch.export.Dim("rows"), torch.export.Dim("length", min=4)
    i = torch.tensor([-1, 2])
    shapes = ({0: rows, 1: length}, None)
    testing.export(f, [torch.randn(3, 7), i], path, dynamic_shapes=shapes)
    library = path.with_suffix(".so")
    testing.polyloom("compile", path, "-o", library)
    for shape in [(1, 4), (2, 50_000)]:
        x = torch.randperm(math.prod(shape)).view(shape).float()
        testing.assert_matches(library, f, [x, i])


def test_values_and_indices_whose_counts_tracing_does_not_relate(path):
    def f(x, i, y):
        return x.index_put((i,), y)

    def inputs(indices, values):
        return [
            torch.randn(9, 3),
            torch.arange(indices),
            torch.randn(values, 3),
        ]

    shapes = ({0: torch.export.Dim.AUTO},) * 3
    testing.export(f, inputs(2, 2), path, dynamic_shapes=shapes)
    testing.assert_matches(path, f, inputs(7, 7))
    with pytest.raises(testing.RefusedError, match="do not match"):
        testing.run(path, inputs(7, 6))


def test_threads_share_the_check_of_many_indices(path):
    def f(x, i):
        return x.gather(1, i)

    x, i = torch.randn(3, 50), torch.randint(50, (3, 70_001))
    testing.export(f, [x, i], path)
    testing.assert_matches(path, f, [x, i])
    for place in [(0, 0), (1, 40_000), (2, -1)]:
        wrong = i.clone()
        wrong[place] = 50
        with pytest.raises(testing.RefusedError, match="out of range"):
            testing.run(path, [x, wrong])


def test_each_algorithm_of_a_sort_or_search(path):
    @flat
    def f(x, members):
        numbers = x.nan_to_num(0, 9, -9)
        return (
            (x.sort(stable=True), x.topk(3).values, x.cummax(1)),
            (x.topk(x.shape[1] // 3).values, x.nanmedian(1).values),
            (torch.isin(x, members), (x > 0).nonzero()),
            (numbers.long().argsort(stable=True), numbers.cumsum(0)),
        )

    def drawn(*shape):
        x = (torch.randn(shape) * 300).round()
        special = torch.tensor([NAN, INF, -INF, -0.0])
        x.view(-1)[torch.randperm(x.numel())[:4]] = special
        return x

    auto = torch.export.Dim.AUTO
    shapes = ({1: auto}, {0: auto})
    testing.export(f, [drawn(3, 20), drawn(9)], path, dynamic_shapes=shapes)
    library = path.with_suffix(".so")
    testing.polyloom("compile", path, "-o", library)
    for length, members in (12, 500), (129, 5), (40_000, 300):
        testing.assert_matches(library, f, [drawn(3, length), drawn(members)])
