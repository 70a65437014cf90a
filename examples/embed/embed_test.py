"""Builds and runs two_threads.c as docs/c-interface.md says."""

import os
import subprocess

import torch

from examples.embed import export_classifier
from tools import runfiles


def test_two_threads_get_pytorchs_scores(tmp_path):
    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    export_classifier.export(tmp_path / "classifier.pt2")
    polyloom = runfiles.path("compiler/compiler")
    run(polyloom, "compile", "classifier.pt2", "-o", "classifier.so")
    source = runfiles.path("examples/embed/two_threads.c")
    flags = ["-Wall", "-Wextra", "-Werror", "-I.", "-pthread"]
    run(
        os.environ["CC"], *flags, source, "./classifier.so", "-o", "two_threads"
    )
    lines = run("./two_threads", "classifier.weights.safetensors").splitlines()

    for batch, line in zip((2, 3), lines, strict=True):
        images = torch.arange(batch * 3 * 32 * 32) % 17 * float(batch)
        expected = export_classifier.classifier()(images.view(-1, 3, 32, 32))
        scores = torch.tensor([float(word) for word in line.split()])
        assert (scores - expected.flatten()).norm() < 1e-5 * expected.norm()
