"""The cell ranker (CR, section III-C): scores a UE's candidate cells by what it is worth to be on each.

The actor that PPO trains scores each candidate from a *state*. `paper_outlook` gives the state of the paper: the mode,
and the position and RSRP one step ahead. `planned_outlook` gives that of `ahc`, which forecasts each candidate's SINR
for many seconds and plans the handovers along it. The actor's score is then added to the value of that plan.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ric.sdk import ModelKind
from ric_apps.ahc.controls import AhcControls, State
from ric_apps.ahc.measurements import LOWEST_SHARE_DB, Levels
from ric_apps.ahc.mode_classification import Kinematics
from ric_apps.ahc.ranking import CANDIDATES, FORECAST_STEP_MS, FORECAST_STEPS, NO_FORECAST
from ric_apps.ahc.site_model import SiteModel
from ric_apps.ahc.utility import Reals, Weights, decibels, gain_per_s, linear, rate_mbps, sinr
from ric_apps.learning.networks import Network
from ric_schemas.columns import Float32Array, Float64Array, Int64Array
from ric_schemas.kernels import kernel

Actor = Callable[[Float32Array], Float32Array]
"""From the state (ues, candidates, features) to scores (ues, candidates), in handover costs."""

FEATURES = {"plan": 47, "paper": 13}
NEXT_STEP_S = np.array([0.1])

# The forecast.
NEAR_TIMES_S = np.arange(FORECAST_STEPS) * FORECAST_STEP_MS / 1000
"""The xApp is told the map's shares at these times."""
FAR_TIMES_S = [1.7, 2, 2.4, 2.8, 3.2, 3.7, 4.2, 4.7, 5.2, 6, 6.7, 7.5, 8.3, 9.1, 10, 11, 12, 13.5, 15, 17, 20]
TIMES_S = np.append(NEAR_TIMES_S, FAR_TIMES_S)
STEPS_S = np.diff(TIMES_S, append=2 * TIMES_S[-1] - TIMES_S[-2]).astype(np.float32)
SPANS = np.searchsorted(TIMES_S, [0, 0.5, 1.1, 2, 3.2, 5.2, 7.5, 11, 15])
"""The actor sees the forecast summed up over the spans that start at these steps."""
RESIDUAL_FADES_M = 45
"""The distance over which the map's error at one place stops saying much about the next."""
TRUST_BY_MAP_ERROR_DB = ((3.5, 6), (1, 0.3))
"""The part of a forecast that comes from the map. The rest is the present level."""
LOAD_FADES_S = 8
"""The time over which a cell's present load gives way to the typical one."""

# The plan.
FIRST_STEP = 3
"""A ranking is in force for a second, so it gives the values of the middle of that second."""
DISCOUNT_PER_S = 0.9
FORCED_SURCHARGE = 0.05
"""A handover that the link forces costs this much more than one at a time of the plan's choosing."""
UNTENABLE_DB = -7.7
"""About the SINR at which the xApp's guard leaves the link of a UE that stands still."""
MARGIN_DB_PER_LOG_SPEED = 0.5
ALOFT_M = 60
"""Higher up, many cells are in sight: SINR is low on all of them, but steady."""
UNTENABLE_ALOFT_DB = -7.1
SOFTNESS_DB = 0.8
DIPS_PER_S = 2


class Ues(NamedTuple):
    """What is known of the UEs to rank, at the end of a period. Shapes start with (ues,)."""

    kinematics: Kinematics
    mode: Float64Array
    """(ues, modes) one-hot, or all 0 if unknown."""
    serving: Int64Array
    """An index into the site's cells."""
    levels: Levels
    rise_db: Float32Array
    """(ues, cells) how much each share has risen within the period."""
    priority: Float64Array


class Conditions(NamedTuple):
    """What holds for all UEs."""

    weights: Weights
    interfering_load: float
    noise_dbm: float
    cell_position_m: Float64Array
    bandwidth_mhz: Float32Array
    """(cells,)"""
    forecasts: bool
    map_error_db: float


