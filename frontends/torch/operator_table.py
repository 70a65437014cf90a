"""Rewrites the generated part of docs/operators.md from the registry."""

import collections
import importlib
import os
import subprocess
import textwrap
from pathlib import Path
from typing import Any

import torch

from tools import runfiles

PAGE = "docs/operators.md"
_MARK = "<!-- The rest is generated. -->\n"


def registry() -> dict[str, str]:
    """What print_registry says of each name."""
    printer = runfiles.path("frontends/torch/aten/print_registry")
    lines = subprocess.check_output(printer, text=True).splitlines()
    return dict(line.split("\t") for line in lines)


def overload(name: str) -> Any:
    if not name.startswith("torch.ops."):
        name = f"torch.ops.aten.{name}"
    importlib.import_module("torch.ao.quantization.fx._decomposed")  # PT2E's.
    _, _, library, packet, *suffix = name.split(".")
    if library == "transformers":
        importlib.import_module("transformers.integrations.moe")
    overloads = getattr(getattr(torch.ops, library), packet)
    return getattr(overloads, "".join(suffix) or "default")


def _known() -> set[str]:
    """All of PyTorch's names. The registry derives more than exist."""
    return {
        name.removeprefix("aten::")
        for name in torch._C._dispatch_get_all_op_names()
        if name.startswith("aten::")
    }


def core_aten() -> set[str]:
    return {name for name in _known() if torch.Tag.core in overload(name).tags}


def _table(names: set[str]) -> list[str]:
    packets = collections.defaultdict(list)
    for name in sorted(names):
        packet, _, suffix = name.partition(".")
        packets[packet].append(suffix or "default")
    rows = ["| Operator | Overloads | Other forms |", "|---|---|---|"]
    forms = {
        packet: [f"__i{packet[2:]}", f"{packet}_", f"{packet}_copy"]
        for packet in packets
    }
    forms["index"] = []  # index_copy is an operator of its own.
    secondary = {form for some in forms.values() for form in some}
    for packet in sorted(packets.keys() - secondary, key=_alphabetical):
        others = ", ".join(f"`{x}`" for x in forms[packet] if x in packets)
        rows.append(f"| `{packet}` | {', '.join(packets[packet])} | {others} |")
    return rows


def _alphabetical(name: str) -> tuple[str, str]:
    return name.lstrip("_").lower(), name


def updated(page: str) -> str:
    supported, core = registry().keys() & _known(), core_aten()
    missing = ", ".join(f"`{name}`" for name in sorted(core - supported))
    counts = (
        f"The registry has {len(supported)} overloads. Among them are "
        f"{len(core & supported)} of the {len(core)} that PyTorch tags as Core "
        f"ATen; it lacks {missing}."
    )
    lines = ["", textwrap.fill(counts, 110), "", *_table(supported), ""]
    return page[: page.index(_MARK)] + _MARK + "\n".join(lines)


if __name__ == "__main__":
    path = Path(os.environ["BUILD_WORKSPACE_DIRECTORY"], PAGE)
    path.write_text(updated(path.read_text()))
