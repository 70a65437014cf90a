"""Small transformers against eager. //examples/models:check has many more."""

import pytest
import torch

from examples.models import cases, routes, seeded


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    "name", ["bert", "gpt2", "vit", "whisper_encoder", "t5", "swin"]
)
def test_an_export(name):
    case = seeded.MODELS[name]()
    assert routes.error(case, routes.exported) <= cases.TOLERANCE


@pytest.mark.parametrize("name", ["bert", "llama"])
def test_torch_compile(name):
    case = seeded.MODELS[name]()
    assert routes.error(case, routes.compiled) <= cases.TOLERANCE


def test_a_decoder_with_a_cache():
    model, prompt = seeded.decoder()
    expected = routes.generate_eagerly(model, prompt, 12)
    assert len(set(expected)) > 4
    assert routes.generate(model, prompt, 12, routes.exported) == expected
