"""Times default torch.compile against eager and Inductor, as sizes vary."""

import argparse
import contextlib
import copy
import functools
import random
import statistics
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch._dynamo.utils import counters

from benchmarks import arguments, measure, timing, workloads
from benchmarks.peers.comparison import EAGER, INDUCTOR, OURS, TOLERANCE
from benchmarks.peers.venue import Venue, default_store
from benchmarks.peers.worker import Failure

_BACKENDS = {OURS: "polyloom", EAGER: None, INDUCTOR: "inductor"}
_MODELS = ("minilm", "distilbert", "resnet18")
_BATCH = 8
_BLOCK_SECONDS = 0.05
_PATIENCE = 3600
# Rounding flips a few ReLUs, and each flip changes gradients outright.
_GRADIENT_TOLERANCE = 1e-2

_Inputs = tuple[torch.Tensor, ...]
# Takes the inputs, and returns the tensors to check.
_Step = Callable[..., list[torch.Tensor]]


def _compiled(model: Any, backend: str | None) -> Any:
    return torch.compile(model, backend=backend) if backend else model


def _inference(model: Any, backend: str | None) -> _Step:
    run = _compiled(model, backend)
    return torch.no_grad()(lambda *inputs: [run(*inputs)[0]])


def _training(model: Any, backend: str | None) -> _Step:
    model = copy.deepcopy(model).train()
    run = _compiled(model, backend)
    # It does all its work, and the contenders' weights stay equal.
    optimizer = torch.optim.SGD(model.parameters(), lr=0)

    def step(labels: torch.Tensor, *inputs: torch.Tensor) -> list[torch.Tensor]:
        optimizer.zero_grad()
        result = run(*inputs)
        logits = getattr(result, "logits", result)
        torch.nn.functional.cross_entropy(logits, labels).backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        return [x.grad for x in model.parameters()]

    return step


def _text(batch: int, length: int) -> _Inputs:
    tokens = torch.randint(999, (batch, length))
    return tokens, torch.ones_like(tokens)


def _workload(name: str, count: int) -> tuple[Any, list[_Inputs]]:
    """Returns the model, and its inputs in the order of their first calls."""
    rng = random.Random(0)
    torch.manual_seed(0)
    if name == "minilm":
        lengths = [
            1,
            512,
            *rng.sample(range(2, 512), min(510, max(0, count - 2))),
        ]
        rng.shuffle(lengths)
        return workloads.minilm(), [_text(1, n) for n in lengths]
    labels = torch.randint(2, (_BATCH,))
    if name == "distilbert":
        lengths = rng.sample(range(16, 129), min(6, count))
        return workloads.distilbert(), [
            (labels, *_text(_BATCH, n)) for n in lengths
        ]
    model, images = workloads.load(name, _BATCH)
    return model, [(labels, *images)]


def _seeded(step: _Step, inputs: _Inputs) -> torch.Tensor:
    torch.manual_seed(0)
    return torch.cat([x.flatten() for x in step(*inputs)])


def measured(name: str, count: int, rounds: int) -> dict[str, Any]:
    """Runs in a process that has the environment that Inductor needs."""
    torch.compiler.reset()
    # The two backends share the limit, which a user has for one.
    with torch._dynamo.config.patch(recompile_limit=16):
        model, batches = _workload(name, count)
        make = _inference if name == "minilm" else _training
        steps = {key: make(model, x) for key, x in _BACKENDS.items()}
        graphs, rows = 0, []
        for inputs in batches:
            before = counters["stats"]["unique_graphs"]
            ours = _seeded(steps[OURS], inputs)
            graphs += counters["stats"]["unique_graphs"] - before
            error = measure.relative_error(ours, _seeded(steps[EAGER], inputs))
            steps[INDUCTOR](*inputs)
            calls = {k: functools.partial(f, *inputs) for k, f in steps.items()}
            # All three run on PyTorch's threads, so none needs a pause.
            seconds = timing.interleave(calls, rounds, _BLOCK_SECONDS, pause=0)
            rows.append({"size": inputs[-1].shape, "error": error} | seconds)
    return {"graphs": graphs, "rows": rows}


def _print_table(name: str, graphs: int, rows: list[dict[str, Any]]) -> None:
    peers = EAGER, INDUCTOR
    print(f"\n| {name} | {' | '.join(f'{x}, ms' for x in _BACKENDS)} | Error |")
    print("|---|--:|--:|--:|--:|")
    for row in sorted(rows, key=lambda row: row["size"]):
        cells = [
            f"{statistics.median(row[key]) * 1e3:.2f}"
            + f" ({timing.speedup(row[OURS], row[key]):.2f})" * (key != OURS)
            for key in _BACKENDS
        ]
        size = " x ".join(map(str, row["size"]))
        print(f"| {size} | {' | '.join(cells)} | {row['error']:.1e} |")
    speedups = [[timing.speedup(x[OURS], x[p]) for x in rows] for p in peers]
    for label, of in (
        ("Geometric mean", statistics.geometric_mean),
        ("Least", min),
    ):
        print(f"| {label} | |", *(f"({of(x):.2f}) |" for x in speedups), "|")
    print(f"\nGraphs that Polyloom compiled: {graphs}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="torch_compile", description=__doc__)
    add, positive = parser.add_argument, arguments.positive
    add(
        "models",
        nargs="*",
        default=_MODELS,
        help="minilm, for inference; distilbert or resnet18, for training",
    )
    add("--lengths", type=positive, default=32, help="how many to draw")
    add("--threads", type=positive, default=2)
    add("--rounds", type=positive, default=3)
    options = parser.parse_args()
    if unknown := set(options.models) - set(_MODELS):
        parser.error(f"{unknown.pop()} is none of {', '.join(_MODELS)}")
    venue = Venue(default_store(), options.threads, _PATIENCE, reuse=True)
    function, wrong = "benchmarks.torch_compile.measured", []
    with contextlib.closing(venue):
        for name in options.models:
            try:
                found = venue.pytorch.call(
                    function, name, options.lengths, options.rounds
                )
            except Failure as failure:
                sys.exit(f"torch_compile: {name}: {failure}")
            _print_table(name, **found)
            limit = _GRADIENT_TOLERANCE if name == "resnet18" else TOLERANCE
            if not all(row["error"] <= limit for row in found["rows"]):
                wrong.append(name)
    if wrong:
        sys.exit(f"torch_compile: wrong results in {', '.join(wrong)}")


if __name__ == "__main__":
    main()
