"""Strided and overlapping arguments, through both ways of compiling."""

import pytest
import torch

import polyloom


@pytest.fixture(params=["polyloom.compile", "torch.compile"])
def check(request):
    """Each of `calls` makes a tensor, and arguments that are views of it."""
    torch._dynamo.reset()

    def compare(function, *calls):
        compiled = (
            polyloom.compile(function, calls[0](torch.zeros(6, 8)))
            if request.param == "polyloom.compile"
            else torch.compile(
                function, backend="polyloom", options={"fallback": False}
            )
        )
        for views in calls:
            ours = torch.arange(48.0).view(6, 8).sin()
            theirs = ours.clone()
            torch.testing.assert_close(
                (compiled(*views(ours)), ours),
                (function(*views(theirs)), theirs),
            )

    return compare


def test_a_write_shows_in_an_overlapping_argument(check):
    def f(rows, columns):
        before = columns.sum(0)
        rows[:, ::2].neg_()
        return before, columns * 2

    check(f, lambda x: (x[1:4], x.t()[2:7]))


def test_a_strided_argument_is_written_where_it_lies(check):
    def f(x, y):
        x[0].copy_(y.amax(0))
        return x.cumsum(1)

    check(
        f,
        lambda x: (x[::2, 1:5], x[1:2, 4:].clone().expand(3, 4)),
        lambda x: (x[:4, :3].t(), torch.ones(3, 4)),
    )


def test_strides_that_decide_aliasing_are_checked():
    def f(x):
        y = x + 1
        y.reshape(-1).zero_()
        return y

    x = torch.ones(3, 3)
    for example, other in [(x, x.t()), (x.t(), x)]:
        program = polyloom.compile(f, (example,))
        torch.testing.assert_close(program(example), f(example))
        with pytest.raises(polyloom.Error, match="strides of its example"):
            program(other)


def test_a_division_of_items_by_zero_is_an_error():
    def f(x, n):
        return x * (12 // n.item())

    x = torch.ones(2)
    program = polyloom.compile(f, (x, torch.tensor(5)))
    torch.testing.assert_close(program(x, torch.tensor(-5)), x * -3)
    with pytest.raises(polyloom.Error, match="division by zero"):
        program(x, torch.tensor(0))
