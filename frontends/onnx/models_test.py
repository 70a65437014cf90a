"""Small networks as PyTorch exports them, on both targets."""

import math
import re

import numpy as np
import pytest
import torch
from torch import nn

from frontends.onnx import testing
from tests.cuda.emulator import testing as emulator

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


class Encoder(nn.Module):
    """A layer of BERT. Before opset 17, its export has only small operators."""

    def __init__(self, fused_attention):
        super().__init__()
        self.fused_attention = fused_attention
        self.words, self.places = nn.Embedding(50, 32), nn.Embedding(64, 32)
        self.projections = nn.ModuleList(nn.Linear(32, 32) for _ in range(3))
        self.norm = nn.LayerNorm(32)
        self.mix = nn.Sequential(
            nn.Linear(32, 48), nn.GELU(), nn.Linear(48, 32)
        )
        for parameter in self.norm.parameters():
            nn.init.normal_(parameter)

    def forward(self, tokens, mask):
        batch, length = tokens.shape
        x = self.words(tokens) + self.places(torch.arange(length))
        q, k, v = (
            layer(x).view(batch, length, 2, 16).transpose(1, 2)
            for layer in self.projections
        )
        bias = (1.0 - mask[:, None, None, :].float()) * -1e4
        if self.fused_attention:
            y = nn.functional.scaled_dot_product_attention(q, k, v, bias)
        else:
            y = (q @ k.transpose(2, 3) / math.sqrt(16) + bias).softmax(-1) @ v
        return self.mix(self.norm(x + y.transpose(1, 2).flatten(2)))


def export(path, model, feed, opset, dimensions):
    torch.onnx.export(
        model.eval(),
        tuple(map(torch.from_numpy, feed.values())),
        path,
        input_names=list(feed),
        dynamic_axes={name: dict(enumerate(dimensions)) for name in feed},
        opset_version=opset,
        dynamo=False,
    )


def sentences(batch, length):
    random = np.random.default_rng(0)
    return {
        "tokens": random.integers(50, size=(batch, length)),
        "mask": (random.random((batch, length)) < 0.8).astype(np.int64),
    }


def export_encoder(path, opset):
    torch.manual_seed(0)
    model = Encoder(fused_attention=opset >= 14)
    export(path, model, sentences(2, 5), opset, ["batch", "length"])


def images(batch):
    x = np.random.default_rng(0).normal(size=(batch, 3, 17, 16))
    return {"image": x.astype(np.float32)}


def export_classifier(path):
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Conv2d(3, 16, 3, stride=2, padding=1),
        nn.BatchNorm2d(16),
        nn.ReLU6(),
        nn.Conv2d(16, 16, 3, padding=1, groups=16),
        nn.MaxPool2d(3, 2, 1),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(16, 10),
    )
    export(path, model, images(2), 11, ["batch"])


def test_spelled_out_layers_give_the_code_of_whole_ones(path):
    """From opset 20 on, the export has LayerNormalization and Gelu."""
    graphs = []
    for opset in 11, 20:
        export_encoder(path, opset)
        program = testing.check(path, sentences(1, 3), sentences(2, 37))
        graphs.append(re.sub(r'"[^"]*"', "", str(program.sdfg.optimized())))
    assert graphs[0] == graphs[1]
    scores, projections = "[batch, 2, length, length]", "[batch, length, 96]"
    assert scores in str(program.sdfg)
    assert scores not in graphs[0]
    assert projections in graphs[0]


def test_a_classifier(path):
    export_classifier(path)
    testing.check(path, images(1), images(3))


def test_both_on_an_emulated_gpu(path):
    emulator.load()
    export_classifier(path)
    testing.check(path, images(2), target="cuda")
    export_encoder(path, 11)
    testing.check(path, sentences(2, 19), target="cuda")
