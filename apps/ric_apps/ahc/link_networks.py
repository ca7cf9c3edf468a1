"""The xApp's two networks, which judge one link at a time, and the features that they see.

The *QoS guard* gives the chance that a link is in outage at the next report. The *timing actor* corrects what the
ranking says a link is worth, by what has been measured since. It decides how long a UE holds on to a weak link.
"""

import math
from collections.abc import Callable

import numpy as np

from ric.sdk import ModelKind
from ric_apps.ahc.controls import AhcControls
from ric_apps.ahc.links import LINKS, REPORT_MS, UNRANKED
from ric_apps.ahc.ranking import FORECAST_STEP_MS, FORECAST_STEPS, MODE_NAMES, Ranking
from ric_apps.ahc.utility import Reals
from ric_apps.learning.networks import Network
from ric_schemas.columns import Float32Array, Float64Array, Int64Array
from ric_schemas.kernels import kernel

LinkNetwork = Callable[[Float32Array], Float32Array]
"""From features (links, features) to a number for each link."""

GUARD_KIND = ModelKind("ahc-guard", version=4, oldest_version=1, fits="any site")
TIMING_KIND = ModelKind("ahc-timing", fits="any site")

# The column at which each group of the guard's features starts.
SINR = 0
FORECAST = SINR + 4
ABOUT_UE = FORECAST + 6
HISTORY = ABOUT_UE + len(MODE_NAMES) + 2
RIVAL = HISTORY + 4
TRUST = RIVAL + 3
GUARD_FEATURES = TRUST + 3
TIMING_FEATURES = GUARD_FEATURES + 8

OLDER_GUARDS_COLUMNS = (
    [*range(HISTORY)],
    [*range(TRUST), FORECAST],
    [*range(FORECAST), *range(ABOUT_UE, TRUST)],
)
"""Of versions 1, 2 and 3. Version 2 ends with a flag that is nearly always 1, as that of the forecast is."""

FORECAST_END_MS = (FORECAST_STEPS - 1) * FORECAST_STEP_MS
LEAST_RISK = 1e-6
"""Keeps the logarithm of a risk finite."""
LARGEST_LEAD = 3
"""In handover costs."""


def load_guard(controls: AhcControls) -> LinkNetwork:
    network = Network(controls.network_file("guard"), GUARD_KIND)
    width = network.shape_of("features")[-1]
    for columns in OLDER_GUARDS_COLUMNS:
        if len(columns) == width:
            return lambda features: network(features=features[:, columns])[0]
    return lambda features: network(features=features)[0]


def load_timing(controls: AhcControls) -> LinkNetwork | None:
    """`ahc-paper` has no timing actor, nor has a folder of networks from an earlier release."""
    path = controls.network_file("timing")
    if not (controls.ppo and controls.state == "plan" and path.exists()):
        return None
    network = Network(path, TIMING_KIND)
    return lambda features: network(features=features)[0]


def about_ues(ranking: Ranking) -> Float64Array:
    """Each UE's features (ues, features): its mode, speed and height."""
    mode = np.eye(len(MODE_NAMES))[ranking.mode]
    return np.column_stack([mode, np.log1p(ranking.speed_m_s) / 2, ranking.height_m.clip(0, 200) / 100])


