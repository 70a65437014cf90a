import itertools

import pytest
import torch

from benchmarks import sweep
from benchmarks.history import reading
from benchmarks.sweeping import pairing, rows, workload
from benchmarks.sweeping.program import FLOATS, MODELS, PROGRAMS
from benchmarks.sweeping.workload import Workload


def draw(programs, count, seed=0):
    drawn = workload.draw(seed, list(programs), FLOATS, [*MODELS, "cc"])
    return list(itertools.islice(drawn, count))


def test_a_drawn_workload_fits_and_its_name_repeats_it():
    drawn = draw(PROGRAMS.values(), 500)
    assert {x.program.family for x in drawn} == set(workload.FAMILIES)
    assert {x.interface for x in drawn} == {*MODELS, "cc"}
    for each in drawn:
        assert each.program.fits(each.values)
        assert Workload.parse(str(each)) == each


def test_workloads_depend_on_the_seed_and_not_on_other_programs():
    linear = PROGRAMS["linear"]
    among_all = draw(PROGRAMS.values(), 3 * len(PROGRAMS))
    assert [x for x in among_all if x.program is linear] == draw([linear], 3)
    assert draw([linear], 3, seed=1) != draw([linear], 3)


def test_every_interface_runs_and_a_failure_is_a_row(tmp_path, capsys):
    broken = "linear/float32/library/m=-1,k=8,n=8"
    names = [f"linear/float32/{x}/m=5,k=8,n=9,example=3" for x in MODELS]
    names.append("c_triad/float64/cc/flags=O2,sizes=variable,n=999")
    path = tmp_path / "run.json"
    words = [broken, *names, "--rounds=1", "--jobs=2", f"--json={path}"]
    assert sweep.main(words) == 1
    printed = capsys.readouterr().out
    assert "8 workloads: 1 failed, 0 skipped" in printed
    assert printed.splitlines()[1].endswith(f"sweep -- {broken}")
    found = reading.read(path).measurements
    assert found[f"sweep/{broken}/threads:2"].failed
    peers = [list(found[f"sweep/{x}/threads:2"].speedups) for x in names]
    assert peers == [["Eager"]] * 5 + [["ONNX Runtime"], ["cc"]]


def test_the_report_has_the_worst_first_and_counts_only_long_cliffs():
    def row(n, ours, theirs):
        name = f"math/float32/library/n={n},kind=exp"
        return rows.Row(Workload.parse(name), ours=[ours], theirs=[theirs])

    measured = [row(1, 1e-3, 8e-3), row(2, 1e-3, 5e-4), row(3, 4e-6, 1e-6)]
    lines = list(rows.report(measured, "sweep"))
    assert [x.split()[0] for x in lines[1:4]] == ["0.25", "0.50", "8.00"]
    assert "Geometric mean (and rows): 1.00 (3)" in lines
    assert lines[-2] == "Over 50 µs and below 0.7: 1"
    assert "n=2" in lines[-1]


@pytest.mark.parametrize(
    "ours", [[1.0, 2.01], [1.0, float("nan")], [1.0], [1, 2]]
)
def test_a_wrong_result_is_noticed(ours):
    right = torch.tensor([1.0, 2.0])
    pair = pairing.Pair(
        "", lambda: torch.tensor(ours), lambda: right, right.double
    )
    with pytest.raises(pairing.Wrong):
        pairing.check(pair, "float32")


@pytest.mark.parametrize(
    "word, cause",
    [
        ("linear/float32/cc/m=1,k=1,n=1", "cc is none of torch.compile"),
        ("linear/float32/onnx/m=1", "linear takes m, k, n"),
        ("--families=loops --types=int32", "no program has such"),
    ],
)
def test_wrong_usage_is_refused(capsys, word, cause):
    with pytest.raises(SystemExit):
        sweep.main(word.split())
    assert cause in capsys.readouterr().err
