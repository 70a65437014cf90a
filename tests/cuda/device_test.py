"""The device has the last word, with the emulator as the device."""

import json
import subprocess

import numpy as np
import pytest
import torch
from torch import nn

from frontends.torch import testing as frontend
from tests.cuda.emulator import testing as emulator
from tools import runfiles

POLYLOOM = runfiles.path("compiler/compiler")
OWN = "--vendor-libraries", "off"
# What only the sources of some candidates hold.
TENSOR_CORES, VENDOR = "mma.sync", "cublasLtMatmul"
FAST = "emulator_take_microseconds(1);"
SLOW = "emulator_take_microseconds(100);"
FAST_TENSOR_CORES = f"{TENSOR_CORES} => {FAST}"
SLOW_OWN_KERNELS = f"__syncthreads => {SLOW}"


class Project:
    """A linear layer of halves, and a file of recipes."""

    def __init__(self, folder):
        self.folder, self.file = folder, folder / "recipes.json"
        self.cache_megabytes = 0
        self.export()

    def export(self, activation=nn.ReLU, model=None, shape=(32, 64)):
        torch.manual_seed(0)
        model = model or nn.Sequential(nn.Linear(64, 64), activation())
        self.model, self.x = model.half(), torch.randn(shape).half()
        frontend.export(self.model, [self.x], self.folder / "model.pt2")
        np.save(self.folder / "x.npy", self.x)

    def polyloom(self, command, *flags, status=0, **settings):
        """Returns what it prints, and notes the calls of all processes."""
        trace = self.folder / "trace"
        trace.write_text("")
        settings = {"multiprocessors": 1, "trace": trace, **settings}
        variables = emulator.environment(**settings) | {
            "POLYLOOM_CACHE": str(self.folder / "cache"),
            "POLYLOOM_CACHE_MEGABYTES": str(self.cache_megabytes),
            "POLYLOOM_RECIPES": str(self.file),
        }
        result = subprocess.run(
            [POLYLOOM, command, "model.pt2", "--target", "cuda", *flags],
            cwd=self.folder,
            env=variables,
            capture_output=True,
            text=True,
        )
        assert result.returncode == status, result.stderr
        self.calls = trace.read_text().splitlines()
        self.output = result.stdout + result.stderr
        return self.output

    def run(self, *flags, **settings):
        """Compiles and calls it in one process, and checks the result."""
        files = "--input", "x.npy", "-o", "y.npz"
        output = self.polyloom("run", *files, *flags, **settings)
        (result,) = np.load(self.folder / "y.npz").values()
        expected = self.model(self.x).detach()
        torch.testing.assert_close(
            torch.from_numpy(result), expected, rtol=2e-3, atol=2e-3
        )
        return output

    def library(self, *flags, **settings):
        self.polyloom("compile", "-o", "model.so", *flags, **settings)
        return (self.folder / "model.so").read_bytes()

    def source(self, *flags, **settings):
        emit = "--emit", "source", "-o", "source.cu"
        self.polyloom("compile", *emit, *flags, **settings)
        assert not self.has_launched
        return (self.folder / "source.cu").read_text()

    def recipes(self, kind):
        recipes = json.loads(self.file.read_text())["recipes"]
        return [recipe for recipe in recipes if recipe["kind"] == kind]

    @property
    def has_launched(self):
        return "cuLaunchKernelEx" in self.calls

    @property
    def has_timed(self):
        return "cuEventElapsedTime" in self.calls


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="module")
def _winner(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("winner"))
    library = project.library(sabotage=SLOW_OWN_KERNELS)
    assert project.has_timed, project.output
    return project.file.read_text(), library


@pytest.fixture
def measured(project, _winner):
    """A project in which cuBLASLt has won, which is not the default."""
    text, project.first_library = _winner
    project.file.write_text(text)
    return project


def test_a_winner_is_stored_and_replayed(measured):
    (recipe,) = measured.recipes("library")
    assert recipe["cpu"] == "Emulator (sm_80)"
    assert recipe["choice"] in recipe["tried"] and recipe["checked"]
    before = measured.file.read_text()
    assert measured.library() == measured.first_library
    assert not measured.has_launched
    assert measured.file.read_text() == before
    assert VENDOR in measured.source()
    measured.run()


def test_a_recipe_is_for_its_device_unless_the_file_is_named(measured):
    assert VENDOR not in measured.source(name="Other")
    assert VENDOR not in measured.source(devices=0)
    named = "--recipes", measured.file
    assert VENDOR in measured.source(*named, devices=0)
    assert VENDOR not in measured.source(*named, "--gpu", "sm_86")


