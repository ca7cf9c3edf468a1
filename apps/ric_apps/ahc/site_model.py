"""The offline stage (section IV-A): fits the classifier and both forests to a survey, and tunes the app to the site."""

import math
import tempfile
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np

from ric.sdk import ModelKind, Site, Survey
from ric.sdk.preparation import Arrays
from ric_apps import tuning
from ric_apps.ahc import trajectory_prediction
from ric_apps.ahc.measurements import carriers_of, filter_lag_ms, fit_interference, levels_of
from ric_apps.ahc.mode_classification import MODES, Kinematics, ModeClassifier, Tracker, fit_classifier
from ric_apps.ahc.rsrp_prediction import RadioMap, Voxels, fit_map, voxels
from ric_apps.ahc.trajectory_prediction import HORIZONS_S, TrajectoryForest
from ric_apps.learning.files import file_stamp
from ric_schemas.columns import Float64Array, Int64Array
from ric_schemas.objective import Limit

SITE_MODEL = ModelKind("ahc-site", version=3, oldest_version=1, optional=True)
"""Version 2 added the load, the noise and the caution. Version 3 added the carriers and the weight of throughput."""

SURVEY_RUNS = 7
SURVEY_S = 30
MOVEMENT_SURVEY_S = 45
"""The first run is longer, since each of its samples needs the UE's position at the last horizon."""
SURVEY_UES = 1000
FEWEST_UES = 20
SURVEY_LINKS = 30_000
"""UEs times cells in a run. A site with more cells is surveyed by fewer UEs, in the same time."""
MAPPING_SHARES = {"pedestrian": 0.1, "cyclist": 1.5, "car": 0.6, "bus": 0.2, "train": 0.2, "drone": 2.2, "uav": 2.2}
"""The mix of modes after the first run. Streets and rails are soon known; open ground and the air take many passes."""
WITHOUT_MODE_EVERY = 5
"""One UE in so many is learned from without its mode, so that the forest also serves with the classifier off."""

TRIAL_UES = 900
"""A trial has as many training runs as it takes to see so many UEs."""
THROUGHPUT_WEIGHTS = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)
USUAL_THROUGHPUT_WEIGHT = 0.2
FLOOR_MARGIN = 1.002
"""Tuning aims above the floor by about the error of a trial's mean."""
CAUTIONS = (1, 3, 10)


class SiteModel:
    def __init__(self, arrays: Arrays) -> None:
        self.cells: Int64Array = arrays["cells"]
        """Sorted identities. A cell's index is its place here."""
        self.carrier: Int64Array = arrays.get("carrier", np.zeros_like(self.cells))
        self.lag_ms = float(arrays["lag_ms"])
        self.interfering_load = float(arrays.get("interfering_load", 0.5))
        self.noise_dbm = float(arrays.get("noise_dbm", -123.2))
        self.throughput_weight = float(arrays.get("throughput_weight", USUAL_THROUGHPUT_WEIGHT))
        self.caution = float(arrays.get("caution", 1))
        self.classifier = ModeClassifier(arrays)
        self.trajectories = TrajectoryForest(arrays)
        self.map = RadioMap(arrays)


def load_site(path: Path) -> SiteModel:
    return SiteModel(_read(path, file_stamp(path)))


@lru_cache(maxsize=1)
def _read(path: Path, stamp: object) -> Arrays:
    """Kept, since a worker runs the same site seed after seed."""
    return SITE_MODEL.read(path)


