import concurrent.futures
import contextlib
import os
import sys
from pathlib import Path

import pytest

from benchmarks.peers.worker import Failure, Worker


@pytest.fixture
def worker():
    with contextlib.closing(Worker(Path(sys.prefix), os.environ, 300)) as made:
        yield made


def test_one_process_answers_and_is_frozen_between_calls(worker):
    process = worker.call("os.getpid")
    _, status = os.waitpid(process, os.WUNTRACED)
    assert os.WIFSTOPPED(status)
    assert worker.call("os.getpid") == process != os.getpid()


def test_what_a_function_prints_is_not_taken_for_its_answer(worker):
    assert worker.call("os.system", "echo 1") == 0
    assert worker.call("operator.add", 2, 3) == 5


def test_an_exception_is_reported_and_the_process_lives(worker):
    process = worker.call("os.getpid")
    with pytest.raises(Failure, match="ValueError: math domain error"):
        worker.call("math.sqrt", -1)
    assert worker.call("os.getpid") == process


def test_a_crash_is_reported_and_a_new_process_starts(worker):
    with pytest.raises(Failure, match="status 1: last words"):
        worker.call("sys.exit", "last words")
    assert worker.call("operator.neg", 1) == -1


def test_a_function_that_hangs_is_given_up():
    worker = Worker(Path(sys.prefix), os.environ, 0.1)
    with pytest.raises(Failure, match=r"no answer in 0\.1 s"):
        worker.call("signal.pause")


def test_closing_ends_the_process(worker):
    process = worker.call("os.getpid")
    worker.close()
    assert not Path(f"/proc/{process}").exists()


def test_a_pause_suspends_the_call_of_another_thread(worker, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    process = worker.call("os.getpid")
    with concurrent.futures.ThreadPoolExecutor() as executor:
        answer = executor.submit(worker.call, "os.system", f"cat {pipe}")
        with pipe.open("w"), worker.paused():
            assert os.WIFSTOPPED(os.waitpid(process, os.WUNTRACED)[1])
        assert answer.result() == 0
