"""Whole networks, at a small resolution, against eager."""

import pytest
import timm
import torch
from torch import nn
from torchvision import models
from torchvision.models.convnext import CNBlockConfig

from frontends.torch import testing

MODELS = {
    "resnet": lambda: models.ResNet(models.resnet.Bottleneck, [2, 1, 1, 1]),
    "mobilenet_v3": models.mobilenet_v3_small,
    "squeezenet": models.squeezenet1_1,
    "densenet": lambda: models.DenseNet(8, (3, 2), 16),
    "convnext": lambda: models.ConvNeXt(
        [CNBlockConfig(16, 32, 1), CNBlockConfig(32, None, 1)], layer_scale=0.5
    ),
    "timm_efficientnet": lambda: timm.create_model("test_efficientnet"),
}


@pytest.mark.parametrize("name", MODELS)
def test_matches_eager(name, path, decompose):
    model = MODELS[name]()
    # Real statistics keep the activations from vanishing or exploding.
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = None
            nn.init.uniform_(layer.weight, 0.5, 1.5)
            nn.init.normal_(layer.bias, std=0.2)
    with torch.no_grad():
        model(torch.randn(8, 3, 64, 64))
    inputs = [torch.randn(1, 3, 64, 64)]
    testing.export(model.eval(), inputs, path, decompose)
    [actual] = testing.run(path, inputs)
    [expected] = testing.run_eager(model, inputs)
    assert actual.shape == expected.shape
    assert (actual - expected).norm() < 1e-4 * expected.norm()
