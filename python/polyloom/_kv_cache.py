"""A cache of transformers whose keys and values grow where they lie."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers import cache_utils

from polyloom import _core

_GROWING = cache_utils.DynamicLayer, cache_utils.DynamicSlidingWindowLayer


class Layer(cache_utils.DynamicLayer):  # type: ignore[no-untyped-call]
    """Its keys and values are the first positions of two larger tensors.

    Beam search, assisted decoding and the like assign to `keys` and `values`.
    A sliding window keeps all its positions, and is left to the mask.
    """

    def __init__(self, rooms: Sequence[torch.Tensor], length: Any = 0) -> None:
        self.rooms, self.lengths = list(rooms), [length, length]
        self.dtype, self.device = rooms[0].dtype, rooms[0].device
        self.is_initialized = True

    @property
    def keys(self) -> Any:
        return self.rooms[0].narrow(2, 0, self.lengths[0])

    @keys.setter
    def keys(self, tensor: Any) -> None:
        self._assign(0, tensor)

    @property
    def values(self) -> Any:
        return self.rooms[1].narrow(2, 0, self.lengths[1])

    @values.setter
    def values(self, tensor: Any) -> None:
        self._assign(1, tensor)

    @property
    def sizes(self) -> tuple[int, int]:
        """The rows, and the positions that they have room for."""
        batch, _, positions, _ = self.rooms[0].shape
        return batch, positions

    def get_seq_length(self) -> Any:
        return self.lengths[0]

    def update(
        self, key_states: Any, value_states: Any, *_: Any, **__: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        past, count = self.lengths[0], key_states.shape[2]
        for room, new in zip(
            self.rooms, (key_states, value_states), strict=True
        ):
            room.narrow(2, past, count).copy_(new)
        self.lengths = [past + count] * 2
        return self.keys, self.values

    def crop(self, tokens_to_remove: int) -> None:
        """As its base class does, but without a view of each tensor."""
        if tokens_to_remove > 0:
            super().crop(tokens_to_remove)
        else:
            self.lengths = [max(self.lengths[0] + tokens_to_remove, 0)] * 2

    def reset(self) -> None:
        self.lengths = [0, 0]

    def _assign(self, part: int, tensor: torch.Tensor) -> None:
        if len(tensor) != len(self.rooms[part]):
            self.rooms[part] = room_like(self.rooms[part], len(tensor))
        self.lengths[part] = tensor.shape[2]
        self.rooms[part][:, :, : tensor.shape[2]] = tensor


def room_like(
    tensor: torch.Tensor, batch: int, positions: int | None = None
) -> torch.Tensor:
    """Memory that is not written costs nothing, so it is not cleared."""
    _, heads, own_positions, size = tensor.shape
    # Or calls outside of inference mode could not write to it.
    with torch.inference_mode(False):
        return tensor.new_empty(batch, heads, positions or own_positions, size)


def check_kinds(layers: Sequence[Any], problem: str) -> None:
    others = {type(x) for x in layers} - {Layer, *_GROWING}
    if others:
        names = ", ".join(sorted(x.__name__ for x in others))
        raise _core.UnsupportedError(f"{problem}: its layers are {names}")


def own_part(cache: Any) -> Any:
    """Without what it holds of an encoder's result."""
    return getattr(cache, "self_attention_cache", cache)


def tensors_of(cache: Any) -> list[torch.Tensor]:
    return [x for layer in cache.layers for x in (layer.keys, layer.values)]


def rooms_of(
    cache: Any, like: Sequence[torch.Tensor], batch: int, positions: int
) -> list[torch.Tensor]:
    """The tensors of all layers, each `like` one of these, but larger."""
    first = cache.layers[0] if cache.layers else None
    if type(first) is not Layer or first.sizes != (batch, positions):
        _adopt(cache, like, batch, positions)
    return [room for layer in cache.layers for room in layer.rooms]


def _adopt(
    cache: Any, like: Sequence[torch.Tensor], batch: int, positions: int
) -> None:
    """Gives a DynamicCache layers of our own, with what it holds."""
    layers = []
    for i in range(len(like) // 2):
        old = cache.layers[i] if i < len(cache.layers) else None
        length = old.get_seq_length() if old else 0
        rooms = [room_like(x, batch, positions) for x in like[2 * i :][:2]]
        if old and length > 0:
            for room, held in zip(rooms, (old.keys, old.values), strict=True):
                if len(held) != batch:
                    raise ValueError(
                        f"the cache has {len(held)} rows, not {batch}"
                    )
                forgotten = length - held.shape[2]  # By a sliding window.
                room[:, :, :forgotten] = 0
                room[:, :, forgotten:length] = held
        layers.append(Layer(rooms, length))
    cache.layers, cache.layer_class_to_replicate = layers, None
