"""Checks and times programs that have been built, in this process."""

import copy
import ctypes
import functools
import os
import pickle
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional

from benchmarks.gpu import habits, models, toolkit, weights, workloads
from benchmarks.gpu.device import Driver, Library
from benchmarks.gpu.timer import Timer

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

    def __init__(self, small: bool, peer_device: str, timer: Timer) -> None:
        self._small, self._peer_device, self._timer = small, peer_device, timer
        self._driver = Driver()
        torch.manual_seed(0)
        torch.set_grad_enabled(False)
        torch.backends.cuda.matmul.allow_tf32 = False
        torch.backends.cudnn.allow_tf32 = False
        torch.backends.cudnn.benchmark = True

    def _copy(self, tensor: torch.Tensor) -> Callable[[], None]:
        to, source = self._driver.upload(tensor), self._driver.upload(tensor)
        return lambda: self._driver.copy("DtoD", to, source, tensor.nbytes)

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
        recipe = pickle.loads(path.with_suffix(".recipe").read_bytes())
        # Other processes may be reading the file.
        own = weights_file.with_suffix(f".{os.getpid()}")
        own.write_bytes(weights.from_recipe(recipe, model))
        own.replace(weights_file)
        library = Library(path.with_suffix(".so"))
        inputs = [torch.randn(x, dtype=workload.dtype) for x in workload.inputs]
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
        calls = {"ours": ours, "eager": lambda: model(*given)}
        if workload.peer == "copy":
            calls["copy"] = self._copy(output)
        elif workload.peer == "compiled":
            compiled = torch.compile(model, mode="reduce-overhead")
            calls["compiled"] = lambda: compiled(*given)
        times = self._timer.compare(calls)
        return {"error": error, "target": workload.target, **times}

    def models(self, path: Path) -> Figures:
        """Runs torch.compile, which may err twice as much as eager does."""
        case = models.MODELS[path.name]
        with torch.device(self._peer_device):
            module, x = case.module().to(case.dtype), case.input()
        module.train(case.trains)
        x = x.to(case.dtype) if x.is_floating_point() else x

        def step(function: Any, x: torch.Tensor = x) -> torch.Tensor:
            """Returns the result, or the gradient of the first parameter."""
            torch.compiler.cudagraph_mark_step_begin()  # type: ignore[no-untyped-call]
            with torch.set_grad_enabled(case.trains):
                result: torch.Tensor = function(x)
                if not case.trains:
                    return result
                loss = functional.cross_entropy(result.flatten(0, 1), x.ravel())
            return torch.autograd.grad(loss, list(function.parameters()))[0]

        wide = x.double() if x.is_floating_point() else x
        exact = step(copy.deepcopy(module).double(), wide)
        torch.cuda.empty_cache()
        tolerance = max(2 * _require_close(step(module), exact, 1), 1e-5)
        # Measuring their candidates would take longer than the whole run may.
        options: dict[str, Any] = {"recipes": "none"}
        ours = torch.compile(module, backend="polyloom", options=options)
        start = time.perf_counter()
        for _ in range(_CALLS):
            error = _require_close(step(ours), exact, tolerance)
        figures = {"error": error, "compiling": time.perf_counter() - start}
        compiled = torch.compile(module, mode="reduce-overhead")
        functions = {"ours": ours, "eager": module, "compiled": compiled}
        calls = {k: functools.partial(step, v) for k, v in functions.items()}
        return {**figures, "target": case.target, **self._timer.compare(calls)}

    def habits(self, path: Path) -> Figures:
        """Uses torch.compile as PyTorch's users do."""
        habits.HABITS[path.name]()
        return {}

    def stencils(self, path: Path) -> Figures:
        """Times a sweep of jacobi.c, without the copies around its call."""
        n, many = (70, 12) if self._small else (8192, 2000)
        function = ctypes.CDLL(str(path.with_suffix(".so"))).Jacobi
        grids = [torch.rand(n, n), torch.rand(n, n)]
        pointers = [ctypes.c_void_p(grid.data_ptr()) for grid in grids]

        def sweep(to: torch.Tensor, u: torch.Tensor) -> None:
            total = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
            to[1:-1, 1:-1] = 0.25 * total

        u, v = (grid.to(self._peer_device, copy=True) for grid in grids)
        function(2, n, *pointers)
        for _ in range(2):
            sweep(v, u)
            sweep(u, v)
        error = _require_close(torch.cat(grids), torch.cat([u, v]), 1e-6)
        peers = {"eager": lambda: sweep(v, u), "copy": self._copy(grids[0])}
        times = self._timer.compare(peers)
        few, more = (
            self._timer.seconds(functools.partial(function, x, n, *pointers), 1)
            for x in (1, 1 + many)
        )
        ours = (more - few) / (2 * many)
        return {"error": error, "target": 0.8, **times, "ours": ours}
