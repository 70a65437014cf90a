"""Models from ONNX's text form, and comparisons with ONNX Runtime."""

import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser
import onnxruntime

import polyloom
from tools import capped, runfiles

Feed = Mapping[str, Any]


def model(text: str, opset: int = 18) -> onnx.ModelProto:
    """`text` starts at a graph's inputs. Functions are in the domain "our"."""
    imports = f'"": {opset}, "our": 1, "com.microsoft": 1'
    header = f"<ir_version: 10, opset_import: [{imports}]>"
    return onnx.parser.parse_model(f"{header} main {text}")


def save(path: Path, text: str, opset: int = 18, **weights: Any) -> Path:
    proto = model(text, opset)
    proto.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.asarray(array), name)
        for name, array in weights.items()
    )
    path.write_bytes(proto.SerializeToString())
    return path


def operators(path: Path) -> set[str]:
    return {node.op_type for node in onnx.load(path).graph.node}


def random_feed(path: Path, **sizes: int) -> dict[str, Any]:
    """Normal floats, and integers from -9 to 9."""
    random = np.random.default_rng(0)
    feed = {}
    for value in onnx.load(path, format="protobuf").graph.input:
        tensor = value.type.tensor_type
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        shape = [sizes.get(x.dim_param, x.dim_value) for x in tensor.shape.dim]
        numbers = (
            random.normal(size=shape)
            if dtype.kind == "f"
            else random.integers(-9, 10, shape)
        )
        feed[value.name] = np.asarray(numbers).astype(dtype)
    return feed


def expected(path: Path, feed: Feed) -> list[Any]:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    # Without VNNI, its sums of 8-bit products would otherwise saturate.
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(path, options)
    return list(session.run(None, dict(feed)))


def assert_same(actual: Any, wanted: list[Any]) -> None:
    """Compares types, shapes and values; NaN equals NaN."""
    results = actual if isinstance(actual, tuple | list) else [actual]
    for ours, theirs in zip(results, wanted, strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)


def check(path: Path, *feeds: Feed, **options: Any) -> polyloom.Program:
    """Compiles once, and compares on each feed, or else on a random one."""
    program = polyloom.compile(path, **options)
    for feed in feeds or [random_feed(path)]:
        assert_same(program(**feed), expected(path, feed))
    return program


def command(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    words = [runfiles.path("compiler/compiler"), *arguments]
    return subprocess.run(words, capture_output=True, text=True, timeout=120)


def refusal(path: Path, *flags: str) -> str:
    """The command's message, which must name the file."""
    output = path.parent / "refused.txt"
    compiler = runfiles.path("compiler/compiler")
    done = capped.run(
        compiler, "compile", path, "--emit", "text", "-o", output, *flags
    )
    assert done.returncode == 1, (done.returncode, done.stderr)
    assert path.name in done.stderr
    assert not output.exists()
    return done.stderr
