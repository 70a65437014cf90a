"""`polyloom explain` on C loops whose dependences and schedules are known."""

import functools
import re
import subprocess

import pytest

from tools import runfiles

POLYLOOM = runfiles.path("compiler/compiler")
NESTS = runfiles.path("tests/explain/testdata/nests.c")
LINE = {
    match[1]: number
    for number, text in enumerate(NESTS.read_text().splitlines(), 1)
    if (match := re.search(r"\S +// (\w+)$", text))
}
STRICT = ("--cpu", "x86-64-v3")
CPU = (*STRICT, "--fp", "relaxed")
GPU = ("--target", "cuda", "--gpu", "sm_80", "--fp", "relaxed")


def polyloom(*arguments, status=0):
    result = subprocess.run(
        [POLYLOOM, *arguments], capture_output=True, text=True
    )
    assert result.returncode == status, result.stderr
    return result


def parse(report):
    """The findings of each line, as (heading, text)."""
    findings = {}
    for text in report.splitlines():
        if title := re.match(r"\S.*?\.c:(\d+): ", text):
            current = findings.setdefault(int(title[1]), [])
        elif text.startswith("  "):
            current.append((text[:18].strip(), text[18:]))
    return findings


@functools.cache
def report(flags):
    return parse(polyloom("explain", NESTS, "--all-loops", *flags).stdout)


def said(name, heading, flags=CPU):
    return [text for h, text in report(flags)[LINE[name]] if h == heading]


def flow(read, write, loop):
    return (
        f"{read} reads an element that {write} wrote in an earlier iteration "
        f"of {loop}"
    )


RECURRENCES = {
    "prefix": flow("x[i - 1]", "x[i]", "i"),
    "backwards": flow("x[i + 1]", "x[i]", "i"),
    "third": flow("x[i - 3]", "x[i]", "i"),
    "halo": flow("x[i - 1]", "x[i]", "i"),
    "shift": "x[i] overwrites an element that x[i + 1] read in an earlier "
    "iteration of i",
    "distance": "x[i] may read an element that x[i + k] wrote in an earlier "
    "iteration of i",
    "smooth_read": "level is read after an earlier iteration of i has "
    f"assigned it (line {LINE['smooth_write']})",
}


@pytest.mark.parametrize("name", RECURRENCES)
def test_names_the_two_accesses_as_the_source_has_them(name):
    assert said(name, "not vectorized") == [RECURRENCES[name]]
    assert said(name, "not parallel") == [RECURRENCES[name]]
    assert said(name, "not parallel", GPU) == [RECURRENCES[name]]
    assert not said(name, "parallel", GPU)


@pytest.mark.parametrize("name", ["interleaved", "counter"])
def test_sees_no_dependence_where_there_is_none(name):
    assert said(name, "parallel")
    assert said(name, "parallel", GPU)


def test_does_not_blame_a_neighbours_recurrence():
    (reason,) = said("smooth_aside", "not parallel")
    assert reason.startswith("loop i is independent")
    assert said("smooth_aside", "parallel", GPU)


def test_goes_from_the_outer_loop_inwards():
    outer, inner = said("flat", "not parallel")
    assert outer == flow("a[i*m + j - m]", "a[i*m + j]", "i")
    assert inner.startswith("loop j is independent")
    assert said("flat", "vectorized") == ["4 lanes along j"]


def test_blames_a_dependence_for_tiles_only_if_they_would_reverse_it():
    assert said("slanted", "not tiled")[0] == (
        "rectangular tiles would reverse a dependence: "
        + flow("a[i - 1][j + 1]", "a[i][j]", "i")
    )
    assert "dependence" not in "".join(said("flat", "not tiled"))
    assert said("squared", "not tiled") == ["it uses each element only once"]


def test_finds_the_users_loops_after_an_interchange():
    assert said("columns", "vectorized") == ["4 lanes along j"]
    assert "tasks along j" in said("columns", "parallel")[0]
    assert "tasks along i" in said("squared", "parallel")[0]


def test_tells_of_tiles_and_wavefronts():
    assert re.match(
        r"\d+x\d+ results stay in registers", said("product", "tiled")[0]
    )
    assert "along i and j" in said("product", "parallel")[0]
    (tiles,) = said("jacobi", "tiled")
    assert re.fullmatch(r"in blocks of \d+x\d+x\d+ iterations", tiles)
    assert said("jacobi", "note")[0].endswith("wavefronts")
    assert said("jacobi", "parallel")[0].endswith("rounds")
    assert said("jacobi", "parallel", GPU)[0].endswith("launches")