def test_a_recipe_vouches_for_no_other_kernel(measured):
    measured.export(shape=(48, 64))
    assert VENDOR not in measured.source()

    # The library applies this one itself, so its call is another.
    measured.export(activation=lambda: nn.GELU("tanh"))
    unchecked = measured.file.read_text()
    assert VENDOR not in measured.source()
    assert "was checked for another kernel" in measured.output
    measured.library()
    assert measured.has_launched and not measured.has_timed
    assert VENDOR in measured.source()

    # A plain kernel that gives only zeros can vouch for nothing.
    measured.file.write_text(unchecked)
    measured.library(sabotage="__syncthreads => return;")
    assert "are NaN or zero" in measured.output
    assert VENDOR not in measured.source()


def test_tensor_cores_are_the_default_until_they_lose(project):
    assert TENSOR_CORES in project.source(*OWN)
    project.run(*OWN, sabotage=f"{TENSOR_CORES} => {SLOW}")
    assert TENSOR_CORES not in project.source(*OWN)


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        (f"{FAST} return;", "a result has an error of"),
        ("*(int*)8 = 1;", "CUDA_ERROR_ILLEGAL_ADDRESS"),
        ("__builtin_trap();", "crashed"),
    ],
)
def test_a_bad_candidate_is_dropped(project, code, reason):
    output = project.run(*OWN, sabotage=f"{TENSOR_CORES} => {code}")
    assert "is dropped after a check on the GPU" in output and reason in output
    (recipe,) = project.recipes("block tile")
    assert recipe["choice"] not in recipe["dropped"]
    assert any(reason in text for text in recipe["dropped"].values())
    assert TENSOR_CORES not in project.source(*OWN)


def test_a_candidate_that_does_not_end_is_dropped(project):
    output = project.run(*OWN, sabotage=f"{TENSOR_CORES} => pause();")
    assert "is dropped" in output and "has not ended" in output


def test_a_candidate_that_goes_wrong_while_it_is_timed_is_dropped(project):
    code = "if (emulator_microseconds() > 1500 && blockIdx.x == 0) return;"
    output = project.run(*OWN, sabotage=f"{TENSOR_CORES} => {code}")
    assert "is dropped" in output and project.has_timed


def test_the_vendor_has_to_beat_the_best_of_our_own(project):
    project.run(sabotage=SLOW_OWN_KERNELS)
    assert [x["choice"] for x in project.recipes("library")] == ["cuBLASLt"]
    assert VENDOR in project.source()

    # Now the plain kernel is still slower than the vendor's, but not the best.
    project.file.unlink()
    project.run(sabotage=f"{SLOW_OWN_KERNELS}\n{FAST_TENSOR_CORES}")
    assert [x["choice"] for x in project.recipes("library")] == ["own"]
    assert TENSOR_CORES in project.source()


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        ([], {"multiprocessors": 100}),
        ([], {"devices": 0}),
        (["--gpu", "sm_86"], {}),
        (["-O0"], {}),
        (["--recipes", "none"], {}),
    ],
)
def test_nothing_is_measured(project, flags, settings):
    project.library(*flags, **settings)
    assert not project.has_launched and not project.file.exists()


def test_a_network_with_a_vendors_layouts_is_measured_once(project):
    torch.manual_seed(0)
    layers = nn.Conv2d(16, 16, 3), nn.ReLU(), nn.Conv2d(16, 32, 1), nn.Tanh()
    project.export(model=nn.Sequential(*layers), shape=(1, 16, 8, 8))
    slow = {"sabotage": SLOW_OWN_KERNELS}
    assert "polyloom:" not in project.run(**slow)
    assert [x["choice"] for x in project.recipes("library")] == ["cuDNN"] * 2
    project.library(**slow)
    assert not project.has_launched


def test_a_full_device_leaves_no_verdict(project):
    project.cache_megabytes = 100
    project.library(*OWN, memory=20000)
    assert "nothing more is measured on the GPU" in project.output
    assert not project.file.exists()
    project.library(*OWN)
    assert project.has_timed


def test_the_cache_keeps_what_the_file_cannot(project):
    project.cache_megabytes = 100
    (project.folder / ".polyloom-recipes.lock").mkdir()
    first = project.library(*OWN, sabotage=FAST_TENSOR_CORES)
    assert "is used, but not stored" in project.output
    assert project.library(*OWN) == first and not project.has_launched


def test_tune_measures_light_kernels_and_revises_a_choice(project):
    def tune(code):
        sabotage = f"{TENSOR_CORES} => {code}"
        flags = *OWN, "--seconds", "600"
        return project.polyloom(
            "tune", *flags, sabotage=sabotage, multiprocessors=100
        )

    assert "1 win" in tune(FAST)
    assert TENSOR_CORES in project.source(*OWN)
    assert "0 wins" in tune(SLOW)
    assert TENSOR_CORES not in project.source(*OWN)
    assert "no CUDA device" in project.polyloom("tune", status=1, devices=0)
