import json
import random
import statistics
import subprocess
import sys

import pytest

from benchmarks import compare

CONTEXT = {
    "host_name": "box",
    "num_cpus": 2,
    "mhz_per_cpu": 3000,
    "caches": [{"type": "Unified", "level": 2, "size": 524288}],
}
PER_MS = {"ns": 1e6, "us": 1e3, "ms": 1, "s": 1e-3}


def row(name, ms, unit="ms", **fields):
    time = ms * PER_MS[unit]
    times = {"real_time": time, "cpu_time": time, "time_unit": unit}
    return {"name": name} | times | fields


def rows(name, times, unit="ms", form="both"):
    """As Google Benchmark writes them; `form` "old" has no run_type."""
    common = {"run_name": name, "repetitions": len(times)}
    found = [row(name, t, unit, run_type="iteration", **common) for t in times]
    if form == "aggregates":
        found = []
    if len(times) > 1:
        mean, stddev = statistics.mean(times), statistics.stdev(times)
        for kind, value in {
            "mean": mean,
            "median": statistics.median(times),
            "stddev": stddev,
            "cv": stddev / mean / PER_MS[unit],
        }.items():
            kinds = {"run_type": "aggregate", "aggregate_name": kind}
            found.append(row(f"{name}_{kind}", value, unit, **kinds, **common))
    if form == "old":
        kept = "name", "real_time", "cpu_time", "time_unit"
        return [{key: each[key] for key in kept} for each in found]
    return found


def suite(seed, count, slow=None, **options):
    rng = random.Random(seed)
    found = []
    for size in range(1, 41):
        ms = size * (1.3 if size == slow else 1)
        times = [ms * rng.uniform(0.95, 1.05) for _ in range(count)]
        found += rows(f"Sort/{size}", times, **options)
    return found


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    """Compares two files, each given as its bytes, JSON or benchmarks."""
    monkeypatch.chdir(tmp_path)

    def run(old, new, *flags):
        for name, file in ("old.json", old), ("new.json", new):
            if isinstance(file, list):
                file = {"context": CONTEXT, "benchmarks": file}
            if isinstance(file, dict):
                file = json.dumps(file).encode()
            (tmp_path / name).write_bytes(file)
        status = compare.main(["old.json", "new.json", *flags])
        return status, "".join(capsys.readouterr()).splitlines()

    return run


@pytest.mark.parametrize(
    "old, new",
    [
        ({"count": 1}, {"count": 1}),
        ({"count": 2}, {"count": 2}),
        ({"count": 10}, {"count": 10}),
        ({"count": 1}, {"count": 10}),
        ({"count": 5, "form": "aggregates"},) * 2,
        ({"count": 5, "form": "aggregates"}, {"count": 3}),
        ({"count": 3, "form": "old"},) * 2,
        ({"count": 3, "unit": "ns"}, {"count": 3, "unit": "s"}),
        ({"count": 3, "unit": "us", "form": "aggregates"}, {"count": 1}),
    ],
)
def test_noise_passes_and_a_slow_down_is_flagged(run, old, new):
    status, lines = run(suite(1, **old), suite(2, **new))
    assert (status, lines[-1]) == (0, "40 unchanged.")
    status, lines = run(suite(1, **old), suite(2, slow=17, **new))
    assert (status, lines[-1]) == (1, "1 regressed, 39 unchanged.")
    assert lines[1].startswith("Sort/17 ")
    status, lines = run(suite(1, slow=17, **old), suite(2, **new))
    assert (status, lines[-1]) == (0, "1 improved, 39 unchanged.")


def test_a_row_has_both_values_the_change_and_its_uncertainty(run):
    _, lines = run(rows("A", [10] * 5), rows("A", [13] * 5, "us"))
    expected = "A 10.0 ms 13.0 ms +30.0% +24.8% to +35.4% regressed"
    assert lines[1].split() == expected.split()


