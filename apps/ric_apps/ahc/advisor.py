"""The rApp's logic: from a period of O1 data to modes, forecasts, the ranker's state and a ranking."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ric_apps.ahc import planner
from ric_apps.ahc.controls import AhcControls
from ric_apps.ahc.levels import LOWEST_SHARE_DB, Levels, places, unfiltered
from ric_apps.ahc.modes import MODES
from ric_apps.ahc.monitor import Monitor
from ric_apps.ahc.motion import Motion, Tracker
from ric_apps.ahc.ranking import CANDIDATES, MAX_UES, MAX_WEIGHT, SLOTS, UNKNOWN_MODE, Preferences, Ranking
from ric_apps.ahc.site_model import SiteModel
from ric_apps.ahc.utility import Reals, decibels, gain_mbps, linear, rate_mbps, sinr
from ric_schemas.columns import Float32Array, Float64Array, Int64Array
from ric_schemas.errors import InputError
from ric_schemas.identifiers import NO_CELL
from ric_schemas.o1 import O1Data

Ranker = Callable[[Float32Array], Float32Array]
"""From the state (ues, candidates, features) to scores (ues, candidates), in handover costs."""

FEATURES = {"plan": 36, "paper": 13}
NEXT_STEP_S = np.array([0.1])
RESIDUAL_FADES_M = 45
"""The distance over which the map's error at one place stops saying much about the next."""
LOAD_FADES_S = 8
FAST_M_S = 12
"""At this speed the filter's lag matters more than the noise that undoing it brings back."""
_LOAD_KEPT = np.exp(-planner.TIMES_S / LOAD_FADES_S, dtype=np.float32)


class _Ues(NamedTuple):
    """The UEs that can be ranked, at the end of a period."""

    motion: Motion
    mode: Float64Array
    """(ues, modes) one-hot, or all 0."""
    serving: Int64Array
    levels: Levels
    priority: Float64Array


class _Outlook(NamedTuple):
    candidate: Int64Array
    state: Float32Array
    value: Reals
    forecast_db: Float32Array | None


