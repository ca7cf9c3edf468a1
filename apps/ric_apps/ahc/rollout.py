"""Runs the rApp's and the xApp's own logic in the Gymnasium environment, and records what training needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ric.sdk import O1Data, Observation, Observer, Site, UeMeasurements
from ric.sdk.observation import NO_HANDOVERS, Handovers
from ric_apps.ahc.advisor import Advisor
from ric_apps.ahc.links import NEIGHBOURS, REPORT_MS
from ric_apps.ahc.ranking import Ranking
from ric_apps.ahc.selector import Options, Selector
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


class Pair(Observer):
    """Both apps in one. It samples its own actions, since the policy spans them, and so ignores the environment's."""

    shape, actions = (1,), 1
    report_ms, neighbours = REPORT_MS, NEIGHBOURS

    def __init__(self, advisor: Advisor, selector: Selector, choose: Callable[[Options], Int64Array]) -> None:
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
        return Observation(report.ue_id, np.zeros((len(report), 1), np.float32), report.serving_cell[:, None])

    def act(self, observation: Observation, action: Int64Array) -> Handovers:
        report = self._reports.pop(0)
        if not self.periods:
            # Until the first ranking, the strongest cell stands in for the fallback.
            better = report.neighbour_rsrp_dbm[:, 0] > report.serving_rsrp_dbm + 3
            return report.ue_id[better], report.neighbour_cell[better, 0]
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


def roll_out(site: Site, pair: Pair, seed: int) -> tuple[Sequence[Period], Kpis]:
    """One run on a training seed."""
    environment = site.environment(lambda: pair, pair.conclude)
    environment.reset(seed=seed)
    info: dict[str, Any] = {}
    while "kpis" not in info:
        *_, info = environment.step(np.zeros(environment.num_envs, np.int64))
    return pair.periods, info["kpis"][0]
