"""Which loops `polyloom cc` takes, and what it says of them."""

import json
import re
from pathlib import Path

import pytest

from compiler.cc.testing import COMPILERS, POLYLOOM, cc, is_optimized, run

SOURCE = """\
#include <stdio.h>
void product(int n, double a[n][n], double b[n][n], double c[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j];
}
float sum(int n, const float* x) {
  float total = 0;
  for (int i = 0; i < n; i++) total += x[i];
  return total;
}
void scatter(int n, const int* at, float* x) {
  for (int i = 0; i < n; i++) x[at[i]] *= 2;
}
void load(FILE* file, float* x) {
  for (int i = 0; i < 999; i++) x[i] = getc(file);
}
"""
NO_GAIN = "the cost model expects no gain over the real compiler"


@pytest.fixture(autouse=True, params=COMPILERS)
def real(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("POLYLOOM_CC", COMPILERS[request.param])
    Path("p.c").write_text(SOURCE)
    return request.param


def remarks(*flags):
    return cc("--remarks", "-c", *flags, "p.c").stderr


def taken(*flags):
    return [int(x) for x in re.findall(r"c:(\d+): optimized", remarks(*flags))]


def test_it_speaks_only_when_asked():
    assert cc("-O2", "-c", "p.c").stderr == ""
    assert remarks("-O2").splitlines() == [
        "polyloom: p.c:3: optimized: tiled, vectorized, on threads",
        f"polyloom: p.c:9: left as it is: {NO_GAIN}",
        "polyloom: p.c:13: left as it is: "
        "a subscript or bound is read from memory, "
        "and the iterations may depend on each other through x",
    ]
    assert taken("-O2", "--all-loops") == [3, 9]


@pytest.mark.parametrize("flags", [["-O2"], ["-O1", "-ffast-math"]])
def test_explain_agrees(flags):
    is_left = NO_GAIN in remarks(*flags)
    assert is_left == (flags == ["-O2"])
    report = run(POLYLOOM, "explain", "p.c", "--", *flags).stdout
    assert (NO_GAIN in report) == is_left

    Path("build").mkdir()
    command = " ".join(["cc", *flags, "-c", "p.c", "-o", "p.o"])
    entries = [
        {"directory": str(Path.cwd()), "file": "p.c", "command": command},
        {"directory": "..", "file": "p.c", "arguments": ["cc", "-Os", "p.c"]},
        {"directory": "..", "file": "x.S", "arguments": ["cc", "x.S"]},
    ]
    Path("build/compile_commands.json").write_text(json.dumps(entries))
    whole = run(POLYLOOM, "explain", "build/compile_commands.json").stdout
    assert (
        whole == f"{report}\np.c: its optimization level asks for no speed\n\n"
    )


def test_a_bad_database_is_named():
    Path("compile_commands.json").write_text('[{"file": "p.c"}]')
    errors = run(POLYLOOM, "explain", "compile_commands.json", status=1).stderr
    assert "compile_commands.json: is no compilation database" in errors


@pytest.mark.parametrize(
    "code",
    [
        "#include <math.h>\nint f(double x) { return isnan(x); }",
        "#include <tgmath.h>\nfloat f(float x) { return sqrt(x); }",
        "#include <stdatomic.h>\nvoid f(atomic_int* x) { atomic_load(x); }",
        "#if __GNUC__ > 4\n__attribute__((cold))\n#endif\nvoid f(void);",
        "int f(void) {\n#if __GNUC__ > 4\nreturn 1;\n#endif\nreturn 0; }",
    ],
)
def test_other_code_may_depend_on_the_compiler(code):
    Path("p.c").write_text(f"{SOURCE}{code}\n")
    assert taken("-O2") == [3]


@pytest.mark.parametrize(
    ("declaration", "use"),
    [
        ("typedef {} real;", "(real)0.1"),
        ("typedef {} narrow; typedef narrow real;", "(real)0.1"),
        ("struct s {{ {} x; }};", "sizeof(struct s)"),
        ("enum {{ A = sizeof({}), B }};", "B"),
        ("static double g(double x) {{ return ({})x; }}", "g(0.1)"),
        ("static double g(double x) {{ x = ({})x; return x; }}", "g(0.1)"),
    ],
)
def test_what_relies_on_such_code_stays(declaration, use, real):
    if real == "clang":
        pytest.skip("it reads what Polyloom does")
    kinds = [declaration.format(x) for x in ("float", "double")]
    Path("h.h").write_text(
        f"#ifdef __clang__\n{kinds[0]}\n#else\n{kinds[1]}\n#endif\n"
    )
    loop = f"for (int i = 0; i < n; i++) x[i] += {use};"
    Path("p.c").write_text(
        f'{SOURCE}#include "h.h"\nvoid f(int n, double* x) {{ {loop} }}\n'
    )
    assert taken("-O2", "--all-loops") == [3, 9]
    assert re.search(r"h\.h:2, which depends on|it calls g", remarks("-O2"))


@pytest.mark.parametrize("flag", ["-O2", "-Ofast"])
def test_math_functions_are_vector_ones_where_the_compilers_are(flag, real):
    Path("p.c").write_text(
        "#include <math.h>\n#include <stdio.h>\nfloat x[4096];\n"
        "void f(int n) { for (int i = 0; i < n; i++) x[i] = expf(x[i] + 1); }\n"
        'int main(void) { f(4096); printf("%.4f", x[4000]); }\n'
    )
    flags = flag, "-fno-math-errno", "p.c"
    cc("--all-loops", *flags, "-lm", "-o", "fast")
    assert run("./fast").stdout == "2.7183"
    theirs = run(COMPILERS[real], *flags, "-S", "-o", "-").stdout
    cc("--all-loops", *flags, "-S", "-o", "p.s")
    kernels = re.findall(r"kernel\w*:.*?\.size", Path("p.s").read_text(), re.S)
    assert kernels
    assert ("_ZGV" in "".join(kernels)) == ("_ZGV" in theirs)


@pytest.mark.parametrize(
    "nest",
    [
        # GCC 12 took the padding of its packed operand for a type mismatch.
        "for (int i = 0; i < n; i++) for (int k = 0; k < 1200; k++)"
        " for (int j = 0; j < n; j++) c[i][j] += s * a[i][k] * b[k][j];",
        # It gains from tiles alone.
        "for (int k = 0; k < n; k++) for (int i = k + 1; i < n; i++)"
        " for (int j = k + 1; j < n; j++) a[i][j] -= a[i][k] * a[k][j];",
        # The real compiler keeps such a sum in memory.
        "for (int i = 0; i < n; i++) for (int j = 0; j < i; j++)"
        " { c[0][i] += a[i][j] * b[0][j]; c[0][j] += a[i][j] * b[0][i]; }",
    ],
)
def test_takes_what_gains_on_a_vectorizing_compiler(nest):
    Path("p.c").write_text(
        "void f(int n, double s, double a[n][1200], double b[n][1200],\n"
        f"       double c[n][1200]) {{ {nest} }}\n"
    )
    assert taken("-O3", "-march=native") == [2]
    assert is_optimized("p.o")
