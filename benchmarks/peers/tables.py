"""The comparisons as Markdown."""

import statistics
from collections.abc import Callable, Iterable, Sequence

from benchmarks.peers import comparison as names
from benchmarks.peers.comparison import Comparison

_MEGABYTE = 1e6
_REASON_LENGTH = 200

_Rows = Sequence[Comparison]


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = ["---", *["--:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])


def _time_cell(row: Comparison, contender: str) -> str:
    if contender not in row.entries:
        return "failed" if contender in row.failures else ""
    cell = f"{row.entries[contender].median * 1e3:.2f}"
    speedup = None if contender == names.OURS else row.speedup(contender)
    return f"{cell} ({speedup:.2f})" if speedup else cell


def _mean_cell(rows: _Rows, contender: str) -> str:
    speedups = [s for row in rows if (s := row.speedup(contender))]
    if contender == names.OURS or not speedups:
        return ""
    of = "" if len(speedups) == len(rows) else f", of {len(speedups)}"
    return f"({statistics.geometric_mean(speedups):.2f}{of})"


def _times(rows: _Rows) -> str:
    contenders = [
        name
        for name in (names.OURS, *names.PEERS, names.FROM_ONNX, names.SERIAL)
        if any(name in row.entries or name in row.failures for row in rows)
    ]
    lines = [
        [row.workload, *(_time_cell(row, name) for name in contenders)]
        for row in rows
    ]
    if len(rows) > 1:
        means = (_mean_cell(rows, name) for name in contenders)
        lines.append(["Geometric mean", *means])
    return _table(["Workload", *contenders], lines)


def _costs(rows: _Rows) -> str:
    """Has only the columns that some row has a figure for."""
    figures: dict[str, tuple[str, Callable[[float], str]]] = {
        "error": ("Error", "{:.1e}".format),
        "compile_seconds": ("Compile, s", "{:.1f}".format),
        "peak_bytes": ("Peak, MB", lambda size: f"{size / _MEGABYTE:.0f}"),
    }
    columns = {"Workload": [row.workload for row in rows]}
    for field, (title, show) in figures.items():
        is_exact = rows[0].precision == "float32"
        peers = () if field == "error" and is_exact else names.PEERS
        for name in (names.OURS, names.FROM_ONNX, *peers):
            values = [getattr(r.entries.get(name), field, None) for r in rows]
            cells = ["" if value is None else show(value) for value in values]
            if any(cells):
                label = title if name == names.OURS else f"{title}: {name}"
                columns[label] = cells
    return _table(list(columns), zip(*columns.values(), strict=True))


def _notes(row: Comparison) -> Iterable[str]:
    if row.bytes_read and (read := row.entries.get(names.READ)):
        note = (
            f"a step reads {row.bytes_read / _MEGABYTE:.0f} MB, and memory "
            f"gives {row.bytes_read / read.median / 1e9:.1f} GB/s"
        )
        if share := row.speedup(names.READ):
            note += f"; Polyloom has {share:.0%} of the speed that this allows"
        yield note
    runtime = row.entries.get(names.ONNX_RUNTIME)
    if runtime and runtime.variant == "transformer optimizer":
        yield "ONNX Runtime is faster after its transformer optimizer"
    faults = {name: row.fault(name) for name in names.OWN}
    for contender, reason in (faults | row.failures).items():
        if reason:
            words = " ".join(reason.replace("`", "'").split())
            some = "a variant of " if contender in row.entries else ""
            who = contender if faults.get(contender) else some + contender
            yield f"{who} failed: `{words[:_REASON_LENGTH]}`"


def markdown(comparisons: _Rows) -> str:
    """Returns tables of times and of costs for each kind of workload."""
    parts = [
        "Times are in milliseconds. In brackets is how many times as fast "
        "Polyloom is."
    ]
    for kind in dict.fromkeys(row.kind for row in comparisons):
        rows = [row for row in comparisons if row.kind == kind]
        batch = "" if kind == "operators" else f", batch {rows[0].batch}"
        threads = f"{rows[0].threads} thread{'s' * (rows[0].threads > 1)}"
        precision = f", {rows[0].precision}" * (rows[0].precision != "float32")
        parts += [f"### {kind.capitalize()}{batch}, {threads}{precision}"]
        parts += [_times(rows), _costs(rows)]
        notes = [f"- {r.workload}: {note}." for r in rows for note in _notes(r)]
        parts += ["\n".join(notes)] if notes else []
    return "\n\n".join(parts) + "\n"
