"""The rApp (section IV-A): each second it classifies, forecasts and ranks, and learns from the RAN's feedback."""

import math

import numpy as np

from ric.sdk import NO_CELL, O1Data, RApp
from ric_apps.ahc.cell_ranker import Actor, Conditions, Outlook, Ues, load_actor, paper_outlook, planned_outlook
from ric_apps.ahc.controls import AhcControls
from ric_apps.ahc.measurements import Levels, levels_of, places
from ric_apps.ahc.mode_classification import MODES, Kinematics, Tracker
from ric_apps.ahc.ranking import (
    MAX_PRIORITY,
    MAX_UES,
    MAX_WEIGHT,
    POLICY_ID,
    POLICY_TYPE,
    SCHEMA,
    UNKNOWN_MODE,
    Preferences,
    Ranking,
)
from ric_apps.ahc.site_model import SiteModel, load_site
from ric_apps.ahc.utility import USUAL_BANDWIDTH_MHZ, linear, rate_mbps, sinr
from ric_schemas.columns import Float64Array, Int64Array
from ric_schemas.errors import InputError

FAST_M_S = 12
"""At this speed the filter's lag matters more than the noise that undoing it brings back."""
EVERY_SAMPLE = 3
"""Of a period's samples, one in so many is used."""
RELEVANT_SHARE_DB = -11
"""Only cells with this share of the power, measured or mapped, count towards the map's error."""
ERROR_SMOOTHING = 0.3
WRONG_MAP_DB = 5.0
"""A map that fits its site is off by 2 to 2.5 dB, measurement noise included."""
CAUTION_BY_MAP_ERROR_DB = ((2.3, 2.8, 4.5), (1, 4, 8))
"""A factor on the cost of outage. With a poor map, more dips come unforeseen."""
THROUGHPUT_SMOOTHING = 0.12
FAIRNESS_POWER = 3
"""The alpha of alpha-fairness: a Mbit is worth eight times as much to a UE that has had half the throughput."""
LEAST_OF_MEAN = 0.25
"""A UE with less than this share of the mean throughput counts no more than one with that share."""
FEEDBACK = ("handovers", "ping_pongs", "handover_failures", "reestablishments", "outage_ms", "volume_mbit")


class CellRanker(RApp):
    """Classifies, forecasts and ranks. Without a site model it stays silent."""

    controls: AhcControls

    async def on_start(self) -> None:
        controls = self.controls
        self.pipeline: RankingPipeline | None = None
        self._warned: set[str] = set()
        if controls.model:
            actor = load_actor(controls) if controls.ppo else None
            self.pipeline = RankingPipeline(load_site(controls.model), controls, actor)
        await self.a1.put_type(POLICY_TYPE, SCHEMA, description="Each UE's mobility mode and its ranked cells")

    async def on_period(self, data: O1Data) -> None:
        if self.pipeline is None:
            return
        ranking = self.pipeline.rank(data)
        if self.pipeline.map_error_db > WRONG_MAP_DB:
            self._warn_once("the radio map does not match the measurements, so it is trusted less; fit the model again")
        if len(data.ue_id) > MAX_UES:
            self._warn_once(f"only {MAX_UES:,} UEs are ranked; the fallback moves the others")
        if ranking:
            body = ranking.to_policy()
            body["monitoring"] |= self.pipeline.monitoring()
            await self.a1.put_policy(POLICY_TYPE, POLICY_ID, body)

    def _warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self.logger.warning(text)


