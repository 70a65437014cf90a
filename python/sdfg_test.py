"""polyloom.sdfg, with a frontend for a small part of Python."""

import ast
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import polyloom
from polyloom import sdfg

OPERATORS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div"}


def read_formulas(text, inputs, constants):
    """Takes assignments and counted loops. `result` is the output."""
    builder = sdfg.Builder()
    names = {x: builder.input(x, "float32", inputs[x]) for x in inputs}
    names |= {x: builder.constant(x, constants[x]) for x in constants}

    def value(node):
        match node:
            case ast.Name(name):
                return names[name]
            case ast.Constant(number):
                return number
            case ast.BinOp(left, ast.MatMult(), right):
                return value(left) @ value(right)
            case ast.BinOp(left, op, right):
                operands = value(left), value(right)
                return builder.elementwise(OPERATORS[type(op)], *operands)
            case ast.Call(ast.Name(op), args, keywords):
                attributes = {
                    x.arg: ast.literal_eval(x.value) for x in keywords
                }
                return builder.call(op, [*map(value, args)], **attributes)[0]

    def run(statements):
        for node in statements:
            builder.set_location("formulas", node.lineno)
            match node:
                case ast.Assign([ast.Name(name)], right) if name in names:
                    builder.assign(names[name], value(right))
                case ast.Assign([ast.Name(name)], right):
                    names[name] = builder.materialize(value(right))
                case ast.For(iter=ast.Call(args=[count]), body=body):
                    with builder.loop(0, value(count)):
                        run(body)

    run(ast.parse(text).body)
    builder.output("result", names["result"])
    return builder.finish()


def test_a_frontend_in_python():
    random = np.random.default_rng(1)
    w = random.normal(size=(5, 5)).astype("float32")
    text = """
result = x
for _ in range(3):
    result = softmax(result @ w, axis=-1) * 2
"""
    shapes = {"x": [sdfg.symbol("n", most=9), 5]}
    program = polyloom.compile(read_formulas(text, shapes, {"w": w}))
    for n in (1, 7):
        x = expected = random.normal(size=(n, 5)).astype("float32")
        for _ in range(3):
            e = np.exp(expected @ w)
            expected = 2 * e / e.sum(-1, keepdims=True)
        np.testing.assert_allclose(program(x), expected, rtol=1e-5)
    with pytest.raises(polyloom.Error, match="at most 9"):
        program(np.zeros((10, 5), "float32"))


def test_algebra_views_and_control_flow():
    builder = sdfg.Builder()
    x = builder.input("x", "float64", [3, 4])
    rows = builder.input("rows", "int64", [2])
    count = builder.input("count", "int64", [], written=True)
    builder.require(rows < 3, "no such row")
    columns = builder.iota([1, 4], axis=1)
    totals = builder.materialize(builder.fill([3], 0, "int64"))
    builder.scatter(totals, [rows], rows + 5, "add")
    with builder.loop_while(count < 100):
        builder.assign(count, count * 2)
    with builder.loop(0, 3) as i, builder.when(builder.index(i) < 1):
        builder.assign(count, count + 1)
    results = [
        1
        - x.permute([1, 0]).slice(0, None, None, -1) / x.reduce("max", [0, 1]),
        x.sum([0]).squeeze([0]).pad([1], [0], 7).cast("int32"),
        builder.concatenate([x, -x.mean([0]).expand([2, 4])], 0).reshape([-1]),
        x.gather([rows.reshape([2, 1]), columns]),
        totals,
    ]
    for i, result in enumerate(results):
        builder.output(f"y{i}", result)
    program = polyloom.compile(builder.finish())

    x, count = np.arange(12.0).reshape(3, 4), np.array(3)
    expected = [
        1 - x.T[::-1] / 11,
        [7, 12, 15, 18, 21],
        np.concatenate([x, [-x.mean(0)] * 2]).ravel(),
        x[[2, 2]],
        [0, 0, 14],
    ]
    results = program(x, np.array([2, 2]), count)
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(result, wanted)
    assert count == 193
    with pytest.raises(polyloom.Error, match="no such row"):
        program(x, np.array([0, 3]), count)


