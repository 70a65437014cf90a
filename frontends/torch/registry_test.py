"""The registry against PyTorch's schemas, and against its manual."""

import ast

from frontends.torch import operator_table
from tools import runfiles


def normalized(default):
    """One value stands for a list that repeats it."""
    if isinstance(default, list) and len(set(default)) == 1:
        return default[0]
    return default


def parse_defaults(schema):
    defaults = {}
    for parameter in schema.split(", "):
        kind, name, *default = parameter.replace("=", " ").split()
        if default and kind != "str":
            default = [ast.literal_eval(default[0])]
        defaults[name] = default
    return defaults


def test_parameters_agree_with_pytorch():
    """A .pt2 file leaves defaults out, so ours must be PyTorch's."""
    schemas = operator_table.registry()
    assert "Tensor self" in schemas["relu"]
    wrong = []
    for name, schema in schemas.items():
        if schema in ("derived", "query"):
            continue
        arguments = operator_table.overload(name)._schema.arguments
        theirs = {argument.name: argument for argument in arguments}
        for parameter, default in parse_defaults(schema).items():
            if parameter not in theirs:
                agrees = bool(default)
            elif theirs[parameter].has_default_value():
                expected = normalized(theirs[parameter].default_value)
                agrees = list(map(normalized, default)) == [expected]
            else:
                agrees = True
            if not agrees:
                wrong.append((name, parameter))
    assert not wrong


def test_core_aten_is_covered():
    supported = operator_table.core_aten() & operator_table.registry().keys()
    assert len(supported) >= 170


def test_the_table_of_operators_is_current():
    page = runfiles.path(operator_table.PAGE).read_text()
    assert page == operator_table.updated(page), (
        "run `tools/bazel run //frontends/torch:operator_table`"
    )
