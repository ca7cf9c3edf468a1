"""`run` and `compare`: check what the user asked for, carry out the runs, and gather the results."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from e2sim.scenario import Scenario
from e2sim.scenario_files import DEFAULT_SCENARIO, load_scenario
from ric.sdk.app import App
from ric.sdk.loading import AppSpec
from ric.transport.watchdog import APP_TIMEOUT_S
from ric_schemas.errors import InputError
from riclab.learning.cache import prepared
from riclab.learning.seeds import require_evaluation_seed
from riclab.notation import parse_entry
from riclab.results import Comparison, EntryResult, RunResult
from riclab.runs.job import Job, Transport, needs_o1
from riclab.runs.pool import OnProgress, cores, run_all
from riclab.traces import TraceFile

Entry = str | Path | type[App] | AppSpec
"""Text in the command line's notation, an app's file or class, or an `AppSpec`."""

DEFAULT_APPS = ("a3", "none", "greedy", "load-balance")
MAX_RUNS = 1_000_000
RECORDED = "recorded"
_RECORDING_KEYS = (
    "control_delay_ms",
    "conflict_guard_ms",
    "handover.preparation_ms",
    "handover.interruption_ms",
    "ran_a3",
    "policies",
)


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
    overwrite: bool = False,
) -> RunResult:
    """One lockstep run with the apps together.

    `settings` changes scenario values by dotted key. With `trace`, radio levels come from that recording.
    With `record`, every message is written to that MCAP file.
    """
    specs = specs_of(apps)
    job = plan(scenario, settings, trace, apps=specs, seed=seed, transport=transport, app_timeout_s=app_timeout_s)
    job = prepared(job)
    if record:
        from riclab.traces.recorder import plan_recording

        job = job.model_copy(update={"record": plan_recording(job, Path(record), overwrite)})
    return run_all([job], workers=1)[0]


def compare(
    scenario: str | Path | Scenario = DEFAULT_SCENARIO,
    apps: Entry | Sequence[Entry] = DEFAULT_APPS,
    *,
    seeds: int = 30,
    first_seed: int = 0,
    jobs: int | None = None,
    settings: Mapping[str, object] | None = None,
    trace: str | Path | TraceFile | None = None,
    transport: Transport = "inproc",
    app_timeout_s: float = APP_TIMEOUT_S,
    progress: OnProgress | None = None,
) -> Comparison:
    """Each entry alone on the same seeds, in `jobs` processes (all cores by default). A recording runs once."""
    entries = _listed(apps)
    if not entries or seeds < 1 or (jobs is not None and jobs < 1):
        raise InputError("a comparison takes at least one app, one seed and one job")
    if seeds * len(entries) > MAX_RUNS:
        raise InputError(f"a comparison has at most {MAX_RUNS:,} runs")
    options = {"seed": first_seed, "transport": transport, "app_timeout_s": app_timeout_s}
    firsts = [plan(scenario, settings, trace, apps=_specs(entry), **options) for entry in entries]
    firsts = [prepared(job) for job in firsts]
    seed_list = range(first_seed, first_seed + (1 if trace else seeds))

    all_jobs = [job.model_copy(update={"seed": seed}) for seed in seed_list for job in firsts]
    runs = run_all(all_jobs, jobs or cores(), progress)
    rows: list[EntryResult] = []
    for index, entry in enumerate(entries):
        rows.append(EntryResult.of(_label(entry), runs[index :: len(entries)], rows[0] if rows else None))
    if recording := firsts[0].recording:
        from e2sim.ran.kpis import score_recorded

        rows.append(EntryResult.unranked(RECORDED, score_recorded(recording)))
    first = runs[0]
    return Comparison(
        scenario=first.scenario,
        seeds=tuple(seed_list),
        simulated_s=first.simulated_s,
        apps=tuple(rows),
        notes=first.notes,
    )


def plan(
    scenario: str | Path | Scenario,
    settings: Mapping[str, object] | None,
    trace: str | Path | TraceFile | None,
    **options: object,
) -> Job:
    """A job whose scenario, recording and apps have all been read, so that bad input shows before anything runs."""
    loaded = load_scenario(scenario, settings)
    for key in settings if settings and trace else ():
        if not key.startswith(_RECORDING_KEYS):
            raise InputError(f"--set: {key} does not apply to a recording; only {', '.join(_RECORDING_KEYS)} do")
    job = Job.from_user({"scenario": loaded, "trace": trace, **options}, "run")
    require_evaluation_seed(job.seed)
    has_own_types = needs_o1(job.cast())
    if loaded.policies:
        from a1.policy_types import built_in, check_policy

        known = {name for each in built_in() for name in (each.id, each.name)}
        for index, policy in enumerate(loaded.policies):
            try:
                if policy.type in known or not has_own_types:
                    check_policy(policy.type, policy.body)
            except InputError as error:
                raise InputError(f"{scenario}: policies.{index}: {error}") from None
    _ = job.recording
    return job


def specs_of(apps: Entry | Sequence[Entry]) -> list[AppSpec]:
    return [spec for entry in _listed(apps) for spec in _specs(entry)]


def _listed(apps: Entry | Sequence[Entry]) -> list[Entry]:
    return [apps] if isinstance(apps, str | Path | type | AppSpec) else list(apps)


def _specs(entry: Entry) -> list[AppSpec]:
    if isinstance(entry, str):
        return parse_entry(entry)
    return [entry if isinstance(entry, AppSpec) else AppSpec(str(entry) if isinstance(entry, Path) else entry)]


def _label(entry: Entry) -> str:
    if isinstance(entry, AppSpec):
        controls = ",".join(f"{key}={value}" for key, value in entry.controls.items())
        return _label(entry.source) + (f":{controls}" if controls else "")
    return entry.__name__ if isinstance(entry, type) else str(entry)
