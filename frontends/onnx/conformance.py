"""Runs the node cases of the installed onnx package.

A case passes, is refused with a message that names one of its operators, or is
wrong. One whose expected values were drawn at random counts apart, since only
its types and shapes can be checked. The exit status is 1 if any is wrong.
"""

import argparse
import collections
import re
import sys
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test import loader, runner
from onnx.backend.test.case.test_case import TestCase

import polyloom
import polyloom.onnx

Verdict = Literal["passed", "refused", "random", "wrong"]


def _arrays(values: Sequence[Any]) -> list[Any]:
    return [
        numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else x
        for x in values
    ]


def _ops(graph: onnx.GraphProto) -> Iterator[str]:
    for node in graph.node:
        yield node.op_type
        for attribute in node.attribute:
            yield from _ops(attribute.g)


def _is_random(graph: onnx.GraphProto) -> bool:
    return any(op.startswith(("Random", "Bernoulli")) for op in _ops(graph))


def _types(arrays: Sequence[Any]) -> list[Any]:
    return [(x.dtype, x.shape) for x in arrays]


def cases() -> list[TestCase]:
    with np.errstate(all="ignore"):  # They are built here, overflows and all.
        found = loader.load_model_tests(kind="node")
    return sorted(found, key=lambda case: case.name)


def judge(case: TestCase, **options: Any) -> tuple[Verdict, str]:
    """Compares as the suite does, with its own tolerances."""
    assert case.model
    assert case.data_sets
    ((inputs, expected),) = case.data_sets
    prepared = polyloom.onnx.Backend.prepare(case.model, **options)
    wanted = _arrays(expected)
    try:
        results = prepared.run(_arrays(inputs))
        if _is_random(case.model.graph):
            assert _types(results) == _types(wanted), "types or shapes differ"
            return "random", ""
        runner.Runner.assert_similar_outputs(
            wanted, results, case.rtol, case.atol
        )
    except polyloom.UnsupportedError as error:
        is_clear = any(f"{op} '" in str(error) for op in _ops(case.model.graph))
        return "refused" if is_clear else "wrong", str(error)
    except (polyloom.Error, AssertionError) as error:
        return "wrong", str(error)
    return "passed", ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="of names")
    parser.add_argument("-O0", dest="optimize", action="store_false")
    parser.add_argument("--target", default="openmp")
    options = vars(parser.parse_args())
    pattern = options.pop("pattern")
    counts: collections.Counter[Verdict] = collections.Counter()
    for case in cases():
        if not re.search(pattern, case.name):
            continue
        verdict, reason = judge(case, **options)
        counts[verdict] += 1
        print(verdict, case.name, *reason.split(), flush=True)
    print(
        f"{counts['passed']} of {counts.total()} cases passed, "
        f"{counts['refused']} were refused, {counts['random']} were random, "
        f"{counts['wrong']} were wrong"
    )
    return int(counts["wrong"] > 0)


if __name__ == "__main__":
    sys.exit(main())
