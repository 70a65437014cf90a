"""Figures as people read them."""

from benchmarks.history.changes import Change

_SCALES = {
    "s": ((1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")),
    "B": ((1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1.0, "B")),
}


def scale(value: float, unit: str) -> tuple[float, str]:
    """Returns the size and name of the multiple of `unit` that suits."""
    scales = _SCALES[unit]
    return next((each for each in scales if value >= each[0]), scales[-1])


def quantity(value: float, unit: str) -> str:
    size, name = scale(float(f"{value:.3g}"), unit)
    number = value / size
    return f"{number:.{(number < 99.95) + (number < 9.995)}f} {name}"


def percent(ratio: float) -> str:
    return f"{ratio - 1:+z.1%}"


def interval(change: Change) -> str:
    return " to ".join(map(percent, change.interval))
