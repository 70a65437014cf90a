"""Runs the node cases of the installed onnx package.

A case passes, is refused with a message that names one of its operators, or is
wrong. The exit status is 1 if any is wrong.
"""

import argparse
import collections
import dataclasses
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import onnx
from onnx import numpy_helper
from onnx.backend.test import loader, runner

import polyloom
import polyloom.onnx

Verdict = Literal["passed", "refused", "wrong"]


@dataclasses.dataclass(frozen=True)
class Case:
    name: str
    folder: Path
    rtol: float
    atol: float

    def model(self) -> onnx.ModelProto:
        return onnx.load(self.folder / "model.onnx")

    def values(self, kind: Literal["input", "output"]) -> list[Any]:
        """None for what is no tensor."""
        declared = getattr(self.model().graph, kind)
        return [
            numpy_helper.to_array(
                onnx.load_tensor(self.folder / f"test_data_set_0/{kind}_{i}.pb")
            )
            if value.type.HasField("tensor_type")
            else None
            for i, value in enumerate(declared)
        ]

    def assert_is_met_by(self, outputs: Sequence[Any]) -> None:
        """With the suite's own comparison and tolerances."""
        expected = self.values("output")
        assert [x.dtype for x in outputs] == [x.dtype for x in expected]
        runner.Runner.assert_similar_outputs(
            _comparable(expected), _comparable(outputs), self.rtol, self.atol
        )

    def is_named_in(self, message: str) -> bool:
        return any(f"{op} '" in message for op in _ops(self.model().graph))


def _comparable(arrays: Sequence[Any]) -> list[Any]:
    """NumPy 1 cannot compare bfloat16 within a tolerance."""
    return [
        x.astype("float32") if x.dtype.name == "bfloat16" else x for x in arrays
    ]


def _ops(graph: onnx.GraphProto) -> Iterator[str]:
    for node in graph.node:
        yield node.op_type
        for attribute in node.attribute:
            yield from _ops(attribute.g)


def cases() -> list[Case]:
    found = [
        Case(x.name, Path(x.model_dir or ""), x.rtol, x.atol)
        for x in loader.load_model_tests(kind="node")
    ]
    return sorted(found, key=lambda case: case.name)


def judge(case: Case, **options: Any) -> tuple[Verdict, str]:
    prepared = polyloom.onnx.Backend.prepare(case.model(), **options)
    try:
        outputs = prepared.run(case.values("input"))
    except polyloom.UnsupportedError as error:
        is_clear = case.is_named_in(str(error))
        return "refused" if is_clear else "wrong", str(error)
    except polyloom.Error as error:
        return "wrong", str(error)
    try:
        case.assert_is_met_by(outputs)
    except AssertionError as error:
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
        f"{counts['refused']} were refused, {counts['wrong']} were wrong"
    )
    return int(counts["wrong"] > 0)


if __name__ == "__main__":
    sys.exit(main())
