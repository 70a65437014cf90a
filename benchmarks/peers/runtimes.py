"""The contenders that run a file on NumPy arrays, each in its own process.

Each imports only its own package, so that peak memory compares.
"""

import contextlib
import functools
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.peers import calls


@contextlib.contextmanager
def cold_polyloom() -> Iterator[None]:
    """Hides the programs that were compiled before."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["POLYLOOM_CACHE"] = folder
        yield


def compile_file(
    model: str, library: str, dims: dict[str, int] | None = None
) -> float:
    """Returns the seconds that Polyloom takes."""
    import polyloom

    with cold_polyloom():
        start = time.perf_counter()
        program = polyloom.compile(model, dims=dims)
        seconds = time.perf_counter() - start
        program.save(library)
    return seconds


def _only(outputs: Any) -> Any:
    return outputs[0] if isinstance(outputs, tuple | list) else outputs


def polyloom(key: str, scratch: str, library: str, threads: int) -> calls.Facts:
    import polyloom

    program, inputs = polyloom.load(library), calls.inputs(scratch)
    program.threads = threads
    return calls.hold_alone(key, lambda: _only(program(*inputs)), scratch)


def _feed(session: Any, scratch: str) -> dict[str, Any]:
    names = [input.name for input in session.get_inputs()]
    return dict(zip(names, calls.inputs(scratch), strict=True))


def expect_onnxruntime(scratch: str, model: str) -> None:
    """Makes its result the one that errors are measured against."""
    import onnxruntime as ort

    session = ort.InferenceSession(model, None, ["CPUExecutionProvider"])
    result = session.run(None, _feed(session, scratch))[0]
    np.save(Path(scratch, "expected.npy"), result)


def onnxruntime(
    key: str, scratch: str, model: str, threads: int
) -> calls.Facts:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "1")
    session = ort.InferenceSession(model, options, ["CPUExecutionProvider"])
    feed = _feed(session, scratch)
    return calls.hold_alone(key, lambda: session.run(None, feed)[0], scratch)


def openvino(
    key: str, scratch: str, model: str, threads: int, precision: str = "f32"
) -> calls.Facts:
    import openvino

    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        # The default is bfloat16 where the CPU has it.
        "INFERENCE_PRECISION_HINT": precision,
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_HYPER_THREADING": True,
    }
    compiled = openvino.Core().compile_model(model, "CPU", settings)
    if (granted := compiled.get_property("INFERENCE_NUM_THREADS")) != threads:
        raise RuntimeError(f"it takes {granted} threads, not {threads}")
    request, inputs = compiled.create_infer_request(), calls.inputs(scratch)
    return calls.hold_alone(
        key,
        lambda: request.infer(inputs, share_inputs=True, share_outputs=True)[0],
        scratch,
    )


openvino_in_bfloat16 = functools.partial(openvino, precision="bf16")
