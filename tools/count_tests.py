"""Prints `N passed, N failed` for the test cases of one `bazel test`.

Usage: count_tests.py EVENTS, where EVENTS is the run's --build_event_json_file.
"""

import json
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree


def _outcome(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    if tags & {"error", "failure"}:
        return "failed"
    if "skipped" in tags or case.get("status") == "notrun":
        return "skipped"
    return "passed"


def _count_cases(result: dict[str, Any]) -> Counter[str]:
    """Counts the cases in the test.xml of one run of a test program."""
    counts: Counter[str] = Counter()
    for output in result.get("testActionOutput", []):
        if output["name"] == "test.xml":
            try:
                xml = ElementTree.parse(unquote(urlparse(output["uri"]).path))
            except ElementTree.ParseError:  # Killed while it was writing.
                continue
            counts.update(map(_outcome, xml.iter("testcase")))
    # A program can crash after all of its cases have passed.
    if result["status"] != "PASSED":
        counts["failed"] = max(counts["failed"], 1)
    return counts


def summary(events: Iterable[dict[str, Any]]) -> str:
    """A target that does not load or build counts as one failure."""
    counts: Counter[str] = Counter()
    broken = set()
    succeeded = False
    for event in events:
        if "testResult" in event:
            counts += _count_cases(event["testResult"])
        elif target := event["id"].get("targetCompleted"):
            if not event.get("completed", {}).get("success"):
                broken.add(target["label"])
        elif "finished" in event:
            succeeded = event["finished"]["exitCode"]["name"] == "SUCCESS"
    failed = max(counts["failed"] + len(broken), 0 if succeeded else 1)
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    return f"{counts['passed']} passed, {failed} failed{skipped}"


if __name__ == "__main__":
    print(summary(map(json.loads, Path(sys.argv[1]).read_text().splitlines())))
