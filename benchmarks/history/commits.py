"""Builds a Google Benchmark program at two commits, and runs them in turns."""

import contextlib
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.history import reading
from benchmarks.history.results import Json


class Failure(Exception):
    """A commit cannot be checked out, built or run."""


@dataclass(frozen=True)
class Suite:
    repository: Path
    target: str
    flags: Sequence[str]
    bazel: str  # A relative path starts at each checkout.


def _call(why: str, *command: str | Path, cwd: Path | None = None) -> str:
    try:
        done = subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE)
    except OSError as error:
        raise Failure(f"{why}: {command[0]}: {error.strerror}") from None
    if done.returncode:
        raise Failure(why)
    return done.stdout.decode(errors="replace").strip()


def _build(
    suite: Suite, commit: str, checkout: Path, stack: contextlib.ExitStack
) -> Path:
    """Builds in a clone, so that the user's checkout stays as it is."""
    why = f"cannot check {commit} out"
    _call(why, "git", "clone", "-qns", suite.repository, checkout)
    _call(why, "git", "checkout", "-q", "--detach", commit, cwd=checkout)
    print(f"Building {suite.target} at {commit[:7]}", file=sys.stderr)
    why = f"cannot build {suite.target} at {commit[:7]}"

    def bazel(*words: str) -> str:
        return _call(why, suite.bazel, *words, cwd=checkout)

    def clean() -> None:
        with contextlib.suppress(Failure):
            bazel("clean", "--expunge")

    stack.callback(clean)
    bazel("build", suite.target)
    files = bazel("cquery", "--output=files", suite.target).splitlines()
    if len(files) != 1:
        raise Failure(f"{suite.target} is not one program")
    bazel("shutdown")  # It would compete with the measurements.
    return checkout / files[0]


def interleave(
    suite: Suite, revisions: Sequence[str], rounds: int
) -> list[Json]:
    """Returns a results file for each revision, with all its rounds."""
    commits = [
        _call(
            f"{revision} is no commit of {suite.repository}",
            *("git", "rev-parse", "-q", "--verify", "--end-of-options"),
            f"{revision}^{{commit}}",
            cwd=suite.repository,
        )
        for revision in revisions
    ]
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        sides = [
            (commit, _build(suite, commit, folder / name, stack), list[Json]())
            for commit, name in zip(commits, ("old", "new"), strict=True)
        ]
        output = folder / "round.json"
        flags = *suite.flags, f"--benchmark_out={output}"
        for done in range(rounds):
            print(f"Round {done + 1} of {rounds}", file=sys.stderr)
            # Neither is always the first.
            for commit, program, files in sides[:: -1 if done % 2 else 1]:
                why = f"{suite.target} at {commit[:7]}"
                output.write_text("")
                _call(f"{why} fails", program, *flags)
                if not output.stat().st_size:
                    raise Failure(f"{why} ran no benchmark")
                files.append(reading.load(output))
    return [
        {
            "context": files[0].get("context"),
            "benchmarks": [row for f in files for row in f["benchmarks"]],
        }
        for _, _, files in sides
    ]
