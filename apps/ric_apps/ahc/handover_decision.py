"""Near-RT execution (section IV-A): joins a ranking with live measurements, under the load, admission and QoS guards.

a link's worth   = the ranking's score + a moment of its live gain + the timing actor's correction
a link's utility = its worth - the cost of getting there - the cost of its risk of outage
"""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ric.sdk import NO_CELL, UeMeasurements
from ric.sdk.observation import NO_HANDOVERS, Handovers
from ric_apps.ahc.link_networks import LinkNetwork, about_ues, guard_features, timing_features
from ric_apps.ahc.links import CELL, FORGOTTEN_MS, LINK, LINKS, UE, UNRANKED, estimate_sinr, take_levels
from ric_apps.ahc.measurements import places
from ric_apps.ahc.ranking import CANDIDATES, Ranking
from ric_apps.ahc.utility import QOUT_DB, USUAL_BANDWIDTH_MHZ, Reals, Weights, gain_per_s, linear, rate_mbps
from ric_apps.learning.reports import all_cells
from ric_schemas.columns import BoolArray, Float32Array, Float64Array, Int64Array
from ric_schemas.e2ap import Cell
from ric_schemas.kernels import kernel

LIVE_S = 0.6
"""The live gain counts for this long. From then on, the ranking's score speaks for it."""
OUTAGE_PER_FAILURE = 0.1
"""Outage on the target is a failed handover. On the serving link it may pass, so a report of it costs this share."""
PING_PONG_MS = 1100
"""The KPI's second, and the time that a handover takes."""
BIAS_DB_PER_HANDOVER = 3
"""An operator's bias of this much is worth one handover, as it is under the default A3."""
SAFE_DB = -1
"""No link falls from this SINR into outage within one report."""
CLEAR_LEAD = 0.3
"""In handover costs. A safe link that leads by this much is not shown to the networks."""
LONG_AGO_MS = -(10**9)


class Options(NamedTuple):
    """The links of the UEs in one report. Shapes are (ues,) and (ues, links)."""

    time_ms: int
    ue_id: Int64Array
    row: Int64Array
    """The UE's place in the ranking."""
    speed_m_s: Float64Array
    cell: Int64Array
    sinr_db: Float64Array
    rate_mbps: Float64Array
    gain_per_s: Float64Array
    score: Float64Array
    """Of the ranking, less the UE's best."""
    risk: Float32Array
    """Of outage at the next report. It is 0 for a link that was not in doubt."""
    utility: Float64Array
    """Minus infinity where the cell is ruled out."""


class Judgement(NamedTuple):
    """What the two networks saw of some links, and said of them. Shapes start with (links,)."""

    guard_features: Float32Array
    risk: Float32Array
    timing_features: Float32Array
    correction: Float32Array
    """In Mbit."""


