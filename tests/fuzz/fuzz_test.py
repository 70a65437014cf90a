"""Random nests give the same results optimized as with `$CC -O0`."""

import pytest

from tests.fuzz import families, fuzz

COUNT = 50


@pytest.mark.parametrize("seed", range(0, 200, COUNT))
def test_random_nests_keep_their_results(seed):
    fuzzer = fuzz.Fuzzer()
    reports = [text for _, text in fuzzer.failures(range(seed, seed + COUNT))]
    assert not reports, "\n".join(reports)
    # A nest that stays as it is would pass without testing anything.
    assert fuzzer.remarks <= COUNT // 5


def test_the_interpreter_agrees_with_the_plain_compiler():
    fuzzer = fuzz.Fuzzer(target="interpreter")
    assert not "\n".join(text for _, text in fuzzer.failures(range(25)))
    assert fuzzer.remarks <= 5


@pytest.fixture
def wrong(tmp_path):
    """A compiler that drops iterations."""
    wrong = tmp_path / "wrong"
    script = 'sed "s/++)/ += 2)/" "${@: -5:1}" >"${@: -1}"'
    wrong.write_text(f"#!/usr/bin/env bash\n{script}\n")
    wrong.chmod(0o755)
    return wrong


def test_a_wrong_compiler_is_caught(wrong):
    fuzzer = fuzz.Fuzzer(polyloom=wrong, shrinks=False)
    failures = list(fuzzer.failures(range(8)))
    assert len(failures) >= 6
    assert all("elements differ" in report for _, report in failures)


def test_a_failure_shrinks(wrong):
    seed = next(s for s in range(100) if statements(families.generate(s)) > 3)
    (nest, report), *_ = fuzz.Fuzzer(wrong).failures(range(seed, seed + 1))
    assert "elements differ" in report
    assert report.count(";\n") <= nest.source().count(";\n") - 2


def statements(nest):
    return sum(line.endswith(";") for line in nest.body)
