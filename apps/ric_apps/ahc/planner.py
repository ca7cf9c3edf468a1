"""Looks ten seconds ahead: what it is worth to be on each candidate cell, if later handovers are made well."""

import numpy as np

from ric_apps.ahc.ranking import SLOT_MS, SLOTS
from ric_apps.ahc.utility import Reals

TIMES_S = np.r_[np.arange(SLOTS) * SLOT_MS / 1000, 1.8:3.1:0.4, 3.5:6.1:0.5, 7:10.1:1]
STEPS_S = np.diff(TIMES_S, append=2 * TIMES_S[-1] - TIMES_S[-2]).astype(np.float32)
FIRST_STEP = 3
"""A ranking is in force for a second, so it gives the values of the middle of that second."""
DISCOUNT_PER_S = 0.87
FORCED_SURCHARGE = 0.2
"""A handover that the link forces costs this much more than one at a time of the plan's choosing."""
UNTENABLE_DB, UNTENABLE_ALOFT_DB, SOFTNESS_DB = -4.0, -6.0, 0.6
ALOFT_M = 60
"""Higher up, many cells are in sight: SINR is low on all of them, but steady."""


def chance_of_leaving(sinr_db: Reals, height_m: Reals) -> Reals:
    """That a link with the forecast SINR (ues, cells, times) cannot be kept through each step."""
    limit_db = np.where(height_m > ALOFT_M, UNTENABLE_ALOFT_DB, UNTENABLE_DB).astype(np.float32)[:, None, None]
    events_per_s = 2 * np.log1p(np.exp((limit_db - sinr_db) / SOFTNESS_DB))
    chance: Reals = -np.expm1(-events_per_s * STEPS_S)
    return chance


def plan(reward: Reals, leaving: Reals, handover_cost: float) -> Reals:
    """Backward induction over rewards per second (ues, cells, times). Returns each cell's value less the best one's."""
    reward, leaving = (np.ascontiguousarray(each.T) for each in (reward * STEPS_S, leaving))
    value: Reals = np.zeros_like(reward[0])
    for step in reversed(range(FIRST_STEP, len(TIMES_S))):
        moving = value.max(axis=0) - handover_cost
        free, forced = np.maximum(value, moving), moving - FORCED_SURCHARGE * handover_cost
        value = reward[step] + DISCOUNT_PER_S ** STEPS_S[step] * (free + leaving[step] * (forced - free))
    relative: Reals = np.maximum(value - value.max(axis=0), -(1 + FORCED_SURCHARGE) * handover_cost).T
    return relative