class HandoverDecision:
    """The xApp without its interfaces, so training runs it too. For each report, call `appraise` and then `commit`."""

    def __init__(self, guard: LinkNetwork, timing: LinkNetwork | None) -> None:
        self.ranking: Ranking | None = None
        self._guard = guard
        self._timing = timing
        self._ue_id: Int64Array = np.empty(0, np.int64)
        self._ues = np.zeros(0, UE)
        self._links = np.zeros((0, LINKS), LINK)
        self.set_cells([])

    def set_cells(self, cells: Iterable[Cell]) -> None:
        known = sorted(
            (cell.id, cell.carrier_ghz or 0, cell.bandwidth_mhz or USUAL_BANDWIDTH_MHZ, cell.max_ues or np.inf, 0, 0)
            for cell in cells
        )
        # The last stands for any unknown cell, which admits nobody.
        self._cells = np.array([*known, (NO_CELL, 0, USUAL_BANDWIDTH_MHZ, 0, 0, 0)], CELL)
        self._cell_id = self._cells["id"][:-1].copy()
        self._ues["seen_ms"] = self._ues["left_ms"] = LONG_AGO_MS
        self._ues["serving"] = 0

    def take(self, ranking: Ranking) -> None:
        """Put a ranking in force. UEs that were in the last one keep their history."""
        if not np.array_equal(ranking.ue_id, self._ue_id):
            newcomer = np.zeros(1, UE)
            newcomer["seen_ms"] = newcomer["left_ms"] = LONG_AGO_MS
            rows = places(self._ue_id, ranking.ue_id)
            self._ues = np.append(self._ues, newcomer)[rows]
            self._links = np.append(self._links, np.zeros((1, LINKS), LINK), axis=0)[rows]
        self.ranking = ranking
        self.weights = ranking.preferences.weights()
        self._ue_id = ranking.ue_id
        self._about_ue = about_ues(ranking)
        self._score = ranking.score - ranking.score.max(axis=1, keepdims=True)

    def fresh_ranking(self, now_ms: int) -> Ranking | None:
        """A ranking from the future is that of a simulator that has since restarted."""
        ranking = self.ranking
        return ranking if ranking and ranking.issued_ms - FORGOTTEN_MS <= now_ms < ranking.expires_ms else None

    def covers(self, report: UeMeasurements) -> BoolArray:
        """Which UEs have a fresh ranking, and the SINR that it takes to use one."""
        if not (self.fresh_ranking(report.time_ms) and len(self._ue_id)):
            return np.zeros(len(report), bool)
        is_ranked: BoolArray = self._ue_id.take(self._ue_id.searchsorted(report.ue_id), mode="clip") == report.ue_id
        return is_ranked & np.isfinite(report.serving_sinr_db)

    def appraise(self, report: UeMeasurements, bias_db: Reals | None = None) -> Options:
        """For a report of covered UEs. `bias_db` (ues, links) is the operator's, and minus infinity forbids a cell."""
        assert self.ranking is not None
        ranking = self.ranking
        preferences = ranking.preferences
        now_ms = report.time_ms
        rows = self._ue_id.searchsorted(report.ue_id)
        cell, level_dbm = all_cells(report)
        quality_db = np.concatenate([report.serving_sinr_db[:, None], report.neighbour_rsrq_db], axis=1)

        tables = self._ues, self._links, self._cells
        take_levels(*tables, rows, now_ms, cell, level_dbm, preferences.filter_lag_ms)
        estimate_sinr(self._links, self._cells, rows, quality_db, preferences.interfering_load)
        sinr_db, rate = _count_load(*tables, rows, now_ms, ranking.priority)
        gain, score, utility = _weigh(*tables, rows, sinr_db, rate, ranking.cell, self._score, self.weights)
        if bias_db is not None:
            utility += bias_db * (self.weights.unit / BIAS_DB_PER_HANDOVER)

        risk = np.zeros(cell.shape, np.float32)
        options = Options(
            now_ms, report.ue_id, rows, ranking.speed_m_s[rows], cell, sinr_db, rate, gain, score, risk, utility
        )
        ue, link = _links_in_doubt(self._links, rows, utility, self.weights.handover)
        if len(ue):
            judgement = self.judge(options, ue, link)
            risk[ue, link] = judgement.risk
            outage_cost = self.weights.outage * np.where(link, 1, OUTAGE_PER_FAILURE)
            utility[ue, link] += judgement.correction - outage_cost * judgement.risk
        return options

    def judge(self, options: Options, ue: Int64Array, link: Int64Array) -> Judgement:
        """Show the networks some links of the last report. `ue` is sorted, and both index the options."""
        assert self.ranking is not None
        ranking = self.ranking
        age_ms = options.time_ms - ranking.issued_ms
        of_guard = guard_features(
            self._links, options.row[ue], link, self._about_ue, ranking.forecast_db, age_ms, ranking.map_error_db
        )
        risk = self._guard(of_guard)

        unit = self.weights.unit
        score = options.score[ue, link] / unit
        worth = score + options.gain_per_s[ue, link] * (LIVE_S / unit)
        of_timing = timing_features(of_guard, ue, risk, score, worth, self.weights.outage / unit, age_ms)
        correction = unit * self._timing(of_timing) if self._timing else np.zeros_like(risk)
        return Judgement(of_guard, risk, of_timing, correction)

    def commit(self, options: Options) -> Handovers:
        """Send each UE to its best link, if the cell takes it.

        Each UE reckoned with the load as it was. So after the keenest, a cell takes only those that would still come
        with half their rate there gone, and no more than it admits.
        """
        choice = options.utility.argmax(axis=1)
        movers = choice.nonzero()[0].tolist()
        if not movers:
            return NO_HANDOVERS
        benefit = {ue: options.utility.item(ue, choice[ue]) - options.utility.item(ue, 0) for ue in movers}
        entering: Counter[int] = Counter()
        going = []
        for ue in sorted(movers, key=benefit.__getitem__, reverse=True):
            row = options.row[ue]
            target = self._links["place"].item(row, choice[ue])
            rate = options.rate_mbps.item(ue, choice[ue])
            is_full = self._cells["ues"][target] + entering[target] >= self._cells["max_ues"][target]
            is_too_late = entering[target] and benefit[ue] < LIVE_S * self.weights.throughput * rate / 2
            if is_full or is_too_late:
                continue
            entering[target] += 1
            going.append(ue)
            self._ues[row] = options.time_ms, target, self._ues["serving"][row], options.time_ms, rate
        return options.ue_id[going], options.cell[going, choice[going]]


