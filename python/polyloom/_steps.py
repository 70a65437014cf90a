"""The modules that are exported for a model of transformers."""

import contextlib
import inspect
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import nn
from transformers import cache_utils
from transformers.modeling_outputs import BaseModelOutput

from polyloom import _branches, _kv_cache


@contextlib.contextmanager
def tracing() -> Iterator[None]:
    with torch.no_grad(), _branches.AsInEager():
        yield


def logits_of(
    model: Any,
    cache: Any,
    tokens: torch.Tensor,
    positions: torch.Tensor | None,
    mask: torch.Tensor,
    kept: torch.Tensor,
    encoded: Sequence[torch.Tensor] = (),
) -> Any:
    """At the indices `kept`. `encoded` is an encoder's result and mask."""
    own = "decoder_" if encoded else ""
    arguments: dict[str, Any] = {
        f"{own}input_ids": tokens,
        f"{own}attention_mask": mask,
    }
    if encoded:
        hidden: Any = encoded[0]
        arguments["encoder_outputs"] = BaseModelOutput(hidden)
        arguments["attention_mask"] = encoded[1]
    parameters = inspect.signature(model.forward).parameters
    optional = {f"{own}position_ids": positions, "logits_to_keep": kept}
    arguments |= {x: y for x, y in optional.items() if x in parameters}
    logits = model(
        past_key_values=cache, use_cache=True, return_dict=True, **arguments
    ).logits
    return logits if "logits_to_keep" in parameters else logits[:, kept]


def new_cache(has_encoder: bool) -> Any:
    cache = cache_utils.DynamicCache()
    if not has_encoder:
        return cache
    return cache_utils.EncoderDecoderCache(cache, cache_utils.DynamicCache())


def first_cache(model: Any, encoded: Sequence[torch.Tensor]) -> Any:
    """As it is after one token."""
    cache = new_cache(bool(encoded))
    batch = encoded[0].shape[0] if encoded else 1
    zero = torch.zeros(batch, 1, dtype=torch.long, device=model.device)
    logits_of(model, cache, zero, zero, zero + 1, zero[0], encoded)
    return cache


def _past(mask: torch.Tensor, count: int) -> int:
    """The number of tokens before `count` new ones."""
    past = mask.shape[1] - count
    torch._check(past >= 0)  # type: ignore[no-untyped-call]
    return past


def _cache_over(tensors: Sequence[torch.Tensor], length: Any) -> Any:
    pairs = zip(tensors[::2], tensors[1::2], strict=True)
    return cache_utils.Cache(layers=[_kv_cache.Layer(x, length) for x in pairs])


class _Wrapper(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model


class Step(_Wrapper):
    """Takes a prompt or a token. The mask's length says where they go."""

    def forward(
        self,
        input_ids: torch.Tensor,
        position_ids: torch.Tensor,
        attention_mask: torch.Tensor,
        kept: torch.Tensor,
        *rooms: torch.Tensor,
    ) -> Any:
        """After the cache's tensors come an encoder's, and then `encoded`."""
        past = _past(attention_mask, input_ids.shape[1])
        inputs = input_ids, position_ids, attention_mask, kept
        if not self.model.config.is_encoder_decoder:
            return logits_of(self.model, _cache_over(rooms, past), *inputs)
        half, encoded = len(rooms) // 2 - 1, rooms[-2:]
        cache = cache_utils.EncoderDecoderCache(
            _cache_over(rooms[:half], past),
            _cache_over(rooms[half:-2], encoded[0].shape[1]),
        )
        return logits_of(self.model, cache, *inputs, encoded)


class CrossAttention(_Wrapper):
    """Gives the keys and values of an encoder's result. The rest is dead."""

    def forward(self, hidden: torch.Tensor, mask: torch.Tensor) -> Any:
        cache = first_cache(self.model, (hidden, mask))
        return _kv_cache.tensors_of(cache.cross_attention_cache)


class Encoder(_Wrapper):
    def forward(
        self, values: torch.Tensor, mask: torch.Tensor | None = None
    ) -> Any:
        return self.model(values, attention_mask=mask, return_dict=True)[0]


class StepWithState(nn.Module):
    """For other languages: it holds the cache, and gives the last logits."""

    def __init__(self, model: Any, rooms: Sequence[torch.Tensor]) -> None:
        super().__init__()
        self.step = Step(model)
        self.cache = nn.ModuleList()
        for keys, values in zip(rooms[::2], rooms[1::2], strict=True):
            layer = nn.Module()
            layer.keys, layer.values = nn.Buffer(keys), nn.Buffer(values)
            self.cache.append(layer)

    def forward(
        self, input_ids: torch.Tensor, attention_mask: torch.Tensor
    ) -> Any:
        count = input_ids.shape[1]
        positions = counted_positions(attention_mask, count)
        last = input_ids.new_full([1], count - 1)
        logits = self.step(
            input_ids, positions, attention_mask, last, *self.cache.buffers()
        )
        return logits[:, 0].float()


def counted_positions(mask: torch.Tensor, count: int) -> torch.Tensor:
    """Of the last tokens, where padding does not count."""
    seen = mask.cumsum(1).narrow(1, _past(mask, count), count)
    return (seen - 1).clamp(min=0)


def plain_positions(mask: torch.Tensor, count: int) -> torch.Tensor:
    batch, length = mask.shape
    places = torch.arange(length - count, length, device=mask.device)
    return places.repeat(batch, 1)
