"""Small batches take few launches, and their fused kernels are right."""

import re

import torch
from torch import nn
from torch.nn import functional

from frontends.torch import testing as frontend
from tests.cuda import testing

WIDTH = 256
HEAD = 64


def launches(folder, model, inputs):
    """Checks the model on the emulator first."""
    testing.assert_matches_interpreter(folder, model.eval(), inputs, 1e-4)
    flags = ("--target", "cuda", "--gpu", "sm_80", "--emit", "text")
    graph = folder / "graph.txt"
    frontend.polyloom("compile", folder / "model.pt2", *flags, "-o", graph)
    return len(re.findall(r"^map .* grid", graph.read_text(), re.MULTILINE))


def linear(inputs, outputs):
    return nn.Linear(inputs, outputs, bias=False)


class CacheUpdate(nn.Module):
    """A decoder's step, from its token up to its attention."""

    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(50, WIDTH)
        self.norm = nn.RMSNorm(WIDTH)
        self.qkv = nn.ModuleList(linear(WIDTH, WIDTH) for _ in range(3))
        self.frequencies = nn.Buffer(torch.rand(HEAD // 2).repeat(2))

    def forward(self, token, position, keys, values):
        x = self.norm(self.embedding(token))
        q, k, v = (project(x).view(-1, 1, HEAD) for project in self.qkv)
        angles = position[:, None] * self.frequencies

        def rotated(y):
            first, second = y.chunk(2, -1)
            turned = torch.cat([-second, first], -1)
            return y * angles.cos() + turned * angles.sin()

        keys.index_copy_(1, position, rotated(k))
        values.index_copy_(1, position, v)
        return rotated(q)


class SwiGlu(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.RMSNorm(WIDTH)
        self.gate, self.up = (linear(WIDTH, 2 * WIDTH) for _ in range(2))
        self.down = linear(2 * WIDTH, WIDTH)

    def forward(self, x):
        normed = self.norm(x)
        gated = functional.silu(self.gate(normed)) * self.up(normed)
        return x + self.down(gated)


class PostNorm(nn.Module):
    """The end of a BERT layer, whose product has more terms than results."""

    def __init__(self):
        super().__init__()
        self.down = nn.Linear(512, 64)
        self.norm = nn.LayerNorm(64)

    def forward(self, x, hidden):
        return self.norm(x + self.down(hidden))


def test_a_decoder_updates_its_cache_in_one_launch(tmp_path):
    caches = [torch.randn(WIDTH // HEAD, 20, HEAD) for _ in range(2)]
    inputs = [torch.tensor([3]), torch.tensor([7]), *caches]
    assert launches(tmp_path, CacheUpdate(), inputs) <= 3


def test_a_gate_shares_the_launch_of_what_it_gates(tmp_path):
    assert launches(tmp_path, SwiGlu(), [torch.randn(1, WIDTH)]) <= 3


def test_a_norm_adds_the_parts_of_a_divided_product(tmp_path):
    inputs = [torch.randn(40, 64), torch.randn(40, 512)]
    assert launches(tmp_path, PostNorm(), inputs) <= 2
