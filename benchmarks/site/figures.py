"""The charts, as plotly.js takes them. charts.js adds the theme."""

import html
import math
import os
from collections.abc import Iterable, Sequence

from benchmarks.history import units
from benchmarks.history.changes import Verdict
from benchmarks.history.results import Json
from benchmarks.history.run import Profile, Run
from benchmarks.peers import comparison
from benchmarks.site.trends import Point, Standing, Trend

_BLUE, _RED, _GREEN, _AMBER = "#3b76f0", "#e5484d", "#1f9d63", "#e0920f"
_GRAY = "#8590a2"
_PALETTE = (_BLUE, _AMBER, _GREEN, "#9b5de5", _RED, "#12a5b8", "#d65db1", _GRAY)
_SYMBOLS = ("circle", "diamond", "square", "triangle-up", "cross", "star")
# Shapes repeat what colors say, for those who cannot tell them apart.
_MARKS: dict[Verdict | None, tuple[str, str]] = {
    Verdict.WORSE: (_RED, "triangle-up"),
    Verdict.BETTER: (_GREEN, "triangle-down"),
    Verdict.UNSURE: (_AMBER, "diamond"),
}
_COMMIT_LABELS = 6
_LINE_LENGTH = 70
_LEGEND = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"}


def _text(*lines: str) -> str:
    """Plotly reads tags in any text, so what comes from files is escaped."""
    short = (
        line if len(line) <= _LINE_LENGTH else line[: _LINE_LENGTH - 1] + "…"
        for line in lines
    )
    return "<br>".join(html.escape(line, quote=False) for line in short if line)


def _hover(point: Point) -> str:
    run, measurement = point.run, point.measurement
    figure = measurement.problem
    if measurement.estimate:
        figure = units.quantity(measurement.estimate.value, measurement.unit)
    if change := point.change:
        figure += f", {units.percent(change.ratio)}: {change.verdict.value}"
    date = f"{run.date:%Y-%m-%d %H:%M}" if run.date else ""
    return _text(figure, f"{run.label}  {date}", run.subject)


def _band(points: Sequence[Point], size: float) -> list[Json]:
    """Within this, a run would not have counted as a change."""
    edges = [
        (p.position + side, p.expected.center, p.change.limit)
        for p in points
        if p.expected and p.change
        for side in (-0.5, 0.5)
    ]
    low = [math.exp(center - limit) / size for _, center, limit in edges]
    high = [math.exp(center + limit) / size for _, center, limit in edges]
    x = [position for position, _, _ in edges]
    band = {
        "name": "noise band",
        "x": x + x[::-1],
        "y": low + high[::-1],
        "mode": "none",
        "fill": "toself",
        "fillcolor": "rgba(59, 118, 240, 0.13)",
        "hoverinfo": "skip",
    }
    return [band] if edges else []


def history(trend: Trend, runs: Sequence[Run]) -> Json:
    """Each run's value and repetitions, over the noise band."""
    values = {
        point.position: estimate.value
        for point in trend.points
        if (estimate := point.measurement.estimate)
    }
    size, unit = units.scale(
        max(values.values(), default=1), trend.last.measurement.unit
    )
    measured = [point for point in trend.points if point.position in values]
    marks = [_MARKS.get(point.verdict, (_BLUE, "circle")) for point in measured]
    dots = [(p.position, v) for p in measured for v in p.measurement.values]
    failed = [point for point in trend.points if point.measurement.failed]
    repetitions = {
        "x": [position for position, _ in dots],
        "y": [value / size for _, value in dots],
        "mode": "markers",
        "marker": {"size": 3, "color": _GRAY, "opacity": 0.55},
        "hoverinfo": "skip",
    }
    line = {
        "name": "runs",
        "x": list(values),
        "y": [value / size for value in values.values()],
        "mode": "lines+markers",
        "line": {"color": _BLUE, "width": 1.5},
        "marker": {
            "color": [color for color, _ in marks],
            "symbol": [symbol for _, symbol in marks],
            "size": [6 if color == _BLUE else 10 for color, _ in marks],
            "opacity": 1,
            "line": {"width": 0},
        },
        "hovertext": [_hover(point) for point in measured],
        "hoverinfo": "text",
    }
    failures = {
        "x": [point.position for point in failed],
        "y": [max(values.values(), default=size) / size] * len(failed),
        "mode": "markers",
        "marker": {"size": 10, "color": _RED, "symbol": "x"},
        "hovertext": [_hover(point) for point in failed],
        "hoverinfo": "text",
    }
    step = math.ceil(len(runs) / _COMMIT_LABELS)
    ticks = list(range(len(runs) - 1, -1, -step))
    axis = {
        "tickvals": ticks,
        "ticktext": [_text(runs[position].label[-12:]) for position in ticks],
        "range": [-0.5, len(runs) - 0.5],
        "showgrid": False,
    }
    return {
        "data": [*_band(trend.points, size), repetitions, line, failures],
        "layout": {
            "height": 220,
            "showlegend": False,
            "hovermode": "x",
            "xaxis": axis,
            "yaxis": {"ticksuffix": f" {unit}", "nticks": 6},
        },
    }