def test_says_what_is_fused_and_what_cannot_be():
    assert report(CPU)[LINE["named"]] == [
        ("fused", f"computed inside line {LINE['squared']}")
    ]
    blur = f"line {LINE['blur']}"
    assert said("blur_source", "not fused") == [
        f"in one loop with {blur}, y[i + 1] ({blur}) would read an element "
        "before y[i] writes it"
    ]
    assert not said("jacobi", "fused")


def test_other_reasons_against_vectors():
    assert said("conditional", "vectorized") == ["4 lanes along i"]
    assert said("rare", "not vectorized") == [
        "the cost model finds vectors no faster, as it runs under a condition"
    ]
    assert "through x in jumps" in said("interleaved", "not vectorized")[0]
    assert said("sines", "note") == ["sin is called for each element"]


def test_blames_strictness_for_what_only_it_prevents():
    assert said("sum", "vectorized") == ["4 lanes along i"]
    assert said("sum", "not vectorized", STRICT)[0] == (
        "strict floating point prevents it; with --fp relaxed: 4 lanes along i"
    )
    assert said("sum", "not parallel", STRICT) == [
        "iterations of i accumulate into the same s"
    ]
    assert said("product", "tiled", STRICT)
    assert report(STRICT)[LINE["prefix"]] == report(CPU)[LINE["prefix"]]


def test_accounts_for_the_loops_in_no_region():
    left = {
        line: text
        for line, findings in report(CPU).items()
        for heading, text in findings
        if heading == "left as it is"
    }
    assert left == {
        LINE["histogram_loop"]: "a subscript or bound is read from memory, and "
        "the iterations may depend on each other through count",
        LINE["halve_loop"]: "the loop has no counter that moves in equal steps",
        LINE["tiny"]: "it does too little work",
        LINE["pragma"]: "a pragma governs it",
    }
    assert said("halve", "vectorized")
    assert LINE["counter_loop"] not in report(CPU)


@pytest.mark.parametrize("flags", [CPU, STRICT])
def test_agrees_with_the_code_that_compile_writes(flags, tmp_path):
    emit = "--all-loops", "--emit=source", "-o", tmp_path / "a.c"
    polyloom("compile", NESTS, *flags, *emit)
    kernels = re.findall(
        r"((?:^// .*\n)+)(__attribute__\(\(noinline(?s:.*?)^}$)",
        (tmp_path / "a.c").read_text(),
        re.MULTILINE,
    )
    threaded = {
        int(line)
        for comments, body in kernels
        if "polyloom_begin" in body
        for line in re.findall(r"\.c:(\d+)", comments)
    }
    claimed = {
        line
        for line, findings in report(flags).items()
        if "parallel" in dict(findings)
    }
    assert claimed == threaded != set()


def test_takes_flags_and_files_as_people_save_them(tmp_path):
    file = tmp_path / "saved.c"
    file.write_bytes(
        b"\xef\xbb\xbfvoid f(double* x) {\r\n"
        b"  for (int i = 0; i < 9; i++) x[i] = 1;\r\n"
        b"#pragma scop\r\n"
        b"\tfor (int i = D; i < 999; i++) x[i] = x[i - D];\r\n"
        b"#pragma endscop\r\n}\r\n"
    )
    text = polyloom("explain", file, "-DD=2", *CPU).stdout
    assert "saved.c:4: for (int i = D; i < 999; i++) x[i] = x[i - D];\n" in text
    assert ("not parallel", flow("x[i - 2]", "x[i]", "i")) in parse(text)[4]
    assert parse(text)[2] == [
        ("left as it is", "it is not between #pragma scop and #pragma endscop")
    ]


def test_refuses_what_it_cannot_explain(tmp_path):
    file = tmp_path / "a.c"
    assert "a.c" in polyloom("explain", file, status=1).stderr
    file.write_text("int f(void) { return }")
    assert "a.c:1" in polyloom("explain", file, status=1).stderr
    file.write_text("int x;")
    assert "It has no loops." in polyloom("explain", file).stdout
    result = polyloom("explain", file, "--html", file, status=1)
    assert "would replace the input" in result.stderr
    assert file.read_text() == "int x;"
    polyloom("explain", file, "--seconds", "1", status=2)
    assert "a.so" in polyloom("explain", tmp_path / "a.so", status=1).stderr
