"""What the xApp makes of measurement reports: the SINR of each link, its recent past, and its utility.

A UE's link 0 is its serving cell, and the others are the neighbours that it reports.
"""

import math

import numpy as np

from ric.sdk import NO_CELL
from ric_apps.ahc.levels import lead, place_of
from ric_apps.ahc.ranking import CANDIDATES, Preferences
from ric_apps.ahc.utility import Reals, decibels, gain_mbps, linear, rate_mbps, sinr
from ric_schemas.columns import Float32Array, Float64Array, Int64Array
from ric_schemas.kernels import kernel

REPORT_MS, NEIGHBOURS = 100, 8
LINKS = 1 + NEIGHBOURS
LIVE_S = 0.6
"""The live rate counts for this long. From then on, the ranking's score speaks for it."""
LOWEST_TARGET_DB = -8
"""Qout: a handover to a weaker cell would fail."""
SAFE_DB = 0
"""No link falls from here to a failed handover within one report."""
CLEAR_LEAD = 0.3
"""In handover costs."""
USELESS_DB = -14
"""Any lower SINR reads as this."""
PING_PONG_MS = 1100
"""The KPI's second, and the time that a handover takes."""
FORGOTTEN_MS = 1000
SLOW_WEIGHT = 0.12
"""Of a new report, in the means that reach further back than the UE's own filter."""

LINK = np.dtype(
    [
        ("cell", np.int64),
        ("level_dbm", np.float32),
        ("step_db", np.float32),  # How far the level, with the filter's lag undone, is from the reported one.
        ("filtered_db", np.float32),  # SINR as reported.
        ("raw_db", np.float32),  # SINR with the filter's lag undone, and then that of the two reports before.
        ("earlier_db", np.float32),
        ("earliest_db", np.float32),
        ("slow_db", np.float32),  # The slow means of `raw_db`, and of the size of `step_db`.
        ("unrest_db", np.float32),
    ]
)
UE = np.dtype([*((name, np.int64) for name in ("seen_ms", "serving", "left", "left_ms")), ("rate", np.float64)])
"""`serving` is an index, and `left` the last cell's identity."""


@kernel
def follow(
    ues: Reals,
    all_links: Reals,
    rows: Int64Array,
    now_ms: int,
    cell: Int64Array,
    level_dbm: Float32Array,
    serving_db: Float32Array,
    weights: Preferences,
) -> None:
    """Take a report of the UEs at `rows` into their links (ues, links)."""
    before = np.empty(LINKS, LINK)
    power, was = np.empty((LINKS, 2)), np.empty(LINKS, np.int64)
    for index in range(len(rows)):
        ue, now = ues[rows[index]], all_links[rows[index]]
        age_ms, ue.seen_ms = now_ms - ue.seen_ms, now_ms
        factor = lead(weights.filter_lag_ms, age_ms)
        for link in range(LINKS):
            before[link] = now[link]

        # Powers are relative to the serving cell's. What is not reported shows in its SINR.
        reported = undone = 0.0
        for link in range(LINKS):
            this, level = now[link], level_dbm[index, link]
            this.cell, this.level_dbm, this.step_db = cell[index, link], level, 0
            was[link], power[link, 0], power[link, 1] = LINKS, 0, 0
            relative_db = level - level_dbm[index, 0]
            if math.isnan(relative_db):
                continue
            for old in range(LINKS if 0 < age_ms <= FORGOTTEN_MS else 0):
                if before[old].cell == this.cell and not math.isnan(before[old].level_dbm):
                    was[link], this.step_db = old, factor * (level - before[old].level_dbm)
            power[link, 0], power[link, 1] = linear(relative_db), linear(min(relative_db + this.step_db, 100))
            reported, undone = reported + power[link, 0], undone + power[link, 1]
        unreported = max(1 + linear(-serving_db[index]) / weights.interfering_load - reported, 0)

        for link in range(LINKS):
            this = now[link]
            this.filtered_db = _sinr_db(power[link, 0] / (reported + unreported), weights.interfering_load)
            this.raw_db = _sinr_db(power[link, 1] / (undone + unreported), weights.interfering_load)
            if was[link] < LINKS:
                last = before[was[link]]
                this.earlier_db, this.earliest_db = last.raw_db, last.earlier_db
                this.slow_db = last.slow_db + SLOW_WEIGHT * (this.raw_db - last.slow_db)
                this.unrest_db = last.unrest_db + SLOW_WEIGHT * (abs(this.step_db) - last.unrest_db)
            else:
                this.earlier_db = this.earliest_db = this.slow_db = this.filtered_db
                this.unrest_db = 3


