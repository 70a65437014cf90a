"""A model that is published both as an ONNX file and for PyTorch."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import huggingface_hub
import numpy as np
import torch
import transformers


class _HiddenStates(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = transformers.BertModel.from_pretrained(
            "sentence-transformers/all-MiniLM-L6-v2", add_pooling_layer=False
        )

    def forward(
        self, tokens: torch.Tensor, mask: torch.Tensor, types: torch.Tensor
    ) -> Any:
        return self.model(tokens, mask, types, use_cache=False)[0]


def onnx() -> str:
    return huggingface_hub.hf_hub_download(
        "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"
    )


def _examples(shape: Sequence[int]) -> tuple[torch.Tensor, ...]:
    """Tokens, a mask that hides the last eighth of them, and their types."""
    torch.manual_seed(0)
    tokens = torch.randint(30_000, shape)
    mask = torch.ones_like(tokens)
    mask[:, shape[1] - shape[1] // 8 :] = 0
    return tokens, mask, torch.zeros_like(tokens)


def save_examples(scratch: str, shape: list[int]) -> None:
    for index, tensor in enumerate(_examples(shape)):
        np.save(Path(scratch, f"input{index}.npy"), tensor.numpy())


def pt2(path: str, shape: list[int], is_dynamic: bool) -> None:
    sizes = None
    if is_dynamic:
        shape = [max(size, 2) for size in shape]  # Or the export fixes it.
        batch = torch.export.Dim("batch")
        length = torch.export.Dim("length", max=512)
        sizes = [{0: batch, 1: length}] * 3
    with torch.no_grad():
        program = torch.export.export(
            _HiddenStates().eval(), _examples(shape), dynamic_shapes=sizes
        )
    torch.export.save(program, path)
