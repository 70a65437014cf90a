"""Measures how the cost of compiling grows with the size of a program."""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import nn

from tools import runfiles

_FACTOR = 10
_MOST_GROWTH = 12

# A child's peak starts at its parent's, so a small parent has to measure it.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
"""


def _exported(layers: Sequence[nn.Module], *shape: int) -> list[str]:
    model = nn.Sequential(*layers).eval()
    program = torch.export.export(model, (torch.ones(shape),))
    torch.export.save(program, "model.pt2")
    return ["model.pt2", "-o", "model.so"]


def transformer_layers(count: int) -> list[str]:
    """All alike, so that they share their kernels."""
    layers = [
        nn.TransformerEncoderLayer(64, 2, 128, batch_first=True)
        for _ in range(count)
    ]
    return _exported(layers, 1, 32, 64)


def convolutions(count: int) -> list[str]:
    """No two alike, so that each has a kernel of its own."""
    widths = [8 + (7 * i + i // 61 * i) % 61 for i in range(count + 1)]
    layers = [
        nn.Sequential(nn.Conv2d(a, b, 1), nn.BatchNorm2d(b), nn.ReLU())
        for a, b in itertools.pairwise(widths)
    ]
    return _exported(layers, 1, widths[0], 14, 14)


def loop_nests(count: int) -> list[str]:
    """In one function, where each reads what the one before it wrote."""
    nests = (
        "for (int i = 1; i < n; i++) for (int j = 0; j < n; j++) "
        f"{'ab'[k % 2]}[i][j] = {'ba'[k % 2]}[i - 1][j] * {k}.5;"
        for k in range(count)
    )
    header = "void f(int n, double a[n][n], double b[n][n]) {"
    Path("nests.c").write_text("\n".join([header, *nests, "}"]))
    return ["nests.c", "--emit", "source", "-o", "fast.c"]


def _cost(compiler: Path, arguments: Sequence[str]) -> list[float]:
    """CPU seconds, and the peak in megabytes."""
    output = subprocess.check_output(
        [sys.executable, "-c", _MEASURE, compiler, "compile", *arguments],
        env=os.environ | {"POLYLOOM_CACHE_MEGABYTES": "0"},
        text=True,
    )
    return [float(word) for word in output.split()[-2:]]


def main() -> int:
    """Returns 1 if any cost grows too fast."""
    argparse.ArgumentParser(description=__doc__).parse_args()
    compiler = runfiles.path("compiler/compiler")
    print("| Program | Count | CPU s | Growth | Peak, MB | Growth |")
    print("| --- " + "| --: " * 5 + "|")
    growths = []
    sizes = (transformer_layers, 20), (convolutions, 30), (loop_nests, 100)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for write, count in sizes:
            small = _cost(compiler, write(count))
            large = _cost(compiler, write(_FACTOR * count))
            cells = [write.__name__, f"{count} and {_FACTOR * count}"]
            for a, b in zip(small, large, strict=True):
                cells += [f"{a:.1f} and {b:.1f}", f"{b / a:.1f}"]
                growths.append(b / a)
            print("|", " | ".join(cells), "|", flush=True)
    return int(max(growths) > _MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
