"""Polyloom behind the backend interface of the `onnx` package."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from polyloom import _arrays, _core, _opsets
from polyloom._executable import Executable
from polyloom._options import Options

__all__ = ["Backend"]

_Feed = Mapping[str, Any]


def _import(model: bytes, feed: _Feed) -> _core.Sdfg:
    """What is left out here is refused by the node that takes it."""
    examples = [
        (name, _arrays.to_core(value))
        for name, value in feed.items()
        if isinstance(value, np.ndarray) and value.dtype.name in _core.DTYPES
    ]
    return _core.Sdfg.from_onnx(model, examples, _opsets.last_change)


class _Variant:
    """A model that is compiled for certain shapes, and some inputs' values."""

    def __init__(self, model: bytes, feed: _Feed, options: Options) -> None:
        sdfg = _import(model, feed)
        self._inputs = [
            name for _, name, is_state in sdfg.inputs() if not is_state
        ]
        self._key = self._key_of(feed)
        self._call = Executable(options.compile(sdfg).load)
        self._state = [
            self._call.initial_state(i)
            for i, input in enumerate(self._call.inputs)
            if input.is_state
        ]

    def suits(self, feed: _Feed) -> bool:
        return self._key_of(feed) == self._key

    def __call__(self, feed: _Feed) -> list[Any]:
        inputs = [feed[name] for name in self._inputs]
        return self._call([*inputs, *self._state], _arrays.NUMPY)

    def _key_of(self, feed: _Feed) -> dict[str, Any]:
        return {
            name: (x.dtype, x.shape, name in self._inputs or x.tobytes())
            for name, x in feed.items()
        }


class _Prepared(base.BackendRep):
    def __init__(self, model: onnx.ModelProto, options: Options) -> None:
        self._model = model.SerializeToString()
        self._options = options
        weights = {tensor.name for tensor in model.graph.initializer}
        self._inputs = [
            x.name for x in model.graph.input if x.name not in weights
        ]
        names = [output.name for output in model.graph.output]
        self._outputs = base.namedtupledict("Outputs", names)
        self._variants: list[_Variant] = []

    def _feed(self, inputs: Any) -> _Feed:
        """The inputs by name, from a mapping, a sequence, or the only one."""
        if isinstance(inputs, np.ndarray | np.generic):
            inputs = [inputs]
        if not isinstance(inputs, Mapping) and len(inputs) == len(self._inputs):
            inputs = dict(zip(self._inputs, inputs, strict=True))
        if not isinstance(inputs, Mapping) or set(inputs) != set(self._inputs):
            raise TypeError(f"the model takes the inputs {self._inputs}")
        return {
            name: x if x is None or isinstance(x, list) else np.asarray(x)
            for name, x in inputs.items()
        }

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        feed = self._feed(inputs)
        variant = next((x for x in self._variants if x.suits(feed)), None)
        if variant is None:
            variant = _Variant(self._model, feed, self._options)
            self._variants.append(variant)
        return self._outputs(*variant(feed))


class Backend(base.Backend):
    """Compiles a model when it is run, for the shapes of its inputs.

    Where a shape or an axis comes from an input, it compiles for that value.
    """

    @classmethod
    def prepare(
        cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any
    ) -> _Prepared:
        """Takes the options of polyloom.compile(), and ignores others.

        ONNX's test runner passes its tolerances here.
        """
        if not cls.supports_device(device):
            raise ValueError(f"the device is {device!r}, not 'CPU'")
        known = kwargs.keys() & Options.__dataclass_fields__
        return _Prepared(model, Options(**{key: kwargs[key] for key in known}))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[Any] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        names = [name for name in node.input if name]
        if not isinstance(inputs, Mapping):
            inputs = dict(zip(names, inputs, strict=True))
        helper = onnx.helper
        declared = [
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape
            )
            for name, x in inputs.items()
        ]
        results = [
            helper.make_empty_tensor_value_info(name)
            for name in node.output
            if name
        ]
        opset = kwargs.get("opset_version", onnx.defs.onnx_opset_version())
        model = helper.make_model(
            helper.make_graph([node], "node", declared, results),
            opset_imports=[helper.make_opsetid("", opset)],
        )
        return cls.prepare(model, device, **kwargs).run(inputs)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        """Arrays lie in the host's memory, also with target="cuda"."""
        return device.partition(":")[0] == "CPU"
