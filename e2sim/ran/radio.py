"""Radio sources: where levels come from. The rest of the RAN cannot tell a model from a recording."""

from abc import ABC, abstractmethod
from functools import lru_cache

import numpy as np

from e2sim.ran.channel import ChannelMap
from e2sim.ran.compiled import f32
from e2sim.ran.function_channel import FunctionChannel
from e2sim.ran.indoor import Buildings
from e2sim.ran.layered_channel import LayeredChannel
from e2sim.ran.layout import Cells
from e2sim.ran.map_channel import MapChannel
from e2sim.ran.mobility import Mobility
from e2sim.ran.recorded_flights import RecordedFlights
from e2sim.ran.served_levels import ServedLevels
from e2sim.ran.tracks import Tracks
from e2sim.ran.wrap_around import Levels, WrappedChannel
from e2sim.recording import START_MS, Recording
from e2sim.scenario import MODES, Scenario
from ric_schemas.columns import Float32Array, Float64Array, Int64Array
from ric_schemas.flights import FiledPlan
from ric_schemas.kernels import in_place

FILTER_PERIOD_MS = 200
"""TS 38.331 clause 5.5.3.2 states the filter's weight for samples this far apart."""
HOLD_MS = 3000
LOST_DBM = -156.0
"""The bottom of the reporting range (TS 38.133)."""
CHANNEL_KEYS = ("site_seed", "layout", "antenna", "radio", "channel")
"""The parts of a scenario that decide the level at a place."""


class RadioSource(ABC):
    """Gives the levels at each measurement. They never depend on what an app does."""

    cells: Cells
    mode: Int64Array | None
    """(ues,) indices into `MODES`, where the source knows them."""
    scored_from_ms: int
    end_ms: int
    seed = 0
    """Of the run. Traffic is drawn from it too."""
    tx_power_dbm: Float64Array | None = None
    """(cells,) where the source knows them. The uplink's path loss follows from these."""
    has_sinr = True
    """False if the source does not know every cell's level, and so cannot tell SINR, throughput or failures."""
    has_rsrp = True
    """False if the levels only stand in for RSRP."""
    is_continuous = False
    """Whether levels keep their trend between two measurements, as those of moving UEs do. Otherwise they hold."""
    has_true_positions = False
    """Whether `locate` gives the truth, to which O1 data adds the error of a position fix."""

    rsrp_dbm: Float32Array
    """(cells, ues) the truth. NaN is unknown. A continuous source makes a new array at each measurement."""
    measured_dbm: Float32Array
    """(cells, ues) what UEs report of their neighbours. NaN is not heard."""
    serving_dbm: Float32Array
    """(cells, ues) what a UE reports of a cell while that cell serves it."""

    @abstractmethod
    def measure(self, now_ms: int) -> int:
        """Update the levels, and return the time of the next measurement. The first is at 0."""

    def first_cells(self) -> Int64Array:
        """(ues,) where each UE starts: on its strongest cell at the first measurement."""
        return _strongest(self.rsrp_dbm)

    def follow(self, events: Int64Array) -> None:  # noqa: B027
        """Told of the network's mobility events as they happen. Rows are time, UE, event, source, target and cause."""

    def locate(self, now_ms: int) -> tuple[Float64Array, Float64Array]:
        """Each UE's position in m and velocity in m/s, as (ues, 3), at the last measurement. NaN is unknown."""
        unknown = np.full((self.rsrp_dbm.shape[1], 3), np.nan)
        return unknown, unknown.copy()

    def cell_sites(self) -> tuple[Float64Array, Float64Array]:
        """Each cell's antenna position in m, as (cells, 3), and its azimuth in degrees. NaN is unknown."""
        cells = len(self.cells.id)
        return np.full((cells, 3), np.nan), np.full(cells, np.nan)

    def flight_plans(self, now_ms: int) -> list[FiledPlan]:
        """The plans that UAVs have filed with the network."""
        return []


