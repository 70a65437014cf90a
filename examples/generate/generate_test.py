"""Builds and runs generate.c as docs/language-models.md says."""

import os
import subprocess

import pytest
import torch
import transformers

import polyloom
from tests.cuda.emulator import testing as emulator
from tools import runfiles


@pytest.mark.parametrize("target", ["openmp", "cuda"])
def test_it_gives_the_tokens_of_transformers(target, tmp_path):
    emulator.load()
    torch.manual_seed(0)
    config = transformers.GPT2Config(
        vocab_size=99, n_embd=32, n_layer=1, n_head=2, initializer_range=0.5
    )
    model = transformers.GPT2LMHeadModel(config).eval()
    fast = polyloom.transformers.compile(model, max_length=16, target=target)
    fast.save(tmp_path / "chat.so")
    source = runfiles.path("examples/generate/generate.c")
    flags = "-Wall", "-Wextra", "-Werror", "-I."
    build = os.environ["CC"], *flags, source, "./chat.so", "-o", "generate"
    subprocess.run(build, cwd=tmp_path, check=True)

    def generate(count):
        return subprocess.run(
            ["./generate", "chat.weights.safetensors", count, "7", "8", "20"],
            cwd=tmp_path,
            env=emulator.environment(),
            capture_output=True,
            text=True,
        )

    expected = model.generate(torch.tensor([[7, 8, 20]]), max_new_tokens=9)
    assert [*map(int, generate("9").stdout.split())] == expected[0, 3:].tolist()
    assert "at most 16" in generate("20").stderr
