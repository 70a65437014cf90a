"""Workers that compile side by side, and stand still while one is timed."""

import concurrent.futures
import contextlib
import queue
import sys
import tempfile
import threading
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path

from benchmarks.peers import venue
from benchmarks.peers.worker import Failure, Worker
from benchmarks.sweeping.rows import Row
from benchmarks.sweeping.workload import Workload

_TRIAL = "benchmarks.sweeping.trial"


class Pool:
    def __init__(
        self, jobs: int, threads: int, rounds: int, patience: float
    ) -> None:
        self._threads, self._rounds = threads, rounds
        self._workers = [
            Worker(Path(sys.prefix), venue.variables(threads), patience)
            for _ in range(jobs)
        ]
        self._idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
        for worker in self._workers:
            self._idle.put(worker)
        self._timing = threading.Lock()

    def run(self, workloads: Iterable[Workload]) -> Generator[Row, None, None]:
        """Yields rows as they finish, and takes a workload only to start it."""
        futures = concurrent.futures
        executor = futures.ThreadPoolExecutor(len(self._workers))
        running: set[futures.Future[Row]] = set()
        try:
            for workload in workloads:
                running.add(executor.submit(self._try, workload))
                if len(running) == len(self._workers):
                    done, running = futures.wait(
                        running, return_when=futures.FIRST_COMPLETED
                    )
                    yield from (future.result() for future in done)
            yield from (x.result() for x in futures.as_completed(running))
        finally:
            for worker in self._workers:
                worker.close()

    def _try(self, workload: Workload) -> Row:
        worker = self._idle.get()
        try:
            with tempfile.TemporaryDirectory() as folder:
                facts = worker.call(
                    f"{_TRIAL}.prepare", str(workload), self._threads, folder
                )
                if self._rounds and "peer" in facts:
                    with self._alone(worker):
                        facts |= worker.call(f"{_TRIAL}.measure", self._rounds)
            return Row(workload, **facts)
        except Failure as failure:
            return Row(workload, failure=str(failure))
        finally:
            self._idle.put(worker)

    @contextlib.contextmanager
    def _alone(self, worker: Worker) -> Iterator[None]:
        with self._timing, contextlib.ExitStack() as stack:
            for other in self._workers:
                if other is not worker:
                    stack.enter_context(other.paused())
            yield
