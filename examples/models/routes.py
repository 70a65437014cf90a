"""The ways to run a model with Polyloom, neither of which falls back."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.integrations import executorch

import polyloom
from examples.models import cases

Function = Callable[..., Any]


def exported(case: cases.Case, dynamic_shapes: Any = None) -> Function:
    """Compiles the file of a default export."""
    program = torch.export.export(
        case.model, case.inputs, dynamic_shapes=dynamic_shapes
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.pt2"
        torch.export.save(program, path)
        return polyloom.compile(path)


def compiled(case: cases.Case, dynamic_shapes: Any = None) -> Function:
    """Compiles with torch.compile, which finds varying sizes on its own."""
    torch.compiler.reset()
    return torch.compile(
        case.model,
        backend="polyloom",
        fullgraph=True,
        options={"fallback": False, "freeze": True},
    )


Route = Callable[[cases.Case, Any], Function]
ROUTES: dict[str, Route] = {"export": exported, "torch.compile": compiled}


def error(case: cases.Case, route: Route) -> float:
    """Returns the largest relative error of an output against eager."""
    function = route(case, None)
    with torch.no_grad():
        return cases.worst_error(
            function(*case.inputs), case.model(*case.inputs)
        )


def generate_eagerly(model: Any, prompt: torch.Tensor, count: int) -> list[int]:
    """Returns the `count` greedy tokens after `prompt`, without any cache."""
    tokens = prompt
    with torch.no_grad():
        for _ in range(count):
            logits = model(tokens[None], use_cache=False).logits
            tokens = torch.cat([tokens, logits[0, -1:].argmax(-1)])
    return tokens[len(prompt) :].tolist()


def generate(
    model: Any, prompt: torch.Tensor, count: int, route: Route
) -> list[int]:
    """The same, where a compiled step keeps a key-value cache in buffers."""
    room = len(prompt) + count
    model.config.use_cache = True
    model.generation_config = transformers.GenerationConfig(  # type: ignore[no-untyped-call]
        use_cache=True, cache_implementation="static"
    )
    tokens, positions = prompt, torch.arange(len(prompt))
    case = cases.case(
        executorch.TorchExportableModuleWithStaticCache(model, 1, room),
        input_ids=tokens[None],
        cache_position=positions,
    )
    length = torch.export.Dim("length", max=room - 1)
    step = route(case, (({1: length}, {0: length}),))
    generated = []
    with torch.no_grad():
        for _ in range(count):
            (logits,) = step(tokens[None], positions)
            tokens, positions = logits[0, -1:].argmax(-1), positions[-1:] + 1
            generated.append(int(tokens))
    return generated
