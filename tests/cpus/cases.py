"""Programs with every kind of kernel, and what they have to give.

Their sizes leave remainders for vectors of 4, 8 and 16 lanes.
"""

import dataclasses
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from tests.cpus import testing
from tools import runfiles

Tensors = list[torch.Tensor]


@dataclasses.dataclass(frozen=True)
class Case:
    """A file to compile, its inputs, and the arguments that it writes."""

    path: Path
    inputs: Tensors
    expected: Tensors


class _Program(nn.Module):
    def __init__(self, function: Callable[..., Any], *layers: nn.Module):
        super().__init__()
        self._function = function
        self.layers = nn.ModuleList(layers)

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self._function(*self.layers, *inputs)


def _export(model: nn.Module, *inputs: torch.Tensor, **options: Any) -> Case:
    model.eval().requires_grad_(False)
    path = Path("model.pt2")
    torch.export.save(torch.export.export(model, inputs, **options), path)
    return Case(path, list(inputs), list(model(*inputs)))


def _products() -> Case:
    def products(linear: nn.Module, *inputs: torch.Tensor) -> Tensors:
        x, a, b = inputs
        return [
            linear(x).relu(),
            linear(x[:1]),
            a @ b,
            a[0].double() @ b[0].double(),
        ]

    return _export(
        _Program(products, nn.Linear(96, 151)),
        torch.randn(37, 96),
        torch.randn(3, 25, 33),
        torch.randn(3, 33, 70),
    )


def _convolutions() -> Case:
    model = nn.Sequential(
        nn.Conv2d(3, 40, 5, stride=2, padding=2),
        nn.BatchNorm2d(40),
        nn.ReLU(),
        nn.MaxPool2d(3, 2, 1),
        nn.Conv2d(40, 64, 3, padding=1),
        nn.Conv2d(64, 64, 3, padding=1, groups=64),
        nn.ReLU6(),
        nn.Conv2d(64, 19, 1),
    )

    def classify(model: nn.Module, x: torch.Tensor) -> Tensors:
        y = model(x)
        return [y, y.mean((2, 3))]

    return _export(_Program(classify, model), torch.randn(1, 3, 54, 54))


def _steps_and_parts() -> Case:
    def model(
        lstm: nn.Module, left: nn.Module, right: nn.Module, x: torch.Tensor
    ) -> Tensors:
        states = lstm(x[0, :5, :3])[0]
        return [states, torch.cat([left(x).relu(), right(x)], 1)]

    layers = nn.LSTM(23, 70), nn.Conv2d(9, 11, 1), nn.Conv2d(9, 12, 1, groups=3)
    return _export(_Program(model, *layers), torch.randn(1, 9, 21, 23))


def _rows() -> Case:
    def rows(x: torch.Tensor) -> Tensors:
        return [
            functional.layer_norm(x, x.shape[1:]),
            functional.rms_norm(x, x.shape[1:]),
            x.softmax(1),
            x.log_softmax(0),
            x.amax(1),
            x.argmin(1),
            x.cumsum(1),
        ]

    return _export(
        _Program(rows),
        torch.randn(300, 203),
        dynamic_shapes=(({0: torch.export.Dim.DYNAMIC},),),
    )


def _math() -> Case:
    names = [
        "exp",
        "log",
        "tanh",
        "erf",
        "sigmoid",
        "sqrt",
        "sin",
        "round",
        "floor",
        "relu",
    ]

    def apply(x: torch.Tensor) -> Tensors:
        return [getattr(torch, name)(x) for name in names]

    special = torch.tensor([0.0, -0.0, 0.5, 2.5, torch.inf, -torch.inf])
    x = torch.cat([special, torch.tensor([torch.nan]), torch.randn(1000) * 5])
    return _export(_Program(apply), x)


def _types() -> Case:
    def convert(*inputs: torch.Tensor) -> Tensors:
        x, half, brain, small = inputs
        return [
            x.half(),
            x.bfloat16(),
            half * half + 1,
            brain.float() - half,
            half @ half.T,
            (x * 20).int() // 7,
            (small * small).sum(1),
            torch.where(x > 0, small, -small),
            (x < 0) & (small > 3),
        ]

    x = torch.randn(9, 75)
    x[0, :3] = torch.tensor([1e-6, 7e4, -1e-9])
    y = torch.randn(9, 75)
    small = torch.randint(-128, 128, x.shape, dtype=torch.int8)
    return _export(_Program(convert), x, y.half(), y.bfloat16(), small)


