"""What the xApp keeps of each UE, link and cell, and how a report of levels becomes the SINR of every link.

A UE's link 0 is its serving cell, and its other links are the neighbours that it reports.
"""

import math

import numpy as np

from ric_apps.ahc.measurements import lag_factor
from ric_apps.ahc.utility import Reals, decibels, linear
from ric_schemas.columns import Float32Array, Int64Array
from ric_schemas.kernels import kernel

REPORT_MS = 100
NEIGHBOURS = 8
LINKS = 1 + NEIGHBOURS
FORGOTTEN_MS = 1000
"""A UE that has not been reported for so long loses its history, and counts in no cell's load."""
USELESS_DB = -14
"""Any lower SINR reads as this."""
HIGHEST_SINR = 1000
SLOW_WEIGHT = 0.12
"""Of a new report, in the means that reach further back than the UE's own filter."""
FIRST_UNREST_DB = 2
FIRST_JITTER_DB = 1
SUBCARRIERS_PER_PRB = 12
UNRANKED = -1

LINK = np.dtype(
    [
        ("place", np.int64),  # The cell's index.
        ("level_dbm", np.float32),
        ("lag_db", np.float32),  # What undoing the filter's lag adds to the level.
        ("filtered_db", np.float32),  # SINR as reported.
        ("raw_db", np.float32),  # SINR with the filter's lag undone, and then that of the two reports before.
        ("earlier_db", np.float32),
        ("earliest_db", np.float32),
        ("slow_db", np.float32),  # The slow means of `raw_db`, and of the size of `lag_db`.
        ("unrest_db", np.float32),
        ("jitter_db", np.float32),  # The slow mean of the size of `filtered_db`'s steps, which a changing load adds to.
        ("column", np.int64),  # The cell's place in the UE's ranking, or `UNRANKED`.
    ]
)
UE = np.dtype(
    [
        ("seen_ms", np.int64),
        ("serving", np.int64),  # A cell's index, as is the cell that the UE last left.
        ("left", np.int64),
        ("left_ms", np.int64),
        ("rate_mbps", np.float64),
    ]
)
CELL = np.dtype(
    [
        ("id", np.int64),
        ("carrier_ghz", np.float64),
        ("bandwidth_mhz", np.float64),
        ("max_ues", np.float64),
        ("ues", np.float64),  # With those that are on their way there.
        ("rate_mbps", np.float64),  # The sum of their rates.
    ]
)


@kernel
def _place_of(cells: Reals, cell_id: int) -> int:
    """The index of a cell, by bisection. The last index stands for an unknown cell."""
    unknown = len(cells) - 1
    low, high = 0, unknown
    while low < high:
        middle = (low + high) // 2
        if cells[middle].id < cell_id:
            low = middle + 1
        else:
            high = middle
    return low if cells[low].id == cell_id else unknown


@kernel
def take_levels(
    ues: Reals,
    links: Reals,
    cells: Reals,
    rows: Int64Array,
    now_ms: int,
    cell: Int64Array,
    level_dbm: Float32Array,
    filter_lag_ms: float,
) -> None:
    """Put each UE's links in the order of its report. A cell that was in its last report keeps its history."""
    before = np.empty(LINKS, LINK)
    for index, row in enumerate(rows):
        age_ms = now_ms - ues[row].seen_ms
        ues[row].seen_ms = now_ms
        factor = lag_factor(filter_lag_ms, age_ms)
        for link in range(LINKS):
            before[link] = links[row, link]
        for link in range(LINKS):
            place = _place_of(cells, cell[index, link])
            this = links[row, link]
            this.lag_db = 0
            this.raw_db = np.nan
            for old in range(LINKS if 0 <= age_ms <= FORGOTTEN_MS and place < len(cells) - 1 else 0):
                change_db = level_dbm[index, link] - before[old].level_dbm
                if before[old].place == place and not math.isnan(change_db):
                    links[row, link] = before[old]
                    this.lag_db = factor * change_db
                    break
            this.place = place
            this.level_dbm = level_dbm[index, link]


@kernel
def estimate_sinr(links: Reals, cells: Reals, rows: Int64Array, quality_db: Float32Array, usual_load: float) -> None:
    """Work out the SINR that each link would have as the serving one, and add it to the link's history.

    `quality_db` (ues, links) is the serving cell's SINR, and then each neighbour's RSRQ.
    """
    power = np.empty(LINKS)
    raw_power = np.empty(LINKS)
    for index, row in enumerate(rows):
        # Powers are relative to the serving cell's, and 0 on another carrier.
        serving = links[row, 0]
        heard = raw_heard = 0.0
        for link in range(LINKS):
            this = links[row, link]
            interferes = cells[this.place].carrier_ghz == cells[serving.place].carrier_ghz
            power[link] = linear(this.level_dbm - serving.level_dbm) if interferes and this.level_dbm < np.inf else 0
            raw_power[link] = power[link] * linear(this.lag_db)
            heard += power[link]
            raw_heard += raw_power[link]

        # The serving SINR shows noise and the cells that are not reported, or else that the load is lower than usual.
        unwanted = linear(-quality_db[index, 0])
        load = min(usual_load, unwanted / max(heard - 1, 1e-9))
        background = max(unwanted - load * (heard - 1), 0)
        for link in range(LINKS):
            this = links[row, link]
            if power[link] > 0:
                filtered_db = _sinr_db(power[link], load * (heard - power[link]) + background)
                raw_db = _sinr_db(raw_power[link], load * (raw_heard - raw_power[link]) + background)
            else:
                share = SUBCARRIERS_PER_PRB * linear(quality_db[index, link])
                filtered_db = raw_db = _sinr_db(share, 1 - share)

            is_new = math.isnan(this.raw_db)
            if is_new:
                this.filtered_db = this.raw_db = this.earlier_db = this.slow_db = filtered_db
                this.unrest_db = FIRST_UNREST_DB
                this.jitter_db = FIRST_JITTER_DB
            this.jitter_db += SLOW_WEIGHT * (abs(filtered_db - this.filtered_db) - this.jitter_db)
            this.earliest_db = this.earlier_db
            this.earlier_db = this.raw_db
            this.raw_db = raw_db
            this.filtered_db = filtered_db
            this.slow_db += SLOW_WEIGHT * (raw_db - this.slow_db)
            this.unrest_db += SLOW_WEIGHT * (abs(this.lag_db) - this.unrest_db)


@kernel
def _sinr_db(signal: float, unwanted: float) -> float:
    ratio = signal / max(unwanted, signal / HIGHEST_SINR)
    return decibels(ratio) if ratio > 10 ** (USELESS_DB / 10) else USELESS_DB
