"""Random nests give the same results optimized as with `$CC -O0`."""

import pytest

from compiler.fuzz import fuzz

COUNT = 50


@pytest.mark.parametrize("seed", range(0, 200, COUNT))
def test_random_nests_keep_their_results(seed):
    fuzzer = fuzz.Fuzzer()
    reports = [text for _, text in fuzzer.failures(range(seed, seed + COUNT))]
    assert not reports, "\n".join(reports)
    # A nest that stays as it is would pass without testing anything.
    assert fuzzer.remarks <= COUNT // 5


def test_a_compiler_that_drops_iterations_is_caught(tmp_path):
    wrong = tmp_path / "wrong"
    script = 'sed "s/++)/ += 2)/" "${@: -5:1}" >"${@: -1}"'
    wrong.write_text(f"#!/usr/bin/env bash\n{script}\n")
    wrong.chmod(0o755)
    failures = list(fuzz.Fuzzer(polyloom=wrong).failures(range(8)))
    assert len(failures) >= 6
    assert all("elements differ" in report for _, report in failures)
