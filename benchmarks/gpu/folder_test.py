"""A part of the folder, at small sizes, with the emulator for a GPU."""

import json
import subprocess
import sys

import pytest
import torch

from benchmarks.gpu import weights, workloads, write_folder
from tests.cuda import toolkit

PROGRAMS = "long_sums|nests/gemm|resnet18|stencils"
# Runs what follows its four options, and notes the tool.
SANITIZER = '#!/bin/sh\necho "$2" >>"$0.log"\nshift 4\nexec "$@"\n'


def test_the_script_checks_and_times_each_kind_of_program(tmp_path):
    folder = tmp_path / "folder"
    write_folder.main([str(folder), "--small", "--only", PROGRAMS])
    sanitizer = tmp_path / "compute-sanitizer"
    sanitizer.write_text(SANITIZER)
    sanitizer.chmod(0o755)
    env = toolkit.nvcc_environment(architecture=90)
    env["PATH"] += f":{tmp_path}"
    env["TORCHDYNAMO_DISABLE"] = "1"
    del env["PYTHONPATH"]

    def run(*arguments):
        command = [sys.executable, folder / "run.py", "--peer-device", "cpu"]
        return subprocess.run(
            [*command, *arguments], env=env, capture_output=True, text=True
        )

    result = run()
    assert result.returncode == 0, result.stdout + result.stderr
    assert "4 of 4 programs are right" in result.stdout
    assert result.stdout.count("; target ") == 2
    assert len(sanitizer.with_suffix(".log").read_text().split()) == 3
    assert not json.loads((folder / "results.json").read_text())["failures"]

    source = folder / "stencils/jacobi.cu"
    source.write_text(source.read_text().replace("0.25f", "0.26f"))
    assert "the error is" in run("--programs", "stencils/jacobi").stdout


def test_a_recipe_gives_the_weights_without_holding_them():
    model = workloads.seeded(torch.nn.Linear(300, 200, bias=False))
    packed = torch.nn.functional.pad(model.weight.t(), (0, 56))
    data = packed.contiguous().numpy().tobytes()
    header = json.dumps({"w": {"dtype": "F32", "data_offsets": [0, len(data)]}})
    file = len(header).to_bytes(8, "little") + header.encode() + data
    recipe = weights.to_recipe(file, model)
    assert len(recipe["rest"]) + len(recipe["parts"][0][2]) < len(file) / 30
    assert weights.from_recipe(recipe, model) == file
    model.weight[7, 7] = 0
    with pytest.raises(ValueError, match="other weights"):
        weights.from_recipe(recipe, model)
