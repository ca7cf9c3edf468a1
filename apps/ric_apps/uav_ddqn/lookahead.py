"""Looks along each UAV's course: what each cell will give, and what being on it now will cost later.

Costs are in handovers. Arrays are (times, UAVs, cells), at `TIMES_S` after the UAVs' fixes.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ric_apps.uav_ddqn.radio_map import Levels
from ric_schemas.columns import BoolArray, Float32Array, Float64Array, Int64Array

OUTAGE_DB = -8.0
STEP_MS = 100
PAST_STEPS = 2
NEAR_STEPS = 28
"""So many times are one report apart, for the state to read. Those further ahead only count towards the cost."""
TIMES_S: Float64Array = np.concatenate(
    [
        (np.arange(NEAR_STEPS) - PAST_STEPS) * STEP_MS / 1000,
        np.arange(3, 8, 0.5),
        np.arange(8, 30),
        np.arange(30, 57, 2),
    ]
)
_SPANS_S = np.gradient(TIMES_S).astype(np.float32)[:, None, None]

LEAVING_DB = -7.0
"""About here a UAV has to leave its cell, to be gone before the outage."""
SPREAD_SCALE = 0.3
DIP_S = 2.0
"""The map's error is taken to be a new one this often."""
DIPS_UNTIL_S = (2.5, 6, 16)
SHARING_POWER = 2
"""A UAV that shares a cell loses throughput, and so do the others there."""
NOISE_MW = 1e-12
"""Per resource element, so that a cell without interference has a finite SINR."""
USUAL_BANDWIDTH_MHZ = 20
# The attenuated Shannon bound of TR 36.942 annex A.
ATTENUATION = 0.6
HIGHEST_BIT_HZ = 4.4


class Carrier(NamedTuple):
    """What a cell sends on, as far as its node tells."""

    carrier_ghz: float | None = None
    bandwidth_mhz: int | None = None


class Outlook(NamedTuple):
    """What lies ahead of the UAVs, at the near times."""

    sinr_db: Float32Array
    spread_db: Float32Array
    """The standard deviation of the map's error."""
    throughput_cost: Float32Array
    """Per second, for the throughput that is less than in the best cell."""
    owed: Float32Array
    """The later cost of being on a cell rather than on the best one. It is at most 1, the cost of changing."""
    near_dip_db: Float32Array
    """The lowest SINR from then until 2.5 s after the fix."""
    middle_dip_db: Float32Array
    """The same until 6 s."""
    far_dip_db: Float32Array
    """The same until 16 s."""
    lasts_s: Float32Array
    """The time until the cell has to be left."""


