"""What the network sees of a UAV that is on its plan: for each candidate cell, what is measured and what lies ahead."""

import numpy as np

from ric.sdk import NO_CELL, UeMeasurements
from ric.sdk.observation import Observation, Observer
from ric_apps.uav_ddqn.lookahead import OUTAGE_DB, STEP_MS, outage_chance
from ric_apps.uav_ddqn.watch import Watch
from ric_schemas.columns import Float32Array

CANDIDATES = 9
FEATURES = 20
OWED, OUTAGE_WEIGHT, RISK, SINR = 0, 1, 7, 8
"""Where some of the features are."""
JOINABLE_DB = -10.0
"""A handover to a cell that is measured below this would fail, so that action is masked."""
_STEPS = np.array([-2, 1, 2, 3, 6, 12, 25])
"""From now. The first is what a measurement shows, since the layer-3 filter lags."""


class FlightObserver(Observer):
    """It leaves out the UEs that `watch` has no outlook for. Action 0 stays; action n moves to the nth neighbour."""

    shape = (CANDIDATES, FEATURES)
    actions = CANDIDATES
    neighbours = CANDIDATES - 1
    report_ms = STEP_MS
    bounds = (-3.0, 3.0)

    def __init__(self, watch: Watch) -> None:
        self.watch = watch

    def observe(self, report: UeMeasurements) -> Observation:
        watch, known_cells = self.watch, self.watch.map.cell_id
        rows, watched = watch.rows_of(report.ue_id, report.time_ms)
        if not watched.all():
            report, rows = report.rows(watched), rows[watched]
        cell_id = np.concatenate([report.serving_cell[:, None], report.neighbour_cell], axis=1)
        cells = np.minimum(known_cells.searchsorted(cell_id), len(known_cells) - 1)
        sir_db, spread_db, owed = watch.ahead(rows, cells, report.time_ms, _STEPS)

        sinr_db = measured_sinr_db(report, watch.load_db)
        change_db = sinr_db - watch.last_sinr_db[rows[:, None], cells]
        watch.last_sinr_db[rows] = np.nan
        watch.last_sinr_db[rows[:, None], cells] = sinr_db
        samples_db = sir_db[0, :, 0] - report.serving_sinr_db
        watch.note_load(samples_db[~np.isnan(samples_db)])

        expected_db = sir_db - watch.load_db
        surprise_db = sinr_db - expected_db[0]
        weight = watch.outage_weight[rows, None]
        risk = outage_chance(expected_db[1:4] + 0.7 * surprise_db, spread_db[1:4]) * (weight * STEP_MS / 1000)

        features = np.empty((FEATURES, *cells.shape), np.float32)
        features[OWED], features[OUTAGE_WEIGHT] = owed[1], np.log10(weight) - 1.5
        features[2:5] = owed[3:6]
        features[5:8] = np.sqrt(risk)
        features[SINR] = _scaled(sinr_db)
        features[9:13] = _scaled(expected_db[[1, 3, 4, 6]])
        features[13], features[14] = surprise_db / 2, np.where(np.isnan(change_db), 0, change_db)
        features[15:18] = spread_db[[1, 3, 5]] / 2 - 1
        features[18], features[19] = watch.missed_m[rows, None] / 4, np.arange(CANDIDATES) == 0
        # `fmax` also replaces the NaN of a neighbour that is not heard.
        np.minimum(np.fmax(features, self.bounds[0], out=features), self.bounds[1], out=features)

        valid = (sinr_db >= JOINABLE_DB) & (known_cells[cells] == cell_id)
        valid[:, 0] = True
        return Observation(report.ue_id, features.transpose(1, 2, 0), np.where(valid, cell_id, NO_CELL))


def _scaled(sinr_db: Float32Array) -> Float32Array:
    return (sinr_db - OUTAGE_DB) / 4 - 1


def unscaled_db(feature: Float32Array) -> Float32Array:
    return 4 * (feature + 1) + OUTAGE_DB


def measured_sinr_db(report: UeMeasurements, load_db: float) -> Float32Array:
    """(ues, 1 + neighbours) what each cell would give as the serving one. A report without SINR has it estimated."""
    load = 10 ** (load_db / 10)
    rsrp_dbm = np.concatenate([report.serving_rsrp_dbm[:, None], report.neighbour_rsrp_dbm], axis=1)
    power_mw = 10 ** (rsrp_dbm / 10)
    unwanted_mw = 10 ** ((report.serving_rsrp_dbm - report.serving_sinr_db) / 10)
    if np.isnan(unwanted_mw).any():
        unwanted_mw = load * np.nansum(power_mw[:, 1:], axis=1) + 1e-13
    # The serving cell becomes an interferer, and the neighbour stops being one.
    rest_mw = np.maximum(unwanted_mw[:, None] - load * power_mw, 0) + load * power_mw[:, :1]
    rest_mw[:, 0] = unwanted_mw
    sinr_db: Float32Array = rsrp_dbm - 10 * np.log10(rest_mw)
    return sinr_db
