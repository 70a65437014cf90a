"""What a reader gives the compiler, and the reader of files."""

import dataclasses
import json
import os
import re
import zipfile
from collections.abc import Mapping, Sequence
from typing import Any

from polyloom import _core, _opsets, _structure
from polyloom._signature import Signature

# A size, or the least and the most, for each named dimension.
Dims = Mapping[str, int | tuple[int, int]]


@dataclasses.dataclass
class Source:
    sdfg: _core.Sdfg
    signature: Signature
    # The model's own tensors, by label. Calls change those that are state.
    weights: Mapping[str, Any] = dataclasses.field(default_factory=dict)


def of_graph(sdfg: _core.Sdfg) -> Source:
    inputs = sum(not is_state for _, _, is_state in sdfg.inputs())
    return Source(sdfg, Signature.flat(inputs, sdfg.output_count))


def of_file(path: str | os.PathLike[str], dims: Dims | None = None) -> Source:
    """Needs no PyTorch."""
    name = os.fspath(path)
    bounds = [
        (key, *size) if isinstance(size, Sequence) else (key, size, size)
        for key, size in (dims or {}).items()
    ]
    if name.lower().endswith(".pt2") and not bounds:
        return _of_pt2(name)
    sdfg = _core.Sdfg.read(name, bounds, _opsets.last_change)
    if name.lower().endswith(".onnx"):
        names = [label for _, label, is_state in sdfg.inputs() if not is_state]
        return Source(sdfg, Signature.flat(names, sdfg.output_count))
    return of_graph(sdfg)


def _of_pt2(path: str) -> Source:
    sdfg, observed = _core.read_pt2(path)
    try:
        signature = _stored_signature(_stored_module(path))
    except Exception as error:  # The core has not read these parts.
        raise _core.Error(
            f"{path}: the program's signature is malformed: {error!r}"
        ) from error
    signature.strides = dict.fromkeys(
        observed
    )  # Their examples were row-major.
    return Source(sdfg, signature)


def _stored_module(path: str) -> Any:
    with zipfile.ZipFile(path) as archive:
        entry = next(
            entry
            for entry in archive.namelist()
            if re.search(r"(^|[/\\])models[/\\](?!\._)[^/\\]*\.json$", entry)
        )
        return json.loads(archive.read(entry))["graph_module"]


def _stored_signature(module: dict[str, Any]) -> Signature:
    inputs: list[_structure.Tree] = []
    for spec in module["signature"]["input_specs"]:
        if "user_input" in spec:
            inputs.append(_structure.Leaf())
        elif "constant_input" in spec:
            inputs.append(_constant(spec["constant_input"]["value"]))
    outputs: list[_structure.Tree] = []
    for spec in module["signature"]["output_specs"]:
        if value := spec.get("user_output", {}).get("arg"):
            outputs.append(
                _constant(value)
                if "as_none" in value
                else _structure.Leaf(is_number="as_tensor" not in value)
            )
    specs = module["module_call_graph"][0]["signature"]
    in_spec, out_spec = (
        json.loads(specs[key])[1] for key in ("in_spec", "out_spec")
    )
    return Signature(
        _structure.of_stored_spec(in_spec, iter(inputs)),
        _structure.of_stored_spec(out_spec, iter(outputs)),
    )


def _constant(stored: dict[str, Any]) -> _structure.Constant:
    ((kind, value),) = stored.items()
    if kind == "as_float":  # Infinities and NaN are strings.
        value = float(value)
    return _structure.Constant(None if kind == "as_none" else value)
