"""Small files that ask for much."""

import numpy as np
import onnx
import pytest

from frontends.onnx import testing

FUNCTION = '<domain: "our", opset_import: ["": 18, "our": 1]>'


def lines(template, count):
    """`template` for each i below `count`, with j = i + 1."""
    return "\n".join(template.format(i=i, j=i + 1) for i in range(count))


def calls(main, body, count):
    """Each function F{i} has the `body`, apart from the last."""
    return f"""(float[2] x) => (y) {{ {main} }}
    {lines(FUNCTION + " F{i}(x) => (y) {{" + body + "}}", count)}
    {FUNCTION} F{count}(x) => (y) {{ y = Neg(x) }}"""


def growing_loops(depth):
    text = f"y{depth} = Concat<axis = 0>(a{depth}, x)"
    for i in reversed(range(depth)):
        text = f"""y{i} = Loop(trips, "", a{i}) <body = step (
          int64 i{i}, bool go{i}, float[?] a{i + 1})
          => (bool go{i}, float[?] y{i + 1}) {{ {text} }}>"""
    inputs = "(float[2] a0, float[2] x)"
    return f"{inputs} => (y0) <int64 trips = {{1000}}> {{ {text} }}"


REFUSED = {
    "a size overflows": (
        "(float[4294967296,4294967296] x) => (y) { y = Neg(x) }"
    ),
    "are 65 axes": f"(float[{','.join('1' * 65)}] x) => (y) {{ y = Neg(x) }}",
    "axes, and the limit is 64": f"""(int64[1,1,1] x0) => (x40) {{
      {lines("x{j} = Gather(x{i}, x{i})", 40)} }}""",
    "more than 1000000 nodes": calls(
        "y = our.F0(x)", "z = our.F{j}(x) y = our.F{j}(z)", 60
    ),
    # The inner half is seen first, at a depth that is allowed.
    "nested more than 100 deep": calls(
        "z = our.F60(x) y = our.F0(z)", "y = our.F{j}(x)", 120
    ),
    "adds more than 65536 nodes": growing_loops(4),
    "cannot hold a sequence": f"""(float[2] s0) => (y) {{
      {lines("s{j} = SequenceConstruct(s{i}, s{i})", 40)}
      y = SequenceLength(s40) }}""",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_is_refused(cause, path):
    assert cause in testing.refusal(testing.save(path, REFUSED[cause]))


def test_subgraphs_deeper_than_protobuf_allows(path):
    model = testing.model("(float[2] x) => (y) { y = Neg(x) }")
    graph = model.graph
    for _ in range(40):
        graph = graph.node.add().attribute.add().g
    path.write_bytes(model.SerializeToString())
    assert "nested too deeply" in testing.refusal(path)


def test_tensors_that_read_one_file_again_and_again(path):
    model = testing.model("(float[2] x) => (y) { y = Neg(x) }")
    for i in range(40):
        tensor = model.graph.initializer.add(name=f"w{i}", dims=[1000])
        tensor.data_type = onnx.TensorProto.UINT8
        tensor.data_location = onnx.TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="w.bin")
    path.write_bytes(model.SerializeToString())
    path.with_name("w.bin").write_bytes(bytes(1000))
    assert "more than 32 times the file's 1000 bytes" in testing.refusal(path)


@pytest.mark.parametrize("op, to", [("Add", 1), ("Mul", 7)])
def test_a_formula_of_sizes_that_keeps_doubling(op, to, path):
    text = f"""(float[n] x) => (s40) {{
      size = Size(x)
      s0 = Cast<to = {to}>(size)
      {lines("s{j} = " + op + "(s{i}, s{i})", 40)} }}"""
    testing.check(testing.save(path, text), {"x": np.ones(1, np.float32)})