def _narrow_products() -> Case:
    """Whole numbers, so that all sums are exact. Bytes reach both limits."""

    def codes(*shape: int, most: int = 127) -> torch.Tensor:
        return torch.randint(-most - 1, most + 1, shape, dtype=torch.int8)

    class Layers(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.matrix = nn.Buffer(codes(75, 83))
            self.matrix[:, 0], self.matrix[:, 1] = -128, 127
            self.filters = nn.Buffer(codes(70, 6, 3, 3))
            self.depthwise = nn.Buffer(codes(70, 1, 3, 3))
            self.nibbles = nn.Buffer(codes(83, 2, 32, most=7))
            self.scales = nn.Buffer(codes(83, 2, 1, most=3).float())
            self.halves = nn.Buffer(codes(75, 83, most=7).bfloat16())

        def forward(
            self, a: torch.Tensor, image: torch.Tensor, x: torch.Tensor
        ) -> Tensors:
            centered = (image.float() - 131) * 0.5
            y = functional.conv2d(centered, self.filters.float(), padding=1)
            again = (y % 256).to(torch.uint8).float()
            weights = (self.nibbles.float() * self.scales).flatten(1)
            return [
                a.int() @ self.matrix.int(),
                a.to(torch.uint8).int() @ a.int().T,
                y,
                functional.conv2d(again, self.depthwise.float(), groups=70),
                x @ self.halves,
                x @ x.T,
                x[:1, :64].float() @ weights.T,
                x[:, :64].float() @ weights.T,
                a[:, :64].float() @ weights.T,
            ]

    a = codes(37, 75)
    a[0], a[1], a[2] = -128, 127, -1
    image = codes(1, 6, 9, 11).view(torch.uint8)
    return _export(Layers(), a, image, codes(37, 75, most=7).bfloat16())


def _transformer() -> Case:
    def decode(
        embed: nn.Module, layer: nn.Module, tokens: torch.Tensor
    ) -> Tensors:
        mask = nn.Transformer.generate_square_subsequent_mask(tokens.shape[1])
        return [layer(embed(tokens), mask, is_causal=True)]

    layer = nn.TransformerEncoderLayer(
        64, 2, 100, activation="gelu", batch_first=True
    )
    model = _Program(decode, nn.Embedding(50, 64), layer)
    return _export(model, torch.randint(50, (2, 43)))


def _nests() -> Case:
    path = Path("model.sdfg.json")
    source = runfiles.path("tests/cpus/nests.c")
    testing.polyloom("compile", source, "-O0", "--emit", "sdfg", "-o", path)
    before = {
        name: torch.randn(rows, 150).double()
        for name, rows in (("a", 150), ("c", 150), ("u", 149))
    }
    a, c, u = (x.clone() for x in before.values())
    c += (a @ a.T).tril()
    for _ in range(4):
        sides = c[:-2, 1:-1] + c[2:, 1:-1] + c[1:-1, :-2] + c[1:-1, 2:]
        u[1:, 1:-1] = c[1:-1, 1:-1] = sides / 4
    c = torch.where(a > 0.5, c / a, c)
    after = {"c": c, "u": u}
    names = [x["name"] for x in json.loads(path.read_text())["containers"]]
    return Case(
        path,
        [before[name] for name in names if name in before],
        [after[name] for name in names if name in after],
    )


CASES: dict[str, Callable[[], Case]] = {
    "products": _products,
    "convolutions": _convolutions,
    "steps_and_parts": _steps_and_parts,
    "rows": _rows,
    "math": _math,
    "types": _types,
    "narrow_products": _narrow_products,
    "transformer": _transformer,
    "nests": _nests,
}


def make(name: str) -> Case:
    """Writes the file of a case into the current folder."""
    torch.manual_seed(0)
    return CASES[name]()
