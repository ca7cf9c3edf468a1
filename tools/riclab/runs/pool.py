"""Spreads runs over the machine's cores. A result depends on its job alone, never on who ran it."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from queue import SimpleQueue

from ric_schemas.errors import InputError, RunError
from riclab.results import RunResult
from riclab.runs.crew import Crew
from riclab.runs.job import Job
from riclab.runs.local import run_here

OnProgress = Callable[[int, int], object]
"""Takes the number of finished runs, and of all runs."""


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_all(jobs: Sequence[Job], workers: int, progress: OnProgress | None = None) -> list[RunResult]:
    """The results in the order of `jobs`. The first failure ends them all."""
    spread = any(job.transport == "zmq" for job in jobs)
    if any(not isinstance(spec.source, str) for job in jobs for spec in job.apps):
        if spread:
            raise InputError("an app that is given as a class runs only in this process; name its file to use zmq")
        workers = 1
    workers = min(workers, len(jobs))
    report = progress or (lambda done, total: None)
    report(0, len(jobs))

    if workers == 1 and not spread:
        results = []
        for job in jobs:
            results.append(_naming_the_seed(run_here, job))
            report(len(results), len(jobs))
        return results

    idle: SimpleQueue[Crew] = SimpleQueue()

    def run(job: Job) -> RunResult:
        crew = idle.get()
        try:
            return _naming_the_seed(crew.run, job)
        except BaseException:
            crew.dismiss()
            raise
        finally:
            idle.put(crew)

    with ExitStack() as stack:
        threads = ThreadPoolExecutor(workers)
        stack.callback(threads.shutdown, cancel_futures=True)
        for _ in range(workers):
            idle.put(crew := Crew())
            stack.callback(crew.dismiss)
        futures = [threads.submit(run, job) for job in jobs]
        for done, future in enumerate(as_completed(futures), start=1):
            if future.exception():
                raise next(error for each in futures if each.done() and (error := each.exception()))
            report(done, len(jobs))
        return [future.result() for future in futures]


def _naming_the_seed(run: Callable[[Job], RunResult], job: Job) -> RunResult:
    try:
        return run(job)
    except RunError as error:
        raise type(error)(f"seed {job.seed}: {error}") from None