def test_the_metric_and_the_noise_can_be_chosen(run):
    old, new = [row("A", 10)], [row("A", 10, cpu_time=13)]
    assert run(old, new)[0] == 0
    assert run(old, new, "--metric=cpu_time")[0] == 1
    assert run(old, new, "--metric=cpu_time", "--noise=15%")[0] == 0


def test_peak_memory_can_regress(run):
    old, new = ([row("A", 1, max_bytes_used=n)] for n in (10**8, 2 * 10**8))
    status, lines = run(old, new)
    assert status == 1
    assert lines[1].split()[:7] == [
        "A",
        "(peak",
        "memory)",
        "100",
        "MB",
        "200",
        "MB",
    ]


def test_only_a_new_error_is_a_regression(run):
    good = [row("A", 1)]
    bad = [row("A", 0, error_occurred=True, error_message="no memory")]
    skipped = [row("A", 0, skipped=True, skip_message="no GPU")]
    status, lines = run(good, bad)
    assert status == 1
    assert lines[1].endswith("now failing: no memory")
    for old, new in (bad, bad), (bad, good), (good, skipped):
        status, lines = run(old, new)
        assert status == 0
        assert "not compared: " in lines[1]


@pytest.mark.parametrize("time", [0, float("nan"), float("inf")])
def test_a_benchmark_without_a_time_leaves_the_others(run, time):
    old = [row("A", 1), row("B", 1)]
    status, lines = run(old, [row("A", time), row("B", 2)])
    assert status == 1
    assert lines[2].endswith("not compared: it has no time")


def test_fits_of_complexity_are_no_benchmarks(run):
    fit = {"run_name": "A", "run_type": "aggregate"}
    file = [
        row("A/8", 1),
        {"name": "A_BigO", "aggregate_name": "BigO", "big_o": "N"} | fit,
        {"name": "A_RMS", "aggregate_name": "RMS", "rms": 0.1} | fit,
    ]
    assert run(file, file)[1][2:] == ["", "1 unchanged."]


def test_a_renamed_benchmark_is_pointed_out_and_can_be_followed(run):
    old, new = [row("Sort/64", 1)], [row("Sort/n:64", 2)]
    assert run(old, new) == (
        0,
        [
            "Only in old.json: Sort/64 "
            "(if it was renamed: --renamed Sort/64 Sort/n:64)",
            "Only in new.json: Sort/n:64",
            "Nothing could be compared.",
        ],
    )
    assert run(old, new, "--renamed", "Sort/64", "Sort/n:64")[0] == 1
    _, lines = run(old, new, "--renamed", "Typo", "Sort/n:64")
    assert lines[0] == "Warning: old.json has no Typo to rename"


def on(**changes):
    return {"context": CONTEXT | changes, "benchmarks": [row("A", 1)]}


@pytest.mark.parametrize(
    "old, new",
    [
        (on(cpu="Zen 3"), on(cpu="Zen 4")),
        (on(), on(num_cpus=64)),
        (on(), on(caches=[{"type": "Unified", "level": 2, "size": 1024}])),
    ],
)
def test_different_cpus_are_refused_unless_asked_for(run, old, new):
    status, (message,) = run(old, new)
    assert status == 2
    assert "old.json and new.json are from different CPUs" in message
    status, lines = run(old, new, "--across-cpus")
    assert status == 0
    assert "different CPUs" in lines[0]


@pytest.mark.parametrize(
    "new", [on(host_name="x"), on(mhz_per_cpu=2000), on() | {"context": {}}]
)
def test_cpus_that_may_differ_give_a_warning(run, new):
    assert "may be from different CPUs" in run(on(), new)[1][0]


def test_one_cpu_on_two_hosts_gives_no_warning(run):
    _, lines = run(on(cpu="Zen 3"), on(cpu="Zen 3", host_name="x"))
    assert lines[0].startswith("Benchmark")


