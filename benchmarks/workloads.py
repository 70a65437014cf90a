"""The seeded models and operators that are compared with the peers."""

import functools
from collections.abc import Callable
from typing import Any

import torch
import torchvision
import transformers
from torch import nn

# The module returns one tensor, and the same one from every call.
Workload = tuple[nn.Module, tuple[torch.Tensor, ...]]

_TOKENS = 128
_IMAGE = (3, 224, 224)
_ROWS = (4096, 1024)


def with_statistics(module: nn.Module, example: torch.Tensor) -> nn.Module:
    """Fits the batch norms, without which random activations die out."""
    norms = [x for x in module.modules() if isinstance(x, nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum = None
        nn.init.uniform_(norm.weight, 0.5, 1.0)
        nn.init.uniform_(norm.bias, -0.2, 0.5)
    if norms:
        with torch.no_grad():
            module.train()(torch.randn(4, *example.shape[1:]))
    # Without a momentum, training would break the graph at each norm.
    for norm in norms:
        norm.momentum = 0.1
    return module.eval()


def _varied(module: nn.Module) -> nn.Module:
    """Adds noise to each parameter that starts as one repeated value.

    A compiler could drop a bias of zeros, and ViT's head is all zeros.
    """
    with torch.no_grad():
        for parameter in module.parameters():
            if parameter.min() == parameter.max():
                parameter.add_(torch.randn_like(parameter), alpha=0.02)
    return module.eval()


class _FirstOutput(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, tokens: torch.Tensor, mask: torch.Tensor | None = None
    ) -> Any:
        if mask is None:
            # Or transformers looks for packed sequences, by an operator that
            # the ONNX exporter lacks.
            mask = torch.ones_like(tokens)
        return self.model(tokens, attention_mask=mask, use_cache=False)[0]


def minilm() -> Any:
    """Returns a BERT of the sizes of MiniLM-L6."""
    config = transformers.BertConfig(
        hidden_size=384, num_hidden_layers=6, intermediate_size=1536
    )
    return _varied(transformers.BertModel(config, add_pooling_layer=False))  # type: ignore[no-untyped-call]


def distilbert() -> Any:
    """Returns DistilBERT with its dropout, and a head for two classes."""
    config = transformers.DistilBertConfig()
    return _varied(transformers.DistilBertForSequenceClassification(config))


def _gpt2() -> Any:
    config = transformers.GPT2Config(n_layer=6)
    return _varied(transformers.GPT2LMHeadModel(config))  # type: ignore[no-untyped-call]


def _tokens(model: Any, batch: int) -> torch.Tensor:
    return torch.randint(model.config.vocab_size, (batch, _TOKENS))


def _bert() -> Any:
    config = transformers.BertConfig()
    return _varied(transformers.BertModel(config, add_pooling_layer=False))  # type: ignore[no-untyped-call]


def _encode(make: Callable[[], Any], batch: int) -> Workload:
    tokens = _tokens(model := make(), batch)
    return _FirstOutput(model).eval(), (tokens, torch.ones_like(tokens))


def _predict(batch: int) -> Workload:
    tokens = _tokens(model := _gpt2(), batch)
    return _FirstOutput(model).eval(), (tokens,)


class Decoder(nn.Module):
    """A step of a language model whose key-value cache is in buffers."""

    def __init__(self, model: Any, batch: int, room: int) -> None:
        # Slow to import, and only needed here.
        from transformers.integrations import executorch

        super().__init__()
        model.generation_config.use_cache = True
        model.generation_config.cache_implementation = "static"
        self.step = executorch.TorchExportableModuleWithStaticCache(
            model, batch, room
        )

    def forward(self, tokens: torch.Tensor, positions: torch.Tensor) -> Any:
        return self.step(input_ids=tokens, cache_position=positions)

    def bytes_read(self) -> int:
        """Returns what a step must read: the weights, and a full cache."""
        # A step reads one row of the table of positions. That of the tokens
        # is also the head's matrix, and so is read whole.
        positions = self.step.get_parameter("model.transformer.wpe.weight")
        tensors = [*self.parameters(), *self.buffers()]
        return sum(x.nbytes for x in tensors if x is not positions)


def decode_last(model: Any, tokens: torch.Tensor) -> Workload:
    """Returns the step for the last of `tokens`, with the others cached."""
    decoder = Decoder(model, *tokens.shape).eval()
    positions = torch.arange(tokens.shape[1])
    with torch.no_grad():
        decoder(tokens[:, :-1], positions[:-1])
    last = tokens[:, -1:].clone(memory_format=torch.contiguous_format)
    return decoder, (last, positions[-1:].clone())


def _decode(batch: int) -> Workload:
    return decode_last(model := _gpt2(), _tokens(model, batch))


def _classify(name: str, batch: int) -> Workload:
    model = _varied(torchvision.models.get_model(name))
    model = with_statistics(model, torch.empty(1, *_IMAGE))
    return model, (torch.randn(batch, *_IMAGE),)


class _Matmul(nn.Module):
    def forward(self, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        return torch.mm(a, b)


def _matmul(m: int, k: int, n: int) -> Workload:
    return _Matmul().eval(), (torch.randn(m, k), torch.randn(k, n))


def _batch_norm_relu() -> Workload:
    x = torch.randn(8, 64, 112, 112)
    layers = nn.Sequential(nn.BatchNorm2d(64), nn.ReLU(inplace=True))
    return with_statistics(layers, x), (x,)


def _on_rows(layer: nn.Module) -> Workload:
    return _varied(layer), (torch.randn(_ROWS),)


_MODELS: dict[str, Callable[[int], Workload]] = {
    "minilm": functools.partial(_encode, minilm),
    "bert": functools.partial(_encode, _bert),
    "gpt2_6": _predict,
    "gpt2_decode": _decode,
}
_OPERATORS: dict[str, Callable[[], Workload]] = {
    "batch_norm_relu": _batch_norm_relu,
    "layer_norm": lambda: _on_rows(nn.LayerNorm(_ROWS[1])),
    "softmax": lambda: _on_rows(nn.Softmax(-1)),
    "gelu": lambda: _on_rows(nn.GELU()),
    "matmul_1024": lambda: _matmul(1024, 1024, 1024),
    "matmul_1000x1100x1200": lambda: _matmul(1000, 1100, 1200),
}


def kind(name: str) -> str | None:
    """Returns the table that a workload belongs to; None if there is none."""
    if name in _OPERATORS:
        return "operators"
    if name in _MODELS:
        return "decoding" if _MODELS[name] is _decode else "models"
    classifiers = torchvision.models.list_models(torchvision.models)
    return "models" if name in classifiers else None


def load(name: str, batch: int = 1) -> Workload:
    """Returns a workload, or else the torchvision classifier of that name.

    The weights do not depend on `batch`, and an operator ignores it.
    """
    torch.manual_seed(0)
    if name in _OPERATORS:
        return _OPERATORS[name]()
    return _MODELS[name](batch) if name in _MODELS else _classify(name, batch)
