"""What PyTorch's users do around a compiled model. Each raises if it fails."""

import json
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.testing import assert_close

HABITS: dict[str, Callable[[], None]] = {}


def _habit(function: Callable[[], None]) -> Callable[[], None]:
    HABITS[function.__name__] = function
    return function


def _compiled(model: Any, **options: Any) -> Any:
    options = {"fallback": False, "recipes": "none", **options}
    return torch.compile(model, backend="polyloom", options=options)


def _mlp(width: int = 1024) -> nn.Module:
    layers = nn.Linear(width, width), nn.GELU(), nn.LayerNorm(width)
    return nn.Sequential(*layers, nn.Linear(width, 10)).cuda()


def _assert_same(actual: Any, expected: Any) -> None:
    assert_close(actual, expected, rtol=1e-3, atol=1e-4)


@_habit
def own_graph() -> None:
    """Captures a call in a CUDA graph, and replays it on other inputs."""
    embedded = nn.Sequential(nn.Embedding(100, 1024), _mlp()).cuda()
    cases: list[tuple[nn.Module, Callable[[], torch.Tensor]]] = [
        (_mlp(), lambda: torch.randn(512, 1024)),
        (embedded, lambda: torch.randint(100, (8,))),
    ]
    for model, draw in cases:
        ours, x = _compiled(model), draw().cuda()
        ours(x)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            y = ours(x)
        for _ in range(3):
            x.copy_(draw())
            graph.replay()
            _assert_same(y, model(x))
            _assert_same(ours(x), model(x))


@_habit
def other_thread_synchronizes() -> None:
    model = nn.Sequential(*(_mlp(10) for _ in range(10)))
    ours, done = _compiled(model), threading.Event()
    inputs = [torch.randn(4, 10, device="cuda") for _ in range(200)]
    ours(inputs[0])
    errors: list[Exception] = []

    def synchronize() -> None:
        try:
            while not done.is_set():
                torch.cuda.synchronize()
        except RuntimeError as error:
            errors.append(error)

    thread = threading.Thread(target=synchronize)
    thread.start()
    try:
        for x in inputs:
            for _ in range(4):
                _assert_same(ours(x), model(x))
    finally:
        done.set()
        thread.join()
    assert not errors, errors


@_habit
def several_streams() -> None:
    model = _mlp()
    ours = _compiled(model)
    inputs = [torch.randn(512, 1024, device="cuda") for _ in range(4)]
    streams = [torch.cuda.Stream() for _ in inputs]  # type: ignore[no-untyped-call]
    torch.cuda.synchronize()
    for _ in range(5):
        results = []
        for stream, x in zip(streams, inputs, strict=True):
            with torch.cuda.stream(stream):
                results.append(ours(x))
        torch.cuda.synchronize()
        _assert_same(results, [model(x) for x in inputs])


@_habit
def varying_sizes() -> None:
    model = nn.TransformerEncoderLayer(128, 4, 256, batch_first=True)
    model = model.cuda().eval()
    ours = _compiled(model)
    for batch, length in [(2, 17), (3, 40), (5, 333), (2, 2), (64, 128)]:
        x = torch.randn(batch, length, 128, device="cuda")
        _assert_same(ours(x), model(x))


@_habit
def frozen_weights() -> None:
    model, x = _mlp(), torch.randn(16, 1024, device="cuda")
    ours = _compiled(model, freeze=True)
    for _ in range(3):
        _assert_same(ours(x), model(x))


@_habit
def training() -> None:
    """With batch norm and dropout, which have operators of their own here."""
    layers = nn.Conv2d(8, 32, 3), nn.BatchNorm2d(32), nn.ReLU(), nn.Dropout()
    model = nn.Sequential(*layers, nn.Conv2d(32, 4, 3)).cuda()
    x = torch.randn(4, 8, 20, 20, device="cuda")
    gradients = []
    for function in (model, _compiled(model)):
        torch.manual_seed(1)
        with torch.enable_grad():
            loss = function(x).square().mean()
        gradients.append(torch.autograd.grad(loss, list(model.parameters())))
    _assert_same(*gradients)


@_habit
def measuring() -> None:
    """The device judges a layer's candidates, and finds fault with none."""
    model = nn.Linear(1024, 1024).cuda().half()
    x = torch.randn(512, 1024, device="cuda").half()
    with tempfile.NamedTemporaryFile() as file:
        ours = _compiled(model, recipes=file.name)
        assert_close(ours(x), model(x), rtol=2e-3, atol=2e-3)
        recipes = json.loads(Path(file.name).read_text())["recipes"]
    assert any(recipe["tried"] for recipe in recipes), recipes
    assert not any("dropped" in recipe for recipe in recipes), recipes


@_habit
def bad_index() -> None:
    """Is an error that leaves the GPU usable."""
    model = nn.Embedding(10, 8).cuda()
    ours, ids = _compiled(model), torch.tensor([1, 2, 9], device="cuda")
    _assert_same(ours(ids), model(ids))
    try:
        ours(ids + 1)
    except (IndexError, RuntimeError):
        _assert_same(ours(ids), model(ids))
    else:
        raise AssertionError("the index was not refused")
