import json
import subprocess

import pytest
import torch
import transformers

from benchmarks import workloads
from benchmarks.history import reading
from benchmarks.peers import comparison as names
from benchmarks.peers import tables
from benchmarks.peers.comparison import Comparison, Entry
from tools import runfiles


def versus_peers(*words, cwd):
    command = [runfiles.path("benchmarks/versus_peers"), *words]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def test_a_classifier_gives_tables_json_and_a_chart(tmp_path):
    done = versus_peers(
        "squeezenet1_1",
        "--peers=eager,onnxruntime,serial",
        "--rounds=2",
        "--store=store",
        "--json=out.json",
        "--chart=chart.svg",
        cwd=tmp_path,
    )
    assert done.returncode == 0, done.stderr
    (fields,) = json.loads((tmp_path / "out.json").read_text())["comparisons"]
    result = Comparison.from_json(fields)
    assert not result.failures
    ran = {names.OURS, names.EAGER, names.ONNX_RUNTIME, names.SERIAL}
    assert set(result.entries) == ran
    for entry in result.entries.values():
        assert len(entry.seconds) == 2
        assert entry.error < names.TOLERANCE
    # The weights alone have 4.9 MB.
    assert result.entries[names.OURS].peak_bytes > 4.9e6

    name = "models/squeezenet1_1/batch:1/threads:2"
    found = reading.read(tmp_path / "out.json").measurements
    assert list(found) == [name, f"{name} (peak memory)", f"compile/{name}"]
    speedup = result.speedup(names.ONNX_RUNTIME)
    assert found[name].speedups[names.ONNX_RUNTIME] == pytest.approx(speedup)
    assert f"({speedup:.2f})" in done.stdout
    assert "ONNX Runtime" in (tmp_path / "chart.svg").read_text()
    assert versus_peers("--show=out.json", cwd=tmp_path).stdout == done.stdout


@pytest.mark.parametrize(
    "word, cause",
    [
        ("--peers=tvm", "tvm is none of eager"),
        ("--batch=0", "0 is not a positive integer"),
        ("--json=no/out.json", "there is no folder no"),
        ("--show=none.json", "none.json: No such file"),
    ],
)
def test_wrong_usage_is_refused_before_any_work(tmp_path, word, cause):
    done = versus_peers(word, cwd=tmp_path)
    assert done.returncode
    assert cause in done.stderr


def comparison(workload, error=0.0, **seconds):
    entries = {
        name: Entry("", error, seconds=[s]) for name, s in seconds.items()
    }
    return Comparison(workload, "models", 1, 2, entries=entries)


def test_a_mean_says_when_a_peer_ran_only_some_workloads():
    rows = [
        comparison("a", Polyloom=1, Eager=2, docc=3),
        comparison("b", Polyloom=1, Eager=8),
    ]
    rows[1].failures["docc"] = "no | such\noperator"
    lines = tables.markdown(rows).splitlines()
    assert "| b | 1000.00 | 8000.00 (8.00) | failed |" in lines
    assert "| Geometric mean |  | (4.00) | (3.00, of 1) |" in lines
    assert "- b: docc failed: `no | such operator`." in lines


@pytest.mark.parametrize("error", [2e-4, float("nan")])
def test_a_wrong_result_is_recorded_as_an_error(error):
    wrong = comparison("a", error, Polyloom=1)
    (row,) = wrong.benchmarks()
    assert row["error_occurred"]
    assert "Polyloom failed: `its error" in tables.markdown([wrong])


def test_a_decoding_step_repeats_and_equals_the_whole_model():
    torch.manual_seed(0)
    config = transformers.GPT2Config(
        n_layer=2, n_embd=16, n_head=2, vocab_size=50
    )
    model = transformers.GPT2LMHeadModel(config).eval()
    tokens = torch.randint(50, (2, 8))
    step, inputs = workloads.decode_last(model, tokens)
    with torch.no_grad():
        expected = model(tokens).logits[:, -1:]
        for _ in range(2):
            torch.testing.assert_close(step(*inputs), expected)
    weights = 2 * (12 * 16 * 16 + 13 * 16) + 2 * 16 + 50 * 16
    cache = 2 * 2 * tokens.numel() * 16
    assert step.bytes_read() == pytest.approx(4 * (weights + cache), abs=64)
