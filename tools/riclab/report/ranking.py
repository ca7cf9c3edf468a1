"""Ranks the apps at each point, and tests the leader against the others: paired by seed, with Holm's correction."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from ric_schemas.columns import Float64Array
from riclab.report.metrics import HANDOVERS, REESTABLISHMENTS, UNMEASURED, Metric, by_point, known, yardstick
from riclab.results import Comparison, EntryResult, Estimate

ALPHA = 0.05


class Gap(NamedTuple):
    """The leader minus a rival."""

    metric: Metric
    difference: Estimate
    rival_mean: float | None
    p: float | None
    """After the correction. It takes two shared seeds."""

    @property
    def significant(self) -> bool:
        return self.p is not None and self.p < ALPHA

    @property
    def direction(self) -> int:
        """1 if it favours the leader, and -1 if the rival."""
        return self.metric.better * int(np.sign(self.difference.mean or 0))

    @property
    def won(self) -> bool:
        return self.significant and self.direction > 0


class Contest(NamedTuple):
    point: str
    leader: str
    rivals: dict[str, list[Gap]]
    """Best first, each with a gap for each judged metric."""
    barred: list[str]
    """Rivals that cannot win, whatever they score, since they save handovers by losing links."""

    @property
    def deciding(self) -> dict[str, Gap]:
        return {rival: gaps[0] for rival, gaps in self.rivals.items() if rival not in self.barred}

    @property
    def clear(self) -> bool:
        return all(gap.won for gap in self.deciding.values())


class Ranking(NamedTuple):
    metrics: list[Metric]
    """The first decides."""
    contests: list[Contest]
    tests: int


def rank(comparison: Comparison) -> Ranking:
    """The data pick the leader, so the correction covers every pair of apps, on every metric, at every point."""
    metrics = known(yardstick(comparison).judged, [row for row in comparison.apps if row.ranked])
    points = {point: _best_first(rows, metrics[0]) for point, rows in by_point(comparison).items()} if metrics else {}
    raw = {(point, metric): _pair_tests(_values(rows, metric)) for point, rows in points.items() for metric in metrics}
    if not raw:
        return Ranking(metrics, [], 0)

    corrected = holm(np.concatenate(list(raw.values())))
    p = dict(zip(raw, np.split(corrected, np.cumsum([len(each) for each in raw.values()])[:-1]), strict=True))
    contests = []
    for point, (leader, *others) in points.items():
        rivals = {
            rival.name: [_gap(metric, leader, rival, p[point, metric][index]) for metric in metrics]
            for index, rival in enumerate(others)
        }
        barred = [] if _drops_links(leader) else [rival.name for rival in others if _drops_links(rival)]
        contests.append(Contest(point, leader.name, rivals, barred))
    return Ranking(metrics, contests, int(np.isfinite(corrected).sum()))


def holm(p: Float64Array) -> Float64Array:
    """Holm's step-down adjustment. NaN is no test, and stays NaN."""
    order = np.argsort(p)[: np.isfinite(p).sum()]
    corrected = np.full(len(p), np.nan)
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return corrected


def _values(rows: Sequence[EntryResult], metric: Metric) -> Float64Array:
    """(rows, seeds), with NaN for null."""
    return np.array([metric.of(row.kpis).values for row in rows], float)


def _best_first(rows: Sequence[EntryResult], metric: Metric) -> list[EntryResult]:
    """By the seeds that all rows have, if there are any, so that failing on hard seeds earns nothing."""
    values = metric.better * _values(rows, metric)
    shared = np.isfinite(values).all(axis=0)
    means = np.ma.masked_invalid(values[:, shared] if shared.any() else values).mean(axis=1).filled(-np.inf)
    return sorted((rows[index] for index in np.argsort(-means, kind="stable")), key=_drops_links)


def _drops_links(row: EntryResult) -> bool:
    """On a recording no link can drop. There, the sign is a serving cell that the UE no longer hears."""
    drops, handovers, unmeasured_pct = (
        row.kpis[metric.key].mean or 0 for metric in (REESTABLISHMENTS, HANDOVERS, UNMEASURED)
    )
    return drops > handovers or unmeasured_pct > 50


def _pair_tests(values: Float64Array) -> Float64Array:
    """Two-sided paired t-tests of all pairs of rows. The first row's pairs come first."""
    return np.concatenate([_t_tests(row - values[index + 1 :]) for index, row in enumerate(values)])


def _t_tests(differences: Float64Array) -> Float64Array:
    count = np.isfinite(differences).sum(axis=1)
    with np.errstate(all="ignore"):
        mean = np.nansum(differences, axis=1) / count
        variance = np.nansum((differences - mean[:, None]) ** 2, axis=1) / (count - 1)
        t = np.where(mean == 0, 0, mean / np.sqrt(variance / count))
    return np.where(count > 1, 2 * stdtr(count - 1, -abs(t)), np.nan)


def _gap(metric: Metric, leader: EntryResult, rival: EntryResult, p: float) -> Gap:
    theirs = metric.of(rival.kpis)
    return Gap(metric, metric.of(leader.kpis).minus(theirs), theirs.mean, None if np.isnan(p) else float(p))