@kernel
def _sinr_db(share: float, load: float) -> float:
    ratio = sinr(share, load, 0) + 0.01
    return decibels(ratio) if ratio > 10 ** (USELESS_DB / 10) else USELESS_DB


@kernel
def weigh(
    ues: Reals,
    all_links: Reals,
    rows: Int64Array,
    cells: Int64Array,
    load: Float64Array,
    ranked: tuple[Int64Array, Float32Array, Float64Array],
    weights: Preferences,
) -> tuple[Float64Array, Int64Array, Float64Array]:
    """Each link's utility before the outage guard, its place in the ranking, and its rate, all (ues, links).

    It updates `load` (cells + 1, 3): UEs, with those on their way there; the sum of their rates; the most UEs.
    `ranked` is the ranking's cells, scores and priorities. An unranked cell scores as the worst ranked one.
    """
    ranked_cell, score, priority = ranked
    shape = len(rows), LINKS
    utility, rank, rate = np.empty(shape), np.empty(shape, np.int64), np.empty(shape)
    for index, row in enumerate(rows):
        for link in range(LINKS):
            sinr_db = (all_links[row, link].filtered_db + all_links[row, link].raw_db) / 2
            usable = link == 0 or sinr_db >= LOWEST_TARGET_DB
            rate[index, link] = rate_mbps(linear(sinr_db)) * priority[row] if usable else np.nan
        ues[row].serving, ues[row].rate = place_of(cells, all_links[row, 0].cell), rate[index, 0]

    for place in range(len(load)):
        load[place, 0] = load[place, 1] = 0
    for ue in ues:
        if ue.seen_ms >= ues[rows[0]].seen_ms - FORGOTTEN_MS:
            load[ue.serving, 0] += 1
            load[ue.serving, 1] += ue.rate

    for index, row in enumerate(rows):
        ue = ues[row]
        for link in range(LINKS):
            utility[index, link], rank[index, link], cell = -np.inf, CANDIDATES, all_links[row, link].cell
            if math.isnan(rate[index, link]):
                continue
            place = place_of(cells, cell)
            others, others_rate, cost = load[place, 0], load[place, 1], 0.0
            if link == 0:
                others, others_rate = others - 1, others_rate - ue.rate
            elif others >= load[place, 2]:
                continue
            else:
                returning = cell == ue.left and ue.seen_ms - ue.left_ms <= PING_PONG_MS
                cost = weights.handover_weight + weights.ping_pong_weight * returning
            worth = score[row, 0]
            for column in range(CANDIDATES):
                worth = min(worth, score[row, column])
                if ranked_cell[row, column] == cell != NO_CELL:
                    worth, rank[index, link] = score[row, column], column
                    break
            gain = gain_mbps(rate[index, link], others, others_rate, weights.others_weight)
            utility[index, link] = worth + LIVE_S * weights.throughput_weight * gain - cost
    return utility, rank, rate


@kernel
def in_doubt(all_links: Reals, rows: Int64Array, utility: Float64Array, handover_cost: float) -> Int64Array:
    """The links that the guard has to judge, as indices into the flattened `utility`.

    Most UEs have a safe link that is clearly their best. Their other links are ruled out, in place.
    """
    asked, count = np.empty(utility.size, np.int64), 0
    for index, row in enumerate(rows):
        settled = min(all_links[row, 0].filtered_db, all_links[row, 0].raw_db) > SAFE_DB
        for link in range(1, LINKS):
            settled &= utility[index, link] < utility[index, 0] - CLEAR_LEAD * handover_cost
        for link in range(LINKS):
            if settled and link:
                utility[index, link] = -np.inf
            elif not settled and utility[index, link] > -np.inf:
                asked[count], count = index * LINKS + link, count + 1
    return asked[:count]
