"""Compares Polyloom with eager PyTorch, interleaved in one process."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

import torch

import polyloom
from benchmarks import command, measure, workloads

_TOLERANCE = 1e-4
_MEGABYTE = 1e6
_COLUMNS = (
    "Workload",
    "Polyloom, ms",
    "Eager, ms",
    "Speed-up",
    "Channels last, ms",
    "Speed-up",
    "Error",
    "Compile, s",
    "Compile, MB",
    "Weights, MB",
    "Run, MB",
)


def _print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def _compare(name: str, folder: Path, rounds: int) -> float:
    """Prints a row of the table, and returns the error."""
    module, inputs = workloads.load(name)
    archive, library = folder / "model.pt2", folder / "model.so"
    torch.export.save(torch.export.export(module, inputs), archive)
    compiling = command.run("compile", archive, "-o", library)
    ours = polyloom.load(library)
    with torch.inference_mode():
        error = measure.relative_error(ours(*inputs), module(*inputs))
    peers = measure.eager_variants(module, inputs)
    times = measure.interleave({"ours": lambda: ours(*inputs), **peers}, rounds)

    weights = folder / "model.weights.safetensors"
    cells = [name, f"{statistics.median(times['ours']) * 1e3:.2f}"]
    for peer in peers:
        cells.append(f"{statistics.median(times[peer]) * 1e3:.2f}")
        cells.append(f"{measure.speedup(times['ours'], times[peer]):.2f}")
    cells += [""] * (_COLUMNS.index("Error") - len(cells))
    _print_row(
        *cells,
        f"{error:.1e}",
        f"{compiling.seconds:.1f}",
        f"{compiling.peak_bytes / _MEGABYTE:.0f}",
        f"{weights.stat().st_size / _MEGABYTE:.0f}",
        f"{command.run('bench', library).peak_bytes / _MEGABYTE:.0f}",
    )
    return error


def main() -> int:
    """Returns 1 if any result is wrong."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        default=["resnet18", "resnet50", "mobilenet_v2"],
        help="any of %(default)s, or of torchvision's classifiers",
    )
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)

    _print_row(*_COLUMNS)
    _print_row(*["---"] * len(_COLUMNS))
    wrong = []
    for name in options.names:
        with tempfile.TemporaryDirectory() as folder:
            error = _compare(name, Path(folder), options.rounds)
        if not error <= _TOLERANCE:
            wrong.append(name)
    if wrong:
        print(f"error above {_TOLERANCE}: {', '.join(wrong)}", file=sys.stderr)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
