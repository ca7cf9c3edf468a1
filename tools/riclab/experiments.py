"""`run`, `compare` and `repeat`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from e2sim.scenario import Scenario
from e2sim.scenario_files import DEFAULT_SCENARIO
from ric.transport.watchdog import APP_TIMEOUT_S
from ric_schemas.errors import InputError
from riclab.child_process import cores
from riclab.learning.cache import prepared
from riclab.outputs import output_folder
from riclab.own_kpis.sources import GivenKpi
from riclab.planning import Entry, label, listed, plan, read_scenario, specs_of, unresolved_job
from riclab.recordings import TraceFile
from riclab.report import with_verdict, write_report
from riclab.results import SCENARIO_KEY, Comparison, RunResult
from riclab.run_data.frames import check_frame_files, parts_folder, read_frames
from riclab.run_data.parquet_files import write_frames
from riclab.runs.app_log import LogLevel, LogPlan
from riclab.runs.job import Job, Transport
from riclab.runs.pool import OnProgress, run_all
from riclab.scenario_changes import scenario_changes
from riclab.studies.design import Design, Sweep
from riclab.studies.execution import Execution, carry_out
from riclab.studies.manifest import Manifest

BASELINES = ("a3", "none", "greedy", "load-balance")
HANDOVER_APPS = ("a3", "cho", "a3-tuned", "a3-gated", "cho-tuned", "mro", "ahc")
UAV_APPS = ("greedy", "a3-gated", "uav-ddqn")
SLICING_APPS = ("a3", "slice-static", "slice-sla")
ENERGY_APPS = ("a3", "sleep-threshold", "sleep-forecast")


def run(
    scenario: str | Path | Scenario = DEFAULT_SCENARIO,
    apps: Entry | Sequence[Entry] = ("a3",),
    *,
    seed: int = 0,
    settings: Mapping[str, object] | None = None,
    trace: str | Path | TraceFile | None = None,
    transport: Transport = "inproc",
    app_timeout_s: float = APP_TIMEOUT_S,
    record: str | Path | None = None,
    frames: bool = False,
    kpis: GivenKpi | Iterable[GivenKpi] = (),
    out: str | Path | None = None,
    overwrite: bool = False,
    log_level: LogLevel = "info",
) -> RunResult:
    """Make one lockstep run, with all the apps together.

    Args:
        scenario: A built-in name, a TOML file or a `Scenario`.
        apps: One app or several, each as on the command line, as an `AppSpec` or as a class.
        seed: Draws movement, traffic and measurement noise.
        settings: Changes to the scenario, by dotted key.
        trace: A recording from which to take the radio levels.
        transport: With "zmq", the simulator, the RIC and each app are processes.
        app_timeout_s: How long one turn of an app may take.
        record: An MCAP file to which every message is written.
        frames: Whether the result has the run's data, as `frames`.
        kpis: KPIs of your own: functions under `@riclab.kpi`, or files of them.
        out: A folder to which the run's data is written as Parquet.
        overwrite: Whether `record` and `out` replace what is there.
        log_level: What apps log from this level up goes to standard error.
    """
    specs = specs_of(apps)
    job = plan(scenario, settings, trace, kpis, apps=specs, seed=seed, transport=transport, app_timeout_s=app_timeout_s)
    if out:
        check_frame_files(Path(out), overwrite)
    log = LogPlan.from_user({"level": log_level, "one_of_many": False}, "log_level")
    job = prepared(job).model_copy(update={"log": log})
    if record:
        from riclab.runs.record_plan import plan_recording

        job = job.model_copy(update={"record": plan_recording(job, Path(record), overwrite)})
    result = (
        _run_with_frames(job, frames, Path(out) if out else None) if frames or out else run_all([job], workers=1)[0]
    )
    return result.model_copy(update={"settings": scenario_changes(scenario, settings, job.scenario)})


def _run_with_frames(job: Job, in_memory: bool, out: Path | None) -> RunResult:
    with parts_folder(out) as parts:
        result = run_all([job.model_copy(update={"frame_parts": parts})], workers=1)[0]
        if out:
            with output_folder(out) as drafts:
                write_frames(parts, drafts)
        return result.with_frames(read_frames(parts)) if in_memory else result


def compare(
    scenario: str | Path | Scenario = DEFAULT_SCENARIO,
    apps: Entry | Sequence[Entry] | None = None,
    *,
    seeds: int = 30,
    first_seed: int = 0,
    site_seeds: int = 1,
    settings: Mapping[str, object] | None = None,
    sweep: Sweep | None = None,
    kpis: GivenKpi | Iterable[GivenKpi] = (),
    rank_by: str | None = None,
    limits: str | Sequence[str] | None = None,
    trace: str | Path | TraceFile | None = None,
    transport: Transport = "inproc",
    app_timeout_s: float = APP_TIMEOUT_S,
    jobs: int | None = None,
    cluster: str | None = None,
    out: str | Path | None = None,
    progress: OnProgress | None = None,
    log_level: LogLevel = "warning",
) -> Comparison:
    """Run each entry alone on the same seeds, and compare them. A recording runs once.

    Args:
        scenario, settings, kpis, trace, transport, app_timeout_s, log_level: As for `run`.
        apps: The entries. By default, the scenario's usual apps.
        seeds, first_seed: How many seeds each entry runs on, and the first of them.
        site_seeds: On how many draws of the shadowing the seeds run. The results are pooled.
        sweep: The values to try, by scenario key or by `APP:control`. The key `scenario` sweeps whole scenarios.
        rank_by: The KPI that decides, in place of the scenario's.
        limits: What an app must keep to win, such as `["outage_pct<=1"]`, in place of the scenario's.
        jobs: How many runs to make at a time. By default, one on each core.
        cluster: The address of a dask.distributed scheduler to run on.
        out: A folder in which runs are saved as they finish, and to which a report is written.
        progress: Called with the number of runs that are done, and the number in all.

    Raises:
        StudyError: Some runs failed. Its `comparison` holds the others.
    """
    base = unresolved_job(scenario, settings, trace, kpis, transport=transport, app_timeout_s=app_timeout_s)
    if apps is None:
        # The others are fitted to a scenario.
        apps = BASELINES if trace else _usual_apps(base.scenario)
    if not listed(apps):
        raise InputError("a comparison takes at least one app")
    values = {
        "base": base,
        "entries": [(label(entry), specs_of(entry)) for entry in listed(apps)],
        "sweep": dict(sweep or {}),
        "rank_by": rank_by,
        "limits": limits,
        "first_seed": first_seed,
        "seeds": 1 if trace else seeds,
        "sites": site_seeds,
        "changes": scenario_changes(scenario, settings, base.scenario),
    }

    def scenario_at(swept: dict[str, Any]) -> Scenario:
        changed = {key: value for key, value in swept.items() if key != SCENARIO_KEY}
        return read_scenario(swept.get(SCENARIO_KEY, scenario), {**(settings or {}), **changed}, recorded=bool(trace))

    design = Design.from_user(values, "compare").with_scenarios(scenario_at)
    log = LogPlan.from_user({"level": log_level}, "log_level")
    return carry_out(design, replace(_execution(jobs, cluster, out, progress), log=log))


def _usual_apps(scenario: Scenario) -> tuple[str, ...]:
    """The plain rules, the tuned rules and the best app for what the scenario is about."""
    if scenario.is_about_slices:
        return SLICING_APPS
    if scenario.is_about_energy:
        return ENERGY_APPS
    if set(scenario.ues.modes) == {"uav"} and not scenario.ues.tracks:
        return UAV_APPS
    return HANDOVER_APPS


def repeat(
    manifest: str | Path,
    *,
    jobs: int | None = None,
    cluster: str | None = None,
    out: str | Path | None = None,
    progress: OnProgress | None = None,
) -> Comparison:
    """Run a saved study again, from its manifest or its folder. Raises RunError unless every KPI is the same."""
    saved = Manifest.read(Path(manifest))
    return carry_out(saved.design, _execution(jobs, cluster, out, progress), repeated=saved)


def _execution(jobs: int | None, cluster: str | None, out: str | Path | None, progress: OnProgress | None) -> Execution:
    if jobs is not None and jobs < 1:
        raise InputError("a comparison takes at least one job")
    progress = progress or (lambda done, total: None)
    return Execution(jobs or cores(), cluster, Path(out) if out else None, progress, with_verdict, write_report)