class ModelRadio(RadioSource):
    """Moving UEs in a channel map, with measurement error and the layer-3 filter."""

    is_continuous = True
    has_true_positions = True

    def __init__(self, scenario: Scenario, seed: int) -> None:
        self.channel = channel_map(scenario)
        self.mobility = Mobility(scenario, self.channel.deployment.area, seed)
        self._tracks = Tracks(scenario, self.channel.deployment.origin_m, self.mobility)
        self.cells = self.channel.deployment.cells
        self.mode = self.mobility.mode
        self.seed = seed
        self.tx_power_dbm = self.channel.deployment.tx_power_dbm
        self._buildings = self._draw_buildings(scenario, seed) if scenario.ues.indoor.share else None
        self.scored_from_ms = scenario.warmup_ms
        self.end_ms = scenario.end_ms
        self._origin_m = np.append(self.channel.deployment.origin_m, 0.0)

        ues = scenario.ues.count
        self.measured_dbm = self.serving_dbm = np.zeros((len(self.cells.id), ues), f32)
        self._tick_ms = scenario.tick_ms
        self._period_ms = scenario.measurement.period_ms
        self._sampled_ms = 0
        self._kept_per_filter_period = 1 - 2 ** (-scenario.measurement.filter_k / 4)
        # A fresh draw per link would cost more than the channel does. Each cell reads a random stretch of a pool.
        rng = np.random.default_rng([seed, 1])
        self._errors_db = rng.standard_normal(2**16 + 8 * ues, f32) * f32(scenario.measurement.error_db)
        self._random_state = rng.integers(2**63, size=1, dtype=np.uint64)

    def measure(self, now_ms: int) -> int:
        self.mobility.advance(self._tick_ms / 1000 if now_ms else 0.0)
        self._tracks.follow(now_ms)
        if self._buildings:
            self.rsrp_dbm = self._buildings.rsrp_dbm(self.channel, self.mobility.position_m)
        else:
            self.rsrp_dbm = self.channel.rsrp_dbm(self.mobility.position_m)
        # UEs sample at their own period, so that a finer tick neither averages the error away nor adds chances to err.
        if not now_ms or now_ms // self._period_ms > self._sampled_ms // self._period_ms:
            kept = self._kept_per_filter_period ** ((now_ms - self._sampled_ms) / FILTER_PERIOD_MS) if now_ms else 0.0
            _sample(self.rsrp_dbm, self._errors_db, self._random_state, 1 - kept, self.measured_dbm)
            self._sampled_ms = now_ms
        return now_ms + self._tick_ms

    def locate(self, now_ms: int) -> tuple[Float64Array, Float64Array]:
        position_m = self.mobility.position_m
        if self._buildings:
            position_m = self._buildings.on_their_floors(position_m)
        return position_m.T + self._origin_m, self.mobility.velocity_m_s.T.copy()

    def cell_sites(self) -> tuple[Float64Array, Float64Array]:
        deployment = self.channel.deployment
        xy_m = deployment.site_xy_m[deployment.cell_site] + deployment.origin_m
        return np.column_stack([xy_m, deployment.height_m]), deployment.azimuth_deg.astype(float)

    def flight_plans(self, now_ms: int) -> list[FiledPlan]:
        return [flight.filed(self.channel.deployment.origin_m) for flight in self.mobility.flights]

    def _draw_buildings(self, scenario: Scenario, seed: int) -> Buildings:
        may_be_indoor = self.mobility.mode == MODES.index("pedestrian")
        may_be_indoor[: len(scenario.ues.tracks)] = False
        assert self.cells.carrier_ghz is not None
        return Buildings(scenario, self.cells.carrier_ghz, may_be_indoor, np.random.default_rng([seed, 7]))


