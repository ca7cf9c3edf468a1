"""The detail that results do not hold, from watching one run of an entry again."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from e2sim.ran.network import Network
from e2sim.ran.radio import ModelRadio, RecordedRadio, channel_map
from e2sim.recording import Recording
from ric_schemas.columns import Float32Array, Float64Array, Int64Array
from ric_schemas.rc import MobilityEvent
from riclab.runs.job import Job
from riclab.runs.local import run_here

MAX_DURATION_S = 120
"""A longer simulation is watched only this far."""
MAX_SAMPLES = 1200
"""Of one UE's levels."""
MAP_PIXELS = 128


@dataclass(frozen=True)
class Observation:
    """The scored part of a run. Cells and UEs are indices, and times count from the end of the warm-up."""

    first_cell: Int64Array
    """(ues,)"""
    throughput_mbps: Float64Array
    """(ues,)"""
    events: Int64Array
    """(5, events) time in ms, UE, event, source and target."""
    place_m: Float64Array
    """(2, events) NaN where the place is unknown."""

    def are(self, kind: MobilityEvent) -> np.typing.NDArray[np.bool_]:
        return np.asarray(self.events[2] == kind)

    @property
    def moves(self) -> Int64Array:
        """(3, changes of cell) time in ms, UE and new cell."""
        return self.events[[0, 1, 4]][
            :, self.are(MobilityEvent.HANDOVER_COMPLETED) | self.are(MobilityEvent.REESTABLISHED)
        ]


class Levels(NamedTuple):
    """What one UE would get from each cell."""

    time_ms: Int64Array
    rsrp_dbm: Float32Array
    """(cells, times)"""
    cell_ids: Int64Array
    mode: int | None
    is_rsrp: bool


class Coverage(NamedTuple):
    radius_m: float
    height_m: float
    best_dbm: Float32Array
    """(north, east)"""
    site_xy_m: Float64Array


def shortened(job: Job) -> Job:
    if job.trace or job.scenario.duration_s <= MAX_DURATION_S:
        return job
    return job.model_copy(update={"scenario": job.scenario.model_copy(update={"duration_s": MAX_DURATION_S})})


def observe(job: Job) -> Observation:
    """Runs the job in this process."""
    watcher = _Watcher()
    run_here(job, watcher.look)
    return watcher.observation(job.recording)


class _Watcher:
    def __init__(self) -> None:
        self._events = [np.empty((5, 0), np.int64)]
        self._places_m = [np.empty((2, 0))]
        self._network: Network

    def look(self, network: Network) -> None:
        self._network, radio = network, network.radio
        for events in network.events:
            self._events.append(events)
            if isinstance(radio, ModelRadio):
                self._places_m.append(radio.mobility.position_m[:2, events[1]])

    def observation(self, recording: Recording | None) -> Observation:
        network, events = self._network, np.hstack(self._events)
        events[0] -= network.radio.scored_from_ms
        scored = events[0] > 0
        place_m = _recorded_places_m(recording, events) if recording else np.hstack(self._places_m)
        span_ms = max(network.now_ms - network.radio.scored_from_ms, 1)
        throughput_mbps = (network.counters["bits"] - network.unscored["bits"]) / span_ms / 1000

        # Every event's source is the cell that served the UE until then.
        first_cell = network.serving.copy()
        ues, first = np.unique(events[1, scored], return_index=True)
        first_cell[ues] = events[3, scored][first]
        return Observation(first_cell, throughput_mbps, events[:, scored], place_m[:, scored])


def _recorded_places_m(recording: Recording, events: Int64Array) -> Float64Array:
    place_m = np.full((2, events.shape[1]), np.nan)
    for ue in np.intersect1d(events[1], recording.track.ue) if recording.track else ():
        assert recording.track
        time_ms, position_m = recording.track.of(ue)
        own = events[1] == ue
        place_m[:, own] = [np.interp(events[0, own], time_ms, position_m[:, axis]) for axis in (0, 1)]
    return place_m


def follow(job: Job, ue: int) -> Levels:
    """No app is needed, as levels never depend on one."""
    radio = RecordedRadio(job.recording) if job.recording else ModelRadio(job.scenario, job.seed)
    times, levels, now_ms = list[int](), [], 0
    step_ms = (radio.end_ms - radio.scored_from_ms) / MAX_SAMPLES
    while now_ms < radio.end_ms:
        next_ms = radio.measure(now_ms)
        if now_ms >= radio.scored_from_ms + (times[-1] + step_ms if times else 0):
            times.append(now_ms - radio.scored_from_ms)
            levels.append(radio.rsrp_dbm[:, ue].copy())
        now_ms = next_ms
    mode = None if radio.mode is None else int(radio.mode[ue])
    return Levels(np.array(times), np.array(levels).T, radio.cells.id, mode, radio.has_rsrp)


def coverage(job: Job) -> Coverage:
    """The strongest cell's level, at the height of the median UE."""
    channel, radio = channel_map(job.scenario), ModelRadio(job.scenario, job.seed)
    radio.measure(0)
    height_m = float(np.quantile(radio.mobility.position_m[2], 0.5, method="lower"))
    radius_m = math.ceil(1.03 * channel.deployment.area.outer_m) or 1
    east_m = np.linspace(-radius_m, radius_m, MAP_PIXELS)
    rows = [np.stack([east_m, np.full(MAP_PIXELS, north_m), np.full(MAP_PIXELS, height_m)]) for north_m in east_m]
    best_dbm = np.array([channel.rsrp_dbm(row).max(axis=0) for row in rows])
    return Coverage(radius_m, height_m, best_dbm, channel.deployment.site_xy_m)
