"""The true RSRP of every cell at any set of places.

The formulas of `pathloss` are tabulated once by UE height and ground distance. The table serves every site, so its
size depends on neither the number of cells nor the area, and aerial UEs cost the same as those on the ground.
"""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from e2sim.ran.antenna import Antennas
from e2sim.ran.compiled import atan2_deg, db_to_linear, f32, start_numba
from e2sim.ran.fields import BATCH, PLACES_AT_ONCE, POINTS_PER_DECORRELATION, draw_fields, sample_batch
from e2sim.ran.layout import Deployment, deploy
from e2sim.ran.pathloss import (
    AERIAL_ABOVE_M,
    DECORRELATION,
    INDOOR_SHADOWING_DB,
    LIGHT_M_S,
    MIN_DISTANCE_M,
    propagation,
)
from e2sim.ran.state import Records
from e2sim.scenario import GROUND_HEIGHT_M, MAX_HEIGHT_M, Channel, Scenario
from ric_schemas.columns import Float32Array, Float64Array, Int64Array
from ric_schemas.kernels import in_place, inlined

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
_FIELDS = 3
_LOS_SHADOWING, _NLOS_SHADOWING, _LOS_STATE = range(_FIELDS)

# The calibrated form. docs/calibration.md compares it with field logs.
LOS_STATE_M = 200.0
"""The decorrelation distance of the LOS state, whose field is a smooth one."""
LOS_RAMP = 1.0
"""The range of that field, in standard deviations, over which a link's loss goes from NLOS to LOS."""
LOS_SHARE_AT_BOUNDARY = 0.58
"""Above a half, since the stronger path dominates where both exist. At a half, UMa's strongest links are too weak."""
AERIAL_SHADOWING_M = 300.0
"""The decorrelation distance of shadowing aloft, for which TR 36.777 gives none."""


class ChannelMap:
    """One network at one site. It holds nothing of a run, so runs can share it.

    Its cells have one carrier and height. `LayeredChannel` joins several maps, and gives each its sites and fields.
    """

    def __init__(
        self, scenario: Scenario, deployment: Deployment | None = None, fields: Float32Array | None = None
    ) -> None:
        self.deployment = deployment = deployment or deploy(scenario)
        settings = scenario.channel
        sites = len(deployment.site_xy_m)
        self._site_m = np.column_stack([deployment.site_xy_m, np.full(sites, scenario.antenna.height_m)]).astype(f32)
        self._antennas = Antennas(scenario, deployment) if scenario.antenna.pattern == "sector" else None
        self._ground_m = float(AERIAL_ABOVE_M[settings.model])

        is_standard = settings.form == "standard"
        self._points_per_m = POINTS_PER_DECORRELATION / _decorrelation_m(settings)
        with ThreadPoolExecutor(1) as pool:
            drawing = pool.submit(
                lambda: draw_site_fields(settings, sites, scenario.site_seed) if fields is None else fields
            )
            table = _tabulate(scenario)
            start_numba()
            self._fields = drawing.result()
        # Even threads can share it, since a kernel keeps the interpreter's lock until it returns.
        working_space = (
            np.zeros(1, BATCH),
            np.zeros((_FIELDS, PLACES_AT_ONCE, sites + 1), f32),
            np.zeros((sites, PLACES_AT_ONCE), np.uint32),
            np.zeros((sites, PLACES_AT_ONCE), f32),
        )
        self._arguments = (
            *working_space,
            self._site_m.T.copy(),
            deployment.cell_site,
            deployment.element_power_dbm.astype(f32),
            table,
            self._fields,
            self._points_per_m,
            float(settings.site_correlation),
            self._ground_m,
            math.sqrt(20 * scenario.radio.carrier_ghz * 1e9 / LIGHT_M_S) if is_standard else None,
            f32(INDOOR_SHADOWING_DB[settings.model] if settings.shadowing_db is None else settings.shadowing_db),
        )

    def rsrp_dbm(self, position_m: Float64Array, depth_m: Float64Array | None = None) -> Float32Array:
        """Levels of shape (cells, places), for positions (3, places) relative to the deployment's origin.

        `depth_m` (places,) is above 0 for a place that far inside a building. Its walls are left to `Buildings`.
        """
        position = position_m.astype(f32, order="C")
        level_dbm = np.empty((len(self.deployment.cell_site), position.shape[1]), f32)
        _isotropic_levels(level_dbm, position, depth_m, *self._arguments)
        if self._antennas:
            self._antennas.add_gain(level_dbm, position)
        return level_dbm


def draw_site_fields(settings: Channel, sites: int, seed: int | Sequence[int]) -> Float32Array:
    """The fields of LOS shadowing, NLOS shadowing and the LOS state, for so many sites."""
    exponents = (1, 1, 1 if settings.form == "standard" else 2)
    rng = np.random.default_rng(seed)
    fields = draw_fields(exponents, sites, rng)
    for share in settings.redrawn:
        # The squares of the two weights add up to 1, so the variance and the correlation over distance stay the same.
        fields *= f32(math.sqrt(1 - share))
        fields += f32(math.sqrt(share)) * draw_fields(exponents, sites, rng)
    return fields


def _decorrelation_m(settings: Channel) -> Float64Array:
    """(2, fields) on the ground and aloft."""
    distances_m = np.array([DECORRELATION[settings.model]] * 2, float)
    if settings.form == "calibrated":
        distances_m[:, _LOS_STATE] = LOS_STATE_M
        distances_m[1, :_LOS_STATE] = AERIAL_SHADOWING_M
    if settings.decorrelation_m:
        distances_m[:, :_LOS_STATE] = settings.decorrelation_m
    return distances_m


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