@dataclass(frozen=True)
class Lookahead:
    """The cells' carriers, and the price of throughput."""

    carrier: Int64Array
    """(cells,) numbered from 0. Only cells on one carrier interfere."""
    bandwidth_mhz: Float32Array
    """(cells,)"""
    throughput_weight: float
    """How many handovers a second without any throughput is worth."""

    @classmethod
    def of(cls, cell_id: Int64Array, carriers: Mapping[int, Carrier], throughput_weight: float) -> "Lookahead":
        """For a map's cells. One that no node has described is taken to be like the others without a description."""
        described = [carriers.get(cell, Carrier()) for cell in cell_id.tolist()]
        _, carrier = np.unique([each.carrier_ghz or 0 for each in described], return_inverse=True)
        bandwidth_mhz = np.array([each.bandwidth_mhz or USUAL_BANDWIDTH_MHZ for each in described], np.float32)
        return cls(carrier, bandwidth_mhz, throughput_weight)

    def outlook(self, levels: Levels, load_db: float, serving: BoolArray) -> Outlook:
        """From the map's levels along the courses. `serving` is (UAVs, cells), and true for each UAV's cell."""
        sinr = self.sinr(levels.rsrp_dbm, load_db)
        sinr_db = 10 * np.log10(sinr)
        throughput_cost = self.throughput_cost(sinr, others_on_cell(sinr_db, serving))
        cost = (leaving_rate(sinr_db, levels.spread_db) + throughput_cost) * _SPANS_S
        dips_db = (lowest_ahead(sinr_db[until_s >= TIMES_S]) for until_s in DIPS_UNTIL_S)
        columns = sinr_db, levels.spread_db, throughput_cost, handovers_owed(cost), *dips_db, time_left_s(sinr_db)
        return Outlook(*(column[:NEAR_STEPS] for column in columns))

    def sinr(self, rsrp_dbm: Float32Array, load_db: float) -> Float32Array:
        """The linear SINR in each cell, if the others on its carrier send on a share `load_db` of their PRBs."""
        power_mw = np.exp(rsrp_dbm * np.float32(np.log(10) / 10))
        on_carrier = np.eye(self.carrier.max() + 1, dtype=np.float32)[self.carrier]
        carrier_mw = (power_mw.reshape(-1, len(on_carrier)) @ on_carrier)[:, self.carrier].reshape(power_mw.shape)
        others_mw = np.maximum(carrier_mw - power_mw, 0)
        sinr: Float32Array = power_mw / (10 ** (load_db / 10) * others_mw + NOISE_MW) + 1e-9
        return sinr

    def throughput_cost(self, sinr: Float32Array, others: Float32Array) -> Float32Array:
        """Per second. Rates count as a share of the UAVs' usual best, so that one weight suits any network."""
        rate_mbps = self.bandwidth_mhz * np.minimum(ATTENUATION * np.log2(1 + sinr), HIGHEST_BIT_HZ)
        worth_mbps = rate_mbps * (1 + others) ** -SHARING_POWER
        best_mbps = worth_mbps.max(axis=2, keepdims=True)
        cost: Float32Array = (best_mbps - worth_mbps) * (self.throughput_weight / (best_mbps.mean() + 1e-6))
        return cost


def others_on_cell(sinr_db: Float32Array, serving: BoolArray) -> Float32Array:
    """How many other UAVs will be on each cell, if each stays on its own for as long as it can."""
    serving_db = sinr_db[:, np.arange(len(serving)), serving.argmax(axis=1)]
    is_still_there = np.logical_and.accumulate(serving_db > OUTAGE_DB, axis=0)
    own = (is_still_there[:, :, None] & serving).astype(np.float32)
    others: Float32Array = own.sum(axis=1, keepdims=True) - own
    return others


def leaving_rate(sinr_db: Float32Array, spread_db: Float32Array) -> Float32Array:
    """How often a second a UAV would be forced off a cell: the hazard of a logistic error of the map."""
    shortfall = (LEAVING_DB - sinr_db) / (SPREAD_SCALE * spread_db)
    rate: Float32Array = np.log1p(np.exp(np.clip(shortfall, -30, 30))) / DIP_S
    return rate


def lowest_ahead(values: Float32Array) -> Float32Array:
    """At each time, the least of the values from then on."""
    lowest: Float32Array = np.minimum.accumulate(values[::-1])[::-1]
    return lowest


def time_left_s(sinr_db: Float32Array) -> Float32Array:
    """The time until a cell is too weak to stay on, or until the course ends."""
    times_s = TIMES_S.astype(np.float32)[:, None, None]
    left_s: Float32Array = lowest_ahead(np.where(sinr_db < LEAVING_DB, times_s, times_s[-1])) - times_s
    return left_s


def handovers_owed(cost: Float32Array) -> Float32Array:
    """Dynamic programming, backwards in time. Each step is stayed through at its cost, or left at a cost of 1."""
    owed = np.zeros_like(cost)
    for step in range(len(cost) - 2, -1, -1):
        staying = cost[step + 1] + owed[step + 1]
        np.minimum(staying - staying.min(axis=1, keepdims=True), 1, out=owed[step])
    return owed
