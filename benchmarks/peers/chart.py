"""Draws the chart of the docs. Runs in the environment that has Matplotlib."""

import math
import statistics
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from benchmarks.peers import comparison as names
from benchmarks.peers.comparison import Comparison

_COLUMNS = 3
_OURS, _THEIRS, _INK, _FAINT = "#2563eb", "#c3cad5", "#1c2430", "#5b6675"
_TITLES = {
    "gpt2_6": "GPT-2, 6 layers",
    "minilm": "MiniLM-L6",
    "mobilenet_v2": "MobileNetV2",
    "resnet18": "ResNet-18",
    "resnet50": "ResNet-50",
    "vit_b_16": "ViT-B/16",
}
_STYLE = {
    "font.size": 10,
    "svg.hashsalt": "polyloom",  # The same figures give the same file.
    "text.color": _INK,
    "ytick.labelcolor": _INK,
}


def _label(seconds: float) -> str:
    if math.isinf(seconds):
        return "failed"
    return f"{1 / seconds:.{int(seconds > 0.01)}f}"


def _panel(axes: Any, row: Comparison, contenders: list[str]) -> None:
    """A bar's length is a speed, so that a slow peer does not set the scale."""
    times = [
        row.entries[name].median
        if name in row.entries and not (name in names.OWN and row.fault(name))
        else math.inf
        for name in contenders
    ]
    bars = axes.barh(
        contenders,
        [1 / time for time in times],
        height=0.72,
        color=[_OURS if name == names.OURS else _THEIRS for name in contenders],
    )
    labels = [_label(time) for time in times]
    texts = axes.bar_label(bars, labels, padding=4, fontsize=9, color=_FAINT)
    texts[0].set(color=_OURS, fontweight="bold")
    title = _TITLES.get(row.workload, row.workload)
    axes.set_title(title, loc="left", fontsize=11, fontweight="bold")
    axes.set(xticks=[], xlim=(0, 1.25 / min(*times, 1e9)))
    axes.set_ylim(len(contenders) - 0.5, -0.5)
    axes.tick_params(length=0)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    axes.spines["left"].set_color(_THEIRS)


def _caption(rows: list[Comparison], cpu: str) -> str:
    means = []
    for peer in names.PEERS:
        speedups = [s for row in rows if (s := row.speedup(peer))]
        if len(speedups) == len(rows):
            means.append(f"{statistics.geometric_mean(speedups):.2f} × {peer}")  # noqa: RUF001
    threads = f"{rows[0].threads} thread{'s' * (rows[0].threads > 1)}"
    lines = [f"float32, batch {rows[0].batch}, {threads}, {cpu}"]
    if means and not any(row.fault(names.OURS) for row in rows):
        lines.insert(0, f"Polyloom's speed, geometric mean: {', '.join(means)}")
    return "\n".join(lines)


def draw(comparisons: list[dict[str, Any]], cpu: str, path: str) -> None:
    """Writes a panel for each model, in the format of the path's suffix."""
    rows = [Comparison.from_json(fields) for fields in comparisons]
    contenders = [names.OURS] + [
        name for name in names.PEERS if any(name in r.entries for r in rows)
    ]
    lines = math.ceil(len(rows) / _COLUMNS)
    height = 1.1 + lines * (0.55 + 0.24 * len(contenders))
    with matplotlib.rc_context(_STYLE):
        figure = Figure((9.6, height), layout="constrained", facecolor="white")
        figure.get_layout_engine().set(w_pad=0.12, h_pad=0.1)
        figure.suptitle("Calls a second (more is better)", color=_FAINT)
        panels = list(figure.subplots(lines, _COLUMNS, sharey=True).flat)
        for axes, row in zip(panels, rows, strict=False):
            _panel(axes, row, contenders)
        for axes in panels[len(rows) :]:
            axes.set_axis_off()
        caption = _caption(rows, cpu)
        figure.supxlabel(caption, fontsize=9, color=_FAINT, linespacing=1.6)
        figure.savefig(path, metadata={"Date": None})