@in_place
def _isotropic_levels(
    level_dbm: Float32Array,
    position_m: Float32Array,
    depth_m: Float64Array | None,
    batches: Records,
    drawn: Float32Array,
    bins: NDArray[np.uint32],
    loss_db: Float32Array,
    site_m: Float32Array,
    cell_site: Int64Array,
    power_dbm: Float32Array,
    table: Float32Array,
    fields: Float32Array,
    points_per_m: Float64Array,
    site_correlation: float,
    ground_m: float,
    sharpness: float | None,
    indoor_sigma_db: np.float32,
) -> None:
    """It takes a batch of UEs at a time. Look-ups and arithmetic have separate loops, so that the latter is vectorised.

    `batches`, `drawn` (fields, batch, sites + 1), `bins` and `loss_db` (sites, batch) are working space. `sharpness` is
    None in the calibrated form. The code for an argument that is None is not compiled.
    """
    batch = batches[0]
    sites = site_m.shape[1]
    # LOS is likeliest in the nearest bin.
    ground_has_los = table[0, 0, _LOS_MARGIN] > -_CERTAIN
    for first in range(0, position_m.shape[1], PLACES_AT_ONCE):
        x, y, z = position_m[0, first:], position_m[1, first:], position_m[2, first:]
        count = min(len(x), PLACES_AT_ONCE)

        for kind in range(_FIELDS):
            ground_scale, aloft_scale = points_per_m[0, kind], points_per_m[1, kind]
            for ue in range(count):
                aloft = z[ue] > ground_m
                scale = aloft_scale if aloft else ground_scale
                batch.x[ue] = x[ue] * scale
                batch.y[ue] = y[ue] * scale
                batch.correlation[ue] = 0.0 if aloft | (kind == _LOS_STATE) else site_correlation
                batch.is_wanted[ue] = aloft | ground_has_los | (kind == _NLOS_SHADOWING)
            sample_batch(fields[kind], batches, count, drawn[kind])

        for site in range(sites):
            site_x, site_y = site_m[0, site], site_m[1, site]
            for ue in range(count):
                dx, dy = x[ue] - site_x, y[ue] - site_y
                bins[site, ue] = _bin(dx * dx + dy * dy)

        for ue in range(count):
            step = min(max(math.ceil(z[ue] * f32(_STEPS_PER_M)), 0), len(_ROW_OF_STEP) - 1)
            row = table[_ROW_OF_STEP[np.uint64(step)]]
            is_indoor = False if depth_m is None else depth_m[first + ue] > 0
            may_have_los = ground_has_los or z[ue] > ground_m
            for site in range(sites):
                column = bins[site, ue]
                sigma_db = indoor_sigma_db if is_indoor else row[column, _NLOS_SIGMA_DB]
                nlos_db = row[column, _NLOS_DB] + sigma_db * drawn[_NLOS_SHADOWING, ue, site]
                if not may_have_los:
                    loss_db[site, ue] = nlos_db
                    continue
                sigma_db = indoor_sigma_db if is_indoor else row[column, _LOS_SIGMA_DB]
                los_db = row[column, _LOS_DB] + sigma_db * drawn[_LOS_SHADOWING, ue, site]
                if depth_m is not None and is_indoor:
                    # The LOS probability is that of the building's wall.
                    outdoor_m = math.hypot(x[ue] - site_m[0, site], y[ue] - site_m[1, site]) - depth_m[first + ue]
                    column = _bin(f32(max(outdoor_m, 0) ** 2))
                margin = drawn[_LOS_STATE, ue, site] + row[column, _LOS_MARGIN]
                if sharpness is None:
                    loss_db[site, ue] = _calibrated_blend(los_db, nlos_db, margin)
                else:
                    loss_db[site, ue] = _standard_blend(los_db, nlos_db, f32(sharpness) * margin)

        for cell in range(len(cell_site)):
            cell_dbm = level_dbm[cell, first:]
            site_db = loss_db[cell_site[cell]]
            sent_dbm = power_dbm[cell]
            for ue in range(count):
                cell_dbm[ue] = sent_dbm - site_db[ue]


@inlined
def _bin(distance_m2: Any) -> np.uint32:
    """The table's column for a squared ground distance."""
    leading_bits: Any = f32(distance_m2).view(np.int32) >> _BIN_SHIFT
    return np.uint32(min(max(leading_bits - _FIRST_BIN, 0), _BINS - 1))


@inlined
def _standard_blend(los_db: Any, nlos_db: Any, sharpened_margin: Any) -> Any:
    """The soft LOS state of TR 38.901: equation 7.6-18 gives the share, and 7.6-19 weighs the amplitudes by it."""
    share = f32(0.5) + atan2_deg(sharpened_margin, f32(1)) * f32(1 / 180)
    weight = share * share
    return nlos_db - f32(10) * np.log10(weight * db_to_linear(nlos_db - los_db) + (f32(1) - weight))


@inlined
def _calibrated_blend(los_db: Any, nlos_db: Any, margin: Any) -> Any:
    """A straight ramp in dB. Unlike a gentler arctangent it has no tails, so most links are purely LOS or NLOS."""
    share = min(max(f32(LOS_SHARE_AT_BOUNDARY) + margin * f32(1 / LOS_RAMP), f32(0)), f32(1))
    return nlos_db + share * (los_db - nlos_db)
