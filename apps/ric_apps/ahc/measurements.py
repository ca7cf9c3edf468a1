"""What measurement reports tell of the radio: a level for every cell, the lag of the UEs' filter, load and noise."""

import math
from typing import NamedTuple

import numpy as np

from ric.sdk import Observation, Observer, Site, UeMeasurements
from ric_apps.ahc.utility import Values, decibels, linear
from ric_apps.learning.reports import all_cells
from ric_schemas.columns import Float32Array, Float64Array, Int64Array
from ric_schemas.kernels import kernel
from ric_schemas.o1 import O1Cells, O1History

LOWEST_SHARE_DB = -20
UNHEARD_BELOW_DB = 4
"""How far below the weakest reported cell the others are taken to be."""
UNHEARD_POWER = 6
"""Together they bring at most this many times its power."""
LOWEST_LOAD = 0.001
LOWEST_NOISE_DBM = -174
REFITS = 10
INTERFERENCE_RUN = {"warmup_s": 0, "duration_s": 4, "ran_a3.enabled": True}
"""Long enough for queues to fill, where the load follows the traffic."""


class Levels(NamedTuple):
    """A cell's RSRP is its share plus the total of its carrier."""

    share_db: Float32Array
    """(..., cells) each cell's part of the power that is received on its carrier."""
    total_dbm: Float32Array
    """(..., carriers)"""


def places(known: Int64Array, wanted: Int64Array) -> Int64Array:
    """The index of each wanted id in the sorted `known`, or len(known) where it is not there."""
    if not len(known):
        return np.zeros_like(wanted)
    index = known.searchsorted(wanted)
    return np.where(known.take(index, mode="clip") == wanted, index, len(known))


def carriers_of(cells: O1Cells) -> Int64Array:
    """The number of each cell's carrier, with the cells in the order of their ids."""
    if cells.carrier_ghz is None:
        return np.zeros(len(cells.id), np.int64)
    _, carrier = np.unique(cells.carrier_ghz[np.argsort(cells.id)], return_inverse=True)
    return carrier


@kernel
def lag_factor(lag_ms: float, step_ms: int) -> float:
    """A first-order filter's input is its output plus this many times the output's last change."""
    return 1 / math.expm1(min(max(step_ms, 1) / max(lag_ms, 1), 30))


def levels_of(
    history: O1History, cells: Int64Array, carrier: Int64Array, lag_ms: float, undone: Values = 1, every: int = 1
) -> Levels:
    """The levels (samples, ues, ...) of all cells, from O1's lists of the strongest, without the filter's lag.

    Args:
        history: The reports.
        cells: The ids of all cells, sorted.
        carrier: The number of each one's carrier.
        lag_ms: The time constant of the UEs' layer-3 filter.
        undone: The part of the lag to undo, for all UEs or for each. Undoing it brings back noise.
        every: Takes the last sample, and every so many before it.
    """
    cell, reported_dbm = all_cells(history)
    samples = np.arange(len(cell))[::-every][::-1].copy()
    steps_ms = np.diff(history.sample_ms, prepend=0)[samples].tolist()
    factor = np.outer([lag_factor(float(lag_ms), step_ms) for step_ms in steps_ms], np.full(cell.shape[1], undone))
    cells_per_carrier = np.bincount(carrier)
    return Levels(*_levels(places(cells, cell), reported_dbm, samples, factor, carrier.copy(), cells_per_carrier))


@kernel
def _levels(
    place: Int64Array,
    reported_dbm: Float32Array,
    samples: Int64Array,
    factor: Float64Array,
    carrier: Int64Array,
    cells_per_carrier: Int64Array,
) -> tuple[Float32Array, Float32Array]:
    _, ues, links = place.shape
    cells = len(carrier)
    share_db = np.empty((len(samples), ues, cells), np.float32)
    total_dbm = np.empty((len(samples), ues, len(cells_per_carrier)), np.float32)
    level_dbm = np.empty(cells)
    heard_mw = np.empty(len(cells_per_carrier))
    unheard = np.empty(len(cells_per_carrier))
    for row, sample in enumerate(samples):
        for ue in range(ues):
            weakest_dbm = np.inf
            for cell in range(cells):
                level_dbm[cell] = np.nan
            for band in range(len(unheard)):
                heard_mw[band] = 0
                unheard[band] = cells_per_carrier[band]

            for link in range(links):
                cell = place[sample, ue, link]
                level = reported_dbm[sample, ue, link]
                if cell == cells or math.isnan(level):
                    continue
                level_dbm[cell] = level
                for old_link in range(links if sample else 0):
                    change_db = level - reported_dbm[sample - 1, ue, old_link]
                    if place[sample - 1, ue, old_link] == cell and not math.isnan(change_db):
                        level_dbm[cell] += factor[row, ue] * change_db
                weakest_dbm = min(weakest_dbm, level)
                heard_mw[carrier[cell]] += linear(level_dbm[cell])
                unheard[carrier[cell]] -= 1

            for band in range(len(unheard)):
                unheard_mw = min(unheard[band], UNHEARD_POWER) * linear(weakest_dbm)
                total_dbm[row, ue, band] = decibels(heard_mw[band] + unheard_mw) if weakest_dbm < np.inf else np.nan
            for cell in range(cells):
                level = weakest_dbm - UNHEARD_BELOW_DB if math.isnan(level_dbm[cell]) else level_dbm[cell]
                share_db[row, ue, cell] = max(LOWEST_SHARE_DB, level - total_dbm[row, ue, carrier[cell]])
    return share_db, total_dbm