@kernel
def guard_features(
    links: Reals,
    row: Int64Array,
    link: Int64Array,
    about_ue: Float64Array,
    forecast_db: Float32Array,
    age_ms: int,
    map_error_db: float,
) -> Float32Array:
    """The features of some links, each scaled to about 1. `age_ms` is that of the ranking and its forecast."""
    features = np.zeros((len(row), GUARD_FEATURES), np.float32)
    has_forecast = len(forecast_db) > 0 and age_ms + 3 * REPORT_MS <= FORECAST_END_MS
    for index in range(len(row)):
        this = links[row[index], link[index]]
        features[index, SINR] = this.filtered_db / 4 + 1
        features[index, SINR + 1] = this.raw_db / 4 + 1
        features[index, SINR + 2] = this.earlier_db / 4 + 1
        features[index, SINR + 3] = (this.raw_db - this.filtered_db) / 2

        for column in range(about_ue.shape[1]):
            features[index, ABOUT_UE + column] = about_ue[row[index], column]

        features[index, HISTORY] = this.earliest_db / 4 + 1
        features[index, HISTORY + 1] = this.slow_db / 4 + 1
        features[index, HISTORY + 2] = this.lag_db / 3
        features[index, HISTORY + 3] = this.unrest_db - 1.5

        # One strong interferer makes a link less steady than many weak ones do.
        rival = links[row[index], 1 if link[index] == 0 else 0]
        for other in range(LINKS):
            if other != link[index] and links[row[index], other].raw_db > rival.raw_db:
                rival = links[row[index], other]
        features[index, RIVAL] = rival.raw_db / 4
        features[index, RIVAL + 1] = rival.lag_db / 3
        features[index, RIVAL + 2] = rival.unrest_db - 1.5

        features[index, TRUST] = 2 * this.jitter_db - this.unrest_db
        if has_forecast and this.column != UNRANKED:
            expected_db = forecast_db[row[index], this.column, 0]
            lowest_db = forecast_db[row[index], this.column, 1]
            now_db = _forecast_at(expected_db, age_ms)
            features[index, FORECAST] = 1
            features[index, FORECAST + 1] = now_db / 4 + 2
            features[index, FORECAST + 2] = _forecast_at(expected_db, age_ms + REPORT_MS) - now_db
            features[index, FORECAST + 3] = (_forecast_at(expected_db, age_ms + 3 * REPORT_MS) - now_db) / 2
            features[index, FORECAST + 4] = (now_db - _forecast_at(expected_db, age_ms - 2 * REPORT_MS)) / 2
            features[index, FORECAST + 5] = (_forecast_at(lowest_db, age_ms + REPORT_MS) - now_db) / 2
            features[index, TRUST + 1] = (_forecast_at(expected_db, age_ms + 7 * REPORT_MS) - now_db) / 3
            features[index, TRUST + 2] = (min(map_error_db, 8) - 3.5) / 2
    return features


@kernel
def _forecast_at(series_db: Float32Array, time_ms: int) -> float:
    """Interpolate between the forecast's steps. Its first and last values hold beyond them."""
    steps = min(max(time_ms, 0), FORECAST_END_MS) / FORECAST_STEP_MS
    before = min(int(steps), FORECAST_STEPS - 2)
    level_db: float = series_db[before] + (steps - before) * (series_db[before + 1] - series_db[before])
    return level_db


@kernel
def timing_features(
    of_guard: Float32Array,
    ue: Int64Array,
    risk: Float32Array,
    score: Float64Array,
    worth: Float64Array,
    outage_cost: float,
    age_ms: int,
) -> Float32Array:
    """The guard's features and verdict for some links, and how each compares with the best other link of its UE.

    Links of one UE are next to each other. Scores, worths and the cost are in handover costs. No feature says which
    link serves, so that training can ask what the xApp would have done on any of them.
    """
    features = np.empty((len(ue), TIMING_FEATURES), np.float32)
    for index in range(len(ue)):
        best = index
        best_worth = worth[index] - LARGEST_LEAD
        for other in range(max(index - LINKS, 0), min(index + LINKS, len(ue))):
            safe_worth = worth[other] - outage_cost * risk[other]
            if other != index and ue[other] == ue[index] and safe_worth > best_worth:
                best = other
                best_worth = safe_worth

        for column in range(GUARD_FEATURES):
            features[index, column] = of_guard[index, column]
        features[index, -8] = math.log(risk[index] + LEAST_RISK) / 4 + 2
        features[index, -7] = math.log(risk[best] + LEAST_RISK) / 4 + 2
        features[index, -6] = max(score[index], -LARGEST_LEAD)
        features[index, -5] = max(score[best], -LARGEST_LEAD)
        features[index, -4] = max(worth[index] - best_worth, -LARGEST_LEAD)
        features[index, -3] = math.tanh(worth[index] - score[index])
        features[index, -2] = min(max(math.log1p(outage_cost), 2), 7) - 4.5
        features[index, -1] = min(age_ms, FORECAST_END_MS) / 500 - 1
    return features
