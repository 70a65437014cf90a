"""A weights file as a recipe: where each element is among seeded parameters.

The compiler packs a large parameter by permuting it and padding it with zeros,
so the steps between successive positions repeat, and compress to very little.
"""

import hashlib
import json
import zlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

# Smaller tensors are kept as they are.
_LEAST_BYTES = 16384


def from_bytes(data: bytes, dtype: torch.dtype) -> torch.Tensor:
    """Returns a vector with a copy of `data`."""
    if not data:
        return torch.empty(0, dtype=dtype)
    return torch.frombuffer(bytearray(data), dtype=dtype)


def _to_bytes(tensor: torch.Tensor) -> bytes:
    data = bytearray(tensor.nbytes)
    torch.frombuffer(data, dtype=tensor.dtype).copy_(tensor)
    return bytes(data)


def _sources(model: nn.Module) -> dict[str, torch.Tensor]:
    """Returns the elements of each parameter, and a zero behind them."""
    return {
        name: nn.functional.pad(tensor.flatten(), (0, 1))
        for name, tensor in model.named_parameters()
    }


def _large_tensors(file: bytes) -> Iterator[tuple[int, int]]:
    start = 8 + int.from_bytes(file[:8], "little")
    for entry in json.loads(file[8:start]).values():
        begin, end = entry.get("data_offsets", (0, 0))
        if entry.get("dtype") == "F32" and end - begin >= _LEAST_BYTES:
            yield start + begin, start + end


def _find(values: torch.Tensor, source: torch.Tensor) -> torch.Tensor | None:
    """Returns the position of each value in `source`, if all are there."""
    if not len(values) // 2 <= len(source) - 1 <= len(values) or not all(
        (source == value).any() for value in values[:16]
    ):
        return None
    ordered, order = source.sort()
    ranks = torch.searchsorted(ordered, values).clamp_max(len(source) - 1)
    return order[ranks] if torch.equal(ordered[ranks], values) else None


def to_recipe(file: bytes, model: nn.Module) -> dict[str, Any]:
    """Returns what from_recipe() needs besides the model."""
    sources = _sources(model)
    rest = bytearray(file)
    parts = []
    for begin, end in _large_tensors(file):
        values = from_bytes(file[begin:end], torch.float32)
        for name, source in sources.items():
            positions = _find(values, source)
            if positions is not None:
                steps = positions.diff(prepend=positions.new_zeros(1)).int()
                parts.append((name, begin, zlib.compress(_to_bytes(steps))))
                rest[begin:end] = bytes(end - begin)
                break
    digest = hashlib.sha256(file).hexdigest()
    return {"rest": zlib.compress(rest), "parts": parts, "digest": digest}


def from_recipe(recipe: dict[str, Any], model: nn.Module) -> bytes:
    """Returns the weights file, bit for bit."""
    sources = _sources(model)
    file = bytearray(zlib.decompress(recipe["rest"]))
    for name, begin, steps in recipe["parts"]:
        positions = from_bytes(zlib.decompress(steps), torch.int32).cumsum(0)
        data = _to_bytes(sources[name][positions])
        file[begin : begin + len(data)] = data
    if hashlib.sha256(file).hexdigest() != recipe["digest"]:
        raise ValueError("the seeds give other weights than were compiled")
    return bytes(file)
