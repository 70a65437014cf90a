"""The `polyloom` command, as a user runs it."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch

from tools import runfiles

POLYLOOM = runfiles.path("compiler/compiler")
INPUTS = ["--input", "x.npy", "--input", "total.npy"]


class Net(torch.nn.Module):
    """Has weights, two outputs, and an input that it changes."""

    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(5, 3)

    def forward(self, x, total):
        y = self.linear(x)
        total.add_(y)
        return y.relu(), y.softmax(1)


def polyloom(*arguments, status=0, **options):
    result = subprocess.run(
        [POLYLOOM, *arguments], capture_output=True, text=True, **options
    )
    assert result.returncode == status, result.stderr
    return result


def refusal(*arguments):
    return polyloom(*arguments, status=1).stderr.splitlines()[-1]


def assert_right(path="y.npz"):
    with np.load(path) as actual, np.load("expected.npz") as expected:
        assert actual.files[-1] == "total"
        for a, b in zip(actual.values(), expected.values(), strict=True):
            assert (a.dtype, a.shape) == (b.dtype, b.shape)
            np.testing.assert_allclose(a, b, atol=1e-6)


def cut(path):
    os.truncate(path, Path(path).stat().st_size // 2)


def snapshot():
    return {p: p.read_bytes() for p in Path().iterdir() if p.is_file()}


@pytest.fixture(scope="session")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    torch.manual_seed(0)
    x, total = torch.randn(4, 5), torch.randn(4, 3)
    np.save(folder / "x.npy", x)
    np.save(folder / "total.npy", total)
    for name in ("other", "net"):
        net = Net().requires_grad_(False)
        program = torch.export.export(net, (x, total.clone()))
        torch.export.save(program, folder / f"{name}.pt2")
        polyloom("compile", f"{name}.pt2", "-o", f"{name}.so", cwd=folder)
    np.savez(folder / "expected.npz", *net(x, total), total)
    return folder


@pytest.fixture(autouse=True)
def folder(originals, tmp_path, monkeypatch):
    shutil.copytree(originals, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "model",
    [
        "net.so",
        "net.so --threads 3",
        "net.pt2",
        "net.pt2 -O0 --target openmp",
        "net.pt2 --fp strict --cpu x86-64",
    ],
)
def test_run(model):
    polyloom("run", *model.split(), *INPUTS, "--output", "y.npz")
    assert_right()


def test_version():
    assert re.fullmatch(
        r"polyloom \d+\.\d+\.\d+\n", polyloom("--version").stdout
    )


def test_run_prints_a_summary():
    lines = polyloom("run", "net.so", *INPUTS).stdout.splitlines()
    assert len(lines) == 3
    assert lines[2].startswith("total: float32[4, 3] = {")


def test_inputs_by_name_in_any_layout():
    np.save("a=b.npy", np.asfortranarray(np.load("x.npy").astype(">f4")))
    inputs = ["--input", "total=total.npy", "--input", "a=b.npy"]
    polyloom("run", *inputs, "net.so", "--output", "y.npz")
    assert_right()


def test_paths_are_the_callers():
    Path("net.pt2").rename("NET.PT2")
    environment = os.environ | {"BUILD_WORKING_DIRECTORY": str(Path.cwd())}
    arguments = ["run", "NET.PT2", *INPUTS, "--output", "y.npz"]
    polyloom(*arguments, cwd="/", env=environment)
    assert_right()


@pytest.mark.parametrize("flags", [[], ["-O0"]])
def test_a_stored_graph_compiles_again(flags):
    polyloom("compile", "net.pt2", *flags, "--emit=sdfg", "-o", "g.sdfg.json")
    polyloom("run", "g.sdfg.json", *INPUTS, "--output", "y.npz")
    assert_right()
    polyloom("check", "g.sdfg.json")


def test_text_and_dot():
    def emit(*flags):
        return polyloom("compile", "net.pt2", "-o/dev/stdout", *flags).stdout

    assert "call " in emit("--emit", "text", "-O0")
    assert "call " not in emit("--emit", "text")
    assert emit("--emit", "dot").startswith("digraph")


def test_two_sources_make_one_program():
    for name in ("net", "other"):
        polyloom("compile", f"{name}.pt2", "--emit=source", "-o", f"{name}.c")
    Path("main.cc").write_text("""
        #include "net.h"
        #include "other.h"
        int main() {
          polyloom_model *a, *b;
          return net_create("net.weights.safetensors", &a, nullptr) ||
                 other_create("other.weights.safetensors", &b, nullptr);
        }""")
    flags = ["-Wall", "-Wextra", "-Werror", "-fopenmp"]
    command = [os.environ["CC"], *flags, "net.c", "other.c", "main.cc", "-lm"]
    subprocess.run(command, check=True)
    subprocess.run(["./a.out"], check=True)


def test_header_and_weights():
    assert "total: float32[4, 3], changed in place" in Path("net.h").read_text()
    tensors = safetensors.numpy.load_file("net.weights.safetensors")
    weight = torch.export.load("net.pt2").state_dict["linear.weight"]
    stored = np.concatenate([tensor.ravel() for tensor in tensors.values()])
    assert np.isin(weight.detach(), stored).all()


def test_compiling_again_gives_the_same_files():
    before = snapshot()
    polyloom("compile", "net.pt2", "-o", "net.so")
    assert snapshot() == before


def test_a_cpu_that_lacks_a_feature():
    # No CPU has both AMD's FMA4 and AVX-512.
    messages = ""
    for cpu in ("bdver1", "x86-64-v4"):
        polyloom("compile", "net.pt2", "--cpu", cpu, "-o", "far.so")
        command = [POLYLOOM, "run", "far.so", *INPUTS]
        result = subprocess.run(command, capture_output=True, text=True)
        assert result.returncode in (0, 1)
        messages += result.stderr
    assert "which this CPU lacks" in messages


def test_check():
    lines = polyloom("check", "net.pt2", "--input", "x.npy").stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["ok"] * 3


def test_check_reports_what_narrowing_costs():
    model = torch.nn.Sequential(*[torch.nn.Linear(64, 64) for _ in range(3)])
    with torch.no_grad():
        # An outlier that meets only zeros coarsens the other codes.
        model[0].weight[0], model[0].bias[0], model[1].weight[:, 0] = 0, 0, 5
    program = torch.export.export(model, (torch.zeros(9, 64),))
    torch.export.save(program, "layers.pt2")
    flags = ["--weights", "int8", "--compute", "bfloat16"]
    report = polyloom("check", "layers.pt2", *flags).stdout.splitlines()
    assert report[0].startswith("ok")
    errors = []
    for option in ("--weights int8", "--compute bfloat16"):
        at = report.index(
            f"{option} narrows 3 layers. Against the model as it is:"
        )
        errors.append(float(report[at + 1].split()[1]))
        assert report[at + 2] == "The layers that lose most:"
    assert errors[0] > 0.01 > errors[1] > 0.0001
    assert report[5].endswith("(1)")
    # What the rounded weights cost is no part of the verdict.
    verdict = polyloom("check", "layers.pt2", "--weights", "int4").stdout
    assert float(re.findall(r"allowed (\S+)\)", verdict)[0]) < 1e-5
    conflict = ["--weights", "bfloat16", "--compute", "int8"]
    assert "in int8" in polyloom("check", "net.pt2", *conflict, status=2).stderr


def test_check_fails_when_rounding_reaches_integers():
    class Digits(torch.nn.Module):
        def forward(self, x):
            return (x.exp().sum(1) * 1e9).to(torch.int64)

    program = torch.export.export(Digits(), (torch.zeros(64, 256),))
    torch.export.save(program, "digits.pt2")
    result = polyloom("check", "digits.pt2", status=1)
    assert "FAILED" in result.stdout
    assert "first in the stage of fusing nests" in result.stderr
    polyloom("check", "digits.pt2", "--fp", "strict")


@pytest.mark.parametrize("model", ["net.pt2", "net.so"])
def test_bench(model):
    assert "median" in polyloom("bench", model, "--seconds=0").stdout
    report = json.loads(
        polyloom("bench", model, "--seconds=0", "--json").stdout
    )
    assert report["model"] == model
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["max_ms"]


def test_bench_starts_each_call_from_the_same_inputs():
    class Step(torch.nn.Module):
        def forward(self, table, position):
            return table[position.add_(1)]

    inputs = torch.zeros(2), torch.zeros(1, dtype=torch.int64)
    np.save("position.npy", inputs[1])
    torch.export.save(torch.export.export(Step(), inputs), "step.pt2")
    flags = ["--input", "position=position.npy", "--seconds=0"]
    assert "in 3 runs" in polyloom("bench", "step.pt2", *flags).stdout


@pytest.mark.parametrize("name", ["nest.c", "NEST.C"])
def test_only_code_gives_a_c_file_a_main(name):
    nest = r"""
        /* Call it from main(). */ // Or from main (see above).
        const char *usage = "\" main()", quote = '"';
        void domain(int n, float* new) {
          for (int i = 0; i < n; i++) new[i] *= 2;
        }
    """
    Path(name).write_text(nest)
    assert "domain" in polyloom("check", name).stdout
    main = "#ifdef TEST\nint\nmain (void) { return 0; }\n#endif\n"
    Path(name).write_text(nest + main)
    env = os.environ | {"POLYLOOM_CC": os.environ["CC"]}
    polyloom("run", name, "-DTEST", env=env)
    assert "domain" in polyloom("check", name, env=env).stdout


@pytest.mark.parametrize("command", ["compile", "run", "check", "bench"])
def test_help(command):
    assert command in polyloom("--help").stdout
    assert "--threads" in polyloom(command, "--help").stdout


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ("", "compile"),
        ("compil net.pt2", "compil"),
        ("compile net.pt2", "--output"),
        ("compile net.pt2 -o a --emit exe", "library"),
        ("check net.pt2 --cpu z80", "x86-64-v3"),
        ("check net.pt2 --target fpga", "openmp"),
        ("check net.pt2 --threads 0", "--threads"),
        ("check net.pt2 --fp fast", "strict"),
        ("bench net.so -O0", "compiled already"),
    ],
)
def test_wrong_usage(arguments, hint):
    assert hint in polyloom(*arguments.split(), status=2).stderr


@pytest.mark.parametrize("damage", ["missing", "truncated", "foreign"])
@pytest.mark.parametrize(
    ("model", "file"),
    [
        ("net.pt2", "net.pt2"),
        ("g.sdfg.json", "g.sdfg.json"),
        ("net.so", "net.so"),
        ("net.so", "net.weights.safetensors"),
        ("net.so", "x.npy"),
    ],
)
def test_a_damaged_file_is_named(model, file, damage):
    polyloom("compile", "net.pt2", "-O0", "--emit=sdfg", "-o", "g.sdfg.json")
    if damage == "missing":
        Path(file).unlink()
    elif damage == "truncated":
        cut(file)
    else:
        shutil.copy("other.weights.safetensors", file)
    before = snapshot()
    message = refusal("run", model, *INPUTS, "--output", "expected.npz")
    assert f"{file}: " in message
    assert ("No such file" in message) == (damage == "missing")
    if model != "net.so":
        assert f"{file}: " in refusal("compile", model, "-o", "net.so")
    assert snapshot() == before


def test_a_library_of_someone_else():
    Path("f.c").write_text("int f(void) { return 0; }")
    subprocess.run([os.environ["CC"], "-shared", "f.c", "-of.so"], check=True)
    assert "f.so: not a library that Polyloom" in refusal("bench", "f.so")


def test_an_unknown_extension():
    assert "x.npy: expected a .pt2" in refusal("check", "x.npy")


@pytest.mark.parametrize("command", ["run net.so", "check net.pt2"])
@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (
            np.zeros((4, 6), "f4"),
            "[4, 5], not float32[4, 6]",
        ),
        (np.zeros((), "f4"), "not float32[]"),
        (np.zeros((4, 5), "f8"), "not float64[4, 5]"),
        (np.zeros((4, 5), "c8"), "'<c8' is not supported"),
        (np.array([None]), "'|O' is not supported"),
    ],
)
def test_a_wrong_input_is_named(command, array, cause):
    np.save("x.npy", array)
    message = refusal(*command.split(), *INPUTS)
    assert "x.npy: " in message
    assert cause in message


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        (["x.npy"], "input 'total' is missing"),
        (["z=x.npy"], "no input is called z; the model's inputs are x, total"),
        (["x=x.npy", "x=x.npy"], "x is given twice"),
        (["x.npy"] * 3, "one too many"),
    ],
)
def test_inputs_that_do_not_add_up(inputs, cause):
    assert cause in refusal("run", "net.so", *(f"--input={i}" for i in inputs))


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("net.so", "net.weights.safetensors: Is a directory"),
        ("nowhere/net.so", "nowhere/net.so: No such file"),
        ("pipe", "pipe: not a regular file"),
        ("net.h", "net.h: two of the outputs"),
        ("other.pt2", "other.pt2: the output would replace the input"),
    ],
)
def test_a_failed_write_changes_nothing(output, cause):
    Path("net.weights.safetensors").unlink()
    Path("net.weights.safetensors").mkdir()
    os.mkfifo("pipe")
    before = snapshot()
    assert cause in refusal("compile", "other.pt2", "-o", output)
    assert snapshot() == before
