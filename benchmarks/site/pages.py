"""Writes the site."""

import hashlib
import shutil
from collections.abc import Sequence
from pathlib import Path

import jinja2

from benchmarks import plots
from benchmarks.history import units
from benchmarks.history.changes import Verdict
from benchmarks.history.run import Kernel, Run
from benchmarks.site import figures, trends
from tools import runfiles

_SOURCES = runfiles.path("benchmarks/site")
_PAGES = {
    "index": "Overview",
    "history": "History",
    "peers": "Peers",
    "roofline": "Roofline",
}
_SLOWEST_KERNELS = 15


def _address(page: str, machine: int) -> str:
    return f"{page}-{machine + 1}.html" if machine else f"{page}.html"


def _anchor(name: str) -> str:
    """Stays the same as benchmarks come and go, so that links last."""
    return "b" + hashlib.sha256(name.encode()).hexdigest()[:10]


def _furthest(run: Run) -> list[tuple[float, str, Kernel]]:
    """Returns the kernels that lose the largest share of their model's time."""
    losses = []
    for profile in run.profiles:
        total = sum(kernel.seconds for kernel in profile.kernels)
        for kernel in profile.kernels:
            loss = (kernel.seconds - kernel.limit_seconds) / total
            losses.append((loss, profile.model, kernel))
    losses.sort(key=lambda each: each[0], reverse=True)
    return losses[:_SLOWEST_KERNELS]


def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_SOURCES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(
        PAGES=_PAGES,
        Verdict=Verdict,
        WINDOW=trends.WINDOW,
        address=_address,
        anchor=_anchor,
        figures=figures,
        furthest=_furthest,
        units=units,
    )
    return templates


def write(
    timelines: Sequence[trends.Timeline], problems: Sequence[str], site: Path
) -> None:
    """Writes the pages of each machine, or else those of an empty history."""
    site.mkdir(parents=True, exist_ok=True)
    (plotly,) = plots.PREFIX.glob("lib/python3.11/*/plotly/*/plotly.min.js")
    for asset in plotly, _SOURCES / "charts.js", _SOURCES / "style.css":
        shutil.copyfile(asset, site / asset.name)
    templates = _templates()
    for machine in range(max(1, len(timelines))):
        for page in _PAGES:
            template = f"{page}.html" if timelines else "empty.html"
            text = templates.get_template(template).render(
                page=page,
                machine=machine,
                timeline=timelines[machine] if timelines else None,
                timelines=timelines,
                problems=problems,
            )
            path = site / _address(page, machine)
            path.write_text(text, encoding="utf-8", errors="replace")
