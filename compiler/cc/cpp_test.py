"""`polyloom c++`, and sources of C++ in the other subcommands."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from compiler.cc.testing import POLYLOOM, cc, is_optimized, run

CLANG, GXX = os.environ["CC"] + "++", shutil.which("g++")
FLAGS = "-O2", "-static-libstdc++", "-static-libgcc"
PRODUCT = """\
#include <cstdio>
#include <vector>
using Matrix = std::vector<std::vector<double>>;
namespace algebra {
void Multiply(const Matrix& a, const Matrix& b, Matrix& c) {
  for (std::size_t i = 0; i < a.size(); ++i)
    for (std::size_t j = 0; j < b[0].size(); ++j)
      for (std::size_t k = 0; k < b.size(); ++k) c[i][j] += a[i][k] * b[k][j];
}
template <typename T> void Clear(T* x, int n) {
  for (int i = 0; i < n; ++i) x[i] = 0;
}
}
int main() {
  Matrix a(150, std::vector<double>(130, 2)), c(150, std::vector<double>(170));
  Matrix b(130, std::vector<double>(170, 3));
  a[149][7] = b[9][169] = -5;
  algebra::Multiply(a, b, c);
  algebra::Clear(c[0].data(), 3);
  std::printf("%g %g %g\\n", c[0][0], c[149][169], c[75][3]);
}
"""
needs_gxx = pytest.mark.skipif(GXX is None, reason="g++ is not installed")


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("POLYLOOM_CXX", CLANG)
    monkeypatch.setenv("POLYLOOM_CC", os.environ["CC"])
    Path("product.cpp").write_text(PRODUCT)


def cxx(*arguments, **options):
    return run(POLYLOOM, "c++", *arguments, **options)


@pytest.mark.parametrize("standard", ["c++11", "c++20"])
@pytest.mark.parametrize(
    "compiler",
    [CLANG, pytest.param(GXX, marks=needs_gxx)],
    ids=["clang", "gcc"],
)
def test_stands_in_for_the_compiler(compiler, standard, monkeypatch):
    monkeypatch.setenv("POLYLOOM_CXX", compiler)
    flags = *FLAGS, f"-std={standard}", "-Wall", "-Werror"
    assert cxx(*flags, "product.cpp", "-o", "fast").stderr == ""
    assert is_optimized("fast")
    assert run("./fast").stdout == "0 743 780\n"


def test_remarks_name_a_template():
    remarks = cxx("-O2", "--remarks", "-c", "product.cpp").stderr
    assert "product.cpp:6: optimized" in remarks
    assert "product.cpp:11: " in remarks and "a template is not" in remarks


def test_each_source_has_its_own_language():
    loop = "for (int i = 0; i < 999; i++) for (int j = 0; j < 999; j++)"
    body = f"(double (*a)[999]) {{ {loop} a[j][i] += sizeof 'x'; }}\n"
    Path("of_c.c").write_text(f"void InC{body}")
    Path("of_cpp.c").write_text(f'extern "C" void InCpp{body}')
    Path("main.cc").write_text("""
        #include <cstdio>
        extern "C" void InC(double (*)[999]), InCpp(double (*)[999]);
        double a[999][999];
        int main() { InC(a), InCpp(a), std::printf("%g", a[5][6]); }""")
    cc("-O2", "-c", "of_c.c", "product.cpp")
    cxx("-O2", "-c", "of_cpp.c")
    assert all(map(is_optimized, ["of_c.o", "of_cpp.o", "product.o"]))
    cxx(*FLAGS, "main.cc", "of_c.o", "of_cpp.o", "-o", "both")
    assert run("./both").stdout == "5"


def test_the_library_still_checks_subscripts_if_asked():
    Path("past.cc").write_text(PRODUCT.replace("k < b.size()", "k <= 130"))
    cxx(*FLAGS, "-D_GLIBCXX_ASSERTIONS", "past.cc", "-o", "past")
    assert "Assertion" in run("./past", status=-signal.SIGABRT).stderr


def test_an_error_is_that_of_the_real_compiler():
    Path("wrong.cc").write_text(PRODUCT.replace("a.size()", "a.length()"))
    assert "length" in cxx("-O2", "-c", "wrong.cc", status=1).stderr


@needs_gxx
def test_the_other_subcommands_take_cpp(monkeypatch):
    monkeypatch.setenv("POLYLOOM_CXX", GXX)
    assert run(POLYLOOM, "run", "product.cpp").stdout == "0 743 780\n"
    run(POLYLOOM, "check", "product.cpp")
    assert "tiled" in run(POLYLOOM, "explain", "product.cpp").stdout
    command = {"directory": ".", "command": "c++ -O2 -c product.cpp"}
    Path("compile_commands.json").write_text(json.dumps([command]))
    assert "tiled" in run(POLYLOOM, "explain", "compile_commands.json").stdout


@pytest.mark.parametrize("flag", ["-fcx-limited-range", "-ffast-math"])
def test_complex_products_under_a_limited_range(flag):
    Path("complex.c").write_text("""
        #include <complex.h>
        #include <stdio.h>
        double complex a[64][64], b[64][64], c[64][64];
        int main(int one, char** words) {
          a[3][5] = (2 + I) * one, b[5][7] = 3 - 2 * I, c[3][7] = 2 + 3 * I;
          puts(words[1] ? "" : "is");
          for (int i = 0; i < 64; i++) for (int j = 0; j < 64; j++) {
            for (int k = 0; k < 64; k++) c[i][j] += a[i][k] * b[k][j];
            c[i][j] /= one + I;
          }
          printf("%g %g", creal(c[3][7]), cimag(c[3][7]));
        }""")
    cc("-O2", flag, "--all-loops", "complex.c", "-o", "fast")
    assert is_optimized("fast")
    assert run("./fast").stdout == "is\n6 -4"
