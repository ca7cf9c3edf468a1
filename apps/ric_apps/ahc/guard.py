"""What the outage guard sees of a link: its live SINR and recent past, the map's forecast, and the UE."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ric_apps.ahc.links import LINKS, REPORT_MS, USELESS_DB
from ric_apps.ahc.ranking import CANDIDATES, MODE_NAMES, SLOT_MS, SLOTS, Ranking
from ric_apps.ahc.utility import Reals
from ric_schemas.columns import Float32Array, Float64Array, Int64Array
from ric_schemas.kernels import kernel

Guard = Callable[[Float32Array], Float32Array]
"""From the features (links, features) to the harm expected from one more report on each link, from 0 to 1."""

# Where each group of features starts. A guard of version 1 takes those before `_HISTORY`, so new ones go at the end.
_FORECAST, _UE = 4, 10
_HISTORY = _UE + len(MODE_NAMES) + 2
SERVES = _HISTORY + 7
GUARD_FEATURES = SERVES + 1


def about_ues(ranking: Ranking) -> Float64Array:
    speed, height = np.log1p(ranking.speed_m_s) / 2, ranking.height_m.clip(0, 200) / 100
    return np.column_stack([np.eye(len(MODE_NAMES))[ranking.mode], speed, height])


@kernel
def guard_features(
    all_links: Reals,
    rows: Int64Array,
    asked: Int64Array,
    rank: Int64Array,
    forecast_db: Float32Array,
    age_ms: int,
    about_ue: Float64Array,
) -> Float32Array:
    """A row for each link in `asked`, which indexes the flattened (rows, links).

    Those of the forecast are 0 past its end, and for a cell that has none.
    """
    features = np.zeros((len(asked), GUARD_FEATURES), np.float32)
    forecast = len(forecast_db) > 0 and age_ms + 3 * REPORT_MS <= (SLOTS - 1) * SLOT_MS
    for number in range(len(asked)):
        index, link = asked[number] // LINKS, asked[number] % LINKS
        row, out = rows[index], features[number]
        this = all_links[row, link]
        out[0], out[1], out[2] = this.filtered_db / 4 + 1, this.raw_db / 4 + 1, this.earlier_db / 4 + 1
        out[3] = (this.raw_db - this.filtered_db) / 2

        if forecast and rank[index, link] < CANDIDATES:
            expected, floor = forecast_db[row, rank[index, link], 0], forecast_db[row, rank[index, link], 1]
            now = _at(expected, age_ms)
            out[_FORECAST], out[_FORECAST + 1] = 1, now / 4 + 2
            out[_FORECAST + 2] = _at(expected, age_ms + REPORT_MS) - now
            out[_FORECAST + 3] = (_at(expected, age_ms + 3 * REPORT_MS) - now) / 2
            out[_FORECAST + 4] = (now - _at(expected, age_ms - 2 * REPORT_MS)) / 2
            out[_FORECAST + 5] = (_at(floor, age_ms + REPORT_MS) - now) / 2
        for column in range(about_ue.shape[1]):
            out[_UE + column] = about_ue[row, column]

        # One strong interferer makes a link less steady than many weak ones do.
        rival, rival_db = this, np.float32(USELESS_DB - 1)
        for other in range(LINKS):
            if other != link and all_links[row, other].raw_db > rival_db:
                rival, rival_db = all_links[row, other], all_links[row, other].raw_db
        out[_HISTORY], out[_HISTORY + 1] = this.earliest_db / 4 + 1, this.slow_db / 4 + 1
        out[_HISTORY + 2], out[_HISTORY + 3] = this.step_db / 3, this.unrest_db - 1.5
        out[_HISTORY + 4], out[_HISTORY + 5], out[_HISTORY + 6] = rival_db / 4, rival.step_db / 3, rival.unrest_db - 1.5
        out[SERVES] = link == 0
    return features


@kernel
def _at(series: Float32Array, time_ms: int) -> Any:
    slot, past_ms = max(time_ms, 0) // SLOT_MS, max(time_ms, 0) % SLOT_MS
    return series[slot] + (series[min(slot + 1, SLOTS - 1)] - series[slot]) * past_ms / SLOT_MS
