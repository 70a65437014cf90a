"""Writes the current workload as files, which later runs use again."""

from pathlib import Path

import torch

from benchmarks import quantizing
from benchmarks.peers import pytorch


def _partial(path: str) -> Path:
    """An interrupted export must not pass for a whole one."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return Path(path).with_stem("partial")


def pt2(path: str) -> None:
    with torch.no_grad():
        program = torch.export.export(*pytorch.current())
    torch.export.save(program, partial := _partial(path))
    partial.replace(path)


def onnx(path: str) -> None:
    module, inputs = pytorch.current()
    torch.onnx.export(
        module,
        inputs,
        str(partial := _partial(path)),
        input_names=[f"input{i}" for i in range(len(inputs))],
        output_names=["output"],
        opset_version=20,
        dynamo=False,
    )
    partial.replace(path)


def transformer_family() -> str | None:
    """Returns the workload's type for ONNX Runtime's optimizer, if any."""
    for layer in pytorch.current()[0].modules():
        if isinstance(layer, torch.nn.MultiheadAttention):
            return "vit"
        if config := getattr(layer, "config", None):
            return str(config.model_type)
    return None


def fused_onnx(path: str, plain: str, family: str) -> None:
    """Applies ONNX Runtime's transformer optimizer to a plain export."""
    from onnxruntime.transformers import optimizer

    # The session applies the other levels when it loads the file.
    fused = optimizer.optimize_model(plain, family, opt_level=0)
    fused.save_model_to_file(str(partial := _partial(path)))
    partial.replace(path)


def int8_onnx(path: str, plain: str) -> None:
    quantizing.to_int8(
        str(partial := _partial(path)), plain, pytorch.current()[1]
    )
    partial.replace(path)


fused_int8_onnx = int8_onnx
