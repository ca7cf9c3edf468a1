"""What runs and comparisons return. `--json` prints these models."""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Literal

from pydantic import Field, JsonValue

from ric_schemas.errors import AppError, unknown
from ric_schemas.kpis import Kpis, Score
from ric_schemas.model import Model
from riclab.watching import WatchedScore

if TYPE_CHECKING:
    import polars as pl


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


class RunResult(WatchedScore):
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

    def to_frame(self) -> "pl.DataFrame":
        """One row, with the columns of a comparison's."""
        from riclab.report.frames import to_frame

        return to_frame(self)

    def _repr_html_(self) -> str:
        from riclab.report.markup import notebook_html

        return notebook_html(self)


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
        count, mean, ci95 = len(known), fmean(known) if known else None, None
        if count > 1:
            # Measured from one of the values, so that equal values have no spread at all.
            offsets = [value - known[0] for value in known]
            squares = math.dist(offsets, [fmean(offsets)] * count) ** 2
            ci95 = float(stdtrit(count - 1, 0.975)) * math.sqrt(squares / (count - 1) / count)
        return cls(mean=mean, ci95=ci95, values=tuple(values))

    def minus(self, other: "Estimate") -> "Estimate":
        """The difference, paired by seed."""
        pairs = zip(self.values, other.values, strict=True)
        return Estimate.of([None if ours is None or theirs is None else ours - theirs for ours, theirs in pairs])


Estimates = dict[str, Estimate]
Point = dict[str, JsonValue]
"""The value of each swept key."""
_Values = tuple[float | None, ...]
_NO_VALUES = (None,) * len(Kpis.model_fields)


class EntryResult(Model):
    name: str
    point: Point = Field(default_factory=dict)
    ranked: bool = True
    """False for the real network's own row, which is shown beside the apps and not compared with them."""
    kpis: Estimates
    difference: Estimates | None = None
    """From the first entry at the same point, paired by seed."""
    by_mode: dict[str, Estimates]
    compute_s: Estimate | None = None
    fallback_pct: Estimate | None = None

    @classmethod
    def of(
        cls, name: str, runs: Iterable[RunResult | None], first: "EntryResult | None", point: Point | None = None
    ) -> "EntryResult":
        """`runs` is read once, a seed at a time. None is a run that failed."""
        overall: list[_Values] = []
        modes: dict[str, dict[int, _Values]] = {}
        compute_s, fallback_pct = [], []
        for index, run in enumerate(runs):
            overall.append(_values(run.kpis) if run else _NO_VALUES)
            compute_s.append(sum(app.compute_s for app in run.apps) if run else None)
            fallback_pct.append(run.fallback_pct if run else None)
            for mode, kpis in run.by_mode.items() if run else ():
                modes.setdefault(mode, {})[index] = _values(kpis)
        estimates, seeds = _estimates(overall), range(len(overall))
        return cls(
            name=name,
            point=point or {},
            kpis=estimates,
            difference={kpi: each.minus(first.kpis[kpi]) for kpi, each in estimates.items()} if first else None,
            by_mode={mode: _estimates([rows.get(seed, _NO_VALUES) for seed in seeds]) for mode, rows in modes.items()},
            compute_s=Estimate.of(compute_s),
            fallback_pct=Estimate.of(fallback_pct),
        )

    @classmethod
    def unranked(cls, name: str, score: Score) -> "EntryResult":
        return cls(name=name, ranked=False, kpis=_estimates([_values(score.kpis)]), by_mode={})

    @property
    def label(self) -> str:
        return row_label(self.name, self.point)


class Failure(Model):
    name: str
    point: Point
    seed: int
    error: str


class Comparison(Model):
    format_version: Literal[1] = 1
    scenario: str
    seeds: tuple[int, ...]
    simulated_s: float
    apps: tuple[EntryResult, ...]
    """A row for each entry, at each point of a sweep."""
    notes: tuple[str, ...] = ()
    failures: tuple[Failure, ...] = ()

    def __getitem__(self, label: str) -> EntryResult:
        """A row by its entry's name. In a sweep, by its label, such as `a3 (ues.count=50)`."""
        rows = {entry.label: entry for entry in self.apps}
        if label not in rows:
            raise KeyError(unknown("entry", label, rows))
        return rows[label]

    def to_frame(self) -> "pl.DataFrame":
        """A row for each run, and a column for each swept key and KPI."""
        from riclab.report.frames import to_frame

        return to_frame(self)

    def _repr_html_(self) -> str:
        from riclab.report.markup import notebook_html

        return notebook_html(self)


class StudyError(AppError):
    """Some runs of a comparison failed. `comparison` holds the others, with null for the seeds that failed."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison
        by_row: dict[str, list[Failure]] = {}
        for failure in comparison.failures:
            by_row.setdefault(row_label(failure.name, failure.point), []).append(failure)
        paragraphs = [
            f"{label} failed on {len(failures)} seed(s). Seed {failures[0].seed}: {failures[0].error}"
            for label, failures in by_row.items()
        ]
        super().__init__("\n".join(paragraphs[:20]))


def describe(point: Point) -> str:
    return ", ".join(f"{key}={value}" for key, value in point.items())


def row_label(name: str, point: Point) -> str:
    return f"{name} ({describe(point)})" if point else name


def _values(kpis: Kpis) -> _Values:
    return tuple(vars(kpis).values())


def _estimates(runs: Sequence[_Values]) -> Estimates:
    return dict(zip(Kpis.model_fields, map(Estimate.of, zip(*runs, strict=True)), strict=True))