def fit_site(site: Site) -> Arrays:
    """Everything in the model but the weights that `tune` adds."""
    cells = np.sort(site.cells.id)
    carrier = carriers_of(site.cells)
    ues = min(max(SURVEY_LINKS // len(cells), FEWEST_UES), SURVEY_UES)
    # Sparser samples would not show the filter's lag, and denser ones would add only time.
    site = site.variant({"tick_ms": max(site.tick_ms, 100), "o1.sample_ms": 100})
    (first_run,) = site.survey(1, duration_s=MOVEMENT_SURVEY_S, ues=ues)
    lag_ms = filter_lag_ms(first_run.data.history)

    def voxels_of(survey: Survey) -> Voxels:
        history = survey.data.history
        level_db = np.dstack(levels_of(history, cells, carrier, lag_ms))
        return voxels(history.position_m.reshape(-1, 3), level_db.reshape(-1, level_db.shape[2]))

    runs = [voxels_of(first_run)]
    mapping = site.variant({f"ues.{mode}.share": share for mode, share in MAPPING_SHARES.items()})
    for run in range(1, SURVEY_RUNS):
        site.progress(run, 2 * SURVEY_RUNS)
        runs += map(voxels_of, mapping.survey(range(run, run + 1), duration_s=SURVEY_S, ues=ues))
    radio_map = fit_map(runs, len(cells), lambda done: site.progress(1 + done, 2))

    interfering_load, noise_dbm = fit_interference(site)
    return {
        "cells": cells,
        "carrier": carrier,
        "lag_ms": np.array(lag_ms),
        "interfering_load": np.array(interfering_load),
        "noise_dbm": np.array(noise_dbm),
        **_fit_movement(first_run, site.modes),
        **radio_map,
    }


def kinematics_of(survey: Survey) -> list[Kinematics]:
    tracker = Tracker()
    return [tracker.update(period) for period in survey.periods]


def positions_after(survey: Survey, period: int, times_s: Float64Array) -> Float64Array:
    """Where UEs said they were at times after the end of a period, (ues, times, 3)."""
    history = survey.data.history
    times_ms = survey.periods[period].history.sample_ms[-1] + 1000 * times_s
    sample = np.interp(times_ms, history.sample_ms, range(len(history.sample_ms)))
    before_m = history.position_m[np.floor(sample).astype(int)]
    after_m = history.position_m[np.ceil(sample).astype(int)]
    positions_m: Float64Array = before_m + sample[:, None, None] % 1 * (after_m - before_m)
    return positions_m.swapaxes(0, 1)


def _fit_movement(survey: Survey, mode_names: Sequence[str]) -> Arrays:
    by_period = kinematics_of(survey)
    mode = np.array([MODES.index(name) for name in mode_names])[survey.mode]
    classifier = fit_classifier(np.array([kinematics.descriptors for kinematics in by_period]), mode)

    one_hot = np.eye(len(MODES))[mode]
    one_hot[::WITHOUT_MODE_EVERY] = 0
    inputs = []
    outputs = []
    for period, kinematics in enumerate(by_period[: -int(HORIZONS_S[-1])]):
        inputs.append(trajectory_prediction.features(kinematics, one_hot))
        outputs.append(trajectory_prediction.targets(kinematics, positions_after(survey, period, HORIZONS_S)))
    return {**classifier, **trajectory_prediction.fit_forest(np.concatenate(inputs), np.concatenate(outputs))}


def tune(site: Site, model: Arrays) -> Arrays:
    """Tune `ahc` as the rules are tuned: to the scenario's limits, and to its floor on mean throughput.

    The caution is the least that keeps the limits, and the weight of throughput the least that keeps the floor. Trials
    have the shipped networks, and the other controls at their defaults.
    """
    runs = math.ceil(TRIAL_UES / max(site.ue_count, tuning.FEWEST_UES))
    floor_mbps = FLOOR_MARGIN * tuning.throughput_floor_mbps(site, runs)
    limits = [Limit.parse(text) for text in site.objective.limits]

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "untuned.npz")
        with path.open("wb") as file:
            SITE_MODEL.write(file, model)

        @cache
        def trial(throughput_weight: float, caution: float) -> tuning.Means:
            setting = {"model": str(path), "throughput_weight": throughput_weight, "caution": caution}
            return tuning.means_of(site.evaluate([setting], runs, app="ahc")[0])

        for caution in CAUTIONS:
            means = trial(USUAL_THROUGHPUT_WEIGHT, caution)
            if not any(limit.is_broken(means.get) for limit in limits):
                break
        weight = least_weight(lambda weight: trial(weight, caution).get("throughput_mbps", 0), floor_mbps)
    return {"throughput_weight": np.round(weight, 2), "caution": np.array(caution)}


def least_weight(throughput_mbps: Callable[[float], float], floor_mbps: float) -> float:
    """Step from the usual weight of throughput until the floor is crossed, and interpolate the last step."""
    usual = THROUGHPUT_WEIGHTS.index(USUAL_THROUGHPUT_WEIGHT)
    is_above = throughput_mbps(USUAL_THROUGHPUT_WEIGHT) >= floor_mbps
    steps = THROUGHPUT_WEIGHTS[usual::-1] if is_above else THROUGHPUT_WEIGHTS[usual:]
    for before, weight in pairwise(steps):
        if (throughput_mbps(weight) >= floor_mbps) != is_above:
            share = (floor_mbps - throughput_mbps(before)) / (throughput_mbps(weight) - throughput_mbps(before))
            return before + share * (weight - before)
    return steps[-1]
