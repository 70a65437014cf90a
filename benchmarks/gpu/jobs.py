"""Checks and times programs that have been built, in this process."""

import copy
import ctypes
import pickle
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from benchmarks.gpu import toolkit, weights, workloads
from benchmarks.gpu.device import Driver, Library

Figures = dict[str, Any]

# The first launches each kernel, the second captures a graph, the last replays.
_CALLS = 3
_NEST_TYPES = {
    "f4": (torch.float32, 1e-4),
    "f8": (torch.float64, 1e-11),
    "i4": (torch.int32, 0),
}


def _require_close(
    actual: torch.Tensor, exact: torch.Tensor, tolerance: float
) -> float:
    error = float((actual.to(exact) - exact).norm() / exact.norm())
    if not error <= tolerance:
        raise AssertionError(f"the error is {error:.2g}, above {tolerance:.0g}")
    return error


def _nest_results(program: Path) -> list[tuple[str, torch.Tensor]]:
    path = program.with_suffix(".results")
    toolkit.call(program, path)
    arrays = []
    with path.open("rb") as file:
        while header := file.readline():
            kind, count = header.decode().split()
            dtype, _ = _NEST_TYPES[kind]
            data = file.read(int(count) * dtype.itemsize)
            arrays.append((kind, weights.from_bytes(data, dtype).double()))
    path.unlink()
    return arrays


class Jobs:
    """Each method takes a program's path without a suffix, or raises."""

    def __init__(self, small: bool, peer_device: str, timed: bool) -> None:
        self._small, self._peer_device, self._timed = small, peer_device, timed
        self._driver = Driver()
        torch.manual_seed(0)
        torch.set_grad_enabled(False)
        torch.backends.cuda.matmul.allow_tf32 = False
        torch.backends.cudnn.allow_tf32 = False
        torch.backends.cudnn.benchmark = True

    def _batch_seconds(self, function: Callable[[], Any], calls: int) -> float:
        self._driver.wait()
        start = time.perf_counter()
        for _ in range(calls):
            function()
        self._driver.wait()
        return (time.perf_counter() - start) / calls

    def _seconds(self, function: Callable[[], Any]) -> float:
        """Returns a call's time, as the median of 5 batches of 0.1 seconds."""
        if self._small:
            return self._batch_seconds(function, 1)
        self._batch_seconds(function, 5)
        calls = 1 + int(0.1 / self._batch_seconds(function, 5))
        return statistics.median(
            self._batch_seconds(function, calls) for _ in range(5)
        )

    def _copy_seconds(self, tensor: torch.Tensor) -> float:
        to, source = self._driver.upload(tensor), self._driver.upload(tensor)
        return self._seconds(
            lambda: self._driver.copy("DtoD", to, source, tensor.nbytes)
        )

    def operators(self, path: Path) -> Figures:
        """Compares with what PyTorch gave when the folder was written."""
        case = torch.load(path.with_suffix(".pt"))
        library = Library(path.with_suffix(".so"))
        for _ in range(_CALLS):
            torch.testing.assert_close(
                library.run(case["inputs"]),
                case["expected"],
                equal_nan=True,
                **case["tolerances"],
            )
        return {}

    def nests(self, path: Path) -> Figures:
        """Compares with the same source from the plain C compiler."""
        plain = path.with_name(f"{path.name}_plain")
        pairs = zip(_nest_results(path), _nest_results(plain), strict=True)
        for index, ((kind, actual), (_, expected)) in enumerate(pairs):
            # An element that cancels has the rounding error of a typical one.
            size = expected.abs() + expected.abs().mean()
            right = (actual - expected).abs() <= _NEST_TYPES[kind][1] * size
            if not right.all():
                raise AssertionError(f"array {index} is wrong")
        return {}

    def workloads(self, path: Path) -> Figures:
        """Compares with PyTorch in float64, on device pointers."""
        workload = workloads.workloads(self._small)[path.name]
        model = workloads.seeded(workload.model())
        weights_file = path.with_suffix(".weights.safetensors")
        if not weights_file.exists():
            recipe = pickle.loads(path.with_suffix(".recipe").read_bytes())
            weights_file.write_bytes(weights.from_recipe(recipe, model))
        library = Library(path.with_suffix(".so"))
        inputs = [torch.randn(shape) for shape in workload.inputs]
        [output] = library.new_outputs()
        addresses = [self._driver.upload(x) for x in [*inputs, output]]
        ours = library.bind([*inputs, output], addresses)

        model = model.to(self._peer_device)
        given = [x.to(self._peer_device) for x in inputs]
        exact = copy.deepcopy(model).double()(*(x.double() for x in given))
        for _ in range(_CALLS):
            blank = torch.full_like(output, torch.nan)
            self._driver.copy(
                "HtoD", addresses[-1], blank.data_ptr(), blank.nbytes
            )
            ours()
            self._driver.download(addresses[-1], output)
            error = _require_close(output, exact, workload.tolerance)
        if not self._timed:
            return {}

        times = {
            "ours": self._seconds(ours),
            "eager": self._seconds(lambda: model(*given)),
        }
        if workload.peer == "copy":
            times["copy"] = self._copy_seconds(output)
        elif workload.peer == "compiled":
            compiled = torch.compile(model, mode="reduce-overhead")
            times["compiled"] = self._seconds(lambda: compiled(*given))
        peer, target = workload.peer, workload.target
        return {"error": error, "peer": peer, "target": target, **times}

    def stencils(self, path: Path) -> Figures:
        """Times a sweep of jacobi.c, without the copies around its call."""
        n, many = (70, 12) if self._small else (8192, 4000)
        function = ctypes.CDLL(str(path.with_suffix(".so"))).Jacobi
        grids = [torch.rand(n, n), torch.rand(n, n)]
        pointers = [ctypes.c_void_p(grid.data_ptr()) for grid in grids]

        def sweep(to: torch.Tensor, u: torch.Tensor) -> None:
            total = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
            to[1:-1, 1:-1] = 0.25 * total

        def seconds(steps: int) -> float:
            return min(
                self._batch_seconds(lambda: function(steps, n, *pointers), 1)
                for _ in range(2)
            )

        u, v = (grid.to(self._peer_device, copy=True) for grid in grids)
        few = seconds(1)
        for _ in range(2):
            sweep(v, u)
            sweep(u, v)
        return {
            "error": _require_close(torch.cat(grids), torch.cat([u, v]), 1e-6),
            "peer": "copy",
            "target": 0.7,
            "ours": (seconds(1 + many) - few) / (2 * many),
            "eager": self._seconds(lambda: sweep(v, u)),
            "copy": self._copy_seconds(grids[0]),
        }
