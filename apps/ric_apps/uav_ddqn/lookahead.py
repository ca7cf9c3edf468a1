"""Looks along a course: each cell's signal-to-interference ratio, and the handovers that being on it will cost."""

from enum import IntEnum

import numpy as np

from ric_apps.uav_ddqn.radio_map import Levels
from ric_schemas.columns import Float32Array

OUTAGE_DB = -8.0
STEP_MS = 100
PAST_STEPS, NEAR_STEPS = 3, 83
"""An outlook keeps the near steps, of which the first lie before the fix. The far ones are longer, and only priced."""
TIMES_S = np.r_[np.arange(NEAR_STEPS) - PAST_STEPS, NEAR_STEPS - PAST_STEPS : 380 : 5] * STEP_MS / 1000
_SPANS_S = np.gradient(TIMES_S).astype(np.float32)


class Column(IntEnum):
    SIR_DB = 0
    SPREAD_DB = 1
    OWED = 2
    """The cost of being on a cell rather than on the best one, in handovers: from 0 to 1."""


def outlooks(levels: Levels, load_db: float, outage_weight: Float32Array) -> Float32Array:
    """(UAVs, near steps, cells, columns), from the levels at `TIMES_S`, which come time by time for all UAVs."""
    rsrp_dbm, spread_db = (each.reshape(len(TIMES_S), len(outage_weight), -1) for each in levels)
    power_mw = np.exp(rsrp_dbm * np.float32(np.log(10) / 10))
    total_mw = power_mw.sum(axis=2, keepdims=True)
    sir_db = rsrp_dbm - 10 * np.log10(total_mw * np.float32(1.0001) - power_mw)
    risk = outage_chance(sir_db - load_db, spread_db) * (_SPANS_S[:, None] * outage_weight)[:, :, None]
    columns = sir_db, spread_db, handovers_owed(risk)
    return np.stack([each[:NEAR_STEPS].swapaxes(0, 1) for each in columns], axis=-1)


def outage_chance(sinr_db: Float32Array, spread_db: Float32Array) -> Float32Array:
    """From drifting below the threshold, or from losing the line of sight, which no margin makes safe.

    The second term is a regression on flights over a training site.
    """
    margin_db = np.maximum(sinr_db - OUTAGE_DB, -5)
    drifting = 1 / (1 + np.exp(np.minimum(margin_db / (0.25 + 0.2 * spread_db), 30)))
    blocked = 5e-4 * np.square(np.square(np.minimum(spread_db, 3.5))) * np.exp(margin_db / -4)
    chance: Float32Array = np.minimum(drifting + blocked, 1)
    return chance


def handovers_owed(risk: Float32Array) -> Float32Array:
    """Dynamic programming over (steps, UAVs, cells), backwards. Each step is stayed through, or left at a cost of 1."""
    owed = np.zeros_like(risk)
    for step in range(len(risk) - 2, -1, -1):
        staying = risk[step + 1] + owed[step + 1]
        np.minimum(staying - staying.min(axis=1, keepdims=True), 1, out=owed[step])
    return owed
