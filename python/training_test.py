"""Loss, gradients and buffers through torch.compile, with no eager operator."""

import copy

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.testing import assert_close

from polyloom import _core


def mlp():
    layers = nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 16), nn.Tanh()
    return nn.Sequential(*layers, nn.Linear(16, 5)), (8,)


def cnn():
    model = nn.Sequential(
        nn.Conv2d(3, 8, 3, padding=1, bias=False),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        nn.MaxPool2d(3, 2, 1),
        nn.Conv2d(8, 6, 3, stride=2),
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
    [(mlp, (4, 7, 3)), (cnn, (4, 5)), (transformer, (3, 3))],
)
def test_steps_match_eager(make, batches):
    def loss_of(model, x, labels):
        return F.cross_entropy(model(x), labels)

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


def dropouts(x):
    torch.rand(3)  # Unused, but the later draws depend on it.
    y = F.dropout(x.t().sin(), 0.1) + F.dropout(x.t(), 1.0)
    y = F.dropout(y * 2, 0.2, inplace=True) + F.alpha_dropout(y, 0.3, True)
    y = F.dropout2d(y.expand(2, 3, -1, -1), 0.2)
    return F.scaled_dot_product_attention(y, y, y, dropout_p=0.1)


def noises(x):
    y = x.t().sin()
    y = y * torch.randn_like(y) + torch.rand(y.flatten().shape[0]).view(y.shape)
    y = y + torch.empty_like(y).uniform_(1, 2) + y.detach().clone().normal_()
    y = y * torch.bernoulli(y.detach(), 0.5) + torch.randint_like(y, 9)
    return F.gumbel_softmax(y)[torch.randperm(y.shape[0])]


def results_and_next_draw(model, x):
    torch.manual_seed(1)
    y = model(x)
    return y, torch.autograd.grad(y.square().sum(), x), torch.rand(3)


@pytest.mark.parametrize("model", [dropouts, noises])
def test_random_steps_match_eager_with_one_graph_each_way(model, monkeypatch):
    compile, graphs = _core.compile, []
    monkeypatch.setattr(
        _core, "compile", lambda *x: graphs.append(x) or compile(*x)
    )
    torch.compiler.reset()
    ours = torch.compile(
        model,
        backend="polyloom",
        fullgraph=True,
        dynamic=True,
        options={"fallback": False},
    )
    for shape in (4, 7), (9, 5):
        x = torch.randn(shape, requires_grad=True)
        assert_close(
            results_and_next_draw(ours, x),
            results_and_next_draw(model, x),
            rtol=1e-4,
            atol=1e-4,
        )
    assert len(graphs) == 2


def test_a_draw_that_depends_on_values_keeps_its_turn():
    def model(x):
        y = F.dropout(x, 0.3)
        return F.dropout(y * torch.bernoulli(y.detach().sigmoid()), 0.3)

    torch.compiler.reset()
    x = torch.randn(5, 6, requires_grad=True)
    with pytest.warns(UserWarning, match="bernoulli"):
        actual = results_and_next_draw(
            torch.compile(model, backend="polyloom"), x
        )
    assert_close(actual, results_and_next_draw(model, x))


@pytest.mark.filterwarnings("ignore:Polyloom falls back")
def test_eager_calls_see_saved_images_with_the_strides_of_eager():
    layer = nn.Conv2d(3, 8, 1)

    def model(x):
        return (layer(x).sin() + 2).lgamma().flatten()

    torch.compiler.reset()
    x = torch.randn(2, 3, 4, 5, requires_grad=True)
    ours = torch.compile(model, backend="polyloom")
    assert_close(
        results_and_next_draw(ours, x),
        results_and_next_draw(model, x),
        rtol=1e-3,
        atol=1e-3,
    )
