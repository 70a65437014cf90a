"""The worker that has the workload as a module, and the contenders on it."""

import functools
import os
import time
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks import measure, timing, workloads
from benchmarks.peers import calls, runtimes

_module: torch.nn.Module
_inputs: tuple[torch.Tensor, ...]
_built: tuple[str, int] | None = None
_in_bfloat16 = False


def build(
    name: str, batch: int, threads: int, in_bfloat16: bool = False
) -> None:
    """Makes a workload the current one, unless it is."""
    global _module, _inputs, _built, _in_bfloat16
    _in_bfloat16 = in_bfloat16
    if _built != (name, batch):
        calls.forget()
        torch.compiler.reset()
        torch.set_num_threads(threads)
        _module, _inputs = workloads.load(name, batch)
        _built = name, batch


def current() -> workloads.Workload:
    return _module, _inputs


def save_examples(scratch: str) -> dict[str, Any]:
    """Writes the inputs and eager's result, and describes the workload."""
    with torch.no_grad():
        expected = _module(*_inputs)
    np.save(Path(scratch, "expected.npy"), expected.numpy())
    for index, tensor in enumerate(_inputs):
        np.save(Path(scratch, f"input{index}.npy"), tensor.numpy())
    decoder = _module if isinstance(_module, workloads.Decoder) else None
    return {
        "images": all(x.dim() == 4 for x in _inputs),
        "keeps_shape": [x.shape for x in _inputs] == [expected.shape],
        "bytes_read": decoder.bytes_read() if decoder else None,
    }


def _in_precision() -> workloads.Workload:
    """A module of halves is faster than autocast, which casts in each call."""
    if not _in_bfloat16:
        return _module, _inputs
    halves = (x.bfloat16() if x.is_floating_point() else x for x in _inputs)
    return deepcopy(_module).bfloat16(), tuple(halves)


def eager(key: str, scratch: str, variant: str) -> calls.Facts:
    call = measure.eager_variants(*_in_precision())[variant]
    return calls.hold_checked(key, torch.inference_mode()(call), scratch)


def _torch_compile(key: str, scratch: str, **options: Any) -> calls.Facts:
    module, inputs = _in_precision()
    compiled = torch.compile(module, fullgraph=True, dynamic=False, **options)
    call: timing.Call = torch.no_grad()(lambda: compiled(*inputs))
    start = time.perf_counter()
    call()
    first = time.perf_counter()
    call()
    # Compiling is what the first call takes beyond the second.
    seconds = (first - start) - (time.perf_counter() - first)
    return calls.hold_checked(key, call, scratch) | {"compile_seconds": seconds}


@functools.cache
def _set_up_inductor(cache: str) -> None:
    """Does what Inductor does only once, so that no model's time has it."""
    from torch._inductor import config, cpu_vec_isa

    os.environ["TORCHINDUCTOR_CACHE_DIR"] = cache
    if not (isa := cpu_vec_isa.pick_vec_isa()) or isa.bit_width() < 128:
        raise RuntimeError("it finds no vector instructions; is $CXX a g++?")
    config.freezing = True
    with torch.no_grad():
        torch.compile(lambda x: x + 1)(torch.ones(64))


def inductor(key: str, scratch: str, shared: str, cache: str) -> calls.Facts:
    """Gives a compile time only if the folder `cache` does not exist yet."""
    _set_up_inductor(shared)
    cold = not Path(cache).exists()
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = cache
    facts = _torch_compile(key, scratch, backend="inductor")
    return facts if cold else facts | {"compile_seconds": None}


def docc(key: str, scratch: str) -> calls.Facts:
    import docc.torch  # noqa: F401  It registers the backend.

    os.environ["DOCC_TMP"] = scratch
    options = {"target": "openmp", "category": "server"}
    return _torch_compile(key, scratch, backend="docc", options=options)


def _compile() -> tuple[Any, float]:
    import polyloom

    start = time.perf_counter()
    program = polyloom.compile(
        _module, _inputs, compute="bfloat16" if _in_bfloat16 else None
    )
    return program, time.perf_counter() - start


def compile_module(library: str) -> float:
    """Returns the seconds that Polyloom takes, the export included."""
    with runtimes.cold_polyloom():
        program, seconds = _compile()
        program.save(library)
    return seconds


def polyloom(key: str, scratch: str) -> calls.Facts:
    """Polyloom on tensors, where its peers have PyTorch's allocator too."""
    with runtimes.cold_polyloom():
        program, seconds = _compile()
    facts = calls.hold_checked(key, lambda: program(*_inputs), scratch)
    return facts | {"compile_seconds": seconds}


def copy(key: str, _: str, variant: str) -> calls.Facts:
    (source,), target = _inputs, torch.empty_like(_inputs[0])
    variants: dict[str, timing.Call] = {
        "clone": source.clone,
        "in place": lambda: target.copy_(source),
    }
    calls.hold(key, variants[variant])
    return {}


def read_memory(key: str, _: str, variant: str, size: int) -> calls.Facts:
    """Reads `size` bytes, and does next to nothing with them."""
    row = torch.ones(1024)
    matrix = row.repeat(size // row.nbytes, 1)
    variants: dict[str, timing.Call] = {
        "sum": matrix.sum,
        "matrix times vector": lambda: matrix @ row,
    }
    calls.hold(key, variants[variant])
    return {}
