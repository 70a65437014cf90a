"""Rewrites the generated part of docs/onnx.md from the registry."""

import dataclasses
import os
import subprocess
import textwrap
from pathlib import Path

import onnx

from tools import runfiles

PAGE = "docs/onnx.md"
_MARK = "<!-- The rest is generated. -->\n"


@dataclasses.dataclass
class Operator:
    """The fields of Lowering, in lowering/registry.h."""

    since: int
    inputs: list[str]
    limits: str


def registry() -> tuple[int, dict[str, Operator]]:
    """Returns the newest opset, and the operators by name."""
    printer = runfiles.path("frontends/onnx/lowering/print_registry")
    newest, *lines = subprocess.check_output(printer, text=True).splitlines()
    return int(newest), {
        name: Operator(int(since), inputs.split(), limits)
        for name, since, inputs, limits in (x.split("\t") for x in lines)
    }


def _row(name: str, operator: Operator) -> str:
    known = [f"`{x.rstrip('!?*')}`" for x in operator.inputs if "!" in x]
    cells = f"`{name}`", operator.since, ", ".join(known), operator.limits
    return f"| {' | '.join(map(str, cells))} |"


def updated(page: str) -> str:
    newest, operators = registry()
    standard = {x.name for x in onnx.defs.get_all_schemas() if not x.domain}
    missing = ", ".join(f"`{x}`" for x in sorted(standard - operators.keys()))
    counts = (
        f"Polyloom has {len(operators)} of the {len(standard)} operators of "
        f"ONNX's own domain, up to opset {newest}. It lacks {missing}."
    )
    lines = [
        "",
        textwrap.fill(counts, 110),
        "",
        "| Operator | From opset | Must be known when compiling | Refused |",
        "|---|--:|---|---|",
        *(_row(name, operator) for name, operator in operators.items()),
        "",
    ]
    return page[: page.index(_MARK)] + _MARK + "\n".join(lines)


if __name__ == "__main__":
    path = Path(os.environ["BUILD_WORKSPACE_DIRECTORY"], PAGE)
    path.write_text(updated(path.read_text()))
