"""The true RSRP of every cell at any set of places.

The formulas of `pathloss` are tabulated once by UE height and ground distance. The table serves every site, so its
size depends on neither the number of cells nor the area, and aerial UEs cost the same as those on the ground.
"""

import math
from typing import Any

import numpy as np
from scipy.special import ndtri

from e2sim.ran.antenna import add_sector_gain, column_gain_db
from e2sim.ran.compiled import atan2_deg, f32, kernel
from e2sim.ran.fields import SiteFields
from e2sim.ran.layout import deploy
from e2sim.ran.pathloss import AERIAL_ABOVE_M, DECORRELATION, LIGHT_M_S, MIN_DISTANCE_M, propagation
from e2sim.scenario import GROUND_HEIGHT_M, MAX_HEIGHT_M, Scenario
from ric_schemas.columns import Float32Array, Float64Array, Int64Array

# The leading bits of a float are its logarithm, near enough. Those of the squared distance pick one of 64 bins per
# doubling of distance.
_BIN_SHIFT = 18
_FIRST_BIN = int(f32(MIN_DISTANCE_M**2).view(np.int32)) >> _BIN_SHIFT
_BINS = (int(f32(200_000.0**2).view(np.int32)) >> _BIN_SHIFT) - _FIRST_BIN
# A UE takes the first row at or above its height. The formulas change above heights that are rows, so they change at
# the right place. Rows are closest near the ground, where the breakpoint distance moves fastest.
_STEPS_PER_M = 8
_HEIGHTS_M = np.r_[GROUND_HEIGHT_M : 6 : 1 / _STEPS_PER_M, 6:23:0.5, 23 : MAX_HEIGHT_M + 1]
_ROW_OF_STEP = np.searchsorted(_HEIGHTS_M * _STEPS_PER_M, np.arange(MAX_HEIGHT_M * _STEPS_PER_M + 1)).astype(np.uint32)
_CERTAIN = 1e6
_LOS_DB, _NLOS_DB, _LOS_MARGIN, _LOS_SIGMA_DB, _NLOS_SIGMA_DB = range(5)


class ChannelMap:
    """One network at one site. It holds nothing of a run, so runs can share it."""

    def __init__(self, scenario: Scenario) -> None:
        self.deployment = deployment = deploy(scenario)
        self._settings = settings = scenario.channel
        sites = len(deployment.site_xy_m)
        self._site_m = np.column_stack([deployment.site_xy_m, np.full(sites, scenario.antenna.height_m)]).astype(f32)
        self._power_dbm = (deployment.tx_power_dbm - 10 * math.log10(12 * scenario.radio.prbs)).astype(f32)
        self._azimuth_deg = deployment.azimuth_deg.astype(f32)
        self._column_db = column_gain_db(scenario.antenna) if scenario.antenna.pattern == "sector" else None
        self._table = _tabulate(scenario)
        self._sharpness = f32(math.sqrt(20 * scenario.radio.carrier_ghz * 1e9 / LIGHT_M_S))

        standard = DECORRELATION[settings.model]
        rng = np.random.default_rng(scenario.site_seed)
        self._los_shadowing = SiteFields(sites, settings.decorrelation_m or standard.los_shadowing_m, rng)
        self._nlos_shadowing = SiteFields(sites, settings.decorrelation_m or standard.nlos_shadowing_m, rng)
        self._los_state = SiteFields(sites, standard.los_state_m, rng)

    def rsrp_dbm(self, position_m: Float64Array) -> Float32Array:
        """Levels of shape (cells, places), for positions (3, places) relative to the deployment's origin."""
        position = position_m.astype(f32, order="C")
        cell_site = self.deployment.cell_site
        los, nlos, state = np.empty((3, position.shape[1], len(self._site_m)), f32)
        correlation, ground_m = self._settings.site_correlation, AERIAL_ABOVE_M[self._settings.model]
        self._los_shadowing.sample(position, los, correlation, ground_m)
        self._nlos_shadowing.sample(position, nlos, correlation, ground_m)
        self._los_state.sample(position, state)

        level_dbm = _isotropic_level_dbm(
            position, self._site_m, cell_site, self._power_dbm, self._table, los, nlos, state, self._sharpness
        )
        if self._column_db is not None:
            add_sector_gain(level_dbm, position, self._site_m, cell_site, self._azimuth_deg, self._column_db)
        return level_dbm


