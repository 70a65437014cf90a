"""Builds copies of examples/downstream, in each way that docs/bazel.md gives.

The projects have a toolchain of their own, and no disk cache: they share only
an HTTP cache, which this test serves on loopback.
"""

import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

from tools import runfiles

CHECKOUT = runfiles.path("LICENSE").resolve().parent
BUILD_PREFIX = Path(os.environ["CC"]).parents[1]
PREFIX = Path(
    runfiles.path("../polyloom_downstream_environment/prefix.txt").read_text()
)
OUTPUTS = ["scorer.so", "scorer.h", "scorer.weights.safetensors"]

MORE_BUILD = """
load("@polyloom//:defs.bzl", "polyloom_library")

polyloom_library(name = "exported", src = "exported.pt2")
polyloom_library(
    name = "kernels", src = "exported.pt2", target = "cuda", gpu = "sm_90"
)
polyloom_library(
    name = "split",
    src = "split.onnx",
    extra_srcs = ["split.data"],
    dims = {"batch": "1:8"},
)
cc_library(
    name = "step", hdrs = ["include/step.h"], includes = ["include"],
    defines = ["FACTOR=0.5"],
)
polyloom_library(
    name = "scale", src = "scale.c", deps = [":step"], copts = ["-DBIAS=0.25"]
)
polyloom_library(name = "twice", src = "twice.cc", copts = ["-std=c++20"])
cc_test(
    name = "test", size = "small", srcs = ["test.c"],
    deps = [":exported", ":scale", ":split", ":twice"],
)
"""

MORE_FILES = {
    "BUILD": MORE_BUILD,
    "include/step.h": "#define STEP(x) ((x) * FACTOR + BIAS)\n",
    "scale.c": """
#include <step.h>
void scale(int n, float* x) { for (int i = 0; i < n; i++) x[i] = STEP(x[i]); }
""",
    "twice.cc": """
#include <span>
extern "C" void twice(int n, float* x) {
  std::span all(x, n);
  for (float& value : all) value *= 2;
}
""",
    "test.c": """
#include "more/exported.h"
#include "more/split.h"
void scale(int n, float* x), twice(int n, float* x);
static float x[4096] = {1, 2}, y[2], z[2];
int main(void) {
  const int64_t shape[] = {1, 2};
  polyloom_tensor in = {x, POLYLOOM_FLOAT32, 2, shape}, out = in;
  polyloom_model *a, *b;
  if (exported_create("more/exported.weights.safetensors", &a, 0)) return 1;
  if (split_create("more/split.weights.safetensors", &b, 0)) return 2;
  out.data = y;
  if (exported_run(a, &in, &out, 0) || y[0] != 5 || y[1] != 11) return 3;
  out.data = z;
  if (split_run(b, &in, &out, 0) || z[0] != 7 || z[1] != 10) return 4;
  scale(4096, x);
  twice(4096, x);
  return x[1] == 2.5 && x[4095] == 0.5 ? 0 : 5;
}
""",
}


def output_of(*command, **options):
    return subprocess.check_output(command, text=True, **options)


