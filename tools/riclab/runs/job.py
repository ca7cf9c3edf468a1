"""One lockstep run, described fully enough for another process to carry it out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import Field

from e2sim.recording import Recording
from e2sim.scenario import Scenario
from ric.sdk.loading import AppSpec, ConfiguredApp, configure
from ric.transport.watchdog import APP_TIMEOUT_S
from ric_schemas.kpis import Score
from ric_schemas.model import Model
from riclab.results import AppUsage, RunResult
from riclab.traces import read_recording

Transport = Literal["inproc", "zmq"]


class Job(Model):
    scenario: Scenario
    trace: Path | None = None
    apps: tuple[AppSpec, ...] = Field(default=(), max_length=256)
    seed: int = Field(default=0, ge=0, lt=2**63)
    transport: Transport = "inproc"
    app_timeout_s: float = Field(default=APP_TIMEOUT_S, gt=0)

    @property
    def recording(self) -> Recording | None:
        return read_recording(self.trace) if self.trace else None

    @property
    def end_ms(self) -> int:
        return (self.recording or self.scenario).end_ms

    def result(self, score: Score, apps: Sequence[AppUsage]) -> RunResult:
        recording = self.recording
        return RunResult(
            kpis=score.kpis,
            by_mode=score.by_mode,
            scenario=(recording or self.scenario).name,
            seed=self.seed,
            simulated_s=recording.span_ms / 1000 if recording else self.scenario.duration_s,
            apps=tuple(apps),
            notes=recording.notes if recording else (),
        )


def cast_apps(specs: Sequence[AppSpec]) -> list[tuple[AppSpec, ConfiguredApp]]:
    """The apps with distinct names, in the order in which they act: by priority, then by name."""
    seen: Counter[str] = Counter()
    cast = []
    for spec in specs:
        app = configure(spec)
        seen[app.name] += 1
        cast.append((spec, replace(app, name=f"{app.name}#{seen[app.name]}") if seen[app.name] > 1 else app))
    return sorted(cast, key=lambda pair: (-pair[1].priority, pair[1].name))
