"""C means under `polyloom cc` what it means to the real compiler."""

import re
from pathlib import Path

import pytest

from compiler.cc.testing import COMPILERS, POLYLOOM, cc, is_optimized, run
from tools import runfiles

GUARDS = runfiles.path("compiler/cc/testdata/guards.c")
ROUNDING = GUARDS.with_name("rounding.c")
GCC = COMPILERS["gcc"]
FILL = "void Fill(int n, float* a) { for (int i = 0; i < n; i++) a[i] *= 3; }\n"
POWER = """
#include <errno.h>
#include <math.h>
#include <stdio.h>
float x[4096], y[4096];
double z[4096], w[4096] = {-0.0};
int main(void) {
  for (int i = 0; i < 4096; i++)
    x[i] = (i + 1) * 1.37e-22f * (i % 9 ? 1 : 1e38f);
  fflush(stdout);
  for (int i = 0; i < 4096; i++) y[i] = powf(x[i], 2) + x[i] / 3;
  printf("%d", errno);
  for (int i = 0; i < 4096; i++) z[i] = pow(w[i], 0.5);
  printf(" %g", z[0]);
  for (int i = 0; i < 4096; i++) printf(" %a", y[i]);
}
"""


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("POLYLOOM_CC", GCC)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")


@pytest.fixture(params=COMPILERS)
def real(request, monkeypatch, _folder):
    monkeypatch.setenv("POLYLOOM_CC", COMPILERS[request.param])
    return COMPILERS[request.param]


def output_of(*command):
    run(*command, "-lm")
    return run("./a.out").stdout


def optimized_output(*arguments):
    output = output_of(POLYLOOM, "cc", "--all-loops", *arguments)
    assert is_optimized("a.out")
    return output


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "-march=native",
        "-O2",
        "-O2 -march=native",
        "-O2 -march=native -std=c11",
        "-O3 -march=native -ffp-contract=off",
        "-O2 -ffast-math -fno-fast-math",
    ],
)
def test_rounds_as_the_real_compiler(real, flags):
    arguments = [*flags.split(), ROUNDING]
    assert optimized_output(*arguments) == output_of(real, *arguments)


def test_contracts_within_an_expression_only_if_that_is_the_rule(real):
    flags = ["-O2", "-march=native", "-ffp-contract=on"]
    output = optimized_output(*flags, ROUNDING)
    assert "AcrossStatements rounds\nAcrossCall rounds" in output


def test_a_difference_of_equal_products_is_zero_when_rounding_up():
    optimized_output("-O2", ROUNDING)
    assert run("./a.out", "up").stdout == "Subtract rounds\n"


@pytest.mark.parametrize(
    "flags",
    [
        "-O2 --fp relaxed",
        "-O2 -fassociative-math -fno-signed-zeros -fno-trapping-math",
        "-O2 -ffast-math",
    ],
)
def test_reorders_on_request(real, flags):
    cc(*flags.split(), "-S", "-o", "fast.s", ROUNDING)
    assert re.search(r"mulpd.*[yz]mm", Path("fast.s").read_text())
    # Fast math may take any product for 1, once it is not finite.
    if "fast" not in flags:
        assert "Product reorders" in optimized_output(*flags.split(), ROUNDING)


@pytest.mark.parametrize(
    "rule", ["#pragma STDC FP_CONTRACT OFF", '#pragma GCC optimize("O1")']
)
def test_a_source_may_take_the_liberties_back(real, rule):
    Path("own.c").write_text(f"{rule}\n{ROUNDING.read_text()}")
    output = optimized_output("-O2", "-march=native", "own.c")
    assert "InExpression rounds" in output


@pytest.mark.parametrize(
    ("push", "pop"),
    [
        ("float_control(precise, on, push)", "float_control(pop)"),
        ('GCC push_options\n#pragma GCC optimize("O1")', "GCC pop_options"),
    ],
)
def test_rules_between_push_and_pop_hold_only_there(real, push, pop):
    sums = """(float (*a)[900], float* s) {
      for (int i = 0; i < 900; i++) for (int j = 0; j < 900; j++) *s += a[j][i];
    }"""
    Path("own.c").write_text(
        f"#pragma {push}\nvoid Inside{sums}\n#pragma {pop}\nvoid After{sums}\n"
    )
    remarks = cc("-w", "-Ofast", "--remarks", "-c", "own.c").stderr
    assert remarks.count("optimized: vectorized") == 1
    assert remarks.count("floating-point rules of its own") == 1


