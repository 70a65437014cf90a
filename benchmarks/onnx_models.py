"""Times models from .onnx against the same from .pt2, and ONNX Runtime.

The three take turns. Errors are relative to ONNX Runtime on the same file.
"""

import argparse
import contextlib
import dataclasses
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks import arguments, timing
from benchmarks.peers.comparison import TOLERANCE
from benchmarks.peers.venue import Venue, default_store
from benchmarks.peers.worker import Failure, Worker

# The published file, with its dimensions fixed and as they are.
_FIXED, _DYNAMIC = "all-MiniLM-L6-v2", "all-MiniLM-L6-v2-dynamic"
_MODELS = _FIXED, _DYNAMIC, "resnet50", "mobilenet_v2", "vit_b_16", "gpt2_6"
_SIZES = {"batch_size": 1, "sequence_length": 128}
_PATIENCE = 1200
_HEADER = """\
Times are in milliseconds. In brackets is how many times as fast .onnx is.

| Model | From .onnx | From .pt2 | ONNX Runtime | Error | Compile, s |
|---|--:|--:|--:|--:|--:|"""


@dataclasses.dataclass
class _Files:
    onnx: Path
    pt2: Path
    dims: dict[str, int] | None = None


def _call(worker: Worker, function: str, *values: object) -> Any:
    return worker.call(f"benchmarks.peers.{function}", *values)


def _published(name: str, venue: Venue, scratch: Path) -> _Files:
    shape, pt2 = list(_SIZES.values()), scratch / "model.pt2"
    _call(venue.pytorch, "published.save_examples", scratch, shape)
    _call(venue.pytorch, "published.pt2", pt2, shape, name == _DYNAMIC)
    onnx = Path(_call(venue.pytorch, "published.onnx"))
    return _Files(onnx, pt2, _SIZES if name == _FIXED else None)


def _exported(name: str, venue: Venue, scratch: Path, threads: int) -> _Files:
    _call(venue.pytorch, "pytorch.build", name, 1, threads)
    _call(venue.pytorch, "pytorch.save_examples", scratch)
    kept = venue.store / f"{name}-batch1"
    files = _Files(kept / "model.onnx", kept / "model.pt2")
    for path in files.onnx, files.pt2:
        if not path.exists():
            _call(venue.pytorch, f"exports{path.suffix}", path)
    return files


def _measure(name: str, venue: Venue, threads: int, rounds: int) -> float:
    """Prints the model's row, and returns its error."""
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        venue.say(f"{name}: exporting")
        files = (
            _published(name, venue, scratch)
            if name in (_FIXED, _DYNAMIC)
            else _exported(name, venue, scratch, threads)
        )
        _call(venue.pytorch, "runtimes.expect_onnxruntime", scratch, files.onnx)

        def enter(runtime: str, model: Path) -> tuple[Worker, float]:
            worker = stack.enter_context(contextlib.closing(venue.worker()))
            facts = _call(
                worker, f"runtimes.{runtime}", name, scratch, model, threads
            )
            return worker, facts["error"]

        def build(model: Path, dims: object) -> tuple[Path, float]:
            venue.say(f"{name}: compiling {model.name}")
            library = Path(tempfile.mkdtemp(dir=scratch), "model.so")
            with contextlib.closing(venue.worker()) as worker:
                function = "runtimes.compile_file"
                return library, _call(worker, function, model, library, dims)

        library, compile_seconds = build(files.onnx, files.dims)
        from_onnx, error = enter("polyloom", library)
        from_pt2, apart = enter("polyloom", build(files.pt2, None)[0])
        if not apart <= TOLERANCE:
            raise Failure(f"{name} from .pt2 has an error of {apart:.1e}")
        workers = [from_onnx, from_pt2, enter("onnxruntime", files.onnx)[0]]

        venue.say(f"{name}: timing")
        seconds: dict[Worker, list[float]] = {x: [] for x in workers}
        for done in range(rounds):
            for worker in workers[:: -1 if done % 2 else 1]:
                seconds[worker].append(_call(worker, "calls.time_block", name))
    ours = seconds[from_onnx]
    cells = [
        f"{statistics.median(times) * 1e3:.2f}"
        + ("" if times is ours else f" ({timing.speedup(ours, times):.2f})")
        for times in seconds.values()
    ]
    row = name, *cells, f"{error:.1e}", f"{compile_seconds:.1f}"
    print(f"| {' | '.join(row)} |", flush=True)
    return error


def main() -> None:
    parser = argparse.ArgumentParser(prog="onnx_models", description=__doc__)
    add = parser.add_argument
    add(
        "models",
        nargs="*",
        default=_MODELS,
        help=f"{', '.join(_MODELS)} (the default), or a model of versus_peers",
    )
    add("--threads", type=arguments.positive, default=2)
    add("--rounds", type=arguments.positive, default=11)
    add("--store", type=Path, default=default_store(), help="for the exports")
    options = parser.parse_args()
    venue = Venue(options.store, options.threads, _PATIENCE, reuse=True)
    print(_HEADER, flush=True)
    try:
        with contextlib.closing(venue):
            errors = [
                _measure(name, venue, options.threads, options.rounds)
                for name in options.models
            ]
    except Failure as failure:
        sys.exit(f"onnx_models: {failure}")
    if not all(error <= TOLERANCE for error in errors):
        sys.exit(f"onnx_models: an error is above {TOLERANCE}")


if __name__ == "__main__":
    main()
