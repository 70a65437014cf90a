"""The nesting of a model's inputs or outputs, in a form that can be saved.

Tuples, lists and dicts need no PyTorch. Other classes are those registered with
torch.utils._pytree; where one is missing, a dict or a tuple stands in for it.
"""

import collections
import contextlib
import dataclasses
import functools
import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from polyloom import _arrays, _core


@dataclasses.dataclass
class Leaf:
    """One of the library's inputs or outputs."""

    is_number: bool = False

    def flatten(self, value: Any, path: str, leaves: list[Any]) -> None:
        leaves.append(value)

    def build(self, leaves: Iterator[Any]) -> Any:
        return next(leaves).item() if self.is_number else next(leaves)


@dataclasses.dataclass
class Constant:
    """A value that was fixed by tracing."""

    value: Any

    def flatten(self, value: Any, path: str, leaves: list[Any]) -> None:
        # repr() tells 1 from True, 0.0 from -0.0, and NaN from all but NaN.
        if repr(value) != repr(self.value):
            raise _core.Error(
                f"{path} is {value!r}, but the program was compiled for "
                f"{self.value!r}"
            )

    def build(self, leaves: Iterator[Any]) -> Any:
        return self.value


@dataclasses.dataclass
class Branch:
    """A container. `kind` is tuple, list, dict or namedtuple."""

    kind: str
    children: list["Tree"]
    keys: list[Any] = dataclasses.field(default_factory=list)
    # Of a namedtuple, its module and class. Of a registered class, which `kind`
    # only stands in for, PyTorch's description.
    origin: str = ""

    def flatten(self, value: Any, path: str, leaves: list[Any]) -> None:
        keys = self.keys if self.kind == "dict" else range(len(self.children))
        parts = self._split(value, path)
        for key, child, part in zip(keys, self.children, parts, strict=True):
            child.flatten(part, f"{path}[{key!r}]", leaves)

    def build(self, leaves: Iterator[Any]) -> Any:
        return self._join([child.build(leaves) for child in self.children])

    def _split(self, value: Any, path: str) -> Sequence[Any]:
        if self._level is not None and type(value) is self._level.type:
            try:
                return list(self._level.flatten_up_to(value))
            except ValueError as error:
                raise TypeError(f"{path}: {error}") from None
        if self.kind == "dict":
            if isinstance(value, Mapping) and set(value) == set(self.keys):
                return [value[key] for key in self.keys]
            wanted = f"the keys {self.keys}"
        else:
            count = len(self.children)
            if isinstance(value, tuple | list) and len(value) == count:
                return value
            wanted = f"a length of {count}"
        raise TypeError(f"{path} must have {wanted}, but {_outline(value)}")

    @functools.cached_property
    def _level(self) -> Any:
        """PyTorch's TreeSpec of this container alone, if it is registered."""
        pytree = sys.modules.get("torch.utils._pytree")
        if pytree and self.origin and self.kind != "namedtuple":
            with contextlib.suppress(NotImplementedError):
                return pytree.treespec_loads(self.origin)
        return None

    @functools.cached_property
    def _join(self) -> Callable[[list[Any]], Any]:
        if self._level is not None:
            return lambda parts: self._level.unflatten(parts)
        if self.kind == "dict":
            return lambda parts: dict(zip(self.keys, parts, strict=True))
        if self.kind == "namedtuple":
            module, _, name = self.origin.rpartition(".")
            named: Any = getattr(sys.modules.get(module), name, None)
            if getattr(named, "_fields", None) != tuple(self.keys):
                make: Any = collections.namedtuple
                named = make(name, self.keys, rename=True)
            return lambda parts: named(*parts)
        return list if self.kind == "list" else tuple


Tree = Leaf | Constant | Branch


def _outline(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"has the keys {list(value)}"
    if isinstance(value, tuple | list):
        return f"has a length of {len(value)}"
    return f"is a {type(value).__name__}"


def to_json(tree: Tree) -> dict[str, Any]:
    if isinstance(tree, Branch):
        return {
            "kind": tree.kind,
            "children": [to_json(child) for child in tree.children],
            "keys": tree.keys,
            "origin": tree.origin,
        }
    return vars(tree)


def from_json(node: dict[str, Any]) -> Tree:
    if "kind" not in node:
        return Constant(**node) if "value" in node else Leaf(**node)
    children = [from_json(child) for child in node["children"]]
    keys = [tuple(key) if type(key) is list else key for key in node["keys"]]
    return Branch(node["kind"], children, keys, node["origin"])


_BUILT_IN = {f"builtins.{kind}": kind for kind in ("tuple", "list", "dict")}
_STORED_LEAF: dict[str, Any] = {
    "type": None,
    "context": None,
    "children_spec": [],
}


def _stand_in(context: Any, children: list[Tree], origin: str) -> Branch:
    """For a registered class. A dataclass has two lists of fields."""
    if context and isinstance(context, list) and isinstance(context[0], list):
        context = context[0]
    if isinstance(context, list) and len(context) == len(children):
        return Branch("dict", children, context, origin)
    return Branch("tuple", children, origin=origin)


def of_stored_spec(spec: dict[str, Any], leaves: Iterator[Tree]) -> Tree:
    """From a TreeSpec in a .pt2 file."""
    if spec["type"] is None:
        return next(leaves)
    children = [of_stored_spec(x, leaves) for x in spec["children_spec"]]
    context = None
    with contextlib.suppress(TypeError, ValueError):  # A class's own format.
        context = json.loads(spec["context"])
    if kind := _BUILT_IN.get(spec["type"]):
        return Branch(kind, children, context or [])
    # PyTorch would import the modules that these name.
    if spec["type"] == "collections.defaultdict":
        return Branch("dict", children, spec["context"]["dict_context"])
    if "__enum__" in repr(context):
        return Branch("tuple", children)
    level = spec | {"children_spec": [_STORED_LEAF] * len(children)}
    return _stand_in(context, children, json.dumps([1, level]))


def of_spec(spec: Any, leaves: Iterator[Tree]) -> Tree:
    """From a TreeSpec."""
    from torch.utils import _pytree as pytree

    if spec.is_leaf():
        return next(leaves)
    children = [of_spec(child, leaves) for child in spec.children()]
    if spec.type in (tuple, list, dict):
        return Branch(spec.type.__name__, children, list(spec.context or []))
    level = pytree.TreeSpec(
        spec.type, spec.context, [pytree.tree_structure(0)] * len(children)
    )
    if spec.type is collections.namedtuple:
        named = spec.context
        origin = f"{named.__module__}.{named.__name__}"
        branch = Branch("namedtuple", children, list(named._fields), origin)
    else:
        branch = _stand_in(spec.context, children, "")
        with contextlib.suppress(NotImplementedError, TypeError):
            branch.origin = pytree.treespec_dumps(level)
    branch._level = level  # The class need not be one that a name finds.
    return branch


def of_value(example: Any) -> Tree:
    """The tree in which the arrays of `example` are leaves."""
    from torch.utils import _pytree as pytree

    values, spec = pytree.tree_flatten(example)
    leaves = [Leaf() if _arrays.family_of(x) else Constant(x) for x in values]
    return of_spec(spec, iter(leaves))
