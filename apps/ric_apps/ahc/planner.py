"""Looks ten seconds ahead: what it is worth to be on each candidate cell, if later handovers are made well.

Shapes are (ues, cells, times).
"""

import math

import numpy as np

from ric_apps.ahc.ranking import SLOT_MS, SLOTS
from ric_apps.ahc.utility import Reals
from ric_schemas.columns import Float32Array
from ric_schemas.kernels import kernel

TIMES_S = np.r_[np.arange(SLOTS) * SLOT_MS / 1000, 1.8:3.1:0.4, 3.5:6.1:0.5, 7:10.1:1]
STEPS_S = np.diff(TIMES_S, append=2 * TIMES_S[-1] - TIMES_S[-2]).astype(np.float32)
SPANS = np.searchsorted(TIMES_S, [0, 0.5, 1.1, 2, 3.2, 5.2, 7.5])
"""The ranker sees the forecast summed up over the spans that start at these steps."""
FIRST_STEP = 3
"""A ranking is in force for a second, so it gives the values of the middle of that second."""
DISCOUNT_PER_S = 0.87
FORCED_SURCHARGE = 0.05
"""A handover that the link forces costs this much more than one at a time of the plan's choosing."""
STILL_DB, PER_LOG_SPEED_DB, ALOFT_DB, SOFTNESS_DB = -7.2, 0.5, -6.6, 0.8
ALOFT_M = 60
"""Higher up, many cells are in sight: SINR is low on all of them, but steady."""


def untenable_db(speed_m_s: Reals, height_m: Reals) -> Reals:
    """About the SINR at which the xApp's guard leaves a link. A faster UE needs more margin."""
    return np.where(height_m > ALOFT_M, ALOFT_DB, STILL_DB + PER_LOG_SPEED_DB * np.log1p(speed_m_s))


def chance_of_leaving(margin_db: Float32Array) -> Float32Array:
    """That a link cannot be kept through each step, when its forecast is this far above the untenable SINR."""
    events_per_s = 2 * np.log(1 + np.exp(margin_db * (-1 / SOFTNESS_DB)))
    chance: Float32Array = 1 - np.exp(events_per_s * -STEPS_S)
    return chance


def plan(reward: Float32Array, leaving: Float32Array, handover_cost: float) -> Float32Array:
    """Each cell's value (ues, cells) less the best one's, from rewards per second."""
    return _induce(reward, leaving, DISCOUNT_PER_S**STEPS_S, float(handover_cost), FORCED_SURCHARGE * handover_cost)


@kernel
def _induce(
    reward: Float32Array, leaving: Float32Array, discount: Float32Array, cost: float, surcharge: float
) -> Float32Array:
    ues, cells, times = reward.shape
    value = np.zeros((ues, cells), np.float32)
    for ue in range(ues):
        best = 0.0
        for step in range(times - 1, FIRST_STEP - 1, -1):
            moving, best = best - cost, -math.inf
            for cell in range(cells):
                free = max(value[ue, cell], moving)
                later = free + leaving[ue, cell, step] * (moving - surcharge - free)
                value[ue, cell] = reward[ue, cell, step] * STEPS_S[step] + discount[step] * later
                best = max(best, value[ue, cell])
        for cell in range(cells):
            value[ue, cell] = max(value[ue, cell] - best, -cost - surcharge)
    return value


@kernel
def summary(sinr_db: Float32Array, dip_db: Float32Array, leaving: Float32Array) -> tuple[Float32Array, Float32Array]:
    """For the ranker: the lowest SINR of each span, without and with the dips nearby, (ues, cells, 2 * spans); and the
    chance that the link lasts into each span, (ues, cells, spans)."""
    ues, cells, times = sinr_db.shape
    spans = len(SPANS)
    lowest, lasting = np.empty((ues, cells, 2 * spans), np.float32), np.empty((ues, cells, spans), np.float32)
    for ue in range(ues):
        for cell in range(cells):
            chance = 1.0
            for span in range(spans):
                plain_db, dipped_db = 10.0, 8.0
                for step in range(SPANS[span], SPANS[span + 1] if span + 1 < spans else times):
                    plain_db = min(plain_db, sinr_db[ue, cell, step])
                    dipped_db = min(dipped_db, sinr_db[ue, cell, step] + dip_db[ue, cell, step])
                    chance *= 1 - 0.999 * leaving[ue, cell, step]
                    if step == SPANS[span]:
                        lasting[ue, cell, span] = chance if chance > 1e-9 else 0
                lowest[ue, cell, span], lowest[ue, cell, spans + span] = max(plain_db, -10) / 5, max(dipped_db, -12) / 5
    return lowest, lasting
