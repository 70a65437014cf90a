"""Counts the tasks of each kernel, and how evenly threads can share them.

A kernel's imbalance is its busiest thread's number of tasks over the mean. A
model's is the mean of those, weighted by the kernels' times on one thread.
"""

import argparse
import json
import math
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import torch

from benchmarks import arguments, workloads
from benchmarks.peers import venue

_MODELS = "resnet18", "resnet50", "mobilenet_v2", "minilm", "gpt2_6", "vit_b_16"


def _kernels(name: str, batch: int) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        path = Path(folder, "model.pt2")
        torch.export.save(
            torch.export.export(*workloads.load(name, batch)), path
        )
        words = "bench", "--profile", "--json", "--seconds", "0.5"
        profile = subprocess.check_output(
            [venue.polyloom_command(), *words, path], env=venue.variables(1)
        )
    return [x for x in json.loads(profile)["kernels"] if x["calls"]]


def _imbalance(tasks: int, threads: int) -> float:
    return math.ceil(tasks / threads) * threads / tasks


def _print_kernels(
    name: str, kernels: list[dict[str, Any]], threads: int
) -> None:
    print(f"| {name} | Tasks | Imbalance | MFLOP | ms on one thread |")
    print("|---|--:|--:|--:|--:|")
    for x in kernels:
        print(
            f"| {x['kernel']}: {x['name']} | {x['tasks']} "
            f"| {_imbalance(x['tasks'], threads):.2f} "
            f"| {x['flops'] / 1e6:.1f} | {x['ms']:.3f} |"
        )
    print(flush=True)


def _summary(name: str, kernels: list[dict[str, Any]], threads: int) -> str:
    total = sum(x["ms"] for x in kernels)
    few = [x for x in kernels if x["tasks"] < threads]
    share = sum(x["ms"] for x in few) / total
    shared = sum(x["ms"] * _imbalance(x["tasks"], threads) for x in kernels)
    counts = f"{len(kernels)} | {len(few)}"
    return f"| {name} | {counts} | {share:.1%} | {shared / total:.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="tasks", description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", default=_MODELS, help="as for versus_peers")
    add("--threads", type=arguments.positive, default=16)
    add("--batch", type=arguments.positive, default=1)
    options = parser.parse_args()
    if unknown := [x for x in options.models if not workloads.kind(x)]:
        parser.error(f"{unknown[0]} is no workload or classifier")
    summaries = []
    for name in options.models:
        kernels = _kernels(name, options.batch)
        _print_kernels(name, kernels, options.threads)
        summaries.append(_summary(name, kernels, options.threads))
    few = f"With fewer than {options.threads} tasks"
    print(f"| Model | Kernels | {few} | Their time | Imbalance |")
    print("|---|--:|--:|--:|--:|", *summaries, sep="\n")


if __name__ == "__main__":
    main()
