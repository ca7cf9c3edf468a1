"""The xApp's logic: joins a ranking with live measurements, and applies the load, admission and QoS guards."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ric.sdk import UeMeasurements
from ric.sdk.observation import NO_HANDOVERS, Handovers
from ric_apps.ahc.guard import Guard, about_ues, guard_features
from ric_apps.ahc.levels import places
from ric_apps.ahc.links import FORGOTTEN_MS, LINK, LINKS, LIVE_S, NEIGHBOURS, UE, follow, in_doubt, weigh
from ric_apps.ahc.ranking import CANDIDATES, SLOTS, Ranking
from ric_apps.ahc.utility import Reals
from ric_apps.learning.reports import all_cells
from ric_schemas.columns import BoolArray, Float32Array, Float64Array, Int64Array

BIAS_DB_PER_HANDOVER = 3
"""An operator's bias of this much is worth one handover, as it is under the default A3."""
_TIMES_COUNTED = np.array([1.0, *[3.0] * NEIGHBOURS])
"""A target's risk counts three times. Where no cell is safe, a handover then has to be clearly the lesser evil."""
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
    rate: Float64Array
    harm: Float64Array
    asked: Int64Array
    """The links that the guard judged, as flat indices."""
    features: Float32Array
    """(asked, features) what it saw of them."""


class Selector:
    def __init__(self, guard: Guard) -> None:
        self.ranking: Ranking | None = None
        self._guard = guard
        self._ue_id: Int64Array = np.empty(0, np.int64)
        self._ues, self._links = np.zeros(0, UE), np.zeros((0, LINKS), LINK)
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
            rows = places(self._ue_id, ranking.ue_id)
            self._ues = np.append(self._ues, stranger)[rows]
            self._links = np.append(self._links, np.zeros((1, LINKS), LINK), axis=0)[rows]
        self.ranking, self._ue_id, self._about_ue = ranking, ranking.ue_id, about_ues(ranking)

    def fresh_ranking(self, now_ms: int) -> Ranking | None:
        """One from the future is that of a simulator that has since restarted."""
        ranking = self.ranking
        return ranking if ranking and ranking.issued_ms - FORGOTTEN_MS <= now_ms < ranking.expires_ms else None

    def covers(self, report: UeMeasurements) -> BoolArray:
        """Which UEs have a fresh ranking, and the SINR that it takes to use one."""
        if not (self.fresh_ranking(report.time_ms) and len(self._ue_id)):
            return np.zeros(len(report), bool)
        covered: BoolArray = self._ue_id.take(self._ue_id.searchsorted(report.ue_id), mode="clip") == report.ue_id
        return covered & np.isfinite(report.serving_sinr_db)

    def appraise(self, report: UeMeasurements, bias_db: Reals | None = None) -> Options:
        """For a report of covered UEs. `bias_db` (ues, links) is the operator's, and minus infinity forbids a cell."""
        assert self.ranking is not None
        ranking, weights, now_ms = self.ranking, self.ranking.preferences, report.time_ms
        rows, (cell, level_dbm) = self._ue_id.searchsorted(report.ue_id), all_cells(report)
        follow(self._ues, self._links, rows, now_ms, cell, level_dbm, report.serving_sinr_db.copy(), weights)
        ranked = ranking.cell, ranking.score, ranking.priority
        utility, rank, rate = weigh(self._ues, self._links, rows, self._cells, self._load, ranked, weights)
        if bias_db is not None:
            utility += bias_db * (max(weights.handover_weight, 1) / BIAS_DB_PER_HANDOVER)

        asked = in_doubt(self._links, rows, utility, weights.handover_weight)
        forecast_db = _NO_FORECAST if ranking.forecast_db is None else ranking.forecast_db
        age_ms = now_ms - ranking.issued_ms
        features = guard_features(self._links, rows, asked, rank, forecast_db, age_ms, self._about_ue)
        harm = np.zeros(utility.shape)
        harm.ravel()[asked] = self._guard(features)
        utility -= weights.outage_weight * _TIMES_COUNTED * harm
        return Options(now_ms, report.ue_id, cell, utility, rank, rate, harm, asked, features)

    def commit(self, options: Options, choice: Int64Array) -> Handovers:
        """Each UE reckoned with the load as it was. So after the keenest, a cell takes only those that would still
        come with half their rate there gone, and no more than it admits."""
        movers = [(index, choice.item(index)) for index in choice.nonzero()[0].tolist()]
        if not movers:
            return NO_HANDOVERS
        benefit = {mover: options.utility.item(mover) - options.utility.item(mover[0], 0) for mover in movers}
        entering: Counter[int] = Counter()
        going = {}
        for mover in sorted(movers, key=benefit.__getitem__, reverse=True):
            ue_id, target, rate = options.ue_id.item(mover[0]), options.cell.item(mover), options.rate.item(mover)
            place = int(self._cells.searchsorted(target))
            ahead, (present, _, most) = entering[place], self._load[place].tolist()
            if present + ahead >= most or (ahead and benefit[mover] < LIVE_S * rate / 2):
                continue
            entering[place] += 1
            going[ue_id], left = target, options.cell.item(mover[0], 0)
            self._ues[self._ue_id.searchsorted(ue_id)] = options.time_ms, place, left, options.time_ms, rate
        return np.array(list(going), np.int64), np.array(list(going.values()), np.int64)
