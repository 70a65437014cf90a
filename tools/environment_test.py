"""Tests tools/environment against a local release of a fake micromamba."""

import hashlib
import shutil
import subprocess
from pathlib import Path

import pytest

from tools import runfiles

# Logs each call, and fails halfway while the file `interrupt` exists.
MICROMAMBA = """#!/bin/bash
echo "$*" >>"$HOME/calls"
while [[ $1 != --prefix ]]; do shift; done
mkdir "$2" "$2/bin" || exit
echo 'echo "$*" >"$0.log"' >"$2/bin/python"
chmod +x "$2/bin/python"
sleep 0.2
[[ ! -e $HOME/interrupt ]] && cp "$4" "$2/installed"
"""


class Machine:
    """A home folder with a checkout, a release, and no micromamba on PATH."""

    def __init__(self, home: Path):
        self.home = home
        self.spec = home / "tools/environments/demo.txt"
        self.spec.parent.mkdir(parents=True)
        self.spec.write_text("isl=0.27\n")
        shutil.copy(runfiles.path("tools/environment"), home / "tools")

        self.release = home / "releases/2.9.0-0/micromamba-linux-64"
        self.release.parent.mkdir(parents=True)
        self.release.write_text(MICROMAMBA)
        self.release.with_suffix(".sha256").write_text(
            hashlib.sha256(MICROMAMBA.encode()).hexdigest()
        )

        (home / "bin").mkdir()
        programs = (
            "bash chmod cp curl dirname flock grep mkdir mv realpath rm "
            "sha256sum sleep touch uname"
        )
        for program in programs.split():
            (home / "bin" / program).symlink_to(shutil.which(program))

    def start(self, *flags: str) -> subprocess.Popen:
        releases = (self.home / "releases").as_uri()
        return subprocess.Popen(
            [self.home / "tools/environment", *flags, "demo"],
            env={
                "HOME": str(self.home),
                "PATH": str(self.home / "bin"),
                "POLYLOOM_MICROMAMBA_RELEASES": releases,
            },
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def set_up(self, status: int = 0) -> tuple[Path, str]:
        """Returns the prefix that the script prints, and its messages."""
        process = self.start()
        output, messages = process.communicate()
        assert process.returncode == status, messages
        return Path(output.strip()), messages

    def calls(self) -> int:
        log = self.home / "calls"
        return len(log.read_text().splitlines()) if log.exists() else 0


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_fetches_micromamba_and_says_what_it_does(machine):
    prefix, messages = machine.set_up()
    assert prefix.is_relative_to(machine.home / ".cache/polyloom")
    assert (prefix / "installed").read_text() == "isl=0.27\n"
    assert machine.release.as_uri() in messages
    assert str(prefix) in messages


def test_prefers_an_installed_micromamba(machine):
    machine.release.rename(machine.home / "bin/micromamba").chmod(0o755)
    prefix, _ = machine.set_up()
    assert (prefix / "installed").exists()


def test_never_runs_a_download_with_the_wrong_checksum(machine):
    machine.release.write_text(MICROMAMBA + "# altered\n")
    for _ in range(2):
        _, messages = machine.set_up(status=1)
        assert "not the published" in messages
    assert machine.calls() == 0


def test_names_a_release_that_is_missing(machine):
    machine.release.unlink()
    _, messages = machine.set_up(status=1)
    assert f"cannot fetch {machine.release.as_uri()}" in messages


def test_resumes_after_an_interruption(machine):
    (machine.home / "interrupt").touch()
    machine.set_up(status=1)
    (machine.home / "interrupt").unlink()
    prefix, messages = machine.set_up()
    assert (prefix / "installed").exists()
    assert "resuming" in messages
    assert "fetching" not in messages


def test_does_nothing_once_set_up(machine):
    prefix, _ = machine.set_up()
    assert machine.set_up() == (prefix, "")
    assert machine.calls() == 1


def test_a_changed_package_gives_a_new_environment(machine):
    first, _ = machine.set_up()
    machine.spec.write_text("# A comment changes nothing.\nisl=0.27\n")
    assert machine.set_up()[0] == first
    machine.spec.write_text("isl=0.28\n")
    assert machine.set_up()[0] != first


def test_names_a_prefix_without_creating_it(machine):
    output, _ = machine.start("--no-create").communicate()
    assert machine.calls() == 0
    assert machine.set_up()[0] == Path(output.strip())


def test_installs_pinned_wheels_into_a_new_environment(machine):
    first, _ = machine.set_up()
    wheels = machine.spec.with_suffix(".pypi.txt")
    wheels.write_text("six==1.16.0\n")
    second, _ = machine.set_up()
    assert second != first
    assert not (first / "bin/python.log").exists()
    assert (second / "bin/python.log").read_text().split()[-1] == str(wheels)


def test_two_at_once_set_up_once(machine):
    processes = [machine.start() for _ in range(2)]
    outputs = {process.communicate()[0] for process in processes}
    assert [process.returncode for process in processes] == [0, 0]
    assert len(outputs) == 1
    assert machine.calls() == 1