class Project:
    """A copy of the example, with a Bazel server of its own."""

    def __init__(self, folder, cache, startup=(), flags=()):
        self.root = folder / "project"
        shutil.copytree(
            CHECKOUT / "examples/downstream",
            self.root,
            ignore=shutil.ignore_patterns("bazel-*"),
        )
        self.log = folder / "actions.json"
        self.startup = [
            f"--output_base={folder}/output",
            "--host_jvm_args=-XX:TieredStopAtLevel=1",
            "--max_idle_secs=600",
            "--nohome_rc",
            "--nosystem_rc",
            *startup,
        ]
        self.flags = ["--repository_disable_download", *flags]
        self.build_flags = [
            "--disk_cache=",
            f"--remote_cache={cache}",
            "--remote_download_all",
            f"--execution_log_json_file={self.log}",
            # As on a remote executor, which has only the declared inputs.
            f"--sandbox_block_path={BUILD_PREFIX}/lib",
            f"--sandbox_block_path={BUILD_PREFIX}/x86_64-conda-linux-gnu",
        ]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._run("shutdown")

    def _run(self, *arguments):
        return subprocess.run(
            [CHECKOUT / "tools/bazel", *self.startup, *arguments],
            cwd=self.root,
            env={
                "CC": f"{PREFIX}/bin/gcc",
                "HOME": str(self.root.parent),
                "PATH": f"{PREFIX}/bin:{os.environ['PATH']}",
                "POLYLOOM_BUILD_CACHE": str(BUILD_PREFIX.parents[1]),
            },
            capture_output=True,
            text=True,
        )

    def bazel(self, command, *arguments, succeeds=True):
        flags = self.flags + (self.build_flags if command != "query" else [])
        result = self._run(command, *flags, *arguments)
        assert (result.returncode == 0) == succeeds, (
            result.stdout + result.stderr
        )
        return result

    def write(self, package, files):
        for name, text in files.items():
            file = self.root / package / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)

    def actions(self, mnemonic):
        """Those of the last build."""
        text = "[" + self.log.read_text().replace("\n}{", "\n},{") + "]"
        return [x for x in json.loads(text) if x["mnemonic"] == mnemonic]

    def cache_hits(self):
        return [action["cacheHit"] for action in self.actions("Polyloom")]

    def built(self, name):
        return self.root / "bazel-bin" / name


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    """The URL of an empty WebDAV server, which Bazel takes as a cache."""
    folder = tmp_path_factory.mktemp("cache")
    (folder / "ac").mkdir()
    (folder / "cas").mkdir()
    command = [PREFIX / "bin/rclone", "serve", "webdav", folder]
    command += ["--addr=127.0.0.1:0", "--config=/dev/null"]
    log = folder / "log"
    with (
        log.open("w") as errors,
        subprocess.Popen(command, stderr=errors) as server,
    ):
        while not (url := re.search(r"(http://[\d.:]+)/", log.read_text())):
            assert server.poll() is None, log.read_text()
            time.sleep(0.1)
        yield url[1]
        server.terminate()


@pytest.fixture(scope="module")
def project(tmp_path_factory, cache):
    """The example through WORKSPACE, once its tests have passed."""
    folder = tmp_path_factory.mktemp("workspace")
    flags = [f"--override_repository=polyloom={CHECKOUT}"]
    with Project(folder, cache, flags=flags) as project:
        assert "3 tests pass" in project.bazel("test", "//...").stdout
        assert project.cache_hits() == [False, False]
        yield project


def test_the_project_keeps_its_own_toolchain(project):
    compilers = {x["commandArgs"][0] for x in project.actions("CppCompile")}
    assert compilers == {f"{PREFIX}/bin/gcc"}


def test_programs_need_nothing_of_polyloom(project):
    for program in ["scorer_test", "product_test"]:
        lines = output_of("ldd", project.built(program)).splitlines()
        needed = {Path(x.split()[0]).name.split(".so")[0] for x in lines}
        assert needed <= {
            *("ld-linux-x86-64", "linux-vdso", "scorer"),
            *("libc", "libdl", "libgcc_s", "libm", "libpthread"),
            "libstdc++",
        }
        assert project.built(program).stat().st_size < 200_000


def test_the_c_file_is_optimized_for_threads(project):
    assert b"pthread_create" in project.built("product.pic.o").read_bytes()


def test_the_command_runs_in_the_callers_folder(project):
    graph = "bazel-bin/scorer.sdfg.json"
    result = project.bazel("run", "@polyloom//:polyloom", "--", "check", graph)
    assert result.stdout.startswith("ok")