@pytest.mark.parametrize("flags", ["-Ofast", "-O2 -ffast-math --fp strict"])
def test_the_source_sees_the_macros_of_its_flags(real, flags):
    Path("macros.c").write_text("""
        #if !__FAST_MATH__ || !__FINITE_MATH_ONLY__ || !__NO_MATH_ERRNO__
        #define FACTOR 3
        #else
        #define FACTOR 2
        #endif
        float a[900][900];
        int main(int one, char** words) {
          for (int i = 0; i < 900; i++)
            for (int j = 0; j < 900; j++) a[j][i] += one;
          return a[5][6] * FACTOR;
        }""")
    cc(*flags.split(), "macros.c", "-o", "macros")
    assert is_optimized("macros")
    run("./macros", status=2)


def test_other_subcommands_are_strict_unless_told():
    strict = output_of(GCC, ROUNDING)
    assert run(POLYLOOM, "run", ROUNDING).stdout == strict
    relaxed = run(POLYLOOM, "run", "--fp", "relaxed", ROUNDING).stdout
    assert "Product reorders" in relaxed


def test_emitted_source_keeps_its_order_under_any_flags(real):
    emit = "--all-loops", "--emit", "source", "-o", "fast.c"
    run(POLYLOOM, "compile", ROUNDING, *emit)
    strict = output_of(GCC, ROUNDING)
    assert output_of(real, "-O2", "-march=native", "fast.c") == strict
    assert output_of(real, "-O2", "-ffp-contract=fast", "fast.c") == strict
    unsafe = ["-O2", "-funsafe-math-optimizations", "-ffp-contract=off"]
    assert "Product keeps" in output_of(real, *unsafe, "fast.c")


@pytest.mark.parametrize("cpu", ["native", "x86-64-v3", "x86-64-v2"])
def test_guards_hold(real, cpu):
    # Without that flag, Clang itself may compute what a guard rules out.
    flags = ["-O2", "-ftrapping-math", "--cpu", cpu]
    assert optimized_output(*flags, GUARDS) == output_of(GCC, GUARDS)


def test_a_power_is_the_real_compilers(real):
    Path("power.c").write_text(POWER)
    assert optimized_output("-O2", "power.c") == output_of(
        real, "-O2", "power.c"
    )


def test_guarded_loops_are_vectorized():
    report = run(POLYLOOM, "explain", "--cpu", "x86-64-v3", GUARDS).stdout
    findings = re.split(r"\n(?=\S)", report)
    for statement in ["v[i] = 1;", "to[i] +=", "y[i] /=", "? 1 / x[i] : 0"]:
        (finding,) = (x for x in findings if statement in x.split("\n")[0])
        assert "\n  vectorized " in finding, finding


@pytest.mark.parametrize(
    ("flag", "widest"),
    [
        ("-mfma", "z"),
        ("-mno-avx512f", "y"),
        ("-mprefer-vector-width=256", "y"),
        ("-mno-avx", "x"),
    ],
)
def test_uses_no_forbidden_instruction(real, flag, widest):
    Path("fill.c").write_text(FILL)
    assembly = cc("-O2", "--cpu", "x86-64-v4", flag, "-S", "-o-", "fill.c")
    assert "__cpu_model" in assembly.stdout
    assert max(re.findall(r"%([xyz])mm", assembly.stdout)) == widest


def test_a_profile_is_that_of_the_source():
    Path("fill.c").write_text(
        FILL + "float a[9999];\nint main(void) { Fill(9999, a); }"
    )
    remarks = cc("-O2", "-fprofile-generate", "--remarks", "fill.c").stderr
    assert "-fprofile-generate" in remarks
    assert not is_optimized("a.out")
    run("./a.out")
    run(GCC, "-O2", "-fprofile-use", "-Werror", "fill.c")
    cc("-O2", "-fprofile-use", "-Werror", "fill.c")


@pytest.mark.parametrize(
    "text",
    [
        "#pragma STDC FENV_ACCESS ON\n" + FILL,
        FILL.replace("{", "{\n#pragma STDC FENV_ACCESS ON\n{") + "}",
    ],
)
def test_leaves_functions_that_access_the_environment(text):
    Path("fill.c").write_text(text)
    remarks = cc("-O2", "--remarks", "-c", "fill.c").stderr
    assert "floating-point environment" in remarks
    assert not is_optimized("fill.o")


@pytest.mark.parametrize(
    "flags",
    [
        "-Ofast",
        "-O2 -ffinite-math-only",
        "-O2 -mfpmath=387 -mno-sse",
        "-O2 -fpack-struct",
    ],
)
def test_a_models_source_refuses_flags_that_would_change_it(real, flags):
    Path("fill.c").write_text(FILL.replace("< n", "< 999"))
    run(POLYLOOM, "compile", "fill.c", "--emit=sdfg", "-o", "g.sdfg.json")
    run(POLYLOOM, "compile", "g.sdfg.json", "--emit=source", "-o", "model.c")
    errors = run(real, *flags.split(), "-c", "model.c", status=1).stderr
    assert re.search("needs IEEE|cannot be compiled with|387", errors)
