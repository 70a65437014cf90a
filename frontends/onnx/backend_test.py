"""polyloom.onnx.Backend, and a sample of the conformance suite."""

import random
import re
import subprocess
import sys
import unittest

import numpy as np
import onnx
import onnx.backend.test
import pytest

import polyloom
from frontends.onnx import conformance, testing
from polyloom.onnx import Backend


def test_a_sample_of_the_suite():
    sample = random.Random(0).sample(conformance.cases(), 100)
    verdicts = {case.name: conformance.judge(case) for case in sample}
    assert not {k: v for k, v in verdicts.items() if v[0] == "wrong"}
    assert list(verdicts.values()).count(("passed", "")) >= 78


@pytest.mark.parametrize(
    "pattern",
    [
        "attention_4d_causal_fp16_expanded",
        "averagepool_3d_dilations_large.*_1_ceil_mode_is_True",
        "bitshift_(left|right)_int8_(negative_shift|shift_ge_width)",
        "causal_conv_with_state_dilated_d2_l[07]_k3",
        "geglu|swiglu_alpha|logcumsumexp_special_values",
        "(expm1|log1p)_small_inputs_float32",
        "gemm_(high_rank_transpose|linear_vector_bias)",
        "hammingwindow_(alpha_beta|v17_periodic_0)",
        "logsoftmax_small.*_axis_1(_expanded_ver18)?",
        "logsoftmax_(tied_maxima|large_finite_gap)",
        "mvn_epsilon|spacetodepth_crd_mode_example",
        "scatter(nd|_elements)_mean",
    ],
)
def test_new_meanings_and_narrow_tolerances(pattern):
    verdicts = {
        conformance.judge(case)
        for case in conformance.cases()
        if re.fullmatch(pattern, case.name.removeprefix("test_"))
    }
    assert verdicts == {("passed", "")}


def test_onnx_s_own_runner():
    runner = onnx.backend.test.BackendTest(Backend, __name__)
    cases = runner.test_cases["OnnxBackendNodeModelTest"]
    names = [
        "add_cpu",
        "reshape_one_dim_cpu",
        "if_cpu",
        "add_cuda",
        "det_2d_cpu",
    ]
    result = unittest.TestResult()
    unittest.TestSuite(cases(f"test_{name}") for name in names).run(result)
    assert result.testsRun == len(names)
    assert not result.failures
    assert [x.id().split(".")[-1] for x, _ in result.skipped] == [
        "test_add_cuda"
    ]
    ((_, trace),) = result.errors
    assert "UnsupportedError" in trace
    assert "Det" in trace


def test_it_compiles_again_for_another_shape_value():
    text = "(float[n] x, int64[2] to) => (y) { y = Reshape(x, to) }"
    prepared = Backend.prepare(testing.model(text))
    for start, shape in enumerate([(2, 3), (3, 2), (2, 3), (2, 2)]):
        x = np.arange(np.prod(shape), dtype=np.float32) + start
        outputs = prepared.run({"x": x, "to": np.array(shape)})
        np.testing.assert_array_equal(outputs.y, x.reshape(shape), strict=True)
    with pytest.raises(TypeError, match="takes the inputs"):
        prepared.run([x])


def test_a_single_node():
    node = onnx.helper.make_node("Softmax", ["x"], ["y"], axis=0)
    x = np.zeros((2, 2), np.float32)
    assert Backend.run_node(node, [x])[0][0, 0] == 0.5
    assert Backend.run_node(node, [x], opset_version=11)[0][0, 0] == 0.25


def test_an_index_out_of_range_fails_the_call():
    node = onnx.helper.make_node("Gather", ["x", "i"], ["y"])
    with pytest.raises(polyloom.Error, match="out of range"):
        Backend.run_node(node, [np.zeros(3), np.array([3])])


@pytest.mark.parametrize(
    "order",
    [
        "polyloom, onnx, onnxruntime, torch",
        "torch, onnxruntime, onnx, polyloom",
    ],
)
def test_it_shares_a_process_with_other_protobufs(order, path):
    testing.save(path, "(float[2] x) => (y) { y = Neg(x) }")
    script = f"""
import sys, {order}
x, path = torch.ones(2), sys.argv[1]
print(
    polyloom.compile(path)(x).tolist(),
    polyloom.onnx.Backend.run_model(onnx.load(path), x.numpy()).y.tolist(),
    onnxruntime.InferenceSession(path).run(None, dict(x=x.numpy()))[0].tolist(),
)"""
    printed = subprocess.check_output([sys.executable, "-c", script, path])
    assert printed.split() == [b"[-1.0,", b"-1.0]"] * 3
