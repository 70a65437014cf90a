"""Loops under OpenMP's pragmas, with -fopenmp and without."""

import re
from pathlib import Path

import pytest

from compiler.cc.testing import COMPILERS, POLYLOOM, cc, run

PROGRAM = """\
#include <stdio.h>
#include <stdlib.h>
#include <dirent.h>
enum {{ N = 500 }};
double a[N][N], b[N][N], c[N][N];
static int threads(void) {{
  int count = -2;
  for (DIR* tasks = opendir("/proc/self/task"); readdir(tasks);) count++;
  return count;
}}
int main(int count, char** words) {{
  int i = -1, j = -1, k = -1, kept = 0;
  for (int x = 0; x < N * N; x++) {{
    a[x / N][x % N] = rand() % 5;
    b[x / N][x % N] = rand() % 3;
  }}
  puts(words[0] ? "" : "?");
{code}
  int used = threads(), line = __LINE__;
  for (int x = 0; x < N; x++) printf("%g ", c[x][x * 7 % N]);
  printf("%d %d %d\\n", kept, line, used * {tells_threads});
}}
"""
FIRST_LINE = 18
ROW = "for (j = 0; j < N; j++) for (k = 0; k < N; k++) "
UPDATE = "c[i][j] += a[i][k] * b[k][j];"
PRODUCT = f"for (i = 0; i < N; i++) {ROW}{UPDATE}"


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("POLYLOOM_CC", COMPILERS["gcc"])
    monkeypatch.setenv("OMP_NUM_THREADS", "4")


def taken(code, *flags, tells_threads=False):
    """The lines of `code`, from 0, at which regions start."""
    source = PROGRAM.format(code=code, tells_threads=int(tells_threads))
    Path("p.c").write_text(source)
    run(COMPILERS["gcc"], "-O2", *flags, "p.c", "-o", "plain")
    remarks = cc("-O2", *flags, "--remarks", "p.c", "-o", "fast").stderr
    assert "compiled as it is" not in remarks
    assert run("./fast").stdout == run("./plain").stdout
    lines = map(int, re.findall(r"p\.c:(\d+): optimized", remarks))
    return [x - FIRST_LINE for x in lines if x >= FIRST_LINE]


@pytest.mark.parametrize("flags", [[], ["-fopenmp"]])
@pytest.mark.parametrize(
    "pragma",
    [
        "#pragma omp parallel for private(j, k)",
        "#pragma omp parallel for collapse(2) private(k) schedule(dynamic)",
        "#pragma omp parallel private(j, k)\n#pragma omp for nowait",
        "#ifdef _OPENMP\n#pragma omp parallel for private(j, k)\n#endif",
    ],
)
def test_a_shared_nest_is_taken_whole(pragma, flags):
    code = f"{pragma}\nfor (i = 0; i < N; i++)\n{ROW}{UPDATE}"
    (line,) = taken(code, *flags)
    assert line <= pragma.count("\n") + 1


@pytest.mark.parametrize(
    "clause",
    ["", "num_threads(3)", "num_threads(count + 1)", "if(count > 1)", "if(N)"],
)
def test_the_number_of_threads_stays(clause):
    code = f"#pragma omp parallel for private(j, k) {clause}\n{PRODUCT}"
    assert taken(code, "-fopenmp", tells_threads=True) == [0]


def test_a_private_variable_keeps_its_value():
    code = (
        "#pragma omp parallel for private(j, k)\nfor (i = 0; i < N; i++)\n"
        f"{ROW}{UPDATE}\nkept = i + j;"
    )
    assert taken(code, "-fopenmp") == [2]


def test_the_threads_of_a_team_keep_their_shares():
    code = (
        "#pragma omp parallel private(j, k)\n{\n#pragma omp atomic\nkept++;\n"
        "#pragma omp for\nfor (i = 0; i < N; i++)\n"
        f"{ROW}{UPDATE}\n}}"
    )
    assert taken(code, "-fopenmp") == [6]


def test_collapsed_loops_stay_together():
    code = (
        "#pragma omp parallel for collapse(2) private(k) ordered\n"
        "for (i = 0; i < N; i++)\nfor (j = 0; j < N; j++) {\n"
        "for (k = 0; k < N; k++) c[i][j] += a[i][k] * b[k][j];\n}"
    )
    assert taken(code, "-fopenmp", "-Wall") == []


def test_each_thread_counts_for_itself():
    code = (
        "#pragma omp parallel for private(j) firstprivate(kept)\n"
        "for (i = 0; i < N; i++) { kept++;\n"
        "for (j = 0; j < N; j++) c[i][j] = kept; }"
    )
    assert 0 not in taken(code, "-fopenmp")


def test_emitted_source_is_right_if_openmp_comes_later():
    code = (
        "#pragma omp parallel private(j, k)\n{\n"
        f"#pragma omp for\n{PRODUCT}\n}}"
    )
    taken(code, "-fopenmp")
    run(POLYLOOM, "compile", "p.c", "--emit", "source", "-o", "fast.c")
    assert "without_openmp &&" in Path("fast.c").read_text()
    run(COMPILERS["gcc"], "-O2", "-fopenmp", "fast.c", "-o", "later")
    assert run("./later").stdout == run("./plain").stdout
