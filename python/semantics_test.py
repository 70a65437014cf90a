"""Strided and overlapping arguments, through both ways of compiling."""

import collections
import sys
import zipfile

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


def test_reading_memory_of_a_strided_input():
    def f(x):
        return x.as_strided((2, 3), (1, 2)), x.reshape(-1)

    x = torch.randn(4, 5).t()
    program = polyloom.compile(f, x)
    torch.testing.assert_close(program(x), f(x))
    with pytest.raises(polyloom.Error, match="strides of its example"):
        program(x.contiguous())


class ThroughAReshape(torch.nn.Module):
    def forward(self, x):
        x.reshape(-1).zero_()
        return x + 1


def test_strides_are_checked_for_files(tmp_path):
    model, path = ThroughAReshape(), tmp_path / "model.pt2"
    exported = torch.export.export(model, (torch.ones(3, 3),))
    torch.export.save(exported, path)
    exported.example_inputs = None
    for program in (polyloom.compile(path), polyloom.compile(exported)):
        assert program(torch.ones(3, 3)).eq(1).all()
        with pytest.raises(polyloom.Error, match="strides of its example"):
            program(torch.ones(3, 3).t())


class TwoViews(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("rows", torch.zeros(2, 2))
        self.register_buffer("flat", self.rows.view(-1))

    def forward(self, x):
        self.rows.add_(x)
        return self.flat * 2


def test_a_changed_buffer_with_a_second_view_is_refused(tmp_path):
    x, path = torch.ones(2), tmp_path / "model.pt2"
    torch.export.save(torch.export.export(TwoViews(), (x,)), path)
    with pytest.raises(polyloom.Error, match="shares memory with another"):
        polyloom.compile(path)


def test_a_file_cannot_have_a_module_imported(tmp_path):
    class Named(torch.nn.Module):
        def forward(self, x):
            return collections.defaultdict(list, y=-x)

    x, source, path = torch.ones(2), tmp_path / "a.pt2", tmp_path / "b.pt2"
    torch.export.save(torch.export.export(Named(), (x,)), source)
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(
                name, old.read(name).replace(rb'"builtins\"', rb'"this\"')
            )
    assert rb'"this\"' in path.read_bytes()
    torch.testing.assert_close(polyloom.compile(path)(x), {"y": -x})
    assert "this" not in sys.modules


def test_a_division_of_items_by_zero_is_an_error():
    def f(x, n):
        return x * (12 // n.item())

    x = torch.ones(2)
    program = polyloom.compile(f, (x, torch.tensor(5)))
    torch.testing.assert_close(program(x, torch.tensor(-5)), x * -3)
    with pytest.raises(polyloom.Error, match="division by zero"):
        program(x, torch.tensor(0))