class Outlook(NamedTuple):
    """Shapes start with (ues, candidates)."""

    candidate: Int64Array
    """Indices into the site's cells, the serving one first."""
    state: Float32Array
    value: Reals
    """Of the plan, in Mbit."""
    forecast_db: Float32Array
    """For the xApp, as a `Ranking` has it."""


def actor_kind(state: State) -> ModelKind:
    return ModelKind(f"ahc-ranker-{state}", version=2 if state == "plan" else 1, oldest_version=1, fits="any site")


def load_actor(controls: AhcControls) -> Actor:
    network = Network(controls.network_file(f"ranker-{controls.state}"), actor_kind(controls.state))
    # An actor of version 1 was trained on fewer features, which come first.
    width = network.shape_of("features")[-1]
    return lambda state: network(features=state[..., :width])[0]


def paper_outlook(site: SiteModel, ues: Ues, conditions: Conditions) -> Outlook:
    """The state of section II-B. Positions and levels are relative to each candidate, so one actor fits any site."""
    position_m = ues.kinematics.position_m
    levels = ues.levels
    if conditions.forecasts:
        position_m = site.trajectories.predict(ues.kinematics, ues.mode, NEXT_STEP_S)[:, 0]
        levels = site.map.at(position_m)
    candidate = _candidates(levels.share_db, ues.serving)
    share_db = _of(levels.share_db, candidate)
    rsrp_dbm = share_db + _of(levels.total_dbm, site.carrier[candidate])
    offset_km = _offset_km(position_m, conditions.cell_position_m[candidate])

    per_cell = [
        offset_km,
        np.linalg.norm(offset_km, axis=2),
        (rsrp_dbm + 85) / 20,
        share_db / 5 + 2,
        (share_db - share_db.max(axis=1, keepdims=True)) / 5,
    ]
    return Outlook(candidate, _side_by_side(per_cell, [ues.mode]), np.zeros(candidate.shape), NO_FORECAST)


class Forecast(NamedTuple):
    """Shapes are (ues, candidates) and (ues, candidates, times)."""

    candidate: Int64Array
    share_db: Float32Array
    dip_db: Float32Array
    residual_db: Float32Array
    """How far the present share is above the map's."""
    for_xapp_db: Float32Array


def planned_outlook(site: SiteModel, ues: Ues, conditions: Conditions) -> Outlook:
    kinematics = ues.kinematics
    forecast = _forecast(site, ues, conditions) if conditions.forecasts else _held_levels(ues)
    candidate = forecast.candidate
    noise_share = linear(conditions.noise_dbm - _of(ues.levels.total_dbm, site.carrier[candidate]))
    expected_sinr = sinr(linear(forecast.share_db), conditions.interfering_load, noise_share[..., None])
    sinr_db = decibels(expected_sinr)

    rate = rate_mbps(expected_sinr, conditions.bandwidth_mhz[candidate, None])
    rate *= ues.priority[:, None, None]
    gain, others = _gain_per_s(rate, candidate, len(site.cells), conditions.weights)
    leaving = chance_of_leaving(sinr_db, kinematics)
    value = plan(gain, leaving, conditions.weights.handover)

    # The actor's state, with each feature scaled to about 1.
    unit = conditions.weights.unit
    lowest_db = np.minimum.reduceat(sinr_db, SPANS, axis=2).clip(-10, 10)
    lowest_dip_db = np.minimum.reduceat(sinr_db + forecast.dip_db, SPANS[:8], axis=2).clip(-12, 8)
    lasting = np.cumprod(1 - leaving.clip(0, 0.9), axis=2)[..., SPANS]
    offset_km = _offset_km(kinematics.position_m, conditions.cell_position_m[candidate])
    distance_km = np.linalg.norm(offset_km, axis=2) + 0.05
    receding_m_s = np.einsum("uca,ua->uc", offset_km, kinematics.velocity_m_s[:, :2]) / distance_km
    near_term = [
        value / unit,
        candidate == ues.serving[:, None],
        np.log1p(others),
        others == 0,
        lowest_db[..., :7] / 5,
        lowest_dip_db[..., :7] / 5,
        np.tanh(2 / unit * gain[..., SPANS[:7:2]]),
        lasting[..., 2:7:2],
    ]
    movement = [
        ues.mode,
        np.log1p(kinematics.speed_m_s) / 2,
        np.tanh(kinematics.acceleration_m_s2),
        kinematics.position_m[:, 2].clip(0, 200) / 100,
        np.full(len(value), conditions.forecasts),
    ]
    long_term = [lowest_db[..., 7:] / 5, lasting[..., 7:]]
    without_the_map = [
        sinr_db[..., 0].clip(-10, 10) / 5,
        np.tanh(_of(ues.rise_db, candidate) / 4),
        np.log(distance_km) + 0.5,
        receding_m_s.clip(-40, 40) / 15,
        forecast.residual_db / 3,
    ]
    map_error = [
        np.abs(forecast.residual_db).mean(axis=1) / 2,
        np.full(len(value), min(conditions.map_error_db, 8) - 3.5) / 2,
    ]
    parts = _side_by_side(near_term, movement), _side_by_side(long_term + without_the_map, map_error)
    return Outlook(candidate, np.concatenate(parts, axis=2), value, forecast.for_xapp_db)


