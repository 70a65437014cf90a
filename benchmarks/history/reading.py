"""Reads any Google Benchmark JSON, and what results.py adds to it."""

import collections
import datetime
import json
import re
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from benchmarks.history import changes, results
from benchmarks.history.results import Json
from benchmarks.history.run import Kernel, Machine, Measurement, Profile, Run

MEMORY_SUFFIX = " (peak memory)"

_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}
# In old files, only its name shows that a row is an aggregate.
_AGGREGATE = re.compile(r"(.*)_(mean|median|stddev|cv|BigO|RMS)", re.DOTALL)
_KINDS = {str: "text", list: "a list", dict: "an object", float: "a number"}
# Far beyond any measurement, and ratios of such values still are finite.
_LARGEST = 1e20
# A standard deviation of this many times the mean says nothing any more.
_WILDEST = 10.0

_T = TypeVar("_T")


class Unreadable(Exception):
    """The message names the file and the cause."""


def _get(where: Any, key: str, kind: type[_T], default: _T | None = None) -> _T:
    """Returns a field of an object. One without a default must be there."""
    if not isinstance(where, dict):
        raise ValueError(f"{json.dumps(where)[:40]} is not an object")
    value: Any = where.get(key)
    if value is None:
        if default is None:
            raise ValueError(f'"{key}" is missing')
        return default
    if kind is float and type(value) is int:
        value = float(value)
    if isinstance(value, str):  # JSON can hold half of a surrogate pair.
        value = value.encode(errors="replace").decode()
    if not isinstance(value, kind):
        raise ValueError(f'"{key}" is not {_KINDS[kind]}')
    return value


def _is_usable(value: float) -> bool:
    return 1 / _LARGEST < value < _LARGEST


def _amount(row: Any, key: str, may_be_zero: bool = False) -> float:
    value = _get(row, key, float)
    if not (_is_usable(value) or (may_be_zero and value == 0)):
        raise ValueError(f'"{key}" is {value:g}')
    return value


def _identify(row: Any) -> tuple[str, str]:
    """Returns a row's benchmark, and which aggregate it is, if any."""
    name = _get(row, "name", str)
    old = _AGGREGATE.fullmatch(name)
    if _get(row, "run_type", str, "aggregate" if old else "") != "aggregate":
        return _get(row, "run_name", str, name), ""
    return (
        _get(row, "run_name", str, old[1] if old else name),
        _get(row, "aggregate_name", str, old[2] if old else None),
    )


def _seconds(row: Json, metric: str) -> float:
    if (unit := _get(row, "time_unit", str, "ns")) not in _SECONDS:
        raise ValueError(f'"{unit}" is no unit of time')
    if (time := _get(row, metric, float)) < 0:
        raise ValueError(f'"{metric}" is negative')
    return time * _SECONDS[unit]


def _speedups(rows: Sequence[Json]) -> dict[str, float]:
    ratios = collections.defaultdict(list)
    for row in rows:
        for key in row:
            if key.startswith(results.SPEEDUP):
                peer = key.removeprefix(results.SPEEDUP)
                ratios[peer].append(_amount(row, key))
    return {peer: statistics.median(each) for peer, each in ratios.items()}


def _from_aggregates(rows: dict[str, list[Json]], metric: str) -> Measurement:
    times: dict[str, float] = {
        name: _seconds(rows[name][-1], metric)
        for name in ("median", "mean", "stddev")
        if name in rows
    }
    typical = "median" if "median" in times else "mean"
    if not _is_usable(times.get(typical, 0)):
        return Measurement("s", problem="it has no time")
    row = rows[typical][-1]
    variation, count = 0.0, 1
    if "stddev" in times:
        mean = times.get("mean") or times[typical]
        variation = min(_WILDEST, times["stddev"] / mean)
        count = max(1, int(_get(row, "repetitions", float, 1.0)))
    estimate = changes.of_aggregates(times[typical], variation, count)
    return Measurement("s", estimate, speedups=_speedups([row]))


