"""The registry against ONNX's schemas, and against its manual."""

import onnx

from frontends.onnx import operator_table
from tools import runfiles


def test_inputs_agree_with_the_newest_schemas():
    newest, operators = operator_table.registry()
    assert newest == onnx.defs.onnx_opset_version()
    ours = {
        name: [x.rstrip("!?*") for x in operator.inputs]
        for name, operator in operators.items()
    }
    assert ours == {
        name: [x.name for x in onnx.defs.get_schema(name).inputs]
        for name in operators
    }


def test_each_operator_has_all_its_versions_from_opset_11():
    _, operators = operator_table.registry()
    assert not [
        name
        for name, operator in operators.items()
        if operator.since > 11 and onnx.defs.has(name, operator.since - 1)
    ]


def test_the_table_of_operators_is_current():
    page = runfiles.path(operator_table.PAGE).read_text()
    assert page == operator_table.updated(page), (
        "run `tools/bazel run //frontends/onnx:operator_table`"
    )
