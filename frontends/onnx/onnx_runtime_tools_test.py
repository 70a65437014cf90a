"""Files as ONNX Runtime's own optimizer and quantizer write them."""

import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization

from frontends.onnx import testing

LAYER = """(float[2,5,32] x) => (float[2,5,32] y) {
  wide = MatMul(x, up)
  biased = Add(wide, up_bias)
  scaled = Div(biased, root)
  erf = Erf(scaled)
  raised = Add(erf, one)
  gated = Mul(biased, raised)
  active = Mul(gated, half)
  narrow = MatMul(active, down)
  gate = Sigmoid(narrow)
  swish = Mul(narrow, gate)
  sum = Add(swish, x)
  normal = LayerNormalization(sum, gain, gain)
  turned = Transpose<perm = [0, 2, 1]>(x)
  scores = MatMul(normal, turned)
  small = Div(scores, root)
  y = MatMul(small, x)
}"""

CLASSIFIER = """(float[1,3,8,8] x) => (float[1,5] y) {
  first = Conv<pads = [1, 1, 1, 1]>(x, window)
  positive = Relu(first)
  second = Conv(positive, point)
  gate = Sigmoid(second)
  gated = Mul(second, gate)
  sum = Add(gated, positive)
  both = Concat<axis = 1>(sum, positive)
  mean = GlobalAveragePool(both)
  features = Flatten(mean)
  scores = Gemm(features, classes, class_bias)
  y = Softmax(scores)
}"""


def save(path, text):
    random = np.random.default_rng(0)
    shapes = {
        "up": (32, 64),
        "up_bias": (64,),
        "down": (64, 32),
        "gain": (32,),
        "window": (4, 3, 3, 3),
        "point": (4, 4, 1, 1),
        "classes": (8, 5),
        "class_bias": (5,),
    }
    weights = {k: random.normal(0, 0.2, x) for k, x in shapes.items()}
    weights |= {"root": 2**0.5, "one": 1, "half": 0.5}
    used = {k: np.float32(x) for k, x in weights.items() if k in text}
    return testing.save(path, text, **used)


def optimized(path):
    result = path.with_name("optimized.onnx")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = (
        onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    )
    options.optimized_model_filepath = str(result)
    onnxruntime.InferenceSession(path, options)
    return result


def check(path, *operators):
    assert set(operators) <= testing.operators(path)
    testing.check(path)


def test_an_optimized_layer(path):
    check(optimized(save(path, LAYER)), "Gelu", "QuickGelu", "FusedMatMul")


def test_an_optimized_classifier(path):
    check(optimized(save(path, CLASSIFIER)), "FusedConv")


def test_a_dynamically_quantized_layer(path):
    quantization.quantize_dynamic(
        onnx.load(save(path, LAYER)), path, per_channel=True
    )
    check(optimized(path), "DynamicQuantizeMatMul")


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, path):
        self._feeds = iter([testing.random_feed(path)])

    def get_next(self):
        return next(self._feeds, None)


def test_a_classifier_of_quantized_operators(path):
    result = path.with_name("quantized.onnx")
    quantization.quantize_static(
        save(path, CLASSIFIER),
        result,
        Calibration(path),
        quant_format=quantization.QuantFormat.QOperator,
        activation_type=quantization.QuantType.QUInt8,
    )
    names = "Add", "Mul", "Sigmoid", "Concat", "GlobalAveragePool", "Softmax"
    check(result, "QGemm", *(f"QLinear{name}" for name in names))