def write_models(folder):
    weight = np.array([[1, 2], [3, 4]], "float32")
    linear = torch.nn.Linear(2, 2, bias=False)
    linear.weight.data = torch.from_numpy(weight)
    exported = torch.export.export(linear, (torch.ones(1, 2),))
    torch.export.save(exported, folder / "exported.pt2")

    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 20]>
        split (float[batch, 2] x) => (float[batch, 2] y) { y = MatMul(x, w) }
    """)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
    onnx.save(
        model,
        folder / "split.onnx",
        save_as_external_data=True,
        location="split.data",
        size_threshold=0,
    )


def test_each_kind_of_source_and_target(project):
    project.write("more", MORE_FILES)
    write_models(project.root / "more")
    project.bazel("test", "//more:all")
    assert b"pthread_create" in project.built("more/twice.pic.o").read_bytes()
    assert "run_on_device" in project.built("more/kernels.h").read_text()
    assert b".target sm_90" in project.built("more/kernels.so").read_bytes()


def test_mistakes_are_named(project):
    mistakes = {
        'src = "a.pt2", cpu = "native"': "attribute cpu: a build must not",
        'src = "a.pt2", target = "cuda"': 'attribute gpu: target = "cuda"',
        'src = "a.pt2", copts = ["-w"]': "attribute copts: is for a C file",
        'src = "a.c", dims = {"n": "1"}': "attribute dims: is for a model",
        'src = "a.pt2", cpu = "z80"': "unknown CPU 'z80'",
        'src = "a.pt2"': "polyloom: wrong/a.pt2: ",
        'src = "a.c"': "wrong/a.c:1:",
    }
    build = 'load("@polyloom//:defs.bzl", "polyloom_library")\n' + "".join(
        f'polyloom_library(name = "t{i}", {attributes})\n'
        for i, attributes in enumerate(mistakes)
    )
    project.write("wrong", {"BUILD": build, "a.pt2": "?", "a.c": "?\n"})
    result = project.bazel("build", "-k", "//wrong:all", succeeds=False)
    for message in mistakes.values():
        assert message in result.stderr


def commit_checkout(repository):
    """Makes a repository of the checkout's files, and returns its commit."""
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    output_of(*git, "init", "--quiet", repository)
    git += [f"--git-dir={repository}/.git", f"--work-tree={CHECKOUT}"]
    output_of(*git, "add", ".", cwd=CHECKOUT)
    output_of(*git, "commit", "--quiet", "--message=Test")
    return output_of(*git, "rev-parse", "HEAD").strip()


def test_a_second_checkout_from_git_hits_the_cache(project, cache, tmp_path):
    repository = tmp_path / "polyloom"
    commit = commit_checkout(repository)
    with Project(tmp_path, cache) as second:
        workspace = second.root / "WORKSPACE"
        workspace.write_text(
            'load("@bazel_tools//tools/build_defs/repo:git.bzl",'
            ' "git_repository")\n'
            + workspace.read_text()
            .replace("local_repository", "git_repository")
            .replace(
                'path = "../.."',
                f'remote = "{repository.as_uri()}", commit = "{commit}"',
            )
        )
        assert "3 tests pass" in second.bazel("test", "//...").stdout
        runners = [x["runner"] for x in second.actions("Polyloom")]
        assert runners == ["remote cache hit"] * 2

        # Only this copy has no bazel-* links for a wildcard to follow.
        # A query takes the root packages of all repositories to be one.
        second.write("user", {"BUILD": 'filegroup(name = "user")'})
        # A group of packages cannot be private, and nothing can depend on one.
        targets = "@polyloom//...:*"
        public = second.bazel(
            "query",
            f'visible(//user, {targets}) - kind("package group", {targets})',
        )
        assert public.stdout.split() == [
            "@polyloom//:api",
            "@polyloom//:polyloom",
        ]


def test_a_module_in_another_folder_gets_the_same_bytes(
    project, cache, tmp_path
):
    offline = output_of(
        CHECKOUT / "tools/offline_modules",
        env=os.environ | {"POLYLOOM_BUILD_CACHE": str(BUILD_PREFIX.parents[1])},
    ).strip()
    flags = ["--config=bzlmod", f"--override_module=polyloom={CHECKOUT}"]
    with Project(tmp_path, cache, [f"--bazelrc={offline}"], flags) as module:
        (module.root / "WORKSPACE").unlink()
        assert "3 tests pass" in module.bazel("test", "//...").stdout
        # The compiler has another path here, so these really ran.
        assert [x["cacheHit"] for x in module.actions("Polyloom")] == [
            False
        ] * 2
        for name in [*OUTPUTS, "product.pic.o"]:
            assert (
                module.built(name).read_bytes()
                == project.built(name).read_bytes()
            )
