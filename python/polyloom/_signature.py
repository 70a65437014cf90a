"""From a caller's arguments to a library's inputs, and back from outputs."""

import dataclasses
import json
from collections.abc import Sequence
from typing import Any, Self

from polyloom import _arrays, _core, _structure

# Of the JSON, which saved libraries hold.
_VERSION = 1


@dataclasses.dataclass
class SharedMemory:
    """Inputs that overlap, which the library takes as the one array around all.

    That array stands in the place of the first member.
    """

    members: list[int]  # Positions among the inputs, by their addresses.
    layout: list[Any]
    size: int

    @staticmethod
    def layout_of(arrays: Sequence[Any]) -> list[Any]:
        """Offsets, types, shapes and strides."""
        start = _arrays.family(arrays[0]).buffer(arrays[0])[0]
        layout = []
        for array in arrays:
            family = _arrays.family(array)
            address, dtype, shape = family.buffer(array)
            strides = family.byte_strides(array)
            layout.append([address - start, dtype, [*shape], [*strides]])
        return layout

    def cover(self, leaves: list[Any]) -> Any:
        arrays = [leaves[member] for member in self.members]
        if self.layout_of(arrays) != self.layout:
            raise _core.Error(
                f"the inputs {sorted(self.members)} must overlap just as their "
                "examples did, since the model writes to them"
            )
        return _arrays.family(arrays[0]).flat_view(arrays[0], self.size)


def strides_of(value: Any) -> list[int] | None:
    """In bytes; None for what is contiguous, or no array."""
    family = _arrays.family_of(value)
    if family is None or 0 in value.shape:
        return None
    strides, step = family.byte_strides(value), value.itemsize
    for size, stride in zip(value.shape[::-1], strides[::-1], strict=True):
        if size > 1 and stride != step:
            return list(strides)
        step *= size
    return None


@dataclasses.dataclass
class Signature:
    """`inputs` is a pair of positional and keyword arguments."""

    inputs: _structure.Tree
    outputs: _structure.Tree
    shared: list[SharedMemory] = dataclasses.field(default_factory=list)
    # For some inputs, by position, the only strides_of() that it takes.
    strides: dict[int, Any] = dataclasses.field(default_factory=dict)
    # If there are any, each positional argument may be given by its name.
    names: list[str] = dataclasses.field(default_factory=list)

    def __post_init__(self) -> None:
        assert isinstance(self.inputs, _structure.Branch)
        self._args, self._kwargs = self.inputs.children
        self._flat_count = None
        match self._args, self._kwargs:
            case _structure.Branch(children=args), _structure.Branch(keys=[]):
                if all(isinstance(arg, _structure.Leaf) for arg in args):
                    self._flat_count = len(args)

    @classmethod
    def flat(cls, inputs: int | list[str], outputs: int) -> Self:
        """A number of arrays or their names, and one result or a tuple."""
        names = [] if isinstance(inputs, int) else inputs
        count = inputs if isinstance(inputs, int) else len(inputs)

        def leaves(count: int) -> _structure.Tree:
            return _structure.Branch("tuple", [_structure.Leaf()] * count)

        kwargs = _structure.Branch("dict", [])
        return cls(
            _structure.Branch("tuple", [leaves(count), kwargs]),
            _structure.Leaf() if outputs == 1 else leaves(outputs),
            names=names,
        )

    def flatten(
        self, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> Sequence[Any]:
        is_plain = not (kwargs or self.shared or self.strides)
        if len(args) == self._flat_count and is_plain:
            return args
        leaves: list[Any] = []
        if self.names and len(args) == self._flat_count and not kwargs:
            leaves += args
        elif self.names:
            rest = self.names[len(args) :]
            if not rest or set(rest) != set(kwargs):
                raise TypeError(f"the model takes the inputs {self.names}")
            leaves += [*args, *(kwargs[name] for name in rest)]
        else:
            self._args.flatten(args, "args", leaves)
            self._kwargs.flatten(kwargs, "kwargs", leaves)
        for i, strides in self.strides.items():
            if strides_of(leaves[i]) != strides:
                raise _core.Error(
                    f"input {i} must have the strides of its example, since "
                    "they may decide which tensors of the model share memory"
                )
        covered = set()
        for memory in self.shared:
            leaves[memory.members[0]] = memory.cover(leaves)
            covered.update(memory.members[1:])
        return [leaf for i, leaf in enumerate(leaves) if i not in covered]

    def to_json(self) -> str:
        positions = range(max(self.strides, default=-1) + 1)
        document = {
            "version": _VERSION,
            "inputs": _structure.to_json(self.inputs),
            "outputs": _structure.to_json(self.outputs),
            "shared": [vars(memory) for memory in self.shared],
            "strides": [self.strides.get(i) for i in positions],
            "any_strides": [i for i in positions if i not in self.strides],
            "names": self.names,
        }
        return json.dumps(document, default=repr)

    @classmethod
    def from_json(cls, text: str) -> Self:
        document = json.loads(text)
        if document.get("version", 1) > _VERSION:
            raise _core.Error(
                f"its signature has format version {document['version']}, but "
                f"this Polyloom reads only up to version {_VERSION}"
            )
        return cls(
            _structure.from_json(document["inputs"]),
            _structure.from_json(document["outputs"]),
            [SharedMemory(**memory) for memory in document["shared"]],
            {
                i: strides
                for i, strides in enumerate(document["strides"])
                if i not in document.get("any_strides", ())
            },
            document["names"],
        )