def _tabulate(scenario: Scenario) -> Float32Array:
    settings = scenario.channel
    height_m = _HEIGHTS_M[:, None]
    middles = ((_FIRST_BIN + np.arange(_BINS)) << _BIN_SHIFT) + (1 << (_BIN_SHIFT - 1))
    distance_m = np.sqrt(middles.astype(np.int32).view(f32), dtype=float)
    values = propagation(settings.model, scenario.radio.carrier_ghz, scenario.antenna.height_m, height_m, distance_m)
    table = np.stack(values, axis=-1, dtype=f32)
    table[..., _LOS_MARGIN] = np.clip(ndtri(values.los_probability), -_CERTAIN, _CERTAIN)

    ground = height_m[:, 0] <= AERIAL_ABOVE_M[settings.model]
    if settings.ground_los != "soft":
        table[ground, :, _LOS_MARGIN] = _CERTAIN if settings.ground_los == "always" else -_CERTAIN
    for rows, sigma_db in (ground, settings.shadowing_db), (~ground, settings.aerial_shadowing_db):
        if sigma_db is not None:
            table[rows, :, _LOS_SIGMA_DB:] = sigma_db
    return table


@kernel
def _isotropic_level_dbm(
    position_m: Float32Array,
    site_m: Float32Array,
    cell_site: Int64Array,
    power_dbm: Float32Array,
    table: Float32Array,
    los_shadowing: Float32Array,
    nlos_shadowing: Float32Array,
    los_state: Float32Array,
    sharpness: np.float32,
) -> Float32Array:
    """Look-ups and arithmetic have separate loops, so that the arithmetic is vectorised."""
    ues = position_m.shape[1]
    level_dbm = np.empty((len(cell_site), ues), f32)
    los_db, loss_db, margin = np.empty(ues, f32), np.empty(ues, f32), np.empty(ues, f32)
    rows, bins = np.empty(ues, np.uint32), np.empty(ues, np.uint32)
    for ue in range(ues):
        step = math.ceil(position_m[2, ue] * f32(_STEPS_PER_M))
        rows[ue] = _ROW_OF_STEP[min(max(step, 0), len(_ROW_OF_STEP) - 1)]

    for cell in range(len(cell_site)):
        site = np.uint64(cell_site[cell])
        if cell == 0 or cell_site[cell] != cell_site[cell - 1]:
            x, y = site_m[site, 0], site_m[site, 1]
            for ue in range(ues):
                dx, dy = position_m[0, ue] - x, position_m[1, ue] - y
                leading_bits: Any = f32(dx * dx + dy * dy).view(np.int32) >> _BIN_SHIFT
                bins[ue] = min(max(leading_bits - _FIRST_BIN, 0), _BINS - 1)
            for ue in range(ues):
                r, b = rows[ue], bins[ue]
                los_db[ue] = table[r, b, _LOS_DB] + table[r, b, _LOS_SIGMA_DB] * los_shadowing[ue, site]
                loss_db[ue] = table[r, b, _NLOS_DB] + table[r, b, _NLOS_SIGMA_DB] * nlos_shadowing[ue, site]
                margin[ue] = table[r, b, _LOS_MARGIN] + los_state[ue, site]
            for ue in range(ues):
                # The soft LOS state of TR 38.901 equation 7.6-18.
                los_share = f32(0.5) + atan2_deg(sharpness * margin[ue], f32(1)) * f32(1 / 180)
                loss_db[ue] += los_share * (los_db[ue] - loss_db[ue])

        cell_dbm = power_dbm[cell]
        for ue in range(ues):
            level_dbm[cell, ue] = cell_dbm - loss_db[ue]
    return level_dbm
