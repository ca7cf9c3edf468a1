"""Carries out a study: runs what is not yet saved, and gathers what is."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

from ric_schemas.errors import HangError, RunError
from riclab.results import Comparison, EntryResult, FailedRun, StudyError, describe, row_label
from riclab.runs.app_log import LogPlan
from riclab.runs.job import Job
from riclab.runs.kept_workers import keeping_workers
from riclab.runs.pool import OnProgress, Workers, local_workers
from riclab.studies.design import MAX_DRAWN_APPS, Design, GridEntry
from riclab.studies.folder import StudyDetail, WriteReport, claim_folder, write_outputs
from riclab.studies.inputs import StudyInputs, run_key
from riclab.studies.manifest import Manifest, installed_versions
from riclab.studies.recorded import RecordedRun, recorded_frame
from riclab.studies.run_logs import RunLogs
from riclab.studies.store import Store, open_store

log = logging.getLogger("riclab")

RECORDED = "recorded"
GIVE_UP_AFTER = 10
"""Failures of an entry that has had no success. One hang counts as this many."""


@dataclass(frozen=True)
class Execution:
    """Where and how a study runs. None of it affects a result."""

    jobs: int
    cluster: str | None
    out: Path | None
    progress: OnProgress
    judge: Callable[[Comparison], Comparison]
    """Adds the verdict."""
    write_report: WriteReport
    log: LogPlan = field(default_factory=LogPlan)


@keeping_workers()
def carry_out(design: Design, execution: Execution, repeated: Manifest | None = None) -> Comparison:
    """With `repeated`, no saved run is reused, and RunError is raised unless the KPIs are those of that manifest."""
    if execution.out:
        claim_folder(execution.out, resume=repeated is None)
    grid = design.grid()
    versions = installed_versions()
    inputs = StudyInputs([entry.job for entry in grid])
    keys = [run_key(entry.job) for entry in grid]
    drawn = min(len(design.entries), MAX_DRAWN_APPS) if execution.out else 0
    # Entries that a sweep leaves the same are run once.
    runs = {key: _Runs(entry, watched=key in keys[:drawn]) for key, entry in zip(keys, grid, strict=True)}
    with open_store(execution.out) as store:
        if repeated is None:
            _reuse_saved(runs, design.seed_list, store, inputs)
        _run_missing(runs, design.seed_list, store, inputs, execution)
        rows = list(_rows(design, grid, keys, store, runs))
        observations = {
            row_label(entry.name, entry.point): observation
            for entry, key in zip(grid[:drawn], keys, strict=False)
            if design.first_seed in runs[key].done and (observation := store.observation(key, design.first_seed))
        }
        recording_rows = {row.label for row in rows if row.recorded and execution.out}
        recorded = recorded_frame(
            run
            for entry, key in zip(grid, keys, strict=True)
            if row_label(entry.name, entry.point) in recording_rows
            for run in _recorded(design, runs[key], entry, key, store)
        )

    job = grid[0].job
    recording = job.recording
    scenarios = [entry.job.scenario for entry in grid]
    site_seeds = [each.site_seed for each in scenarios[:: len(grid) // design.sites]] if design.sites > 1 else []
    objective = design.objective_of(job.scenario)
    limits = {describe(entry.point): design.objective_of(entry.job.scenario).limits for entry in grid}
    comparison = Comparison(
        scenario=recording.name if recording else ", ".join(dict.fromkeys(each.name for each in scenarios)),
        settings={key: value for key, value in design.changes.items() if key not in design.sweep},
        seeds=tuple(design.seed_list),
        site_seeds=tuple(site_seeds),
        simulated_s=job.simulated_s,
        apps=tuple(rows),
        notes=recording.notes if recording else tuple(dict.fromkeys(note for each in scenarios for note in each.notes)),
        failures=tuple(
            FailedRun(
                name=entry.name, point=entry.point, seed=seed, site_seed=_pooled_site(design, entry), error=str(error)
            )
            for entry, key in zip(grid, keys, strict=True)
            for seed, error in sorted(runs[key].errors.items())
        ),
        own_kpis=design.own_kpis,
        objective=objective,
        limits_by_point={point: each for point, each in limits.items() if each != objective.limits},
    ).with_means_on_shared_seeds()
    comparison = execution.judge(comparison)
    manifest = None
    if execution.out or repeated:
        manifest = Manifest.of(design, grid, comparison, inputs.merged(), versions, execution.out or Path())
    if manifest and execution.out and any(row.ranked for row in rows):
        write_outputs(
            execution.out, manifest, grid, comparison, StudyDetail(observations, recorded), execution.write_report
        )
    if comparison.failures:
        raise StudyError(comparison)
    if repeated and manifest:
        repeated.verify(manifest, comparison)
    return comparison


def _pooled_site(design: Design, entry: GridEntry) -> int | None:
    return entry.job.scenario.site_seed if design.sites > 1 else None


def _recorded(design: Design, runs: "_Runs", entry: GridEntry, key: str, store: Store) -> Iterator[RecordedRun]:
    """What the apps of one entry recorded, in each of its runs."""
    for seed in sorted(runs.done):
        if result := store.get(key, seed):
            yield RecordedRun(entry.name, entry.point, _pooled_site(design, entry), seed, result.recorded)


@dataclass
class _Runs:
    """How the runs of one entry of the grid stand."""

    entry: GridEntry
    watched: bool
    """Whether its first seed is to have a `RunDetail`, for the figures of the report."""
    done: set[int] = field(default_factory=set)
    errors: dict[int, RunError] = field(default_factory=dict)
    failure_count: int = 0

    @property
    def given_up(self) -> bool:
        return not self.done and self.failure_count >= GIVE_UP_AFTER


def _reuse_saved(runs: dict[str, _Runs], seeds: range, store: Store, inputs: StudyInputs) -> None:
    """Count as done each saved run whose files and environment variables are unchanged."""
    for key, each in runs.items():
        for saved, saved_seeds in store.inputs(key):
            wanted = {seed for seed in saved_seeds if seed in seeds}
            if wanted and saved.doubt:
                log.warning("the saved runs of %s are made again, since the app %s", each.entry.name, saved.doubt)
            elif wanted and saved.still_hold(inputs.sources):
                inputs.add(saved)
                each.done |= wanted
        if each.watched and not store.observation(key, seeds[0]):
            each.done.discard(seeds[0])


def _run_missing(runs: dict[str, _Runs], seeds: range, store: Store, inputs: StudyInputs, execution: Execution) -> None:
    done = sum(len(each.done) for each in runs.values())
    total = len(runs) * len(seeds)
    if done:
        log.info("%d of %d runs were already in %s", done, total, execution.out)

    logs = RunLogs(execution.out)

    # A worker keeps the map of one site, so one site is finished before the next begins.
    by_site: dict[int, dict[str, _Runs]] = {}
    for key, each in runs.items():
        by_site.setdefault(each.entry.job.scenario.site_seed, {})[key] = each

    def missing() -> Iterator[tuple[tuple[str, int], Job]]:
        for on_site, seed in product(by_site.values(), seeds):
            for key, each in on_site.items():
                if seed not in each.done and not each.given_up:
                    watch = each.watched and seed == seeds[0]
                    fields = {"seed": seed, "watch": watch, "observe_inputs": True, "sources": inputs.sources}
                    fields["keep_recorded"] = bool(execution.out)
                    log_file = logs.start(row_label(each.entry.name, each.entry.point), key, seed)
                    fields["log"] = execution.log.model_copy(update={"file": log_file})
                    yield (key, seed), each.entry.job.model_copy(update=fields)

    execution.progress(done, total)
    with _workers(execution, [each.entry.job for each in runs.values()], total - done) as workers:
        for (key, seed), outcome in workers.finish(missing()):
            logs.finish(key, seed, outcome if isinstance(outcome, RunError) else None)
            if isinstance(outcome, RunError):
                runs[key].errors[seed] = outcome.with_traceback(None)
                runs[key].failure_count += GIVE_UP_AFTER if isinstance(outcome, HangError) else 1
            else:
                drawn_on = outcome.inputs
                inputs.add(drawn_on)
                store.put(key, outcome, drawn_on)
                runs[key].done.add(seed)
            done += 1
            execution.progress(done, total)

    for each in runs.values():
        if each.done:
            skipped = set(seeds) - each.done - each.errors.keys()
            each.errors |= dict.fromkeys(skipped, RunError("it was not run, since the first runs had all failed"))


def _workers(execution: Execution, jobs: Sequence[Job], runs: int) -> AbstractContextManager[Workers]:
    if execution.cluster and runs:
        from riclab.studies.cluster import cluster_workers

        return cluster_workers(execution.cluster, jobs)
    return local_workers(max(min(execution.jobs, runs), 1), jobs)


def _rows(
    design: Design, grid: Sequence[GridEntry], keys: Sequence[str], store: Store, runs: dict[str, _Runs]
) -> Iterator[EntryResult]:
    """The rows of the comparison. An entry whose runs all failed has none."""
    first: EntryResult | None = None
    row_count = len(grid) // design.sites
    for index, entry in enumerate(grid[:row_count]):
        leads = index % len(design.entries) == 0
        first = None if leads else first
        wanted = product(keys[index::row_count], design.seed_list)
        results = (store.get(key, seed) if seed in runs[key].done else None for key, seed in wanted)
        row = EntryResult.of(entry.name, results, first, entry.point, design.sites)
        if row.kpis["handovers"].mean is not None:
            first = row if leads else first
            yield row
    if recording := grid[0].job.recording:
        from e2sim.ran.kpis import score_recorded

        yield EntryResult.unranked(RECORDED, score_recorded(recording))