@pytest.mark.parametrize(
    "file, cause",
    [
        (b"", "is not Google Benchmark JSON"),
        (b'{"context": {},\n"benchmarks": [{"na', "line 2"),
        (b"\xff\xd8\xff\xe0", "is not Google Benchmark JSON"),
        (b"[1]", "[1] is not an object"),
        ({}, '"benchmarks" is missing'),
        ([], "has no benchmarks"),
        ([row("A", 1), 7], "benchmarks[1]: 7 is not an object"),
        ([{"name": "A"}], 'A: "real_time" is missing'),
        ([row("A", 1, real_time="1")], 'A: "real_time" is not a number'),
        ([row("A", -1)], 'A: "real_time" is negative'),
        ([row("A", 1, time_unit="min")], '"min" is no unit of time'),
        (on(polyloom_format=2), "has format 2"),
    ],
)
def test_a_damaged_file_is_named(run, file, cause):
    status, (message,) = run(on(), file)
    assert status == 2
    assert message.startswith("compare: new.json")
    assert cause in message


def test_a_missing_file_is_named(capsys):
    assert compare.main(["none.json", "none.json"]) == 2
    assert "none.json: No such file" in capsys.readouterr().err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_reads_the_same(run, encoding):
    text = json.dumps(on(), indent=2).replace("\n", "\r\n")
    assert run(on(), text.encode(encoding)) == run(on(), on())


def test_names_do_not_control_the_terminal(run):
    file = [row("größe\x1b[2J\n", 1)]
    assert run(file, file)[1][1].startswith(r"größe\x1b[2J\n ")


# Each run is twice as slow as the pair before, whichever commit it is of.
DRIFTING_SUITE = """#!{python}
import json, pathlib, sys
log = pathlib.Path("{log}")
log.write_text(log.read_text() + "{tag}")
time = {ms} * 2 ** ((len(log.read_text()) - 1) // 2)
rows = [{{"name": sys.argv[1], "real_time": time, "time_unit": "ms"}}]
out = pathlib.Path(sys.argv[2].removeprefix("--benchmark_out="))
out.write_text(json.dumps({{"benchmarks": rows}}))
"""
BAZEL = """#!/bin/sh
case $1 in
  build) [ "$2" = //benchmarks:kernels ] && cp source built ;;
  cquery) echo built ;;
esac
"""


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """Has the commits "fast" and "slow", and a stand-in for Bazel."""
    root, log = tmp_path / "repository", tmp_path / "log"
    (root / "tools").mkdir(parents=True)
    log.touch()
    git = ["git", "-C", root, "-c", "user.name=t", "-c", "user.email=t@t"]
    subprocess.run([*git, "init", "-q"], check=True)
    for tag, ms in ("fast", 10), ("slow", 13):
        fields = {"python": sys.executable, "log": log, "tag": tag[0], "ms": ms}
        files = {
            "source": DRIFTING_SUITE.format(**fields),
            "tools/bazel": BAZEL,
        }
        for name, text in files.items():
            (root / name).write_text(text)
            (root / name).chmod(0o755)
        for words in ["add", "."], ["commit", "-qm", tag], ["tag", tag]:
            subprocess.run([*git, *words], check=True)
    monkeypatch.setenv("BUILD_WORKSPACE_DIRECTORY", str(root))
    return root


def test_two_commits_run_in_turns_so_that_drift_cancels(repository, capsys):
    (repository / "source").write_text("uncommitted")
    words = ["--commits", "fast", "HEAD", "--rounds=4", "--arg=Drift"]
    assert compare.main(words) == 1
    assert (repository.parent / "log").read_text() == "fssffssf"
    line = capsys.readouterr().out.splitlines()[1].split()
    assert (line[0], line[5]) == ("Drift", "+30.0%")
    assert (repository / "source").read_text() == "uncommitted"
    assert not (repository / "built").exists()


@pytest.mark.parametrize(
    "words, cause",
    [
        (["fast", "nowhere"], "nowhere is no commit"),
        (["fast", "slow", "--target=//x"], "cannot build //x"),
        (["fast", "slow", "--bazel=absent"], "absent: No such file"),
        (["fast", "slow"], " fails"),
    ],
)
def test_a_commit_that_cannot_run_is_no_regression(
    repository, capsys, words, cause
):
    assert compare.main(["--commits", *words]) == 2
    assert cause in capsys.readouterr().err
