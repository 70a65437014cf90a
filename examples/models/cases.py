"""What the checks of whole models share."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import torch
from torch import nn
from torch.utils import _pytree as pytree

TOLERANCE = 1e-4

# A causal language model of transformers, and the tokens of a prompt.
Decoder = tuple[Any, torch.Tensor]


class Flat(nn.Module):
    """Takes `model`'s keyword arguments in order, and returns its tensors."""

    def __init__(self, model: nn.Module, names: Sequence[str]) -> None:
        super().__init__()
        self.model = model
        self._names = names

    def forward(self, *inputs: torch.Tensor) -> list[torch.Tensor]:
        """Passes the inputs beyond the names by position."""
        count = len(inputs) - len(self._names)
        keywords = dict(zip(self._names, inputs[count:], strict=True))
        leaves = pytree.tree_leaves(self.model(*inputs[:count], **keywords))
        return [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]


@dataclasses.dataclass(frozen=True)
class Case:
    """A model in evaluation mode, and inputs for it."""

    model: nn.Module
    inputs: tuple[torch.Tensor, ...]


def case(model: Any, *inputs: torch.Tensor, **keywords: torch.Tensor) -> Case:
    """Returns the case that calls `model` with these arguments."""
    return Case(
        Flat(model, list(keywords)).eval(), (*inputs, *keywords.values())
    )


def text(batch: int, length: int, vocabulary: int) -> dict[str, torch.Tensor]:
    """Returns random tokens, of which the last sequence ends in padding."""
    mask = torch.ones(batch, length, dtype=torch.int64)
    mask[-1, length - length // 4 :] = 0
    tokens = torch.randint(3, vocabulary, (batch, length))
    return {"input_ids": tokens, "attention_mask": mask}


def worst_error(
    actual: Sequence[torch.Tensor], expected: Sequence[torch.Tensor]
) -> float:
    """Returns the largest relative error of an output, or NaN."""
    errors = []
    for ours, theirs in zip(actual, expected, strict=True):
        if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
            raise ValueError(f"{ours.shape} {ours.dtype} is not eager's type")
        reference = theirs.double()
        difference = (ours.double() - reference).norm()
        errors.append(difference / reference.norm().clamp(min=1e-30))
    return float(torch.stack(errors).max())
