"""Turns O1's lists of the strongest cells into a level for every cell, without the lag of the layer-3 filter."""

import math
from typing import Any, NamedTuple

import numpy as np

from ric_apps.ahc.utility import Values, decibels, linear
from ric_schemas.columns import Float32Array, Float64Array, Int64Array
from ric_schemas.kernels import kernel
from ric_schemas.o1 import O1History

UNHEARD_BELOW_DB = 4
"""How far below the weakest reported cell the others are taken to be."""
UNHEARD_POWER = 6
"""Together they bring at most this many times its power."""
LOWEST_SHARE_DB = -20


class Levels(NamedTuple):
    share_db: Float32Array
    """(..., cells) each cell's part of the received power."""
    total_dbm: Float32Array
    """(...)"""


def places(known: Int64Array, wanted: Int64Array) -> Int64Array:
    """The index of each wanted id in the sorted `known`, or len(known) where it is not there."""
    if not len(known):
        return np.zeros_like(wanted)
    index = known.searchsorted(wanted)
    return np.where(known.take(index, mode="clip") == wanted, index, len(known))


@kernel
def place_of(known: Int64Array, wanted: int) -> int:
    """`places` for one id, in a kernel."""
    low, high = 0, len(known)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if known[middle] < wanted else (low, middle)
    return low if low < len(known) and known[low] == wanted else len(known)


@kernel
def lead(lag_ms: float, step_ms: int) -> float:
    """A first-order filter's input is its output plus this many times the output's last change."""
    return 1 / math.expm1(min(max(step_ms, 1) / max(lag_ms, 1), 30))


def unfiltered(
    history: O1History, cells: Int64Array, lag_ms: float, last: int = 0, strength: Values = 1, ues: Any = slice(None)
) -> Levels:
    """Of shape (samples, ues), for all samples or the `last` ones. `strength` (ues,) below 1 leaves some lag."""
    part = slice(-last - 1 if last else 0, None), ues
    cell = np.concatenate([history.serving_cell[part][..., None], history.neighbour_cell[part]], axis=2)
    level_dbm = np.concatenate([history.serving_rsrp_dbm[part][..., None], history.neighbour_rsrp_dbm[part]], axis=2)
    sample_ms, strengths = history.sample_ms[part[0]].copy(), np.full(cell.shape[1], strength, float)
    reports = np.ascontiguousarray(cell), np.ascontiguousarray(level_dbm)
    share_db, total_dbm = _unfiltered(sample_ms, *reports, cells.copy(), float(lag_ms), strengths)
    return Levels(share_db[-last:], total_dbm[-last:])


@kernel
def _unfiltered(
    sample_ms: Int64Array,
    cell: Int64Array,
    reported_dbm: Float32Array,
    cells: Int64Array,
    lag_ms: float,
    strength: Float64Array,
) -> tuple[Float32Array, Float32Array]:
    samples, ues, heard = cell.shape
    share_db, total_dbm = np.empty((samples, ues, len(cells)), np.float32), np.empty((samples, ues), np.float32)
    unheard = min(max(len(cells) - heard, 0), UNHEARD_POWER)
    level_dbm = np.empty(heard)
    for sample in range(samples):
        factor = lead(lag_ms, sample_ms[sample] - sample_ms[sample - 1])
        for ue in range(ues):
            weakest_dbm, total_mw = np.inf, 0.0
            for link in range(heard):
                level_dbm[link] = level = reported_dbm[sample, ue, link]
                if math.isnan(level):
                    continue
                for old in range(heard if sample else 0):
                    change_db = level - reported_dbm[sample - 1, ue, old]
                    if cell[sample - 1, ue, old] == cell[sample, ue, link] and not math.isnan(change_db):
                        level_dbm[link] += factor * strength[ue] * change_db
                weakest_dbm, total_mw = min(weakest_dbm, level), total_mw + linear(level_dbm[link])

            total_dbm[sample, ue] = total = decibels(total_mw + unheard * linear(weakest_dbm)) if total_mw else np.nan
            for place in range(len(cells)):
                share_db[sample, ue, place] = max(LOWEST_SHARE_DB, weakest_dbm - UNHEARD_BELOW_DB - total)
            for link in range(heard):
                place = place_of(cells, cell[sample, ue, link])
                if place < len(cells) and not math.isnan(level_dbm[link]):
                    share_db[sample, ue, place] = max(LOWEST_SHARE_DB, level_dbm[link] - total)
    return share_db, total_dbm


def filter_lag_ms(history: O1History) -> float:
    """The filter's time constant, from the UEs that hardly move.

    Their levels are filtered white noise. Its successive changes have the correlation (a - 1) / 2, where a is the
    share of the old value that the filter keeps from one sample to the next.
    """
    speed_m_s = np.linalg.norm(history.velocity_m_s, axis=2)[2:]
    same_cell = np.diff(history.serving_cell, axis=0) == 0
    usable = same_cell[1:] & same_cell[:-1]
    if not usable.any():
        return 0
    usable &= speed_m_s <= np.quantile(speed_m_s[usable], 0.1)
    change_db = np.diff(history.serving_rsrp_dbm, axis=0)
    later, earlier = change_db[1:][usable], change_db[:-1][usable]
    kept = 1 + 2 * float(np.sum(later * earlier) / (np.sum(earlier**2) + 1e-9))
    # A correlation near 0 is a moving signal without noise, which says nothing of the filter.
    return -float(np.diff(history.sample_ms).mean()) / math.log(kept) if 0.05 < kept < 0.97 else 0
