"""Makes the quantized ONNX files that people deploy."""

import logging
import types
from collections.abc import Sequence

import numpy as np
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


def to_int4(path: str, plain: str) -> None:
    """As ONNX Runtime's model builder does for a CPU, to each linear layer."""
    import onnx
    from onnxruntime.capi._pybind_state import quantize_matmul_4bits

    block, model = 32, onnx.load(plain)
    weights = {x.name: x for x in model.graph.initializer}
    for node in model.graph.node:
        if (
            node.op_type not in ("MatMul", "Gemm")
            or node.input[1] not in weights
        ):
            continue
        given = weights[node.input[1]]
        weight = onnx.numpy_helper.to_array(given)
        if any(x.name == "transB" and x.i for x in node.attribute):
            weight = weight.T.copy()
        k, n = weight.shape
        blocks = -(-k // block)
        codes = np.zeros((n, blocks, block // 2), np.uint8)
        scales = np.zeros((n, blocks), np.float32)
        zeros = np.zeros((n, -(-blocks // 2)), np.uint8)
        quantize_matmul_4bits(codes, weight, scales, zeros, block, n, k, True)
        given.CopyFrom(onnx.numpy_helper.from_array(codes, given.name))
        stored = onnx.numpy_helper.from_array(scales, f"{given.name} scales")
        model.graph.initializer.append(stored)
        bias = ["", "", node.input[2]] if len(node.input) > 2 else []
        node.CopyFrom(
            onnx.helper.make_node(
                "MatMulNBits",
                [node.input[0], given.name, stored.name, *bias],
                list(node.output),
                domain="com.microsoft",
                K=k,
                N=n,
                block_size=block,
                accuracy_level=4,
            )
        )
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    onnx.save(model, path)