def _forecast(site: SiteModel, ues: Ues, conditions: Conditions) -> Forecast:
    """Read the map along the predicted path. Its error here and now is carried on, and fades with distance."""
    path_m = site.trajectories.predict(ues.kinematics, ues.mode, TIMES_S)
    ahead_db = site.map.at(path_m[:, SPANS[1:7]].swapaxes(0, 1)).share_db
    trust = float(np.interp(conditions.map_error_db, *TRUST_BY_MAP_ERROR_DB))
    mapped_merit_db = np.maximum(ues.levels.share_db, ahead_db[0]) + ahead_db.mean(axis=0) + ahead_db.max(axis=0)
    candidate = _candidates(trust * mapped_merit_db / 3 + (1 - trust) * ues.levels.share_db, ues.serving)

    present_db = _of(ues.levels.share_db, candidate)
    mapped_db, dip_db = site.map.along(path_m, candidate)
    residual_db = present_db - mapped_db[..., 0]
    moved_m = path_m - path_m[:, :1]
    distance_m = np.sqrt(np.einsum("uta,uta->ut", moved_m, moved_m))
    residual_kept = np.exp(-distance_m / RESIDUAL_FADES_M, dtype=np.float32)
    corrected_db = mapped_db + residual_db[..., None] * residual_kept[:, None]
    share_db = trust * corrected_db + (1 - trust) * present_db[..., None]
    near_db = mapped_db[..., :FORECAST_STEPS]
    for_xapp_db = np.stack([near_db, near_db + dip_db[..., :FORECAST_STEPS]], axis=2)
    return Forecast(candidate, share_db.clip(LOWEST_SHARE_DB, 0), dip_db, residual_db, for_xapp_db)


def _held_levels(ues: Ues) -> Forecast:
    """Without forecasts, each cell is expected to stay as it is."""
    candidate = _candidates(ues.levels.share_db, ues.serving)
    present_db = _of(ues.levels.share_db, candidate)
    held_db = present_db[..., None].repeat(len(TIMES_S), axis=2)
    return Forecast(candidate, held_db, np.zeros_like(held_db), np.zeros_like(present_db), NO_FORECAST)


def _gain_per_s(rate: Reals, candidate: Int64Array, cells: int, weights: Weights) -> tuple[Float32Array, Float32Array]:
    """The gain (ues, candidates, times) at these rates, and how many other UEs each candidate serves now."""
    serving = candidate[:, 0]
    present_rate = rate[:, 0, 0]
    is_serving = candidate == serving[:, None]
    others = np.bincount(serving, minlength=cells)[candidate] - is_serving
    others_rate = np.bincount(serving, present_rate, cells)[candidate] - is_serving * present_rate[:, None]
    others, others_rate = others.astype(np.float32), others_rate.astype(np.float32)
    at_present_load = gain_per_s(rate, others[..., None], others_rate[..., None], weights)

    typical_others = np.array([max(len(serving) / cells - 1, 0)], np.float32)
    at_typical_load = gain_per_s(rate, typical_others, typical_others * present_rate.mean(), weights)
    load_kept = np.exp(-TIMES_S / LOAD_FADES_S, dtype=np.float32)
    return at_typical_load + load_kept * (at_present_load - at_typical_load), others


