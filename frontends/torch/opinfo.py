"""Runs PyTorch's own OpInfo samples through the backend, with fallback off.

The samples of an entry share one graph. Its exit status is 1 if an entry is
wrong, or fails in any other way than by a refusal.
"""

import argparse
import collections
import copy
import dataclasses
import enum
import gc
import itertools
import random
import re
import sys
import types
import unittest
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils import _pytree as pytree

import polyloom

RTOL, ATOL = 1e-4, 1e-5
SAMPLES = 5

# A sample's positional and keyword arguments.
Sample = tuple[tuple[Any, ...], dict[str, Any]]


class Verdict(enum.Enum):
    MATCHED = "match eager"
    REFUSED = "are refused by name"
    UNTRACED = "never reach the backend"
    FAILED = "fail with another error"
    WRONG = "are wrong"


@dataclasses.dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    samples: int
    detail: str = ""

    def refused_operators(self) -> set[str]:
        return set(
            re.findall(r"^  (?:\S+ \(.*?\): )?([\w.]+): ", self.detail, re.M)
        )


def entries() -> dict[str, Any]:
    """Those that take float32 on the CPU, by name."""
    # PyTorch's test code imports this only for a base class.
    stand_in: Any = types.ModuleType("expecttest")
    stand_in.TestCase = unittest.TestCase
    sys.modules.setdefault("expecttest", stand_in)
    from torch.testing._internal.common_methods_invocations import op_db

    everything: list[Any] = op_db
    return {
        entry.full_name: entry
        for entry in everything
        if torch.float32 in entry.supported_dtypes("cpu")
    }


def _draw(entry: Any, count: int, seed: int) -> list[Sample]:
    samples = [
        ((x.input, *x.args), x.kwargs)
        for x in itertools.islice(
            entry.sample_inputs("cpu", torch.float32), 1000
        )
    ]
    return random.Random(seed).sample(samples, min(count, len(samples)))


def _tensors(tree: Any) -> list[torch.Tensor]:
    return [x for x in pytree.tree_leaves(tree) if isinstance(x, torch.Tensor)]


def _copies(samples: Sequence[Sample]) -> list[torch.Tensor]:
    """Of all tensors, with their strides and the rest of their storage."""
    return [copy.deepcopy(x.detach()) for x in _tensors(samples)]


def _as_function(
    entry: Any, samples: Sequence[Sample]
) -> Callable[..., list[torch.Tensor]]:
    def function(*tensors: torch.Tensor) -> list[torch.Tensor]:
        given = iter(tensors)
        calls = pytree.tree_map_only(
            torch.Tensor, lambda _: next(given), samples
        )
        return _tensors([entry(*args, **kwargs) for args, kwargs in calls])

    return function


def _compile(
    function: Callable[..., Any], inputs: list[torch.Tensor], results: int
) -> Any:
    """As torch.compile does, but without the cost of reading bytecode."""
    graph = fx.Graph()
    arguments = tuple(graph.placeholder(f"x{i}") for i in range(len(inputs)))
    call: Any = fx.Proxy(graph.call_function(function, arguments))
    graph.output([call[i].node for i in range(results)])
    module = fx.GraphModule(torch.nn.Module(), graph)
    mode = torch._subclasses.FakeTensorMode(shape_env=ShapeEnv())
    examples = [mode.from_tensor(x, static_shapes=True) for x in inputs]
    with torch._guards.tracing(torch._guards.TracingContext(mode)):
        backend: Any = torch._dynamo.lookup_backend("polyloom")
        return backend(module, examples, options={"fallback": False})


def _run(function: Any, inputs: list[torch.Tensor]) -> list[torch.Tensor]:
    """The inputs count as results, since some operators change them."""
    return [*function(*inputs), *inputs]


def _is_as_accurate(ours: Any, theirs: Any, exact: Any) -> bool:
    """Where terms cancel, the order of a sum shows in eager's result too."""
    off = ~torch.isclose(ours, theirs, RTOL, ATOL, equal_nan=True)
    rounding = (theirs - exact).nan_to_num(0, 0, 0).abs().max()
    return bool(((ours - exact)[off].abs() <= 4 * rounding).all())


