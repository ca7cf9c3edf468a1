"""Spreads runs over workers. A result depends on its job alone, never on who ran it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from queue import SimpleQueue
from typing import NamedTuple, TypeVar

from ric_schemas.errors import InputError, RunError
from riclab.dependencies import current_observer
from riclab.own_kpis.sources import require_portable
from riclab.results import RunResult
from riclab.runs.hash_seed import run_repeatably
from riclab.runs.job import Job
from riclab.runs.kept_workers import borrowed_group
from riclab.runs.worker_group import WorkerGroup

T = TypeVar("T")

OnProgress = Callable[[int, int], object]
"""Takes the number of finished runs, and of all runs."""


class Workers(NamedTuple):
    submit: Callable[[Job], Future[RunResult]]
    window: Callable[[], int]
    """How many jobs to have under way, so that all are busy and memory stays flat."""

    def finish(self, jobs: Iterable[tuple[T, Job]]) -> Iterator[tuple[T, RunResult | RunError]]:
        """Each job's tag and outcome, as it ends. `jobs` is read only as workers become free."""
        waiting = iter(jobs)
        running: dict[Future[RunResult], T] = {}
        while True:
            running |= {self.submit(job): tag for tag, job in islice(waiting, max(self.window() - len(running), 0))}
            if not running:
                return
            for future in wait(running, timeout=5, return_when=FIRST_COMPLETED).done:
                error = future.exception()
                yield running.pop(future), error if isinstance(error, RunError) else future.result()


@contextmanager
def local_workers(count: int, kinds: Sequence[Job]) -> Iterator[Workers]:
    """Workers for jobs like `kinds`. One worker is this process, and so are all when an app is given as a class."""
    spread = any(job.transport == "zmq" for job in kinds)
    has_classes = any(not isinstance(spec.source, str) for job in kinds for spec in job.apps)
    if spread and has_classes:
        raise InputError("an app that is given as a class runs only in this process; name its file to use zmq")
    kpis = [source for job in kinds for source in job.kpis]
    if spread:
        require_portable(kpis, "to use zmq")
    if has_classes or any(source.why_local for source in kpis) or (count <= 1 and not spread):
        yield Workers(partial(_run_at_once, run_repeatably), lambda: 1)
        return
    if count <= 1:
        alone = WorkerGroup(interactive=True)
        try:
            yield Workers(partial(_run_at_once, alone.run), lambda: 1)
        finally:
            alone.stop()
        return

    idle: SimpleQueue[WorkerGroup] = SimpleQueue()

    def run(job: Job) -> RunResult:
        group = idle.get()
        try:
            return group.run(job)
        finally:
            idle.put(group)

    with ExitStack() as stack:
        threads = ThreadPoolExecutor(count)
        stack.callback(threads.shutdown, cancel_futures=True)
        for _ in range(count):
            idle.put(stack.enter_context(borrowed_group()))
        yield Workers(lambda job: threads.submit(run, job), lambda: count)


def run_all(jobs: Sequence[Job], workers: int, progress: OnProgress | None = None) -> list[RunResult]:
    """The results in the order of `jobs`. The first failure ends them all."""
    report = progress or (lambda done, total: None)
    report(0, len(jobs))
    results = {}
    # The trial runs of a fit are part of it: they use the code that it does, and what they read is its input.
    if observer := current_observer():
        sources = {path: source for app in observer.apps for path, source in app.sources.items()}
        jobs = [job.model_copy(update={"observe_inputs": True, "sources": sources}) for job in jobs]
    with local_workers(min(workers, len(jobs)), jobs) as pool:
        for index, outcome in pool.finish(enumerate(jobs)):
            if isinstance(outcome, RunError):
                raise type(outcome)(f"seed {jobs[index].seed}: {outcome}") from None
            results[index] = outcome
            if observer:
                observer.elsewhere += [app.inputs for app in outcome.apps if app.inputs]
            report(len(results), len(jobs))
    return [results[index] for index in range(len(jobs))]


def _run_at_once(run: Callable[[Job], RunResult], job: Job) -> Future[RunResult]:
    future: Future[RunResult] = Future()
    try:
        future.set_result(run(job))
    except RunError as error:
        future.set_exception(error)
    return future
