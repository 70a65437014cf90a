"""Compares Polyloom with its peers, interleaved in one run."""

import argparse
import contextlib
import dataclasses
import json
import os
import subprocess
import sys
from pathlib import Path

from benchmarks import arguments, plots
from benchmarks.history import reading, results
from benchmarks.peers import comparison as names
from benchmarks.peers import tables
from benchmarks.peers.comparison import Comparison
from benchmarks.peers.contest import Contest, contest
from benchmarks.peers.venue import Venue, default_store
from benchmarks.peers.worker import Failure, Worker
from tools import runfiles

_GROUPS = {
    "models": (
        "resnet18",
        "resnet50",
        "mobilenet_v2",
        "minilm",
        "gpt2_6",
        "vit_b_16",
    ),
    "operators": ("batch_norm_relu", "layer_norm", "softmax", "gelu"),
    "decoding": ("gpt2_decode",),
}
_PEERS = {
    "eager": names.EAGER,
    "inductor": names.INDUCTOR,
    "onnxruntime": names.ONNX_RUNTIME,
    "openvino": names.OPENVINO,
    "docc": names.DOCC,
    "from-onnx": names.FROM_ONNX,
    "serial": names.SERIAL,
}
# The limits that memory sets cost next to nothing to measure.
_ALWAYS = (names.OURS, names.COPY, names.READ)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="versus_peers", description=__doc__)
    add = parser.add_argument
    groups = "; ".join(f"{k} ({', '.join(v)})" for k, v in _GROUPS.items())
    add(
        "workloads",
        nargs="*",
        default=list(_GROUPS),
        help="a torchvision classifier, matmul_1024, matmul_1000x1100x1200, "
        f"or a group or one of its members (default: all groups): {groups}",
    )
    add(
        "--peers",
        type=arguments.subset_of(_PEERS),
        default=list(_PEERS),
        help=f"some of {','.join(_PEERS)} (default: all)",
    )
    add(
        "--precision",
        choices=("float32", "bfloat16", "int8"),
        default="float32",
        help="in which all multiply; int8 is on a file that ONNX Runtime has "
        "quantized (default: %(default)s)",
    )
    add("--batch", type=arguments.positive, default=1)
    add("--threads", type=arguments.positive, default=2)
    add("--rounds", type=arguments.positive, default=7)
    add(
        "--patience",
        type=arguments.positive,
        default=600,
        metavar="SECONDS",
        help="what one step of a contender may take (default: %(default)s)",
    )
    add(
        "--reuse",
        action="store_true",
        help="use Inductor's earlier compiles, which then have no time",
    )
    add(
        "--prepare",
        action="store_true",
        help="only store the peers' exports and compiles, for --reuse",
    )
    add(
        "--store",
        type=Path,
        default=default_store(),
        help="the folder for those; safe to delete (default: %(default)s)",
    )
    add("--profile", action="store_true", help="add kernels to the JSON")
    add("--json", type=arguments.output, help="write Google Benchmark JSON")
    add("--markdown", type=arguments.output, help="also write the tables")
    add("--chart", type=arguments.output, help="draw the models, as SVG or PNG")
    add("--show", type=Path, help="take the figures from an earlier --json")
    return parser


def _profile(held: Contest, venue: Venue) -> results.Json:
    command = [str(runfiles.path("compiler/compiler")), "bench", "--profile"]
    command += ["--json", "--seconds", "1", str(held.exported("pt2"))]
    done = subprocess.run(command, stdout=subprocess.PIPE, env=venue.variables)
    if done.returncode:
        raise Failure(f"`polyloom bench` ended with status {done.returncode}")
    profile: results.Json = json.loads(done.stdout)
    return profile | {"model": held.result.workload}


def _measure(options: argparse.Namespace, venue: Venue) -> results.Json:
    """Returns the results file, and keeps --json current as it grows."""
    kinds = {}
    for word in options.workloads:
        for name in _GROUPS.get(word, [word]):
            kinds[name] = venue.pytorch.call("benchmarks.workloads.kind", name)
            if not kinds[name]:
                _parser().error(f"{name} is no workload or classifier")
    wanted = {_PEERS[peer] for peer in options.peers}
    if options.prepare:
        wanted &= {names.INDUCTOR, names.ONNX_RUNTIME, names.OPENVINO}
    else:
        wanted.update(_ALWAYS)

    file = results.new_file() | {"comparisons": []}
    for name, kind in kinds.items():
        result = Comparison(
            name,
            kind,
            options.batch,
            options.threads,
            precision=options.precision,
        )
        try:
            with contest(result, venue) as held:
                held.ready(wanted)
                if options.prepare:
                    continue
                held.run(options.rounds)
                if options.profile and names.OURS in result.entries:
                    file["profiles"].append(_profile(held, venue))
        except Failure as failure:
            print(f"{name} failed: {failure}", file=sys.stderr)
            result.entries.clear()
            result.failures[names.OURS] = str(failure)
        file["comparisons"].append(dataclasses.asdict(result))
        file["benchmarks"] += result.benchmarks()
        if options.json:
            results.write(file, options.json)
    return file


def _draw(file: results.Json, options: argparse.Namespace) -> None:
    models = [row for row in file["comparisons"] if row["kind"] == "models"]
    if not models:
        raise Failure("--chart needs a model among the workloads")
    worker = Worker(plots.PREFIX, os.environ, options.patience)
    with contextlib.closing(worker):
        cpu = file["context"]["cpu"]
        worker.call("benchmarks.peers.chart.draw", models, cpu, options.chart)


def _run(options: argparse.Namespace) -> bool:
    """Returns whether all of Polyloom's results are right."""
    if options.show:
        file = reading.load(options.show)
        if not file.get("comparisons"):
            raise Failure(f"{options.show} is not from versus_peers --json")
    else:
        reuse = options.reuse or options.prepare
        venue = Venue(options.store, options.threads, options.patience, reuse)
        with contextlib.closing(venue):
            file = _measure(options, venue)
    if rows := [Comparison.from_json(row) for row in file["comparisons"]]:
        print(text := tables.markdown(rows), end="")
        if options.markdown:
            options.markdown.write_text(text)
        if options.chart:
            _draw(file, options)
    return not any(row.fault(ours) for row in rows for ours in names.OWN)


def main() -> None:
    try:
        if not _run(_parser().parse_args()):
            sys.exit("Polyloom failed on some workloads")
    except (Failure, reading.Unreadable) as error:
        sys.exit(f"versus_peers: {error}")


if __name__ == "__main__":
    main()
