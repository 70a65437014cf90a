"""Tells whether a trace of TorchScript holds for other sizes than its own.

torch.jit.trace follows a size through arithmetic into an operator. It loses one
that Python looks at, as in a branch, a loop or len(), and keeps no record of
that. But it names the lines that have run, so their source can be read.
"""

import ast
import builtins
import dataclasses
import enum
import linecache
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import torch

_Function = ast.FunctionDef | ast.Lambda
_Assignment = ast.Assign | ast.AugAssign | ast.AnnAssign

_FRAME = re.compile(r"^(.+)\((\d+)\): (\S+)$", re.MULTILINE)
_BUILTINS = set(dir(builtins))
_NUMBER_MODULES = {"math", "np", "numpy"}
_QUERIES = {"dim", "ndimension", "stride", "is_contiguous", "is_floating_point"}
_SIZE_METHODS = {"size", "numel", "nelement"}
# They take the present value of a size.
_CONSTRUCTORS = {
    "tensor",
    "as_tensor",
    "asarray",
    "new_tensor",
    "item",
    "tolist",
}
_OPERATORS = (
    {*dir(torch.Tensor), *dir(torch._C._VariableFunctions)}
    | {x for x in dir(torch.nn.functional) if not x.startswith("_")}
) - _CONSTRUCTORS


@dataclasses.dataclass(frozen=True)
class Doubt:
    """A place at which a trace may have built a size in."""

    file: str
    line: int
    has_source: bool

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}"
        if self.has_source:
            return f"Python may look at a size at {place}"
        return f"its source at {place} cannot be read"


def find_doubt(source_ranges: Iterable[str]) -> Doubt | None:
    """Takes the source ranges of a graph's nodes."""
    frames = {frame for text in source_ranges for frame in _frames(text)}
    seen = {name for _, _, name in frames}
    for file in sorted({file for file, _, _ in frames}):
        try:
            tree = ast.parse("".join(linecache.getlines(file)))
        except SyntaxError:
            tree = ast.parse("")
        functions = [x for x in ast.walk(tree) if isinstance(x, _Function)]
        readable = seen | set(map(_name, functions))
        lines = {line for x, line, _ in frames if x == file}
        pending: list[_Function] = []
        for _, line, name in sorted(x for x in frames if x[0] == file):
            found = [x for x in functions if _has(x, line, name)]
            if not found and not name.endswith(("comp>", "expr>")):
                return Doubt(file, line, has_source=False)
            pending += [x for x in found if x not in pending]
        for function in pending:  # It grows by helpers that record nothing.
            if node := next(_Body(function, readable, lines).escapes(), None):
                return Doubt(file, node.lineno, has_source=True)
            called = {_callee(x) for x in ast.walk(function)}
            pending += [
                x
                for x in functions
                if _name(x) in called - seen and x not in pending
            ]
    return None


def _frames(source_range: str) -> Iterator[tuple[str, int, str]]:
    """Those of the model's own code. A scripted node has none."""
    for file, line, name in _FRAME.findall(source_range.partition('File "')[0]):
        path = Path(file).as_posix()
        if path.endswith("/torch/jit/_trace.py"):
            return
        if not re.search(r"-packages/torch/|/torch/nn/", path):
            yield file, int(line), name


def _name(function: _Function) -> str:
    return getattr(function, "name", "<lambda>")


def _has(function: _Function, line: int, name: str) -> bool:
    last = function.end_lineno or function.lineno
    return _name(function) == name and function.lineno <= line <= last


def _callee(node: ast.AST) -> str | None:
    """The last part of the name that `node` calls."""
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            return name
    return None


def _root(node: ast.expr) -> str | None:
    """The first part of a dotted name."""
    while isinstance(node, ast.Attribute):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None


def _walk_what_ran(node: ast.AST, lines: set[int]) -> Iterator[ast.AST]:
    yield node
    sides = [node.body, node.orelse] if isinstance(node, ast.If) else []
    skipped = [x for side in sides if _was_skipped(side, lines) for x in side]
    for child in ast.iter_child_nodes(node):
        if child not in skipped:
            yield from _walk_what_ran(child, lines)


def _was_skipped(block: list[ast.stmt], lines: set[int]) -> bool:
    """Whether it always calls an operator, and yet is not in the trace."""
    calls = [
        x.value
        for x in block
        if isinstance(x, _Assignment | ast.Return | ast.Expr)
    ]
    return any(
        isinstance(x, ast.Call)
        and _callee(x) in _OPERATORS - _SIZE_METHODS - _QUERIES
        and isinstance(x.func, ast.Attribute)
        and _root(x.func) not in _NUMBER_MODULES
        for x in calls
    ) and lines.isdisjoint(
        range(block[0].lineno, (block[-1].end_lineno or 0) + 1)
    )


class _Kind(enum.IntEnum):
    """What an expression holds. A sequence has the kind of its elements."""

    OTHER = 0
    MIXED = 1  # Arithmetic on a size and on something else, as in x / n.
    SIZE = 2