def short_names(names: Iterable[str]) -> list[str]:
    """Drops the parts at either end that all of several names have."""
    parts = [name.split("/") for name in names]
    if len(parts) == 1:
        return [parts[0][min(1, len(parts[0]) - 1)]]
    start = len(os.path.commonprefix(parts))
    end = len(os.path.commonprefix([each[::-1] for each in parts]))
    return ["/".join(each[start : len(each) - end] or each) for each in parts]


def _log_axis(values: Sequence[float], suffix: str = "") -> Json:
    """Has ticks at round numbers, however many decades the values span."""
    low, high = math.log10(min(values)), math.log10(max(values))
    steps = (1, 1.5, 2, 3, 5, 7) if high - low < 1.2 else (1, 2, 5)
    decades = range(math.floor(low) - 1, math.ceil(high) + 1)
    ticks = [step * 10.0**decade for decade in decades for step in steps]
    pad = max(0.05, (high - low) / 20)
    return {
        "type": "log",
        "range": [low - pad, high + pad],
        "tickvals": ticks,
        "ticktext": [f"{tick:g}{suffix}" for tick in ticks],
    }


def peers(standing: Standing) -> Json:
    """A row for each benchmark, with a mark for each peer."""
    labels, rows = short_names(standing.speedups), standing.speedups.values()
    data = []
    # A peer looks the same in every chart.
    order = list(dict.fromkeys([*comparison.PEERS, *standing.peers]))
    for peer in standing.peers:
        points = [(i, row[peer]) for i, row in enumerate(rows) if peer in row]
        style = order.index(peer)
        data.append(
            {
                "name": _text(peer),
                "x": [speedup for _, speedup in points],
                "y": [index for index, _ in points],
                "mode": "markers",
                "marker": {
                    "size": 10,
                    "color": _PALETTE[style % len(_PALETTE)],
                    "symbol": _SYMBOLS[style % len(_SYMBOLS)],
                },
                "hovertext": [
                    _text(labels[index], f"{speedup:.2f} times {peer}'s speed")
                    for index, speedup in points
                ],
                "hoverinfo": "text",
            }
        )
    speedups = [1.0, *(value for row in rows for value in row.values())]
    tie = {"type": "line", "x0": 1, "x1": 1, "yref": "paper", "y0": 0, "y1": 1}
    return {
        "data": data,
        "layout": {
            "height": 90 + 32 * len(labels),
            "showlegend": True,
            "legend": _LEGEND,
            "xaxis": _log_axis(speedups, "\N{MULTIPLICATION SIGN}"),
            "yaxis": {
                "tickvals": list(range(len(labels))),
                "ticktext": [_text(label) for label in labels],
                "range": [len(labels) - 0.5, -0.5],
            },
            "shapes": [tie | {"line": {"color": _GRAY, "dash": "dot"}}],
        },
    }


def _kernels(profile: Profile, style: int) -> Json:
    total = sum(kernel.seconds for kernel in profile.kernels)
    kernels = [k for k in profile.kernels if k.flops and k.bytes]
    return {
        "name": _text(profile.model),
        "x": [k.flops / k.bytes for k in kernels],
        "y": [k.flops / k.seconds / 1e9 for k in kernels],
        "mode": "markers",
        "marker": {
            "size": [5 + 30 * math.sqrt(k.seconds / total) for k in kernels],
            "color": _PALETTE[style % len(_PALETTE)],
            "symbol": _SYMBOLS[style // len(_PALETTE) % len(_SYMBOLS)],
            "opacity": 0.7,
            "line": {"width": 0},
        },
        "hovertext": [
            _text(
                f"{profile.model}: {k.name}",
                f"{units.quantity(k.seconds, 's')}, "
                f"{k.seconds / total:.1%} of the model",
                f"{k.flops / k.seconds / 1e9:.1f} GFLOP/s, "
                f"{k.limit_seconds / k.seconds:.0%} of its limit",
            )
            for k in kernels
        ],
        "hoverinfo": "text",
    }


def roofline(profiles: Sequence[Profile]) -> Json:
    """Each kernel's speed by its intensity, under the best limits measured."""
    peak = max(profile.flops_per_second for profile in profiles) / 1e9
    bandwidth = max(profile.bytes_per_second for profile in profiles) / 1e9
    ridge = peak / bandwidth
    data = [_kernels(profile, style) for style, profile in enumerate(profiles)]
    intensities = [ridge / 8, ridge * 8, *(x for t in data for x in t["x"])]
    corners = [min(intensities) / 4, ridge, max(intensities) * 4]
    roof = {
        "name": f"Memory at {bandwidth:.0f} GB/s, peak at {peak:.0f} GFLOP/s",
        "x": corners,
        "y": [min(peak, bandwidth * x) for x in corners],
        "mode": "lines",
        "line": {"color": _GRAY, "width": 2},
        "hoverinfo": "skip",
    }
    speeds = [peak / 8, peak * 1.2, *(y for t in data for y in t["y"])]
    return {
        "data": [roof, *data],
        "layout": {
            "height": 540,
            "legend": _LEGEND | {"itemsizing": "constant"},
            "xaxis": _log_axis(intensities) | {"title": {"text": "FLOP/byte"}},
            "yaxis": _log_axis(speeds) | {"title": {"text": "GFLOP/s"}},
        },
    }
