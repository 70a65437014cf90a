"""Writes a folder of good inputs for each reader into the current folder."""

import functools
import io
import json
import math
import os
import re
import subprocess
import warnings
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch

import polyloom
from tests.fuzz import tensor_steps, tensors
from tools import runfiles

_PROGRAMS = 40
# Mutations of longer inputs are slow, and mostly hit the weights.
_MOST_BYTES = 40_000


def _sample(name: str) -> bytes:
    return runfiles.path(f"tests/formats/{name}").read_bytes()


@functools.cache
def _exports() -> list[torch.export.ExportedProgram]:
    return [
        tensors.export(program)[0]
        for program in map(tensor_steps.generate, range(_PROGRAMS))
        if all(
            math.prod(map(int, x.shape or ())) < 500
            for x in program.values
            if x.is_weight
        )
    ]


def _graphs() -> Iterator[bytes]:
    yield _sample("sample.sdfg.json")
    for exported in _exports():
        graph = polyloom.compile(exported, optimize=False).sdfg
        yield graph.to_json().encode()
        yield graph.optimized().to_json().encode()


def _archives() -> Iterator[bytes]:
    for exported in _exports():
        exported.example_inputs = None
        for node in exported.graph.nodes:
            for key in "stack_trace", "nn_module_stack", "torch_fn":
                node.meta.pop(key, None)
        torch.export.save(exported, file := io.BytesIO())
        with zipfile.ZipFile(file) as archive:
            yield b"".join(
                b"\n@@%s\n%s" % (name.encode(), archive.read(name))
                for name in archive.namelist()
            )


def _sizes() -> Iterator[bytes]:
    yield b"2 < L['x'].size()[0] <= 9 or Eq(Mod(s0, 4), 0) and not s1 // 3 != 1"
    for archive in _archives():
        for text in re.findall(rb'"expr_str": ?("[^"]*")', archive):
            yield json.loads(text).encode()


def _onnx_models() -> Iterator[bytes]:
    for seed in range(2 * _PROGRAMS):
        program = tensor_steps.generate(seed)
        model, inputs = program.load()
        names = [x.name for x in program.inputs]
        axes = {
            x.name: {i: "n" for i, s in enumerate(x.shape or ()) if s == "n"}
            for x in program.inputs
        }
        try:
            with warnings.catch_warnings(action="ignore"):
                torch.onnx.export(
                    tensors.Function(model),
                    (list(inputs(program.sizes[0])),),
                    file := io.BytesIO(),  # type: ignore[arg-type]
                    input_names=names,
                    dynamic_axes=axes,
                    opset_version=11 + seed % 10,
                    dynamo=False,
                )
        except RuntimeError:
            continue  # The exporter lacks an operator.
        yield file.getvalue()


def _arrays() -> Iterator[bytes]:
    for dtype in "?", "u1", "<f2", ">f4", "<i8":
        for shape in (), (0, 2), (2, 3, 2):
            np.save(file := io.BytesIO(), np.ones(shape, dtype, order="F"))
            yield file.getvalue()


def _weights() -> Iterator[bytes]:
    """Also builds their reader, sample.so, with the sanitizers."""
    graph = runfiles.path("tests/formats/sample.sdfg.json")
    compiler = runfiles.path("compiler/compiler")
    flags = ["-O0", "--emit=source", "-o", "sample.c"]
    subprocess.check_call([compiler, "compile", graph, *flags])
    flags = ["-fsanitize=address,undefined,fuzzer-no-link", "-shared", "-fPIC"]
    subprocess.check_call([os.environ["CC"], *flags, "sample.c", "-osample.so"])
    yield Path("sample.weights.safetensors").read_bytes()


_READERS: dict[str, Callable[[], Iterator[bytes]]] = {
    "graph": _graphs,
    "pt2": _archives,
    "size": _sizes,
    "onnx": _onnx_models,
    "npy": _arrays,
    "weights": _weights,
    "recipes": lambda: iter([_sample("recipes.json")]),
}


def main() -> None:
    for reader, seeds in _READERS.items():
        Path(reader).mkdir(exist_ok=True)
        for number, seed in enumerate(seeds()):
            if len(seed) <= _MOST_BYTES:
                Path(reader, f"seed{number}").write_bytes(seed)


if __name__ == "__main__":
    main()
