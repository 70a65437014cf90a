"""Loss, gradients and buffers through torch.compile, with no eager operator."""

import copy

import pytest
import torch
from torch import nn
from torch.testing import assert_close


def mlp():
    layers = nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 16), nn.Tanh()
    return nn.Sequential(*layers, nn.Linear(16, 5)), (8,)


def cnn():
    model = nn.Sequential(
        nn.Conv2d(3, 4, 3, padding=1, bias=False),
        nn.BatchNorm2d(4),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(4, 6, 3, stride=2),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(6, 5),
    )
    return model, (3, 10, 10)


def transformer():
    block = nn.TransformerEncoderLayer(
        8, 2, 16, dropout=0, activation="gelu", batch_first=True
    )
    return nn.Sequential(block, nn.Flatten(), nn.Linear(48, 5)), (6, 8)


@pytest.mark.parametrize(
    ("make", "batches"),
    [(mlp, (4, 7, 3)), (cnn, (4, 4)), (transformer, (3, 3))],
)
def test_steps_match_eager(make, batches):
    def loss_of(model, x, labels):
        return nn.functional.cross_entropy(model(x), labels)

    def step(loss_of, model, x, labels):
        x = x.clone().requires_grad_()
        model.zero_grad()
        loss = loss_of(model, x, labels)
        loss.backward()
        gradients = {name: p.grad for name, p in model.named_parameters()}
        torch.optim.SGD(model.parameters(), lr=0.1).step()
        return loss, x.grad, gradients, model.state_dict()

    torch.manual_seed(0)
    torch.compiler.reset()
    model, shape = make()
    twin = copy.deepcopy(model)
    ours = torch.compile(
        loss_of, backend="polyloom", fullgraph=True, options={"fallback": False}
    )
    for batch in batches:
        data = torch.randn(batch, *shape), torch.randint(5, (batch,))
        actual, expected = step(ours, model, *data), step(loss_of, twin, *data)
        assert_close(actual, expected, rtol=1e-4, atol=1e-6)
