"""Turns what a user names into a job, so that bad input shows before anything runs."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from e2sim.scenario import Scenario
from ric.sdk.app import App
from ric.sdk.loading import AppSpec, installed_apps
from ric_schemas.errors import InputError
from riclab.learning.seeds import require_evaluation_seed
from riclab.notation import parse_entry
from riclab.runs.job import Job, needs_o1
from riclab.traces import TraceFile
from riclab.worlds import load_scenario

Entry = str | Path | type[App] | AppSpec
"""Text in the command line's notation, an app's file or class, or an `AppSpec`."""

_RECORDING_KEYS = (
    "control_delay_ms",
    "conflict_guard_ms",
    "handover.preparation_ms",
    "handover.interruption_ms",
    "ran_a3",
    "policies",
)


def plan(
    scenario: str | Path | Scenario,
    settings: Mapping[str, object] | None,
    trace: str | Path | TraceFile | None,
    **options: object,
) -> Job:
    """A job whose scenario, recording and apps have all been read."""
    if isinstance(scenario, str | Path) and (Path(scenario).suffix == ".py" or scenario in installed_apps()):
        raise InputError(f"{scenario} is an app, not a scenario; give it as --app {scenario}")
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
    return [spec for entry in listed(apps) for spec in _specs(entry)]


def listed(apps: Entry | Sequence[Entry]) -> list[Entry]:
    return [apps] if isinstance(apps, str | Path | type | AppSpec) else list(apps)


def _specs(entry: Entry) -> list[AppSpec]:
    if isinstance(entry, str):
        return parse_entry(entry)
    return [entry if isinstance(entry, AppSpec) else AppSpec(str(entry) if isinstance(entry, Path) else entry)]


def label(entry: Entry) -> str:
    if isinstance(entry, AppSpec):
        controls = ",".join(f"{key}={value}" for key, value in entry.controls.items())
        return label(entry.source) + (f":{controls}" if controls else "")
    return entry.__name__ if isinstance(entry, type) else str(entry)
