"""What the xApp makes of one measurement report: the SINR and the utility of each link, and the guard's features.

A UE's link 0 is its serving cell, and the others are the neighbours that it reports.
"""

from typing import Any

import numpy as np

from ric.sdk import NO_CELL, UeMeasurements
from ric_apps.ahc.compiled import kernel
from ric_apps.ahc.levels import lead
from ric_apps.ahc.ranking import CANDIDATES, MODE_NAMES, SLOT_MS, SLOTS, Preferences
from ric_apps.ahc.utility import Reals, decibels, gain_mbps, linear, sinr
from ric_schemas.columns import Float32Array, Float64Array, Int64Array

REPORT_MS, NEIGHBOURS = 100, 8
LINKS = 1 + NEIGHBOURS
LIVE_FEATURES, FORECAST_FEATURES, UE_FEATURES = 4, 6, len(MODE_NAMES) + 2
GUARD_FEATURES = LIVE_FEATURES + FORECAST_FEATURES + UE_FEATURES
LIVE_S = 0.6
"""The live rate counts for this long. From then on, the ranking's score speaks for it."""
LOWEST_TARGET_DB = -8
"""Qout: a handover to a weaker cell would fail."""
PING_PONG_MS = 1100
"""The KPI's second, and the time that a handover takes."""
FORGOTTEN_MS = 1000
UE = np.dtype(
    [
        *((name, np.int64) for name in ("seen_ms", "serving", "left", "left_ms")),
        ("rate", np.float64),
        ("cell", np.int64, LINKS),
        ("level_dbm", np.float64, LINKS),
        ("raw_db", np.float64, LINKS),
    ]
)
"""What is kept of a UE from one report to the next. `serving` is an index, and `left` the last cell's identity."""


def links(report: UeMeasurements) -> tuple[Int64Array, Float32Array]:
    """Cells and their levels, (ues, links)."""
    return (
        np.concatenate([report.serving_cell[:, None], report.neighbour_cell], axis=1),
        np.concatenate([report.serving_rsrp_dbm[:, None], report.neighbour_rsrp_dbm], axis=1),
    )


@kernel
def position_in(cells: Int64Array, cell: int) -> int:
    """Their number, if the cell is not among them."""
    position = 0
    while position < len(cells) and (cells[position] != cell or cell == NO_CELL):
        position += 1
    return position


@kernel
def follow(
    ues: Reals,
    rows: Int64Array,
    now_ms: int,
    cell: Int64Array,
    level_dbm: Reals,
    serving_db: Reals,
    lag_ms: float,
    load: float,
) -> Float64Array:
    """SINR (ues, links, 3): as reported, with the filter's lag undone, and the latter at the report before."""
    sinr_db = np.full((len(rows), LINKS, 3), np.nan)
    power = np.empty((LINKS, 2))
    for index, row in enumerate(rows):
        ue = ues[row]
        age_ms = now_ms - ue.seen_ms
        factor = lead(lag_ms, age_ms)
        # Powers are relative to the serving cell's. What is not reported shows in its SINR.
        reported = undone = 0.0
        for link in range(LINKS):
            change_db = 0.0
            before = position_in(ue.cell, cell[index, link])
            if before < LINKS and 0 < age_ms <= FORGOTTEN_MS:
                change_db, sinr_db[index, link, 2] = level_dbm[index, link] - ue.level_dbm[before], ue.raw_db[before]
            relative_db = level_dbm[index, link] - level_dbm[index, 0]
            heard = not np.isnan(relative_db + change_db)
            power[link, 0] = linear(relative_db) if heard else 0
            power[link, 1] = linear(min(relative_db + factor * change_db, 100)) if heard else 0
            reported, undone = reported + power[link, 0], undone + power[link, 1]
        unreported = max(1 + linear(-serving_db[index]) / load - reported, 0)
        for link in range(LINKS):
            levels = sinr_db[index, link]
            levels[0] = decibels(sinr(power[link, 0] / (reported + unreported), load, 0) + 0.01)
            levels[1] = decibels(sinr(power[link, 1] / (undone + unreported), load, 0) + 0.01)
            levels[2] = levels[0] if np.isnan(levels[2]) else levels[2]
            ue.cell[link], ue.level_dbm[link], ue.raw_db[link] = cell[index, link], level_dbm[index, link], levels[1]
        ue.seen_ms = now_ms
    return sinr_db


@kernel
def weigh(
    ues: Reals,
    rows: Int64Array,
    place: Int64Array,
    sinr_db: Float64Array,
    rate: Float64Array,
    load: Float64Array,
    ranked: tuple[Int64Array, Float32Array],
    weights: Preferences,
) -> tuple[Float64Array, Int64Array]:
    """Each link's utility before the outage guard, and its place in the ranking. `load` is (cells, 3): UEs, the sum of
    their rates, and the most UEs. An unranked cell scores as the worst ranked one."""
    utility, rank = np.full(place.shape, -np.inf), np.full(place.shape, CANDIDATES)
    for index, row in enumerate(rows):
        ue, cells, scores = ues[row], ranked[0][row], ranked[1][row]
        for link in range(LINKS):
            others, others_rate, most = load[place[index, link]]
            cost = 0.0
            if link == 0:
                others, others_rate = others - 1, others_rate - ue.rate
            elif others >= most or sinr_db[index, link] < LOWEST_TARGET_DB:
                continue
            else:
                returning = ue.cell[link] == ue.left and ue.seen_ms - ue.left_ms <= PING_PONG_MS
                cost = weights.handover_weight + weights.ping_pong_weight * returning
            rank[index, link] = position = position_in(cells, ue.cell[link])
            gain = gain_mbps(rate[index, link], others, others_rate, weights.others_weight)
            score = scores[position] if position < CANDIDATES else scores.min()
            utility[index, link] = score + LIVE_S * weights.throughput_weight * gain - cost
    return utility, rank


@kernel
def guard_features(
    sinr_db: Float64Array, rows: Int64Array, rank: Int64Array, forecast_db: Float32Array, age_ms: int, about_ue: Reals
) -> Float32Array:
    """For links given one a row. Those of the forecast are 0 past its end, and for a cell that has none."""
    features = np.zeros((len(rows), GUARD_FEATURES), np.float32)
    forecast = len(forecast_db) > 0 and age_ms + 3 * REPORT_MS <= (SLOTS - 1) * SLOT_MS
    for index, row in enumerate(rows):
        out, (filtered, raw, earlier) = features[index], sinr_db[index]
        out[0], out[1], out[2], out[3] = filtered / 4 + 1, raw / 4 + 1, earlier / 4 + 1, (raw - filtered) / 2
        if forecast and rank[index] < CANDIDATES:
            expected, floor = forecast_db[row, rank[index], 0], forecast_db[row, rank[index], 1]
            now = _at(expected, age_ms)
            out[4], out[5] = 1, now / 4 + 2
            out[6], out[7] = _at(expected, age_ms + REPORT_MS) - now, (_at(expected, age_ms + 3 * REPORT_MS) - now) / 2
            out[8], out[9] = (
                (now - _at(expected, age_ms - 2 * REPORT_MS)) / 2,
                (_at(floor, age_ms + REPORT_MS) - now) / 2,
            )
        for column in range(UE_FEATURES):
            out[LIVE_FEATURES + FORECAST_FEATURES + column] = about_ue[row, column]
    return features


@kernel
def _at(series: Float32Array, time_ms: int) -> Any:
    slot, past_ms = divmod(max(time_ms, 0), SLOT_MS)
    return series[slot] + (series[min(slot + 1, SLOTS - 1)] - series[slot]) * past_ms / SLOT_MS