class RankingPipeline:
    """From a period of O1 data to a ranking. It is the rApp without its interfaces, so training runs it too."""

    def __init__(self, site: SiteModel, controls: AhcControls, actor: Actor | None) -> None:
        self.outlook: Outlook | None = None
        """What the actor saw for the last ranking."""
        self.map_error_db = 0.0
        """The smoothed root mean square of the map's error where UEs are."""
        self._site = site
        self._controls = controls
        self._actor = actor
        self._tracker = Tracker()
        self._mode_estimate = np.empty((0, len(MODES)))
        self._recent_mbps = np.empty(0)
        self._feedback_totals = np.zeros(len(FEEDBACK))
        self._samples_written = 0

    def rank(self, data: O1Data) -> Ranking | None:
        """UEs without a position or a known serving cell are left out."""
        site = self._site
        controls = self._controls
        if strangers := set(data.cells.id.tolist()).difference(site.cells.tolist()):
            raise InputError(f"{controls.model}: the model is of another network, which has no cell {min(strangers)}")
        self._feedback_totals += np.nansum([getattr(data.feedback, name) for name in FEEDBACK], axis=1)

        kinematics = self._tracker.update(data)
        if self._tracker.restarted:
            self._recent_mbps = np.full(len(data.ue_id), np.nan)
        mode = self._classify(kinematics)
        lag_undone = np.minimum(kinematics.speed_m_s / FAST_M_S, 1)
        levels = levels_of(data.history, site.cells, site.carrier, site.lag_ms, lag_undone, EVERY_SAMPLE)
        serving = places(site.cells, data.history.serving_cell[-1])
        is_known = np.isfinite(kinematics.position_m.sum(axis=1) + levels.total_dbm[-1].sum(axis=1))
        rows = np.flatnonzero(is_known & (serving < len(site.cells)))
        rows = rows[np.argsort(data.ue_id[rows])][:MAX_UES]
        if not len(rows):
            return None

        ues = Ues(
            kinematics=kinematics.rows(rows),
            mode=np.eye(len(MODES) + 1, len(MODES))[mode[rows]],
            serving=serving[rows],
            levels=Levels(levels.share_db[-1, rows], levels.total_dbm[-1, rows]),
            rise_db=levels.share_db[-1, rows] - levels.share_db[0, rows],
            priority=np.array([controls.priorities.get(ue, 1.0) for ue in data.ue_id[rows].tolist()]),
        )
        self._measure_map_error(ues)
        preferences = _preferences(site, controls, self.map_error_db)
        conditions = self._conditions(data, preferences)
        if controls.fairness_weight and preferences.throughput_weight:
            extra = controls.fairness_weight / preferences.throughput_weight * self._need(ues, rows, conditions)
            ues = ues._replace(priority=np.minimum(ues.priority * (1 + extra), MAX_PRIORITY))
        look_ahead = planned_outlook if controls.state == "plan" else paper_outlook
        self.outlook = outlook = look_ahead(site, ues, conditions)
        score = outlook.value + conditions.weights.unit * self._actor(outlook.state) if self._actor else outlook.value
        if controls.refresh:
            self._mend_map(data, levels)

        cell = site.cells[outlook.candidate]
        cell[:, len(site.cells) :] = NO_CELL
        return Ranking(
            issued_ms=data.end_ms,
            expires_ms=data.end_ms + controls.validity_ms,
            preferences=preferences,
            ue_id=data.ue_id[rows],
            mode=mode[rows],
            priority=ues.priority,
            speed_m_s=np.linalg.norm(ues.kinematics.velocity_m_s, axis=1),
            height_m=ues.kinematics.position_m[:, 2],
            cell=cell,
            score=score.astype(np.float32),
            forecast_db=outlook.forecast_db,
            map_error_db=self.map_error_db,
        )

    def monitoring(self) -> dict[str, float]:
        """The RAN's feedback since the rApp started, and how much it has mended the map."""
        figures = dict(zip(FEEDBACK, self._feedback_totals.tolist(), strict=True))
        figures["samples_written_to_map"] = self._samples_written
        return {name: round(value, 2) for name, value in figures.items()}

    def _classify(self, kinematics: Kinematics) -> Int64Array:
        ues = len(kinematics.descriptors)
        if not self._controls.classifier:
            return np.full(ues, UNKNOWN_MODE)
        previous = np.zeros((ues, len(MODES))) if self._tracker.restarted else self._mode_estimate
        self._mode_estimate = self._site.classifier.estimate(kinematics.descriptors, previous)
        mode: Int64Array = self._mode_estimate.argmax(axis=1)
        return mode

    def _conditions(self, data: O1Data, preferences: Preferences) -> Conditions:
        cells = self._site.cells
        told = places(cells, data.cells.id)
        position_m = np.full((len(cells), 3), np.nan)
        position_m[told] = data.cells.position_m
        bandwidth_mhz = np.full(len(cells), USUAL_BANDWIDTH_MHZ, np.float32)
        if data.cells.bandwidth_mhz is not None:
            bandwidth_mhz[told] = data.cells.bandwidth_mhz
        return Conditions(
            weights=preferences.weights(),
            interfering_load=preferences.interfering_load,
            noise_dbm=self._controls.noise_dbm or self._site.noise_dbm,
            cell_position_m=position_m,
            bandwidth_mhz=bandwidth_mhz,
            forecasts=self._controls.forecasts,
            map_error_db=self.map_error_db,
        )

    def _need(self, ues: Ues, rows: Int64Array, conditions: Conditions) -> Float64Array:
        """How much each UE's throughput counts for fairness: 1 at the mean, and more if it has lately had less.

        The throughput is that which its cell could give it, since a UE that asks for little is not in need.
        """
        share = linear(ues.levels.share_db[np.arange(len(rows)), ues.serving])
        rate = rate_mbps(sinr(share, conditions.interfering_load, 0), conditions.bandwidth_mhz[ues.serving])
        present_mbps = rate / np.bincount(ues.serving)[ues.serving]
        before_mbps = np.where(np.isnan(self._recent_mbps[rows]), present_mbps, self._recent_mbps[rows])
        self._recent_mbps[rows] = recent_mbps = before_mbps + THROUGHPUT_SMOOTHING * (present_mbps - before_mbps)
        need: Float64Array = np.maximum(recent_mbps / recent_mbps.mean(), LEAST_OF_MEAN) ** -FAIRNESS_POWER
        return need

    def _measure_map_error(self, ues: Ues) -> None:
        """UEs count by their speed, since a slow one has itself mended the map where it is."""
        measured_db = ues.levels.share_db
        mapped_db = self._site.map.at(ues.kinematics.position_m).share_db
        is_relevant = np.maximum(measured_db, mapped_db) > RELEVANT_SHARE_DB
        weight = is_relevant * ues.kinematics.speed_m_s[:, None]
        if weight.any():
            error_db = math.sqrt(np.sum(weight * (measured_db - mapped_db) ** 2) / weight.sum())
            smoothing = ERROR_SMOOTHING if self.map_error_db else 1
            self.map_error_db += smoothing * (error_db - self.map_error_db)

    def _mend_map(self, data: O1Data, levels: Levels) -> None:
        position_m = data.history.position_m[::-EVERY_SAMPLE][::-1]
        is_known = np.isfinite(position_m.sum(axis=2) + levels.total_dbm.sum(axis=2))
        self._site.map.mend(position_m[is_known], levels.share_db[is_known])
        self._samples_written += int(is_known.sum())


def _preferences(site: SiteModel, controls: AhcControls, map_error_db: float) -> Preferences:
    """The site model supplies what the controls leave open."""
    caution = site.caution if controls.caution is None else controls.caution
    throughput_weight = site.throughput_weight if controls.throughput_weight is None else controls.throughput_weight
    distrust = np.interp(map_error_db, *CAUTION_BY_MAP_ERROR_DB) if controls.state == "plan" else 1
    return Preferences(
        throughput_weight=float(throughput_weight),
        handover_weight=float(controls.handover_weight),
        ping_pong_weight=float(min(round(caution * controls.ping_pong_weight, 1), MAX_WEIGHT)),
        outage_weight=float(min(round(caution * distrust * controls.outage_weight, 1), MAX_WEIGHT)),
        others_weight=float(controls.others_weight),
        interfering_load=controls.interfering_load or site.interfering_load,
        filter_lag_ms=round(site.lag_ms, 1),
    )
