"""What runs and comparisons return. `--json` prints these models."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Literal

from ric_schemas.kpis import Kpis, Score
from ric_schemas.model import Model


class AppUsage(Model):
    name: str
    compute_s: float
    """Real time spent in the app's turns. It differs from run to run, and never affects a KPI."""
    controls: int
    """Counted per UE, warm-up included."""
    refused: dict[str, int]
    """By E2AP cause."""
    decisions: int = 0
    """As an app with a fallback rule counts them, warm-up included."""
    fallback_pct: float | None = None
    """The share of those that the rule made."""


class RunResult(Score):
    format_version: Literal[1] = 1
    scenario: str
    seed: int
    simulated_s: float
    apps: tuple[AppUsage, ...]
    notes: tuple[str, ...] = ()

    @property
    def fallback_pct(self) -> float | None:
        """Over the decisions of all its apps."""
        decisions = sum(app.decisions for app in self.apps)
        return sum(app.decisions * (app.fallback_pct or 0) for app in self.apps) / decisions if decisions else None


class Estimate(Model):
    """A KPI over seeds. Seeds where it is null are left out of the mean."""

    mean: float | None
    ci95: float | None
    """Half the width of the 95% Student-t interval. It takes two values."""
    values: tuple[int | float | None, ...]

    @classmethod
    def of(cls, values: Sequence[float | None]) -> "Estimate":
        from scipy.special import stdtrit

        known = [value for value in values if value is not None]
        count = len(known)
        ci95 = float(stdtrit(count - 1, 0.975)) * stdev(known) / math.sqrt(count) if count > 1 else None
        return cls(mean=fmean(known) if known else None, ci95=ci95, values=tuple(values))

    def minus(self, other: "Estimate") -> "Estimate":
        """The difference, paired by seed."""
        pairs = zip(self.values, other.values, strict=True)
        return Estimate.of([None if ours is None or theirs is None else ours - theirs for ours, theirs in pairs])


Estimates = dict[str, Estimate]


class EntryResult(Model):
    name: str
    ranked: bool = True
    """False for the real network's own row, which is shown beside the apps and not compared with them."""
    kpis: Estimates
    difference: Estimates | None = None
    """From the first entry, paired by seed."""
    by_mode: dict[str, Estimates]
    compute_s: Estimate | None = None
    fallback_pct: Estimate | None = None

    @classmethod
    def of(cls, name: str, runs: Sequence[RunResult], first: "EntryResult | None") -> "EntryResult":
        kpis = _estimates([run.kpis for run in runs])
        return cls(
            name=name,
            kpis=kpis,
            difference={kpi: estimate.minus(first.kpis[kpi]) for kpi, estimate in kpis.items()} if first else None,
            by_mode={mode: _estimates([run.by_mode[mode] for run in runs]) for mode in runs[0].by_mode},
            compute_s=Estimate.of([sum(app.compute_s for app in run.apps) for run in runs]),
            fallback_pct=Estimate.of([run.fallback_pct for run in runs]),
        )

    @classmethod
    def unranked(cls, name: str, score: Score) -> "EntryResult":
        return cls(name=name, ranked=False, kpis=_estimates([score.kpis]), by_mode={})


class Comparison(Model):
    format_version: Literal[1] = 1
    scenario: str
    seeds: tuple[int, ...]
    simulated_s: float
    apps: tuple[EntryResult, ...]
    notes: tuple[str, ...] = ()

    def __getitem__(self, name: str) -> EntryResult:
        return {entry.name: entry for entry in self.apps}[name]


def _estimates(runs: Sequence[Kpis]) -> Estimates:
    return {name: Estimate.of([getattr(run, name) for run in runs]) for name in Kpis.model_fields}
