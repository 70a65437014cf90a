"""Rewritten C files compile cleanly, and print what the originals print."""

import os
import pathlib
import shutil
import subprocess

import pytest

from tools import runfiles

POLYLOOM = runfiles.path("compiler/compiler")
PROGRAMS = pathlib.Path(runfiles.path("frontends/c/testdata/harness.h")).parent
CLANG = os.environ["CC"]
GCC, GXX = shutil.which("gcc"), shutil.which("g++")
WARNINGS = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-Wno-unknown-pragmas"]

FILL = b"""\
#include <stdio.h>
static int a[N];
int main(void) {
  for (int i = 0; i < N; i++) a[i] = i;  /* caf\xe9 */
  printf("%d %d\\n", a[N - 1], __LINE__);
}
"""


def run(*command):
    result = subprocess.run(
        list(map(str, command)), capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def rewrite(source, folder, *flags):
    output = folder / f"fast{source.suffix}"
    run(POLYLOOM, "compile", source, "--emit", "source", "-o", output, *flags)
    return output


def output_of(source, folder, compiler, *flags):
    run(
        compiler,
        source,
        f"-I{PROGRAMS}",
        *flags,
        "-lm",
        "-o",
        folder / "program",
    )
    return run(folder / "program")


def counting_launches(fast):
    text = fast.read_text()
    assert text.count("return is_done;") == 1
    fast.write_text(
        "#define COUNTS_LAUNCHES\nstatic int launches;\n"
        + text.replace("return is_done;", "return is_done && ++launches;")
    )
    return fast


@pytest.mark.parametrize(
    "name", sorted(source.stem for source in PROGRAMS.glob("*.c"))
)
@pytest.mark.parametrize(
    ("level", "compiler", "flags"),
    [
        ("-O0", CLANG, ["-O1", "-std=c99"]),
        ("-O2", CLANG, ["-O2", "-march=native"]),
        ("-O2", GCC, ["-O2", "-std=c99", "-fopenmp"]),
    ],
    ids=["unoptimized", "clang", "gcc"],
)
def test_runs_generated_code_just_where_it_may(
    name, level, compiler, flags, tmp_path
):
    if compiler is None:
        pytest.skip("gcc is not installed")
    source = PROGRAMS / f"{name}.c"
    fast = counting_launches(rewrite(source, tmp_path, level, "--all-loops"))
    expected = output_of(source, tmp_path, CLANG, "-w")
    assert output_of(fast, tmp_path, compiler, *flags, *WARNINGS) == expected


@pytest.mark.parametrize("compiler", [f"{CLANG}++", GXX], ids=["clang", "gcc"])
def test_cpp_runs_generated_code_just_where_it_may(compiler, tmp_path):
    if GXX is None:
        pytest.skip("the system has no standard library of C++")
    source = PROGRAMS / "objects.cc"
    fast = rewrite(source, tmp_path, "--std=c++20", "--all-loops")
    flags = "-std=c++20", "-O2", "-static-libstdc++", "-static-libgcc"
    expected = output_of(source, tmp_path, compiler, *flags, "-w")
    strict = *flags, *WARNINGS, "-Wno-sequence-point"
    counting_launches(fast)
    assert output_of(fast, tmp_path, compiler, *strict) == expected


SHORT_ROWS = """#include "harness.h"
void Add(int m, int n, double* to, const double* from) {
#pragma scop
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++) to[i * n + j] += from[j];
#pragma endscop
}
int main(void) {
  RUN(1, Add(kRows, kColumns, a[0], b[0]));
  RUN(0, Add(kCells / 2, 2, a[0], b[0]));
  return 0;
}
"""


def test_rows_that_are_too_short_to_gain_run_as_written(tmp_path):
    source = tmp_path / "short.c"
    source.write_text(SHORT_ROWS)
    fast = counting_launches(rewrite(source, tmp_path, f"-I{PROGRAMS}"))
    assert output_of(fast, tmp_path, CLANG) == output_of(
        source, tmp_path, CLANG
    )


def test_keeps_the_bytes_of_the_file(tmp_path):
    mark, text = b"\xef\xbb\xbf", FILL.replace(b"\n", b"\r\n")
    source = tmp_path / "fill.c"
    source.write_bytes(mark + text)
    fast = rewrite(source, tmp_path, "-DN=900")
    before, loop, after = text.partition(
        b"for (int i = 0; i < N; i++) a[i] = i;"
    )
    result = fast.read_bytes()
    assert result.startswith(mark)
    assert f'#line 1 "{source}"\n'.encode() + before + b"{ if (" in result
    assert result.endswith(loop + b" } }" + after)
    assert output_of(fast, tmp_path, CLANG, "-DN=900") == "899 5\n"


def test_stays_right_under_other_macros(tmp_path):
    source = tmp_path / "fill.c"
    source.write_bytes(FILL)
    fast = rewrite(source, tmp_path, "-DN=900", "-D", "arena=1")
    assert (
        output_of(fast, tmp_path, CLANG, "-DN=5000", "-Darena=1") == "4999 5\n"
    )


def test_copies_a_file_without_regions(tmp_path):
    source = tmp_path / "fill.c"
    source.write_bytes(FILL)
    assert rewrite(source, tmp_path, "-DN=8").read_bytes() == FILL


def test_a_syntax_error_leaves_the_output_alone(tmp_path):
    source, output = tmp_path / "bad.c", tmp_path / "fast.c"
    source.write_text("int f(void) {\n  return 1\n}\n")
    output.write_text("old")
    result = subprocess.run(
        [POLYLOOM, "compile", source, "--emit", "source", "-o", output],
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert "bad.c:2:11: error: expected ';'" in result.stderr
    assert output.read_text() == "old"


@pytest.mark.parametrize(
    "folder", [b"mes cod\xc3\xa9s", b"caf\xe9", b'a "b"\n*', b"what??"]
)
def test_keeps_the_name_of_the_file(folder, tmp_path):
    source = tmp_path / os.fsdecode(folder) / "fill 1.c"
    source.parent.mkdir()
    source.write_bytes(FILL + b"const char* name = __FILE__;")
    fast = rewrite(source, tmp_path, "-DN=900")
    assert b"{ if (" in fast.read_bytes()
    flags = ["-DN=900", "-std=c99", "-w"]
    assert output_of(fast, tmp_path, CLANG, *flags) == "899 5\n"
    assert os.fsencode(source) in (tmp_path / "program").read_bytes()


def compile_loop(body, folder):
    source = folder / "deep.c"
    source.write_text(
        "static int sq(int x) { return x * x; }\n"
        f"void f(int n, int* a) {{ for (int i = 0; i < n; i++) {body} }}\n"
    )
    return subprocess.run(
        [POLYLOOM, "compile", source, "--emit=source", "-o", folder / "fast.c"],
        capture_output=True,
        text=True,
        timeout=120,
    )


LEFT = {
    "nests more than 1024 statements": "a[i] = 0" + " + a[i]" * 20_000 + ";",
    "1024 statements or operations": "if (a[i]) a[i] = 0; else " * 1500 + ";",
    "expects no gain": "a[i] = " + "sq(" * 40 + "a[i]" + ")" * 40 + ";",
    "has a side effect": "a[" * 40 + "i" + "]++" * 40 + ";",
    "too complicated": "a[(i - n)" + " / 3" * 40 + "] = 0;",
    "more than 12 loops": "for (int j = 0; j < n; j++) " * 40 + "f(0, a);",
}


@pytest.mark.parametrize("remark", LEFT)
def test_leaves_what_would_take_too_long(remark, tmp_path):
    result = compile_loop(LEFT[remark], tmp_path)
    assert result.returncode == 0
    assert remark in result.stderr
    assert (tmp_path / "fast.c").read_text() == (
        tmp_path / "deep.c"
    ).read_text()


REFUSED = {
    "the code is nested too deeply": "a[i] = " + "- " * 100_000 + "i;",
    "a statement has more than 262144": "a[i] = 0" + " + a[i]" * 60_000 + ";",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refuses_what_would_overflow_clangs_stack(cause, tmp_path):
    result = compile_loop(REFUSED[cause], tmp_path)
    assert result.returncode == 1
    assert f"deep.c:2: {cause}" in result.stderr


def test_a_long_table_is_no_long_statement(tmp_path):
    source = tmp_path / "fill.c"
    source.write_bytes(FILL + b"char table[] = {" + b"1," * 140_000 + b"};")
    assert b"{ if (" in rewrite(source, tmp_path, "-DN=900").read_bytes()
