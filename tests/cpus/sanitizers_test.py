"""Generated code under ASan and UBSan, and under TSan."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.cpus import cases, testing
from tools import runfiles

LIBRARIES = Path(os.environ["CC"]).parents[1] / "lib"


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")  # Those of the caller.


def call(case, sanitizers, edit=str):
    # TSan does not see accesses of more than 16 bytes.
    cpu = ["--cpu", "x86-64" if sanitizers == "thread" else "native"]
    testing.polyloom(
        "compile", case.path, *cpu, "--emit=source", "-o", "model.c"
    )
    source = Path("model.c")
    source.write_text(edit(source.read_text()))
    caller = runfiles.path("tests/cpus/call_library.c")
    clang = [os.environ["CC"], "-O1", "-march=native", "-DPL_LEAST_SHARE=1"]
    clang += [f"-fsanitize={sanitizers}", "-fno-sanitize-recover=all"]
    clang += [f"-Wl,-rpath,{LIBRARIES}"]
    library = ["-shared", "-fPIC", "-lm", "-o", testing.LIBRARY]
    subprocess.check_call([*clang, source, *library])
    subprocess.check_call([*clang, caller, "-include", "model.h", "-ldl"])
    return testing.call(["./a.out"], case.inputs, threads=3)


@pytest.mark.parametrize("sanitizers", ["address,undefined", "thread"])
@pytest.mark.parametrize("name", cases.CASES)
def test_generated_code_is_clean(name, sanitizers):
    case = cases.make(name)
    testing.assert_results(call(case, sanitizers), case.expected)


def test_missing_synchronization_is_found():
    def unordered(source):
        return re.sub("__ATOMIC_[A-Z_]+", "__ATOMIC_RELAXED", source)

    case = cases.make("transformer")
    call(case, "thread", unordered)
    # On a busy machine, a call may end before a worker has taken a task.
    calls = (testing.call(["./a.out"], case.inputs, 3) for _ in range(200))
    assert any(b"data race" in called.stderr for called in calls)
