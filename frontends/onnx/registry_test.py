"""The registry against ONNX's schemas, and against its manual."""

import onnx
from onnxruntime.capi import onnxruntime_pybind11_state

from frontends.onnx import operator_table
from tools import runfiles


def test_inputs_agree_with_the_newest_schemas():
    newest, operators = operator_table.registry()
    assert newest == onnx.defs.onnx_opset_version()
    ours = {
        name: [x.rstrip("!?*") for x in operator.inputs]
        for name, operator in operators.items()
        if operator.is_standard
    }
    assert ours == {
        name: [x.name for x in onnx.defs.get_schema(name).inputs]
        for name in ours
    }


def test_inputs_agree_with_onnx_runtime_s_schemas():
    _, operators = operator_table.registry()
    theirs = {
        f"{x.domain}.{x.name}".lstrip("."): [y.name for y in x.inputs]
        for x in onnxruntime_pybind11_state.get_all_operator_schema()
    }
    for name, operator in operators.items():
        if not operator.is_standard:
            # Its later releases add inputs at the end.
            ours = [x.rstrip("!?*-") for x in operator.inputs]
            assert ours[: len(theirs[name])] == theirs[name], name


def test_each_operator_has_all_its_versions_from_opset_7():
    _, operators = operator_table.registry()
    assert not [
        name
        for name, operator in operators.items()
        if operator.since > 7 and onnx.defs.has(name, operator.since - 1)
    ]


def test_the_table_of_operators_is_current():
    page = runfiles.path(operator_table.PAGE).read_text()
    assert page == operator_table.updated(page), (
        "run `tools/bazel run //frontends/onnx:operator_table`"
    )