def test_constants_and_attributes_are_stored():
    builder = sdfg.Builder()
    n = sdfg.symbol("n")
    assert 2 * n - n == n and (4 * n + 2) // 2 == 2 * n + 1
    builder.insert_constant({"a": [1, 2.5, None], "b": ("c", True, np.ones(2))})
    x = builder.input("x", "float32", [n, 6])
    (y,) = builder.call("reshape", [x], shape=[2 * n, 3])
    assert y.shape == (2 * n, 3)
    builder.output("y", y)
    graph = builder.finish()
    stored = json.loads(graph.to_json())
    kinds = [x["kind"] for x in stored["constants"][0]["value"]["values"]]
    assert kinds == ["list", "tuple"]
    assert stored["body"][0]["attributes"][0]["kind"] == "sizes"
    assert repr(sdfg.Graph.from_json(graph.to_json())) == repr(graph)
    assert "call" in repr(graph) and "call" not in repr(graph.optimized())


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda b, x: x + x.reshape([3, 2]), "broadcast"),
        (lambda b, x: x + x.cast("int32"), "int32"),
        (lambda b, x: x.cast("int32") * 0.5, "not of the type int32"),
        (lambda b, x: x.cast("complex64"), "complex64"),
        (lambda b, x: b.elementwise("frob", x), "no operation 'frob'"),
        (lambda b, x: b.elementwise("add", x), "add"),
        (lambda b, x: b.elementwise("read", x), "read"),
        (lambda b, x: b.call("frob", [x]), "frob"),
        (lambda b, x: b.call("softmax", []), "softmax"),
        (lambda b, x: b.call("softmax", [x], axis="last"), "axis"),
        (lambda b, x: b.call("softmax", [x], axis={}), "axis"),
        (lambda b, x: b.concatenate([], 0), "."),
        (lambda b, x: b.insert_constant([sdfg.symbol("n")]), "n"),
        (lambda b, x: b.iota([2], 1), "no axis 1"),
        (lambda b, x: sdfg.Builder().output("y", x), "another builder"),
    ],
)
def test_mistakes_are_errors(mistake, message):
    builder = sdfg.Builder()
    with pytest.raises(polyloom.Error, match=message):
        mistake(builder, builder.input("x", "float32", [2, 3]))


def test_a_graph_draws_itself(monkeypatch):
    graph = read_formulas("result = x + 1", {"x": [2]}, {})
    monkeypatch.setenv("PATH", str(Path(os.environ["CC"]).parent))
    assert "<svg" in graph._repr_svg_()
    monkeypatch.setenv("PATH", "")
    assert graph._repr_svg_() is None


def test_the_stubs_name_what_the_extension_has():
    def public(names):
        return {name for name in names if not name.startswith("_")}

    def declared(body):
        return [
            getattr(x, "name", None) or x.target.id
            for x in body
            if isinstance(x, ast.ClassDef | ast.FunctionDef | ast.AnnAssign)
        ]

    stubs = ast.parse(
        Path(polyloom.__file__).with_name("_core.pyi").read_text()
    )
    assert public(declared(stubs.body)) == public(vars(polyloom._core))
    for node in stubs.body:
        if isinstance(node, ast.ClassDef):
            actual = vars(getattr(polyloom._core, node.name))
            assert public(declared(node.body)) == public(actual)


def test_importing_leaves_pytorch_alone_and_shares_its_openmp():
    script = """
import sys, polyloom
assert "torch" not in sys.modules
import torch
files = {line.split("/")[-1] for line in open("/proc/self/maps")}
print([file for file in files if "omp.so" in file])
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert len(ast.literal_eval(output)) == 1, output