def _difference(
    entry: Any,
    actual: list[torch.Tensor],
    expected: list[torch.Tensor],
    in_float64: Callable[[], list[torch.Tensor]],
) -> str | None:
    for i, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
            return f"result {i} is a {ours.dtype} of {ours.shape}"
        if "empty" in entry.name.split("_"):  # The values are undefined.
            continue
        limits = (RTOL, ATOL) if ours.is_floating_point() else (0, 0)
        try:
            torch.testing.assert_close(
                ours, theirs, rtol=limits[0], atol=limits[1], equal_nan=True
            )
        except AssertionError as error:
            if ours.dtype != torch.float32 or not _is_as_accurate(
                ours, theirs, in_float64()[i]
            ):
                return f"result {i}: {error}"
    return None


def _is_ours(error: BaseException) -> bool:
    """Whether it arose after PyTorch had handed over a graph."""
    trace = error.__traceback__
    while trace is not None:
        name = trace.tb_frame.f_globals["__name__"]
        if name.startswith("polyloom.") and name != "polyloom._backend":
            return True
        trace = trace.tb_next
    return isinstance(error, polyloom.Error)


@torch.no_grad()
def check(entry: Any, count: int = SAMPLES, seed: int = 0) -> Outcome:
    samples = _draw(entry, count, seed)
    function = _as_function(entry, samples)

    def outcome(verdict: Verdict, detail: object = "") -> Outcome:
        return Outcome(verdict, len(samples), str(detail))

    def in_float64() -> list[torch.Tensor]:
        wide = [
            x.double() if x.dtype == torch.float32 else x
            for x in _copies(samples)
        ]
        return _run(function, wide)

    try:
        inputs = _copies(samples)
        expected = _run(function, inputs)
        if len(expected) == len(inputs):
            return outcome(Verdict.UNTRACED, "no result is a tensor")
        inputs = _copies(samples)
        compiled = _compile(function, inputs, len(expected) - len(inputs))
    except polyloom.UnsupportedError as error:
        return outcome(Verdict.REFUSED, error)
    except Exception as error:
        verdict = Verdict.FAILED if _is_ours(error) else Verdict.UNTRACED
        return outcome(verdict, repr(error))
    try:
        actual = _run(compiled, inputs)
    except Exception as error:
        return outcome(Verdict.FAILED, repr(error))
    if difference := _difference(entry, actual, expected, in_float64):
        return outcome(Verdict.WRONG, difference)
    return outcome(Verdict.MATCHED)


def summary(outcomes: dict[str, Outcome]) -> str:
    lines = [f"Of {len(outcomes)} entries:"]
    for verdict in Verdict:
        found = {n: x for n, x in outcomes.items() if x.verdict is verdict}
        samples = sum(x.samples for x in found.values())
        lines.append(f"{len(found):5} {verdict.value} ({samples} samples)")
        if verdict not in (Verdict.MATCHED, Verdict.REFUSED) and found:
            lines.append(f"      {' '.join(found)}")
    refused = collections.Counter(
        name
        for outcome in outcomes.values()
        if outcome.verdict is Verdict.REFUSED
        for name in sorted(outcome.refused_operators())
    )
    lines.append("Refused operators, and in how many entries:")
    lines += [f"{count:5} {name}" for name, count in refused.most_common()]
    return "\n".join(lines)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="entries; by default all")
    parser.add_argument(
        "--samples", type=int, default=SAMPLES, help="the most of one entry"
    )
    parser.add_argument("--seed", type=int, default=0, help="picks the samples")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    known = entries()
    gc.freeze()  # Or each collection walks through all of PyTorch.
    if unknown := set(arguments.names) - known.keys():
        parser.error(f"there are no entries {sorted(unknown)}")
    outcomes = {}
    bad = (Verdict.FAILED, Verdict.WRONG)
    for name in arguments.names or known:
        outcome = check(known[name], arguments.samples, arguments.seed)
        outcomes[name] = outcome
        shown = outcome.verdict in bad or arguments.names
        detail = outcome.detail if shown else ""
        print(name, outcome.verdict.name.lower(), detail, flush=True)
    print(summary(outcomes))
    return any(outcome.verdict in bad for outcome in outcomes.values())


if __name__ == "__main__":
    sys.exit(main())