class Advisor:
    def __init__(self, site: SiteModel, controls: AhcControls, ranker: Ranker | None) -> None:
        self.monitor = Monitor(site, controls.refresh)
        self.state: Float32Array = np.empty((0, CANDIDATES, FEATURES[controls.state]), np.float32)
        """What the ranker saw for the last ranking."""
        self._site, self._controls, self._ranker = site, controls, ranker
        self._tracker = Tracker()
        self._estimate = np.empty((0, len(MODES)))
        self._noise_dbm = controls.noise_dbm or site.noise_dbm
        caution = site.caution if controls.caution is None else controls.caution
        self._preferences = Preferences(
            throughput_weight=float(controls.throughput_weight),
            handover_weight=float(controls.handover_weight),
            ping_pong_weight=float(min(round(caution * controls.ping_pong_weight, 1), MAX_WEIGHT)),
            outage_weight=float(min(round(caution * controls.outage_weight, 1), MAX_WEIGHT)),
            others_weight=float(controls.others_weight),
            interfering_load=controls.interfering_load or site.interfering_load,
            filter_lag_ms=round(site.lag_ms, 1),
        )

    def rank(self, data: O1Data) -> Ranking | None:
        """UEs without a position or a known serving cell are left out."""
        site, controls, history = self._site, self._controls, data.history
        if strangers := set(data.cells.id.tolist()).difference(site.cells.tolist()):
            raise InputError(f"{controls.model}: the model is of another network, which has no cell {min(strangers)}")
        motion = self._tracker.update(data)
        mode = self._classify(motion)
        strength = np.minimum(motion.recent[:, 0] / FAST_M_S, 1)
        levels = unfiltered(history, site.cells, site.lag_ms, last=1, strength=strength)
        self.monitor.review(data, levels)

        serving = places(site.cells, history.serving_cell[-1])
        usable = np.isfinite(motion.position_m.sum(axis=1) + levels.total_dbm[-1]) & (serving < len(site.cells))
        rows = np.flatnonzero(usable)[np.argsort(data.ue_id[usable])][:MAX_UES]
        if not len(rows):
            return None
        ues = _Ues(
            Motion(*(each[rows] for each in motion)),
            np.eye(len(MODES) + 1, len(MODES))[mode[rows]],
            serving[rows],
            Levels(*(each[-1, rows] for each in levels)),
            np.array([controls.priorities.get(ue, 1.0) for ue in data.ue_id[rows].tolist()]),
        )
        candidate, self.state, score, forecast_db = (
            self._plan(ues) if controls.state == "plan" else self._next(ues, data)
        )
        if self._ranker:
            score = score + controls.score_unit * self._ranker(self.state)

        cell = site.cells[candidate]
        cell[:, len(site.cells) :] = NO_CELL
        return Ranking(
            issued_ms=data.end_ms,
            expires_ms=data.end_ms + controls.validity_ms,
            preferences=self._preferences,
            ue_id=data.ue_id[rows],
            mode=mode[rows],
            priority=ues.priority,
            speed_m_s=np.linalg.norm(ues.motion.velocity_m_s, axis=1),
            height_m=ues.motion.position_m[:, 2],
            cell=cell,
            score=score.astype(np.float32),
            forecast_db=forecast_db,
        )

    def _classify(self, motion: Motion) -> Int64Array:
        if not self._controls.classifier:
            return np.full(len(motion.window), UNKNOWN_MODE)
        previous = np.zeros((len(motion.window), len(MODES))) if self._tracker.restarted else self._estimate
        self._estimate = self._site.classifier.estimate(motion.window, previous)
        mode: Int64Array = self._estimate.argmax(axis=1)
        return mode

    @property
    def _forecasting(self) -> bool:
        return self._controls.forecasts and self.monitor.map_is_usable

    def _next(self, ues: _Ues, data: O1Data) -> _Outlook:
        """The paper's state: the mode, and the position and RSRP one step ahead."""
        site, position_m, (share_db, total_dbm) = self._site, ues.motion.position_m, ues.levels
        if self._forecasting:
            position_m = site.trajectories.predict(ues.motion, ues.mode, NEXT_STEP_S)[:, 0]
            share_db, total_dbm = site.map.nearest(position_m)
        candidate = _best(share_db, ues.serving)
        share_db = _of(share_db, candidate)
        cell_m = data.cells.position_m[np.argsort(data.cells.id)].take(candidate, axis=0, mode="clip")
        offset_km = np.nan_to_num(position_m[:, None, :2] - cell_m[..., :2]) / 1000
        per_cell = [
            *(offset_km, np.linalg.norm(offset_km, axis=2), (share_db + total_dbm[:, None] + 85) / 20),
            *(share_db / 5 + 2, (share_db - share_db.max(axis=1, keepdims=True)) / 5),
        ]
        return _Outlook(candidate, _state(per_cell, [ues.mode]), np.zeros(candidate.shape), None)

    def _plan(self, ues: _Ues) -> _Outlook:
        controls, motion = self._controls, ues.motion
        candidate, share_db, dip_db, forecast_db = self._forecast(ues)
        noise_share = linear(self._noise_dbm - ues.levels.total_dbm)[:, None, None]
        expected = sinr(linear(share_db), self._preferences.interfering_load, noise_share)
        sinr_db = decibels(expected)
        limit_db = planner.untenable_db(motion.recent[:, 0], motion.position_m[:, 2]).astype(np.float32)
        leaving = planner.chance_of_leaving(sinr_db - limit_db[:, None, None])

        serves, rate = candidate == ues.serving[:, None], rate_mbps(expected)
        own_rate, cells = rate[:, 0, 0] * ues.priority, len(self._site.cells)
        others = np.bincount(ues.serving, minlength=cells)[candidate] - serves
        others_rate = np.bincount(ues.serving, own_rate, cells)[candidate] - serves * own_rate[:, None]
        typical = max(len(own_rate) / cells - 1, 0)
        rate *= ues.priority[:, None, None].astype(np.float32)
        sharing = np.array([others, others_rate], np.float32)[..., None]
        gain_now = gain_mbps(rate, sharing[0], sharing[1], controls.others_weight)
        sharing = np.array([typical, typical * own_rate.mean()], np.float32)
        gain_later = gain_mbps(rate, sharing[0], sharing[1], controls.others_weight)
        reward = controls.throughput_weight * (gain_later + _LOAD_KEPT * (gain_now - gain_later))
        value = planner.plan(reward, leaving, controls.handover_weight)

        cost, (lowest, lasting) = controls.score_unit, planner.summary(sinr_db, dip_db, leaving)
        per_cell = [value / cost, serves, np.log1p(others), others == 0, lowest]
        per_cell += [np.tanh(2 / cost * reward[..., planner.SPANS[::2]]), lasting[..., 2::2]]
        per_ue = [ues.mode, np.log1p(motion.recent[:, 0]) / 2, np.tanh(motion.recent[:, 1])]
        per_ue += [motion.position_m[:, 2].clip(0, 200) / 100, np.full(len(value), self._forecasting)]
        return _Outlook(candidate, _state(per_cell, per_ue), value, forecast_db)

    def _forecast(self, ues: _Ues) -> tuple[Int64Array, Float32Array, Float32Array, Float32Array | None]:
        """Candidates, their shares and the dips nearby (ues, candidates, times), and the map's word for the xApp."""
        site, live_db = self._site, ues.levels.share_db
        if not self._forecasting:
            candidate = _best(live_db, ues.serving)
            held_db = _of(live_db, candidate)[..., None].repeat(len(planner.TIMES_S), axis=2)
            return candidate, held_db, np.zeros_like(held_db), None

        path_m = site.trajectories.predict(ues.motion, ues.mode, planner.TIMES_S)
        ahead_db = site.map.nearest(path_m.swapaxes(0, 1)[planner.SPANS[1:-1]]).share_db
        merit_db = np.maximum(live_db, ahead_db[0]) + ahead_db.mean(axis=0) + ahead_db.max(axis=0)
        candidate = _best(merit_db, ues.serving)
        mapped_db, floor_db = site.map.along(path_m, candidate)
        residual_db = _of(live_db, candidate) - mapped_db[..., 0]
        moved_m = path_m - path_m[:, :1]
        kept = np.exp(np.sqrt(np.einsum("uta,uta->ut", moved_m, moved_m)) / -RESIDUAL_FADES_M, dtype=np.float32)
        correction_db = residual_db[..., None] * kept[:, None]
        share_db = np.clip(mapped_db + correction_db, LOWEST_SHARE_DB, 0)
        near_db = np.stack([mapped_db[..., :SLOTS], floor_db[..., :SLOTS]], axis=2)
        return candidate, share_db, floor_db - mapped_db, near_db


def _best(merit: Reals, serving: Int64Array) -> Int64Array:
    """The serving cell and then the best others. A site with too few cells repeats the last."""
    merit = merit.copy()
    merit[np.arange(len(merit)), serving] = np.inf
    return np.argsort(-merit, axis=1, kind="stable").take(np.arange(CANDIDATES), axis=1, mode="clip")


def _of(by_cell: Reals, candidate: Int64Array) -> Reals:
    chosen: Reals = by_cell[np.arange(len(candidate))[:, None], candidate]
    return chosen


def _state(per_cell: list[Reals], per_ue: list[Reals]) -> Float32Array:
    shared = np.column_stack(per_ue)[:, None].repeat(CANDIDATES, axis=1)
    return np.concatenate([*map(np.atleast_3d, per_cell), shared], axis=2, dtype=np.float32)
