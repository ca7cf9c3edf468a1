"""The xApp's logic: joins a ranking with live measurements, and applies the load, admission and QoS guards."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from ric.sdk import UeMeasurements
from ric.sdk.observation import NO_HANDOVERS, Handovers
from ric_apps.ahc.levels import places
from ric_apps.ahc.links import FORGOTTEN_MS, LIVE_S, UE, follow, guard_features, links, weigh
from ric_apps.ahc.ranking import CANDIDATES, MODE_NAMES, SLOTS, Ranking
from ric_apps.ahc.utility import Reals, linear, rate_mbps
from ric_schemas.columns import BoolArray, Float32Array, Float64Array, Int64Array

Guard = Callable[[Float32Array], Float32Array]
"""From the features (links, features) to the harm expected from one more report on each link, from 0 to 1."""

BIAS_DB_PER_HANDOVER = 3
"""An operator's bias of this much is worth one handover, as it is under the default A3."""
_LONG_AGO_MS = -(10**9)
_NO_FORECAST = np.empty((0, CANDIDATES, 2, SLOTS), np.float32)


class Options(NamedTuple):
    """Shapes are (ues,) and (ues, links)."""

    time_ms: int
    ue_id: Int64Array
    cell: Int64Array
    utility: Float64Array
    """Minus infinity where the cell is ruled out."""
    rank: Int64Array
    """The cell's column in the ranking, or `CANDIDATES` if it has none."""
    sinr_db: Float64Array
    rate: Float64Array
    harm: Float64Array
    features: Float32Array
    """(ues, features) what the guard saw of the serving link."""


class Selector:
    def __init__(self, guard: Guard) -> None:
        self.ranking: Ranking | None = None
        self._guard = guard
        self._ue_id: Int64Array = np.empty(0, np.int64)
        self._ues = np.zeros(0, UE)
        self.set_cells({})

    def set_cells(self, max_ues: Mapping[int, int | None]) -> None:
        """The cells that exist, and how many UEs each admits."""
        self._cells = np.array(sorted(max_ues), np.int64)
        # The last row stands for any unknown cell, which admits nobody.
        self._load = np.zeros((len(max_ues) + 1, 3))
        self._load[:-1, 2] = [max_ues[cell] or np.inf for cell in self._cells.tolist()]
        self._ues["seen_ms"], self._ues["serving"] = _LONG_AGO_MS, 0

    def take(self, ranking: Ranking) -> None:
        if not np.array_equal(ranking.ue_id, self._ue_id):
            stranger = np.zeros(1, UE)
            stranger["seen_ms"] = stranger["left_ms"] = _LONG_AGO_MS
            self._ues = np.append(self._ues, stranger)[places(self._ue_id, ranking.ue_id)]
        self.ranking, self._ue_id = ranking, ranking.ue_id
        speed, height = np.log1p(ranking.speed_m_s) / 2, ranking.height_m.clip(0, 200) / 100
        self._about_ue = np.column_stack([np.eye(len(MODE_NAMES))[ranking.mode], speed, height])

    def fresh_ranking(self, now_ms: int) -> Ranking | None:
        """One from the future is that of a simulator that has since restarted."""
        ranking = self.ranking
        return ranking if ranking and ranking.issued_ms - FORGOTTEN_MS <= now_ms < ranking.expires_ms else None

    def covers(self, report: UeMeasurements) -> BoolArray:
        """Which UEs have a fresh ranking, and the SINR that it takes to use one."""
        if not self.fresh_ranking(report.time_ms):
            return np.zeros(len(report), bool)
        covered: BoolArray = places(self._ue_id, report.ue_id) < len(self._ue_id)
        return covered & np.isfinite(report.serving_sinr_db)

    def appraise(self, report: UeMeasurements, bias_db: Reals | None = None) -> Options:
        """For a report of covered UEs. `bias_db` (ues, links) is the operator's, and minus infinity forbids a cell."""
        assert self.ranking is not None
        ranking, weights, now_ms, ues = self.ranking, self.ranking.preferences, report.time_ms, self._ues
        rows, (cell, level_dbm) = self._ue_id.searchsorted(report.ue_id), links(report)
        measured = cell, level_dbm, report.serving_sinr_db.copy()
        levels_db = follow(ues, rows, now_ms, *measured, weights.filter_lag_ms, weights.interfering_load)
        sinr_db = (levels_db[..., 0] + levels_db[..., 1]) / 2
        rate = rate_mbps(linear(sinr_db)) * ranking.priority[rows, None]
        place = places(self._cells, cell)
        ues["serving"][rows], ues["rate"][rows] = place[:, 0], rate[:, 0]
        self._count_load(now_ms)
        utility, rank = weigh(ues, rows, place, sinr_db, rate, self._load, (ranking.cell, ranking.score), weights)

        link, ue = (-np.inf < utility.T).nonzero()
        forecast_db = _NO_FORECAST if ranking.forecast_db is None else ranking.forecast_db
        age_ms = now_ms - ranking.issued_ms
        features = guard_features(levels_db[ue, link], rows[ue], rank[ue, link], forecast_db, age_ms, self._about_ue)
        harm = np.zeros_like(utility)
        harm[ue, link] = self._guard(features)
        utility -= weights.outage_weight * harm
        if bias_db is not None:
            utility += bias_db * (max(weights.handover_weight, 1) / BIAS_DB_PER_HANDOVER)
        return Options(now_ms, report.ue_id, cell, utility, rank, sinr_db, rate, harm, features[: len(rows)])

    def commit(self, options: Options, choice: Int64Array) -> Handovers:
        """Each UE reckoned with the load as it was. So after the keenest, a cell takes only those that would still
        come with half their rate there gone, and no more than it admits."""
        movers = choice.nonzero()[0].tolist()
        if not movers:
            return NO_HANDOVERS
        benefit = {index: options.utility[index, choice[index]] - options.utility[index, 0] for index in movers}
        entering: dict[int, int] = {}
        going = []
        for index in sorted(movers, key=lambda each: -benefit[each]):
            target, rate = options.cell[index, choice[index]], options.rate[index, choice[index]]
            place = int(self._cells.searchsorted(target))
            ahead, (present, _, most) = entering.get(place, 0), self._load[place]
            if present + ahead >= most or (ahead and benefit[index] < LIVE_S * rate / 2):
                continue
            entering[place] = ahead + 1
            going.append(index)
            ue = self._ues[self._ue_id.searchsorted(options.ue_id[index])]
            ue["left"], ue["left_ms"], ue["serving"], ue["rate"] = options.cell[index, 0], options.time_ms, place, rate
        return options.ue_id[going], options.cell[going, choice[going]]

    def _count_load(self, now_ms: int) -> None:
        """UEs per cell, with those on their way there, and the sum of their rates."""
        present, serving = self._ues["seen_ms"] >= now_ms - FORGOTTEN_MS, self._ues["serving"]
        self._load[:, 0] = np.bincount(serving, present, len(self._load))
        self._load[:, 1] = np.bincount(serving, present * self._ues["rate"], len(self._load))
