"""What is not supported is refused by name."""

import re

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from frontends.torch import testing


def refusal(model, x, path, decompose=False):
    testing.export(model, [x], path, decompose)
    with pytest.raises(testing.RefusedError, match=path.name) as error:
        testing.run(path, [x])
    return str(error.value)


class Unsupported(nn.Module):
    def __init__(self):
        super().__init__()
        self.up = nn.ConvTranspose1d(3, 3, 2)

    def forward(self, x):
        x = self.up(x)
        x = torch.lgamma(x).relu()
        return F.max_pool1d(x, 2, return_indices=True)


def test_one_message_lists_every_operator(path, decompose):
    message = refusal(Unsupported(), torch.randn(1, 3, 4), path, decompose)
    first = Unsupported.forward.__code__.co_firstlineno
    found = re.findall(r"refusal_test\.py:(\d+) \((\w+)\): (\w{4})", message)
    assert [(int(line) - first, op) for line, _, op in found] == [
        (1, "conv"),
        (2, "lgam"),
        (3, "max_"),
    ]
    assert found[0][1] == "up"
    assert "using its result 1" in message


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(3))

    def forward(self, x):
        self.total[1:].add_(x[0, 1:])
        return x + self.total


def branch(x):
    return torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (Counter(), "changing a buffer or parameter, here total"),
        (nn.BatchNorm1d(3), "model.eval()"),
        (nn.Dropout(), "model.eval()"),
        (lambda x: (x.half() * 2).float(), "float16 is not supported"),
        (lambda x: x.nonzero() + 1, "nonzero"),
        (lambda x: x[:, ::2].as_strided((3,), (1,)), "outside its input"),
        (branch, "higher_order.cond"),
    ],
)
def test_later_work(path, decompose, model, cause):
    assert cause in refusal(model, torch.randn(2, 3), path, decompose)


def test_a_bfloat16_input(path):
    testing.export(torch.relu, [torch.ones(3).bfloat16()], path)
    with pytest.raises(testing.RefusedError, match="input args_0: bfloat16"):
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


def test_an_input_may_be_unused(check):
    check(
        lambda a, b, empty: a + 1, torch.ones(3), torch.ones(3), torch.empty(0)
    )
