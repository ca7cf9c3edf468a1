"""Collects O1 data from the RAN. It draws from a generator of its own, so collecting changes no KPI."""

import math

import numpy as np

from e2sim.ran.network import Network
from e2sim.ran.procedures import Records
from e2sim.ran.radio import ModelRadio, RecordedRadio
from e2sim.reporters import Period
from ric_schemas.columns import Float64Array
from ric_schemas.o1 import PERIOD_MS, O1Cells, O1Data, O1Feedback, O1History

_COUNTED = ("outage_ms", "handovers", "ping_pongs", "handover_failures", "reestablishments")


class O1Collector:
    def __init__(self, network: Network, seed: int) -> None:
        self._network = network
        self._settings = network.scenario.o1
        self._ue_id = np.arange(len(network.ues))
        self._cells = describe_cells(network)
        self._rng = np.random.default_rng([seed, 2])
        self._drift = self._rng.standard_normal((len(self._ue_id), 3))
        self._sampling = Period(self._settings.sample_ms, network.now_ms)
        self._period = Period(PERIOD_MS, network.now_ms)
        self._samples: list[tuple[object, ...]] = []
        self._sampled_ms = self._start_ms = network.now_ms
        self._before = network.counters.copy()

    def collect(self) -> O1Data | None:
        """Call at every tick. Returns the data of a period when it ends."""
        network = self._network
        if self._sampling.ended(network.now_ms):
            levels = network.measure(self._ue_id, self._settings.neighbours)
            serving = levels.serving_cell, levels.serving_rsrp_dbm
            neighbours = levels.neighbour_cell, levels.neighbour_rsrp_dbm
            self._samples.append((network.now_ms, *self._locate(), *serving, *neighbours))
        if not (self._period.ended(network.now_ms) and self._samples):
            return None

        columns = map(np.array, zip(*self._samples, strict=True))
        data = O1Data(
            start_ms=self._start_ms,
            end_ms=network.now_ms,
            ue_id=self._ue_id,
            history=O1History(**dict(zip(O1History.model_fields, columns, strict=True))),
            feedback=feedback(network, self._before),
            cells=self._cells,
            flight_plans=tuple(network.radio.flight_plans(network.now_ms)),
        )
        self._samples, self._start_ms, self._before = [], network.now_ms, network.counters.copy()
        return data

    def _locate(self) -> tuple[Float64Array, Float64Array]:
        """Positions and velocities (ues, 3). The position error is a Gauss-Markov process, as a GNSS fix drifts."""
        network, settings = self._network, self._settings
        if isinstance(network.radio, RecordedRadio):
            return network.radio.flights.locate(network.now_ms)
        if not isinstance(network.radio, ModelRadio):
            return np.full_like(self._drift, np.nan), np.full_like(self._drift, np.nan)
        kept = math.exp(-(network.now_ms - self._sampled_ms) / 1000 / settings.position_drift_s)
        self._sampled_ms = network.now_ms
        fresh, jitter = self._rng.standard_normal((2, *self._drift.shape))
        self._drift = kept * self._drift + math.sqrt(1 - kept**2) * fresh
        mobility, origin_m = network.radio.mobility, network.radio.channel.deployment.origin_m
        position_m = mobility.position_m.T + np.append(origin_m, 0) + settings.position_error_m * self._drift
        return position_m, mobility.velocity_m_s.T + settings.velocity_error_m_s * jitter


def feedback(network: Network, before: Records) -> O1Feedback:
    """How the UEs' counters have grown since they were `before`."""
    grown = {name: (network.counters[name] - before[name]).astype(float) for name in (*_COUNTED, "bits")}
    if math.isnan(network.radio.noise_mw):
        for name in "bits", "outage_ms", "handover_failures", "reestablishments":
            grown[name][:] = np.nan
    return O1Feedback(volume_mbit=grown.pop("bits") / 1e6, **grown)


def describe_cells(network: Network) -> O1Cells:
    cell_id = network.cells.id.copy()
    position_m, azimuth_deg = np.full((len(cell_id), 3), np.nan), np.full(len(cell_id), np.nan)
    if isinstance(network.radio, ModelRadio):
        deployment = network.radio.channel.deployment
        position_m[:, :2] = deployment.site_xy_m[deployment.cell_site] + deployment.origin_m
        position_m[:, 2] = network.scenario.antenna.height_m
        azimuth_deg[:] = deployment.azimuth_deg
    return O1Cells(id=cell_id, position_m=position_m, azimuth_deg=azimuth_deg)
