"""Makes the quantized ONNX files that people deploy."""

import logging
import types
from collections.abc import Sequence

import torch


def to_int8(path: str, plain: str, inputs: Sequence[torch.Tensor]) -> None:
    """As ONNX Runtime advises: statically for images, and else dynamically."""
    from onnx import TensorProto, load
    from onnxruntime import quantization

    logging.disable(logging.WARNING)
    if inputs[0].dim() < 4:
        unknown = {"DefaultTensorType": TensorProto.FLOAT}
        quantization.quantize_dynamic(plain, path, extra_options=unknown)
        return
    names = [x.name for x in load(plain).graph.input]
    feeds = iter([dict(zip(names, (x.numpy() for x in inputs), strict=True))])
    quantization.quantize_static(
        plain,
        path,
        types.SimpleNamespace(get_next=lambda: next(feeds, None)),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
    )
