"""`polyloom cc` in a C project, with gcc and Clang as the real compiler."""

import json
import os
import re
from pathlib import Path

import pytest

from compiler.cc.testing import (
    COMPILERS,
    POLYLOOM,
    TOOLS,
    cc,
    is_optimized,
    run,
)

KERNEL = """\
#include "kernel.h"
const char* Place(void) { return __FILE__; }
void Square(int n, double a[N][N], double c[N][N]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i][j] += SCALE * a[i][k] * a[k][j];
}
"""
HEADER = """\
#define N 200
#ifndef SCALE
#define SCALE 1
#endif
const char* Place(void);
void Square(int n, double a[N][N], double c[N][N]);
"""
MAIN = """\
#include <stdio.h>
#include "src/kernel.h"
static double a[N][N], c[N][N];
int main(int argc, char** argv) {
  a[7][3] = a[3][199] = 3;
  Square(N, a, c);
  printf("%g %s\\n", c[7][199], argc > 1 ? argv[1] : Place());
  return argc > 2;
}
"""
KERNEL_C = Path("src/kernel.c")
OUTPUT = "9 src/kernel.c\n"


def prepend(text):
    KERNEL_C.write_text(text + KERNEL)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{TOOLS}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("POLYLOOM_CC", COMPILERS["gcc"])
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    Path("src").mkdir()
    KERNEL_C.write_text(KERNEL)
    Path("src/kernel.h").write_text(HEADER)
    Path("main.c").write_text(MAIN)


@pytest.fixture(params=COMPILERS)
def real(request, monkeypatch, project):
    monkeypatch.setenv("POLYLOOM_CC", COMPILERS[request.param])
    return COMPILERS[request.param]


def test_compiles_and_links_in_one_command(real):
    strict = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    assert cc(*strict, "main.c", KERNEL_C, "-lm").stderr == ""
    assert is_optimized("a.out")
    assert run("./a.out").stdout == OUTPUT


def test_compiles_then_links(real):
    cc("-c", "-O2", "-D", "SCALE=2", "main.c", KERNEL_C)
    cc("main.o", "kernel.o", "-o", "program")
    assert is_optimized("program")
    assert run("./program").stdout == "18 src/kernel.c\n"


@pytest.mark.parametrize(
    "flags",
    [
        "-MD",
        "-MMD -MP -o out.o",
        "-MD -MT target -MF out.d",
        "-Wp,-MMD,out.d",
    ],
)
def test_dependency_file_is_the_real_compilers(real, flags):
    run(real, "-c", *flags.split(), KERNEL_C)
    (file,) = Path().glob("*.d")
    expected = file.read_text()
    file.unlink()
    cc("-c", *flags.split(), KERNEL_C)
    assert file.read_text() == expected
    assert is_optimized(*Path().glob("*.o"))


@pytest.mark.parametrize("flags", ["-E", "-MM", "--version", "-O0 -S -o -"])
def test_is_the_real_compiler_where_nothing_is_optimized(flags):
    arguments = [*flags.split(), KERNEL_C]
    assert cc(*arguments).stdout == run("gcc", *arguments).stdout


def test_assembly_is_reproducible():
    first, second = (cc("-g", "-S", "-o-", KERNEL_C).stdout for _ in range(2))
    assert "__cpu_model" in first
    assert first == second


def test_response_files_and_languages():
    KERNEL_C.rename("src/the kernel.txt")
    Path("inner").write_text("'-DSCALE=(1 + 2)'")
    Path("outer").write_text('@inner -x c "src/the kernel.txt"\nmain.c')
    cc("@outer")
    assert is_optimized("a.out")
    assert run("./a.out").stdout == "27 src/the kernel.txt\n"


def test_a_response_file_that_names_itself():
    Path("again").write_text("@again " * 4)
    assert "@" in cc("@again", status=1, timeout=120).stderr


def test_a_source_from_windows():
    source = Path("src/mon modèle.c")
    text = ("/* café */\n" + KERNEL).replace("\n", "\r\n")
    source.write_bytes(b"\xef\xbb\xbf" + text.encode("latin-1"))
    assert cc("main.c", source).stderr == ""
    assert is_optimized("a.out")
    assert run("./a.out").stdout == f"9 {source}\n"


