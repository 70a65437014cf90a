"""Compares one MiniLM library for all sizes with libraries for one size."""

import argparse
import statistics
import sys

import torch

import polyloom
from benchmarks import measure, timing, workloads

# Most lengths are no multiple of a tile.
_SIZES = (*((1, n) for n in (5, 30, 47, 95, 128, 203)), (8, 256))
_TOLERANCE = 1e-4


def _inputs(batch: int, length: int) -> tuple[torch.Tensor, torch.Tensor]:
    tokens = torch.randint(999, (batch, length))
    return tokens, torch.ones_like(tokens)


@torch.no_grad()
def _compare(
    model: torch.nn.Module,
    dynamic: polyloom.Program,
    size: tuple[int, int],
    rounds: int,
) -> float:
    """Prints a row of the table, and returns the error."""
    inputs = _inputs(*size)
    static = polyloom.compile(model, inputs)
    with torch.inference_mode():
        error = measure.relative_error(dynamic(*inputs)[0], model(*inputs)[0])
    times = timing.interleave(
        {
            "dynamic": lambda: dynamic(*inputs),
            "static": lambda: static(*inputs),
            "eager": lambda: model(*inputs),
        },
        rounds,
    )
    cells = [f"{statistics.median(each) * 1e3:.2f}" for each in times.values()]
    ratio = timing.speedup(times["static"], times["dynamic"])
    cells += [f"{ratio:.2f}", f"{error:.1e}"]
    print(f"| {size[0]} x {size[1]} |", " | ".join(cells), "|", flush=True)
    return error


def main() -> int:
    """Returns 1 if any result is wrong."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)

    torch.manual_seed(0)
    model = workloads.minilm()
    axes = {
        0: torch.export.Dim("batch", max=16),
        1: torch.export.Dim("length", min=2, max=512),
    }
    dynamic = polyloom.compile(
        model, _inputs(2, 64), dynamic_shapes=(axes, axes)
    )
    print(
        "| Size | Dynamic, ms | Static, ms | Eager, ms "
        "| Dynamic over static | Error |"
    )
    print("| --- " * 6 + "|")
    errors = [_compare(model, dynamic, size, options.rounds) for size in _SIZES]
    return 0 if all(error <= _TOLERANCE for error in errors) else 1


if __name__ == "__main__":
    sys.exit(main())
