"""Buffers that a model changes are inputs, which follow its own."""

import copy
import re

import pytest
import torch
from torch import nn

from frontends.torch import testing


class Cache(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("keys", torch.randn(2, 64, 4))
        self.register_buffer("values", torch.randn(64, 4))
        self.register_buffer("step", torch.tensor([3]), persistent=False)
        self.register_buffer("scale", torch.randn(4))

    def forward(self, x):
        self.keys[1].index_copy_(0, self.step, x * self.scale)
        self.values[self.step] = x
        self.values[0, 1:].add_(1)
        self.step += 1
        return (x @ self.keys[1].t()) @ self.values


def test_state_goes_from_call_to_call(path, decompose):
    model = Cache()
    x = torch.randn(1, 4)
    testing.export(copy.deepcopy(model), [x], path, decompose)
    text = testing.text(path, optimized=True)
    names = re.findall(r"^inout (\w+)", text, re.MULTILINE)
    assert sorted(names) == ["keys", "step", "values"]
    # Decomposing turns a write to one slice into a `where` over all of them.
    copies = re.findall(r"temporary (\w+): .*\[(?:2, )?64, 4\]", text)
    assert decompose or not copies

    state = []  # The first call starts from the values in the file.
    for _ in range(3):
        y, *state = testing.run(path, [x, *state])
        expected = [model(x), *(getattr(model, name) for name in names)]
        torch.testing.assert_close([y, *state], expected, rtol=1e-4, atol=1e-4)


class Shared(nn.Module):
    def __init__(self, first, second):
        super().__init__()
        self.register_buffer("first", first)
        self.register_buffer("second", second)

    def forward(self, x):
        self.first.add_(x)
        return self.second * 2


def test_buffers_in_one_storage(path):
    x, base = torch.randn(4), torch.randn(8)
    for parts in [(base[:4], base[4:]), (base[:4],) * 2]:
        model = Shared(*parts)
        torch.export.save(torch.export.export(model, (x,)), path)
        outputs = testing.run(path, [x])
        torch.testing.assert_close(outputs, [model(x), model.first])

    program = torch.export.export(Shared(base[:4], base[2:6]), (x,))
    torch.export.save(program, path)
    with pytest.raises(testing.RefusedError, match=r"first .* shares memory"):
        testing.run(path, [x])