def test_headers_are_not_found_beside_the_rewritten_copy(monkeypatch):
    Path("tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(Path("tmp").absolute()))
    Path("scale.h").write_text("#define SCALE 1\n")
    Path("tmp/scale.h").write_text('#define SCALE 1\n#define __FILE__ "x"\n')
    prepend('#include "../scale.h"\n')
    cc("main.c", KERNEL_C)
    assert is_optimized("a.out")
    assert run("./a.out").stdout == OUTPUT


def test_a_program_needs_no_openmp_runtime(real):
    cc("main.c", KERNEL_C)
    assert not re.search(rb"libg?omp", Path("a.out").read_bytes())


def test_links_statically():
    cc("-static", "main.c", KERNEL_C)
    assert run("./a.out").stdout == OUTPUT


def test_runs_beside_the_programs_own_openmp():
    call = "#pragma omp parallel\n#pragma omp single\nSquare(N, a, c);"
    twice = MAIN.replace("Square(N, a, c);", f"Square(N, a, c);\n{call}")
    Path("main.c").write_text(twice)
    cc("-fopenmp", "main.c", KERNEL_C)
    assert is_optimized("a.out")
    bound = os.environ | {"OMP_PROC_BIND": "true"}
    assert run("./a.out", env=bound).stdout == "18 src/kernel.c\n"


def test_errors_and_warnings_are_about_the_original():
    prepend("static int unused;\nvoid f(void) { int idle; }\n")
    assert "src/kernel.c:2:" in cc("-c", "-Wall", KERNEL_C).stderr
    before = Path("kernel.o").read_bytes()
    prepend("int broken(;\n")
    errors = cc("-c", KERNEL_C, status=1).stderr
    assert errors == run("gcc", "-c", KERNEL_C, status=1).stderr
    assert Path("kernel.o").read_bytes() == before


@pytest.mark.parametrize(
    ("text", "flag", "remark"),
    [
        (
            "int f(void) { int g(void) { return 1; } return g(); }",
            "-g",
            "error",
        ),
        ("", "-frounding-math", "cannot honour -frounding-math"),
        ("#ifdef __clang__\n#define SCALE 2\n#endif", "-g", "depends on"),
        (
            "#ifndef __SSP_ALL__\n#define SCALE 2\n#endif",
            "-fstack-protector-all",
            "depends on",
        ),
    ],
)
def test_keeps_the_meaning_and_says_what_it_gave_up(text, flag, remark):
    prepend(text + "\n")
    assert remark in cc(flag, "--remarks", "main.c", KERNEL_C).stderr
    assert not is_optimized("a.out")
    assert run("./a.out").stdout == OUTPUT


def test_dormant_openmp_pragmas_stay_off():
    prepend("void f(void) {\n#pragma omp barrier\n}\n")
    assert cc("-c", KERNEL_C).stderr == ""
    assert is_optimized("kernel.o")
    assert b"GOMP_barrier" not in Path("kernel.o").read_bytes()


def test_flags_that_change_types_reach_the_optimizer():
    cc("-funsigned-char", "-DSCALE=(char)-1", "main.c", KERNEL_C)
    assert is_optimized("a.out")
    assert run("./a.out").stdout == "2295 src/kernel.c\n"


def test_wrong_usage(monkeypatch):
    assert "--fp" in cc("--fp", "fast", "main.c", status=2).stderr
    cc("-c", "main.c", KERNEL_C, "-o", "both.o", status=1)
    monkeypatch.setenv("POLYLOOM_CC", "absent")
    assert "cannot run absent" in cc("--version", status=1).stderr


def test_flags_that_do_not_suit_the_input():
    errors = run(POLYLOOM, "check", "main.c", "--input=x.npy", status=2).stderr
    assert "is a C file" in errors
    errors = run(POLYLOOM, "check", "net.pt2", "-DN=1", status=2).stderr
    assert "is not a C file" in errors


def test_make():
    Path("Makefile").write_text(
        "CFLAGS = -O2 -MMD\nmain: main.o src/kernel.o\n-include src/kernel.d\n"
    )
    make = ["make", f"CC={POLYLOOM} cc"]
    run(*make)
    assert is_optimized("main")
    assert run("./main").stdout == OUTPUT
    run(*make, "--question")
    run(*make, "--question", "--what-if=src/kernel.h", status=1)


def test_cmake(real, monkeypatch):
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\n"
        "project(example C)\n"
        "add_library(kernel SHARED src/kernel.c)\n"
        "add_executable(main main.c)\n"
        "target_link_libraries(main kernel)\n"
    )
    monkeypatch.setenv("CC", f"{POLYLOOM} cc")
    run("cmake", "-B", "build", "-DCMAKE_BUILD_TYPE=Release")
    run("cmake", "--build", "build")
    assert is_optimized("build/libkernel.so")
    assert run("build/main").stdout == f"9 {KERNEL_C.absolute()}\n"
    assert "Building" not in run("cmake", "--build", "build").stdout


WHOLE = ["main.c", "--with", KERNEL_C]


def test_run_builds_and_runs_a_program():
    assert (
        run(POLYLOOM, "run", *WHOLE, "-DSCALE=2", "--", "x").stdout == "18 x\n"
    )
    failure = run(POLYLOOM, "run", *WHOLE, "--", "x", "y", status=1)
    assert "exits with status 1" in failure.stderr
    assert "has no main" in run(POLYLOOM, "run", KERNEL_C, status=1).stderr


def test_check_compares_what_a_program_prints():
    assert "2 equal words" in run(POLYLOOM, "check", *WHOLE).stdout
    # The two builds differ in name.
    Path("main.c").write_text(MAIN.replace("Place()", "argv[0]"))
    failure = run(POLYLOOM, "check", *WHOLE, status=1)
    assert "optimization changes the output: line 1" in failure.stderr


def test_check_tries_each_region_of_a_file_without_main():
    assert run(POLYLOOM, "check", KERNEL_C).stdout.startswith("ok")


@pytest.mark.parametrize("arguments", [WHOLE, [KERNEL_C]])
def test_bench_times_both_builds(arguments):
    result = run(POLYLOOM, "bench", *arguments, "--seconds=0", "--json")
    report = json.loads(result.stdout)
    assert report["median_ms"] > 0
    assert report["plain_median_ms"] > 0
