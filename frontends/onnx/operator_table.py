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
    """The fields of its newest Lowering, and `since` of its oldest."""

    since: int
    inputs: list[str]
    limits: str

    @property
    def is_standard(self) -> bool:
        """Whether ONNX defines it, and not only ONNX Runtime."""
        return self.since > 0


def registry() -> tuple[int, dict[str, Operator]]:
    """Returns the newest opset, and the operators by name."""
    printer = runfiles.path("frontends/onnx/lowering/print_registry")
    newest, *lines = subprocess.check_output(printer, text=True).splitlines()
    operators: dict[str, Operator] = {}
    for name, since, inputs, limits in (x.split("\t") for x in lines):
        operator = operators.setdefault(name, Operator(int(since), [], ""))
        operator.inputs = inputs.split()
        operator.limits = "; ".join(filter(None, [operator.limits, limits]))
    return int(newest), operators


def _row(name: str, operator: Operator) -> str:
    known = [f"`{x.rstrip('!?*')}`" for x in operator.inputs if "!" in x]
    cells = f"`{name}`", operator.since, ", ".join(known), operator.limits
    return f"| {' | '.join(map(str, cells))} |"


def _runtime_row(name: str, operator: Operator) -> str:
    inputs = [f"`{x[:-1]}`" for x in operator.inputs if x.endswith("-")]
    return f"| `{name}` | {', '.join(inputs)} | {operator.limits} |"


def updated(page: str) -> str:
    newest, known = registry()
    operators = {name: x for name, x in known.items() if x.is_standard}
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
        f"It also has these {len(known) - len(operators)} operators of "
        "ONNX Runtime's.",
        "",
        "| Operator | Refused inputs | Also refused |",
        "|---|---|---|",
        *(
            _runtime_row(name, x)
            for name, x in known.items()
            if not x.is_standard
        ),
        "",
    ]
    return page[: page.index(_MARK)] + _MARK + "\n".join(lines)


if __name__ == "__main__":
    path = Path(os.environ["BUILD_WORKSPACE_DIRECTORY"], PAGE)
    path.write_text(updated(path.read_text()))
