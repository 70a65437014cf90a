import pytest

from tools.count_tests import summary


def finished(code):
    return {"id": {}, "finished": {"exitCode": {"name": code}}}


def built(label, **completed):
    return {"id": {"targetCompleted": {"label": label}}, "completed": completed}


@pytest.mark.parametrize(
    ("status", "cases", "expected"),
    [
        ("PASSED", "<testcase/><testcase/>", "2 passed, 0 failed"),
        (
            "PASSED",
            "<testcase><skipped/></testcase><testcase status='notrun'/>",
            "0 passed, 0 failed, 2 skipped",
        ),
        (
            "FAILED",
            "<testcase><failure/><failure/></testcase>"
            "<testcase><error/></testcase><testcase/>",
            "1 passed, 2 failed",
        ),
        ("FAILED", "<testcase/>", "1 passed, 1 failed"),
        ("TIMEOUT", "<testca", "0 passed, 1 failed"),
    ],
)
def test_counts_cases(tmp_path, status, cases, expected):
    xml = tmp_path / "with space.xml"
    xml.write_text(f"<testsuites><testsuite>{cases}</testsuite></testsuites>")
    outputs = [{"name": "test.xml", "uri": xml.as_uri()}]
    result = {"status": status, "testActionOutput": outputs}
    events = [{"id": {}, "testResult": result}, finished("SUCCESS")]
    assert summary(events) == expected


def test_counts_each_target_that_does_not_build():
    events = [built("//:a"), built("//:b"), built("//:c", success=True)]
    assert summary([*events, finished("BUILD_FAILURE")]) == "0 passed, 2 failed"


def test_a_run_that_fails_early_is_a_failure():
    assert summary([finished("PARSING_FAILURE")]) == "0 passed, 1 failed"
    assert summary([]) == "0 passed, 1 failed"