def _time(rows: dict[str, list[Json]], metric: str) -> Measurement:
    """`rows` are by aggregate, with the repetitions under no name."""
    for row in (row for each in rows.values() for row in each):
        if row.get("error_occurred"):
            problem = _get(row, "error_message", str, "") or "an error"
            return Measurement("s", problem=problem, failed=True)
        if row.get("skipped"):
            why = _get(row, "skip_message", str, "")
            return Measurement("s", problem=f"skipped: {why}".rstrip(": "))
    if "" not in rows:
        return _from_aggregates(rows, metric)
    values = [_seconds(row, metric) for row in rows[""]]
    if not all(map(_is_usable, values)):
        return Measurement("s", problem="it has no time")
    estimate = changes.of_values(values)
    return Measurement("s", estimate, values, speedups=_speedups(rows[""]))


def _measurements(rows: list[Any], metric: str) -> dict[str, Measurement]:
    grouped: dict[str, dict[str, list[Json]]] = {}
    for index, row in enumerate(rows):
        try:
            name, aggregate = _identify(row)
        except ValueError as error:
            raise ValueError(f"benchmarks[{index}]: {error}") from None
        if aggregate not in ("BigO", "RMS"):
            grouped.setdefault(name, {}).setdefault(aggregate, []).append(row)
    found = {}
    for name, group in grouped.items():
        try:
            found[name] = _time(group, metric)
            peaks = [
                _get(row, "max_bytes_used", float, 0.0)
                for row in group.get("", [])
            ]
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
        if peaks and all(map(_is_usable, peaks)):
            estimate = changes.of_values(peaks)
            found[name + MEMORY_SUFFIX] = Measurement("B", estimate, peaks)
    return found


def _machine(context: Json) -> Machine:
    caches = [
        f"L{_get(each, 'level', float):g} {_get(each, 'size', float) / 1024:g}"
        for each in _get(context, "caches", list, [])
        if _get(each, "type", str, "") != "Instruction"
    ]
    return Machine(
        _get(context, "cpu", str, ""),
        int(_get(context, "num_cpus", float, 0.0)),
        f"{', '.join(caches)} KiB" if caches else "",
        _get(context, "host_name", str, ""),
        _get(context, "mhz_per_cpu", float, 0.0),
    )


def _date(context: Json) -> datetime.datetime | None:
    try:
        date = datetime.datetime.fromisoformat(_get(context, "date", str))
    except ValueError:  # Old versions write it as the locale does.
        return None
    return date if date.tzinfo else date.replace(tzinfo=datetime.UTC)


def _profile(profile: Any) -> Profile:
    kernels = [
        Kernel(
            _get(kernel, "name", str),
            _amount(kernel, "ms", may_be_zero=True) / 1e3,
            _amount(kernel, "flops", may_be_zero=True),
            _amount(kernel, "bytes", may_be_zero=True),
            _amount(kernel, "roofline_ms", may_be_zero=True) / 1e3,
        )
        for kernel in _get(profile, "kernels", list)
    ]
    machine = _get(profile, "machine", dict)
    return Profile(
        _get(profile, "model", str),
        _amount(machine, "float32_flops_per_second"),
        _amount(machine, "bytes_per_second"),
        [kernel for kernel in kernels if kernel.seconds],
    )


def load(path: Path) -> Json:
    """Returns a file's JSON, unless it is of a newer format."""
    try:
        file: Json = json.loads(path.read_bytes())
        context = _get(file, "context", dict, {})
        version = _get(context, results.VERSION_KEY, float, 0.0)
    except OSError as error:
        raise Unreadable(f"{path}: {error.strerror}") from None
    except (ValueError, OverflowError, RecursionError) as error:
        message = f"{path} is not Google Benchmark JSON: {error}"
        raise Unreadable(message) from None
    if version > results.VERSION:
        raise Unreadable(
            f"{path} has format {version:g}, but this Polyloom reads only "
            f"formats up to {results.VERSION}"
        )
    return file


def parse(file: Json, path: Path, metric: str = "real_time") -> Run:
    context = _get(file, "context", dict, {})
    try:
        return Run(
            path,
            _machine(context),
            _date(context),
            _get(context, "commit", str, ""),
            _get(context, "subject", str, ""),
            context.get("modified") is True,
            _measurements(_get(file, "benchmarks", list), metric),
            [_profile(each) for each in _get(file, "profiles", list, [])],
        )
    except (ValueError, OverflowError) as error:
        raise Unreadable(f"{path}: {error}") from None


def read(path: Path) -> Run:
    return parse(load(path), path)
