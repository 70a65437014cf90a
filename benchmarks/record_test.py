import os

from benchmarks import compare, dashboard, record
from benchmarks.history import reading, results

KERNEL = "kernels/Softmax/4096/1024/real_time/threads:2"
QUICK = "--benchmark_filter=Softmax --benchmark_min_time=1x"


def test_runs_are_appended_and_the_other_commands_read_them(tmp_path):
    history = tmp_path / "history"
    words = [str(history), "--rounds=2", f"--kernels={QUICK}"]
    models = f"--models=gelu --peers=eager --store={tmp_path}"
    assert record.main([*words, "--suites=kernels,models", models]) == 0
    assert record.main([*words, "--suites=kernels"]) == 0

    paths = sorted(history.iterdir())
    first, second = map(reading.read, paths)
    gelu = "operators/gelu/threads:2"
    assert list(first.measurements) == [KERNEL, gelu, f"compile/{gelu}"]
    assert list(second.measurements) == [KERNEL]
    assert len(second.measurements[KERNEL].values) == 2
    assert set(first.measurements[gelu].speedups) == {"Eager", "Plain copy"}
    assert [profile.model for profile in first.profiles] == ["gelu"]
    assert first.machine.cpu and first.date

    assert compare.main([str(paths[0])] * 2) == 0
    assert dashboard.main([str(history), "-o", str(tmp_path / "site")]) == 0
    assert KERNEL in (tmp_path / "site/history.html").read_text()


def test_a_failing_suite_keeps_what_the_others_measured(tmp_path, capsys):
    words = ["--suites=nests,kernels", "--nests=nothing", f"--kernels={QUICK}"]
    assert record.main([str(tmp_path), "--rounds=1", *words]) == 1
    assert "failures in nests\n" in capsys.readouterr().err
    (path,) = tmp_path.iterdir()
    assert list(reading.read(path).measurements) == [KERNEL]


def test_a_file_is_synced_before_its_rename(tmp_path, monkeypatch):
    def sync(descriptor):
        synced.append((os.fstat(descriptor).st_ino, path.exists()))

    path, synced = tmp_path / "run.json", []
    monkeypatch.setattr(os, "fsync", sync)
    results.write(results.new_file(), path)
    file, folder = path.stat().st_ino, tmp_path.stat().st_ino
    assert synced == [(file, False), (folder, True)]
