"""Strides and sizes unlike the example's give eager's result, or an error."""

import pytest
import torch
from torch import nn
from torch.export import Dim
from torch.nn import functional as F
from torch.testing import assert_close

import polyloom


class Model(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x, y):
        return self.function(x, y)


def image(channels_last=False):
    x = torch.arange(24.0).sin().view(1, 2, 3, 4)
    return x.to(memory_format=torch.channels_last) if channels_last else x


def assert_as_eager(program, function, x, y):
    ours, theirs = (x, y), (x.clone(), y.clone())
    assert_close((program(*ours), ours), (function(*theirs), theirs))


def assert_only_x_is_bound(program, function, channels_last=False):
    assert_as_eager(program, function, image(channels_last), image(True))
    x = image(not channels_last)
    with pytest.raises(polyloom.Error, match="input 0 must have the strides"):
        program(x, image())
    assert torch.equal(x, image())


def through_contiguous(x, y):
    return x.contiguous().relu_() + y


def through_an_intermediate(x, y):
    z = x + 1
    z.contiguous().zero_()
    return z + y


def through_to(x, y):
    z = x + 1
    z.to(memory_format=torch.channels_last).neg_()
    return z + y


def through_flatten(x, y):
    return x.flatten().relu_() + y.flatten()


@pytest.mark.parametrize(
    ("function", "channels_last"),
    [
        (through_contiguous, False),
        (through_contiguous, True),
        (through_an_intermediate, False),
        (through_to, True),
        (lambda x, y: x.neg_() if x.is_contiguous() else x + y, False),
        (lambda x, y: y * x.stride(1), False),
    ],
)
def test_strides_that_a_module_observes(function, channels_last):
    program = polyloom.compile(function, (image(channels_last), image()))
    assert_only_x_is_bound(program, function, channels_last)


def made_contiguous(x, y):
    if not x.is_contiguous():
        x = x.contiguous()
    return x.view(-1) * 2, y.neg_()


def without_gaps(x, y):
    return (x if x.stride(-1) == 1 else x.contiguous()) + y


def written_and_forgotten(x, y):
    return (x + y).contiguous().relu_(), (x * y).flatten().neg_()


def copied_once(x, y):
    z = x.contiguous()
    return (z.clone() if z is x else z).add_(y)


def written_first(x, y):
    return x.add_(y).contiguous() * 2


@pytest.mark.parametrize(
    "function",
    [
        made_contiguous,
        without_gaps,
        written_and_forgotten,
        copied_once,
        written_first,
    ],
)
def test_strides_that_make_no_difference(function):
    program = polyloom.compile(function, (image(), image()))
    assert_as_eager(program, function, image(True), image(True))


@pytest.mark.parametrize("decompose", [False, True])
@pytest.mark.parametrize(
    ("function", "channels_last"),
    [(through_contiguous, False), (through_flatten, True)],
)
def test_exported_programs(function, channels_last, decompose, tmp_path):
    example = image(channels_last), image()
    exported = torch.export.export(Model(function), example)
    if decompose:
        exported = exported.run_decompositions()
    polyloom.compile(exported).save(tmp_path / "model.so")
    program = polyloom.load(tmp_path / "model.so")
    assert_only_x_is_bound(program, function, channels_last)

    path = tmp_path / "model.pt2"
    torch.export.save(exported, path)
    if channels_last:
        with pytest.raises(polyloom.Error, match="x was not contiguous"):
            polyloom.compile(path)
    else:
        assert_only_x_is_bound(polyloom.compile(path), function)


def with_rows(function):
    rows = {0: Dim("rows")}
    example = torch.zeros(4, 3), torch.zeros(4, 3)
    return polyloom.compile(function, example, dynamic_shapes=(rows, rows))


@pytest.mark.filterwarnings("ignore:the model takes another branch")
@pytest.mark.parametrize(
    ("function", "least"),
    [
        (lambda x, y: x - x.mean(0) if x.shape[0] > 1 else x + y, 2),
        (lambda x, y: x.mean(0) if x.numel() else y.sum(0), 1),
        (lambda x, y: x.cumsum(0) if x.shape[0] != 1 else x.clone(), 0),
        (lambda x, y: x.t().flatten().zero_().sum() + x, 2),
    ],
)
def test_branches_on_the_sizes_0_and_1(function, least):
    program = with_rows(function)
    for rows in range(3):
        x, y = torch.randn(2, rows, 3)
        if rows >= least:
            assert_close(program(x, y), function(x, y))
        else:
            with pytest.raises(polyloom.Error, match=f"at least {least}"):
                program(x, y)


def test_an_error_in_a_traced_forward_reaches_the_caller(caplog):
    def fails(x):
        raise KeyError((x + 1).dim())

    caplog.set_level("DEBUG", logger="torch.__trace")
    with pytest.raises(KeyError):
        polyloom.compile(fails, (torch.ones(2, 3),))


def test_attention_with_automatic_lengths():
    def attend(q, k, v):
        return F.scaled_dot_product_attention(q, k, v)

    def inputs(*lengths):
        return tuple(torch.randn(2, 3, length, 8) for length in lengths)

    sizes = ({2: Dim.AUTO},) * 3
    program = polyloom.compile(attend, inputs(4, 5, 5), dynamic_shapes=sizes)
    others = inputs(19, 7, 7)
    assert_close(program(*others), attend(*others))