class _Body:
    """The uses of sizes in one function."""

    def __init__(
        self, function: _Function, readable: set[str], lines: set[int]
    ) -> None:
        self._nodes = list(_walk_what_ran(function, lines))
        self._parents = {
            child: node
            for node in self._nodes
            for child in ast.iter_child_nodes(node)
        }
        self._readable = readable | _OPERATORS | _BUILTINS
        self._locals = set()
        for node in self._nodes:
            match node:
                case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                    self._locals.add(name)
        self._kinds: dict[str, _Kind] = {}
        while self._spread_kinds():
            pass

    def escapes(self) -> Iterator[ast.expr]:
        for node in self._nodes:
            if (
                isinstance(node, ast.expr)
                and (self._hides_a_size(node) or self._loses_a_size(node))
                and not self._only_checks(node)
            ):
                yield node

    def _spread_kinds(self) -> bool:
        """Along assignments. Returns whether any variable has changed."""
        before = dict(self._kinds)
        for node in self._nodes:
            if isinstance(node, _Assignment) and node.value is not None:
                kind = self._kind(node.value)
                if isinstance(node, ast.AugAssign):
                    kind = min(kind, _Kind.MIXED)
                for x in _targets(node):
                    if isinstance(x, ast.Name) and kind > self._kinds.get(
                        x.id, 0
                    ):
                        self._kinds[x.id] = kind
        return self._kinds != before

    def _kind(self, node: ast.AST) -> _Kind:
        match node:
            case ast.Attribute(attr="shape"):
                return _Kind.SIZE
            case ast.Call() if _callee(node) in _SIZE_METHODS:
                return _Kind.SIZE
            case ast.Name(id=name, ctx=ast.Load()):
                return self._kinds.get(name, _Kind.OTHER)
            case (
                ast.Subscript(value=x)
                | ast.Starred(value=x)
                | ast.UnaryOp(operand=x)
            ):
                return self._kind(x)
            case ast.BinOp(left=left, right=right):
                varying = [
                    x for x in (left, right) if not isinstance(x, ast.Constant)
                ]
                kinds = {*map(self._kind, varying)} or {_Kind.OTHER}
                return kinds.pop() if len(kinds) == 1 else _Kind.MIXED
            case ast.Tuple() | ast.List() | ast.Slice():
                parts = map(self._kind, ast.iter_child_nodes(node))
                return max(parts, default=_Kind.OTHER)
        return _Kind.OTHER

    def _loses_a_size(self, node: ast.expr) -> bool:
        """Whether `node` is a size, and tracing may not record its use."""
        kind = self._kind(node)
        if kind is _Kind.OTHER:
            return False
        parent = self._parents[node]
        if isinstance(parent, ast.keyword):
            parent = self._parents[parent]
        is_size = kind is _Kind.SIZE  # Anything else is most likely a tensor.
        match parent:
            case ast.Assign() | ast.AugAssign() | ast.AnnAssign():
                stored = (
                    isinstance(x, ast.Attribute | ast.Subscript)
                    for x in _targets(parent)
                )
                return is_size and any(stored)
            case ast.Return() | ast.Lambda() | ast.Dict():
                return is_size
            case ast.Subscript(value=whole, slice=index) if node is index:
                is_range = isinstance(index, ast.Slice | ast.Tuple)
                return not is_range or self._kind(whole) is _Kind.SIZE
            case ast.Call(func=ast.Name(id=name)):
                return name != "len" and (is_size or name not in self._locals)
            case ast.Call(func=ast.Attribute(attr=name) as func):
                return (
                    name in _CONSTRUCTORS
                    or _root(func) in _NUMBER_MODULES
                    or (is_size and name not in _OPERATORS)
                )
            case ast.Attribute(attr=name):
                return name not in _OPERATORS
            case ast.Compare(ops=[ast.Is() | ast.IsNot()]):
                return False
            case ast.UnaryOp(op=ast.Not()):
                return True
            case ast.BinOp(left=ast.List() | ast.Tuple(), op=ast.Mult()):
                return node is parent.right
        return self._kind(parent) is _Kind.OTHER

    def _hides_a_size(self, node: ast.expr) -> bool:
        """len() of a tensor, or a call of a function that cannot be read."""
        match node:
            case ast.Call(func=ast.Name(id="len"), args=[x]):
                return self._kind(x) is not _Kind.SIZE and _root(x) != "self"
            case ast.Call(func=func, args=args) if root := _root(func):
                return (
                    root not in self._locals
                    and root != "torch"
                    and _callee(node) not in self._readable
                    and any(_root(x) in self._locals for x in args)
                    and not self._replaces_its_argument(node)
                )
        return False

    def _replaces_its_argument(self, call: ast.Call) -> bool:
        """As in x = f(x), which takes a tensor to a tensor."""
        match self._parents[call]:
            case ast.Assign(targets=[ast.Name(id=name)]):
                return name in map(_root, call.args)
        return False

    def _only_checks(self, node: ast.AST) -> bool:
        """Whether `node` can do no more than raise an exception."""
        while (parent := self._parents.get(node)) is not None:
            match parent:
                case ast.Assert() | ast.Raise():
                    return True
                case ast.If(body=[ast.Raise()]) if node is parent.test:
                    return True
                case ast.Call() if _callee(parent) in ("_assert", "print"):
                    return True
            node = parent
        return False


def _targets(node: _Assignment) -> Iterator[ast.AST]:
    """With all their parts."""
    for x in node.targets if isinstance(node, ast.Assign) else [node.target]:
        yield from ast.walk(x)
