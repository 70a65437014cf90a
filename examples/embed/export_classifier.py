"""Saves a small image classifier, for any batch size, as classifier.pt2."""

from pathlib import Path

import torch
from torch import nn


def classifier() -> nn.Module:
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Conv2d(3, 16, kernel_size=3, padding=1),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(16, 10),
    ).eval()


def export(path: Path) -> None:
    program = torch.export.export(
        classifier(),
        (torch.zeros(2, 3, 32, 32),),
        dynamic_shapes=({0: torch.export.Dim("batch", max=256)},),
    )
    torch.export.save(program, path)


if __name__ == "__main__":
    export(Path("classifier.pt2"))
