"""Runs the rApp's and the xApp's own logic in the Gymnasium environment, and records what training needs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ric.sdk import O1Data, Observation, Observer, Site, UeMeasurements
from ric.sdk.observation import NO_HANDOVERS, Handovers, Reward
from ric.sdk.preparation import Arrays
from ric_apps.ahc.advisor import Advisor, Ranker
from ric_apps.ahc.controls import AhcControls
from ric_apps.ahc.guard import Guard
from ric_apps.ahc.links import NEIGHBOURS, REPORT_MS
from ric_apps.ahc.ranking import Ranking
from ric_apps.ahc.selector import Options, Selector
from ric_apps.ahc.site_model import SiteModel
from ric_apps.learning.reports import all_cells
from ric_schemas.columns import Float32Array, Float64Array, Int64Array
from ric_schemas.kpis import Kpis
from ric_schemas.o1 import O1Feedback


class Step(NamedTuple):
    """The options and choices at one report of each gNB, and what followed until the next."""

    decisions: list[tuple[Options, Int64Array]]
    feedback: O1Feedback


@dataclass
class Period:
    """The steps under one ranking."""

    ranking: Ranking
    state: Float32Array
    steps: list[Step] = field(default_factory=list)


class Margin(Observer):
    """Follows the strongest cell once it leads by a margin, whatever the environment's actions."""

    shape, actions = (1,), 2
    report_ms, neighbours = REPORT_MS, NEIGHBOURS

    def __init__(self, margin_db: float) -> None:
        self._margin_db = margin_db

    def observe(self, report: UeMeasurements) -> Observation:
        cell, level_dbm = all_cells(report)
        return Observation(report.ue_id, level_dbm[:, 1:2] - level_dbm[:, :1], cell[:, :2])

    def act(self, observation: Observation, action: Int64Array) -> Handovers:
        return super().act(observation, (observation.features[:, 0] > self._margin_db).astype(np.int64))


class Pair(Margin):
    """Both apps in one, which makes its own choices. Until the first ranking, a margin stands in for the fallback."""

    def __init__(self, advisor: Advisor, selector: Selector, choose: Callable[[Options], Int64Array]) -> None:
        super().__init__(3)
        self.periods: list[Period] = []
        self._advisor, self._selector, self._choose = advisor, selector, choose
        self._waiting: Period | None = None
        self._decisions: list[tuple[Options, Int64Array]] = []
        self._reports: list[UeMeasurements] = []

    def on_o1(self, data: O1Data) -> None:
        if ranking := self._advisor.rank(data):
            self._waiting = Period(ranking, self._advisor.state)

    def observe(self, report: UeMeasurements) -> Observation:
        self._reports.append(report)
        return super().observe(report)

    def act(self, observation: Observation, action: Int64Array) -> Handovers:
        report = self._reports.pop(0)
        if not self.periods:
            return super().act(observation, action)
        if not (covered := self._selector.covers(report)).any():
            return NO_HANDOVERS
        options = self._selector.appraise(report if covered.all() else report.rows(covered))
        choice = self._choose(options)
        self._decisions.append((options, choice))
        return self._selector.commit(options, choice)

    def conclude(self, feedback: O1Feedback) -> Float64Array:
        """As over A1, a ranking takes effect after the report of its own instant."""
        if self.periods:
            self.periods[-1].steps.append(Step(self._decisions, feedback))
        self._decisions = []
        if self._waiting:
            self._selector.take(self._waiting.ranking)
            self.periods.append(self._waiting)
            self._waiting = None
        return feedback.volume_mbit


def greedy(options: Options) -> Int64Array:
    choice: Int64Array = options.utility.argmax(axis=1)
    return choice


def roll_out(
    site: Site,
    model: Arrays,
    controls: AhcControls,
    seed: int,
    guard: Guard,
    ranker: Ranker | None,
    choose: Callable[[Options], Int64Array] = greedy,
) -> tuple[list[Period], Kpis]:
    selector = Selector(guard)
    selector.set_cells(dict.fromkeys(site.cells.id.tolist()))
    pair = Pair(Advisor(SiteModel(model), controls, ranker), selector, choose)
    return pair.periods, play(site, pair, seed, pair.conclude)


def play(site: Site, observer: Observer, seed: int, reward: Reward | None = None) -> Kpis:
    """One run on a training seed, with an observer that chooses its own actions."""
    environment = site.environment(lambda: observer, reward)
    environment.reset(seed=seed)
    info: dict[str, Any] = {}
    while "kpis" not in info:
        *_, info = environment.step(np.zeros(environment.num_envs, np.int64))
    kpis: Kpis = info["kpis"][0]
    return kpis