@kernel
def _count_load(
    ues: Reals, links: Reals, cells: Reals, rows: Int64Array, now_ms: int, priority: Float64Array
) -> tuple[Float64Array, Float64Array]:
    """Return each link's SINR and its rate times the UE's priority, and add up the UEs and rates of each cell."""
    sinr_db = np.empty((len(rows), LINKS))
    rate = np.empty((len(rows), LINKS))
    for index, row in enumerate(rows):
        for link in range(LINKS):
            this = links[row, link]
            sinr_db[index, link] = (this.filtered_db + this.raw_db) / 2
            bandwidth_mhz = cells[this.place].bandwidth_mhz
            rate[index, link] = priority[row] * rate_mbps(linear(sinr_db[index, link]), bandwidth_mhz)
        ues[row].serving = links[row, 0].place
        ues[row].rate_mbps = rate[index, 0]

    for cell in cells:
        cell.ues = cell.rate_mbps = 0
    for ue in ues:
        if ue.seen_ms >= now_ms - FORGOTTEN_MS:
            cells[ue.serving].ues += 1
            cells[ue.serving].rate_mbps += ue.rate_mbps
    return sinr_db, rate


@kernel
def _weigh(
    ues: Reals,
    links: Reals,
    cells: Reals,
    rows: Int64Array,
    sinr_db: Float64Array,
    rate: Float64Array,
    ranked_cell: Int64Array,
    ranked_score: Float32Array,
    weights: Weights,
) -> tuple[Float64Array, Float64Array, Float64Array]:
    """Each link's live gain, its score, and its utility before the networks have judged it."""
    gain = np.empty(rate.shape)
    score = np.empty(rate.shape)
    utility = np.empty(rate.shape)
    for index, row in enumerate(rows):
        ue = ues[row]
        for link in range(LINKS):
            place = links[row, link].place
            cell = cells[place]
            if link == 0:
                gain[index, link] = gain_per_s(ue.rate_mbps, cell.ues - 1, cell.rate_mbps - ue.rate_mbps, weights)
                cost = 0.0
            else:
                gain[index, link] = gain_per_s(rate[index, link], cell.ues, cell.rate_mbps, weights)
                is_ping_pong = place == ue.left and ue.seen_ms - ue.left_ms <= PING_PONG_MS
                is_ruled_out = sinr_db[index, link] < QOUT_DB or cell.ues >= cell.max_ues
                cost = np.inf if is_ruled_out else weights.handover + weights.ping_pong * is_ping_pong

            # A cell that is not ranked scores as the worst one that is.
            score[index, link] = np.inf
            links[row, link].column = UNRANKED
            for column in range(CANDIDATES):
                if ranked_cell[row, column] == cell.id != NO_CELL:
                    links[row, link].column = column
                    score[index, link] = ranked_score[row, column]
                    break
                score[index, link] = min(score[index, link], ranked_score[row, column])
            utility[index, link] = score[index, link] + LIVE_S * gain[index, link] - cost
    return gain, score, utility


@kernel
def _links_in_doubt(
    links: Reals, rows: Int64Array, utility: Float64Array, handover_cost: float
) -> tuple[Int64Array, Int64Array]:
    """The links that the networks judge, as indices into `utility`. Most UEs have no choice, or a safe best link."""
    ue = np.empty(utility.size, np.int64)
    link = np.empty(utility.size, np.int64)
    count = 0
    for index, row in enumerate(rows):
        best_other = -np.inf
        for other in range(1, LINKS):
            best_other = max(best_other, utility[index, other])
        is_safe = min(links[row, 0].filtered_db, links[row, 0].raw_db) > SAFE_DB
        leads_clearly = best_other < utility[index, 0] - CLEAR_LEAD * handover_cost
        is_settled = best_other == -np.inf or (is_safe and leads_clearly)
        for each in range(0 if is_settled else LINKS):
            if utility[index, each] > -np.inf:
                ue[count] = index
                link[count] = each
                count += 1
    return ue[:count], link[:count]
