"""In-place operators change exactly what they change in eager."""

import torch
from torch.nn import functional as F


def test_writes_through_views_reach_an_input(check):
    def f(x):
        column = x.t()[3]
        column.mul_(-2)
        x.diagonal().add_(5)
        x[1::3, ::2] = 0.25
        return x.sum(0), column + 1

    check(f, torch.randn(11, 13))


def test_earlier_results_keep_their_values(check):
    def f(x, y):
        before = x * 2
        saved = x.clone()
        x.copy_(y)
        y.copy_(saved).add_(1)
        return before, saved, x + y

    check(f, torch.randn(5, 7), torch.randn(5, 7))


def test_views_see_later_writes_to_an_intermediate(check):
    def f(x):
        y = x + 1
        row, flat = y[1], y.view(-1)
        y.relu_()
        first = row * 1
        y.t().sub_(x.t())
        F.hardtanh(flat, -0.5, 0.5, inplace=True)
        y[:, 1:] = y[:, :-1].clone()
        y[2].zero_()
        y.split(2)[1].fill_(3)
        return first, row, flat, y

    check(f, torch.randn(5, 7))


def test_conversions_alias_only_when_pytorch_does(check):
    def f(x):
        conversions = [
            lambda y: y.reshape(-1),
            lambda y: y.t().reshape(-1),
            lambda y: y[:, ::2].reshape(-1),
            lambda y: y[:, :3].flatten(),
            lambda y: y.t().contiguous(),
            lambda y: y.to(torch.float32),
            lambda y: y.to(torch.float32, copy=True),
            lambda y: y.double(),
            lambda y: y.clone(),
        ]
        bases = [x + 1 for _ in conversions]
        for convert, base in zip(conversions, bases, strict=True):
            convert(base).mul_(3)
        return bases

    check(f, torch.randn(4, 6))


def test_the_target_keeps_its_type(check):
    def f(x, wide, flags):
        flags &= x > 0
        return x.add_(wide), (x + 1).lt_(1), x.int().copy_(wide[0])

    check(f, torch.randn(9), torch.randn(9).double(), torch.rand(9) > 0.5)


def test_shapes_change_in_place(check):
    def f(x):
        y = x + 1
        y.unsqueeze_(0).transpose_(1, 2)
        y[0, 1].zero_()
        wide, _ = torch.broadcast_tensors(y, x.t())
        y.squeeze_(0).mul_(2)
        return y, wide + 1

    check(f, torch.randn(3, 4))