def filter_lag_ms(history: O1History) -> float:
    """The filter's time constant, from the UEs that hardly move.

    Their levels are filtered white noise. Its successive changes have the correlation (a - 1) / 2, where a is the
    share of the old value that the filter keeps from one sample to the next.
    """
    same_cell = np.diff(history.serving_cell, axis=0) == 0
    usable = same_cell[1:] & same_cell[:-1]
    if not usable.any():
        return 0
    speed_m_s = np.linalg.norm(history.velocity_m_s, axis=2)[2:]
    usable &= speed_m_s <= np.quantile(speed_m_s[usable], 0.1)

    change_db = np.diff(history.serving_rsrp_dbm, axis=0)
    earlier_db = change_db[:-1][usable]
    later_db = change_db[1:][usable]
    correlation = float(np.sum(later_db * earlier_db) / (np.sum(earlier_db**2) + 1e-9))
    kept = 1 + 2 * correlation
    # A correlation near 0 is a moving signal without noise, which says nothing of the filter.
    if not 0.05 < kept < 0.97:
        return 0
    return -float(np.diff(history.sample_ms).mean()) / math.log(kept)


class _LastReports(Observer):
    """Keeps each node's last report, and hands nobody over."""

    shape = (1,)
    actions = 1
    neighbours = 16

    def __init__(self) -> None:
        self.reports: dict[str, UeMeasurements] = {}

    def observe(self, report: UeMeasurements) -> Observation:
        self.reports[report.node] = report
        return Observation(report.ue_id, np.zeros((len(report), 1), np.float32), report.serving_cell[:, None])


def fit_interference(site: Site) -> tuple[float, float]:
    """The interfering load and the noise in dBm, which no interface reports, by a regression on reported SINR.

    What a UE does not want is the load times the other cells' power on its carrier, plus the noise. Cells too weak to
    be reported are taken to go with the weakest that is.
    """
    observer = _LastReports()
    environment = site.variant(INTERFERENCE_RUN | {"ues.count": max(site.ue_count, 100)}).environment(lambda: observer)
    _, info = environment.reset(seed=0)
    while "kpis" not in info:
        *_, info = environment.step(np.zeros(environment.num_envs, np.int64))

    cells = np.sort(site.cells.id)
    carrier = np.append(carriers_of(site.cells), -1)
    rows = []
    for report in observer.reports.values():
        interferes = carrier[places(cells, report.neighbour_cell)] == carrier[places(cells, report.serving_cell), None]
        heard_mw = np.nan_to_num(linear(report.neighbour_rsrp_dbm.astype(float)))
        unwanted_mw = linear(report.serving_rsrp_dbm.astype(float) - report.serving_sinr_db)
        terms = np.column_stack([np.sum(heard_mw * interferes, axis=1), heard_mw[:, -1], np.ones(len(report))])
        rows.append(np.column_stack([terms, unwanted_mw]))
    table = np.concatenate(rows)
    load, _, noise_mw = _fit_relative(table[:, :-1], table[:, -1])
    noise_dbm = decibels(max(noise_mw, linear(LOWEST_NOISE_DBM)))
    return round(min(max(load, LOWEST_LOAD), 1), 3), round(noise_dbm, 1)


def _fit_relative(terms: Float64Array, measured: Float64Array) -> Float64Array:
    """The factors, none negative, by which the terms (rows, terms) best add up to what was measured.

    An error counts relative to the last fit's value. Relative to the measured one, the few UEs whose neighbours
    happen to be idle would outweigh all the others.
    """
    from scipy.optimize import nnls

    fitted = measured
    for _ in range(REFITS):
        relative = terms / fitted[:, None]
        scale = np.maximum(relative.mean(axis=0), 1e-9)
        factors: Float64Array = nnls(relative / scale, measured / fitted)[0] / scale
        fitted = terms @ factors + linear(LOWEST_NOISE_DBM)
    return factors
