"""A .pt2 file leaves defaults out, so ours must be PyTorch's."""

import ast
import subprocess

import torch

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
    printer = runfiles.path("frontends/torch/aten/print_registry")
    lines = subprocess.check_output(printer, text=True).splitlines()
    assert lines
    for line in lines:
        name, schema = line.split(" ", 1)
        packet, _, overload = name.partition(".")
        op = getattr(getattr(torch.ops.aten, packet), overload or "default")
        theirs = {argument.name: argument for argument in op._schema.arguments}
        ours = parse_defaults(schema)
        for parameter, default in ours.items():
            if parameter not in theirs:
                assert default, (name, parameter)
            elif theirs[parameter].has_default_value():
                expected = normalized(theirs[parameter].default_value)
                assert default == [expected], (name, parameter)
