"""Readies the contenders for one workload, and times them in turns."""

import contextlib
import functools
import shutil
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.peers import comparison as names
from benchmarks.peers.comparison import Comparison, Entry
from benchmarks.peers.venue import Venue
from benchmarks.peers.worker import Failure, Worker

# A peer whose error is beyond this computes something else.
_PEER_TOLERANCES = {"float32": 1e-2, "bfloat16": 0.2, "int8": 0.5}
# From the second round on, a variant whose best block is this much slower than
# another's of the same contender stops.
_HOPELESS = 1.15


@dataclass
class _Variant:
    contender: str
    worker: Worker
    entry: Entry

    def time_block(self) -> None:
        key = f"{self.contender}/{self.entry.variant}"
        seconds = self.worker.call("benchmarks.peers.calls.time_block", key)
        self.entry.seconds.append(seconds)


class Contest:
    """One workload. Use `contest` to make one."""

    def __init__(
        self, result: Comparison, venue: Venue, stack: contextlib.ExitStack
    ) -> None:
        self.result = result
        self._venue = venue
        self._stack = stack
        self._scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self._kept = venue.store / f"{result.workload}-batch{result.batch}"
        self._variants: list[_Variant] = []
        self._traits = self._ask("pytorch.save_examples", self._scratch)
        result.bytes_read = self._traits["bytes_read"]

    def ready(self, wanted: Collection[str]) -> None:
        """Compiles and checks those of `wanted` that suit the workload."""
        for contender, enter in self._contenders().items():
            if contender in wanted:
                self._venue.say(f"{self.result.workload}: {contender}")
                with self._noting_failure(contender):
                    enter()

    def run(self, rounds: int) -> None:
        """Times what is ready, and keeps each contender's fastest variant."""
        self._venue.say(f"{self.result.workload}: timing")
        running = list(self._variants)
        for done in range(1, rounds + 1):
            # No contender always follows the same one.
            for variant in running[:: 1 if done % 2 else -1]:
                with self._noting_failure(variant.contender):
                    variant.time_block()
            running = [v for v in running if len(v.entry.seconds) == done]
            if done > 1:
                running = [v for v in running if not _is_hopeless(v, running)]
        for variant in sorted(running, key=lambda v: v.entry.median):
            self.result.entries.setdefault(variant.contender, variant.entry)
        # Memory is each contender's least, whichever variant has it.
        for variant in self._variants:
            best = self.result.entries.get(variant.contender)
            if best and best.peak_bytes and variant.entry.peak_bytes:
                best.peak_bytes = min(best.peak_bytes, variant.entry.peak_bytes)

    def exported(self, name: str, *arguments: object) -> Path:
        """Returns the file that a function of exports.py writes."""
        variant, _, suffix = name.rpartition("_")
        path = self._kept / f"{variant or 'model'}.{suffix}"
        if not path.exists():
            self._ask(f"exports.{name}", path, *arguments)
        return path

    def _contenders(self) -> dict[str, Callable[[], None]]:
        if self.result.precision == "int8":
            return self._on_quantized_file()
        # Ours is first, so that a crash of it takes no peer with it.
        found = {
            names.OURS: self._polyloom,
            names.EAGER: self._eager,
            names.INDUCTOR: self._inductor,
        }
        if self.result.precision == "bfloat16":
            if self.result.kind == "models":
                found[names.OPENVINO] = self._openvino
        elif self.result.kind == "models":
            found[names.FROM_ONNX] = self._from_onnx
            found[names.ONNX_RUNTIME] = self._onnxruntime
            found[names.OPENVINO] = self._openvino
            found[names.DOCC] = self._docc
            if self.result.threads > 1:
                found[names.SERIAL] = self._serial
        elif self.result.bytes_read:
            found[names.READ] = self._read
        elif self._traits["keeps_shape"]:
            found[names.COPY] = self._copy
        return found

    def _on_quantized_file(self) -> dict[str, Callable[[], None]]:
        def file() -> Path:
            return self.exported("int8_onnx", self.exported("onnx"))

        def onnxruntime() -> None:
            enter = functools.partial(self._alone, names.ONNX_RUNTIME)
            enter("plain export", "onnxruntime", file())
            if family := self._ask("exports.transformer_family"):
                fused = self.exported(
                    "fused_onnx", self.exported("onnx"), family
                )
                both = self.exported("fused_int8_onnx", fused)
                enter("transformer optimizer", "onnxruntime", both)

        def openvino() -> None:
            self._alone(names.OPENVINO, "int8", "openvino", file(), "openvino")

        return {
            names.OURS: lambda: self._from_file(names.OURS, file()),
            names.ONNX_RUNTIME: onnxruntime,
            names.OPENVINO: openvino,
        }

    def _polyloom(self) -> None:
        if self.result.kind == "operators":
            self._on_module(names.OURS, "default", "polyloom")
            return
        library = self._library("module")
        seconds = self._ask("pytorch.compile_module", library)
        entry = self._alone(names.OURS, "default", "polyloom", library)
        entry.compile_seconds = seconds

    def _serial(self) -> None:
        library = self._library("module")
        self._alone(names.SERIAL, "default", "polyloom", library, threads=1)

    def _from_onnx(self) -> None:
        self._from_file(names.FROM_ONNX, self.exported("onnx"))

    def _from_file(self, contender: str, model: Path) -> None:
        files = model, self._library("onnx")
        with contextlib.closing(self._venue.worker()) as worker:
            function = "benchmarks.peers.runtimes.compile_file"
            seconds = worker.call(function, *files)
        entry = self._alone(contender, "default", "polyloom", files[1])
        entry.compile_seconds = seconds

    def _eager(self) -> None:
        self._on_module(names.EAGER, "default", "eager", "eager")
        if self._traits["images"]:
            layout = "eager, channels last"
            self._on_module(names.EAGER, "channels last", "eager", layout)

    def _inductor(self) -> None:
        cache = (
            self._kept
            / f"inductor-{self.result.precision}-{self.result.threads}"
        )
        if cache.exists() and not self._venue.reuse:
            shutil.rmtree(cache)
        shared = self._venue.store / "inductor"
        self._on_module(names.INDUCTOR, "freezing", "inductor", shared, cache)

    def _onnxruntime(self) -> None:
        enter = functools.partial(self._alone, names.ONNX_RUNTIME)
        enter("plain export", "onnxruntime", plain := self.exported("onnx"))
        if family := self._ask("exports.transformer_family"):
            fused = self.exported("fused_onnx", plain, family)
            enter("transformer optimizer", "onnxruntime", fused)

    def _openvino(self) -> None:
        model = self.exported("onnx")
        precision = self.result.precision
        runtime = (
            "openvino" if precision == "float32" else "openvino_in_bfloat16"
        )
        self._alone(names.OPENVINO, precision, runtime, model, "openvino")

    def _docc(self) -> None:
        worker = self._built(self._new_worker("docc"))
        self._enter(names.DOCC, "openmp", worker, "pytorch.docc")

    def _copy(self) -> None:
        for variant in "clone", "in place":
            self._on_module(names.COPY, variant, "copy", variant)

    def _read(self) -> None:
        size = self.result.bytes_read
        for variant in "sum", "matrix times vector":
            self._on_module(names.READ, variant, "read_memory", variant, size)

    def _library(self, source: str) -> Path:
        # Under any other name than this, saving would compile again.
        (self._scratch / source).mkdir(exist_ok=True)
        return self._scratch / source / "model.so"

    def _new_worker(self, environment: str | None) -> Worker:
        worker = self._venue.worker(environment)
        self._stack.callback(worker.close)
        return worker

    def _built(self, worker: Worker) -> Worker:
        sizes = self.result.workload, self.result.batch, self.result.threads
        in_bfloat16 = self.result.precision == "bfloat16"
        worker.call("benchmarks.peers.pytorch.build", *sizes, in_bfloat16)
        return worker

    def _ask(self, function: str, *arguments: object) -> Any:
        worker = self._built(self._venue.pytorch)
        return worker.call(f"benchmarks.peers.{function}", *arguments)

    def _on_module(
        self, contender: str, variant: str, function: str, *arguments: object
    ) -> None:
        worker = self._built(self._venue.pytorch)
        function = f"pytorch.{function}"
        self._enter(contender, variant, worker, function, *arguments)

    def _alone(
        self,
        contender: str,
        variant: str,
        runtime: str,
        model: Path,
        environment: str | None = None,
        threads: int | None = None,
    ) -> Entry:
        worker = self._new_worker(environment)
        arguments = f"runtimes.{runtime}", model, threads or self.result.threads
        return self._enter(contender, variant, worker, *arguments)

    def _enter(
        self,
        contender: str,
        variant: str,
        worker: Worker,
        function: str,
        *arguments: object,
    ) -> Entry:
        arguments = f"{contender}/{variant}", self._scratch, *arguments
        facts = worker.call(f"benchmarks.peers.{function}", *arguments)
        error = facts.get("error", 0)
        most = _PEER_TOLERANCES[self.result.precision]
        if contender in names.PEERS and not error <= most:
            raise Failure(f"its result is wrong, with an error of {error:.1e}")
        entry = Entry(variant, **facts)
        self._variants.append(_Variant(contender, worker, entry))
        return entry

    @contextlib.contextmanager
    def _noting_failure(self, contender: str) -> Iterator[None]:
        try:
            yield
        except Failure as failure:
            self.result.failures[contender] = str(failure)
            where = f"{self.result.workload}: {contender}"
            print(f"{where} failed: {str(failure)[:1000]}", file=sys.stderr)


def _is_hopeless(variant: _Variant, running: list[_Variant]) -> bool:
    rivals = [v for v in running if v.contender == variant.contender]
    best = min(min(rival.entry.seconds) for rival in rivals)
    return min(variant.entry.seconds) > _HOPELESS * best


@contextlib.contextmanager
def contest(result: Comparison, venue: Venue) -> Iterator[Contest]:
    """Gives a contest that fills `result`, and ends its workers afterwards."""
    with contextlib.ExitStack() as stack:
        yield Contest(result, venue, stack)
