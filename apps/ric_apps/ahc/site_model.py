"""All that the rApp learns of a site from a survey: the classifier, both forests, and constants of the radio."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from ric.sdk import ModelKind, Site, Survey
from ric.sdk.preparation import Arrays
from ric_apps.ahc import trajectory
from ric_apps.ahc.interference import USUAL_LOAD, USUAL_NOISE_DBM, fit_interference
from ric_apps.ahc.levels import filter_lag_ms, unfiltered
from ric_apps.ahc.modes import MODES, ModeClassifier, fit_modes
from ric_apps.ahc.motion import Motion, Tracker
from ric_apps.ahc.radio_map import RadioMap, Voxels, fit_map, voxels
from ric_apps.learning.files import file_stamp
from ric_schemas.columns import Float64Array, Int64Array

SITE_MODEL = ModelKind("ahc-site", version=2, oldest_version=1, optional=True)
"""Version 1 has no interfering load, noise or caution, and its classifier does not see the height."""

SURVEY_RUNS, SURVEY_S, SURVEY_UES, FEWEST_UES = 8, 30, 1000, 20
SURVEY_LINKS = 30_000
"""UEs times cells in a run. A site with more cells is surveyed by fewer UEs, in the same time."""
MAPPING_SHARES = {"pedestrian": 0.1, "cyclist": 1.5, "car": 0.6, "bus": 0.2, "train": 0.2, "drone": 2.2, "uav": 2.2}
"""The mix of modes after the first run. Streets and rails are soon known; open ground and the air take many passes."""


class SiteModel:
    def __init__(self, arrays: Arrays) -> None:
        self.cells: Int64Array = arrays["cells"]
        """Sorted identities. A cell's index is its place here."""
        self.lag_ms = float(arrays["lag_ms"])
        self.interfering_load = float(arrays.get("interfering_load", USUAL_LOAD))
        self.noise_dbm = float(arrays.get("noise_dbm", USUAL_NOISE_DBM))
        self.caution = float(arrays.get("caution", 1))
        self.classifier = ModeClassifier(arrays)
        self.trajectories = trajectory.TrajectoryForest(arrays)
        self.map = RadioMap(arrays)


def load_site(path: Path) -> SiteModel:
    return SiteModel(_read(path, file_stamp(path)))


@lru_cache(maxsize=1)
def _read(path: Path, stamp: object) -> Arrays:
    """Kept, since a worker runs the same site seed after seed."""
    return SITE_MODEL.read(path)


def fit_site(site: Site) -> Arrays:
    cells = np.sort(site.cells.id)
    ues = min(max(SURVEY_LINKS // len(cells), FEWEST_UES), SURVEY_UES)
    # Sparser samples would not show the filter's lag, and denser ones would add only time.
    even = site.variant({"tick_ms": max(site.tick_ms, 100), "o1.sample_ms": 100})
    mapping = even.variant({f"ues.{mode}.share": share for mode, share in MAPPING_SHARES.items()})

    (survey,) = even.survey(1, duration_s=SURVEY_S, ues=ues)
    lag_ms = filter_lag_ms(survey.data.history)
    arrays = {"cells": cells, "lag_ms": np.array(lag_ms), **fit_interference(even), **_fit_movement(survey, site.modes)}
    parts = [_voxels(survey, cells, lag_ms)]
    for run in range(1, SURVEY_RUNS):
        site.progress(run, 2 * SURVEY_RUNS)
        (survey,) = mapping.survey(range(run, run + 1), duration_s=SURVEY_S, ues=ues)
        parts.append(_voxels(survey, cells, lag_ms))
    return arrays | dict(fit_map(parts, lambda done: site.progress(1 + done, 2)))


def motions(survey: Survey) -> list[Motion]:
    tracker = Tracker()
    return [tracker.update(period) for period in survey.periods]


def positions_after(survey: Survey, period: int, times_s: Float64Array) -> Float64Array:
    """Where UEs said they were at times after the end of a period, (ues, times, 3)."""
    history = survey.data.history
    sample = np.interp(
        survey.periods[period].history.sample_ms[-1] + 1000 * times_s, history.sample_ms, range(len(history.sample_ms))
    )
    before, after, part = np.floor(sample).astype(int), np.ceil(sample).astype(int), sample[:, None, None] % 1
    positions_m: Float64Array = (1 - part) * history.position_m[before] + part * history.position_m[after]
    return positions_m.swapaxes(0, 1)


def _fit_movement(survey: Survey, names: Sequence[str]) -> Arrays:
    moves, mode = motions(survey), np.array([MODES.index(name) for name in names])[survey.mode]
    arrays = fit_modes(np.array([motion.window for motion in moves]), mode, np.random.default_rng(0))
    inputs, outputs = [], []
    for period, motion in enumerate(moves[: -int(trajectory.HORIZONS_S[-1])]):
        # Some UEs go without their mode, so that the forest also serves with the classifier turned off.
        known = np.arange(len(mode))[:, None] % 5 > 0
        inputs.append(trajectory.features(motion, np.eye(len(MODES))[mode] * known))
        outputs.append(trajectory.targets(motion, positions_after(survey, period, trajectory.HORIZONS_S)))
    return {**arrays, **trajectory.fit_trajectories(np.concatenate(inputs), np.concatenate(outputs))}


def _voxels(survey: Survey, cells: Int64Array, lag_ms: float) -> Voxels:
    history = survey.data.history
    level_db = np.dstack(unfiltered(history, cells, lag_ms))
    return voxels(history.position_m.reshape(-1, 3), level_db.reshape(-1, len(cells) + 1))
