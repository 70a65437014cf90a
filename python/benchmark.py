"""Times what the package adds around compiled code.

tools/bazel run //python:benchmark -- calls freeze threads cache
"""

import argparse
import os
import statistics
import tempfile
import time
import timeit
from collections.abc import Callable
from typing import Any

import torch

import polyloom
from polyloom import _weights


def _microseconds(function: Callable[[], Any], calls: int) -> float:
    function()
    times = timeit.repeat(function, number=calls, repeat=7)
    return 1e6 * statistics.median(times) / calls


def calls() -> None:
    """A graph so small that a call is all overhead."""

    def tiny(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return x * 2 + y

    x, y = torch.randn(4), torch.randn(4)
    a, b = x.numpy(), y.numpy()
    program = polyloom.compile(tiny, (x, y))
    ours = torch.compile(tiny, backend="polyloom")
    bare = torch.compile(lambda x, y: x * 2 + y, backend="aot_eager")
    cases: dict[str, Callable[[], Any]] = {
        "eager": lambda: tiny(x, y),
        "program on tensors": lambda: program(x, y),
        "program on NumPy arrays": lambda: program(a, b),
        "torch.compile, polyloom": lambda: ours(x, y),
        "torch.compile, aot_eager": lambda: bare(x, y),
    }
    for name, case in cases.items():
        print(f"{name}: {_microseconds(case, 2000):.1f} us")


def freeze() -> None:
    """The check that frozen weights have not changed, for ResNet-50's."""
    import torchvision

    weights = list(torchvision.models.resnet50().state_dict().values())
    watch = _weights.Watch(range(len(weights)), weights)
    check = _microseconds(lambda: watch.changed(weights), 1000)
    print(f"checking {len(weights)} weights: {check:.0f} us")


def threads() -> None:
    """If two pools fought, alternating would cost more than its parts."""
    eager, layer = torch.nn.Linear(512, 512), torch.nn.Linear(512, 512)
    x = torch.randn(96, 512)
    program = polyloom.compile(layer, x)
    for count in sorted({1, torch.get_num_threads()}):
        torch.set_num_threads(count)
        first = _microseconds(lambda: eager(x), 100)
        second = _microseconds(lambda: program(x), 100)
        both = _microseconds(lambda: program(eager(x)), 100)
        print(
            f"{count} threads: eager {first:.0f} us, compiled {second:.0f} us, "
            f"alternating {both:.0f} us, {both / (first + second):.2f} times "
            "their sum"
        )


def cache() -> None:
    """BERT-base with random weights, from its export to a loaded program."""
    import transformers

    model = transformers.BertModel(transformers.BertConfig()).eval()  # type: ignore[no-untyped-call]
    exported = torch.export.export(model, (torch.randint(999, (1, 128)),))
    for name in ("first", "second", "third"):
        start = time.perf_counter()
        program = polyloom.compile(exported)
        print(f"{name} compile: {time.perf_counter() - start:.2f} s")
        del program


def main() -> None:
    parts = {part.__name__: part for part in (calls, freeze, threads, cache)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        os.environ["POLYLOOM_CACHE"] = folder
        for name in parser.parse_args().parts:
            parts[name]()


if __name__ == "__main__":
    main()