def chance_of_leaving(sinr_db: Float32Array, kinematics: Kinematics) -> Float32Array:
    """The chance that a link with this forecast cannot be kept through each step. A faster UE needs more margin."""
    on_the_ground_db = UNTENABLE_DB + MARGIN_DB_PER_LOG_SPEED * np.log1p(kinematics.speed_m_s)
    untenable_db = np.where(kinematics.position_m[:, 2] > ALOFT_M, UNTENABLE_ALOFT_DB, on_the_ground_db)
    shortfall_db = untenable_db.astype(np.float32)[:, None, None] - sinr_db
    dips_per_s = DIPS_PER_S * np.log(1 + np.exp(shortfall_db.clip(-20, 20) / SOFTNESS_DB))
    chance: Float32Array = 1 - np.exp(-dips_per_s * STEPS_S)
    return chance


def plan(gain: Float32Array, leaving: Float32Array, handover_cost: float) -> Float32Array:
    """Each cell's value (ues, cells) less the best one's, if later handovers are made well.

    `gain` is per second, and `leaving` is the chance of a forced handover. Both are (ues, cells, times).
    """
    return _backward_induction(gain, leaving, DISCOUNT_PER_S**STEPS_S, float(handover_cost))


@kernel
def _backward_induction(gain: Float32Array, leaving: Float32Array, discount: Float32Array, cost: float) -> Float32Array:
    ues, cells, times = gain.shape
    value = np.zeros((ues, cells), np.float32)
    forced_cost = (1 + FORCED_SURCHARGE) * cost
    for ue in range(ues):
        best_later = 0.0
        for step in range(times - 1, FIRST_STEP - 1, -1):
            best = -math.inf
            for cell in range(cells):
                if_free = max(value[ue, cell], best_later - cost)
                if_forced = best_later - forced_cost
                later = if_free + leaving[ue, cell, step] * (if_forced - if_free)
                value[ue, cell] = gain[ue, cell, step] * STEPS_S[step] + discount[step] * later
                best = max(best, value[ue, cell])
            best_later = best
        for cell in range(cells):
            value[ue, cell] = max(value[ue, cell] - best_later, -forced_cost)
    return value


def _candidates(merit: Reals, serving: Int64Array) -> Int64Array:
    """The serving cell and then the best others. A site with too few cells repeats the last."""
    merit = merit.copy()
    merit[np.arange(len(merit)), serving] = np.inf
    return np.argsort(-merit, axis=1, kind="stable").take(np.arange(CANDIDATES), axis=1, mode="clip")


def _of(by_cell: Reals, candidate: Int64Array) -> Reals:
    """From (ues, cells) to (ues, candidates)."""
    chosen: Reals = by_cell[np.arange(len(candidate))[:, None], candidate]
    return chosen


def _offset_km(ue_m: Float64Array, cell_m: Float64Array) -> Float64Array:
    """(ues, candidates, 2) from each mast to the UE, or 0 if the mast's place is unknown."""
    offset_m = ue_m[:, None, :2] - cell_m[..., :2]
    return np.where(np.isnan(offset_m), 0, offset_m / 1000)


def _side_by_side(per_cell: list[Reals], per_ue: list[Reals]) -> Float32Array:
    """Features as (ues, candidates, features). Those of a UE are repeated for each of its candidates."""
    shared = np.column_stack(per_ue)[:, None].repeat(CANDIDATES, axis=1)
    return np.concatenate([*map(np.atleast_3d, per_cell), shared], axis=2, dtype=np.float32)