class RecordedRadio(RadioSource):
    """Plays a recording back at its own instants, adding nothing.

    A cell that was not measured at an instant is no neighbour then. If it is the serving cell, it keeps its last level
    for `HOLD_MS` and then reads `LOST_DBM`, so that apps leave it. While other UEs are measured, a silent UE keeps all
    its levels for `HOLD_MS`, and then has none.
    """

    has_sinr = False

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self.flights = RecordedFlights(recording)
        self.cells = Cells(recording.cell_ids, recording.cell_pcis, gnb=np.ones_like(recording.cell_ids))
        self.mode = None
        self.has_rsrp = recording.has_rsrp
        self.scored_from_ms = START_MS
        self.end_ms = recording.end_ms
        self._instants = recording.instants()
        self._next = next(self._instants, None)

        shape = (len(recording.cell_ids), recording.ues)
        self.rsrp_dbm = self.measured_dbm = np.full(shape, np.nan, f32)
        self._last_dbm = np.full(shape, LOST_DBM, f32)
        self._last_ms = np.zeros(shape, np.int64)
        self.served = ServedLevels(self.first_cells(), len(recording.cell_ids))
        self.shows_ping_pongs = recording.shows_ping_pongs

    def measure(self, now_ms: int) -> int:
        instant_ms = max(now_ms, self.scored_from_ms)
        if self._next and START_MS + self._next[0] == instant_ms:
            _, ue, cell, level_dbm = self._next[1]
            self.rsrp_dbm[:, np.bincount(ue).nonzero()[0]] = np.nan
            self.rsrp_dbm[cell, ue] = self._last_dbm[cell, ue] = level_dbm
            self._last_ms[cell, ue] = instant_ms
            if now_ms == instant_ms:
                self._next = next(self._instants, None)
        stale = instant_ms - self._last_ms > HOLD_MS
        self.rsrp_dbm[stale] = np.nan
        self.serving_dbm = np.where(stale, f32(LOST_DBM), self._last_dbm)
        self.served.set_levels(now_ms, self.rsrp_dbm)
        return START_MS + self._next[0] if self._next else self.end_ms

    def follow(self, events: Int64Array) -> None:
        """Nothing fails on a recording, so each event is a completed handover."""
        time_ms, ue, _, _, target, _ = events
        for now_ms in np.unique(time_ms).tolist():
            self.served.move(now_ms, ue[time_ms == now_ms], target[time_ms == now_ms])

    def first_cells(self) -> Int64Array:
        """A UE that joins the recording late starts on the strongest cell of its own first instant."""
        first = self._recording.first_levels
        level_dbm = np.full_like(self.rsrp_dbm, np.nan)
        level_dbm[first.cell, first.ue] = first.rsrp_dbm
        return _strongest(level_dbm)

    def locate(self, now_ms: int) -> tuple[Float64Array, Float64Array]:
        return self.flights.locate(now_ms)

    def flight_plans(self, now_ms: int) -> list[FiledPlan]:
        return self.flights.plans(now_ms)


def _strongest(level_dbm: Float32Array) -> Int64Array:
    cells: Int64Array = np.nan_to_num(level_dbm, nan=-np.inf).argmax(axis=0)
    return cells


def channel_map(scenario: Scenario) -> Levels:
    """The scenario's map, which is kept for the next run at the same site."""
    area = Scenario().ues.model_copy(update={"margin_m": scenario.ues.margin_m})
    channel = _built(Scenario(ues=area, **{key: getattr(scenario, key) for key in CHANNEL_KEYS}))
    return WrappedChannel(channel, scenario.layout) if scenario.layout.wrap_around else channel


@lru_cache(maxsize=1)
def _built(scenario: Scenario) -> Levels:
    if scenario.channel.map:
        return MapChannel(scenario)
    if scenario.channel.path_loss:
        return FunctionChannel(scenario)
    return ChannelMap(scenario) if scenario.layout.has_like_cells else LayeredChannel(scenario)


@in_place
def _sample(
    rsrp_dbm: Float32Array,
    errors_db: Float32Array,
    random_state: np.typing.NDArray[np.uint64],
    weight: float,
    filtered_dbm: Float32Array,
) -> None:
    """Add measurement error to each level, and pass it through the layer-3 filter."""
    cells, ues = rsrp_dbm.shape
    new = f32(weight)
    for cell in range(cells):
        # Knuth's MMIX generator, whose high bits are the good ones.
        random_state[0] = random_state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        start = (random_state[0] >> np.uint64(33)) % np.uint64(len(errors_db) - ues)
        error_db = errors_db[start:]
        for ue in range(ues):
            filtered_dbm[cell, ue] += new * (rsrp_dbm[cell, ue] + error_db[ue] - filtered_dbm[cell, ue])
