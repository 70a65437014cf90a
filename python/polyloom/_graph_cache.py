"""Lets AOTAutograd's cache find an inference graph before it is traced again.

That cache keeps the guards, and the handling of aliases and writes. Of ours it
keeps an outline: the calls that PyTorch makes, and links to the libraries.
"""

import contextlib
import contextvars
import dataclasses
import operator
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import fx
from torch._functorch import config as functorch_config
from torch._functorch._aot_autograd import autograd_cache
from torch._inductor.output_code import OutputCode

from polyloom import _aliasing, _core, _origin
from polyloom._options import Options
from polyloom._segment import Link

Function = Callable[..., Any]
# Takes a graph from the cache and what was stored with it. Gives a boxed call.
Revive = Callable[[Function, Any], Function]

_lookup = contextvars.ContextVar[tuple[Options, Revive]]("lookup")


@contextlib.contextmanager
def consulted(
    module: fx.GraphModule,
    examples: Sequence[Any],
    options: Options,
    revive: Revive,
    *facts: Any,
) -> Iterator[None]:
    """A context for AOTAutograd. `facts` are what else the code depends on."""
    tag = torch.compiler.config.cache_key_tag
    # A library's messages name the user's lines.
    lines = [node.meta.get("stack_trace") for node in module.graph.nodes]
    key = options.target == "openmp" and _core.cache_key(
        _origin.of_facts(tag, lines, facts), options.to_core()
    )
    if not key or not _is_known_by_its_code(module, examples):
        yield
        return
    token = _lookup.set((options, revive))
    try:
        with (
            torch.compiler.config.patch(cache_key_tag=key),  # type: ignore[attr-defined]
            functorch_config.patch(
                force_autograd_cache=True, bundled_autograd_cache=True
            ),
        ):
            yield
    finally:
        _lookup.reset(token)


def _is_known_by_its_code(
    module: fx.GraphModule, examples: Sequence[Any]
) -> bool:
    """The key has only the names of constants, and of the user's operators and
    classes. A backward pass is compiled later, outside of the context."""
    tensors = [x for x in examples if isinstance(x, torch.Tensor)]
    kinds = torch._ops.OpOverload, torch._ops.OpOverloadPacket
    return (
        len(_aliasing.plain_tensors(tensors)) == len(tensors)
        and not (
            torch.is_grad_enabled() and any(x.requires_grad for x in tensors)
        )
        and not any(
            node.op in ("get_attr", "call_module")
            or (isinstance(node.target, kinds) and not _is_aten(node.target))
            for node in module.graph.nodes
        )
    )


def _is_aten(operator_: Any) -> bool:
    return str(operator_).startswith("aten.")


def entry(
    call: Function, graph: fx.Graph | None = None, extra: Any = None
) -> Function:
    """For a boxed `call`. With the `graph` that it runs, it can be stored."""
    return _Entry(call, graph, extra) if _lookup.get(None) else call


class _Entry(OutputCode):
    def __init__(
        self, function: Function, graph: fx.Graph | None, extra: Any
    ) -> None:
        self._function, self._graph, self._extra = function, graph, extra
        self._boxed_call = True

    def __call__(self, inputs: Sequence[Any]) -> Any:
        return self._function(inputs)

    def prepare_for_serialization(self) -> None:
        """It is called on a copy."""
        if self._graph is None or self._graph.find_nodes(op="get_attr"):
            raise autograd_cache.BypassAOTAutogradCache("it has no outline")
        self._outline = _outline_of(self._graph)
        del self._function, self._graph

    def post_compile(self, *_: Any, **__: Any) -> None:
        options, revive = _lookup.get()
        module = _graph_of(self._outline, options)
        self._function = revive(module.forward, self._extra)


@dataclasses.dataclass(frozen=True)
class _Use:
    position: int


@dataclasses.dataclass(frozen=True)
class _Operator:
    name: str


def _outline_of(graph: fx.Graph) -> list[Any]:
    uses: dict[fx.Node, Any] = {
        node: _Use(i) for i, node in enumerate(graph.nodes)
    }
    outline = []
    for node in graph.nodes:
        target = getattr(node.target, "link", node.target)
        if isinstance(target, torch._ops.OpOverload):
            target = _Operator(str(target))
        operands: Any = node.args, node.kwargs
        outline.append(
            (node.op, target, fx.map_arg(operands, uses.__getitem__))
        )
    return outline


def _graph_of(outline: list[Any], options: Options) -> fx.GraphModule:
    graph = fx.Graph()
    nodes: list[fx.Node] = []
    for op, target, operands in outline:
        if isinstance(target, _Operator):
            target = operator.attrgetter(target.name)(torch.ops)
        elif isinstance(target, Link):
            library = options.find(target.origin)
            if library is None:
                _forget(target.origin)
                raise autograd_cache.FXGraphCacheMiss
            target = target.to(library)
        args, kwargs = fx.node.map_aggregate(
            operands, lambda x: nodes[x.position] if isinstance(x, _Use) else x
        )
        nodes.append(graph.create_node(op, target, args, kwargs))
    return fx.GraphModule({}, graph)


def _forget(origin: str) -> None:
    """An entry whose library is gone would hide the one that replaces it."""
    for path in Path(autograd_cache.AOTAutogradCache._get_tmp_dir()).glob(
        "*/*"
    ):
        with contextlib.suppress(OSError):
            if origin.encode() in path.read_bytes():
                path.unlink()
