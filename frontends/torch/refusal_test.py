"""What is not supported is refused by name."""

import re

import pytest
import torch
from torch import nn

from frontends.torch import testing


def refusal(model, x, path, decompose=False):
    testing.export(model, [x], path, decompose)
    with pytest.raises(testing.RefusedError, match=path.name) as error:
        testing.run(path, [x])
    return str(error.value)


class Unsupported(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = Inner()

    def forward(self, x):
        x = self.inner(x)
        x = torch.lgamma(x).relu()
        return torch.fft.fft(x).abs() + torch.erfinv(x)


class Inner(nn.Module):
    def forward(self, x):
        return torch.digamma(x)


def test_one_message_lists_every_operator(path, decompose):
    message = refusal(Unsupported(), torch.randn(1, 3, 4), path, decompose)
    first = Unsupported.forward.__code__.co_firstlineno
    found = re.findall(r"refusal_test\.py:(\d+) \((\w+)\): (\w+)", message)
    assert [
        (int(line) - first, op.strip("_")[:3]) for line, _, op in found
    ] == [
        (8, "dig"),
        (2, "lga"),
        (3, "fft"),
        (3, "erf"),
    ]
    assert found[0][1] == "inner"


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (nn.Dropout(), "training mode is not supported"),
        (lambda x: x.to(torch.float8_e5m2), "8-bit floats are not supported"),
        (lambda x: x[:, ::2].as_strided((3,), (1,)), "outside its input"),
    ],
)
def test_later_work(path, model, cause):
    assert cause in refusal(model, torch.randn(2, 3), path)


def test_a_complex_input(path):
    testing.export(torch.neg, [torch.ones(3).cfloat()], path)
    with pytest.raises(testing.RefusedError, match="input args_0: complex"):
        testing.run(path, [torch.ones(3)])


def test_examples_that_share_memory(path, decompose):
    x = torch.randn(6)
    testing.export(torch.sub, [x, x], path, decompose)
    with pytest.raises(testing.RefusedError, match=r"shared memory.*unused"):
        testing.run(path, [x, x + 1])

    windows = [x[:4], x[2:]]
    testing.export(torch.sub, windows, path, decompose)
    testing.assert_matches(path, torch.sub, windows)

    testing.export(lambda a, b: a.mul_(3) + b, windows, path)
    with pytest.raises(testing.RefusedError, match=r"shared memory.*changed"):
        testing.run(path, windows)


def write_through_a_reshape(x):
    y = x + 1
    y.reshape(-1).zero_()
    return y


@pytest.mark.parametrize(
    "model",
    [
        write_through_a_reshape,
        lambda x: x.contiguous().zero_() + x,
        lambda x: x.as_strided((6,), (1,)),
    ],
)
def test_an_example_whose_strides_decide_the_result(path, model):
    message = refusal(model, torch.randn(2, 3).t(), path)
    assert re.search(
        r"not contiguous.*(zero_|as_strided) at .*\.py:\d+", message
    )


def test_an_example_may_be_channels_last(path, decompose):
    def model(x):
        return nn.functional.adaptive_avg_pool2d((x + 1).relu_(), 1).flatten(1)

    x = torch.randn(2, 3, 4, 5)
    example = x.contiguous(memory_format=torch.channels_last)
    testing.export(model, [example], path, decompose)
    testing.assert_matches(path, model, [x])


def test_a_write_through_an_einsum(path):
    def model(equation):
        return lambda x: torch.einsum(equation, x).zero_() + x

    x = torch.randn(3, 3)
    assert "shares its memory" in refusal(model("ii->i"), x, path)
    testing.export(model("ij->i"), [x], path)
    testing.assert_matches(path, model("ij->i"), [x])


def test_an_input_may_be_unused(check):
    check(
        lambda a, b, empty: a + 1, torch.ones(3), torch.ones(3), torch.empty(0)
    )
