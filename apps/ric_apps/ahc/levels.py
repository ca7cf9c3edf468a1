"""Turns O1's lists of the strongest cells into a level for every cell, without the lag of the layer-3 filter."""

import math
from typing import Any, NamedTuple

import numpy as np

from ric_apps.ahc.compiled import also_in_kernels
from ric_apps.ahc.utility import Values, decibels, linear
from ric_schemas.columns import Float32Array, Int64Array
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


@also_in_kernels
def lead(lag_ms: float, step_ms: Values) -> Any:
    """A first-order filter's input is its output plus this many times the output's last change."""
    return 1 / np.expm1(np.minimum(np.maximum(step_ms, 1) / max(lag_ms, 1), 30))


def unfiltered(history: O1History, cells: Int64Array, lag_ms: float, last: int = 0, strength: Values = 1) -> Levels:
    """Of shape (samples, ues), for all samples or the `last` ones. `strength` (ues, 1) below 1 leaves some lag."""
    samples = slice(-last - 1 if last else 0, None)
    cell = np.dstack([history.serving_cell[samples], history.neighbour_cell[samples]])
    reported_dbm = np.dstack([history.serving_rsrp_dbm[samples], history.neighbour_rsrp_dbm[samples]])
    level_dbm = np.full((*cell.shape[:2], len(cells) + 1), np.nan, np.float32)
    np.put_along_axis(level_dbm, places(cells, cell), reported_dbm, axis=2)
    level_dbm = level_dbm[..., :-1]

    change_db = np.diff(level_dbm, axis=0)
    change_db[np.isnan(change_db)] = 0
    change_db *= (lead(lag_ms, np.diff(history.sample_ms[samples]))[:, None, None] * strength).astype(np.float32)
    level_dbm[1:] += change_db

    weakest_dbm = np.fmin.reduce(reported_dbm, axis=2)
    unheard = min(max(len(cells) - cell.shape[2], 0), UNHEARD_POWER)
    total_dbm = decibels(np.fmax(linear(level_dbm), 0).sum(axis=2) + unheard * linear(weakest_dbm))
    level_dbm = np.where(np.isnan(level_dbm), weakest_dbm[..., None] - UNHEARD_BELOW_DB, level_dbm)
    share_db = np.maximum(level_dbm - total_dbm[..., None], LOWEST_SHARE_DB)
    return Levels(share_db[-last:], total_dbm[-last:])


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
